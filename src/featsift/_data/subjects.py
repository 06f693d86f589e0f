"""Average each subject's rows.

A mean of more rows varies less and is less skewed. If a column has more values per subject in one
class, every test would take that for an effect. So it also gets *balanced* means, of each subject's
first values, cut down until the classes have one distribution of counts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .._lazy import lazy
from .summaries import PIVOT, SQUARES, Moments

_EPS = np.finfo(np.float64).eps
_UNEQUAL_NOISE = 1.25  # a ratio of two groups' noise that counts even if chance could explain it


class Averages(NamedTuple):
    """Of runs of rows, each shaped (runs, columns)."""

    means: Array
    counts: Array
    sizes: Array  # of the largest value; zero if all of a run's values are equal

    @classmethod
    def of(cls, moments: Moments) -> "Averages":
        """Of the groups of moments whose pivots are among their values."""
        pivot, squares = moments.planes[PIVOT], moments.planes[SQUARES]
        largest = np.where(squares > 0, np.abs(pivot) + np.sqrt(squares), 0)
        return cls(moments.means * moments.unit, moments.n, largest * moments.unit)

    def tied_means(self) -> Array:
        """Means that differ by rounding alone are made equal, as they are on paper."""
        if not self.sizes.any():
            return self.means
        errors = _EPS * (2 + np.sqrt(self.counts)) * self.sizes
        errors[~np.isfinite(errors)] = 0
        steps = np.diff(np.sort(np.ascontiguousarray(self.means.T)))
        near = (steps > 0) & (steps <= 2 * errors.max(axis=0)[:, None])
        if not len(columns := np.unique(np.flatnonzero(near) // max(near.shape[1], 1))):
            return self.means
        means = self.means.copy()
        means[:, columns] = _tied(means[:, columns], errors[:, columns])
        return means


def _tied(means: Array, errors: Array) -> Array:
    order = means.argsort(axis=0)
    ascending, errors = (np.take_along_axis(a, order, axis=0) for a in (means, errors))
    firsts = np.arange(len(order))[:, None] + np.zeros_like(order)
    firsts[1:][ascending[1:] - ascending[:-1] <= errors[1:] + errors[:-1]] = 0
    tied = np.take_along_axis(ascending, np.maximum.accumulate(firsts), axis=0)
    np.put_along_axis(means, order, tied, axis=0)
    return means


@np.errstate(all="ignore")
def average_runs(values: Array, starts: Array) -> Averages:
    """NaN is skipped."""
    values = values.astype(np.float64)
    present = values == values
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    counts = np.add.reduceat(present, starts, dtype=np.intp)
    means = np.add.reduceat(np.where(present, values, 0), starts) / counts
    sizes = np.where(low < high, np.maximum(high, -low), 0)
    return Averages(np.where(low < high, means, low), counts, sizes)


@dataclass(frozen=True, eq=False)
class Subjects:
    """A *unit* is a run of rows of one subject and class."""

    starts: Array
    rows: int
    groups: Array  # each unit's class, or its quarter of a numeric outcome
    paired: bool  # whether every subject has a unit in every class, in order

    @lazy
    def sizes(self) -> Array:
        return np.diff(self.starts, append=self.rows)

    @lazy
    def balanced_rows(self) -> tuple[Array, Array] | None:
        """For a column without gaps: the rows that count, and where their runs start."""
        if not self.lopsided(self.sizes[:, None])[0]:
            return None
        used = self._cut(self.sizes)
        starts = used.cumsum() - used
        return np.repeat(self.starts - starts, used) + np.arange(used.sum()), starts

    def balanced_means(self, values: Array, counts: Array) -> Array | None:
        """For columns with any gaps; None if no column needs them."""
        used, known = counts.copy(), dict[bytes, Array]()
        for j in np.flatnonzero(self.lopsided(counts)):
            key = counts[:, j].tobytes()
            used[:, j] = known[key] = known[key] if key in known else self._cut(counts[:, j])
        if (used == counts).all():
            return None
        allowed = np.repeat(counts.cumsum(axis=0) - counts + used, self.sizes, axis=0)
        kept = (values == values).cumsum(axis=0) <= allowed
        return average_runs(np.where(kept, values, np.nan), self.starts).tied_means()

    def lopsided(self, counts: Array) -> Array:
        """Whether the means' noise differs between groups by a quarter, or by more than chance."""
        seen, noise = counts > 0, np.where(counts > 0, 1 / np.maximum(counts, 1), 0.0)
        members = [self.groups == k for k in range(self.groups.max() + 1)]
        sizes = np.array([seen[units].sum(axis=0) for units in members])
        means = np.array([noise[units].sum(axis=0) for units in members]) / sizes
        overall = noise.sum(axis=0) / sizes.sum(axis=0)
        variance = (seen * (noise - overall) ** 2).sum(axis=0) / sizes.sum(axis=0)
        spread = np.nansum(sizes * (means - overall) ** 2, axis=0)
        wide = np.fmax.reduce(means) > _UNEQUAL_NOISE * np.fmin.reduce(means)
        return np.asarray(wide | (spread > (len(sizes) + 2) * variance + 1e-20))

    def _cut(self, counts: Array) -> Array:
        classes = self.groups.max() + 1
        if self.paired:
            least = np.where(counts > 0, counts, counts.max()).reshape(-1, classes).min(axis=1)
            return np.asarray(np.minimum(counts, np.repeat(least, classes)))
        members = [np.flatnonzero((self.groups == k) & (counts > 0)) for k in range(classes)]
        members = [units[counts[units].argsort(kind="stable")] for units in members if len(units)]
        balanced = counts.copy()
        for units in members:
            shares = (np.arange(len(units)) + 0.5) / len(units)
            balanced[units] = np.min(
                [counts[other[(shares * len(other)).astype(int)]] for other in members], axis=0
            )
        return balanced
