"""Fit columns of scores into narrow lanes, and bound what that loses.

A score is rounded to a whole number of *units*, which are chosen per column. Whatever rows
are summed, the error is at most the sum of the rounding errors of one sign. It is zero if the
unit divides every score. Results have a whole number of strips; the extra columns are junk.
"""

import numpy as np

from ..jit import Array, kernel
from ..simd.vectors import (
    absolute,
    convert,
    greater,
    lesser,
    load,
    load_within,
    nearest_whole,
    prefetch,
    reinterpret,
    splat,
    store,
    where,
)
from .subset_sums import PITCH, SWEEP, top_of

_LANES = 8
_MANTISSA = 2**52 - 1


@kernel
def describe(scores: Array, rows: Array, bounds: Array, by_class: Array, spread: Array) -> None:
    """Summarise scores shaped (rows, width); NaN is skipped.

    by_class (2, classes, padded width): the count and the sum.
    spread (4, padded width): of the distances from the mean, the sum, the maximum and the greatest
    sum within a sweep; and the greatest power of two that divides every score, or 1 for bytes.
    """
    width, padded, classes = scores.shape[1], spread.shape[1], len(bounds) - 1
    zero = splat(0.0, _LANES)
    for j in range(0, width, _LANES):
        counts = totals = distance = farthest = max_sweep_sum = zero
        grid = zero + np.inf
        for k in range(classes):
            count = total = zero
            for i in range(bounds[k], bounds[k + 1]):
                prefetch(scores, rows[i] * width + j + 4 * _LANES)
                x = convert(load_within(scores, rows[i] * width + j, _LANES), np.float64)
                if scores.itemsize == 1:  # whole, and without gaps
                    count, total = count + 1.0, total + x
                    continue
                count += where(x == x, zero + 1.0, zero)
                total += where(x == x, x, zero)
                word = reinterpret(absolute(x), np.int64)
                rest = where(word & _MANTISSA == 0, 0, word & (word - 1))
                last_bit = absolute(x) - reinterpret(rest, np.float64)
                grid = lesser(where(last_bit > 0.0, last_bit, np.inf), grid)
            store(by_class, k * padded + j, count)
            store(by_class, (classes + k) * padded + j, total)
            counts += count
            totals += total
        mean = totals / counts
        for first in range(0, len(scores), SWEEP):
            gaps = zero
            for i in range(first, min(first + SWEEP, len(scores))):
                x = convert(load_within(scores, i * width + j, _LANES), np.float64)
                gap = greater(absolute(x - mean), zero)
                gaps, farthest = gaps + gap, greater(gap, farthest)
            distance, max_sweep_sum = distance + gaps, greater(gaps, max_sweep_sum)
        store(spread, j, distance)
        store(spread, padded + j, farthest)
        store(spread, 2 * padded + j, max_sweep_sum)
        store(spread, 3 * padded + j, where(grid < np.inf, grid, 1.0))


@kernel
def narrow(scores: Array, per_unit: Array, centres: Array, strips: Array, found: Array) -> None:
    """Write scores (rows, width), in units and less their centres, to strips that start as zeros.

    strips (pairs of strips, padded rows, PITCH). NaN becomes zero. float64 lanes are not rounded.
    found (4, padded width), in units: the bound on the error; the sum of the values; and the sum
    of their sizes, in all and within the sweep where that is greatest.
    """
    (rows, width), padded = scores.shape, found.shape[1]
    zero = splat(0.0, _LANES)
    for j in range(0, width, _LANES):
        factor, centre = load(per_unit, j, _LANES), load(centres, j, _LANES)
        top = top_of(strips, j)
        lost = net = total = sizes = max_sweep_sum = zero
        for first in range(0, rows, SWEEP):
            size = zero
            for i in range(first, min(first + SWEEP, rows)):
                prefetch(scores, i * width + j + 4 * _LANES)
                x = convert(load_within(scores, i * width + j, _LANES), np.float64)
                x = where(x == x, x * factor, centre)
                if strips.itemsize == 8:
                    store(strips, top + i * PITCH, x - centre)
                else:
                    whole = nearest_whole(x)
                    lost, net = lost + absolute(x - whole), net + (x - whole)
                    whole = lesser(greater(whole - centre, -(2.0**31)), 2.0**31 - 1)
                    total, size = total + whole, size + absolute(whole)
                    store(strips, top + i * PITCH, convert(whole, np.int32))
            sizes, max_sweep_sum = sizes + size, greater(size, max_sweep_sum)
        store(found, j, (lost + absolute(net)) * 0.5)
        store(found, padded + j, total)
        store(found, 2 * padded + j, sizes)
        store(found, 3 * padded + j, max_sweep_sum)
