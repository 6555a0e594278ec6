"""Pitch and harmonicity by autocorrelation (after Boersma 1993), from `LONG` power spectra."""

import numpy as np
from numpy.fft import irfft, rfft

from ...schemas.sample import RATE_HZ, Array
from ..audio.spectra import decibels
from .frames import LONG
from .peaks import local_maxima, refine

# How many frames on either side have a say in a frame's pitch.
HORIZON = 12

_LOWEST_HZ, _HIGHEST_HZ = 60, 1000
_LAGS = RATE_HZ // _LOWEST_HZ + 2
_SILENT_POWER = 10 ** (-66 / 10)

_CANDIDATES = 5
_VOICING_THRESHOLD = 0.5
_OCTAVE_COST = 0.03  # a periodic sound also repeats at multiples of its period: prefer the first
_JUMP_COST = 0.7  # for each octave between neighbouring frames
_SWITCH_COST = 0.2  # between voiced and unvoiced

_WINDOW_CORRELATION = irfft(np.abs(rfft(LONG.window, LONG.n_fft)) ** 2)[:_LAGS].astype(np.float32)
_WINDOW_CORRELATION /= _WINDOW_CORRELATION[0]
# Pitch is clearest in the low harmonics. Below them is rumble and above them is frication.
_EMPHASIS = (LONG.bins_hz >= 45) / (1 + (LONG.bins_hz / 1000) ** 2)


def is_audible(power: Array) -> Array:
    """Which frames are loud enough to be searched for a pitch, from any power spectra."""
    audible: Array = power.sum(axis=1) > _SILENT_POWER
    return audible


def track_pitch(power: Array, audible: Array) -> Array:
    """The fundamental frequency of consecutive frames in hertz, zero where there is none.

    `power` has a row for each frame that is `audible`.
    """
    # Candidate 0 of every frame is that it is unvoiced.
    f0_hz = np.zeros((1 + _CANDIDATES, len(audible)), np.float32)
    scores = np.full_like(f0_hz, -np.inf)
    scores[0] = _VOICING_THRESHOLD
    f0_hz[1:, audible], scores[1:, audible] = _candidates(power * _EMPHASIS)
    return np.take_along_axis(f0_hz, _best_path(f0_hz, scores)[None], axis=0).ravel()


def harmonics_to_noise_db(power: Array, f0_hz: Array) -> Array:
    """The power that repeats after one period, over that which does not."""
    phases = np.outer(2 * np.pi / f0_hz, LONG.bins_hz)
    repeated = np.einsum("fb,fb->f", power, np.cos(phases)) / power.sum(axis=1)
    repeated /= np.interp(RATE_HZ / f0_hz, np.arange(_LAGS), _WINDOW_CORRELATION)
    repeated = repeated.clip(0.01, 0.9999)
    return decibels(repeated / (1 - repeated))


def _candidates(power: Array) -> tuple[Array, Array]:
    """The frequencies and scores, candidates x frames, of the best autocorrelation peaks."""
    correlation = irfft(power.astype(np.complex64))[:, :_LAGS]
    correlation = correlation / correlation[:, :1] / _WINDOW_CORRELATION
    is_peak = local_maxima(correlation)
    is_peak[:, : RATE_HZ // _HIGHEST_HZ] = False
    rows, columns = np.nonzero(is_peak)
    lags, heights = refine(correlation, rows, columns)

    f0_hz = np.full_like(correlation, _LOWEST_HZ)
    scores = np.full_like(correlation, -np.inf)
    f0_hz[rows, columns] = RATE_HZ / lags
    scores[rows, columns] = np.minimum(heights, 1) + _OCTAVE_COST * np.log2(_LAGS / lags)
    frames = np.arange(len(power))
    best_hz, best_scores = np.empty((2, _CANDIDATES, len(power)), np.float32)
    for rank in range(_CANDIDATES):
        best = frames, scores.argmax(axis=1)
        best_hz[rank], best_scores[rank] = f0_hz[best], scores[best]
        scores[best] = -np.inf
    return best_hz, best_scores


def _best_path(f0_hz: Array, scores: Array) -> Array:
    """For each frame, its candidate on the best path through the frames within `HORIZON`.

    Unlike Viterbi's search of a whole recording, this runs for all frames at once, and gives the
    same answer however a recording is cut into blocks.
    """
    octaves = np.log2(np.maximum(f0_hz, 1))
    costs = _JUMP_COST * np.abs(
        octaves[:, None, :-1] - octaves[None, :, 1:]
    )  # before x after x frames
    costs[0, 1:] = costs[1:, 0] = _SWITCH_COST
    past, future = np.zeros_like(scores), np.zeros_like(scores)
    for _ in range(HORIZON):
        past[:, 1:] = ((past + scores)[:, None, :-1] - costs).max(axis=0)
        future[:, :-1] = ((future + scores)[None, :, 1:] - costs).max(axis=1)
    choices: Array = (past + scores + future).argmax(axis=0)
    return choices
