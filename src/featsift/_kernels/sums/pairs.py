"""Sums that pair every column of a panel with a numeric outcome, stratum by stratum.

Strata are runs of rows, and rows that are NaN are skipped.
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
from .moments import PLANES, add_powers

_LANES = 8
_ROWS = 8  # rows read side by side between two visits to the totals
_PIVOT, _N, _X, _XY, _Y, _YY = 0, 1, 2, 6, 7, 8


def paired_sums(panel: Array, y: Array, starts: Array) -> Array:
    """The planes of `class_moments`, and then the sums of xy, y and yy: (9, strata, columns)."""
    width, strata = panel.shape[1], len(starts) - 1
    totals = aligned_empty(9 * strata * round_up(width, _LANES), np.float64).reshape(9, strata, -1)
    totals[:] = 0
    _pair(*flatten(panel), y, starts, totals)
    return totals[:, :, :width]


@kernel
def _pair(flat: Array, step: int, y: Array, starts: Array, totals: Array) -> None:
    """Groups of rows without NaN skip the sums of y, which are then kept as what is lacking."""
    (_, strata, padded), zero = totals.shape, splat(0.0, _LANES)
    plane = strata * padded
    for s in range(strata):
        start, stop, y_total, y_squares = starts[s], starts[s + 1], 0.0, 0.0
        for value in y[start:stop]:
            y_total, y_squares = y_total + value, y_squares + value * value
        for j in range(0, padded, _LANES):
            pivot = splat(np.nan, _LANES)
            for i in range(start, stop):
                x = convert(load_within(flat, i * step + j, _LANES), np.float64)
                pivot = where(pivot == pivot, pivot, x)
                if bits(pivot != pivot) == 0:
                    break
            store(totals, s * padded + j, where(pivot == pivot, pivot, zero))
            for to, whole in ((_N, np.float64(stop - start)), (_Y, y_total), (_YY, y_squares)):
                store(totals, to * plane + s * padded + j, zero + whole)
        for first in range(start, stop, _ROWS):
            last = min(first + _ROWS, stop)
            for j in range(0, padded, _LANES):
                at, sums, xy = s * padded + j, (zero, zero, zero, zero), zero
                pivot = load(totals, at, _LANES)
                hopeful = last - first == _ROWS and j + _LANES < padded
                if hopeful:
                    for k in range(_ROWS):
                        prefetch(flat, (first + k + _ROWS) * step + j)
                        x = convert(load(flat, (first + k) * step + j, _LANES), np.float64) - pivot
                        sums, xy = add_powers(x, sums), multiply_add(x, y[np.uint64(first + k)], xy)
                if not hopeful or bits(xy != xy):
                    sums, xy, n, sy, syy = (zero, zero, zero, zero), zero, zero, zero, zero
                    for i in range(first, last):
                        x = convert(load_within(flat, i * step + j, _LANES), np.float64)
                        lacking, x = where(x == x, zero, 1.0), where(x == x, x - pivot, zero)
                        sums, xy = add_powers(x, sums), multiply_add(x, y[i], xy)
                        n, sy, syy = n - lacking, sy - lacking * y[i], syy - lacking * (y[i] * y[i])
                    for to, part in ((_N, n), (_Y, sy), (_YY, syy)):
                        store(totals, at + to * plane, load(totals, at + to * plane, _LANES) + part)
                for power, part in enumerate((*sums, xy)):
                    to = at + (_X + power) * plane
                    store(totals, to, load(totals, to, _LANES) + part)


def paired_rank_sums(ranks: Array, order: Array, ties: Array, starts: Array) -> Array:
    """The same for ranks, with y ranked among each column's own rows, but no higher powers of x.

    The rows ``order[ties[g]:ties[g + 1]]`` share a stratum and an outcome. All sums are exact.
    """
    width = ranks.shape[1]
    totals = np.zeros((9, len(starts) - 1, round_up(width, 2 * _LANES)))
    _pair_ranks(*flatten(ranks), order, ties, ties.searchsorted(starts), totals)
    return totals[:, :, :width]


@kernel
def _pair_ranks(
    flat: Array, step: int, order: Array, ties: Array, firsts: Array, totals: Array
) -> None:
    (_, strata, padded), zero = totals.shape, splat(0.0, _LANES)
    for j in range(0, padded, _LANES):
        for s in range(strata):
            n = sx = sxx = sxy = syy = zero
            middle = (ties[firsts[s + 1]] - ties[firsts[s]] - 1) / 2
            for g in range(firsts[s], firsts[s + 1]):
                count = total = zero
                for i in range(ties[g], ties[g + 1]):
                    at = order[i] * step + j
                    prefetch(flat, at + 4 * _LANES)
                    x = convert(load_within(flat, min(at, len(flat)), _LANES), np.float64) - middle
                    count, x = where(x == x, count + 1.0, count), where(x == x, x, zero)
                    total, sxx = total + x, sxx + x * x
                rank = n + (count - 1.0) * 0.5 - middle
                n, sx = n + count, sx + total
                sxy, syy = sxy + total * rank, syy + count * rank * rank
            sy = n * ((n - 1.0) * 0.5 - middle)
            for to, part in ((_N, n), (_X, sx), (_X + 1, sxx), (_XY, sxy), (_Y, sy), (_YY, syy)):
                store(totals, (to * strata + s) * padded + j, part)


def level_moments(
    codes: Array, low: float, levels: int, order: Array, ties: Array, starts: Array, y: Array
) -> Array:
    """The `class_moments` of y within each column's levels: (PLANES, strata * levels, columns).

    Level m has the code low + m. `y` holds each tie's value; if it is empty, ranks are used.
    """
    totals = np.zeros((codes.shape[1], len(starts) - 1, levels, PLANES))
    firsts = ties.searchsorted(starts)
    _by_level(*flatten(codes), float(low), order, ties, firsts, y, np.empty((2, 64)), totals)
    return totals.reshape(len(totals), -1, PLANES).T


@kernel
def _by_level(
    flat: Array,
    step: int,
    low: float,
    order: Array,
    ties: Array,
    firsts: Array,
    y: Array,
    seen: Array,
    totals: Array,
) -> None:
    for left in range(0, len(totals), seen.shape[1]):
        width = min(seen.shape[1], len(totals) - left)
        for s in range(len(firsts) - 1):
            for j in range(width):
                seen[1, j] = 0.0
            for g in range(firsts[s], firsts[s + 1]):
                rows = order[ties[g] : ties[g + 1]]
                for j in range(width):
                    seen[0, j] = seen[1, j]
                for row in rows[: 0 if len(y) else len(rows)]:
                    for j in range(width):
                        seen[1, j] += flat[row * step + left + j] == flat[row * step + left + j]
                for row in rows:
                    for j in range(width):
                        code = flat[row * step + left + j] - low
                        if code == code:
                            value = y[g] if len(y) else (seen[0, j] + seen[1, j] - 1) / 2
                            cell = totals[left + j, s, np.uint64(code)]
                            cell[_PIVOT] = cell[_PIVOT] if cell[_N] else value
                            power = 1.0
                            for plane in range(_N, PLANES):
                                cell[plane], power = cell[plane] + power, power * (value - cell[0])
