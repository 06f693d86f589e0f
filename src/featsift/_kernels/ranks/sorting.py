"""Sort eight columns at once with a bitonic network, one column to a vector lane.

The network has no branches, and it runs three of its stages on eight vectors while they sit in
registers. Every comparator sends the greater key to the higher row, so any number of rows will do
if the greatest key pads them to a power of two; groups that start in the padding are skipped.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..jit import Array, step
from ..simd.vectors import greater, lesser, load, store

LANES = 8
_CACHED = 1024  # rows that fit in the first-level cache

# A sweep sorts runs of eight, opens a merge by comparing mirrored rows, or goes on halving.
_SORT, _MIRROR, _HALVE = range(3)


def padded_rows(rows: int) -> int:
    return max(8, 1 << (rows - 1).bit_length())


@functools.lru_cache(maxsize=256)
def schedule(rows: int) -> Array:
    """The sweeps that sort `rows` rows: (kind, start, stop, stride, stages), depth first."""
    Sweeps = Iterator[tuple[int, int, int, int, int]]

    def halve(start: int, stop: int, run: int) -> Sweeps:
        if run > 1 and stop - start > max(run, _CACHED):
            size = max(run, _CACHED)
            for first in range(start, stop, size):
                yield from halve(first, min(first + size, stop), run)
        elif run > 1:
            yield _HALVE, start, stop, max(run // 8, 1), min(run.bit_length() - 1, 3)
            yield from halve(start, stop, run // 8)

    def sort(start: int, stop: int, run: int) -> Sweeps:
        if run == 8:
            yield _SORT, start, stop, 1, 3
            return
        size = max(run // 2, _CACHED)
        for first in range(start, stop, size):
            yield from sort(first, min(first + size, stop), run // 2)
        yield _MIRROR, start, stop, run // 8, 3
        yield from halve(start, stop, run // 8)

    return np.array(list(sort(0, rows, padded_rows(rows))))


@step
def _order(a: Any, b: Any) -> tuple[Any, Any]:
    return lesser(a, b), greater(b, a)


@step
def sort_strip(keys: Array, sweeps: Array) -> None:
    """Sort vectors of keys lane by lane."""
    for sweep in range(len(sweeps)):
        kind, gap, stages = sweeps[sweep, 0], sweeps[sweep, 3] * LANES, sweeps[sweep, 4]
        low, stop = sweeps[sweep, 1] * LANES, sweeps[sweep, 2] * LANES
        mirror = gap - LANES if kind == _MIRROR else 0
        while low < stop:
            high = (low ^ mirror) + 4 * gap
            a, b = load(keys, low, LANES), load(keys, low + gap, LANES)
            c, d = load(keys, low + 2 * gap, LANES), load(keys, low + 3 * gap, LANES)
            e, f = load(keys, high, LANES), load(keys, high + gap, LANES)
            g, h = load(keys, high + 2 * gap, LANES), load(keys, high + 3 * gap, LANES)
            if kind == _SORT:
                (a, b), (c, d) = _order(a, b), _order(c, d)
                (e, f), (g, h) = _order(e, f), _order(g, h)
                (a, c), (b, d) = _order(a, c), _order(b, d)
                (e, g), (f, h) = _order(e, g), _order(f, h)
                (b, c), (f, g) = _order(b, c), _order(f, g)
            if kind != _HALVE:
                (a, h), (b, g) = _order(a, h), _order(b, g)
                (c, f), (d, e) = _order(c, f), _order(d, e)
            elif stages == 3:
                (a, e), (b, f) = _order(a, e), _order(b, f)
                (c, g), (d, h) = _order(c, g), _order(d, h)
            if stages >= 2:
                (a, c), (b, d) = _order(a, c), _order(b, d)
                (e, g), (f, h) = _order(e, g), _order(f, h)
            (a, b), (c, d) = _order(a, b), _order(c, d)
            (e, f), (g, h) = _order(e, f), _order(g, h)
            store(keys, low, a)
            store(keys, low + gap, b)
            store(keys, low + 2 * gap, c)
            store(keys, low + 3 * gap, d)
            store(keys, high, e)
            store(keys, high + gap, f)
            store(keys, high + 2 * gap, g)
            store(keys, high + 3 * gap, h)
            low = ((low | 7 * gap) + LANES) & ~(7 * gap)  # the next group's first row
