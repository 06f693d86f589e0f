"""The float64 sums of single pairs of a draw and a column, which settle what lanes leave open.

Sums are shaped (cuts, pairs). For draws of classes, scores are shaped (columns, rows).
"""

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import (
    add_lanes,
    gather,
    lane_numbers,
    load,
    load_within,
    multiply_add,
    prefetch,
    splat,
    where,
)
from ..sums.carriers import Columns
from .subset_sums import SWEEP

_LANES = 8
_WORD = 48  # lanes that cover a sweep


@step
def _sum_present(values: Array, order: Array, start: int, stop: int) -> tuple[float, int]:
    """Of the rows in these places: the sum of the values, and how many are NaN."""
    totals = gaps = splat(0.0, _LANES)
    whole = stop - (stop - start) % _LANES
    for i in range(start, whole, _LANES):
        x = gather(values, load(order, i, _LANES))
        totals, gaps = totals + where(x == x, x, 0.0), gaps + where(x == x, 0.0, splat(1.0, _LANES))
    total, missing = add_lanes(totals), int(add_lanes(gaps))
    for i in range(whole, stop):
        value = values[order[i]]
        total, missing = total + (value if value == value else 0.0), missing + (value != value)
    return total, missing


@kernel
def sum_ordered_pairs(
    scores: Array,
    before: Array,
    starts: Array,
    orders: Array,
    which: Array,
    columns: Array,
    sums: Array,
) -> None:
    """NaN rows are skipped. before (strata, cuts, width) counts observed rows."""
    for pair in range(len(columns)):
        order, j = orders[which[pair]], columns[pair]
        for s in range(len(before)):
            total, skipped, i = 0.0, starts[s], starts[s]
            for k in range(len(sums)):
                while i < before[s, k, j] + skipped:
                    stop = before[s, k, j] + skipped
                    part, missing = _sum_present(scores[j], order, i, stop)
                    total, skipped, i = total + part, skipped + missing, stop
                sums[k, pair] = total + sums[k, pair] if s else total


@kernel
def sum_coded_pairs(scores: Array, codes: Array, which: Array, columns: Array, sums: Array) -> None:
    """Of complete columns, from codes (cuts, sweeps, draws). A row's bit moves to a lane's sign.

    Here sums are (powers, cuts, pairs): those of the values, and perhaps of their squares.
    """
    shifts, last = 63 - (_WORD - _LANES) - lane_numbers(_LANES), scores.size - 1
    cuts, sweeps, count = codes.shape
    for pair in range(len(columns)):
        ahead = which[min(pair + 1, len(which) - 1)]
        for k in range(cuts):
            even = odd = even_squares = odd_squares = splat(0.0, _LANES)
            for sweep in range(sweeps):
                prefetch(codes, (k * sweeps + sweep) * count + ahead)
                at = columns[pair] * scores.shape[1] + sweep * SWEEP
                signs = splat(codes[k, sweep, np.uint64(which[pair])], _LANES) << shifts
                if at + _WORD <= last:
                    for first in range(_WORD - _LANES, -1, -_LANES):
                        x = where(signs < 0, load(scores, at + first, _LANES), 0.0)
                        even, odd, signs = odd, even + x, signs << _LANES
                        even_squares, odd_squares = odd_squares, multiply_add(x, x, even_squares)
                else:
                    for first in range(_WORD - _LANES, -1, -_LANES):
                        x = where(
                            signs < 0, load_within(scores, min(at + first, last), _LANES), 0.0
                        )
                        even, even_squares, signs = even + x, even_squares + x * x, signs << _LANES
            sums[0, k, pair] = add_lanes(even + odd)
            if len(sums) > 1:
                sums[1, k, pair] = add_lanes(even_squares + odd_squares)


@kernel
def weigh_pairs(scores: Columns, weights: Array, which: Array, columns: Array, sums: Array) -> None:
    """From weights (draws, sets, rows)."""
    _, sets, rows = weights.shape
    for pair in range(len(columns)):
        ahead = which[min(pair + 1, len(which) - 1)] * sets * rows
        for k in range(sets):
            drawn, column = weights[which[pair], k], scores.flat[columns[pair] * scores.step :]
            even = odd = splat(0.0, _LANES)
            for i in range(0, rows - _LANES + 1, _LANES):
                prefetch(weights, ahead + k * rows + i)
                x, w = load(column, i, _LANES), load(drawn, i, _LANES)
                even, odd = odd, multiply_add(x, w, even)
            sums[k, pair] = add_lanes(even + odd)
            for i in range(rows - rows % _LANES, rows):
                sums[k, pair] += drawn[i] * column[i]
