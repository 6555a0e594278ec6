"""The public-domain portrait of Grace Hopper that matplotlib ships, and the ways its face moves.

Positions on the face are in pixels of the original photograph, from the point between the eyes,
with the eyes level and y downwards. They were measured once with MediaPipe's face mesh.
"""

from functools import cache
from importlib.metadata import distribution

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]  # rows x columns x RGBA; OpenCV warps four channels faster than three
Field = NDArray[np.float32]  # a value, or several, for each pixel of the face

EYES_PX = (185, 150)  # where the point between the eyes lies in the picture
FACE = np.s_[100:280, 105:265]  # the part of the picture that moves

_SIZE_PX = (370, 340)
_SCALE = 0.7  # picture pixels to a pixel of the photograph
_PHOTOGRAPH = "matplotlib/mpl-data/sample_data/grace_hopper.jpg"
_PHOTOGRAPH_EYES_PX = (264, 191)
_PHOTOGRAPH_ROLL_DEG = -3.2
_LIPS_Y = 87.5
_LIPS_HALF_WIDTH = 35

_PIXELS = np.moveaxis(np.mgrid[FACE][::-1], 0, 2).astype(np.float32, order="C")
_X, _Y = np.moveaxis((_PIXELS - EYES_PX) / _SCALE, 2, 0)
# Movement fades out towards the edge of the face, so that no seam shows.
_FADE = np.clip(2 * np.outer(*(np.hanning(side) ** 0.5 for side in _X.shape)), 0, 1)


def spot(x: float, y: float, *, radii: tuple[float, float]) -> Field:
    """A soft weight round a point, and round its twin on the other side of the face."""
    distance = ((np.abs(_X) - x) / radii[0]) ** 2 + ((_Y - y) / radii[1]) ** 2
    return np.asarray(_FADE * np.exp(-distance), np.float32)


def pull(weight: Field, *, out: float = 0, right: float = 0, down: float = 0) -> Field:
    """A movement of the skin under `weight`; `out` is away from the middle of the face."""
    across = out * np.tanh(_X / 20) + right
    return np.asarray(_SCALE * np.dstack([weight * across, weight * down]), np.float32)


def warp(picture: Picture, movement: Field) -> Picture:
    """The face cut from `picture`, with its skin moved."""
    across, down = cv2.split(np.asarray(_PIXELS - movement, np.float32))
    return np.asarray(cv2.remap(picture, across, down, cv2.INTER_LINEAR), np.uint8)


def reframe(
    picture: Picture,
    *,
    from_px: tuple[float, float],
    to_px: tuple[float, float],
    roll_deg: float,
    zoom: float,
    size_px: tuple[int, int],
) -> Picture:
    """Turn and zoom about the point `from_px`, which lands at `to_px`."""
    matrix = np.asarray(cv2.getRotationMatrix2D(from_px, roll_deg, zoom), float)
    matrix[:, 2] += np.subtract(to_px, from_px)
    reframed = cv2.warpAffine(picture, matrix, size_px, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(reframed, np.uint8)


@cache
def portrait(*, gap: int = 0) -> Picture:
    """The levelled picture, with the lips `gap` apart."""
    if gap:
        return _open_mouth(portrait(), gap)
    path = distribution("matplotlib").locate_file(_PHOTOGRAPH)
    photograph = cv2.cvtColor(np.asarray(cv2.imread(str(path))), cv2.COLOR_BGR2RGBA)
    picture = reframe(
        np.asarray(photograph, np.uint8),
        from_px=_PHOTOGRAPH_EYES_PX,
        to_px=EYES_PX,
        roll_deg=_PHOTOGRAPH_ROLL_DEG,
        zoom=_SCALE,
        size_px=_SIZE_PX,
    )
    # Her brows are too faint to be seen moving in a small frame.
    brows = spot(44, -28, radii=(24, 4.5))
    picture[FACE] = _paint(picture[FACE], (70, 45, 35), 0.75 * brows)
    return picture


def _open_mouth(closed: Picture, gap: int) -> Picture:
    """Drop the jaw, and paint teeth and darkness where the photograph has nothing to show."""
    depth = _Y - _LIPS_Y
    lens = np.clip(1 - (_X / _LIPS_HALF_WIDTH) ** 2, 0, 1) ** 0.7
    # The lower lip falls by the whole gap, and takes the chin most of the way with it.
    lip = lens * np.exp(-((np.maximum(depth - gap, 0) / 25) ** 2))
    chin = 0.7 * spot(0, 135, radii=(65, 45)) * np.clip(depth / 30, 0, 1)
    face = warp(closed, pull((depth > 0) * np.maximum(lip, chin), down=gap))

    inside = np.clip(np.minimum(depth + 1, gap * lens - depth), 0, 1) * (lens > 0)
    teeth = inside * np.clip(7 * lens - depth, 0, 1)
    picture = closed.copy()
    picture[FACE] = _paint(_paint(face, (55, 15, 20), inside), (235, 222, 205), teeth)
    return picture


def _paint(face: Picture, rgb: tuple[int, int, int], opacity: Field) -> Picture:
    return np.asarray(face + opacity[..., None] * (np.array([*rgb, 255]) - face), np.uint8)
