"""Hold columns of levels as bytes, and measure their mutual information with a target.

The columns' codes lie end to end in one array. A sparse column lists only some rows, and the
others have its *zero code*. Code 0 means missing, and levels count from 1.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine


class ByteColumns(NamedTuple):
    codes: Array  # uint8
    rows: Array  # the row of each code; empty if the columns are dense
    starts: Array  # column j has the codes from starts[j] to stops[j]
    stops: Array
    zero_codes: Array
    levels: Array  # how many each column has


class Target(NamedTuple):
    """A variable's classes, within the strata of the variables that are conditioned on."""

    cells: Array  # of each row: stratum x classes + class, with classes from 1; 0 if it is missing
    counts: Array  # the rows in each cell
    classes: int


@kernel
def number_levels(values: Array, rows: int, least: int, numbers: Array, out: ByteColumns) -> None:
    """Number the levels that occur in each column, in order, so that no table has an empty row.

    `values` lie as the codes will. They are NaN, or whole numbers from `least` to below
    ``least + len(numbers)``.
    """
    for j in range(len(out.starts)):
        start, stop = out.starts[j], out.stops[j]
        column, codes, has_zeros = values[start:stop], out.codes[start:stop], stop - start < rows
        numbers[:] = 0
        unseen = len(numbers) - has_zeros
        if has_zeros:
            numbers[-least] = 1
        for value in column:
            if value == value and not numbers[np.uint64(int(value) - least)]:
                numbers[np.uint64(int(value) - least)], unseen = 1, unseen - 1
                if not unseen:
                    break
        for k in range(1, len(numbers)):
            numbers[k] += numbers[k - 1]
        out.levels[j], out.zero_codes[j] = numbers[-1], numbers[-least] if has_zeros else 0
        if unseen:
            for i in range(len(column)):
                value = column[i]
                codes[i] = numbers[np.uint64(int(value) - least)] if value == value else 0
        else:  # a shift is enough, and that vectorises
            below = np.float32(least - 1)
            for i in range(len(column)):
                codes[i] = np.int32((column[i] if column[i] == column[i] else below) - below)


@routine
def _half_g(table: Array, levels: int, cells: int, classes: int, xlogx: Array) -> tuple:
    """Half the G statistic and its degrees of freedom, summed over the strata."""
    total, df = 0.0, 0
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
            df += (used_levels - 1) * (used_classes - 1)
    return total, df


@kernel
def mutual_information(
    data: ByteColumns,
    columns: Array,
    target: Target,
    xlogx: Array,
    table: Array,
    half_g: Array,
    df: Array,
) -> None:
    """Fill in rows x information, and its degrees of freedom, for each of `columns`.

    `xlogx[n]` is n log n, and `table` has room for (levels + 1, cells) counts.
    """
    cell_of, cells = target.cells, len(target.counts)
    for at in range(len(columns)):
        j = columns[at]
        codes = data.codes[data.starts[j] : data.stops[j]]
        for c in range((data.levels[j] + 1) * cells):
            table[c] = 0
        if len(data.rows) == 0 and len(codes):
            for i in range(len(codes)):
                table[np.uint64(codes[i] * cells + cell_of[i])] += 1
        else:  # all rows start at the zero code, and the listed ones move to their own
            rows, zeros = data.rows[data.starts[j] : data.stops[j]], data.zero_codes[j] * cells
            for c in range(cells):
                table[zeros + c] = target.counts[c]
            for i in range(len(codes)):
                table[codes[i] * cells + cell_of[rows[i]]] += 1
                table[zeros + cell_of[rows[i]]] -= 1
        half_g[at], df[at] = _half_g(table, data.levels[j], cells, target.classes, xlogx)
