"""Synthetic speech: syllables of a pulse train shaped by a vowel's formants."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...schemas.sample import RATE_HZ

Sound = NDArray[np.float64]  # mono at RATE_HZ, with full scale at 1


_FORMANTS_HZ = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (330, 2200, 2950),
    "o": (570, 840, 2410),
    "u": (340, 870, 2240),
}
_FORMANT_HALF_WIDTH_HZ = 90
_ROOM_NOISE = 3e-4


class Voice(NamedTuple):
    """What tells one speaker's sound from another's."""

    pitch_hz: float = 150
    formant_ratio: float = 1

    @classmethod
    def random(cls, rng: np.random.Generator, *, female: bool) -> Self:
        pitch_hz, formant_ratio = (180, 1.05) if female else (135, 0.97)
        return cls(pitch_hz * rng.uniform(0.93, 1.07), formant_ratio * rng.uniform(0.97, 1.03))


class Tone(NamedTuple):
    """A way of speaking. Pitches are in semitones from the speaker's own."""

    pitch_st: float = 0
    glide_st: float = 0  # the rise within each syllable
    level_db: float = -26
    tilt_db: float = -6  # an octave, above 500 Hz: harsh near 0, muffled near -12
    breath: float = 0.05  # noise, relative to the pulses
    syllable_s: float = 0.25


class Syllable(NamedTuple):
    start_s: float
    vowel: str
    tone: Tone

    @property
    def end_s(self) -> float:
        return self.start_s + self.tone.syllable_s

    def envelope(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far the syllable has swelled at each time, from 0 to 1."""
        progress = np.clip((times_s - self.start_s) / self.tone.syllable_s, 0, 1)
        return np.asarray(np.sin(np.pi * progress))


def speak(
    voice: Voice, syllables: Iterable[Syllable], duration_s: float, rng: np.random.Generator
) -> Sound:
    """The syllables, said in a quiet room."""
    sound = rng.normal(0, _ROOM_NOISE, round(duration_s * RATE_HZ))
    times_s = np.arange(len(sound)) / RATE_HZ
    for syllable in syllables:
        span = slice(round(syllable.start_s * RATE_HZ), round(syllable.end_s * RATE_HZ))
        envelope = syllable.envelope(times_s[span])
        sound[span] += envelope * _vowel(voice, syllable, len(envelope), rng)
    return sound.clip(-1, 1)


def mouth_opening(
    syllables: Iterable[Syllable], times_s: NDArray[np.float64]
) -> NDArray[np.float64]:
    """How far the mouth is open at each time, from 0 to 1, in step with `speak`."""
    return sum((syllable.envelope(times_s) for syllable in syllables), np.zeros_like(times_s))


def _vowel(voice: Voice, syllable: Syllable, samples: int, rng: np.random.Generator) -> Sound:
    tone = syllable.tone
    pitch_st = tone.pitch_st + tone.glide_st * np.linspace(-0.5, 0.5, samples)
    source = _pulses(voice.pitch_hz * 2 ** (pitch_st / 12)) + rng.normal(0, tone.breath, samples)

    padded = 1 << samples.bit_length()  # a power of two keeps the transform fast
    frequencies_hz = np.fft.rfftfreq(padded, 1 / RATE_HZ)
    formants_hz = voice.formant_ratio * np.array(_FORMANTS_HZ[syllable.vowel])
    detuning = (frequencies_hz - formants_hz[:, None]) / _FORMANT_HALF_WIDTH_HZ
    resonance = 0.15 + (1 / (1 + detuning**2)).sum(axis=0)
    tilt = np.maximum(frequencies_hz / 500, 1) ** (tone.tilt_db / 6)
    vowel = np.fft.irfft(np.fft.rfft(source, padded) * resonance * tilt)[:samples]
    return np.asarray(vowel / vowel.std() * 10 ** (tone.level_db / 20))


def _pulses(pitch_hz: NDArray[np.float64]) -> Sound:
    """Equal harmonics that stop short of aliasing, summed in closed form, at unit power."""
    harmonics = RATE_HZ / 2 // pitch_hz.max()
    cycles = np.cumsum(pitch_hz) / RATE_HZ
    phase = cycles - cycles.round()
    terms = 2 * harmonics + 1
    return np.asarray((terms * np.sinc(terms * phase) / np.sinc(phase) - 1) / np.sqrt(terms))
