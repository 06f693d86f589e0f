"""Rank every column of a panel, eight at a time: make keys, sort them, and number their rows.

Where narrow keys leave too many values in a tangle, wide ones take over, and after them NumPy.
"""

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up, step
from ..simd.layout import flatten, to_panel
from ..simd.vectors import (
    bits,
    convert,
    lane_numbers,
    load,
    load_within,
    multiply_add,
    prefetch,
    splat,
    store,
    where,
)
from ..sums.moments import class_moments
from .keys import blank_keys, make_keys, untangle
from .levels import FEWEST_ROWS, sum_by_levels
from .sorting import LANES, padded_rows, schedule, sort_strip

TALL = 2**15  # more rows leave too few bits in a narrow key
_PAUSE = 8  # strips that are sorted after counting has failed twice running


def rank_columns(panel: Array, dense: bool = False, wide: bool = False) -> Array:
    """Ranks from zero, NaN where the value is NaN. Ties get their mean rank.

    With `dense`, the distinct values of a column are numbered 0, 1, 2, ... instead.
    """
    (rows, width), no_sums = panel.shape, (np.empty(0, np.intp), np.empty((0, 0, 0)))
    padded = round_up(width, 2 * LANES) | 2 * LANES  # an odd number of cache lines
    ranks = aligned_empty(rows * padded, _rank_dtype(rows)).reshape(rows, padded)
    if len(left := _run(panel, np.arange(rows), dense, wide, ranks, *no_sums)):
        ranks[:, left] = _again(panel[:, left], dense, wide)
    return ranks[:, :width]


def rank_moments(panel: Array, rows: Array, bounds: Array) -> Array:
    """The first four `class_moments` of the ranks. Of the squares, only the sum over the classes is
    right.
    """
    width, no_ranks = panel.shape[1], np.empty((0, 0), _rank_dtype(len(rows)))
    totals = np.zeros((4, len(bounds) - 1, round_up(width, LANES)))
    if len(left := _run(panel, rows, False, False, no_ranks, bounds, totals)):
        totals[:, :, left] = class_moments(_again(panel[:, left], False, False), rows, bounds)[:4]
    return totals[:, :, :width]


def _rank_dtype(rows: int) -> type[np.floating]:
    return np.float32 if rows <= 2**23 else np.float64


def _again(columns: Array, dense: bool, wide: bool) -> Array:
    if wide or len(columns) > TALL:
        return rank_exactly(columns, dense)
    return rank_columns(to_panel(columns), dense, wide=True)


def _run(panel: Array, order: Array, dense: bool, wide: bool, *results: Array) -> Array:
    """Fill in ranks, or totals by some bounds. List the columns that were given up."""
    (rows, width), size = panel.shape, padded_rows(len(order)) * LANES
    keys = *blank_keys(rows, wide or rows > TALL), schedule(rows)
    values = aligned_empty(2 * size, np.promote_types(panel.dtype, np.float32))
    numbers = aligned_empty(2 * size, _rank_dtype(rows))
    scratch = values[:size], values[size:], numbers[:size], numbers[size:]
    patience = np.full(round_up(width, LANES), rows + 256)  # steps of insertion
    _rank(*flatten(panel), order, dense, *keys, *scratch, patience, *results)
    return (patience[:width] < 0).nonzero()[0]


def rank_exactly(matrix: Array, dense: bool = False) -> Array:
    """The same ranks from NumPy's sort, for values that keys cannot tell apart."""
    ranks = np.empty(matrix.shape)
    for j, column in enumerate(matrix.T):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, j] = codes if dense else (np.cumsum(counts) - (counts + 1) / 2)[codes]
    ranks[matrix != matrix] = np.nan
    return ranks


