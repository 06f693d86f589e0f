"""Find the columns that hold one value at most."""

import numpy as np
from scipy.sparse import issparse

from .._kernels.jit import Array
from .matrix import Matrix
from .sources import COPIED_CELLS, in_memory, index

_FIRST_ROWS = 8  # enough to show that most columns vary, which spares reading the rest


def constant_columns(matrix: Matrix) -> Array:
    """A mask. Missing values do not make a column vary."""
    constant = np.zeros(matrix.shape[1], bool)
    for _, columns, source in matrix.parts:
        for slab in source.slabs(columns, COPIED_CELLS):
            values = in_memory(source.load(slab))
            if issparse(values):
                values = values.copy()  # SciPy would sort the user's indices
                flat = ~(values.nanmin(axis=0).toarray() < values.nanmax(axis=0).toarray()).ravel()
            else:
                flat = _is_flat(values[:_FIRST_ROWS])
                flat[flat] = _is_flat(values[:, flat])
            constant[index(slab)] = flat
    return constant


def _is_flat(values: Array) -> Array:
    return np.asarray(~(np.fmin.reduce(values) < np.fmax.reduce(values)))
