"""Number the distinct values among the non-zero entries of columns.

A *segment* is a column's entries within one stratum. Counts and their logarithms have few distinct
values, which a hash table finds without a sort. Other segments are stacked in a panel and ranked.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, round_up
from ..simd.vectors import load, store
from ..sums.histograms import Histograms
from .columns import rank_columns

_FEW, _SLOT_BITS = 255, 11  # distinct values in a table, and the logarithm of its size
_SCATTER = np.uint64(0x9E37_79B9_7F4A_7C15)  # Knuth's multiplier
_STACKED_CELLS = 2**16


class Entries(NamedTuple):
    """Segment h holds the entries ``starts[h]:starts[h + 1]``, and has histogram h. That includes
    zero, if any row holds it.
    """

    starts: Array
    rows: Array
    points: Array  # each entry's place in the histograms
    histograms: Histograms
    ranks: Array  # (2, points): mid-ranks and dense ranks, less those that zero has or would have


def number_entries(starts: Array, rows: Array, values: Array, zeros: Array, strata: int) -> Entries:
    """`values` are float32 or float64, and never zero or NaN. Each segment has so many `zeros`."""
    size, starts = len(values) + len(zeros) + 1, starts.astype(np.intp)
    points, seen = np.empty(len(values), np.int32), np.empty((2, size))
    found = np.empty((2, len(zeros)), np.intp)  # a segment's start in `seen`, and its count
    scratch = np.zeros(2**_SLOT_BITS, np.uint8), np.empty((3, _FEW + 1), np.int64)
    used = _hash(starts, values, *scratch, points, seen, found)
    lengths = np.diff(starts) * (found[1] < 0)
    left = np.flatnonzero(lengths)
    left = left[np.argsort(-lengths[left], kind="stable")]
    while len(left):
        longest = int(lengths[left[0]])
        longest = round_up(longest, 1 << max(longest.bit_length() - 5, 0))  # few sizes of sort
        segments, left = np.split(left, [round_up(_STACKED_CELLS // longest + 1, 16)])
        panel = np.full((longest, len(segments)), np.nan, values.dtype)
        _stack(starts, values, segments, panel)
        used = _unstack(
            starts, values, segments, rank_columns(panel, dense=True), used, points, seen, found
        )
    firsts, out = np.zeros(len(starts), np.intp), np.empty((4, used + len(zeros)))
    places = np.empty((2, used + 1), np.int32)
    _arrange(starts, seen, found, zeros.astype(np.float64), places, points, firsts, out)
    histograms = Histograms(
        firsts, out[0, : firsts[-1]], out[1, : firsts[-1]], np.arange(len(zeros) // strata)
    )
    return Entries(starts, rows, points, histograms, out[2:])


@kernel
def _hash(
    starts: Array,
    values: Array,
    slots: Array,
    table: Array,
    points: Array,
    seen: Array,
    found: Array,
) -> int:
    """Number each segment's values as they come. One with too many gets a count of -1."""
    used, words, counts, places = 0, table[0], table[1], table[2]
    for h in range(found.shape[1]):
        count, start = 0, starts[h]
        for at in range(np.uint64(start), np.uint64(starts[h + 1])):
            word = np.float64(values[at]).view(np.int64)
            slot = np.uint64(word) * _SCATTER >> np.uint64(64 - _SLOT_BITS)
            while slots[slot] and words[slots[slot]] != word:
                slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
            if not slots[slot]:
                if count == _FEW or (count >= 32 and 4 * count > 3 * (np.intp(at) - start)):
                    start = -1
                    break
                seen[0, used + count], count = values[at], count + 1
                slots[slot], words[count], counts[count], places[count] = count, word, 0, slot
            counts[slots[slot]] += 1
            points[at] = slots[slot] - 1
        for k in range(count):
            slots[places[k + 1]], seen[1, used + k] = 0, counts[k + 1]
        found[0, h], found[1, h] = used, count if start >= 0 else -1
        used += max(found[1, h], 0)
    return used


@kernel
def _stack(starts: Array, values: Array, segments: Array, panel: Array) -> None:
    for j, h in enumerate(segments):
        segment = values[starts[h] : starts[h + 1]]
        for i in range(len(segment)):
            panel[i, j] = segment[i]


@kernel
def _unstack(
    starts: Array,
    values: Array,
    segments: Array,
    ranks: Array,
    used: int,
    points: Array,
    seen: Array,
    found: Array,
) -> int:
    for j, h in enumerate(segments):
        start, length, count = starts[h], starts[h + 1] - starts[h], 0
        distinct, counts = seen[0, used:], seen[1, used:]
        for i in range(length):
            counts[i] = 0
        for i in range(length):
            rank = np.uint32(ranks[i, np.uint64(j)])
            points[np.uint64(start + i)], distinct[rank] = rank, values[np.uint64(start + i)]
            counts[rank], count = counts[rank] + 1, max(count, int(rank) + 1)
        found[0, h], found[1, h], used = used, count, used + count
    return used


@kernel
def _arrange(
    starts: Array,
    seen: Array,
    found: Array,
    zeros: Array,
    scratch: Array,
    points: Array,
    firsts: Array,
    out: Array,
) -> None:
    """Put each segment's values in order, with zero among them, and number its entries again."""
    order, places, to = scratch[0], scratch[1], 0
    for h in range(len(zeros)):
        values, counts = seen[0, found[0, h] :], seen[1, found[0, h] :]
        count, negatives, below = found[1, h], 0, 0.0
        for k in range(count):
            at = k
            while at and values[np.uint32(order[at - 1])] > values[k]:
                order[at], at = order[at - 1], at - 1
            order[at] = k
            negatives, below = negatives + (values[k] < 0), below + counts[k] * (values[k] < 0)
        passed = -below - zeros[h] / 2
        for at in range(count + 1):
            i = np.uint32(order[max(at - (at >= negatives), 0)])
            value, size = (0.0, zeros[h]) if at == negatives else (values[i], counts[i])
            out[0, to], out[1, to] = value, size
            out[2, to], out[3, to] = passed + size / 2, at - negatives
            if at != negatives:
                places[i] = to
            passed, to = passed + size, to + (size > 0)
        firsts[h + 1] = to
        for entry in range(np.uint64(starts[h]), np.uint64(starts[h + 1])):
            points[entry] = places[np.uint32(points[entry])]


def entry_sums(entries: Entries, groups: Array, count: int, strata: int) -> Array:
    """By group and column: the entries' number, their sum, their squares, and their ranks' sum."""
    histograms, starts = entries.histograms, entries.starts[::strata].copy()
    values, ranks = histograms.values, entries.ranks[0, : len(histograms.values)]
    by_point, sums = np.empty((len(values), 4)), np.zeros((len(starts) - 1, count, 4))
    _add_up(starts, entries.rows, entries.points, groups, values, ranks, by_point, sums)
    return sums.T


@kernel
def _add_up(
    starts: Array,
    rows: Array,
    points: Array,
    groups: Array,
    values: Array,
    ranks: Array,
    by_point: Array,
    sums: Array,
) -> None:
    for k in range(len(values)):
        by_point[k, 0], by_point[k, 1] = 1.0, values[k]
        by_point[k, 2], by_point[k, 3] = values[k] * values[k], ranks[k]
    for j in range(len(sums)):
        column = sums[j]
        for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            cell = 4 * np.intp(groups[np.uint64(rows[at])])
            store(column, cell, load(column, cell, 4) + load(by_point, 4 * np.intp(points[at]), 4))
