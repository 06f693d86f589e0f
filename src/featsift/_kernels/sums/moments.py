"""Counts and the first four power sums of every column within groups of rows, in one pass.

Values are measured from a pivot, the first observed value of their group, and summed in float64.
So a large offset cancels before it can cost digits, a constant group has a sum of squares of
exactly zero, and whole or half numbers (ranks) are summed exactly.
"""

from typing import Any

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up, step
from ..simd.layout import flatten, strided, to_panel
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

PLANES = 6  # the pivot, the count, and the sums of four powers
_LANES = 8
_ROWS = 8  # rows read side by side between two visits to the totals
_TILE = 2048  # columns whose totals stay in cache
_AT_ONCE = 16
_PROBED = 16  # rows among which a column of fewer values must have a tie


def class_moments(panel: Array, rows: Array, bounds: Array) -> Array:
    """Shaped (PLANES, groups, columns); NaN is skipped.

    Group k consists of the panel's rows ``rows[bounds[k]:bounds[k + 1]]``.
    """
    width, groups = panel.shape[1], len(bounds) - 1
    padded = round_up(width, _LANES)
    totals = aligned_empty(PLANES * groups * padded, np.float64).reshape(PLANES, groups, padded)
    _accumulate(*flatten(panel), rows, bounds, np.empty(2 * _ROWS, np.intp), totals)
    return totals[:, :, :width]


@step
def add_powers(gap: Any, sums: Any) -> Any:
    square = gap * gap
    cubes, fourths = multiply_add(square, gap, sums[2]), multiply_add(square, square, sums[3])
    return sums[0] + gap, sums[1] + square, cubes, fourths


@kernel
def _accumulate(
    flat: Array, step: int, rows: Array, bounds: Array, offsets: Array, totals: Array
) -> None:
    _, groups, padded = totals.shape
    plane = groups * padded
    zero = splat(0.0, _LANES)
    for k in range(groups):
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
            for power in range(2, PLANES):
                store(totals, power * plane + k * padded + j, zero)
        for left in range(0, padded, _TILE):
            for first in range(start, stop, _ROWS):
                last, gaps = min(first + _ROWS, stop), 0
                for i in range(2 * _ROWS):
                    offsets[i] = rows[min(first + i, len(rows) - 1)] * step
                for j in range(left, min(left + _TILE, padded), _LANES):
                    at, sums = k * padded + j, (zero, zero, zero, zero)
                    pivot = load(totals, at, _LANES)
                    hopeful = (
                        last - first == _ROWS
                        and j + _LANES < padded
                        and 16 * gaps <= (j - left) // _LANES
                    )
                    if hopeful:  # that no value is missing, which spares most of the work
                        for i in range(_ROWS):
                            prefetch(flat, offsets[i + _ROWS] + j)
                            x = convert(load(flat, offsets[i] + j, _LANES), np.float64)
                            sums = add_powers(x - pivot, sums)
                    if not hopeful or bits(sums[0] != sums[0]):
                        sums, lacking = (zero, zero, zero, zero), zero
                        for i in range(last - first):
                            prefetch(flat, offsets[i + _ROWS] + j)
                            x = convert(load_within(flat, offsets[i] + j, _LANES), np.float64)
                            sums = add_powers(where(x == x, x - pivot, zero), sums)
                            lacking += where(x == x, zero, 1.0)
                        store(totals, at + plane, load(totals, at + plane, _LANES) - lacking)
                        gaps += bits(lacking > 0.0) != 0
                    for power, total in enumerate(sums):
                        to = at + (power + 2) * plane
                        store(totals, to, load(totals, to, _LANES) + total)


@kernel
def find_extremes(pivot: Array, total: Array, squares: Array, columns: Array) -> int:
    """List the columns whose fourth powers may have overflowed or underflowed, and count them."""
    found = 0
    for j in range(len(columns)):
        size = spread = 0.0
        for k in range(len(pivot)):
            size, spread = size + abs(pivot[k, j]) + abs(total[k, j]), spread + squares[k, j]
        if not (size + spread < 1e70 and (spread > 1e-70 or size > 1e-35)):
            columns[found], found = j, found + 1
    return found


