"""Search all subsets."""

from functools import partial
from typing import Any

from .._progress import Progress
from .._search.branch_and_bound import branch_and_bound, can_bound
from .._search.exhaustive import best_subsets, count_subsets, refuse_beyond
from .._search.objective import Objective, SearchSpace
from .base import check_count
from .search import Criterion, Search, Strategy, SubsetSize


class ExhaustiveSelector(Search):
    """Find the best of all subsets. Ties go to the smaller subset.

    Least squares under AIC, BIC or extended BIC uses branch and bound, if X has at most 400 columns
    and more rows than columns. Any other job scores every subset.

    Parameters
    ----------
    max_subsets : int, optional
        A larger job is refused at once. By default 10,000,000, or 100,000 if it must refit. Branch
        and bound cannot count ahead, so it gives up after so many; by default a few seconds' work.
    estimator, n_features_to_select, max_features, criterion, cv, scoring
        As in `SequentialSelector`.
    fixed_features, feature_groups, n_jobs, progress
        As in `SequentialSelector`, whose attributes it has too. `path_` lists each new best.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from featsift import ExhaustiveSelector
    >>> selector = ExhaustiveSelector(LinearRegression(), criterion="bic")
    >>> selector.fit(*load_diabetes(return_X_y=True)).get_support(indices=True)
    array([1, 2, 3, 6, 8])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        max_subsets: int | None = None,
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
        self.max_subsets = max_subsets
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
        if self.max_subsets is not None:
            check_count(self.max_subsets, "max_subsets")
        if can_bound(objective, space):
            return Strategy(partial(branch_and_bound, limit=self.max_subsets))
        total = count_subsets(space)
        refuse_beyond(total, self.max_subsets or objective.max_subsets(space))
        return Strategy(best_subsets, total)