@step
def _number(
    keys: Array,
    ordered: Array,
    rows: int,
    shift: int,
    absent: int,
    tied: bool,
    dense: bool,
    numbers: Array,
) -> None:
    """Number the sorted values, and turn their keys into the places that they came from."""
    position = convert(splat(0, LANES), numbers.dtype)
    first, lanes = position - 1, convert(lane_numbers(LANES), keys.dtype)
    before, rough_before = load(ordered, 0, LANES), (load(keys, 0, LANES) >> shift) - 1
    for i in range(rows):
        key, value = load(keys, i * LANES, LANES), load(ordered, i * LANES, LANES)
        same = (key >> shift == rough_before) & (value == before)
        first = where(same, first, first + 1 if dense else position)
        store(numbers, i * LANES, where(key >> shift == absent, np.nan, first))
        store(keys, i * LANES, (key & (1 << shift) - 1) * LANES + lanes)
        before, rough_before, position = value, key >> shift, position + 1
    if tied and not dense:
        after, last = position, position
        for i in range(rows - 1, -1, -1):
            first, position = load(numbers, i * LANES, LANES), position - 1
            last = where(first == after, last, position)
            store(numbers, i * LANES, (first + last) * 0.5)
            after = first


@step
def _add_up(ranks: Array, start: int, stop: int, middle: float, totals: Array, at: int) -> None:
    count, total, squares = splat(np.int32(0), LANES), splat(0.0, LANES), splat(0.0, LANES)
    for i in range(start, stop):
        rank = load(ranks, i * LANES, LANES)
        count = where(rank == rank, count + 1, count)
        wide = convert(where(rank == rank, rank - middle, 0), np.float64)
        total, squares = total + wide, multiply_add(wide, wide, squares)
    plane = totals.shape[1] * totals.shape[2]
    store(totals, at, splat(middle, LANES))
    store(totals, at + plane, count)
    store(totals, at + 2 * plane, total)
    store(totals, at + 3 * plane, squares)


@step
def _add_up_two(keys: Array, rows: int, shift: int, cut: int, totals: Array, at: int) -> None:
    """Without ties or gaps a key's place is its rank, and its row tells its class."""
    total, n, padded = load(keys, 0, LANES) * 0, np.float64(rows), totals.shape[2]
    for i in range(rows):
        total += where(load(keys, i * LANES, LANES) & (1 << shift) - 1 < cut, total * 0 + i, 0)
    store(totals, at + 2 * padded, splat(cut, LANES))
    store(totals, at + 3 * padded, splat(rows - cut, LANES))
    store(totals, at + 4 * padded, total)
    store(totals, at + 5 * padded, rows * (rows - 1) // 2 - total)
    store(totals, at + 6 * padded, splat((n - 1) * n * (2 * n - 1) / 6, LANES))


@kernel
def _rank(
    flat: Array,
    step: int,
    order: Array,
    dense: bool,
    keys: Array,
    sortable: Array,
    sweeps: Array,
    values: Array,
    ordered: Array,
    numbers: Array,
    strip: Array,
    patience: Array,
    ranks: Array,
    bounds: Array,
    totals: Array,
) -> None:
    rows, padded = len(order), ranks.shape[1]
    counted = 0 if 0 < FEWEST_ROWS * (len(bounds) - 1) <= rows else len(patience)
    for j in range(0, len(patience), LANES):
        for i in range(rows):
            prefetch(flat, order[i] * step + j + 3 * LANES)
            store(values, i * LANES, load_within(flat, order[i] * step + j, LANES))
        if j >= counted:
            if sum_by_levels(values, bounds, ordered, numbers, totals, j):
                continue
            counted = j + LANES * (1 if j > counted else _PAUSE)
        shift, absent = make_keys(values, rows, keys)
        sort_strip(sortable, sweeps)
        tied = untangle(keys, values, rows, shift, absent, ordered, patience[j:])
        gaps = bits(load(keys, (rows - 1) * LANES, LANES) >> shift == absent)
        if len(bounds) == 3 and not (tied or gaps):
            _add_up_two(keys, rows, shift, bounds[1], totals, j)
            continue
        _number(keys, ordered, rows, shift, absent, tied, dense, numbers)
        for i in range(rows):
            for lane in range(LANES):
                at = np.uint64(i * LANES + lane)
                strip[np.uint64(keys[at])] = numbers[at]
        for k in range(len(bounds) - 1):
            _add_up(
                strip, bounds[k], bounds[k + 1], (rows - 1) / 2, totals, j + k * totals.shape[2]
            )
        for i in range(len(ranks)):
            prefetch(ranks, i * padded + j + 3 * LANES)
            store(ranks, i * padded + j, load(strip, i * LANES, LANES))
