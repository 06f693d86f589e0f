"""The look-ups of `subset_sums` for two terms at once, which share their lanes.

Loads limit a look-up, so the arithmetic that parts the terms again costs little. Each term comes as
its strips and its starts; `high` is written to `term` of the sums, and `low` to the next.
"""

from typing import Any

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import convert, line_lanes, load_line, store
from .subset_sums import (
    BITS,
    PITCH,
    STRIP,
    SWEEP,
    TABLES,
    double_table,
    lift_of,
    look_up,
    next_row,
    padded_rows,
    table_entry,
    top_of,
    widen,
)

Lanes = tuple[Array, Array]
_NIBBLE = 4  # bits, which hold the marks of two tables' rows


def dropped_bits(rows: int) -> int:
    """What `sum_packed_words` takes from each sweep's sums, to make room for the other sweeps'."""
    return (padded_rows(rows) // SWEEP).bit_length() - 1


@step
def _tabulate(high: Array, low: Array, shift: int, first: int, tables: Array) -> None:
    for t in range(TABLES):
        table, top = (t << BITS) * line_lanes(high), first + t * BITS * PITCH
        store(tables, table, (lift_of(high, top, BITS) << shift) + lift_of(low, top, BITS))
        for bit in range(BITS):
            at = top + bit * PITCH
            double_table(tables, table, bit, (next_row(high, at) << shift) + next_row(low, at))


@kernel
def sum_packed_words(
    high: Lanes,
    low: Lanes,
    shift: int,
    dropped: int,
    codes: Array,
    tables: Array,
    partial: Array,
    term: int,
    width: int,
    sums: Array,
) -> None:
    """In 32-bit lanes, of which `low` has `shift` bits. A sweep's sums fit in their bits. They lose
    the last `dropped` of those, and then the sums of all sweeps fit too.
    """
    _, cuts, terms, count, _ = sums.shape
    line, low_bits, high_bits = line_lanes(tables), (1 << shift) - 1, (1 << 32 - shift) - 1
    kept = np.int32((high_bits >> dropped) << shift | low_bits >> dropped)
    zero, sweeps = load_line(tables, 0) * 0, codes.shape[1]
    for b in range(count):
        store(partial, b * line, zero)
    for index in range(width // line * cuts):
        j, k = index // cuts * line, index % cuts
        series, lane = j // STRIP * cuts + k, j % STRIP
        for sweep in range(sweeps):
            top, words = top_of(high[0], j) + sweep * SWEEP * PITCH, codes[k, sweep]
            _tabulate(high[0], low[0], shift, top, tables)
            for b in range(count if sweep + 1 < sweeps else 0):
                total = look_up(tables, words[b]) >> dropped & kept
                store(partial, b * line, load_line(partial, b * line) + total)
        upper = load_line(high[1], series * STRIP + lane)
        lower = load_line(low[1], series * STRIP + lane)
        for b in range(count):
            total = (look_up(tables, words[b]) >> dropped & kept) + load_line(partial, b * line)
            store(partial, b * line, zero)
            to = ((series * terms + term) * count + b) * STRIP + lane
            word = convert(total, sums.dtype)
            store(sums, to, upper + ((word >> shift & high_bits) << dropped))
            store(sums, to + count * STRIP, lower + ((word & low_bits) << dropped))


@step
def _add_marks(tables: Array, word: int, partial: Array, b: int) -> tuple[Any, Any]:
    """The sums of the whole bytes, which wrap around, and of their high nibbles."""
    both, high = load_line(partial, 2 * b * PITCH), load_line(partial, (2 * b + 1) * PITCH)
    for t in range(0, TABLES, 2):
        marks = table_entry(tables, word, t)
        if t + 1 < TABLES:
            marks += table_entry(tables, word, t + 1)
        both, high = both + marks, high + (marks >> _NIBBLE & 15)
    return both, high


@step
def _keep(partial: Array, b: int, totals: tuple[Any, Any]) -> None:
    store(partial, 2 * b * PITCH, totals[0])
    store(partial, (2 * b + 1) * PITCH, totals[1])


@kernel
def sum_packed_marks(
    high: Lanes,
    low: Lanes,
    span: int,
    codes: Array,
    tables: Array,
    partial: Array,
    term: int,
    width: int,
    sums: Array,
) -> None:
    """In bytes, for values from -1 to 1. `partial` has two lines for each draw."""
    _, cuts, terms, count, _ = sums.shape
    zero, sweeps, apart = load_line(tables, 0) * 0, codes.shape[1], cuts * terms * count * STRIP
    for b in range(count):
        _keep(partial, b, (zero, zero))
    for index in range(-(-width // PITCH) * cuts):
        j, k = index // cuts * PITCH, index % cuts
        series = j // STRIP * cuts + k
        target = (series * terms + term) * count * STRIP
        upper, lower, at, stride, gap = high[1], low[1], series * STRIP, 0, 0
        gaps = cuts * STRIP, apart
        for sweep in range(sweeps):
            top, words = top_of(high[0], j) + sweep * SWEEP * PITCH, codes[k, sweep]
            _tabulate(high[0], low[0], _NIBBLE, top, tables)
            if (sweep + 1) % span and sweep + 1 < sweeps:
                for b in range(count):
                    _keep(partial, b, _add_marks(tables, words[b], partial, b))
                continue
            for b in range(count):
                both, first = _add_marks(tables, words[b], partial, b)
                _keep(partial, b, (zero, zero))
                source, to = at + b * stride, target + b * STRIP
                widen(first, upper, source, sums, to, gaps)
                widen(
                    both - (first << _NIBBLE), lower, source + gap, sums, to + count * STRIP, gaps
                )
            upper, lower, at, stride, gap = sums, sums, target, STRIP, count * STRIP
            gaps = apart, apart
