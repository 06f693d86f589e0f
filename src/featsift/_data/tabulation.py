"""Count dense columns into tables, shaped (levels, groups, columns)."""

import numpy as np

from .._kernels.jit import Array
from .._kernels.sums.codes import count_cells
from .._kernels.sums.tables import count_levels
from .outcome import Outcome

_FEW_LEVELS = 8  # each guessed level costs a comparison with every value
_MANY_ROWS = 2**12  # with fewer, ranking a column takes less time than loading another kernel
_FEW_COLUMNS = 16  # fewer leave most lanes of a vector empty


def fills_lanes(rows: int, width: int) -> bool:
    """Whether to count many columns side by side. Tall and narrow blocks leave the lanes empty."""
    return rows < _MANY_ROWS or width >= _FEW_COLUMNS


def guess_levels(panel: Array, absent: float | None) -> Array | None:
    """The few whole numbers that some rows span, or None. `absent` marks missing values."""
    sample = panel[:: max(len(panel) // 8, 1)]
    sample = sample[sample != absent] if absent is not None and absent == absent else sample
    low, high = (float(f.reduce(sample, None)) if sample.size else 0.0 for f in (np.fmin, np.fmax))
    if high - low < _FEW_LEVELS and low.is_integer() and abs(low) < 2**23:
        return np.arange(low, high + 1 if high.is_integer() else high)
    return None


def tables_of_levels(
    panel: Array, absent: float | None, levels: Array, outcome: Outcome
) -> tuple[Array, Array]:
    """The tables, and which columns hold no other level."""
    counted = levels if absent is None else np.append(levels, absent)
    counts = count_levels(panel, outcome.order, outcome.bounds, counted)
    if absent in levels:
        counts[np.flatnonzero(levels == absent)] = 0
    return counts[: len(levels)], counts.sum(axis=(0, 1), dtype=np.int32) == len(panel)


def tables_of_span(matrix: Array, absent: float, outcome: Outcome) -> tuple[Array, Array] | None:
    """Of tall columns, with a level for each whole number from the least to the greatest; and those
    levels. None if there are other values, or if most of those levels would be empty.
    """
    if len(matrix) < _MANY_ROWS:
        return None
    low, high = (float(extreme.reduce(matrix, None)) for extreme in (np.fmin, np.fmax))
    if not (high - low < len(matrix) // 8 and low.is_integer() and abs(low) + abs(high) < 2**23):
        return None
    levels = np.arange(low, high + 1)
    counts = count_cells(matrix, low, len(levels), outcome.groups, outcome.group_count)
    if counts is None:
        return None
    counts[levels == absent] = 0
    used = np.flatnonzero(counts.any(axis=(1, 2)))
    if not len(used) or used[-1] - used[0] > 2 * len(used) + _FEW_LEVELS:
        return None
    return counts[used[0] : used[-1] + 1], levels[used[0] : used[-1] + 1]


def tables_of_codes(codes: Array, outcome: Outcome) -> Array:
    """Slower, but for any number of levels. Codes count from zero, and NaN is missing."""
    classes, width = outcome.group_count, codes.shape[1]
    levels = int(np.fmax.reduce(codes, None, initial=0)) + 1
    cells = np.fmin(codes, levels).astype(np.intp)  # missing values go one past the end
    cells = (cells * classes + outcome.groups[:, None]) * width + np.arange(width)
    counts = np.bincount(cells.ravel(), minlength=(levels + 1) * classes * width)
    return counts.astype(np.int32).reshape(levels + 1, classes, width)[:levels]


def not_whole(values: Array) -> Array:
    """Marks fractions and infinities, but not NaN."""
    return np.asarray(((values != np.rint(values)) & (values == values)) | np.isinf(values))
