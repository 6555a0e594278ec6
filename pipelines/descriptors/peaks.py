"""Peaks of many curves at once, located between samples."""

import numpy as np

from ...schemas.sample import Array


def local_maxima(curves: Array) -> Array:
    """A mask of the samples that stand above both neighbours in their curve."""
    mask = np.zeros(curves.shape, bool)
    mask[:, 1:-1] = (curves[:, 1:-1] > curves[:, :-2]) & (curves[:, 1:-1] >= curves[:, 2:])
    return mask


def refine(curves: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """The position and height of the parabola through each given sample and its neighbours."""
    left, middle, right = (curves[rows, columns + step] for step in (-1, 0, 1))
    bend = np.maximum(2 * middle - left - right, 1e-30)
    shift = (right - left).clip(-bend, bend) / (2 * bend)
    return columns + shift, middle + shift * (right - left) / 4


def highest_near(curves: Array, centres: Array, radii: Array) -> tuple[Array, Array]:
    """The position and height of each curve's maximum within its radius of its centre.

    `centres` and `radii` have a value for each curve, or several rows of such values.
    """
    firsts, lasts = (
        np.rint([centres - radii, centres + radii]).astype(int).clip(1, curves.shape[1] - 2)
    )
    nearby = excerpts(curves, firsts, lasts - firsts + 1, fill=-np.inf)
    return refine(curves, np.arange(len(curves)), firsts + nearby.argmax(axis=-1))


def excerpts(curves: Array, firsts: Array, lengths: Array, fill: float) -> Array:
    """A run of samples from each curve, all filled out to the longest."""
    steps = np.arange(lengths.max())
    firsts = firsts + np.arange(len(curves)) * curves.shape[1]
    runs = curves.ravel().take(firsts[..., None] + steps, mode="clip")
    return np.where(steps < lengths[..., None], runs, np.float32(fill))
