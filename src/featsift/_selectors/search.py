"""What the wrapper searches share: reading their arguments, and keeping their path."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from .._data.frames import HARMLESS
from .._data.matrix import column_mask, per_row
from .._data.weights import read_weights
from .._kernels.jit import Array
from .._progress import Progress, reporting
from .._search.choice import cross_validated_objective, information_objective
from .._search.estimator import is_bare, native_levels, read_target
from .._search.evaluator import Evaluator
from .._search.folds import split_rows
from .._search.model_matrix import ModelMatrix, read_model_matrix
from .._search.models import LEAST_SQUARES, recognise
from .._search.objective import Objective, Scored, SearchSpace, Subset
from .._search.units import warn_of_units
from .._threads import Threads
from .._warnings import warn_caller
from .base import Selector, check_count

Criterion = Literal["cv", "aic", "bic", "ebic"]
SubsetSize = int | float | Literal["auto"]


class Strategy(NamedTuple):
    run: Callable[[Evaluator, SearchSpace], list[Scored]]  # gives the subsets that it accepted
    total: int | None = None  # how many it will score, if that is known ahead


class Step(NamedTuple):
    """A subset that a search accepted."""

    features: tuple[int, ...]  # positions in X
    score: float  # the mean of `fold_scores`; or the AIC or BIC, of which less is better
    fold_scores: Array


class Search(MetaEstimatorMixin, Selector):
    """A subclass supplies `_strategy`."""

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True, "sample_weight": UNUSED}

    estimator: Any
    n_features_to_select: SubsetSize
    max_features: int | None
    criterion: Criterion
    cv: Any
    scoring: Any
    fixed_features: Any
    feature_groups: Any
    n_jobs: int | None
    progress: Progress

    def _strategy(self, objective: Objective, space: SearchSpace) -> Strategy:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Search. `groups` steers the splitting, and `sample_weight` weighs each row in the fits
        and the scores. Other arguments go to the estimator's `fit`.
        """
        if self.criterion not in get_args(Criterion):
            raise ValueError(
                f"criterion must be 'cv', 'aic', 'bic' or 'ebic', not {self.criterion!r}."
            )
        if fit_params and get_config()["enable_metadata_routing"]:
            fit_params = process_routing(self, "fit", **fit_params).estimator.fit
        matrix = read_model_matrix(
            X,
            self.feature_groups,
            is_bare(self.estimator),
            native_levels(self.estimator),
            reads_names=isinstance(recognise(self.estimator), str),
        )
        y, groups = per_row(X, y, "y"), per_row(X, groups, "groups")
        y = read_target(y, matrix.rows, self.estimator)
        weights = read_weights(per_row(X, sample_weight, "sample_weight"), matrix.rows)
        fixed = self._fixed(matrix)
        with Threads(self.n_jobs, threaded_blas=True) as threads:
            objective = self._objective(matrix, y, groups, weights, fit_params, fixed, threads)
            space = self._space(matrix, fixed, objective)
            strategy = self._strategy(objective, space)
            with reporting(
                self.progress, strategy.total, "subsets", lambda: objective.why_refitting
            ) as advance:
                path = strategy.run(Evaluator(objective, advance), space)
        if objective.failure:
            message = f"Some subsets were skipped because they failed with {objective.failure}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)
        if objective.name == LEAST_SQUARES.name and y is not None:
            warn_of_units(self.estimator, matrix, y, path[-1].subset)
        self._record(path, matrix, objective)
        self._remember(X)
        support = np.zeros(len(matrix.names), bool)
        support[list(self.path_[-1].features)] = True
        self._keep(support, "None improves on the intercept alone.")
        return self

    def _objective(
        self,
        matrix: ModelMatrix,
        y: Array | None,
        groups: Any,
        weights: Array | None,
        fit_params: dict[str, Any],
        fixed: Subset,
        threads: Threads,
    ) -> Objective:
        if self.criterion == "cv":
            classify = is_classifier(self.estimator) and y is not None and y.ndim == 1
            folds = split_rows(self.cv, matrix.rows, y, groups, classify, weights)
            return cross_validated_objective(
                self.estimator,
                matrix,
                y,
                folds,
                self.scoring,
                fit_params,
                self.n_jobs,
                threads,
                weights,
            )
        if self.scoring is not None or fit_params:
            given = next(iter(fit_params), "scoring")
            raise ValueError(f"criterion={self.criterion!r} cannot use {given}. Leave it out.")
        return information_objective(
            self.criterion, self.estimator, matrix, y, fixed, threads, weights
        )

    def _fixed(self, matrix: ModelMatrix) -> Subset:
        is_fixed, usable = np.zeros(len(matrix), bool), matrix.sizes > 0
        if self.fixed_features is not None:
            features = column_mask(self.fixed_features, matrix.names, "fixed_features")
            is_fixed[matrix.terms[features]] = True
        if (is_fixed & ~usable).any() or not usable.any():
            skipped = _listed(matrix, matrix.skipped)
            raise ValueError(f"The search cannot use these columns: {skipped}.")
        if unreadable := {j: why for j, why in matrix.skipped.items() if why not in HARMLESS}:
            warn_caller(f"The search skips these columns: {_listed(matrix, unreadable)}.")
        return tuple(np.flatnonzero(is_fixed).tolist())

    def _space(self, matrix: ModelMatrix, fixed: Subset, objective: Objective) -> SearchSpace:
        min_size, max_size = self._size_limits(matrix, len(fixed), objective.scores_empty)
        free = np.setdiff1d(np.flatnonzero(matrix.varies), fixed, assume_unique=True)
        if not (available := len(fixed) + len(free)):
            raise ValueError("Every column of X is constant, so there is nothing to search.")
        if available < min_size:
            warn_caller(
                f"The search keeps {available} feature(s), not {min_size}, as the others are "
                "constant. To keep a constant, list it in fixed_features."
            )
        return SearchSpace(fixed, free, min(min_size, available), min(max_size, available))

    def _size_limits(self, matrix: ModelMatrix, fixed: int, may_be_empty: bool) -> tuple[int, int]:
        """The least and the most terms that the arguments allow."""
        size, usable, least = self.n_features_to_select, int((matrix.sizes > 0).sum()), fixed or 1
        most = usable
        if self.max_features is not None:
            check_count(self.max_features, "max_features", least)
            most = min(usable, self.max_features)
        if size == "auto":
            return fixed if may_be_empty else least, most
        if isinstance(size, Real) and not isinstance(size, Integral) and 0 < size <= 1:
            size = max(int(usable * size), 1)
        if not (isinstance(size, Integral) and least <= int(size) <= most):
            raise ValueError(
                f"n_features_to_select must be 'auto', a fraction, or an integer from {least} to "
                f"{most}, not {size!r}. X has {len(matrix)} feature(s) or groups, of which {fixed} "
                "are fixed."
            )
        return int(size), int(size)

    def _record(self, path: list[Scored], matrix: ModelMatrix, objective: Objective) -> None:
        earlier = [scored for scored in path[:-1] if scored.subset and np.isfinite(scored.score)]
        self.path_ = [
            Step(tuple(matrix.features(scored.subset).tolist()), scored.score, scored.fold_scores)
            for scored in map(objective.reported, [*earlier, path[-1]])
        ]
        self.objective_, self.score_ = objective.name, self.path_[-1].score
        self.n_features_to_select_ = len(self.path_[-1].features)

    def get_metadata_routing(self) -> MetadataRouter:
        """Ask for `groups`, and for whatever the estimator's `fit` asks for."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="fit_transform", callee="fit")  # how a pipeline calls it
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.target_tags.required = inner.target_tags.required
        tags.input_tags.sparse = inner.input_tags.sparse
        return tags


def check_tol(tol: Any, may_lose: bool = False) -> None:
    least = -np.inf if may_lose else 0
    if tol is not None and not (isinstance(tol, Real) and float(tol) >= least):
        raise ValueError(f"tol must be a number, negative only in a backward search, not {tol!r}.")


def _listed(matrix: ModelMatrix, reasons: dict[int, str]) -> str:
    return "; ".join(f"{matrix.names[j]!r} {why}" for j, why in reasons.items())
