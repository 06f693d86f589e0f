"""Rank sums of tall columns, without their ranks.

Each class's values are sorted on their own, by NumPy's vectorised sort. A value's rank is then the
number of values below it, and one walk along a sorted reference counts those for many values at
once. Of two classes the smaller is set against the larger, so every value is sorted only once.
"""

import itertools
from typing import Any

import numpy as np

from ..jit import Array, kernel, round_up, routine, step
from ..simd.layout import strided
from ..simd.vectors import add_lanes, convert, lane_numbers, load_within, splat, store, where
from .columns import TALL

_LANES = 16
_MOST_CLASSES = 16  # each takes a walk; with more, ranking every row is as fast
_GROUP_ROWS = 512  # on average; each group takes a call of the sort


def sorts_by_class(rows: int, classes: int, strata: int) -> bool:
    """Whether `tall_rank_moments` is the faster way."""
    few_groups = 1 < classes <= _MOST_CLASSES and classes * strata * _GROUP_ROWS <= rows
    return few_groups and TALL < rows < 2**31


def tall_rank_moments(matrix: Array, groups: Array, bounds: Array, classes: int) -> Array:
    """The first four `class_moments` of the ranks within strata, and then those of the values.

    The matrix is in either order, and its rows fall in `groups`: classes within strata, which
    `bounds` cumulates. Of the ranks' squares, only the sum over a stratum is right.
    """
    rows, width = matrix.shape
    padded = round_up(rows, _LANES) | _LANES  # so that columns fall in different cache sets
    by_class = np.empty((width, padded), np.promote_types(matrix.dtype, np.float32))
    _split(*strided(matrix, np.arange(width)), groups, bounds[:-1].copy(), by_class)
    out, scratch = np.zeros((width, 8, len(bounds) - 1)), np.empty(2 * _LANES, np.int32)
    for column, moments in zip(by_class, out, strict=True):
        pooled = column if classes == 2 else _sort_runs(column.copy(), bounds[::classes])
        _add_up(_sort_runs(column, bounds), pooled, bounds, classes, scratch, moments)
    return np.ascontiguousarray(out.transpose(1, 2, 0))


def _sort_runs(values: Array, bounds: Array) -> Array:
    for start, stop in itertools.pairwise(bounds.tolist()):
        values[start:stop].sort()
    return values


@kernel
def _split(flat: Array, step: int, columns: Array, groups: Array, ends: Array, out: Array) -> None:
    for i in range(len(groups)):
        group = np.uint64(groups[i])
        at = np.uint64(ends[group])
        ends[group] += 1
        for j in range(len(columns)):
            out[j, at] = flat[np.uint64(i * step + columns[j])]


@routine
def _present(ascending: Array) -> int:
    """How many values come before the first NaN."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] == ascending[middle] else (low, middle)
    return low


@step
def _untied(place: int, tie_place: int) -> float:
    """A value's share of four times the squares of mid-ranks about their mean, from its place among
    all values and among those equal to it, both from zero. No share is negative, so none cancels.
    """
    return np.float64((place - tie_place) * (place + tie_place + 1))


@step
def _lengthened(run: int, tied: bool) -> int:
    return (run + 1) & -np.intp(tied)  # type: ignore[return-value]


@routine
def _squares(ascending: Array) -> float:
    total, run = 0.0, 0
    for i in range(1, len(ascending)):
        run = _lengthened(run, ascending[np.uint64(i)] == ascending[np.uint64(i - 1)])
        total += _untied(i, run)
    return total


@routine
def _walk(sample: Array, reference: Array, scratch: Array) -> tuple[float, float]:
    """The sum of the sample's mid-places in the reference, less its null mean; and what the sample
    adds to the reference's `_squares`.
    """
    size, low, high, total, squares, run, before = len(reference), 0, 0, 0, 0.0, 0, np.nan
    for first in range(0, len(sample), _LANES):
        count = min(_LANES, len(sample) - first)
        values, top = load_within(sample, first, _LANES), sample[first + count - 1]
        below, up_to = splat(np.int32(low), _LANES), splat(np.int32(high), _LANES)
        while low < size and reference[np.uint64(low)] < top:
            below -= where(values > reference[np.uint64(low)], below * 0 - 1, 0)
            low += 1
        while high < size and reference[np.uint64(high)] <= top:
            up_to -= where(values >= reference[np.uint64(high)], up_to * 0 - 1, 0)
            high += 1
        store(scratch, 0, below)
        store(scratch, _LANES, up_to)
        for i in range(count):
            value = np.float64(sample[np.uint64(first + i)])
            run, before = _lengthened(run, value == before), value
            total += scratch[i] + scratch[i + _LANES] - size
            squares += _untied(size + first + i, scratch[i + _LANES] - scratch[i] + run)
    return total / 2, squares


@step
def _value_moments(ascending: Array) -> tuple[Any, Any, Any]:
    pivot = np.float64(ascending[len(ascending) // 2]) if len(ascending) else 0.0
    total = squares = splat(0.0, _LANES)
    for i in range(0, len(ascending), _LANES):
        gap = convert(load_within(ascending, i, _LANES), np.float64) - pivot
        gap = where(lane_numbers(_LANES) < len(ascending) - i, gap, 0.0)
        total, squares = total + gap, squares + gap * gap
    return pivot, add_lanes(total), add_lanes(squares)


@kernel
def _add_up(
    by_class: Array, pooled: Array, bounds: Array, classes: int, scratch: Array, out: Array
) -> None:
    for g in range(len(bounds) - 1):
        out[1, g] = out[5, g] = size = _present(by_class[bounds[g] : bounds[g + 1]])
        out[4, g], out[6, g], out[7, g] = _value_moments(by_class[bounds[g] : bounds[g] + size])
    for first in range(0, len(bounds) - 1, classes):
        larger = first + (classes == 2 and out[1, first + 1] > out[1, first])
        reference = pooled[bounds[larger] : bounds[larger + (1 if classes == 2 else classes)]]
        reference = reference[: _present(reference)]
        out[3, first] = _squares(reference) / 4
        for g in range(first, first + classes):
            if classes > 2 or g != larger:
                sample = by_class[bounds[g] : bounds[g] + int(out[1, g])]
                out[2, g], squares = _walk(sample, reference, scratch)
                if classes == 2:
                    out[2, larger], out[3, first] = -out[2, g], out[3, first] + squares / 4
