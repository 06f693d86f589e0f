"""The G statistic of tables whose margins are fixed, from the sums that count their cells.

G is twice the sum of x log x over the cells, less a constant, and x log x is looked up. The sum
of term m before cut k counts the rows of classes 0 to k beyond level m. So a cell is a second
difference of up to four sums, plus a constant.
"""

from typing import Any

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import convert, gather, greater, lesser, load, splat, square_root, store
from .subset_sums import STRIP

_LANES = 8
_DRAWS = 16  # at a time; their cells stay in the first-level cache
CELL_SPACE = _DRAWS * STRIP


def rounding_of_g(counts: Array) -> Array:
    """A bound on the error of a drawn G, for tables like these (levels, classes, columns)."""
    n, cells = counts.sum(axis=(0, 1)), counts.shape[0] * counts.shape[1]
    return np.asarray((2 * cells + 8) * np.finfo(np.float64).eps * n * np.log(n))


@step
def _lanes(sums: Array, cut: int, term: int, b: int) -> Any:
    """Of sums (cuts, terms, draws, STRIP). What lies beyond a table's edge does not vary."""
    cuts, terms, count, _ = sums.shape
    if 0 <= cut < cuts and 0 <= term < terms:
        return convert(load(sums, ((cut * terms + term) * count + b) * STRIP, STRIP), np.int32)
    return splat(np.int32(0), STRIP)


@kernel
def root_of_g(
    sums: Array, offsets: Array, constants: Array, entropies: Array, cells: Array, roots: Array
) -> None:
    """Write roots (strips, 1, draws, STRIP) from whole sums (strips, cuts, terms, draws, STRIP).

    offsets (strips, classes, levels, STRIP) are the cells' constants, and constants (strips,
    STRIP) G's. entropies[x] is 2 x log x. `cells` is scratch space: (all cells, CELL_SPACE).
    """
    (_, classes, levels, _), count = offsets.shape, sums.shape[3]
    for s in range(len(sums)):
        own = sums[s]
        for first in range(0, count, _DRAWS):
            draws = min(_DRAWS, count - first)
            for k in range(classes):
                for m in range(levels):
                    offset, out = load(offsets[s, k, m], 0, STRIP), cells[k * levels + m]
                    for i in range(draws):
                        b = first + i
                        cell = offset + _lanes(own, k, m - 1, b) - _lanes(own, k, m, b)
                        cell += _lanes(own, k - 1, m, b) - _lanes(own, k - 1, m - 1, b)
                        # Columns that pad a strip may hold anything.
                        store(out, i * STRIP, lesser(greater(cell, 0), len(entropies) - 1))
            for at in range(0, draws * STRIP, _LANES):
                g = load(constants[s], at % STRIP, _LANES)
                for c in range(len(cells)):
                    g += gather(entropies, load(cells, c * CELL_SPACE + at, _LANES))
                store(roots, (s * count + first) * STRIP + at, square_root(greater(g, 0.0)))
