"""Count dense columns into tables, shaped (levels, groups, columns)."""

import numpy as np

from .._kernels.jit import Array
from .._kernels.sums.tables import count_levels
from .outcome import Outcome

_FEW_LEVELS = 8


def guess_levels(panel: Array, absent: float | None) -> Array | None:
    """The few whole numbers that some rows span, or None. `absent` marks missing values."""
    sample = panel[:: max(len(panel) // 8, 1)]
    sample = sample[sample != absent] if absent is not None and absent == absent else sample
    low, high = (float(f.reduce(sample, None)) if sample.size else 0.0 for f in (np.fmin, np.fmax))
    if high - low < _FEW_LEVELS and low.is_integer() and abs(low) < 2**23:
        return np.arange(low, high + 1 if high.is_integer() else high)
    return None


def tables_of_levels(
    panel: Array, levels: Array, absent: float | None, outcome: Outcome
) -> tuple[Array, Array]:
    """The tables, and which columns hold no other level."""
    counted = levels if absent is None else np.append(levels, absent)
    counts = count_levels(panel, outcome.order, outcome.bounds, counted)
    if absent in levels:
        counts[np.flatnonzero(levels == absent)] = 0
    return counts[: len(levels)], counts.sum(axis=(0, 1), dtype=np.int32) == len(panel)


def tables_of_codes(codes: Array, outcome: Outcome) -> Array:
    """Slower, but for any number of levels. Codes count from zero, and NaN is missing."""
    classes, width = len(outcome.bounds) - 1, codes.shape[1]
    levels = int(np.fmax.reduce(codes, None, initial=0)) + 1
    cells = np.fmin(codes, levels).astype(np.intp)  # missing values go one past the end
    cells = (cells * classes + outcome.groups[:, None]) * width + np.arange(width)
    counts = np.bincount(cells.ravel(), minlength=(levels + 1) * classes * width)
    return counts.astype(np.int32).reshape(levels + 1, classes, width)[:levels]
