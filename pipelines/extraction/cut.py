"""The part of a file that one sample takes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...schemas.errors import BadRecording
from ..store import Entry


class Cut(NamedTuple):
    start_s: float = 0.0
    end_s: float | None = None
    region: tuple[float, float, float, float] | None = None
    rated: bool = False


Outcome = tuple[Cut, Entry | BadRecording]

# Takes a file, its companion, its cuts and settings. Raising `BadRecording` rejects the cuts left.
Extractor = Callable[[Path, Path | None, list[Cut], Any], Iterator[Outcome]]
