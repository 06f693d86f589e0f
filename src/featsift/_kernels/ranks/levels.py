"""Sum the ranks of columns that have few values, such as counts and genotypes, without a sort.

A pass over a strip counts the rows at each lane's current value, and finds the next value.
"""

from typing import Any

import numpy as np

from ..jit import Array, routine, step
from ..simd.vectors import bits, convert, halves, lesser, load, splat, store, where
from .sorting import LANES

_MOST = 48  # passes; a sort takes about as long as 70
_ROWS_PER_PASS = 6  # short columns sort faster still
_ROWS = 4  # that are read at once
_WIDE = _ROWS * LANES
FEWEST_ROWS = 16  # for each class; with fewer, a pass is mostly overhead


@step
def _tally(values: Any, level: Any, count: Any, following: Any) -> tuple[Any, Any]:
    """Count the values at the level, and keep the least one above it."""
    above = where(values > level, values, np.inf)
    return where(values == level, count + 1, count), lesser(following, above)


@step
def _count(values: Array, start: int, stop: int, levels: Array, following: Any) -> tuple[Any, Any]:
    level, whole = load(levels, 0, _WIDE), stop - (stop - start) % _ROWS
    counts, nexts = splat(np.int32(0), _WIDE), where(level < level, level, np.inf)
    for i in range(start, whole, _ROWS):
        counts, nexts = _tally(load(values, i * LANES, _WIDE), level, counts, nexts)
    a, b = halves(counts)
    c, d = halves(a + b)
    e, f = halves(nexts)
    g, h = halves(lesser(e, f))
    count, following = c + d, lesser(following, lesser(g, h))
    for i in range(whole, stop):
        count, following = _tally(
            load(values, i * LANES, LANES), load(levels, 0, LANES), count, following
        )
    return convert(count, np.float64), following


@routine
def sum_by_levels(
    values: Array, bounds: Array, levels: Array, counts: Array, totals: Array, at: int
) -> bool:
    """Fill in totals (4, classes, columns), which start as zeros, or say that a column has
    too many values. `levels` and `counts` are scratch space.
    """
    (_, classes, padded), rows = totals.shape, bounds[-1]
    none = where(load(values, 0, LANES) < -np.inf, load(values, 0, LANES), np.inf)
    level, plane = 0 - none, classes * padded
    passed = singles = splat(0.0, LANES)
    most = min(_MOST, rows // _ROWS_PER_PASS)
    for _ in range(most):
        for copy in range(_ROWS):
            store(levels, copy * LANES, level)
        following, size = none, splat(0.0, LANES)
        for k in range(classes):
            count, following = _count(values, bounds[k], bounds[k + 1], levels, following)
            store(counts, k * LANES, count)
            size += count
        rank = passed + (size - rows) * 0.5
        for k in range(classes):
            amount = convert(load(counts, k * LANES, LANES), np.float64)
            for to in range(at + k * padded + plane, at + k * padded + 4 * plane, plane):
                store(totals, to, load(totals, to, LANES) + amount)
                amount *= rank
        passed, level = passed + size, where(level < np.inf, following, np.nan)
        if not bits(level == level) or not bits(passed < rows):
            for k in range(classes):
                store(totals, at + k * padded, splat((rows - 1) / 2, LANES))
            return True
        singles = where((size == 1) & (passed < rows - most), singles + 1, singles)
        if bits(singles > 2):
            break
    for row in range(4 * classes):
        store(totals, at + row * padded, splat(0.0, LANES))
    return False
