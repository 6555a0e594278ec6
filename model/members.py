"""The members of a sample as arrays."""

import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ..schemas.sample import Array, bag_arrays, load_npz, rating_arrays, split_sheet

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def decode_faces(data: bytes, size: int, count: int, *, at_least: int | None = None) -> Array:
    """The crops, as count x height x width x RGB.

    With `at_least`, they may be as small as that: JPEG decodes faster at 1/2, 1/4 or 1/8 scale.
    """
    sheet = Image.open(io.BytesIO(data))
    shrink = next(
        n for n in (8, 4, 2, 1) if n == 1 or (size % n == 0 and size // n >= (at_least or size))
    )
    sheet.draft("RGB", (sheet.width // shrink, sheet.height // shrink))
    return split_sheet(np.asarray(sheet), size // shrink, count)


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
