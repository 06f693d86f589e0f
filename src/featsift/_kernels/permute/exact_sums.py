"""The float64 sums of single pairs of an order and a column, which settle what lanes leave open."""

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import prefetch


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
def sum_pairs(
    scores: Array,
    cuts: Array,
    orders: Array,
    which: Array,
    columns: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """NaN rows are skipped. Pairs of one column should follow each other.

    scores (rows, width); cuts (cuts, width), in observed rows; scratch (2, rows);
    sums (cuts, pairs).
    """
    (rows, width), column, lacking, complete = scores.shape, scratch[0], scratch[1], True
    for pair in range(len(columns)):
        order, j = orders[which[pair]], columns[pair]
        for ahead in range(0, min(cuts[-1, j], 512), 32):
            prefetch(orders, which[min(pair + 1, len(which) - 1)] * rows + ahead)
        if pair == 0 or j != columns[pair - 1]:
            complete = True
            for row in range(rows):
                prefetch(scores, (row + 16) * width + j)
                value = scores[row, np.uint64(j)]
                column[row], lacking[row] = value if value == value else 0.0, value != value
                complete &= value == value
        total, skipped, i = 0.0, 0, np.int64(0)
        for k in range(len(cuts)):
            while i < cuts[k, j] + skipped:
                stop = cuts[k, j] + skipped
                total += _gather(column, order, i, stop)
                skipped += 0 if complete else int(_gather(lacking, order, i, stop))
                i = stop
            sums[k, pair] = total


@kernel
def weigh_pairs(
    scores: Array,
    weights: Array,
    orders: Array,
    which: Array,
    columns: Array,
    column: Array,
    sums: Array,
) -> None:
    """The same for a numeric outcome's weights. `column` is scratch space."""
    for pair in range(len(columns)):
        order, total = orders[which[pair]], 0.0
        if pair == 0 or columns[pair] != columns[pair - 1]:
            for row in range(len(column)):
                column[row] = scores[row, columns[pair]]
        for place in range(len(order)):
            total += weights[place] * column[order[place]]
        sums[pair] = total