def recentre(planes: Array, columns: Array, count: int) -> Array:
    """Some columns' moments in `count` groups, each made of as many consecutive ones, and each
    about its own mean. The pivots are those means, less the first group's pivot.
    """
    out = np.zeros((min(len(planes), PLANES), count, len(columns)))
    _recentre(
        *flatten(to_panel(planes.reshape(-1, planes.shape[2]))), planes.shape[1], columns, out
    )
    return out


@kernel
def _recentre(flat: Array, step: int, groups: int, columns: Array, out: Array) -> None:
    plane, size, higher = groups * step, groups // out.shape[1], len(out) == PLANES
    for g in range(out.shape[1]):
        for i, j in enumerate(columns):
            origin = rows = mean = second = third = fourth = 0.0
            for at in range(g * size * step + j, (g + 1) * size * step, step):
                origin, n = origin if rows else flat[at], flat[at + plane]
                rows, mean = rows + n, mean + flat[at + 2 * plane] + n * (flat[at] - origin)
            mean /= max(rows, 1.0)
            for at in range(g * size * step + j, (g + 1) * size * step, step):
                n, total, squares = flat[at + plane], flat[at + 2 * plane], flat[at + 3 * plane]
                gap = flat[at] - origin - mean if n or total else 0.0
                second += squares + gap * (2 * total + gap * n)
                if higher:
                    cubes = flat[at + 4 * plane]
                    third += cubes + gap * (3 * squares + gap * (3 * total + gap * n))
                    fourth += flat[at + 5 * plane] + gap * (
                        4 * cubes + gap * (6 * squares + gap * (4 * total + gap * n))
                    )
            out[0, g, i], out[1, g, i], out[3, g, i] = mean, rows, second
            if higher:
                out[4, g, i], out[5, g, i] = third, fourth


def probe_ties(matrix: Array, columns: Array) -> Array:
    """Whether a few rows of each column hold a tie. Those of a column with few values always do."""
    tied = np.empty(len(columns), bool)
    _probe_ties(*strided(matrix, columns), len(matrix), np.empty((_AT_ONCE, 2 * _PROBED)), tied)
    return tied


@kernel
def _probe_ties(
    flat: Array, step: int, columns: Array, rows: int, values: Array, tied: Array
) -> None:
    """Values are fetched for several columns first, as a load has to wait for a fresh store."""
    for first in range(0, len(columns), _AT_ONCE):
        for k, column in enumerate(columns[first : first + _AT_ONCE]):
            found, probed = 0, values[k]
            for i in range(rows):
                value = np.float64(flat[np.uint64(i * step + column)])
                probed[np.uint64(found)] = probed[np.uint64(found + _PROBED)] = value
                found += value == value
                if found == _PROBED:
                    break
            for i in range(found, _PROBED):
                probed[i] = probed[i + _PROBED] = np.nan
        for k in range(min(_AT_ONCE, len(columns) - first)):
            probed = load(values[k], 0, _PROBED)
            equal = probed == load(values[k], _PROBED // 2, _PROBED)
            for turn in range(1, _PROBED // 2):
                equal |= probed == load(values[k], turn, _PROBED)
            tied[first + k] = bits(equal) != 0


@kernel
def sum_others(values: Array, out: Array) -> None:
    """In each matrix, a row of `out` is the sum of all other rows. Nothing is subtracted."""
    count, rows, width = values.shape
    for m in range(count):
        for j in range(width):
            out[m, 0, j] = 0.0
        for k in range(1, rows):
            for j in range(width):
                out[m, k, j] = out[m, k - 1, j] + values[m, k - 1, j]
        after = out[m, 0]
        for k in range(rows - 1, 0, -1):
            for j in range(width):
                out[m, k, j] += after[j]
                after[j] += values[m, k, j]
