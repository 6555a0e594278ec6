"""The 10 ms grid: a stretch of sound, the frames cut from it, and their spectra."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...schemas.sample import RATE_HZ, Array
from ..audio.spectra import unitary_rfft

HOP = 160
HOP_S = HOP / RATE_HZ
REACH = 640  # the most samples that any frame takes on either side of its centre

# About the rounding noise of 16-bit sound in one bin. It keeps the logarithm of silence finite.
POWER_FLOOR = 1e-13
_MAX_SAMPLE = 2.0**15  # far beyond full scale, yet no power overflows float32


@dataclass(frozen=True)
class Stretch:
    """Sound whose frame `i` is centred on `samples[REACH + i * HOP]`."""

    samples: Array

    @classmethod
    def cut(cls, wave: Array, rows: range) -> Self:
        """The stretch that has these rows of `wave` as its frames, with silence beyond the ends."""
        start, stop = rows[0] * HOP - REACH, rows[-1] * HOP + REACH
        inside = wave[max(start, 0) : stop].clip(-_MAX_SAMPLE, _MAX_SAMPLE)
        samples = np.zeros(stop - start, np.float32)
        samples[max(-start, 0) :][: len(inside)] = np.where(np.isnan(inside), 0, inside)
        return cls(samples)

    def frames(self, length: int) -> Array:
        """A view, frames x `length`."""
        unused = REACH - length // 2
        return sliding_window_view(self.samples[unused : len(self.samples) - unused], length)[::HOP]


@dataclass(frozen=True)
class Analysis:
    """A Hann window of `length` samples, transformed at `n_fft` points."""

    length: int
    n_fft: int

    @cached_property
    def bins_hz(self) -> Array:
        return np.fft.rfftfreq(self.n_fft, 1 / RATE_HZ).astype(np.float32)

    @cached_property
    def window(self) -> Array:
        """Scaled so that a power spectrum sums to the sound's mean square."""
        window: Array = np.hanning(self.length + 1)[:-1]
        window *= np.sqrt(2 / (window @ window))
        return window.astype(np.float32)

    def band(self, low_hz: float, high_hz: float) -> slice:
        return slice(*np.searchsorted(self.bins_hz, [low_hz, high_hz]))

    def power(self, frames: Array) -> Array:
        """Frames x bins, each frame without its constant offset."""
        padded = np.zeros((len(frames), self.n_fft), np.float32)
        windowed = padded[:, : self.length]
        # A plain mean would mistake the unfinished cycle of a low voice for an offset.
        offsets = np.einsum("fs,s->f", frames, self.window / self.window.sum())
        np.subtract(frames, offsets[:, None], out=windowed)
        windowed *= self.window
        power: Array = np.abs(unitary_rfft(padded))
        power *= power
        power += POWER_FLOOR
        return power


SHORT = Analysis(length=320, n_fft=512)  # 20 ms
LONG = Analysis(length=960, n_fft=1280)  # 60 ms, padded so that no pitch period wraps round
