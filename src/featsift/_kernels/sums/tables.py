"""Levels x classes tables of every column, and Pearson's statistic of such tables."""

from typing import Any

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up, step
from ..simd.layout import flatten, to_panel
from ..simd.vectors import (
    bits,
    convert,
    line_lanes,
    load,
    load_line,
    load_within,
    prefetch,
    splat,
    store,
    where,
)

_LANES = 64
_ROWS = 8  # rows read side by side
_FLUSH = 248  # byte counters are emptied before they can pass 255
_FINISH = 8


def count_levels(panel: Array, rows: Array, bounds: Array, levels: Array) -> Array:
    """How often each level occurs, shaped (levels, classes, columns). NaN may be a level.

    Class k consists of the panel's rows ``rows[bounds[k]:bounds[k + 1]]``. The cost grows with
    the number of levels, and values that are none of them go uncounted.
    """
    width = panel.shape[1]
    padded = round_up(width, _LANES)
    tables = np.zeros((len(levels), len(bounds) - 1, padded), np.int32)
    counters = aligned_empty(len(levels) * padded, f"u{panel.itemsize}")
    arguments = levels.astype(panel.dtype), np.empty(2 * _ROWS, np.intp), counters, tables
    _count(*flatten(panel), rows, bounds, *arguments)
    return tables[:, :, :width]


@step
def _tally(values: Any, level: float, count: Any) -> Any:
    if level == level:
        return count + where(values == level, count * 0 + 1, 0)
    return count + where(values != values, count * 0 + 1, 0)


@kernel
def _count(
    flat: Array,
    step: int,
    rows: Array,
    bounds: Array,
    levels: Array,
    offsets: Array,
    counters: Array,
    tables: Array,
) -> None:
    """Counters are as wide as the values, so that no comparison's mask has to be packed."""
    (_, classes, padded), line = tables.shape, line_lanes(flat)
    for at in range(len(counters)):
        counters[at] = 0
    for k in range(classes):
        for start in range(bounds[k], bounds[k + 1], _FLUSH):
            stop = min(start + _FLUSH, bounds[k + 1])
            for first in range(start, stop, _ROWS):
                safe = len(flat) - line if first + _ROWS <= stop else -1
                for i in range(2 * _ROWS):
                    offsets[i] = rows[min(first + i, len(rows) - 1)] * step
                    safe = min(safe, len(flat) - line - offsets[i])
                for j in range(0, padded, line):
                    for i in range(_ROWS, 2 * _ROWS):
                        prefetch(flat, offsets[i] + j)
                    for m in range(len(levels)):
                        level, count = levels[m], load_line(counters, m * padded + j)
                        if j <= safe:
                            for i in range(_ROWS):
                                count = _tally(load_line(flat, offsets[i] + j), level, count)
                        else:
                            for i in range(min(_ROWS, stop - first)):
                                at = min(offsets[i] + j, len(flat))
                                count = _tally(
                                    load_within(flat, at, line_lanes(flat)), level, count
                                )
                        store(counters, m * padded + j, count)
            for m in range(len(levels)):
                for j in range(0, padded, line):
                    at, count = (m * classes + k) * padded + j, load_line(counters, m * padded + j)
                    store(tables, at, load(tables, at, line_lanes(flat)) + convert(count, np.int32))
                    store(counters, m * padded + j, count * 0)


def pearson_chi2(tables: Array) -> Array:
    """Rows: each table's statistic, degrees of freedom and total; and, for two classes and two
    levels, the odds ratio and its logarithm's variance. Empty levels and classes do not count.
    """
    _, classes, width = tables.shape
    results = np.empty((5, round_up(width, _FINISH)))
    flat, step = flatten(to_panel(tables.reshape(-1, width)))
    _pearson_chi2(flat, step, len(tables), np.empty((classes, _FINISH)), results)
    return results[:, :width]


@kernel
def _pearson_chi2(
    tables: Array, step: int, levels: int, class_totals: Array, results: Array
) -> None:
    classes = len(class_totals)
    padded = results.shape[1]
    zero = splat(0.0, _FINISH)
    for j in range(0, padded, _FINISH):
        n = used_classes = used_levels = statistic = zero
        for k in range(classes):
            total = zero
            for m in range(levels):
                at = (m * classes + k) * step + j
                total += convert(load_within(tables, at, _FINISH), np.float64)
            store(class_totals, k * _FINISH, total)
            n += total
            used_classes = where(total > 0.0, used_classes + 1.0, used_classes)
        for m in range(levels):
            total = zero
            for k in range(classes):
                at = (m * classes + k) * step + j
                total += convert(load_within(tables, at, _FINISH), np.float64)
            used_levels = where(total > 0.0, used_levels + 1.0, used_levels)
            for k in range(classes):
                at = (m * classes + k) * step + j
                margins = total * load(class_totals, k * _FINISH, _FINISH)
                gap = convert(load_within(tables, at, _FINISH), np.float64) * n - margins  # exact
                statistic += where(margins > 0.0, gap * gap / margins, zero)
        testable = (used_levels > 1.0) & (used_classes > 1.0)
        store(results, j, where(testable, statistic / n, np.nan))
        store(
            results, padded + j, where(testable, (used_levels - 1.0) * (used_classes - 1.0), zero)
        )
        store(results, 2 * padded + j, n)
        square = (used_levels == 2.0) & (used_classes == 2.0)
        ratio = variance = zero + np.nan
        if classes == 2 and bits(square):
            low0 = low1 = high0 = high1 = zero
            for m in range(levels):
                a = convert(load_within(tables, 2 * m * step + j, _FINISH), np.float64)
                b = convert(load_within(tables, (2 * m + 1) * step + j, _FINISH), np.float64)
                low0, low1 = where(a + b > 0.0, high0, low0), where(a + b > 0.0, high1, low1)
                high0, high1 = where(a + b > 0.0, a, high0), where(a + b > 0.0, b, high1)
            ratio = where(square, high1 * low0 / (high0 * low1), ratio)
            variance = where(square, (1 / low0 + 1 / high0) + (1 / low1 + 1 / high1), variance)
        store(results, 3 * padded + j, ratio)
        store(results, 4 * padded + j, variance)
