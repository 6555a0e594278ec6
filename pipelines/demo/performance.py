"""A speaker who says some syllables while their face and head move."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .face import Expression, Head, Look, render
from .portrait import Picture
from .voice import Syllable, Voice, mouth_opening

_SPEAKING_JAW = 0.25
_SWAY = Head(nod=0.2, turn=0.3, roll_deg=2)


class Speaker(NamedTuple):
    look: Look
    voice: Voice

    @classmethod
    def numbered(cls, number: int) -> Self:
        """Always the same person for a number. As in RAVDESS, the even ones are women."""
        rng = np.random.default_rng(number)
        return cls(Look.random(rng), Voice.random(rng, female=number % 2 == 0))


def film(
    look: Look,
    poses: Sequence[tuple[Expression, Head]],
    syllables: Sequence[Syllable],
    times_s: NDArray[np.float64],
    rng: np.random.Generator,
) -> Iterator[Picture]:
    """A frame for each pose and time, with the jaw following the speech and the head swaying."""
    openings = _SPEAKING_JAW * mouth_opening(syllables, times_s)
    cycles = np.outer(times_s, rng.uniform(0.4, 0.8, len(_SWAY))) + rng.random(len(_SWAY))
    sways = np.sin(2 * np.pi * cycles) * _SWAY
    for (expression, head), opening, sway in zip(poses, openings, sways, strict=True):
        yield render(look, expression._replace(jaw=expression.jaw + opening), Head(*sway + head))
