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
def class_moments(
    starts: Array, rows: Array, values: Array, classes: Array, sizes: Array, totals: Array
) -> None:
    """Add to totals (columns, classes, 6) the pivot, the stored count and the sums of four powers.

    The pivot is zero unless the class holds no zero, so it is always one of the class's values.
    """
    power = lane_numbers(4)
    for j in range(len(totals)):
        own, full = totals[j], False
        for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            group, value = np.uint64(classes[np.uint64(rows[at])]), splat(values[at], 4)
            square, cell = value * value, 6 * np.intp(group) + 2
            powers = where(power & 1 == 0, value, square) * where(power > 1, square, 1)
            store(own, cell, load(own, cell, 4) + powers)
            own[group, 1] += 1
        for k in range(len(sizes)):
            if own[k, 1] == sizes[k] > 0:
                own[k, 0], full = np.nan, True
                store(own, 6 * k + 2, splat(0.0, 4))
        for at in range(starts[j], starts[j + 1] if full else 0):
            k = classes[rows[at]]
            if own[k, 1] == sizes[k]:
                own[k, 0] = own[k, 0] if own[k, 0] == own[k, 0] else values[at]
                for plane in range(2, 6):
                    own[k, plane] += (values[at] - own[k, 0]) ** (plane - 1)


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
def stack(starts: Array, values: Array, columns: Array, panel: Array) -> None:
    """Put some columns' stored values side by side at the top of a panel of NaN."""
    for j, column in enumerate(columns):
        own = values[starts[column] : starts[column + 1]]
        for i in range(len(own)):
            panel[i, j] = own[i]


@kernel
def unstack_ranks(
    starts: Array,
    values: Array,
    columns: Array,
    panel: Array,
    rows: Array,
    dense: bool,
    ranks: Array,
) -> None:
    """From ranks among the stored values to ranks among all rows, shifted so that zero keeps 0.

    With strata, each column here is one stratum of a real column, and `rows` has their sizes.
    """
    for j, column in enumerate(columns):
        own, below = values[starts[column] : starts[column + 1]], 0.0
        negatives = 0
        for i in range(len(own)):
            negatives += own[i] < 0
        for i in range(len(own) if dense and negatives else 0):
            below = max(below, panel[i, j] + 1) if own[i] < 0 else below
        below = below if dense else negatives
        zeros = 1 if dense else rows[column % len(rows)] - len(own)
        negative, positive = -below - (zeros - 1) / 2, (zeros + 1) / 2 - below
        target = ranks[starts[column] :]
        for i in range(len(own)):
            target[i] = panel[i, np.uint64(j)] + (negative if own[i] < 0 else positive)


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
                    own, value = labels[np.uint64(rows[at])], values[at]
                    for b in range(GROUP):
                        work[np.uint64(own[b]), b] += value
            for k in range(cuts):
                target = sums[j // STRIP, k, term, first:, j % STRIP]
                for b in range(min(GROUP, count - first)):
                    target[b] = work[k, b]
                    work[k + 1, b] += work[k, b]


@kernel
def against_reference(
    starts: Array,
    rows: Array,
    codes: Array,
    classes: Array,
    sizes: Array,
    reference: int,
    work: Array,
    ends: Array,
    totals: Array,
) -> None:
    """Each class's ranks among its own and the reference's rows, from one ranking of all rows.

    `codes` number a column's distinct values consecutively; rows that are not stored have code 0.
    totals (columns, classes, 3) receives the rows, U, and the pair's sum of t^3 - t over ties.
    work (4, rows + 1) and ends (classes + 1) are scratch space.
    """
    equal, below, seen, grouped = work[0], work[1], work[2], work[3]
    for j in range(len(totals)):
        own, low, high = totals[j], 0, 0
        ends[:] = 0
        for k in range(len(sizes)):
            own[k, 0] = sizes[k]
        for at in range(starts[j], starts[j + 1]):
            if codes[at] == codes[at]:
                low, high = min(low, int(codes[at])), max(high, int(codes[at]))
                ends[classes[rows[at]] + 1] += 1
            else:
                own[classes[rows[at]], 0] -= 1
        for k in range(len(sizes)):
            ends[k + 1] += ends[k]
        work[:3, : high - low + 1] = 0
        equal[-low] = own[reference, 0] - (ends[reference + 1] - ends[reference])
        for at in range(starts[j], starts[j + 1]):
            if codes[at] == codes[at]:
                k, code = classes[rows[at]], int(codes[at]) - low
                grouped[ends[k]] = code
                ends[k] += 1
                equal[code] += k == reference
        shared, passed, start = 0.0, 0, 0
        for code in range(high - low + 1):
            below[code], passed = passed, passed + equal[code]
            shared += float(equal[code]) ** 3 - equal[code]
        for k in range(len(sizes)):
            members, start = grouped[start : ends[k]], ends[k]
            zeros, tied = own[k, 0] - len(members), float(equal[-low])
            u = zeros * (below[-low] + tied / 2)
            ties = shared + (tied + zeros) ** 3 - tied**3 - zeros
            for code in members:
                tied = float(equal[code] + seen[code])
                u, ties = u + below[code] + equal[code] / 2, ties + 3 * tied * (tied + 1)
                seen[code] += 1
            for code in members:
                seen[code] = 0
            own[k, 1], own[k, 2] = u, ties
