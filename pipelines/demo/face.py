"""Frames of a face: someone's look, an expression and a pose of the head."""

from functools import lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np

from .portrait import EYES_PX, FACE, Picture, portrait, pull, reframe, spot, warp

FRAME_SIZE_PX = (320, 240)
_EYES_IN_FRAME_PX = (160, 102)
_WIDEST_GAP = 30


class Look(NamedTuple):
    """What tells one speaker's picture from another's."""

    jaw_width: float = 0  # from -1 to 1, as is the nose
    nose_length: float = 0
    tint: tuple[float, float, float] = (1, 1, 1)  # gains of red, green and blue
    mirrored: bool = False
    zoom: float = 1
    offset_px: float = 0

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        red, green, blue = rng.uniform(0.88, 1) * rng.uniform(0.97, 1.03, 3)
        return cls(
            jaw_width=rng.uniform(-1, 1),
            nose_length=rng.uniform(-1, 1),
            tint=(red, green, blue),
            mirrored=rng.random() < 0.5,
            zoom=rng.uniform(0.98, 1.12),
            offset_px=rng.uniform(-12, 12),
        )


class Expression(NamedTuple):
    """Each part runs from -1 to 1, except the jaw, which is shut at 0."""

    smile: float = 0  # or a frown
    brows: float = 0  # raised with wide eyes, or lowered with narrow ones
    worry: float = 0  # the brows' inner ends raised, or knitted
    jaw: float = 0
    flush: float = 0  # or pallor


class Head(NamedTuple):
    """The pose. Nod (downwards) and turn run from -1 to 1."""

    nod: float = 0
    turn: float = 0
    roll_deg: float = 0


_MIDDLE = spot(0, 45, radii=(70, 80))
_MOVEMENTS = {
    "jaw_width": pull(spot(75, 95, radii=(30, 40)), out=5),
    "nose_length": pull(spot(0, 50, radii=(25, 18)), down=2.5),
    "smile": pull(spot(42, 85, radii=(24, 26)), out=6, down=-14),
    "brows": pull(spot(44, -32, radii=(36, 16)), down=-8)
    + pull(spot(44, -5, radii=(18, 7)), down=-2.5)
    + pull(spot(44, 6, radii=(18, 7)), down=2),
    "worry": pull(spot(22, -28, radii=(20, 16)), down=-8)
    + pull(spot(68, -26, radii=(20, 16)), down=5),
    "nod": pull(_MIDDLE, down=9),
    "turn": pull(_MIDDLE, right=9),
}
_FIELDS = np.stack(list(_MOVEMENTS.values()))
_FLUSH = spot(0, 35, radii=(85, 95))[..., None] * np.array([0, -42, -42, 0], np.float32)


def render(look: Look, expression: Expression, head: Head) -> Picture:
    """One frame, of `FRAME_SIZE_PX`."""
    picture = _tinted(look.tint, gap=round(_WIDEST_GAP * min(expression.jaw, 1))).copy()
    amounts = look._asdict() | expression._asdict() | head._asdict()
    weights = np.array([amounts[name] for name in _MOVEMENTS], np.float32)
    face = warp(picture, np.einsum("m,m...", weights, _FIELDS))
    picture[FACE] = cv2.addWeighted(face, 1, _FLUSH, expression.flush, 0, dtype=cv2.CV_8U)

    x_px, y_px = _EYES_IN_FRAME_PX
    frame = reframe(
        picture,
        from_px=EYES_PX,
        to_px=(x_px + look.offset_px + 6 * head.turn, y_px + 5 * head.nod),
        roll_deg=head.roll_deg,
        zoom=look.zoom,
        size_px=FRAME_SIZE_PX,
    )
    return np.asarray(cv2.flip(frame, 1) if look.mirrored else frame, np.uint8)


@lru_cache(maxsize=_WIDEST_GAP + 1)
def _tinted(tint: tuple[float, float, float], *, gap: int) -> Picture:
    return np.asarray(cv2.transform(portrait(gap=gap), np.diag([*tint, 1])), np.uint8)
