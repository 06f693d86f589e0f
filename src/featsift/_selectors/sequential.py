"""Add or drop one feature at a time."""

from functools import partial
from typing import Any, Literal

from .._progress import Progress
from .._search.objective import Objective, SearchSpace
from .._search.sequential import count_candidates, to_size, while_improving
from .search import Criterion, Search, Strategy, SubsetSize, check_tol


class SequentialSelector(Search):
    """Greedy forward, backward or floating search for the columns that make a model best.

    Ties go to the lower index. The search's own score is optimistic; `nested_cv` gives a fair one.

    Parameters
    ----------
    estimator : scikit-learn estimator
    direction : {"forward", "backward"}
    floating : bool
        Whether the search may also step against its direction.
    tol : float, optional
        With ``n_features_to_select="auto"``, the least gain that a move must bring. A backward
        search may be allowed a loss, by a negative value. By default a feature is kept if it gains
        more than the best useless candidate would; with 0, if it gains anything.
    n_features_to_select : "auto", int or float
        A number or a fraction, which counts fixed features, and a group as one.
        "auto" stops when no move is worth making; see `tol`.
    max_features : int, optional
        The most features that "auto" may keep.
    criterion : {"cv", "aic", "bic", "ebic"}
        The last three fit a `LinearRegression` or an unpenalised `LogisticRegression` to all rows.
    cv : int, splitter or list of splits
        Split once, and reused for every subset.
    scoring : str or callable, optional
        By default the Brier score for a classifier with probabilities, else the estimator's own.
    fixed_features : sequence, optional
        Names or indices of columns that every subset holds.
    feature_groups : sequence of sequences, optional
        Columns that move together. The others move alone.
    n_jobs : int, optional
        Threads for the fast objectives, and joblib workers for refits.
    progress : bool or callable, optional
        As in `screen`. It counts subsets; their total is None where it is not known ahead.

    Attributes
    ----------
    path_ : list of named tuples
        `features`, `score` and `fold_scores` of each accepted subset. The last is the selection.
    score_ : float
    objective_ : str
        "refit", or the name of the fast objective that ran.
    support_ : boolean ndarray
    n_features_to_select_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from featsift import SequentialSelector
    >>> selector = SequentialSelector(LinearRegression(), n_features_to_select=3)
    >>> selector.fit(*load_diabetes(return_X_y=True)).get_support(indices=True)
    array([2, 3, 8])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        direction: Literal["forward", "backward"] = "forward",
        floating: bool = False,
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
        self.direction = direction
        self.floating = floating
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
        forward, tol = self.direction == "forward", self.tol
        if self.direction not in ("forward", "backward"):
            raise ValueError(
                f"direction must be 'forward' or 'backward', not {self.direction!r}. "
                "floating=True moves both ways."
            )
        check_tol(tol, may_lose=not forward)
        if self.n_features_to_select == "auto":
            return Strategy(
                partial(while_improving, forward=forward, floating=self.floating, tol=tol)
            )
        total = None if self.floating else count_candidates(space, forward)
        return Strategy(partial(to_size, forward=forward, floating=self.floating), total)
