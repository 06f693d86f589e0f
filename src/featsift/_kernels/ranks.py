"""Rank every column of a panel.

A value becomes a 32-bit key: a rough, rising function of it, with its row number in the lowest
bits. One sort of keys thus yields the rows too. Where neighbours share the rough part, their true
values are fetched and put in order by insertion. If that takes too long, NumPy ranks the column.
"""

from typing import Any

import numpy as np

from .jit import Array, aligned_empty, kernel, round_up, step
from .layout import flatten
from .sorting import LANES, padded_rows, schedule, sort_strip
from .vectors import (
    absolute,
    bits,
    convert,
    gather,
    greater,
    lane_numbers,
    lesser,
    load,
    load_within,
    lowest_bit,
    prefetch,
    reinterpret,
    splat,
    store,
    where,
)

_TALL = 2**15  # more rows leave too few bits, and get 64-bit keys
_BIAS = 2**61  # makes those positive, normal float64 numbers, which sort faster than integers
_PATIENCE = 24  # steps of insertion for each value
_SAMPLE = 8


def rank_columns(panel: Array, dense: bool = False) -> Array:
    """Ranks from zero, NaN where the value is NaN. Ties get their mean rank.

    With `dense`, the distinct values of a column are numbered 0, 1, 2, ... instead.
    """
    rows, width = panel.shape
    dtype = np.dtype(np.float32 if rows <= 2**23 else np.float64)
    padded = round_up(width, 2 * LANES) | 2 * LANES  # an odd number of cache lines
    ranks = aligned_empty(rows * padded, dtype).reshape(rows, padded)
    wide, size = rows > _TALL, padded_rows(rows) * LANES
    keys = aligned_empty(size, np.int64 if wide else np.int32)
    keys[rows * LANES :] = 2 * _BIAS if wide else 2**31 - 1
    values = aligned_empty(2 * size, np.promote_types(panel.dtype, np.float32)).reshape(2, size)
    strips = aligned_empty(2 * size, dtype).reshape(2, size)
    patience = np.full(padded, _PATIENCE * rows)
    sorting = keys, keys.view(np.float64) if wide else keys, schedule(rows)
    _rank(*flatten(panel), width, dense, *sorting, *values, *strips, ranks, patience)
    if patience.min() < 0:
        columns = np.flatnonzero(patience[:width] < 0)
        ranks[:, columns] = rank_exactly(panel[:, columns], dense)
    return ranks[:, :width]


def rank_exactly(matrix: Array, dense: bool = False) -> Array:
    """The same ranks from NumPy's sort, for values that keys cannot tell apart."""
    ranks = np.empty(matrix.shape)
    for j, column in enumerate(matrix.T):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, j] = codes if dense else (np.cumsum(counts) - (counts + 1) / 2)[codes]
    ranks[matrix != matrix] = np.nan
    return ranks


@step
def _warp(value: Any, origin: Any, knee: Any) -> Any:
    """Linear within `knee` of the origin and logarithmic beyond, so that outliers take few keys."""
    gap = convert(value - origin, np.float32)
    size = reinterpret(absolute(gap) + knee, np.int32) - reinterpret(knee, np.int32)
    return convert(where(gap < 0, 0 - size, size), np.float32)


