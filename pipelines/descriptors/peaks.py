"""Peaks of many curves at once, located between samples."""

import numpy as np

from ...schemas.sample import Array


def local_maxima(curves: Array) -> Array:
    """A mask of the samples that stand above both neighbours along the last axis."""
    mask = np.zeros(curves.shape, bool)
    mask[:, 1:-1] = (curves[:, 1:-1] > curves[:, :-2]) & (curves[:, 1:-1] >= curves[:, 2:])
    return mask


def refine(curves: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
    """The position and height of the parabola through each given sample and its neighbours."""
    left, middle, right = (curves[rows, columns + step] for step in (-1, 0, 1))
    bend = np.maximum(2 * middle - left - right, 1e-30)
    shift = np.clip(right - left, -bend, bend) / (2 * bend)
    return columns + shift, middle + shift * (right - left) / 4


def highest_near(curves: Array, centres: Array, radii: Array) -> tuple[Array, Array]:
    """The position and height of each curve's maximum within its radius of its centre."""
    rows = np.arange(len(curves))
    steps = np.arange(-np.ceil(radii.max()), np.ceil(radii.max()) + 1)
    columns = np.rint(centres[:, None] + steps.clip(-radii[:, None], radii[:, None]))
    columns = columns.astype(int).clip(1, curves.shape[1] - 2)
    return refine(curves, rows, columns[rows, curves[rows[:, None], columns].argmax(axis=1)])
