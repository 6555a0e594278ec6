"""The descriptor frames that count towards a sample's bags."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...schemas.catalog import Phrase
from ...schemas.sample import Array, load_npy, load_npz
from ..descriptors.frames import HOP_S
from ..store import AUDIO_DESCRIPTORS, VIDEO_DESCRIPTORS

DESCRIPTORS = {"audio": AUDIO_DESCRIPTORS, "video": VIDEO_DESCRIPTORS}
STREAMS = {"audio": ("audio",), "video": ("pose", "eyes", "landmarks")}


class Frames(NamedTuple):
    times_s: Array
    values: Array


def descriptor_streams(members: Mapping[str, bytes], turns: Sequence[Phrase]) -> dict[str, Frames]:
    """Sound outside the person's `turns`, where those are known, is someone else's."""
    streams = {}
    if AUDIO_DESCRIPTORS in members:
        values = load_npy(members[AUDIO_DESCRIPTORS])
        times_s = np.arange(len(values)) * HOP_S
        speaking = np.full(len(values), not turns)
        for start_s, end_s, _ in turns:
            speaking[slice(*np.searchsorted(times_s, [start_s - 1e-9, end_s + 1e-9]))] = True
        streams["audio"] = Frames(times_s[speaking], values[speaking])
    if VIDEO_DESCRIPTORS in members:
        arrays = load_npz(members[VIDEO_DESCRIPTORS])
        times_s = arrays["time"]
        streams |= {name: Frames(times_s, arrays[name]) for name in STREAMS["video"]}
    return streams
