"""A wave to its smoothed descriptor tracks, a block of frames at a time."""

import numpy as np

from ...schemas.sample import Array
from . import spectral, voice
from .frames import HOP, LONG, REACH, SHORT, Stretch
from .pitch import HORIZON, is_audible, track_pitch

NAMES = spectral.NAMES + voice.NAMES

_BLOCK_FRAMES = 500
_CONTEXT_FRAMES = HORIZON + 1  # smoothing reaches one frame further than the pitch search


def describe(wave: Array) -> Array:
    """The float32 frames x `NAMES` of 16 kHz mono sound, with row `i` centred on `i * HOP_S`.

    Descriptors of the voice, from `f0_semitones` on, are zero in unvoiced frames.
    """
    if wave.ndim != 1:
        raise ValueError(f"expected mono sound, found an array of shape {wave.shape}")
    count = len(wave) // HOP + 1
    tracks = np.empty((count, len(NAMES)), np.float32)
    for start in range(0, count, _BLOCK_FRAMES):
        stop = min(start + _BLOCK_FRAMES, count)
        rows = range(max(start - _CONTEXT_FRAMES, 0), min(stop + _CONTEXT_FRAMES, count))
        block = _describe_stretch(Stretch.cut(wave, rows))
        tracks[start:stop] = block[start - rows.start : stop - rows.start]
    return tracks


def _describe_stretch(stretch: Stretch) -> Array:
    short_power = SHORT.power(stretch.frames(SHORT.length))
    audible = is_audible(short_power)
    long_power = LONG.power(stretch.frames(LONG.length)[audible])
    f0_hz = track_pitch(long_power, audible)
    voiced = f0_hz > 0
    of_spectrum = spectral.spectral_descriptors(short_power)
    of_voice = np.zeros((len(voiced), len(voice.NAMES)), np.float32)
    if voiced.any():
        of_voice[voiced] = voice.voice_descriptors(
            f0_hz[voiced],
            stretch.frames(2 * REACH)[voiced],
            short_power[voiced],
            long_power[voiced[audible]],
        )
    return np.hstack([_smooth(of_spectrum, np.ones_like(voiced)), _smooth(of_voice, voiced)])


def _smooth(tracks: Array, defined: Array) -> Array:
    """The mean of each defined frame and its defined neighbours. Other frames are and stay zero."""
    padded = np.pad(np.column_stack([tracks, defined]), ((1, 1), (0, 0)))
    sums = padded[:-2] + padded[1:-1] + padded[2:]
    return np.where(defined[:, None], sums[:, :-1] / np.maximum(sums[:, -1:], 1), 0)
