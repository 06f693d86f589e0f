"""Sum columns over the rows that each relabelling picks, by table look-up.

A relabelling is an order of the rows, and each class boundary is a *cut*: the rows before it
are summed. Take rows six at a time and tabulate their 64 subset sums for a strip of columns;
a cut then costs one vector load and add per six rows (the method of the four Russians).

A cache line holds four times as many bytes as int32, so narrow lanes are faster. In integer
lanes a table's entries are *lifted* by the sizes of its negative values. Then any sum over a span
of sweeps lies between 0 and the sum of that span's sizes. If that fits, unsigned lanes hold it
exactly, and it is widened at the span's end. The wide sums wrap around, so only a final sum, less
its centre, has to fit in them.
"""

from typing import Any

import numpy as np

from ..jit import Array, kernel, round_up, step, view
from ..simd.vectors import (
    bits,
    convert,
    halves,
    lesser,
    line_lanes,
    load_like,
    load_line,
    load_within,
    prefetch,
    store,
)

STRIP = 32  # columns side by side
PITCH = 2 * STRIP  # a cache line of the narrowest lanes
BITS = 6  # rows to a table
TABLES = 7  # tables to a sweep: 28 KiB, which stays in the first-level cache
SWEEP = BITS * TABLES
_ENTRY = (1 << BITS) - 1
MOST_CUTS = 7
TABLE_BYTES = (TABLES << BITS) * 64


def padded_rows(rows: int) -> int:
    return round_up(rows, SWEEP)


