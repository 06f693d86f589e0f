"""Average each subject's rows.

A mean of more rows varies less and is less skewed. If a column has more values per subject in one
class, every test would take that for an effect. So it also gets *evened* means, of each subject's
first values, cut down until the classes have one distribution of counts.
"""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array


@np.errstate(all="ignore")
def average_runs(values: Array, starts: Array) -> tuple[Array, Array, Array]:
    """The mean of each run of rows, without NaN; its count; and whether the run's values differ."""
    values = values.astype(np.float64)
    present = values == values
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    counts = np.add.reduceat(present, starts, dtype=np.intp)
    means = np.add.reduceat(np.where(present, values, 0), starts) / counts
    return np.where(low < high, means, low), counts, low < high


class Subjects(NamedTuple):
    """A *unit* is a run of rows of one subject and class."""

    starts: Array
    groups: Array  # each unit's class, or its quarter of a numeric outcome
    paired: bool  # whether every subject has a unit in every class, in order

    def evened(self, values: Array, counts: Array) -> Array | None:
        """The evened means, or None if no column needs them."""
        used, known = counts.copy(), dict[bytes, Array]()
        for j in np.flatnonzero(self._lopsided(counts)):
            key = counts[:, j].tobytes()
            used[:, j] = known[key] = known[key] if key in known else self._cut(counts[:, j])
        if (used == counts).all():
            return None
        sizes = np.diff(self.starts, append=len(values))
        allowed = np.repeat(counts.cumsum(axis=0) - counts + used, sizes, axis=0)
        kept = (values == values).cumsum(axis=0) <= allowed
        return average_runs(np.where(kept, values, np.nan), self.starts)[0]

    def _lopsided(self, counts: Array) -> Array:
        """Whether the means' noise differs between groups by a quarter, or by more than chance."""
        seen, noise = counts > 0, np.where(counts > 0, 1 / np.maximum(counts, 1), 0.0)
        members = [self.groups == k for k in range(self.groups.max() + 1)]
        sizes = np.array([seen[own].sum(axis=0) for own in members])
        means = np.array([noise[own].sum(axis=0) for own in members]) / sizes
        overall = noise.sum(axis=0) / sizes.sum(axis=0)
        variance = (seen * (noise - overall) ** 2).sum(axis=0) / sizes.sum(axis=0)
        spread = np.nansum(sizes * (means - overall) ** 2, axis=0)
        wide = np.fmax.reduce(means) > 1.25 * np.fmin.reduce(means)
        return np.asarray(wide | (spread > (len(sizes) + 2) * variance + 1e-20))

    def _cut(self, counts: Array) -> Array:
        classes = self.groups.max() + 1
        if self.paired:
            least = np.where(counts > 0, counts, counts.max()).reshape(-1, classes).min(axis=1)
            return np.asarray(np.minimum(counts, np.repeat(least, classes)))
        members = [np.flatnonzero((self.groups == k) & (counts > 0)) for k in range(classes)]
        members = [own[counts[own].argsort(kind="stable")] for own in members if len(own)]
        even = counts.copy()
        for own in members:
            shares = (np.arange(len(own)) + 0.5) / len(own)
            even[own] = np.min(
                [counts[other[(shares * len(other)).astype(int)]] for other in members], axis=0
            )
        return even
