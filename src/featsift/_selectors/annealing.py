"""Search by a random walk over subsets."""

from functools import partial
from typing import Any

from .._data.seeds import read_seed
from .._progress import Progress
from .._search.annealing import anneal
from .._search.objective import Objective, SearchSpace
from .base import check_count
from .search import Criterion, Search, Strategy, SubsetSize, check_tol


class AnnealingSelector(Search):
    """Simulated annealing: a random walk over subsets that accepts losses less and less often.

    Parameters
    ----------
    n_iter : int
        Steps, each of which scores up to 16 subsets.
    random_state : int or NumPy generator, optional
        The seed that was used is kept in `seed_`.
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
    >>> from featsift import AnnealingSelector
    >>> selector = AnnealingSelector(LinearRegression(), n_features_to_select=2, random_state=0)
    >>> selector.fit(*load_diabetes(return_X_y=True)).get_support(indices=True)
    array([2, 8])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_iter: int = 300,
        random_state: Any = None,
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
        self.n_iter = n_iter
        self.random_state = random_state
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
        check_count(self.n_iter, "n_iter")
        self.seed_ = read_seed(self.random_state)
        check_tol(self.tol)
        return Strategy(partial(anneal, steps=self.n_iter, seed=self.seed_, tol=self.tol))
