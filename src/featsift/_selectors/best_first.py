"""Search from the best subset found so far, wherever it lies."""

from functools import partial
from typing import Any

from .._progress import Progress
from .._search.best_first import best_first
from .._search.objective import Objective, SearchSpace
from .base import check_count
from .search import Criterion, Search, Strategy, SubsetSize, check_tol


class BestFirstSelector(Search):
    """Best-first search (Kohavi and John 1997), which can go back to an earlier subset.

    Parameters
    ----------
    patience : int
        Stop after this many expansions in a row have found no better subset.
    tol : float, optional
        With ``n_features_to_select="auto"``, the least gain that a feature must bring. By default
        that is what the best useless candidate would gain.
    estimator, n_features_to_select, max_features, criterion, cv, scoring
        As in `SequentialSelector`.
    fixed_features, feature_groups, n_jobs, progress
        As in `SequentialSelector`, whose attributes it has too. `path_` lists each new best.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from featsift import BestFirstSelector
    >>> selector = BestFirstSelector(LinearRegression(), criterion="bic")
    >>> selector.fit(*load_diabetes(return_X_y=True)).get_support(indices=True)
    array([1, 2, 3, 6, 8])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        patience: int = 5,
        tol: float | None = None,
        n_features_to_select: SubsetSize = "auto",
        max_features: int | None = None,
        criterion: Criterion = "cv",
        cv: Any = 5,
        scoring: Any = None,
        fixed_features: Any = None,
        feature_groups: Any = None,
        n_jobs: int | None = None,
        progress: Progress = None,
    ) -> None:
        self.estimator = estimator
        self.patience = patience
        self.tol = tol
        self.n_features_to_select = n_features_to_select
        self.max_features = max_features
        self.criterion = criterion
        self.cv = cv
        self.scoring = scoring
        self.fixed_features = fixed_features
        self.feature_groups = feature_groups
        self.n_jobs = n_jobs
        self.progress = progress

    def _strategy(self, objective: Objective, space: SearchSpace) -> Strategy:
        check_count(self.patience, "patience")
        check_tol(self.tol)
        return Strategy(partial(best_first, patience=self.patience, tol=self.tol))
