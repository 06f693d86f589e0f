"""Code columns as bytes, and measure the information that they share with a target.

Columns lie end to end in one array. A sparse column lists only some rows; the others are zero.
Code 0 means missing, and levels count from 1.
"""

import numpy as np

from ..jit import Array, kernel, routine, step


@step
def _bin_of(below: int, tied: int, present: int, bins: int) -> int:
    """A run of ties goes by its middle, so that the least and the greatest value always part."""
    return (2 * below + tied) * bins // (2 * present)


@routine
def _find_floors(ascending: Array, zeros: int, bins: int, floors: Array) -> int:
    """Write each level's least value, and count the levels. Few values get a level each."""
    stored = len(ascending)
    while stored and ascending[stored - 1] != ascending[stored - 1]:
        stored -= 1
    for binned in (False, True):
        at, below, levels, last, waiting = 0, 0, 0, -1, zeros
        while (at < stored or waiting) and levels <= bins:
            value, tied = 0.0, 0
            if waiting and (at == stored or ascending[at] >= 0):
                tied, waiting = waiting, 0
            else:
                value = np.float64(ascending[at])
            while at < stored and ascending[at] == value:
                at, tied = at + 1, tied + 1
            own = _bin_of(below, tied, stored + zeros, bins) if binned else levels
            if own != last:
                floors[levels] = value
                levels, last = levels + 1, own
            below += tied
        if levels <= bins:
            break
    return levels


@kernel
def code_columns(
    values: Array,
    ascending: Array,
    starts: Array,
    rows: int,
    floors: Array,
    codes: Array,
    zero_codes: Array,
    levels: Array,
) -> None:
    """`ascending` is `values` with each column sorted. `floors` has room for bins + 1 numbers."""
    for j in range(len(levels)):
        first, stop = starts[j], starts[j + 1]
        count = _find_floors(ascending[first:stop], rows - (stop - first), len(floors) - 1, floors)
        column, coded = values[first:stop], codes[first:stop]
        levels[j] = count
        for m in range(count):
            floor = floors[m]
            zero_codes[j] += floor <= 0
            for i in range(len(column)):
                coded[i] += column[i] >= floor


@routine
def _measure(table: Array, levels: int, states: int, classes: int, xlogx: Array) -> tuple:
    """Half the G statistic and its degrees of freedom, summed over the states."""
    cells, total, freedom = states * classes + 1, 0.0, 0
    for first in range(1, cells, classes):
        part, n, used_levels, used_classes = 0.0, 0, 0, 0
        for m in range(1, levels + 1):
            margin = 0
            for c in range(first, first + classes):
                margin += table[m * cells + c]
                part += xlogx[table[m * cells + c]]
            part, n, used_levels = part - xlogx[margin], n + margin, used_levels + (margin > 0)
        for c in range(first, first + classes):
            margin = 0
            for m in range(1, levels + 1):
                margin += table[m * cells + c]
            part, used_classes = part - xlogx[margin], used_classes + (margin > 0)
        if used_levels > 1 and used_classes > 1:
            total += part + xlogx[n]
            freedom += (used_levels - 1) * (used_classes - 1)
    return total, freedom


@kernel
def share_information(
    codes: Array,
    places: Array,
    spans: Array,
    zero_codes: Array,
    levels: Array,
    columns: Array,
    target: Array,
    totals: Array,
    classes: int,
    xlogx: Array,
    table: Array,
    results: Array,
) -> None:
    """Fill `results` (columns, 2) with rows x information, and the degrees of freedom.

    A row's `target` is state x classes + class, with classes from 1, or 0 if it is missing;
    `totals` counts those. `places` holds the rows of sparse codes, and is empty for dense ones.
    """
    cells = len(totals)
    for at in range(len(columns)):
        j = columns[at]
        coded = codes[spans[j, 0] : spans[j, 1]]
        for c in range((levels[j] + 1) * cells):
            table[c] = 0
        if len(places) == 0 and len(coded):
            for i in range(len(coded)):
                table[np.uint64(coded[i] * cells + target[i])] += 1
        else:
            rows, rest = places[spans[j, 0] : spans[j, 1]], zero_codes[j] * cells
            for c in range(cells):
                table[rest + c] = totals[c]
            for i in range(len(coded)):
                table[coded[i] * cells + target[rows[i]]] += 1
                table[rest + target[rows[i]]] -= 1
        total, freedom = _measure(table, levels[j], (cells - 1) // classes, classes, xlogx)
        results[at, 0], results[at, 1] = total, freedom
