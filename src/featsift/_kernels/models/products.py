"""Products of some columns with four vectors at once, which read the columns once, not four times.

`columns` is (columns, pitch), and zero past `rows`. `vectors` is (FOUR, count, pitch), of which the
k-th of each four takes part. `by_column` is (columns, FOUR).
"""

import numpy as np

from ..jit import Array, routine
from ..simd.vectors import add_lanes, load, multiply_add, splat, store

FOUR = 4
_LANES = 8
_ROWS = 512  # of four vectors, which stay in the first-level cache
_STREAMS = 16  # columns that are prefetched well side by side


@routine
def combine_four(
    columns: Array, active: Array, by_column: Array, rows: int, k: int, vectors: Array
) -> None:
    """Each vector becomes a weighted sum of the active columns."""
    pitch, apart = columns.shape[1], vectors.shape[1] * vectors.shape[2]
    for top in range(0, rows, _ROWS):
        for first in range(0, len(active), _STREAMS):
            for at in range(top, min(top + _ROWS, rows), _LANES):
                to = k * pitch + at
                a = b = c = d = splat(0.0, _LANES)
                if first:
                    a, b = load(vectors, to, _LANES), load(vectors, to + apart, _LANES)
                    c = load(vectors, to + 2 * apart, _LANES)
                    d = load(vectors, to + 3 * apart, _LANES)
                for i in range(np.uint64(first), np.uint64(min(first + _STREAMS, len(active)))):
                    x = load(columns, active[i] * pitch + at, _LANES)
                    w = by_column[np.uint64(active[i])]
                    a, b = multiply_add(x, w[0], a), multiply_add(x, w[1], b)
                    c, d = multiply_add(x, w[2], c), multiply_add(x, w[3], d)
                store(vectors, to, a)
                store(vectors, to + apart, b)
                store(vectors, to + 2 * apart, c)
                store(vectors, to + 3 * apart, d)


@routine
def dot_four(
    columns: Array, active: Array, vectors: Array, rows: int, k: int, by_column: Array
) -> None:
    """Each active column's inner products with the vectors."""
    pitch, apart = columns.shape[1], vectors.shape[1] * vectors.shape[2]
    for top in range(0, rows, _ROWS):
        for column in active:
            a = b = c = d = splat(0.0, _LANES)
            for at in range(top, min(top + _ROWS, rows), _LANES):
                x, source = load(columns, column * pitch + at, _LANES), k * pitch + at
                a = multiply_add(x, load(vectors, source, _LANES), a)
                b = multiply_add(x, load(vectors, source + apart, _LANES), b)
                c = multiply_add(x, load(vectors, source + 2 * apart, _LANES), c)
                d = multiply_add(x, load(vectors, source + 3 * apart, _LANES), d)
            for s, total in enumerate((add_lanes(a), add_lanes(b), add_lanes(c), add_lanes(d))):
                by_column[column, s] = by_column[column, s] + total if top else total
