"""Cut columns into bins of about equal size. Equal values share the bin of their mid-rank.

With `bins` of zero, their number follows the rows. NaN marks a missing value, and stays.
"""

import numpy as np

from ..jit import Array, kernel, routine, step

FEWEST_BINS, _MOST_BINS, FEW_VALUES = 3, 8, 20
_CACHED_ROWS = 2048  # they stay in the first-level cache while every edge passes over them


@step
def _bin_count(n: int, bins: int) -> int:
    count = bins or FEWEST_BINS
    while not bins and count < _MOST_BINS and (count + 1) ** 3 <= n:
        count += 1
    return count


@step
def _keeps_values(distinct: int, commonest: int, n: int, bins: int) -> bool:
    """Many zeros do not make levels of a few measurements, so the other values must repeat."""
    repeated = distinct <= FEW_VALUES and 2 * (distinct - 1) <= n - commonest
    return distinct <= _bin_count(n, bins) or (not bins and repeated)


@step
def _reaches(start: int, stop: int, n: int, count: int, k: int) -> bool:
    """Whether the ties at these places in the order lie in bin k or a later one."""
    return (start + stop) * count >= 2 * n * k > 0


@kernel
def bin_codes(
    flat: Array, starts: Array, stops: Array, rows: int, bins: int, tally: Array, out: Array
) -> None:
    """From codes that number a column's distinct values in order, so that a tally sorts them.

    Rows that a column does not store have the code 0, and the bin of that code is called 0.
    """
    for j in range(len(starts)):
        codes, target, low, high = flat[starts[j] : stops[j]], out[starts[j] : stops[j]], 0, 0
        n = rows - len(codes)
        tally[rows] = n  # codes may be negative, so code 0 sits in the middle
        for code in codes:
            if code == code:
                tally[np.uint64(rows + int(code))] += 1
                n, low, high = n + 1, min(low, int(code)), max(high, int(code))
        used, before, current, commonest = tally[rows + low : rows + high + 1], 0, 0, 0
        for size in used:
            commonest = max(commonest, size)
        count, kept = _bin_count(n, bins), _keeps_values(len(used), commonest, n, bins)
        for at in range(len(used)):
            while _reaches(before, before + used[at], n, count, current + 1):
                current += 1
            before += used[at]
            used[at] = at if kept else current
        zero = tally[rows]
        for i in range(len(codes)):
            code = codes[i]
            target[i] = tally[np.uint64(rows + int(code))] - zero if code == code else code
        for at in range(len(used)):
            used[at] = 0


@step
def _end_of_ties(ascending: Array, start: int, n: int) -> int:
    stop = start + 1
    while stop < n and ascending[np.uint64(stop)] == ascending[start]:
        stop += 1
    return stop


@routine
def _find_edges(ascending: Array, bins: int, edges: Array) -> int:
    """Write the least value of each bin, and count the bins."""
    n = len(ascending)
    while n and ascending[n - 1] != ascending[n - 1]:
        n -= 1
    count, stop, distinct, commonest = _bin_count(n, bins), 0, 0, 0
    while stop < n and distinct <= max(count, FEW_VALUES):
        start, stop = stop, _end_of_ties(ascending, stop, n)
        edges[distinct] = ascending[start]
        distinct, commonest = distinct + 1, max(commonest, stop - start)
    if _keeps_values(distinct, commonest, n, bins):
        return distinct
    found, start, stop = 1, 0, 0
    for k in range(1, count):  # bin k begins with the ties at its quantile, or just after them
        if k * n // count >= stop:
            start = k * n // count
            stop = _end_of_ties(ascending, start, n)
            while start and ascending[np.uint64(start - 1)] == ascending[stop - 1]:
                start -= 1
        first = start if _reaches(start, stop, n, count, k) else stop
        if 0 < first < n:
            edges[found], found = ascending[first], found + 1
    return found


@kernel
def bin_values(columns: Array, ascending: Array, bins: int, edges: Array, out: Array) -> None:
    """From values, shaped (columns, rows), and their sorted copy. The first bin is called 0.

    `edges` has room for one more than the greater of `bins` and `FEW_VALUES`.
    """
    for j in range(len(columns)):
        found = _find_edges(ascending[j], bins, edges)
        for top in range(0, columns.shape[1], _CACHED_ROWS):
            values, target = columns[j, top : top + _CACHED_ROWS], out[j, top : top + _CACHED_ROWS]
            for i in range(len(values)):
                target[i] = np.float32(0) if values[i] == values[i] else np.float32(np.nan)
            for edge in edges[1:found]:
                for i in range(len(values)):
                    target[i] += np.float32(values[i] >= edge)
