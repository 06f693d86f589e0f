"""Add the columns that say much about the outcome and little about one another."""

from collections.abc import Sequence
from typing import Any, Self

from .._data.outcome import Reading
from .._kernels.jit import Array
from .._search.discrete import DiscreteData
from .._search.mrmr import add_by_mrmr
from .information import NOTHING_TESTABLE, InformationSelector


class MRMRSelector(InformationSelector):
    """Select by minimum redundancy and maximum relevance (Peng, Long and Ding 2005).

    Each step adds the column with the greatest mutual information with y, less its mean mutual
    information with the columns already chosen. Ties go to the earlier column.

    Parameters
    ----------
    k : int
        How many columns to keep; fewer if fewer are testable.
    bins : int, optional
        Numbers with more distinct values than this, in X or y, are cut into bins of about equal
        frequency that never split ties. By default 3 to 10, by the number of rows.
    categorical, outcome, n_jobs
        As in `screen`.

    Attributes
    ----------
    order_, scores_ : ndarray
        The columns in the order chosen, and the criterion of each at that step.
    relevance_ : ndarray
        Every column's mutual information with y in nats; NaN if it is untestable.
    support_ : boolean ndarray

    Examples
    --------
    >>> import numpy as np
    >>> from featsift import MRMRSelector
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> X = np.column_stack([a, 2 * a, b, noise])
    >>> MRMRSelector(2).fit(X, 2 * a + b > 0).order_
    array([0, 2])
    """

    def __init__(
        self,
        k: int,
        *,
        bins: int | None = None,
        categorical: Sequence[Any] | None = None,
        outcome: Reading = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.bins = bins
        self.categorical = categorical
        self.outcome = outcome
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Add columns one at a time."""
        self._keep(self._select(X, y, 2), NOTHING_TESTABLE)
        return self

    def _choose(self, data: DiscreteData) -> Array:
        self.order_, self.scores_ = add_by_mrmr(data, self.relevance_, self.k)
        return self.order_
