"""Turn a mixed table into numbers."""

import numpy as np

from .._kernels.jit import Array
from .matrix import Matrix
from .sources import in_memory


def one_hot(matrix: Matrix) -> tuple[Array, Array]:
    """A frame as numbers, with an indicator for each category; and each column's place in X.

    A missing category is NaN in all of its indicators.
    """
    if len(matrix.parts) == 1 and matrix.parts[0].kind != "categorical":
        _, columns, source = matrix.parts[0]
        return in_memory(source.load(columns)), np.asarray(columns)
    pieces: dict[int, Array] = {}
    for kind, columns, source in matrix.parts:
        for j, column in zip(columns, in_memory(source.load(columns)).T[:, :, None], strict=True):
            if kind == "categorical":
                column = np.where(
                    column == column, column == np.unique(column[column == column]), np.nan
                )
            pieces[int(j)] = column
    order = sorted(pieces)
    values = np.hstack([np.zeros((matrix.rows, 0)), *(pieces[j] for j in order)])
    return values, np.repeat(order, [pieces[j].shape[1] for j in order]).astype(np.intp)
