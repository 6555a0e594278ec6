"""`synthetic:` in a corpus's params."""

import shutil
from pathlib import Path

from .clips import write_clips
from .rated import write_rated


def write_corpus(kind: str, folder: Path) -> None:
    # An interrupted run must not leave what looks like the whole corpus.
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    write = write_clips if kind == "clips" else write_rated
    write(partial)
    partial.rename(folder)
