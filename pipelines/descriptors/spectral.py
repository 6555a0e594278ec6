"""Loudness and the shape of the 20 ms spectrum: the descriptors that every frame has."""

import numpy as np

from ...schemas.sample import Array
from ..audio.logmel import mel_filters
from ..audio.spectra import decibels
from .frames import SHORT

NAMES = (
    "loudness",
    "alpha_ratio_db",
    "hammarberg_db",
    "slope_0_500_db_per_khz",
    "slope_500_1500_db_per_khz",
    "spectral_flux",
    "mfcc_1",
    "mfcc_2",
    "mfcc_3",
    "mfcc_4",
)

_BANDS = 26
_FILTERS = mel_filters(_BANDS, SHORT.n_fft, low_hz=20).T.astype(np.float32)
_FILTERS /= _FILTERS.max(axis=0)  # so that a band holds power, not power per hertz
_CENTRES_HZ = SHORT.bins_hz @ _FILTERS / _FILTERS.sum(axis=0)


def spectral_descriptors(power: Array) -> Array:
    """Frames x `NAMES`, from the `SHORT` power spectra of consecutive frames."""
    bands = power @ _FILTERS
    return np.column_stack(
        [
            _loudness(bands),
            decibels(_within(power, 1000, 5000).sum(1) / _within(power, 50, 1000).sum(1)),
            decibels(_within(power, 0, 2000).max(1) / _within(power, 2000, 5000).max(1)),
            _slope_db_per_khz(power, 20, 500),  # the bin at 0 Hz is emptied with the offset
            _slope_db_per_khz(power, 500, 1500),
            _flux(power),
            _mfcc(bands),
        ]
    )


def _within(power: Array, low_hz: float, high_hz: float) -> Array:
    return power[:, SHORT.band(low_hz, high_hz)]


def _loudness(bands: Array) -> Array:
    """The auditory spectrum of perceptual linear prediction (Hermansky 1990), summed."""
    w2 = (2 * np.pi * _CENTRES_HZ.astype(float)) ** 2
    sensitivity = (w2 + 56.8e6) * w2**2 / ((w2 + 6.3e6) ** 2 * (w2 + 0.38e9))
    loudness: Array = np.cbrt(bands) @ np.cbrt(sensitivity, dtype=np.float32)
    return loudness


def _slope_db_per_khz(power: Array, low_hz: float, high_hz: float) -> Array:
    band = SHORT.band(low_hz, high_hz)
    centred_khz = (SHORT.bins_hz[band] - SHORT.bins_hz[band].mean()) / 1000
    slope: Array = decibels(power[:, band]) @ centred_khz / (centred_khz @ centred_khz)
    return slope


def _flux(power: Array) -> Array:
    """The distance of each magnitude spectrum from the one before."""
    change = np.diff(np.sqrt(_within(power, 0, 5000)), axis=0)
    return np.append(np.float32(0), np.sqrt(np.einsum("fb,fb->f", change, change)))


def _mfcc(bands: Array) -> Array:
    cosines = np.cos(np.pi * np.outer(np.arange(_BANDS) + 0.5, [1, 2, 3, 4]) / _BANDS)
    mfcc: Array = decibels(bands) @ (np.sqrt(2 / _BANDS) * cosines).astype(np.float32)
    return mfcc
