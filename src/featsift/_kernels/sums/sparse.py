"""Kernels over stored values; unless they say otherwise, in compressed columns of float64."""

import numpy as np

from ..jit import Array, kernel
from ..permute.subset_sums import STRIP
from ..simd.vectors import convert, lane_numbers, load, prefetch, splat, store, where

GROUP = 32  # relabellings side by side


@kernel
def count_columns(starts: Array, columns: Array, counts: Array) -> bool:
    """Count each column's entries in compressed rows, and say whether every row is in order."""
    disorder = 0
    for i in range(len(starts) - 1):
        before = -1
        for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            counts[np.uint64(columns[at])] += 1
            disorder |= columns[at] < before
            before = columns[at]
    return not disorder


@kernel
def cut_columns(
    starts: Array,
    columns: Array,
    values: Array,
    first: int,
    share: float,
    ends: Array,
    rows: Array,
    out: Array,
) -> None:
    """Copy len(ends) columns out of compressed rows that are in order; `ends` advance as they fill.

    `share` of all entries lie before the first column, which tells where to look in each row.
    """
    last = len(starts) - 1
    for i in range(last):
        soon = min(i + 8, last - 1)
        guess = starts[soon] + int(share * (starts[soon + 1] - starts[soon]))
        for offset in (-8, 8, 24):
            prefetch(columns, guess + offset)
            prefetch(values, guess + offset)
        start, stop = starts[i], starts[i + 1]
        at = start + int(share * (stop - start))
        while at > start and columns[np.uint64(at - 1)] >= first:
            at -= 1
        while at < stop and columns[np.uint64(at)] < first:
            at += 1
        while at < stop and columns[np.uint64(at)] < first + len(ends):
            j = np.uint64(columns[np.uint64(at)] - first)
            rows[np.uint64(ends[j])], out[np.uint64(ends[j])] = i, values[np.uint64(at)]
            prefetch(rows, ends[j] + 16)
            prefetch(out, ends[j] + 16)
            ends[j] += 1
            at += 1


@kernel
def move_rows(
    old: tuple[Array, Array, Array], moves: Array, ends: Array, new: tuple[Array, Array, Array]
) -> None:
    """Compressed columns (starts, rows, values) of some rows, in another order.

    moves (rows, 2) has each row's new place, and the ascending run of old rows that it lies in.
    Dropped rows form the last run, which the next column overwrites.
    """
    (starts, rows, values), (new_starts, new_rows, new_values) = old, new
    for j in range(len(starts) - 1):
        span, passed = range(np.uint64(starts[j]), np.uint64(starts[j + 1])), new_starts[j]
        for run in range(len(ends)):
            ends[run] = 0
        for at in span:
            ends[np.uint64(moves[np.uint64(rows[at]), 1])] += 1
        for run in range(len(ends)):
            ends[run], passed = passed, passed + ends[run]
        new_starts[j + 1] = ends[-1]
        for at in span:
            row = np.uint64(rows[at])
            to = np.uint64(ends[np.uint64(moves[row, 1])])
            new_rows[to], new_values[to] = moves[row, 0], values[at]
            ends[np.uint64(moves[row, 1])] += 1


@kernel
def class_moments(
    starts: Array, rows: Array, values: Array, classes: Array, sizes: Array, totals: Array
) -> None:
    """Add to totals (columns, classes, 6) the pivot, the stored count and the sums of four powers.

    The pivot is zero unless the class holds no zero, so it is always one of the class's values.
    """
    power = lane_numbers(4)
    for j in range(len(totals)):
        moments, full = totals[j], False
        for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            group, value = np.uint64(classes[np.uint64(rows[at])]), splat(values[at], 4)
            square, cell = value * value, 6 * np.intp(group) + 2
            powers = where(power & 1 == 0, value, square) * where(power > 1, square, 1)
            store(moments, cell, load(moments, cell, 4) + powers)
            moments[group, 1] += 1
        for k in range(len(sizes)):
            if moments[k, 1] == sizes[k] > 0:
                moments[k, 0], full = np.nan, True
                store(moments, 6 * k + 2, splat(0.0, 4))
        for at in range(starts[j], starts[j + 1] if full else 0):
            k = classes[rows[at]]
            if moments[k, 1] == sizes[k]:
                moments[k, 0] = moments[k, 0] if moments[k, 0] == moments[k, 0] else values[at]
                for plane in range(2, 6):
                    moments[k, plane] += (values[at] - moments[k, 0]) ** (plane - 1)


@kernel
def combine_rows(
    starts: Array,
    rows: Array,
    values: Array,
    firsts: Array,
    sums: Array,
    weights: Array,
    out: Array,
) -> None:
    """Add to out (columns, sums). Row i counts towards ``sums[firsts[i]:firsts[i + 1]]``."""
    for j in range(len(out)):
        for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            row = np.uint64(rows[at])
            for k in range(np.uint64(firsts[row]), np.uint64(firsts[row + np.uint64(1)])):
                out[j, np.uint64(sums[k])] += weights[k] * values[at]


@kernel
def split_strata(starts: Array, rows: Array, firsts: Array, out: Array) -> None:
    """Where the entries of each column and stratum start, if strata are runs from `firsts`."""
    strata = len(firsts) - 1
    for j in range(len(starts) - 1):
        at = starts[j]
        for s in range(strata):
            while at < starts[j + 1] and rows[np.uint64(at)] < firsts[s]:
                at += 1
            out[j * strata + s] = at
    out[-1] = starts[-1]


@kernel
def sum_relabelled(
    starts: Array, rows: Array, values: Array, handed: Array, term: int, work: Array, sums: Array
) -> None:
    """Write one term of sums (strips, cuts, terms, orders, STRIP).

    handed (groups, rows, GROUP) holds each row's weight if there is one cut, and else its class.
    work (cuts + 1, GROUP) is scratch space.
    """
    _, cuts, _, count, _ = sums.shape
    for group in range(len(handed)):
        labels, first = handed[group], group * GROUP
        for j in range(len(starts) - 1):
            if cuts == 1:
                total = splat(0.0, GROUP)
                for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                    weights = load(labels, np.intp(rows[at]) * GROUP, GROUP)
                    total += convert(weights, np.float64) * values[at]
                store(work, 0, total)
            else:
                work[:] = 0.0
                for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                    classes, value = labels[np.uint64(rows[at])], values[at]
                    for b in range(GROUP):
                        work[np.uint64(classes[b]), b] += value
            for k in range(cuts):
                target = sums[j // STRIP, k, term, first:, j % STRIP]
                for b in range(min(GROUP, count - first)):
                    target[b] = work[k, b]
                    work[k + 1, b] += work[k, b]
