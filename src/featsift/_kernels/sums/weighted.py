"""Weighted sums of every column of a panel: a thin matrix product, in float64."""

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up
from ..simd.layout import flatten
from ..simd.vectors import convert, load, load_within, prefetch, store, where

_LANES = 8
_ROWS = 4  # rows read side by side
_CACHED = 2**12  # totals that stay in the first-level cache


def weighted_sums(panel: Array, centre: Array, weights: Array, squared: bool = False) -> Array:
    """``weights @ (panel - centre)``, or the same of the squares. NaN counts as the centre."""
    (rows, width), count = panel.shape, len(weights)
    padded = round_up(width, _LANES) | _LANES
    totals = aligned_empty((count + 1) * padded, np.float64).reshape(count + 1, padded)
    totals[:] = 0
    totals[count, :width] = centre
    factors = np.zeros((count, round_up(rows, _ROWS)))
    factors[:, :rows] = weights
    _weigh(*flatten(panel), rows, width, factors, squared, totals)
    return totals[:count, :width]


@kernel
def _weigh(
    flat: Array, step: int, rows: int, width: int, weights: Array, squared: bool, totals: Array
) -> None:
    count, padded = len(weights), totals.shape[1]
    span = max(_CACHED // count // _LANES, 32) * _LANES
    for left in range(0, width, span):
        for i in range(0, rows, _ROWS):
            at0, at1 = i * step, min(i + 1, rows - 1) * step
            at2, at3 = min(i + 2, rows - 1) * step, min(i + 3, rows - 1) * step
            for j in range(left, min(left + span, width), _LANES):
                for ahead in range(_ROWS, 2 * _ROWS):
                    prefetch(flat, at0 + ahead * step + j)
                centre = load(totals, count * padded + j, _LANES)
                a = convert(load_within(flat, at0 + j, _LANES), np.float64) - centre
                b = convert(load_within(flat, at1 + j, _LANES), np.float64) - centre
                c = convert(load_within(flat, at2 + j, _LANES), np.float64) - centre
                d = convert(load_within(flat, at3 + j, _LANES), np.float64) - centre
                a, b = where(a == a, a, 0.0), where(b == b, b, 0.0)
                c, d = where(c == c, c, 0.0), where(d == d, d, 0.0)
                if squared:
                    a, b, c, d = a * a, b * b, c * c, d * d
                for m in range(count):
                    w = weights[m, i:]
                    total = (a * w[0] + b * w[1]) + (c * w[2] + d * w[3])
                    store(totals, m * padded + j, load(totals, m * padded + j, _LANES) + total)