def encode(classes: Array, cuts: int) -> Array:
    """From classes (draws, rows) to a bit for each row before a cut, in words (cuts, sweeps,
    draws).
    """
    count, rows = classes.shape
    codes = np.empty((cuts, padded_rows(rows) // SWEEP, count), np.int64)
    _encode(np.ascontiguousarray(classes), codes)
    return codes


@kernel
def _encode(classes: Array, codes: Array) -> None:
    count, rows = classes.shape
    for b in range(count):
        for sweep in range(codes.shape[1]):
            drawn = load_within(classes, b * rows + sweep * SWEEP, SWEEP)
            within = (1 << min(SWEEP, rows - sweep * SWEEP)) - 1
            for k in range(len(codes)):
                codes[k, sweep, b] = bits(convert(drawn, np.int16) <= k) & within


@view
def top_of(strips: Array, column: int) -> int:
    """Where a column starts in strips shaped (pairs of strips, padded rows, PITCH)."""
    return column // PITCH * strips.shape[1] * PITCH + column % PITCH


@step
def table_entry(tables: Array, word: int, t: int) -> Any:
    """One load of the word and some shifts are cheaper than a load of each table's index."""
    return load_line(tables, ((t << BITS) + (word >> t * BITS & _ENTRY)) * line_lanes(tables))


@step
def look_up(tables: Array, word: int) -> Any:
    total = table_entry(tables, word, 0)
    for t in range(1, TABLES):
        total += table_entry(tables, word, t)
    return total


@step
def lift_of(strips: Array, first: int, rows: int) -> Any:
    """The sum of the sizes of some rows' negative values. Floats are not lifted."""
    lift = load_line(strips, first) * 0
    for row in range(rows if strips.itemsize < 8 else 0):
        lift -= lesser(load_line(strips, first + row * PITCH), 0)
    return lift


@step
def next_row(strips: Array, at: int) -> Any:
    """Its place in the next sweep is fetched meanwhile."""
    prefetch(strips, at + SWEEP * PITCH)
    return load_line(strips, at)


@step
def double_table(tables: Array, table: int, bit: int, row: Any) -> None:
    """Extend a table of the subsets of some rows to those with one more row."""
    line = line_lanes(tables)
    for at in range(table, table + (line << bit), line):
        store(tables, at + (line << bit), load_line(tables, at) + convert(row, tables.dtype))


@step
def _tabulate(strips: Array, first: int, tables: Array) -> None:
    """Fill the tables from a sweep's rows."""
    for t in range(TABLES):
        table, top = (t << BITS) * line_lanes(strips), first + t * BITS * PITCH
        store(tables, table, lift_of(strips, top, BITS))
        for bit in range(BITS):
            double_table(tables, table, bit, next_row(strips, top + bit * PITCH))


@step
def widen(line: Any, source: Array, at: int, sums: Array, to: int, gaps: tuple[int, int]) -> None:
    """Store source + line in sums. `gaps` part the line's halves in those two."""
    low, high = halves(convert(line, sums.dtype))
    store(sums, to, load_like(source, at, low) + low)
    store(sums, to + gaps[1], load_like(source, at + gaps[0], high) + high)


@view
def _second_half(line: int, strips_apart: int) -> int:
    """A line of bytes spans two strips."""
    return strips_apart if line > STRIP else line // 2


@step
def _add_sweep(tables: Array, words: Array, carried: bool, partial: Array) -> None:
    """A loop that has to test `carried` is a sixth slower."""
    line = line_lanes(tables)
    if carried:
        for b in range(len(words)):
            store(partial, b * line, load_line(partial, b * line) + look_up(tables, words[b]))
    else:
        for b in range(len(words)):
            store(partial, b * line, look_up(tables, words[b]))


@kernel
def sum_cuts(
    strips: Array,
    starts: Array,
    span: int,
    codes: Array,
    tables: Array,
    partial: Array,
    term: int,
    width: int,
    sums: Array,
) -> None:
    """Write one term of sums (strips, cuts, terms, orders, STRIP), adding to its starting values.

    strips (pairs of strips, padded rows, PITCH); starts (strips, cuts, 1, 1, STRIP).
    `width` is a whole number of strips.
    Unsigned scratch space: `tables`; and `partial`, a line per order.
    """
    _, cuts, terms, count, _ = sums.shape
    sweeps, line, apart = codes.shape[1], line_lanes(strips), cuts * terms * count * STRIP
    for index in range(-(-width // line) * cuts):
        j, k = index // cuts * line, index % cuts
        top = top_of(strips, j)
        target = j // STRIP * apart + (k * terms + term) * count * STRIP + j % STRIP
        at, stride = (j // STRIP * cuts + k) * STRIP + j % STRIP, 0
        gaps = _second_half(line, cuts * STRIP), _second_half(line, apart)
        for sweep in range(sweeps):
            _tabulate(strips, top + sweep * SWEEP * PITCH, tables)
            words, carried = codes[k, sweep], sweep % span != 0
            if (sweep + 1) % span and sweep + 1 < sweeps:
                _add_sweep(tables, words, carried, partial)
                continue
            source = starts if sweep < span else sums
            for b in range(count):
                total = look_up(tables, words[b])
                if carried:
                    total += load_line(partial, b * line)
                widen(total, source, at + b * stride, sums, target + b * STRIP, gaps)
            at, stride, gaps = target, STRIP, (gaps[1], gaps[1])


@kernel
def sum_in_order(
    strips: Array,
    starts: Array,
    orders: Array,
    cuts: Array,
    partial: Array,
    term: int,
    width: int,
    sums: Array,
) -> None:
    """The same in one span without tables, which is cheaper beyond MOST_CUTS.

    `partial` only names the unsigned type.
    """
    _, _, terms, count, _ = sums.shape
    line, gap = line_lanes(strips), len(cuts) * STRIP
    gaps = _second_half(line, gap), _second_half(line, gap * terms * count)
    for j in range(0, width, line):
        top = top_of(strips, j)
        lift = lift_of(strips, top, strips.shape[1])
        for b in range(count):
            total, done = lift, 0
            for k in range(len(cuts)):
                for i in range(done, cuts[k]):
                    total += load_line(strips, top + np.intp(orders[b, np.uint64(i)]) * PITCH)
                series, done = j // STRIP * len(cuts) + k, cuts[k]
                to = ((series * terms + term) * count + b) * STRIP + j % STRIP
                at = series * STRIP + j % STRIP
                widen(convert(total, partial.dtype), starts, at, sums, to, gaps)
