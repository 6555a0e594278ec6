"""Following one person's face from frame to frame."""

from ...schemas.sample import Array
from ..decoding.picture import Picture
from .networks import Square, detect, find_mesh, square_around

Region = tuple[float, float, float, float]

# The mesh is exact only when its square is about right. Beyond this it is run again.
_SETTLED = 0.08
_MAX_PASSES = 3
# Two squares closer than this hold the same face.
_SAME_FACE = 0.5


class Tracker:
    """Takes the largest face in the region, then stays with that person. One serves one clip."""

    def __init__(self, region: Region | None = None) -> None:
        self._region = region or (0, 0, 1, 1)
        self._square: Square | None = None
        self._last_seen_in: Picture | None = None
        self._tracking = False
        self._others: list[Square] = []

    def follow(self, picture: Picture) -> Array | None:
        """The person's mesh in the next frame, if their face shows."""
        if self._tracking and self._square:
            if (mesh := self._settle(picture, self._square)) is not None:
                return mesh
            self._tracking = False
            self._note_other_people()
        for candidate in self._candidates(picture):
            if (mesh := self._settle(picture, candidate)) is not None:
                self._tracking = True
                return mesh
        return None

    def _settle(self, picture: Picture, square: Square) -> Array | None:
        for _ in range(_MAX_PASSES):
            if (mesh := find_mesh(picture, square)) is None:
                return None
            tried, square = square, square_around(mesh)
            if square.distance(tried) < _SETTLED:
                break
        if not self._in_region(picture, square):
            return None
        self._square, self._last_seen_in = square, picture
        return mesh

    def _candidates(self, picture: Picture) -> list[Square]:
        faces = self._detect(picture)
        if (last := self._square) is None:
            return faces

        def away(face: Square, place: Square = last) -> float:
            return abs(face.centre - place.centre)

        ours = (f for f in faces if all(away(f) < away(f, other) for other in self._others))
        return sorted(ours, key=away)

    def _note_other_people(self) -> None:
        """Who else was there when the person was last seen, so as not to take one for them."""
        if self._last_seen_in and (last := self._square):
            faces = self._detect(self._last_seen_in)
            others = [f for f in faces if abs(f.centre - last.centre) > _SAME_FACE * abs(last.edge)]
            self._others = others or self._others

    def _detect(self, picture: Picture) -> list[Square]:
        low, high = self._corners(picture)
        around = Square((low + high) / 2, max((high - low).real, (high - low).imag))
        return [face for face in detect(picture, around) if self._in_region(picture, face)]

    def _in_region(self, picture: Picture, face: Square) -> bool:
        low, high = self._corners(picture)
        return (
            low.real <= face.centre.real <= high.real and low.imag <= face.centre.imag <= high.imag
        )

    def _corners(self, picture: Picture) -> tuple[complex, complex]:
        left, top, right, bottom = self._region
        width, height = picture.width, picture.height
        return complex(left * width, top * height), complex(right * width, bottom * height)
