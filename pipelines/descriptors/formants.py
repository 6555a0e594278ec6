"""The first three resonances of the vocal tract, by linear prediction from `SHORT` spectra."""

import numpy as np

from ...schemas.sample import RATE_HZ, Array
from .frames import SHORT
from .peaks import local_maxima, refine

_CEILING_HZ = 5500  # five formants lie below it
_ORDER = 11  # two poles a formant, and one for the voice's tilt
_LOWEST_HZ = 150
_NEUTRAL_HZ = (500, 1500, 2500)  # a uniform tube's formants stand in for any that are not found

_POINTS = 220
_POINT_HZ = _CEILING_HZ / _POINTS
_WIDENING_HZ = 3 * _POINT_HZ  # added to every bandwidth, so that no peak falls between points

_LAGS = np.arange(_ORDER + 1)
_BAND = SHORT.band(0, _CEILING_HZ + 1)


def find_formants(power: Array) -> tuple[Array, Array]:
    """The frequencies and bandwidths of F1 to F3 in hertz, each 3 x frames."""
    resonance = _resonance(_predictor(_autocorrelation(power)))
    is_peak = local_maxima(resonance)
    is_peak[:, : int(_LOWEST_HZ / _POINT_HZ)] = False
    frames = np.arange(len(power))
    frequencies_hz, bandwidths_hz = np.empty((2, 3, len(power)), np.float32)
    for formant, neutral_hz in enumerate(_NEUTRAL_HZ):
        lowest = is_peak.argmax(axis=1)
        found = is_peak[frames, lowest]
        is_peak[frames, lowest] = False
        points, heights = refine(resonance, frames, lowest)
        frequencies_hz[formant] = np.where(found, points * _POINT_HZ, neutral_hz)
        bandwidths_hz[formant] = 4 * _CEILING_HZ / np.pi / heights - _WIDENING_HZ
    return frequencies_hz, bandwidths_hz.clip(1, _CEILING_HZ)


def _autocorrelation(power: Array) -> Array:
    """Lags x frames, as if the sound were pre-emphasised and resampled to twice the ceiling."""
    bins_hz = SHORT.bins_hz[_BAND].astype(float)
    weights = np.abs(1 - 0.97 * np.exp(-2j * np.pi * bins_hz / RATE_HZ)) ** 2
    weights[[0, -1]] /= 2  # the other bins also stand for their negative frequencies
    cosines = np.cos(np.pi * np.outer(_LAGS, bins_hz / _CEILING_HZ))
    correlation: Array = (cosines * weights) @ power[:, _BAND].T
    correlation[0] *= 1 + 1e-6  # keeps a pure tone's predictor stable
    return correlation


def _predictor(correlation: Array) -> Array:
    """The coefficients of the inverse filter A (lags x frames), by Levinson's recursion."""
    coefficients = np.zeros_like(correlation)
    coefficients[0] = 1
    error = correlation[0].copy()
    for order in range(1, _ORDER + 1):
        reflection = -(coefficients[:order] * correlation[order:0:-1]).sum(axis=0) / error
        coefficients[: order + 1] += reflection * coefficients[order::-1]
        error *= 1 - reflection**2
    return coefficients


def _resonance(coefficients: Array) -> Array:
    """Frames x points: a curve with a peak for each pole of 1 / A, as high as the pole is narrow.

    It is twice the group delay plus the order, to which a pole of radius r adds a peak of
    (1 + r) / (1 - r). That parts close formants that the spectrum would merge, at a small share of
    the cost of finding A's roots.
    """
    points_hz = np.arange(_POINTS + 1) * _POINT_HZ
    z = np.exp(np.pi * (_WIDENING_HZ / 2 + 1j * points_hz) / _CEILING_HZ)
    powers = (z ** -_LAGS[:, None]).astype(np.complex64)
    response, derivative = np.array([coefficients.T, coefficients.T * _LAGS], np.float32) @ powers
    resonance: Array = _ORDER - 2 * (derivative / response).real
    return resonance
