"""What the wrapper searches share: reading their arguments, and keeping their path."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._data.frames import HARMLESS
from .._data.matrix import column_mask, per_row
from .._kernels.jit import Array
from .._progress import Progress, reporting
from .._search.choice import cross_validation, information
from .._search.estimator import is_bare, read_target
from .._search.folds import split_rows
from .._search.model_matrix import ModelMatrix, read_model_matrix
from .._search.models import LEAST_SQUARES
from .._search.objective import Objective, Scored, Space
from .._search.units import warn_of_units
from .._threads import Threads
from .._warnings import warn_caller
from .base import Selector, check_count

Plan = tuple[Callable[[], list[Scored]], int | None]  # a search, and the subsets it will score


class Step(NamedTuple):
    """A subset that a search accepted."""

    features: tuple[int, ...]  # positions in X
    score: float  # the mean of `fold_scores`; or the AIC or BIC, of which less is better
    fold_scores: Array


class Search(MetaEstimatorMixin, Selector):
    """A subclass supplies `_plan`."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    estimator: Any
    n_features_to_select: int | float | str
    max_features: int | None
    criterion: str
    cv: Any
    scoring: Any
    fixed_features: Any
    feature_groups: Any
    n_jobs: int | None
    progress: Progress

    def _plan(self, objective: Objective, space: Space) -> Plan:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, groups: Any = None, **fit_params: Any) -> Self:
        """Search. `groups` steers the splitting; other arguments go to the estimator's `fit`."""
        if self.criterion not in ("cv", "aic", "bic"):
            raise ValueError(f"criterion must be 'cv', 'aic' or 'bic', not {self.criterion!r}.")
        if fit_params and get_config()["enable_metadata_routing"]:
            fit_params = process_routing(self, "fit", **fit_params).estimator.fit
        matrix = read_model_matrix(X, self.feature_groups, is_bare(self.estimator))
        y, groups = per_row(X, y, "y"), per_row(X, groups, "groups")
        rows, refit = matrix.values.shape[0], None
        y = read_target(y, rows, self.estimator)
        with Threads(self.n_jobs) as threads:
            if self.criterion == "cv":
                classify = is_classifier(self.estimator) and y is not None and y.ndim == 1
                folds = split_rows(self.cv, rows, y, groups, classify)
                objective, refit = cross_validation(
                    self.estimator, matrix, y, folds, self.scoring, fit_params, self.n_jobs, threads
                )
            elif self.scoring is not None or fit_params:
                given = next(iter(fit_params), "scoring")
                raise ValueError(f"criterion={self.criterion!r} cannot use {given}. Leave it out.")
            else:
                objective = information(self.criterion, self.estimator, matrix, y, threads)
            search, total = self._plan(objective, self._space(matrix, objective))
            with reporting(self.progress, total, "subsets") as objective.advance:
                path = search()
        if refit is not None:
            refit.warn_of_failures()
        if objective.name == LEAST_SQUARES.name and y is not None:
            warn_of_units(self.estimator, matrix, y, path[-1].subset)
        self.path_ = [
            Step(tuple(matrix.features(scored.subset).tolist()), *objective.reported(scored))
            for scored in path
            if scored is path[-1] or (scored.subset and np.isfinite(scored.score))
        ]
        self.objective_, self.score_ = objective.name, self.path_[-1].score
        self.n_features_to_select_ = len(self.path_[-1].features)
        self._remember(X)
        support = np.zeros(len(matrix.terms), bool)
        support[list(self.path_[-1].features)] = True
        self._keep(support, "None improves on the intercept alone.")
        return self

    def _space(self, matrix: ModelMatrix, objective: Objective) -> Space:
        held, size = np.zeros(len(matrix), bool), self.n_features_to_select
        if self.fixed_features is not None:
            held[matrix.terms[column_mask(self.fixed_features, matrix.names, "fixed_features")]] = 1
        usable = np.diff(matrix.starts) > 0
        if (held & ~usable).any() or not usable.any():
            skipped = _listed(matrix, matrix.skipped)
            raise ValueError(f"The search cannot use these columns: {skipped}.")
        if skipped := _listed(
            matrix, {j: r for j, r in matrix.skipped.items() if r not in HARMLESS}
        ):
            warn_caller(f"The search skips these columns: {skipped}.")
        fixed, most = tuple(np.flatnonzero(held).tolist()), int(usable.sum())
        if self.max_features is not None:
            check_count(self.max_features, "max_features", max(len(fixed), 1))
            most = min(most, self.max_features)
        least = max(len(fixed), int(not objective.scores_nothing))
        if isinstance(size, Real) and not isinstance(size, Integral) and 0 < size <= 1:
            size = max(int(usable.sum() * size), 1)
        if size != "auto":
            if not (isinstance(size, Integral) and max(least, 1) <= int(size) <= most):
                raise ValueError(
                    f"n_features_to_select must be 'auto', a fraction, or an integer from "
                    f"{max(least, 1)} to {most}, not {size!r}. X has {len(matrix)} feature(s) "
                    f"or groups, of which {len(fixed)} are fixed."
                )
            least = most = int(size)
        free = np.flatnonzero(matrix.varies & ~held)
        if not (available := len(fixed) + len(free)):
            raise ValueError("Every column of X is constant, so there is nothing to search.")
        if available < least:
            warn_caller(
                f"The search keeps {available} feature(s), not {least}, as the others are "
                "constant. To keep a constant, list it in fixed_features."
            )
        return Space(fixed, free, min(least, available), min(most, available))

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


def _listed(matrix: ModelMatrix, reasons: dict[int, str]) -> str:
    return "; ".join(f"{matrix.names[j]!r} {why}" for j, why in reasons.items())
