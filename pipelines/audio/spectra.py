"""Spectra and levels, kept in float32."""

import numpy as np

from ...schemas.sample import Array


def unitary_rfft(frames: Array, n_fft: int | None = None) -> Array:
    # Unscaled, NumPy would transform float32 as float64. SciPy takes longer to import than to run.
    return np.fft.rfft(frames, n_fft, norm="ortho")


def decibels(power: Array) -> Array:
    level_db: Array = np.log(power) * np.float32(10 / np.log(10))  # much faster than log10
    return level_db
