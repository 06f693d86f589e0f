"""Random orders of the rows, which turn a column into a useless one.

A useless column repeats wherever whole rows do, as after oversampling. So copies of a row move
together, which also makes weights and repeated rows get the same shuffles.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._kernels.jit import Array
from .folds import Folds
from .model_matrix import ModelMatrix

Order = Callable[[], Array]  # makes the row that each row takes its values from
_KEY_COLUMNS = 16  # those tried for one that tells rows apart
_TELLING = 0.9  # the share of the distinct rows that it must; rows of few levels agree by chance


class Shuffler:
    def __init__(self, matrix: ModelMatrix, y: Array | None, folds: Folds) -> None:
        counted = np.zeros(matrix.rows, bool)
        for train, test in folds:
            counted[train] = counted[test] = True
        rows = np.flatnonzero(counted)
        originals, places = _find_copies(matrix, y, rows) or (rows, np.arange(len(rows)))
        self._originals: Array = originals
        self._places = np.zeros(matrix.rows, np.intp)  # of each row's original
        self._places[rows] = places

    def orders(self, rng: np.random.Generator, count: int) -> list[Order]:
        """They are rotations of one permutation, and are made only when they are used."""
        twice = np.tile(rng.permutation(self._originals), 2)
        starts = np.resize(rng.permutation(len(self._originals)), count)
        return [partial(twice[start:].take, self._places) for start in starts]


def _find_copies(matrix: ModelMatrix, y: Array | None, rows: Array) -> tuple[Array, Array] | None:
    """The distinct rows, in an order of their own, and each row's place among them."""
    if matrix.table is not None or y is None or y.ndim != 1:
        return None
    columns = matrix.dense(slice(_KEY_COLUMNS))[rows].T
    key = max((np.unique(column, return_inverse=True)[1] for column in columns), key=np.max)
    outcomes = np.unique(y[rows], return_inverse=True)[1]
    _, first, places = np.unique(key * len(rows) + outcomes, return_index=True, return_inverse=True)
    if max(key.max(), outcomes.max()) + 1 < _TELLING * len(first):
        return None
    originals = rows[first][places]
    copies, originals = (matrix.values[side[rows != originals]] for side in (rows, originals))
    differences = (copies != originals).sum() - (copies != copies).sum()  # NaN equals NaN
    return None if differences else (rows[first], places)
