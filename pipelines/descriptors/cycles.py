"""Jitter and shimmer: how each glottal cycle differs from the next, in length and in level."""

import numpy as np

from ...schemas.sample import Array
from ..audio.spectra import decibels, unitary_rfft
from .frames import POWER_FLOOR, REACH
from .peaks import excerpts, highest_near

_TOLERANCE = 0.15  # how far a cycle may be from the frame's period, as a share of it
_LEAD = 0.3  # how much of a cycle comes before its peak
_SPAN = 3.2 + 3 * _TOLERANCE  # the most periods that five cycles reach from the frame's centre


def jitter_and_shimmer(frames: Array, periods: Array) -> tuple[Array, Array]:
    """Jitter as a share of the period, and shimmer in dB, over five cycles of each frame.

    `frames` are `2 * REACH` samples long, and `periods` are in samples.
    """
    starts = _cycle_starts(frames, periods)
    cycles = _cycles(frames, starts, periods)
    levels_db = decibels(np.einsum("cfs,cfs->cf", cycles, cycles) + POWER_FLOOR)
    # A low voice has room for only the middle three.
    fits = np.ones(starts.shape, bool)
    fits[[0, -1]] = periods * _SPAN < REACH
    jitter = np.average(np.abs(np.diff(starts, 2, axis=0)), 0, fits[:-2] & fits[2:]) / periods
    shimmer_db = np.average(np.abs(np.diff(levels_db, axis=0)), 0, fits[:-1] & fits[1:])
    return jitter, shimmer_db


def _cycle_starts(frames: Array, periods: Array) -> Array:
    """Where five successive cycles start (5 x frames), found by matching the middle one's shape.

    Matching whole cycles is far less upset by noise than picking their peaks.
    """
    central = _cycles(frames, REACH - periods / 2, periods)
    guess = REACH - periods / 2 + np.abs(central).argmax(axis=1) - _LEAD * periods
    match = unitary_rfft(_cycles(frames, guess, periods), 2 * REACH).conj()
    match = np.fft.irfft(match * unitary_rfft(frames))

    def best_match(near: Array) -> Array:
        return highest_near(match, near, _TOLERANCE * periods)[0]

    middle = best_match(guess)  # matched like the others, so that any bias cancels
    outwards = np.stack([-periods, periods])
    inner = best_match(middle + outwards)
    outer = best_match(inner + outwards)
    return np.stack([outer[0], inner[0], middle, inner[1], outer[1]])


def _cycles(frames: Array, starts: Array, periods: Array) -> Array:
    """The period that follows each start, without its constant offset, padded with zeros."""
    lengths = np.rint(periods).astype(int)
    firsts = np.rint(starts).astype(int).clip(0, 2 * REACH - lengths)
    cycles = excerpts(frames, firsts, lengths, fill=0)
    shares = ((np.arange(cycles.shape[-1]) < lengths[:, None]) / lengths[:, None]).astype(
        np.float32
    )
    cycles -= cycles.sum(axis=-1, keepdims=True) * shares
    return cycles
