"""How the rows hang together: strata, covariates and subjects."""

from dataclasses import dataclass

import numpy as np

from .._kernels.jit import Array
from .._lazy import lazy
from .subjects import Subjects

ROWS_PER_STRATUM = 10  # with fewer on average, strata count as small


class UntestableDesign(ValueError):
    """The design leaves nothing of this outcome to test."""


@dataclass(frozen=True, eq=False)
class Design:
    """Rows are sorted by stratum. Without strata, they all form one.

    Attributes
    ----------
    starts : ndarray
        Stratum s has the rows ``starts[s]:starts[s + 1]``.
    covariates : ndarray of shape (rows, terms), optional
    subjects : Subjects, optional
        Which runs of X's rows are averaged into each row here.
    """

    starts: Array
    covariates: Array | None = None
    subjects: Subjects | None = None

    @classmethod
    def of(
        cls, strata: Array, covariates: Array | None = None, subjects: Subjects | None = None
    ) -> "Design":
        """From each row's stratum, in any ascending codes."""
        opens = np.flatnonzero(strata[1:] != strata[:-1]) + 1
        return cls(np.concatenate([[0], opens, [len(strata)]]), covariates, subjects)

    @property
    def strata(self) -> int:
        return len(self.starts) - 1

    @property
    def plain(self) -> bool:
        """Whether any row may be compared with any other."""
        return len(self.starts) == 2 and self.covariates is None

    @property
    def small_strata(self) -> bool:
        """Whether a model cannot afford an intercept, or a variance, for each stratum."""
        return bool(self.strata > 1 and self.starts[-1] < ROWS_PER_STRATUM * self.strata)

    @lazy
    def sizes(self) -> Array:
        return np.diff(self.starts)

    @lazy
    def codes(self) -> Array:
        """Each row's stratum."""
        return np.repeat(np.arange(self.strata), self.sizes)

    def take(self, rows: Array) -> "Design":
        """Of some rows, which keep their strata in order."""
        covariates = None if self.covariates is None else self.covariates[rows]
        if self.strata == 1:
            return Design(np.array([0, len(rows)]), covariates)
        return Design.of(self.codes[rows], covariates)

    def on_rows(self, rows: Array) -> "Design":
        """The strata alone, on some ascending rows. Unlike `take` it keeps those left empty."""
        return Design(rows.searchsorted(self.starts))

    def totals(self, values: Array) -> Array:
        """Sums over each stratum's rows."""
        if self.strata == 1:  # several times as fast
            return np.asarray(values.sum(axis=0, dtype=np.float64, keepdims=True))
        return np.asarray(np.add.reduceat(values, self.starts[:-1], dtype=np.float64))

    def expand(self, values: Array) -> Array:
        """Each stratum's values for each of its rows, or in a shape that broadcasts so."""
        return values if self.strata == 1 else np.repeat(values, self.sizes, axis=0)

    def centre(self, values: Array, weights: Array | None = None) -> Array:
        """Columns less their means within strata, in float64. NaN is skipped and stays NaN."""
        shifted = np.subtract(values, self.expand(values[self.starts[:-1]]), dtype=np.float64)
        if weights is None or (weights == 1).all():
            totals = self.totals(shifted)
        elif self.strata == 1:
            totals = np.einsum("i,i...->...", weights, shifted)[None]
        else:
            totals = self.totals((shifted.T * weights).T)
        sizes = self.sizes if weights is None else np.maximum(self.totals(weights), 1e-300)
        if not np.isnan(totals).any():
            shifted -= self.expand((totals.T / sizes).T)
            return np.asarray(shifted)
        values = values - self.expand(np.fmax.reduceat(values, self.starts[:-1], dtype=np.float64))
        present = values == values
        filled, counts = np.where(present, values, 0), present
        if weights is not None:
            filled, counts = filled * weights[:, None], present * weights[:, None]
        values -= self.expand(self.totals(filled) / np.maximum(self.totals(counts), 1e-300))
        return np.asarray(values)


def stratified(design: Design | None) -> Design | None:
    """The design, if it has strata."""
    return None if design is None or design.strata == 1 else design
