"""The look that the data report and the results page share.

A page is one file that fetches nothing. Its template extends `page.html` and fills the blocks
`title`, `lead` and `content`; `page.css` says which classes there are.
"""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def render(template: Path, **context: Any) -> str:
    """Fill in `template`. Every value is escaped, since labels and paths are users' text."""
    environment = Environment(
        loader=FileSystemLoader([template.parent, Path(__file__).parent / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share, digits=1: f"{share:.{digits}%}"
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template(template.name).render(context)
