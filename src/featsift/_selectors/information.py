"""What the selectors by mutual information share: reading X and y as levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.matrix import per_row, read_matrix
from .._data.missing_codes import refuse_undeclared_code
from .._data.outcome import Reading, read_outcome
from .._kernels.jit import Array
from .._search.discrete import MAX_BINS, DiscreteData
from .._threads import Threads
from .base import Selector, check_count, refuse_survival, require_usable

_ROWS_PER_CELL = 5  # the usual least count at which a table's statistic is trusted
_FEWEST_BINS, _MOST_BINS = 3, 10
NOTHING_TESTABLE = "Every column is constant, or has too few rows."


class InformationSelector(Selector):
    """A subclass supplies `_choose`."""

    k: int
    bins: int | None
    categorical: Sequence[Any] | None
    outcome: Reading
    n_jobs: int | None

    def _choose(self, data: DiscreteData) -> Array:
        raise NotImplementedError

    def _select(self, X: Any, y: Any, dimensions: int) -> Array:
        """The mask of the chosen columns. The largest tables cross `dimensions` variables."""
        check_count(self.k, "k")
        if self.bins is not None:
            check_count(self.bins, "bins", 2)
            if self.bins > MAX_BINS:
                raise ValueError(f"bins must be at most {MAX_BINS}, not {self.bins}.")
        refuse_survival(y)
        matrix = read_matrix(X, self.categorical)
        outcome = read_outcome(per_row(X, y, "y"), matrix.rows, self.outcome)
        affordable = (len(outcome.values) / _ROWS_PER_CELL) ** (1 / dimensions)
        bins = int(self.bins or np.clip(affordable + 1e-9, _FEWEST_BINS, _MOST_BINS))
        require_usable(matrix)
        refuse_undeclared_code(matrix)
        support = np.zeros(matrix.shape[1], bool)
        with Threads(self.n_jobs) as threads:
            data = DiscreteData(matrix, outcome, bins, threads)
            relevance = data.information(np.arange(len(support)), data.y)
            self.relevance_ = np.where(relevance.df > 0, relevance.nats, np.nan)
            support[self._choose(data)] = True
        self._remember(X)
        return support
