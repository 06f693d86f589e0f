"""Distances between rows, and differences between neighbours, for Relief.

Values are row-major float64 with a whole number of LANES to a row. A difference is capped at one,
which leaves range-scaled numbers alone and turns category codes into "same or not".
"""

from typing import Any

from ..jit import Array, kernel, step
from ..simd.vectors import absolute, add_lanes, load, splat, store, where

LANES = 8
_SPAN = 256  # columns that keep some rows in the first-level cache


@step
def _difference(a: Any, b: Any) -> Any:
    gap = absolute(a - b)
    return where(gap > 1.0, 1.0, gap)


@kernel
def add_distances(values: Array, distances: Array) -> None:
    """Add Manhattan distances to the lower triangle, and leave junk above it."""
    rows, width = values.shape
    for left in range(0, width, _SPAN):
        for i in range(0, rows, 4):
            i1, i2, i3 = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
            for k in range(i3):
                a = b = c = d = splat(0.0, LANES)
                for j in range(left, min(left + _SPAN, width), LANES):
                    x = load(values, k * width + j, LANES)
                    a += _difference(load(values, i * width + j, LANES), x)
                    b += _difference(load(values, i1 * width + j, LANES), x)
                    c += _difference(load(values, i2 * width + j, LANES), x)
                    d += _difference(load(values, i3 * width + j, LANES), x)
                for offset, total in enumerate((a, b, c, d)):
                    if i + offset < rows:
                        distances[i + offset, k] += add_lanes(total)


@kernel
def weigh_pairs(values: Array, pairs: Array, weights: Array, totals: Array) -> None:
    """For each of two weights of a pair: the weighted sum of differences, and of the weights.

    pairs and weights are (pairs, 2); totals (4, width). A pair with a NaN is skipped.
    """
    width, zero = values.shape[1], splat(0.0, LANES)
    for j in range(0, width, LANES):
        unlike = unlike_weight = alike = alike_weight = zero
        for p in range(len(pairs)):
            a = load(values, pairs[p, 0] * width + j, LANES)
            b = load(values, pairs[p, 1] * width + j, LANES)
            gap = _difference(a, b)
            seen, gap = where(gap == gap, 1.0, zero), where(gap == gap, gap, zero)
            unlike += gap * weights[p, 0]
            unlike_weight += seen * weights[p, 0]
            alike, alike_weight = alike + gap * weights[p, 1], alike_weight + seen * weights[p, 1]
        for row, total in enumerate((unlike, unlike_weight, alike, alike_weight)):
            store(totals, row * width + j, total)
