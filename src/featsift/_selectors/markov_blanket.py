"""Drop the columns whose information others already hold."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._data.outcome import Reading
from .._kernels.jit import Array
from .._search.discrete import DiscreteData
from .._search.markov_blanket import corrected_information, drop_by_blankets
from .base import check_count
from .information import NOTHING_TESTABLE, InformationSelector

_DEFAULT_CANDIDATES = 500
_MAX_CANDIDATES = 5000  # each pair of them costs a table, and three matrices of pairs are held


class MarkovBlanketSelector(InformationSelector):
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
        count = self._candidate_count()
        if count > _MAX_CANDIDATES and np.shape(X)[1:] > (_MAX_CANDIDATES,):
            raise ValueError(
                f"Comparing all pairs of {count:,} candidates would take too long. "
                f"Keep candidates (by default 2k) to {_MAX_CANDIDATES:,}, or use MRMRSelector."
            )
        support = self._select(X, y, self.blanket_size + 2)
        self._keep(support, NOTHING_TESTABLE)
        return self

    def _candidate_count(self) -> int:
        return self.candidates or max(_DEFAULT_CANDIDATES, 2 * self.k)

    def _choose(self, data: DiscreteData) -> Array:
        candidates = np.flatnonzero(~np.isnan(self.relevance_))
        if len(candidates):
            ranking = np.argsort(-corrected_information(data, candidates), kind="stable")
            candidates = candidates[ranking[: self._candidate_count()]]
        self.dropped_, self.losses_ = drop_by_blankets(data, candidates, self.k, self.blanket_size)
        return np.setdiff1d(candidates, self.dropped_)
