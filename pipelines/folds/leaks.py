"""The leak check."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from ...schemas.index import Protocol
from ...schemas.sections import FoldParams


class Leak(NamedTuple):
    fold: int
    who: str
    roles: list[str]

    def __str__(self) -> str:
        return f"{self.who} is in {' and '.join(self.roles)} of fold {self.fold}"


def find_leaks(rows: Iterable[tuple[str, Sequence[str]]]) -> list[Leak]:
    """Who is in two of train, val and test. `rows` pair a speaker with a recording's roles."""
    seen: dict[tuple[int, str], set[str]] = defaultdict(set)
    for who, roles in {(who, tuple(roles)) for who, roles in rows}:
        for fold, role in enumerate(roles):
            if role != "unused":
                seen[fold, who].add(role)
    return [Leak(*place, sorted(roles)) for place, roles in sorted(seen.items()) if len(roles) > 1]


def name_protocol(params: FoldParams, leaks: list[Leak]) -> Protocol:
    """A fold file goes by its name alone, since its folder differs between machines."""
    independent = not leaks and params.by != "random"
    return Protocol(name=PurePath(params.by).name, speaker_independent=independent)
