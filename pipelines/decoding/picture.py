"""A decoded frame as a player would show it: upright, with square pixels and true colours.

A frame is never converted whole. Rotation, pixel aspect and the wanted crop make one affine map,
which is applied to the YUV planes; only the result becomes RGB. Coordinates are OpenCV's: a
pixel's centre is at whole numbers.
"""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from av import VideoFrame

from ...schemas.sample import Array

_PLANAR_YUV = {f"yuv{j}{sampling}p" for j in ("", "j") for sampling in (411, 420, 422, 440, 444)}
# Red's and blue's shares of luma, by FFmpeg's AVColorSpace. Like FFmpeg, take the rest as BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_FULL_RANGE = 2


class Screen:
    """Shows one stream's frames, at the size and in the orientation of the first."""

    def __init__(self, pixel_aspect: float, deinterlace: str) -> None:
        self._pixel_aspect = pixel_aspect
        self._deinterlace = deinterlace
        self._placements: dict[tuple[int, int], Array] = {}
        self._turn = np.eye(2)
        self._size: Array | None = None

    def show(self, frame: VideoFrame) -> "Picture":
        coded = (frame.width, frame.height)
        if self._size is None:
            self._turn = _display_turn(frame) @ np.diag([self._pixel_aspect, 1])
            self._size = np.abs(self._turn) @ coded
        if coded not in self._placements:
            turn = self._turn * min(self._size / (np.abs(self._turn) @ coded))
            shift = (self._size - 1) / 2 - turn @ (np.array(coded) - 1) / 2
            self._placements[coded] = np.array(
                [[*turn[0], shift[0]], [*turn[1], shift[1]], [0, 0, 1]]
            )
        return Picture(frame, self._placements[coded], self._size, self._deinterlace)


