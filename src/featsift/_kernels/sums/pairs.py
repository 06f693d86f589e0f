"""Sums that pair every column of a panel with a numeric outcome. Rows that are NaN are skipped."""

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


def paired_sums(panel: Array, y: Array) -> Array:
    """Rows n, x, xx, xy, y and yy of sums, with x measured from its column's first value."""
    width = panel.shape[1]
    totals = aligned_empty(7 * round_up(width, _LANES), np.float64).reshape(7, -1)
    _pair(*flatten(panel), y, totals)
    return totals[:6, :width]


@kernel
def _pair(flat: Array, step: int, y: Array, totals: Array) -> None:
    """Groups of rows without NaN skip the sums of y, which are then kept as what is lacking."""
    rows, padded, zero = len(y), totals.shape[1], splat(0.0, _LANES)
    totals[:] = 0.0
    for j in range(0, padded, _LANES):
        pivot = splat(np.nan, _LANES)
        for i in range(rows):
            x = convert(load_within(flat, i * step + j, _LANES), np.float64)
            pivot = where(pivot == pivot, pivot, x)
            if bits(pivot != pivot) == 0:
                break
        store(totals, 6 * padded + j, where(pivot == pivot, pivot, zero))
    for first in range(0, rows, _ROWS):
        last = min(first + _ROWS, rows)
        for j in range(0, padded, _LANES):
            pivot, sx, sxx, sxy = load(totals, 6 * padded + j, _LANES), zero, zero, zero
            hopeful = last - first == _ROWS and j + _LANES < padded
            if hopeful:
                for k in range(_ROWS):
                    prefetch(flat, (first + k + _ROWS) * step + j)
                    x = convert(load(flat, (first + k) * step + j, _LANES), np.float64) - pivot
                    sx, sxx = sx + x, multiply_add(x, x, sxx)
                    sxy = multiply_add(x, y[np.uint64(first + k)], sxy)
            if not hopeful or bits(sx != sx):
                sx = sxx = sxy = n = sy = syy = zero
                for i in range(first, last):
                    x = convert(load_within(flat, i * step + j, _LANES), np.float64)
                    lacking, x = where(x == x, zero, 1.0), where(x == x, x - pivot, zero)
                    sx, sxx, sxy = sx + x, multiply_add(x, x, sxx), multiply_add(x, y[i], sxy)
                    n, sy, syy = n - lacking, sy - lacking * y[i], syy - lacking * (y[i] * y[i])
                for plane, part in ((0, n), (4, sy), (5, syy)):
                    store(
                        totals, plane * padded + j, load(totals, plane * padded + j, _LANES) + part
                    )
            store(totals, padded + j, load(totals, padded + j, _LANES) + sx)
            store(totals, 2 * padded + j, load(totals, 2 * padded + j, _LANES) + sxx)
            store(totals, 3 * padded + j, load(totals, 3 * padded + j, _LANES) + sxy)
    total = squares = 0.0
    for value in y:
        total, squares = total + value, squares + value * value
    for j in range(padded):
        totals[0, j] += rows
        totals[4, j] += total
        totals[5, j] += squares


def paired_rank_sums(ranks: Array, order: Array, ties: Array) -> Array:
    """The same for ranks, with y ranked among each column's own rows. All sums are exact.

    The rows ``order[ties[g]:ties[g + 1]]`` share the g-th smallest outcome.
    """
    width = ranks.shape[1]
    totals = np.empty((6, round_up(width, 2 * _LANES)))
    _pair_ranks(*flatten(ranks), order, ties, totals)
    return totals[:, :width]


@kernel
def _pair_ranks(flat: Array, step: int, order: Array, ties: Array, totals: Array) -> None:
    padded, zero = totals.shape[1], splat(0.0, _LANES)
    for j in range(0, padded, _LANES):
        n = sx = sxx = sxy = syy = zero
        for g in range(len(ties) - 1):
            count = total = zero
            for i in range(ties[g], ties[g + 1]):
                prefetch(flat, order[i] * step + j + 4 * _LANES)
                x = convert(
                    load_within(flat, min(order[i] * step + j, len(flat)), _LANES), np.float64
                )
                count, x = where(x == x, count + 1.0, count), where(x == x, x, zero)
                total, sxx = total + x, sxx + x * x
            rank = n + (count - 1.0) * 0.5
            n, sx, sxy, syy = n + count, sx + total, sxy + total * rank, syy + count * rank * rank
        for plane, part in enumerate((n, sx, sxx, sxy, n * (n - 1.0) * 0.5, syy)):
            store(totals, plane * padded + j, part)


def level_moments(
    codes: Array, low: float, levels: int, order: Array, ties: Array, y: Array
) -> Array:
    """Pivot, count, sum and squares of y within each column's levels, (4, levels, columns).

    Level m has the code low + m. `y` holds each tie's value; if it is empty, ranks are used.
    """
    totals = np.zeros((codes.shape[1], levels, 4))
    _by_level(*flatten(codes), float(low), order, ties, y, np.empty((2, 64)), totals)
    return totals.T


@kernel
def _by_level(
    flat: Array,
    step: int,
    low: float,
    order: Array,
    ties: Array,
    y: Array,
    seen: Array,
    totals: Array,
) -> None:
    for left in range(0, len(totals), seen.shape[1]):
        width = min(seen.shape[1], len(totals) - left)
        seen[:] = 0.0
        for g in range(len(ties) - 1):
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
                        cell = totals[left + j, np.uint64(code)]
                        if cell[1] == 0:
                            cell[0] = value
                        cell[1] += 1
                        cell[2] += value - cell[0]
                        cell[3] += (value - cell[0]) ** 2
