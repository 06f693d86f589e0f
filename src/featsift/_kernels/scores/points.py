"""Points whose coordinates are level numbers, packed so that one sort puts them in order."""

import numpy as np

from ..jit import Array

SHIFT = 32
SECOND = (1 << SHIFT) - 1  # the mask of a point's second coordinate


def sorted_points(first: Array, second: Array) -> Array:
    """Integers shaped (columns, rows), ordered by the first coordinate and then the second.

    No trace of the rows' order is left, so it cannot reach a result even through rounding.
    """
    points = np.ascontiguousarray((first << SHIFT) | second)
    points.sort(axis=1)
    return points
