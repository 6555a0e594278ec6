"""The descriptors that only voiced frames have."""

import numpy as np

from ...schemas.sample import RATE_HZ, Array
from ..audio.spectra import decibels
from .cycles import jitter_and_shimmer
from .formants import find_formants
from .frames import LONG
from .peaks import highest_near
from .pitch import harmonics_to_noise_db

NAMES = (
    "f0_semitones",
    "jitter",
    "shimmer_db",
    "hnr_db",
    "h1_h2_db",
    "h1_a3_db",
    "f1_hz",
    "f1_bandwidth_hz",
    "f1_level_db",
    "f2_hz",
    "f2_level_db",
    "f3_hz",
    "f3_level_db",
)


def voice_descriptors(f0_hz: Array, frames: Array, short_power: Array, long_power: Array) -> Array:
    """Frames x `NAMES`. Every argument has a row for each voiced frame."""
    formants_hz, bandwidths_hz = find_formants(short_power)
    f1_hz, f2_hz, f3_hz = formants_hz
    spectrum_db = decibels(long_power)

    def peak_db(centres_hz: Array, radii_hz: Array) -> Array:
        bin_hz = LONG.bins_hz[1]
        return highest_near(spectrum_db, centres_hz / bin_hz, radii_hz / bin_hz)[1]

    h1, h2 = peak_db(np.stack([f0_hz, 2 * f0_hz]), f0_hz / 3)
    nearest_harmonics_hz = np.maximum(np.rint(formants_hz / f0_hz), 1) * f0_hz
    f1_level, f2_level, f3_level = peak_db(nearest_harmonics_hz, f0_hz / 3) - h1
    a3 = peak_db(f3_hz, np.maximum(f3_hz / 10, f0_hz / 2))  # the strongest harmonic in F3's range
    return np.column_stack(
        [
            12 * np.log2(f0_hz / 27.5),
            *jitter_and_shimmer(frames, RATE_HZ / f0_hz),
            harmonics_to_noise_db(long_power, f0_hz),
            h1 - h2,
            h1 - a3,
            f1_hz,
            bandwidths_hz[0],
            f1_level,
            f2_hz,
            f2_level,
            f3_hz,
            f3_level,
        ]
    )
