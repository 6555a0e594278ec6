"""The descriptors that only voiced frames have."""

import numpy as np

from ...schemas.sample import RATE_HZ, Array
from .cycles import jitter_and_shimmer
from .formants import find_formants
from .frames import LONG, decibels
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
    spectrum_db = decibels(long_power)

    def level_db(centre_hz: Array, radius_hz: Array) -> Array:
        bin_hz = LONG.bins_hz[1]
        return highest_near(spectrum_db, centre_hz / bin_hz, radius_hz / bin_hz)[1]

    def nearest_harmonic_db(frequency_hz: Array) -> Array:
        return level_db(np.maximum(np.rint(frequency_hz / f0_hz), 1) * f0_hz, f0_hz / 3)

    h1, h2 = nearest_harmonic_db(f0_hz), nearest_harmonic_db(2 * f0_hz)
    f1, f2, f3 = formants_hz
    a3 = level_db(f3, np.maximum(f3 / 10, f0_hz / 2))  # the strongest harmonic in F3's range
    return np.column_stack(
        [
            12 * np.log2(f0_hz / 27.5),
            *jitter_and_shimmer(frames, RATE_HZ / f0_hz),
            harmonics_to_noise_db(long_power, f0_hz),
            h1 - h2,
            h1 - a3,
            f1,
            bandwidths_hz[0],
            nearest_harmonic_db(f1) - h1,
            f2,
            nearest_harmonic_db(f2) - h1,
            f3,
            nearest_harmonic_db(f3) - h1,
        ]
    )