class Picture:
    def __init__(self, frame: VideoFrame, placement: Array, size: Array, deinterlace: str) -> None:
        self.width, self.height = size
        self.coded_size = (frame.width, frame.height)
        self._placement = placement
        self._look_for_combing = deinterlace == "auto"
        self.deinterlaced = deinterlace == "always" or (
            deinterlace == "auto" and frame.interlaced_frame
        )
        if frame.format.is_rgb or frame.format.has_palette:
            frame = frame.reformat(
                format="yuv444p", dst_colorspace="ITU601", dst_color_range="JPEG", threads=1
            )
        elif frame.format.name not in _PLANAR_YUV:
            frame = frame.reformat(format="yuv444p", dst_color_range=frame.color_range, threads=1)
        self._planes = [
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes
        ]
        full_range = frame.color_range == _FULL_RANGE or "j" in frame.format.name
        self._black = 0 if full_range else 16
        self._to_rgb = _yuv_to_rgb(frame.colorspace, full_range)

    def warp(self, matrix: Array, size: tuple[int, int], *, antialias: bool = True) -> Array:
        """The RGB image of `size` (width, height) onto which the 2x3 `matrix` maps the picture."""
        luma, *chroma = self._planes
        to_luma = _Affine(*cv2.invertAffineTransform(matrix @ self._placement).ravel().tolist())
        if self._look_for_combing and not self.deinterlaced:
            self.deinterlaced = _is_combed(_window(luma, to_luma, size)[0])
        planes = [self._resample(luma, to_luma, size, self._black, antialias)]
        # Colour is warped at half size, which is all that a 4:2:0 JPEG keeps of it.
        half = ((size[0] + 1) // 2, (size[1] + 1) // 2)
        sampling = (
            round(full / part) for full, part in zip(luma.shape, chroma[0].shape, strict=True)
        )
        to_chroma = to_luma.into_shrunk(*reversed([*sampling])).from_halved()
        for plane in chroma:
            small = self._resample(plane, to_chroma, half, 128, antialias)
            planes.append(cv2.resize(small, None, fx=2, fy=2)[: size[1], : size[0]])
        return cv2.transform(cv2.merge(planes), self._to_rgb)

    def _resample(
        self, plane: Array, to_plane: "_Affine", size: tuple[int, int], fill: int, antialias: bool
    ) -> Array:
        if self.deinterlaced:
            plane, to_plane = plane[::2], to_plane.moved(0, 0.5).into_shrunk(1, 2)
        plane, to_plane = _window(plane, to_plane, size)
        if not plane.size:
            return np.full(size[::-1], fill, np.uint8)
        while min(to_plane.strides) >= 2 and min(plane.shape) >= 2:
            even = plane[: plane.shape[0] & ~1, : plane.shape[1] & ~1]
            plane = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            to_plane = to_plane.into_shrunk(2, 2)
        if antialias and max(to_plane.strides) > 1.25:
            across, down = (0.45 * math.sqrt(max(s * s - 1, 0.01)) for s in to_plane.strides)
            plane = cv2.GaussianBlur(plane, (0, 0), sigmaX=across, sigmaY=down)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        matrix = np.reshape(to_plane, (2, 3))
        return cv2.warpAffine(plane, matrix, size, flags=flags, borderValue=(fill,))


class _Affine(NamedTuple):
    """From an output pixel (u, v) to a plane: x = xu u + xv v + x0, and y likewise."""

    xu: float
    xv: float
    x0: float
    yu: float
    yv: float
    y0: float

    @property
    def strides(self) -> tuple[float, float]:
        """How many of the plane's columns, and rows, go to one output pixel."""
        return math.hypot(self.xu, self.xv), math.hypot(self.yu, self.yv)

    def moved(self, right: float, down: float) -> "_Affine":
        xu, xv, x0, yu, yv, y0 = self
        return _Affine(xu, xv, x0 + right, yu, yv, y0 + down)

    def into_shrunk(self, across: int, down: int) -> "_Affine":
        xu, xv, x0, yu, yv, y0 = self
        x0, y0 = (x0 + 0.5) / across - 0.5, (y0 + 0.5) / down - 0.5
        return _Affine(xu / across, xv / across, x0, yu / down, yv / down, y0)

    def from_halved(self) -> "_Affine":
        xu, xv, x0, yu, yv, y0 = self
        return _Affine(2 * xu, 2 * xv, x0 + (xu + xv) / 2, 2 * yu, 2 * yv, y0 + (yu + yv) / 2)


def _window(plane: Array, to_plane: _Affine, size: tuple[int, int]) -> tuple[Array, _Affine]:
    """The part of the plane that the output draws on, with a margin for filtering."""
    margin = 3 * max(to_plane.strides) + 2

    def extent(per_u: float, per_v: float, start: float) -> slice:
        corners = (0, per_u * size[0], per_v * size[1], per_u * size[0] + per_v * size[1])
        low, high = start + min(corners) - margin, start + max(corners) + margin
        return slice(max(int(low), 0), max(int(high), 0))

    columns, rows = extent(*to_plane[:3]), extent(*to_plane[3:])
    return plane[rows, columns], to_plane.moved(-columns.start, -rows.start)


def _is_combed(luma: Array) -> bool:
    """Whether rows differ more from their neighbours than from rows of their own field.

    Files from camcorders are often interlaced without saying so.
    """
    if min(luma.shape) < 8:
        return False
    across_fields = cv2.norm(luma[:-2], luma[1:-1], cv2.NORM_L1)
    within_field = cv2.norm(luma[:-2], luma[2:], cv2.NORM_L1)
    return bool(across_fields > max(1.02 * within_field, luma.size))


def _display_turn(frame: VideoFrame) -> Array:
    """The rotation or mirroring that the file asks for, as a 2x2 matrix."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return np.eye(2)
    turn = np.frombuffer(side_data, np.int32).reshape(3, 3)[:2, :2].T.astype(float)
    lengths = np.linalg.norm(turn, axis=0)
    return turn / lengths if lengths.all() else np.eye(2)


@cache
def _yuv_to_rgb(colorspace: int, full_range: bool) -> Array:
    red, blue = _LUMA_SHARES.get(colorspace, (0.299, 0.114))
    green = 1 - red - blue
    from_v, from_u = 2 * (1 - red), 2 * (1 - blue)
    mix = np.array(
        [[1, 0, from_v], [1, -from_u * blue / green, -from_v * red / green], [1, from_u, 0]]
    )
    if not full_range:
        mix *= [255 / 219, 255 / 224, 255 / 224]
    return np.column_stack([mix, -mix @ [0 if full_range else 16, 128, 128]]).astype(np.float32)
