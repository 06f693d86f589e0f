"""Westfall and Young's step-down maxT, from summaries that merge across blocks and machines.

Under one draw, a column whose value is at least its observed one (its *threshold*) spans the
interval between the two. The successive maximum at a column exceeds that column's threshold exactly
when the threshold lies in some column's interval. So all that has to be kept is the union of each
draw's intervals.
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.jit import Array
from ..._kernels.permute.exceedances import DRAW, END, SETTLED, START, STATUS, prune

_LOOSE_INTERVALS = 2**17  # that may gather before those that overlap are merged
_MEDIAN, _UPPER_DECILE = 0.4549, 2.7055  # of chi-squared on one degree of freedom


class Scale(NamedTuple):
    """Columns on one scale compare as they are; otherwise all pass to a normal score first."""

    test: str
    df: int = 1  # a value is roughly chi-squared on this many degrees of freedom
    rooted: bool = False  # the statistic is the value's signed root; if not, value / divisor
    divisor: int = 1


Thresholds = list[tuple[Scale, Array, Array]]  # a scale, some columns, and their thresholds


class ExceedanceIntervals:
    """Each draw's intervals and its maximum, over some columns of one scale."""

    def __init__(self, draws: int) -> None:
        # Start and end of the main interval, and the maximum. Kernels extend these in place.
        self.main = np.full((3, draws), -np.inf)
        self.main[0] = np.inf
        self._others = [np.empty((3, 0))]
        self._loose = 0

    def add(self, which: Array, start: Array | float, end: Array) -> None:
        """Take in intervals. One that ends before it starts only counts towards the maximum."""
        new = np.empty((len(which), 5))
        new[:, DRAW], new[:, START], new[:, END] = which, start, end
        self.merge(new)

    def merge(self, new: Array) -> None:
        """The same, from rows in the counting kernel's form. They are overwritten."""
        new[:, STATUS] = SETTLED
        self._others.append(new[: prune(new, self.main), [DRAW, START, END]].T)
        self._loose += self._others[-1].shape[1]
        if self._loose > max(_LOOSE_INTERVALS, self._others[0].shape[1]):
            self._others, self._loose = [_unite(self.listed())], 0

    def listed(self) -> Array:
        """Draw, start and end, as three rows. Intervals may overlap."""
        main = np.array([np.arange(self.main.shape[1]), *self.main[:2]])
        return np.hstack([main[:, main[1] <= main[2]], *self._others])


def _unite(intervals: Array) -> Array:
    """Merge each draw's overlapping intervals."""
    which, start, end = intervals[:, np.lexsort(intervals[1::-1])]
    # Complex numbers compare by real part first, so this running maximum restarts with `which`.
    pairs = which.astype(complex)
    pairs.imag = end
    furthest = np.maximum.accumulate(pairs).imag
    opens = np.ones(len(which) + 1, bool)
    opens[1:-1] = (which[1:] != which[:-1]) | (start[1:] > furthest[:-1])
    return np.array([which[opens[:-1]], start[opens[:-1]], furthest[opens[1:]]])


def normal_score(value: Array, df: Array | int) -> Array:
    """Wilson and Hilferty's map from chi-squared to the normal scale."""
    variance = 2 / (9 * df)
    return np.asarray((np.cbrt(value / df) - 1 + variance) / np.sqrt(variance))


def to_chi2_scale(null: Array) -> tuple[float, float]:
    """The factor and offset that give a score with no formula the median and upper decile of
    chi-squared, so that it can be compared with other statistics.
    """
    finite = null[np.isfinite(null)]
    middle, upper, top = np.quantile(finite, [0.5, 0.9, 1]) if len(finite) else (0, 0, 0)
    factor = (_UPPER_DECILE - _MEDIAN) / ((upper - middle) or (top - middle) or 1)
    return float(factor), float(_MEDIAN - factor * middle)


def step_down(
    thresholds: Thresholds, intervals: list[tuple[Scale, ExceedanceIntervals]], width: int
) -> tuple[Array, Array, Array]:
    """Each column's step-down count (NaN if untested), each draw's maximum, and each column's
    observed value on the scale of those.
    """
    scales = {scale for scale, _, _ in thresholds}

    def common(value: Array, scale: Scale) -> Array:
        return value if len(scales) == 1 else normal_score(value, scale.df)

    whole = ExceedanceIntervals(intervals[0][1].main.shape[1])
    for scale, part in intervals:
        which, *ends = part.listed()
        whole.add(which, *common(np.array(ends), scale))
    united = _unite(whole.listed())
    levels = np.concatenate([common(values, scale) for scale, _, values in thresholds])
    ascending = levels.argsort()
    levels = levels[ascending]
    within = np.sort(united[1]).searchsorted(levels, "right")
    within -= np.sort(united[2]).searchsorted(levels, "left")
    counts = np.full(width, np.nan)
    columns = np.concatenate([columns for _, columns, _ in thresholds])
    counts[columns[ascending]] = np.maximum.accumulate(within[::-1])[::-1]

    maximum = np.max([common(part.main[2], scale) for scale, part in intervals], axis=0)
    observed = np.full(width, np.nan)
    observed[columns[ascending]] = levels

    def shown(value: Array) -> Array:
        scale = next(iter(scales))
        if len(scales) > 1 or not scale.rooted:
            return value / (scale.divisor if len(scales) == 1 else 1)
        return np.asarray(np.copysign(np.sqrt(np.abs(value)), value))

    return counts, shown(maximum), shown(observed)
