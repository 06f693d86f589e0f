"""Weights as repeated rows, which any statistic can rank."""

from collections.abc import Iterator

import numpy as np

from .._kernels.jit import Array

_FREE_CELLS = 2**25  # a copy of X this large is no burden
_FEW_COPIES, _MOST_COPIES = 4, 32  # of a row on average: for a larger X, and for any
_SAMPLES = 8  # each costs a screening; their rankings are averaged
_LEAST_ROWS = 50  # in a sample, so that a few huge weights leave something to test


def repeated_rows(weights: Array, width: int) -> Iterator[Array]:
    """Each row as often as its weight says, if that is whole and an X so wide can be copied.

    Else several systematic samples in proportion to the weights. They have Kish's effective size:
    with more rows, noise in a category of many levels would outrank real effects.
    """
    counted = int(np.count_nonzero(weights))
    copies = np.clip(_FREE_CELLS / (counted * max(width, 1)), _FEW_COPIES, _MOST_COPIES)
    if not (weights % 1).any() and weights.sum() <= copies * counted:
        yield np.repeat(np.arange(len(weights)), weights.astype(np.intp))
        return
    rng, shares = np.random.default_rng(0), weights / weights.sum()
    size = max(round(float(1 / (shares @ shares))), min(counted, _LEAST_ROWS))
    for _ in range(_SAMPLES):
        order = rng.permutation(np.flatnonzero(weights))
        marks = (np.arange(size) + rng.random()) / size
        yield np.sort(order[shares[order].cumsum()[:-1].searchsorted(marks)])
