"""On a worker: bring one source file's entries into the store, unless they are there."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...schemas.errors import READ_ERROR, BadRecording, EmoshardError
from ..identity import code_identity, digest
from ..stamps import stamp_of
from ..storage import hash_file, is_url, open_filesystem
from ..store import Entry, MissingEntry, Store
from .cut import Cut, Extractor


class File(BaseModel):
    location: str
    sha256: str
    stamp: str = ""  # that it had when it was hashed, if known


class FileTask(BaseModel):
    file: File
    companion: File | None
    cuts: list[Cut]


class Extracted(BaseModel):
    address: str = ""
    quality: dict[str, Any] = {}
    reason: str = ""
    size: int = 0
    decoded: bool = False


def extract_file(
    extractor: Extractor, task: FileTask, settings: BaseModel, store: Store
) -> list[Extracted]:
    """A result for each of the task's cuts."""
    contents = [file.sha256 for file in (task.file, task.companion) if file]
    recipe = [code_identity(extractor.__module__), settings.model_dump(), contents]
    addresses = {cut: digest([recipe, cut]) for cut in task.cuts}
    results = {}

    def note(cut: Cut, entry: Entry, *, decoded: bool) -> None:
        results[cut] = Extracted(
            address=addresses[cut],
            quality=entry.quality,
            reason=entry.reason,
            size=sum(map(len, entry.members.values())),
            decoded=decoded,
        )

    for cut, address in addresses.items():
        with suppress(MissingEntry):
            note(cut, store.get(address), decoded=False)
    if missing := [cut for cut in addresses if cut not in results]:
        for cut, entry in _extract(extractor, task, missing, settings):
            if not entry.reason.startswith(READ_ERROR):
                store.put(addresses[cut], entry)
            note(cut, entry, decoded=True)
    return [results[cut] for cut in task.cuts]


def _extract(
    extractor: Extractor, task: FileTask, cuts: list[Cut], settings: BaseModel
) -> Iterator[tuple[Cut, Entry]]:
    with ExitStack() as stack:
        copy = _Copy(task.file, stack)
        companion = _Copy(task.companion, stack) if task.companion else None
        companion_path = companion.path if companion else None
        for outcome in entries_of(extractor, copy.path, companion_path, cuts, settings):
            for source in filter(None, (copy, companion)):
                source.check_unchanged()
            yield outcome


def entries_of(
    extractor: Extractor, path: Path, companion: Path | None, cuts: list[Cut], settings: BaseModel
) -> Iterator[tuple[Cut, Entry]]:
    """An entry for each cut, whatever is wrong with the recording."""
    left = dict.fromkeys(cuts)
    try:
        for cut, outcome in extractor(path, companion, cuts, settings):
            del left[cut]
            yield cut, outcome if isinstance(outcome, Entry) else Entry(reason=str(outcome))
    except BadRecording as fault:
        yield from ((cut, Entry(reason=str(fault))) for cut in left)


class _Copy:
    """A source file on this worker's disk, known to hold what the catalog saw."""

    def __init__(self, file: File, stack: ExitStack) -> None:
        self._location = file.location
        self.path = Path(file.location)
        try:
            if is_url(file.location):
                self.path = Path(stack.enter_context(tempfile.TemporaryDirectory()), self.path.name)
                filesystem, key = open_filesystem(file.location)
                filesystem.get_file(key, str(self.path))
            self._stamp = stamp_of(self.path.stat())
        except FileNotFoundError:
            raise EmoshardError(
                f"Cannot find {file.location}. Put the corpus there, or fetch the finished "
                "outputs with `dvc pull`."
            ) from None
        if self._stamp != file.stamp and hash_file(str(self.path)) != file.sha256:
            raise self._changed()

    def check_unchanged(self) -> None:
        if stamp_of(self.path.stat()) != self._stamp:
            raise self._changed()

    def _changed(self) -> EmoshardError:
        return EmoshardError(f"{self._location} changed during the run. Run `dvc repro` again.")
