"""Let cross-validation say how many of a screening's best columns to keep."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import get_tags

from .._data.bed import is_bed
from .._data.frames import is_frame, take_columns, take_rows
from .._data.labels import as_array
from .._data.matrix import is_annotated, per_row, read_matrix
from .._data.outcome import Reading
from .._data.sources import in_memory
from .._data.survival import is_survival
from .._data.weights import read_weights
from .._kernels.jit import Array
from .._screening.choice import StatisticLike
from .._screening.result import Screening
from .._screening.screen import screen
from .._search.estimator import is_bare, load_features, read_target
from .._search.folds import Folds, merge_groups, split_rows
from .._search.refit import FIT_FAILURES, describe_failure
from .._search.scoring import read_scoring
from .._search.weighting import (
    check_weighted,
    fit_weighted,
    score_weighted,
    scores_weights,
    weights_of,
)
from .base import Selector, check_count
from .encoder import encoder_for
from .repeats import repeated_rows

_DEFAULT_KS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
_TIE = 1e-12  # mean scores this close, relatively, differ by rounding


class FilterSelectorCV(MetaEstimatorMixin, Selector):
    """Keep as many of the best-ranked columns as serve an estimator best.

    The columns are screened once on each fold's training rows, whatever the number of `ks`, and
    once on all rows. Of sizes with the same mean score, the smallest wins.

    Parameters
    ----------
    estimator : estimator
        A bare one gets categories one-hot coded and missing values filled with the training means,
        unless it takes them as they are. A pipeline that preprocesses gets the columns unchanged.
    statistic : str, Statistic or mapping
        As in `screen`.
    ks : sequence of int, optional
        The sizes to try; by default 1, 2, 3, 5, 10, 20, 50 and so on to 1,000. Those beyond the
        number of testable columns count as that number.
    cv : int, splitter or list of splits
    scoring : str or callable, optional
        By default the Brier score for a classifier with probabilities, else the estimator's own.
    outcome : {"auto", "classes", "numeric"}
        By default a classifier's y is classes and a regressor's is numeric.
    categorical, positive, n_jobs
        As in `screen`. They concern the screening alone.

    Attributes
    ----------
    k_ : int
    ks_ : ndarray
        The sizes that were tried, ascending.
    fold_scores_ : ndarray of shape (sizes, folds)
    score_ : float
        The best mean score. Being the best of several, it is optimistic.
    screening_ : Screening
        Of all rows that have any weight, each counted once.
    ranking_ : ndarray
        The testable columns, best first, given any weights. The first `k_` are kept.
    support_ : boolean ndarray

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LinearRegression
    >>> from featsift import FilterSelectorCV
    >>> X = np.random.default_rng(0).normal(size=(200, 1000))
    >>> selector = FilterSelectorCV(LinearRegression()).fit(X, X[:, 4] + X[:, 7])
    >>> selector.k_, selector.get_support(indices=True)
    (2, array([4, 7]))
    """

    __metadata_request__fit: ClassVar = {
        "groups": True,
        "strata": True,
        "subjects": True,
        "covariates": True,
        "sample_weight": True,
    }

    def __init__(
        self,
        estimator: Any,
        statistic: StatisticLike = "auto",
        *,
        ks: Sequence[int] | None = None,
        cv: Any = 5,
        scoring: Any = None,
        categorical: Sequence[Any] | None = None,
        outcome: Reading = "auto",
        positive: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.statistic = statistic
        self.ks = ks
        self.cv = cv
        self.scoring = scoring
        self.categorical = categorical
        self.outcome = outcome
        self.positive = positive
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        strata: Any = None,
        subjects: Any = None,
        covariates: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """`groups` and `subjects` steer the splitting; `strata`, `subjects` and `covariates` go to
        `screen`. A row's `sample_weight` counts as so many copies of it in the ranking, the fits
        and the scores.
        """
        ks, rows, y = self._sizes(), read_matrix(X, self.categorical).rows, per_row(X, y, "y")
        target = read_target(y, rows, self.estimator, self.outcome)
        if target is None or target.ndim != 1:
            raise ValueError("This requires y to be passed, with one value for each row.")
        scoring = read_scoring(self.scoring, self.estimator, target)
        split_groups = merge_groups(
            per_row(X, groups, "groups"), per_row(X, subjects, "subjects"), rows
        )
        weights = read_weights(per_row(X, sample_weight, "sample_weight"), rows)
        if weights is not None:
            check_weighted(self.estimator, scoring.scorer)
        classify = is_classifier(self.estimator)
        folds = split_rows(self.cv, rows, target, split_groups, classify, weights)
        given = {"strata": strata, "subjects": subjects, "covariates": covariates}
        design = {name: per_row(X, v, name) for name, v in given.items() if v is not None}
        options: dict[str, Any] = {"categorical": self.categorical, "n_jobs": self.n_jobs}
        reading = self._reading(y)
        screening = screen(
            X, y, self.statistic, outcome=reading, positive=self.positive, **options, **design
        )
        if not is_survival(y):
            options["outcome"] = "numeric" if screening.classes is None else "classes"
        options["positive"] = (
            screening.classes[1] if screening.classes and len(screening.classes) == 2 else None
        )
        if weights is not None and not weights.all():
            counted = np.ma.array(target, mask=weights == 0)
            screening = screen(X, counted, self.statistic, **options, **design)
        self.screening_ = screening
        rank = partial(self._rank, X, target, weights, design, options)
        self.ranking_ = ranked = _ranked(screening) if weights is None else rank(np.arange(rows))
        self.ks_ = np.unique(np.minimum(ks, len(ranked)))
        self.fold_scores_ = np.full((len(self.ks_), len(folds)), np.nan)
        self.k_, self.score_ = 0, np.nan
        if len(ranked):
            failure = self._try_sizes(X, target, weights, folds, scoring.scorer, rank)
            self._pick(failure, scoring.resolution)
        self._remember(X)
        self._keep(np.isin(np.arange(len(screening)), ranked[: self.k_]), "No column is testable.")
        return self

    def _sizes(self) -> Array:
        ks = _DEFAULT_KS if self.ks is None else self.ks
        if not np.iterable(ks) or not (sizes := list(ks)):
            raise ValueError(f"ks must list the sizes to try, such as [5, 10, 20], not {ks!r}.")
        for k in sizes:
            check_count(k, "Each of ks")
        return np.array(sizes)

    def _reading(self, y: Any) -> Reading:
        if is_survival(y):
            return "auto"
        if self.outcome != "auto":
            return self.outcome
        if is_classifier(self.estimator):
            return "classes"
        return "numeric" if is_regressor(self.estimator) else "auto"

    def _rank(
        self,
        X: Any,
        y: Array,
        weights: Array | None,
        design: dict[str, Any],
        options: dict[str, Any],
        train: Array,
    ) -> Array:
        """The columns that are testable on the training rows, best first."""
        training = np.isin(np.arange(len(y)), train)
        if weights is None:  # screening drops rows without an outcome, which spares a copy of X
            masked = np.ma.array(y, mask=~training)
            return _ranked(screen(X, masked, self.statistic, **options, **design))
        X, names = load_features(X)
        X, points = X.tocsr() if issparse(X) else X, np.zeros(X.shape[1], np.intp)
        for rows in repeated_rows(weights * training, _width(X)):
            given = options | {name: take_rows(value, rows) for name, value in design.items()}
            ranked = _ranked(
                screen(take_rows(X, rows), y[rows], self.statistic, feature_names=names, **given)
            )
            points[ranked] += len(points) - np.arange(len(ranked))
        points[np.isnan(self.screening_.statistic)] = 0  # copies make an identifier look a category
        return np.argsort(-points, kind="stable")[: np.count_nonzero(points)]

    def _try_sizes(
        self,
        X: Any,
        y: Array,
        weights: Array | None,
        folds: Folds,
        scorer: Any,
        rank: Callable[[Array], Array],
    ) -> str:
        """Fill in `fold_scores_`, and say what went wrong first."""
        failure = ""
        for f, (train, test) in enumerate(folds):
            ranked = rank(train)[: self.ks_[-1]]
            if not len(ranked):
                raise ValueError("No column is testable on a fold's training rows. Use more rows.")
            train_weights = weights_of(weights, train)
            test_weights = weights_of(weights, test) if scores_weights(scorer) else None
            inputs = self._inputs(X, ranked, train, test, train_weights)
            for place, (X_train, X_test) in enumerate(inputs):
                try:
                    model = fit_weighted(clone(self.estimator), X_train, y[train], train_weights)
                    score = score_weighted(scorer, model, X_test, y[test], test_weights)
                    self.fold_scores_[place, f] = score
                except FIT_FAILURES as error:
                    failure = failure or describe_failure(error)
        return failure

    def _inputs(
        self, X: Any, ranked: Array, train: Array, test: Array, weights: Array | None
    ) -> Iterator[tuple[Any, Any]]:
        """The training and test rows for each size, with the columns in X's order."""
        part, ranks = _load_columns(X, np.sort(ranked)), ranked.argsort()
        if issparse(part) and not get_tags(self.estimator).input_tags.sparse:
            part = part.toarray()
        X_train, X_test = take_rows(part, train), take_rows(part, test)
        if is_bare(self.estimator):
            encoder = encoder_for(self.estimator)
            X_train = encoder.fit_transform(X_train, sample_weight=weights)
            X_test = encoder.transform(X_test)
            ranks = ranks[encoder.source_columns_]
        for k in self.ks_:
            columns = np.flatnonzero(ranks < k)
            yield _load_columns(X_train, columns), _load_columns(X_test, columns)

    def _pick(self, failure: str, resolution: float) -> None:
        means = self.fold_scores_.mean(axis=1)
        if np.isnan(means).all():
            raise ValueError(
                f"No size could be scored. Fitting or scoring failed with {failure}"
                if failure
                else "The scorer returned NaN for every size. Use larger folds or another scoring."
            )
        if failure:
            message = f"Some sizes were skipped because they failed with {failure}"
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        place = np.isclose(means, np.nanmax(means), rtol=_TIE, atol=resolution).argmax()
        self.k_, self.score_ = int(self.ks_[place]), float(means[place])


def _ranked(result: Screening) -> Array:
    """The testable columns, best first."""
    return np.asarray(result.ranking[~np.isnan(result.statistic[result.ranking])])


def _width(X: Any) -> int:
    """The values that a row holds in memory."""
    return int(X.nnz // X.shape[0] if issparse(X) else X.shape[1])


def _load_columns(X: Any, columns: Array) -> Any:
    """Of a matrix on disk, only these are read."""
    if is_frame(X) or is_bed(X):
        return take_columns(X, columns)
    X = X.X if is_annotated(X) else X if hasattr(X, "shape") else as_array(X)
    part = in_memory((X.tocsr() if issparse(X) and X.format != "csc" else X)[:, columns])
    return part.tocsr() if issparse(part) else part
