"""Selectors that pass over a column when others already say what it says."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._data.matrix import per_row, read_matrix
from .._data.missing_codes import refuse_undeclared_code
from .._data.outcome import Reading, read_outcome
from .._kernels.jit import Array
from .._search.discrete import MOST_LEVELS, Discrete
from .._search.redundancy import add_by_mrmr, drop_by_blankets, excess
from .._threads import Threads
from .base import Selector, check_count, refuse_survival, require_usable

_ROWS_PER_CELL = 5
_USUAL_POOL = 500
_LARGEST_POOL = 5000


class _ByInformation(Selector):
    """A subclass supplies `_choose`."""

    k: int
    bins: int | None
    categorical: Sequence[Any] | None
    outcome: Reading
    n_jobs: int | None

    def _choose(self, data: Discrete) -> Array:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, dimensions: int) -> Array:
        """The mask of the chosen columns. The largest tables cross `dimensions` variables."""
        check_count(self.k, "k")
        if self.bins is not None:
            check_count(self.bins, "bins", 2)
            if self.bins > MOST_LEVELS:
                raise ValueError(f"bins must be at most {MOST_LEVELS}, not {self.bins}.")
        refuse_survival(y)
        matrix = read_matrix(X, self.categorical)
        outcome = read_outcome(per_row(X, y, "y"), matrix.rows, self.outcome)
        filled = (len(outcome.values) / _ROWS_PER_CELL) ** (1 / dimensions)
        bins = int(self.bins or np.clip(filled + 1e-9, 3, 10))
        require_usable(matrix)
        refuse_undeclared_code(matrix)
        support = np.zeros(matrix.shape[1], bool)
        with Threads(self.n_jobs) as threads:
            data = Discrete(matrix, outcome, bins, threads)
            information, freedom = data.information(np.arange(len(support)), data.y)
            self.relevance_ = np.where(freedom > 0, information, np.nan)
            support[self._choose(data)] = True
        self._remember(X)
        return support


class MRMRSelector(_ByInformation):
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
        self._keep(self._fit(X, y, 2), "Every column is constant, or has too few rows.")
        return self

    def _choose(self, data: Discrete) -> Array:
        self.order_, self.scores_ = add_by_mrmr(data, self.relevance_, self.k)
        return self.order_


class MarkovBlanketSelector(_ByInformation):
    """Drop the columns that others make unnecessary (Koller and Sahami 1996).

    A column's blanket is the few remaining columns that, each alone, leave it least to say about
    y. Each step drops the column with the least mutual information with y given its blanket.
    Information is counted beyond chance (less df / 2n), so that many levels are no advantage.

    Parameters
    ----------
    k : int
        How many columns to keep; fewer if fewer are testable.
    blanket_size : int
        Columns in a blanket. Each one more needs several times the rows.
    candidates : int, optional
        Only this many columns, the most informative on their own, take part. The cost is
        quadratic in it. By default the greater of 500 and 2k; at most 5,000.
    bins, categorical, outcome, n_jobs
        As in `MRMRSelector`.

    Attributes
    ----------
    dropped_, losses_ : ndarray
        The candidates in the order dropped, and the nats that each added to its blanket.
    relevance_ : ndarray
        Every column's mutual information with y in nats; NaN if it is untestable.
    support_ : boolean ndarray

    Examples
    --------
    >>> import numpy as np
    >>> from featsift import MarkovBlanketSelector
    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> X = np.column_stack([a, 2 * a, b, noise])
    >>> MarkovBlanketSelector(2).fit(X, 2 * a + b > 0).get_support(indices=True)
    array([0, 2])
    """

    def __init__(
        self,
        k: int,
        *,
        blanket_size: int = 1,
        candidates: int | None = None,
        bins: int | None = None,
        categorical: Sequence[Any] | None = None,
        outcome: Reading = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.blanket_size = blanket_size
        self.candidates = candidates
        self.bins = bins
        self.categorical = categorical
        self.outcome = outcome
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Drop columns one at a time."""
        check_count(self.k, "k")
        check_count(self.blanket_size, "blanket_size")
        if self.candidates is not None:
            check_count(self.candidates, "candidates", self.k)
        if self._pool_size() > _LARGEST_POOL and np.shape(X)[1:] > (_LARGEST_POOL,):
            raise ValueError(
                f"Comparing all pairs of {self._pool_size():,} candidates would take too long. "
                f"Keep candidates (by default 2k) to {_LARGEST_POOL:,}, or use MRMRSelector."
            )
        support = self._fit(X, y, self.blanket_size + 2)
        self._keep(support, "Every column is constant, or has too few rows.")
        return self

    def _pool_size(self) -> int:
        return self.candidates or max(_USUAL_POOL, 2 * self.k)

    def _choose(self, data: Discrete) -> Array:
        pool = np.flatnonzero(~np.isnan(self.relevance_))
        if len(pool):
            pool = pool[np.argsort(-excess(data, pool), kind="stable")[: self._pool_size()]]
        self.dropped_, self.losses_ = drop_by_blankets(data, pool, self.k, self.blanket_size)
        return np.setdiff1d(pool, self.dropped_)
