"""Counts, sums and sums of squares of every column within classes, in one pass.

Values are measured from a pivot, the first observed value of their class, and summed in float64.
So a large offset cancels before it can cost digits, a constant class has a sum of squares of
exactly zero, and whole or half numbers (ranks) are summed exactly.
"""

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up
from ..simd.layout import flatten
from ..simd.vectors import (
    bits,
    convert,
    load,
    load_within,
    multiply_add,
    prefetch,
    splat,
    store,
    where,
)

_LANES = 8
_ROWS = 8  # rows read side by side between two visits to the totals


def class_moments(panel: Array, rows: Array, bounds: Array) -> Array:
    """Pivot, count, sum and sum of squares, shaped (4, classes, columns); NaN is skipped.

    Class k consists of the panel's rows ``rows[bounds[k]:bounds[k + 1]]``.
    """
    width, classes = panel.shape[1], len(bounds) - 1
    padded = round_up(width, _LANES)
    totals = aligned_empty(4 * classes * padded, np.float64).reshape(4, classes, padded)
    _accumulate(*flatten(panel), rows, bounds, np.empty(2 * _ROWS, np.intp), totals)
    return totals[:, :, :width]


@kernel
def _accumulate(
    flat: Array, step: int, rows: Array, bounds: Array, offsets: Array, totals: Array
) -> None:
    _, classes, padded = totals.shape
    plane = classes * padded
    zero = splat(0.0, _LANES)
    for k in range(classes):
        start, stop = bounds[k], bounds[k + 1]
        for j in range(0, padded, _LANES):
            pivot = splat(np.nan, _LANES)
            for i in range(start, stop):
                x = convert(load_within(flat, rows[i] * step + j, _LANES), np.float64)
                pivot = where(pivot == pivot, pivot, x)
                if bits(pivot != pivot) == 0:
                    break
            store(totals, k * padded + j, where(pivot == pivot, pivot, zero))
            store(totals, plane + k * padded + j, zero + np.float64(stop - start))
            store(totals, 2 * plane + k * padded + j, zero)
            store(totals, 3 * plane + k * padded + j, zero)
        for first in range(start, stop, _ROWS):
            last, gaps = min(first + _ROWS, stop), 0
            for i in range(2 * _ROWS):
                offsets[i] = rows[min(first + i, len(rows) - 1)] * step
            for j in range(0, padded, _LANES):
                at, total, squares = k * padded + j, zero, zero
                pivot = load(totals, at, _LANES)
                hopeful = last - first == _ROWS and j + _LANES < padded and 16 * gaps <= j // _LANES
                if hopeful:  # that no value is missing, which spares most of the work
                    for i in range(_ROWS):
                        prefetch(flat, offsets[i + _ROWS] + j)
                        gap = convert(load(flat, offsets[i] + j, _LANES), np.float64) - pivot
                        total, squares = total + gap, multiply_add(gap, gap, squares)
                if not hopeful or bits(total != total):
                    total = squares = lacking = zero
                    for i in range(last - first):
                        prefetch(flat, offsets[i + _ROWS] + j)
                        x = convert(load_within(flat, offsets[i] + j, _LANES), np.float64)
                        gap, lacking = (
                            where(x == x, x - pivot, zero),
                            lacking + where(x == x, zero, 1.0),
                        )
                        total, squares = total + gap, multiply_add(gap, gap, squares)
                    store(totals, at + plane, load(totals, at + plane, _LANES) - lacking)
                    gaps += bits(lacking > 0.0) != 0
                store(totals, at + 2 * plane, load(totals, at + 2 * plane, _LANES) + total)
                store(totals, at + 3 * plane, load(totals, at + 3 * plane, _LANES) + squares)