@step
def _typical(values: Array, rows: int) -> tuple[Any, Any]:
    """From a few rows: a finite, middling value, and the geometric mean of the distances to it."""
    a, b = load(values, 0, LANES), load(values, rows // 2 * LANES, LANES)
    c = load(values, (rows - 1) * LANES, LANES)
    origin = greater(lesser(a, b), lesser(greater(a, b), c))
    origin = where(origin - origin == 0, origin, where(a - a == 0, a, 0))
    logs, count = splat(np.float32(0), LANES), splat(np.float32(0), LANES)
    for k in range(_SAMPLE):
        gap = absolute(
            convert(load(values, k * rows // _SAMPLE * LANES, LANES) - origin, np.float32)
        )
        logs += where(gap > 0, convert(reinterpret(gap, np.int32), np.float32), 0)
        count = where(gap > 0, count + 1, count)
    one, most = 0x3F80_0000, 0x7E00_0000
    logs = lesser(where(count > 0, logs / count, one), most)
    return origin, reinterpret(convert(logs, np.int32), np.float32)


@step
def _untangle(
    keys: Array, values: Array, rows: int, shift: int, absent: int, ordered: Array, patience: Array
) -> None:
    """Put runs of one rough key in their true order. `ordered` receives those runs' values."""
    lanes = convert(lane_numbers(LANES), keys.dtype)
    mask, fetched, before = (1 << shift) - 1, -1, load(keys, 0, LANES) >> shift
    for i in range(1, rows):
        rough = load(keys, i * LANES, LANES) >> shift
        alike, before = bits(rough == before) & bits(rough != absent), rough
        if not alike:
            continue
        for row in range(max(i - 1, fetched + 1), i + 1):
            slots = (load(keys, row * LANES, LANES) & mask) * LANES + lanes
            store(ordered, row * LANES, gather(values, slots))
        fetched = i
        wrong = alike & bits(
            load(ordered, i * LANES, LANES) < load(ordered, (i - 1) * LANES, LANES)
        )
        while wrong:
            lane = lowest_bit(wrong)
            wrong &= wrong - 1
            at = np.uint64(i * LANES + lane)
            key, value, below = keys[at], ordered[at], np.uint64(at - np.uint64(LANES))
            while (
                patience[lane] >= 0
                and at >= LANES
                and keys[below] >= key & ~mask
                and ordered[below] > value
            ):
                keys[at], ordered[at] = keys[below], ordered[below]
                at, below = below, np.uint64(below - np.uint64(LANES))
                patience[lane] -= 1
            keys[at], ordered[at] = key, value


@step
def _number(
    keys: Array, ordered: Array, rows: int, shift: int, dense: bool, numbers: Array
) -> None:
    """Number the sorted values, and turn their keys into the places that they came from."""
    position = convert(splat(0, LANES), numbers.dtype)
    first, repeats, lanes = position - 1, position, convert(lane_numbers(LANES), keys.dtype)
    before, rough_before = load(ordered, 0, LANES), (load(keys, 0, LANES) >> shift) - 1
    for i in range(rows):
        key, value = load(keys, i * LANES, LANES), load(ordered, i * LANES, LANES)
        same = (key >> shift == rough_before) & (value == before)
        first = where(same, first, first + 1 if dense else position)
        store(numbers, i * LANES, first)
        store(keys, i * LANES, (key & (1 << shift) - 1) * LANES + lanes)
        repeats = greater(position - first, repeats)
        before, rough_before, position = value, key >> shift, position + 1
    if bits(repeats > 0) and not dense:
        after, last = position, position
        for i in range(rows - 1, -1, -1):
            first, position = load(numbers, i * LANES, LANES), position - 1
            last = where(first == after, last, position)
            store(numbers, i * LANES, (first + last) * 0.5)
            after = first


@kernel
def _rank(
    flat: Array,
    step: int,
    width: int,
    dense: bool,
    keys: Array,
    sortable: Array,
    sweeps: Array,
    values: Array,
    ordered: Array,
    numbers: Array,
    strip: Array,
    ranks: Array,
    patience: Array,
) -> None:
    rows, padded = ranks.shape
    shift = 8
    while 1 << shift < rows:
        shift += 1
    top = (1 << (31 - shift if keys.itemsize == 4 else 23)) - 1  # the rough key of NaN
    bias = 0 if keys.itemsize == 4 else _BIAS
    for j in range(0, width, LANES):
        low = convert(splat(np.inf, LANES), values.dtype)
        high = 0 - low
        for i in range(rows):
            prefetch(flat, i * step + j + 3 * LANES)
            value = convert(load_within(flat, i * step + j, LANES), values.dtype)
            store(values, i * LANES, value)
            low, high = lesser(value, low), greater(value, high)
        origin, knee = _typical(values, rows)
        least, most = _warp(low, origin, knee), _warp(high, origin, knee)
        middle, scale = (least + most) * 0.5, 1.99 * top / greater(most - least, 1)
        for i in range(rows):
            value = load(values, i * LANES, LANES)
            rough = lesser((_warp(value, origin, knee) - middle) * scale, top - 1)
            rough = convert(where(value == value, greater(rough, -top), top), np.int32)
            store(keys, i * LANES, (convert(rough, keys.dtype) << shift) + (bias + i))
        sort_strip(sortable, sweeps)
        _untangle(keys, values, rows, shift, top + (bias >> shift), ordered, patience[j:])
        _number(keys, ordered, rows, shift, dense, numbers)
        for k in range(rows * LANES):
            strip[np.uint64(keys[k])] = numbers[k]
        for i in range(rows):
            prefetch(ranks, i * padded + j + 3 * LANES)
            value, rank = load(values, i * LANES, LANES), load(strip, i * LANES, LANES)
            store(ranks, i * padded + j, where(value == value, rank, np.nan))
