"""The G statistic of tables whose margins are fixed, from the sums that count their cells.

G is twice the sum of x log x over the cells, less a constant, and x log x is looked up. The sum
of term m before cut k counts the rows of classes 0 to k beyond level m. So a cell is a second
difference of up to four sums, plus a constant.
"""

from typing import Any

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import gather, greater, lesser, load, load_like, splat, square_root, store
from .subset_sums import STRIP

_LANES = 8
_DRAWS = 16  # at a time; their cells stay in the first-level cache
CELL_SPACE = _DRAWS * STRIP


def rounding_of_g(counts: Array) -> Array:
    """A bound on the error of a drawn G, for tables like these (levels, classes, columns)."""
    n, cells = counts.sum(axis=(0, 1)), counts.shape[0] * counts.shape[1]
    return np.asarray((2 * cells + 8) * np.finfo(np.float64).eps * n * np.log(n))


@step
def _across(sums: Array, cut: int, level: int, levels: int, b: int) -> Any:
    """What varies of a level's count before a cut, from sums (cuts, terms, draws, STRIP)."""
    (cuts, terms, count, _), total = sums.shape, splat(np.int32(0), STRIP)
    at = ((cut * terms + level) * count + b) * STRIP
    if 0 <= cut < cuts and level > 0:
        total += load_like(sums, at - count * STRIP, total)
    if 0 <= cut < cuts and level < levels - 1:
        total -= load_like(sums, at, total)
    return total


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
        tile = sums[s]
        for first in range(0, count, _DRAWS):
            draws = min(_DRAWS, count - first)
            for k in range(classes):
                for m in range(levels):
                    offset, out = load(offsets[s, k, m], 0, STRIP), cells[k * levels + m]
                    for i in range(draws):
                        cell = offset + _across(tile, k, m, levels, first + i)
                        cell -= _across(tile, k - 1, m, levels, first + i)
                        # Columns that pad a strip may hold anything.
                        store(out, i * STRIP, lesser(greater(cell, 0), len(entropies) - 1))
            for at in range(0, draws * STRIP, _LANES):
                g = load(constants[s], at % STRIP, _LANES)
                for c in range(len(cells)):
                    g += gather(entropies, load(cells, c * CELL_SPACE + at, _LANES))
                store(roots, (s * count + first) * STRIP + at, square_root(greater(g, 0.0)))
