"""The members of a sample as arrays."""

from typing import TYPE_CHECKING

import numpy as np

from ..schemas.errors import EmoshardError
from ..schemas.sample import Array, bag_arrays, load_npz, rating_arrays, split_sheet

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def decode_faces(data: bytes, size: int, count: int, *, at_least: int | None = None) -> Array:
    """The crops, as count x height x width x RGB.

    With `at_least`, they may be as small as that: JPEG decodes faster at 1/2, 1/4 or 1/8 scale.
    """
    import cv2  # which the models that read no faces are spared

    # Despite their names, these flags set only the scale.
    scales = {
        1: 0,
        2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
        4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
        8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    }
    most = size // (at_least or size)
    shrink = max((n for n in scales if n <= most and size % n == 0), default=1)
    sheet = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | scales[shrink])
    if sheet is None:
        raise EmoshardError("A sample's faces.jpg is damaged. Run `emoshard verify`.")
    return split_sheet(sheet, size // shrink, count)


def decode_bags(data: bytes, fold: int, words: int) -> "csr_array":
    """One fold's histograms as rows x words, weighted by log10(1 + count) as in the papers."""
    from scipy.sparse import csr_array  # slow to import, and MSFCA has no use for it

    arrays = load_npz(data)
    counts, columns, offsets = (arrays[name] for name in bag_arrays(fold))
    weights = np.log10(1 + counts.astype(np.float32))
    indices = columns.astype(np.int32), offsets.astype(np.int32)
    return csr_array((weights, *indices), shape=(len(offsets) - 1, words))


def decode_ratings(data: bytes, dimensions: list[str]) -> Array:
    """Steps x dimensions, NaN where unrated."""
    arrays = load_npz(data)
    names = map(rating_arrays, dimensions)
    tracks = [np.where(arrays[valid], arrays[values], np.nan) for values, valid in names]
    ratings: Array = np.stack(tracks, axis=1, dtype=np.float32)
    return ratings
