"""The faces of all the samples that are cut from one video, from one pass over it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import numpy as np

from ...schemas.errors import BadRecording
from ...schemas.sections import FaceParams
from ..decoding.lag import lag_s
from ..decoding.picture import Picture
from ..decoding.video import Video, open_video
from ..extraction.cut import Cut, Outcome
from ..extraction.worker import Extracted, FileTask, extract_file
from ..store import Entry, Store
from .clip import FaceClip
from .sampling import Sampling, sample_frames

_GROUP_PIXELS = 8_000_000


def extract_faces(
    path: Path, companion: Path | None, cuts: list[Cut], params: FaceParams
) -> Iterator[Outcome]:
    """`companion` is the sound file on whose clock the cuts' times are given, if there is one."""
    with open_video(path, deinterlace=params.deinterlace) as video:
        shift_s = (lag_s(companion, path) if companion else None) or 0.0
        yield from _isolate_damage(video, cuts, shift_s, params)


def _isolate_damage(
    video: Video, cuts: list[Cut], shift_s: float, params: FaceParams
) -> Iterator[Outcome]:
    """A damaged frame ends a pass. Halving the cuts that are left finds those that it spoils."""
    left = dict.fromkeys(cuts)
    try:
        for cut, outcome in _follow_cuts(video, cuts, shift_s, params):
            del left[cut]
            yield cut, outcome
    except BadRecording as fault:
        if len(cuts) == 1:
            yield cuts[0], fault
            return
        rest = sorted(left, key=lambda cut: cut.start_s)
        for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
            yield from _isolate_damage(video, half, shift_s, params)


def _follow_cuts(
    video: Video, cuts: list[Cut], shift_s: float, params: FaceParams
) -> Iterator[Outcome]:
    samplings: dict[Cut, Sampling] = {}
    users: dict[int, list[Cut]] = defaultdict(list)
    for cut in cuts:
        end_s = None if cut.end_s is None else cut.end_s + shift_s
        try:
            samplings[cut] = sample_frames(
                video, cut.start_s + shift_s, end_s, params, rated=cut.rated
            )
        except BadRecording as fault:
            yield cut, fault
            continue
        for number in samplings[cut].tracked.tolist():
            users[number].append(cut)

    clips: dict[Cut, FaceClip] = {}
    for group in _grouped_pictures(video, users):
        for cut, pictures in group.items():
            if cut not in clips:
                clips[cut] = FaceClip(samplings[cut], video.times_s, cut.region, params)
            clips[cut].add(pictures)
            if clips[cut].has_every_frame:
                yield cut, _finish(clips.pop(cut), cut, shift_s, params)


def _grouped_pictures(
    video: Video, users: dict[int, list[Cut]]
) -> Iterator[dict[Cut, list[Picture]]]:
    """Each cut's pictures, from a few frames at a time.

    Decoding, tracking and cropping each run faster for keeping the CPU's caches to themselves.
    """
    numbers = sorted(users)
    group: dict[Cut, list[Picture]] = defaultdict(list)
    pixels = 0
    for number, picture in zip(numbers, video.pictures(np.array(numbers, int)), strict=False):
        for cut in users[number]:
            # A picture notes the combing that it meets, which must not sway another cut.
            group[cut].append(copy(picture))
        pixels += math.prod(picture.coded_size)
        if pixels >= _GROUP_PIXELS or number == numbers[-1]:
            yield group
            group, pixels = defaultdict(list), 0


def _finish(clip: FaceClip, cut: Cut, shift_s: float, params: FaceParams) -> Entry | BadRecording:
    # A rated recording is used window by window, so the stretches with a face are worth keeping.
    min_found = 0 if cut.rated else params.min_found
    try:
        return clip.finish(min_found=min_found, shift_s=shift_s)
    except BadRecording as fault:
        return fault


def store_faces(task: FileTask, params: FaceParams, store: Store) -> list[Extracted]:
    return extract_file(extract_faces, task, params, store)
