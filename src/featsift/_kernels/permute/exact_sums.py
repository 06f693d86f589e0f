"""The float64 sums of single pairs of a draw and a column, which settle what lanes leave open.

In all of them scores are shaped (rows, width), and sums (cuts, pairs). Pairs of one column should
follow each other. Scratch space starts as zeros, and is padded to whole sweeps.
"""

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import add_lanes, lane_numbers, load, load_within, prefetch, splat, where
from .subset_sums import SWEEP

_LANES = 8


@step
def _fetch(scores: Array, j: int, column: Array) -> None:
    for row in range(len(scores)):
        prefetch(scores, (row + 16) * scores.shape[1] + j)
        column[row] = scores[row, np.uint64(j)]


@step
def _gather(values: Array, order: Array, start: int, stop: int) -> float:
    """Four totals, so that no addition waits for the one before."""
    a = b = c = d = 0.0
    whole = stop - (stop - start) % 4
    for i in range(start, whole, 4):
        a, b = a + values[order[np.uint64(i)]], b + values[order[np.uint64(i + 1)]]
        c, d = c + values[order[np.uint64(i + 2)]], d + values[order[np.uint64(i + 3)]]
    for i in range(whole, stop):
        a += values[order[np.uint64(i)]]
    return (a + b) + (c + d)


@kernel
def sum_ordered_pairs(
    scores: Array,
    before: Array,
    starts: Array,
    orders: Array,
    which: Array,
    columns: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """NaN rows are skipped. before (strata, cuts, width) counts observed rows."""
    column, lacking, complete = scratch[0], scratch[1], True
    for pair in range(len(columns)):
        order, j = orders[which[pair]], columns[pair]
        if pair == 0 or j != columns[pair - 1]:
            _fetch(scores, j, column)
            complete = True
            for row in range(len(scores)):
                value = column[row]
                column[row], lacking[row] = value if value == value else 0.0, value != value
                complete &= value == value
        for s in range(len(before)):
            total, skipped, i = 0.0, starts[s], starts[s]
            for k in range(len(sums)):
                while i < before[s, k, j] + skipped:
                    stop = before[s, k, j] + skipped
                    total += _gather(column, order, i, stop)
                    skipped += 0 if complete else int(_gather(lacking, order, i, stop))
                    i = stop
                sums[k, pair] = total + sums[k, pair] if s else total


@kernel
def sum_coded_pairs(
    scores: Array, codes: Array, which: Array, columns: Array, column: Array, sums: Array
) -> None:
    """Of complete columns, from codes (cuts, sweeps, draws)."""
    masks = splat(1, _LANES) << lane_numbers(_LANES)
    for pair in range(len(columns)):
        if pair == 0 or columns[pair] != columns[pair - 1]:
            _fetch(scores, columns[pair], column)
        for k in range(len(sums)):
            even = odd = splat(0.0, _LANES)
            for sweep in range(codes.shape[1]):
                word = codes[k, sweep, which[pair]]
                for first in range(0, SWEEP, _LANES):
                    values = load_within(column, sweep * SWEEP + first, _LANES)
                    even, odd = odd, even + where(masks & (word >> first) != 0, values, 0.0)
            sums[k, pair] = add_lanes(even + odd)


@kernel
def weigh_pairs(
    scores: Array, weights: Array, which: Array, columns: Array, column: Array, sums: Array
) -> None:
    """From weights (draws, sets, rows)."""
    rows = len(scores)
    for pair in range(len(columns)):
        if pair == 0 or columns[pair] != columns[pair - 1]:
            _fetch(scores, columns[pair], column)
        for k in range(len(sums)):
            drawn, total = weights[which[pair], k], splat(0.0, _LANES)
            for i in range(0, rows - _LANES + 1, _LANES):
                total += load(drawn, i, _LANES) * load(column, i, _LANES)
            sums[k, pair] = add_lanes(total)
            for i in range(rows - rows % _LANES, rows):
                sums[k, pair] += drawn[i] * column[i]
