"""Sort keys for a strip of columns.

A value's key is a rough, rising function of it, with its row number in the lowest bits, so one
sort of keys yields the rows too. Where neighbours share the rough part, their true values are
fetched and put in order by insertion. Narrow keys have 32 bits and sort twice as fast. Wide ones
keep nearly all of a float64, for tall columns and tight clusters.
"""

from typing import Any

import numpy as np

from ..jit import Array, aligned_empty, step
from ..simd.vectors import (
    absolute,
    bits,
    convert,
    gather,
    greater,
    lane_numbers,
    lesser,
    load,
    lowest_bit,
    reinterpret,
    splat,
    store,
    where,
)
from .sorting import LANES, padded_rows

_MAGNITUDE = 2**63 - 1
_BIAS = 3 * 2**60  # makes wide keys positive, normal float64 numbers, which sort faster
_SAMPLE = 8  # rows that set the scale of a column's keys


def blank_keys(rows: int, wide: bool) -> tuple[Array, Array]:
    """Space for keys, padded with the greatest; and the same memory in the type to sort it by."""
    keys = aligned_empty(padded_rows(rows) * LANES, np.int64 if wide else np.int32)
    keys[rows * LANES :] = 2 * _BIAS if wide else 2**31 - 1
    return keys, keys.view(np.float64) if wide else keys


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
def make_keys(values: Array, rows: int, keys: Array) -> tuple[int, int]:
    """Return the number of bits that hold the row, and the rough part of NaN, which sorts last."""
    shift = 8
    while 1 << shift < rows:
        shift += 1
    if keys.itemsize == 8:
        for i in range(rows):
            exact = convert(load(values, i * LANES, LANES), np.float64) + 0.0  # no -0.0
            word = reinterpret(exact, np.int64)
            word = where(exact == exact, word ^ (word >> 63 & _MAGNITUDE), _MAGNITUDE)
            store(keys, i * LANES, ((word >> 2) + _BIAS) & (-1 << shift) | i)
        return shift, ((_MAGNITUDE >> 2) + _BIAS) >> shift
    top = (2**31 >> shift) - 1
    low = convert(splat(np.inf, LANES), values.dtype)
    high = 0 - low
    for i in range(rows):
        value = load(values, i * LANES, LANES)
        value = where(absolute(value) < np.inf, value, np.nan)
        low, high = lesser(value, low), greater(value, high)
    origin, knee = _typical(values, rows)
    least, most = _warp(low, origin, knee), _warp(high, origin, knee)
    middle, scale = (least + most) * 0.5, 1.99 * top / greater(most - least, 1)
    for i in range(rows):
        value = load(values, i * LANES, LANES)
        rough = lesser((_warp(value, origin, knee) - middle) * scale, top - 1)
        rough = convert(where(value == value, greater(rough, -top), top), np.int32)
        store(keys, i * LANES, (rough << shift) + i)
    return shift, top


@step
def untangle(
    keys: Array, values: Array, rows: int, shift: int, absent: int, ordered: Array, patience: Array
) -> bool:
    """Put runs of one rough key in their true order, and say whether any values are equal.

    `ordered` receives those runs' values. A lane whose `patience` falls below zero is given up.
    """
    tied, tried = False, -1
    lanes, earlier = convert(lane_numbers(LANES), keys.dtype), load(values, 0, LANES)
    mask, fetched, before = (1 << shift) - 1, -1, load(keys, 0, LANES) >> shift
    for i in range(1, rows):
        rough = load(keys, i * LANES, LANES) >> shift
        alike, before = bits(rough == before) & bits(rough != absent), rough
        if not alike:
            continue
        if fetched < i - 1:
            slots = (load(keys, (i - 1) * LANES, LANES) & mask) * LANES + lanes
            earlier = gather(values, slots)
            store(ordered, (i - 1) * LANES, earlier)
        fetched, current = i, gather(values, (load(keys, i * LANES, LANES) & mask) * LANES + lanes)
        store(ordered, i * LANES, current)
        tied |= bits(current == earlier) != 0
        wrong, earlier = alike & tried & bits(current < earlier), current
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
            tried &= ~((patience[lane] < 0) << lane)
            tied |= at >= LANES and keys[below] >= key & ~mask and ordered[below] == value
            earlier = where(lanes == lane, ordered[i * LANES + lane], earlier)
    return tied
