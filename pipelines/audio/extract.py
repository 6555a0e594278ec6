"""The sound of all the samples that are cut from one file, from one pass over it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...schemas.errors import BadRecording
from ..decoding.container import stated_length_s
from ..decoding.lag import is_featureless, lag_s
from ..decoding.sound import read_sounds
from ..decoding.spans import lengths_agree
from ..extraction.cut import Cut, Outcome
from ..extraction.worker import Extracted, FileTask, extract_file
from ..store import Entry, Store
from .members import SoundSettings, sound_entry

_IN_STEP_S = 0.02


def extract_audio(
    path: Path, companion: Path | None, cuts: list[Cut], settings: SoundSettings
) -> Iterator[Outcome]:
    """`companion` is the take's video, if it has one. Sound must be in step with that."""
    left = dict.fromkeys(cuts)
    if companion and not _in_step(path, companion):
        with suppress(BadRecording):
            for cut, outcome in _extract(companion, cuts, settings, from_video=True):
                if isinstance(outcome, Entry):
                    del left[cut]
                    yield cut, outcome
    if left:
        yield from _extract(path, list(left), settings, from_video=False)


def _in_step(sound: Path, video: Path) -> bool:
    if (lag := lag_s(video, sound)) is None:
        # Hiss can neither contradict the sound file nor replace it.
        return is_featureless(video)
    return abs(lag) <= _IN_STEP_S and lengths_agree(stated_length_s(sound), stated_length_s(video))


def _extract(
    path: Path, cuts: list[Cut], settings: SoundSettings, *, from_video: bool
) -> Iterator[Outcome]:
    for number, sound in read_sounds(path, [(cut.start_s, cut.end_s) for cut in cuts]):
        if isinstance(sound, BadRecording):
            yield cuts[number], sound
            continue
        try:
            yield cuts[number], sound_entry(sound, settings, from_video=from_video)
        except BadRecording as fault:
            yield cuts[number], fault


def store_audio(task: FileTask, settings: SoundSettings, store: Store) -> list[Extracted]:
    return extract_file(extract_audio, task, settings, store)
