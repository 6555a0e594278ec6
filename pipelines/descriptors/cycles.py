"""Jitter and shimmer: how each glottal cycle differs from the next, in length and in level."""

import numpy as np
from scipy.fft import irfft, rfft

from ...schemas.sample import Array
from .frames import POWER_FLOOR, REACH, decibels
from .peaks import highest_near

_TOLERANCE = 0.15  # how far a cycle may be from the frame's period, as a share of it
_LEAD = 0.3  # how much of a cycle comes before its peak


def jitter_and_shimmer(frames: Array, periods: Array) -> tuple[Array, Array]:
    """Jitter as a share of the period, and shimmer in dB, over the cycles at each frame's centre.

    `frames` are `2 * REACH` samples long, and `periods` are in samples.
    """
    frames = frames - frames.mean(axis=1, keepdims=True)
    starts = _cycle_starts(frames, periods)
    lengths = np.diff(starts, axis=0)
    levels_db = decibels(_energies(frames, starts, periods))
    # A low voice has room for only three of the five cycles.
    fits = (starts >= 0) & (starts + periods <= 2 * REACH) & (periods * 3.5 < REACH)
    fits[1:-1] = True
    jitter = np.average(np.abs(np.diff(lengths, axis=0)), 0, fits[:-2] & fits[2:]) / periods
    shimmer_db = np.average(np.abs(np.diff(levels_db, axis=0)), 0, fits[:-1] & fits[1:])
    return jitter, shimmer_db


def _cycle_starts(frames: Array, periods: Array) -> Array:
    """Where five successive cycles start (5 x frames), found by matching the middle one's shape.

    Matching whole cycles is far less upset by noise than picking their peaks.
    """
    peaks, _ = highest_near(np.abs(frames), np.full(len(frames), REACH), periods / 2)
    middle = np.rint(peaks - _LEAD * periods).astype(int)
    steps = np.arange(int(periods.max()) + 1)
    cycle = np.take_along_axis(frames, middle[:, None] + steps, axis=1) * (steps < periods[:, None])
    match = irfft(rfft(frames) * rfft(cycle, 2 * REACH).conj())

    def neighbour(start: Array, direction: int) -> Array:
        return highest_near(match, start + direction * periods, _TOLERANCE * periods)[0]

    # The middle is matched too, so that any bias of the matching cancels.
    centre = neighbour(middle, 0)
    before, after = neighbour(centre, -1), neighbour(centre, 1)
    return np.stack([neighbour(before, -1), before, centre, after, neighbour(after, 1)])


def _energies(frames: Array, starts: Array, periods: Array) -> Array:
    """The energy of the period that follows each start."""
    running = np.cumsum(np.square(frames), axis=1, dtype=np.float64)
    ends = np.stack([starts, starts + periods]).clip(0, 2 * REACH - 2)
    rows, whole, part = np.arange(len(frames)), ends.astype(int), ends % 1
    before, after = running[rows, whole] * (1 - part) + running[rows, whole + 1] * part
    energies: Array = np.maximum(after - before, POWER_FLOOR)
    return energies
