"""Weights as repeated rows, which any statistic can rank."""

import numpy as np

from .._kernels.jit import Array

_FREE_CELLS = 2**25  # a copy of X this large is no burden
_LEAST_COPIES = 4  # of a row on average: rounding then moves a statistic by 0.1 standard errors
_MOST_COPIES = 16  # for weights that must be rounded anyway


def repeated_rows(weights: Array, width: int) -> Array:
    """Each row as often as its weight says. Weights that are not whole, or would make too large a
    copy of an X so wide, are scaled and rounded, with each remainder carried to the next row.
    """
    counted = np.count_nonzero(weights)
    most = max(_LEAST_COPIES * counted, _FREE_CELLS // max(width, 32))
    if (weights % 1).any() or weights.sum() > most:
        total = min(most, _MOST_COPIES * counted)
        weights = np.diff(np.rint(weights.cumsum() / weights.sum() * total), prepend=0)
    return np.repeat(np.arange(len(weights)), weights.astype(np.intp))
