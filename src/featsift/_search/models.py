"""Recognise the estimators that a kernel reproduces."""

import functools
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from .._kernels.models.bayes import fit_bayes
from .._kernels.models.job import Job
from .._kernels.models.linear import fit_linear
from .._kernels.models.logistic import fit_logistic
from .._kernels.models.neighbours import fit_neighbours
from .estimator import unwrap


class Model(NamedTuple):
    name: str
    fit: Callable[[Job], None]
    parameter: float  # each kernel says what it means
    scaled: bool = False  # whether a StandardScaler precedes it
    cost: Callable[[int, int], float] = lambda rows, size: rows * (size + 8)  # of one fit
    min_rows: int = 0  # to train on; with fewer, scikit-learn raises


LEAST_SQUARES = Model("least squares", fit_linear, 0.0)


def recognise(estimator: Any) -> Model | None:
    unwrapped = unwrap(estimator)
    reader = _READERS.get(type(unwrapped.model))
    model = None if reader is None else reader(unwrapped.model)
    return None if model is None else model._replace(scaled=unwrapped.scaled)


def _only_sets(estimator: Any, *free: str) -> bool:
    """Whether every other parameter has its default, which rules out those yet to be invented."""
    return all(
        name in free
        or (type(value := getattr(estimator, name)) is type(default) and value == default)
        for name, default in vars(type(estimator)()).items()
    )


def _within(value: Any, least: float, most: float = 1e300) -> bool:
    return isinstance(value, Real) and least <= float(value) <= most


def _least_squares(estimator: Any) -> Model | None:
    exact = _only_sets(estimator, "copy_X", "n_jobs", "tol")
    exact = exact and _within(getattr(estimator, "tol", 0), 0, 1e-6)
    return LEAST_SQUARES if exact else None


def _ridge(estimator: Any) -> Model | None:
    exact = _only_sets(estimator, "alpha", "copy_X", "random_state", "solver", "tol")
    direct = estimator.solver in ("auto", "cholesky", "svd")
    exact = exact and direct and _within(estimator.alpha, 0)
    return Model("ridge", fit_linear, float(estimator.alpha)) if exact else None


def _logistic(estimator: Any) -> Model | None:
    free = "C alpha penalty l1_ratio solver tol max_iter random_state n_jobs verbose warm_start"
    penalty, inverse = getattr(estimator, "penalty", "l2"), getattr(estimator, "C", "deprecated")
    alpha = getattr(estimator, "alpha", 1.0)  # which takes the place of C from scikit-learn 1.10
    if inverse != "deprecated":
        alpha = 1 / float(inverse) if alpha == 1 and _within(inverse, 1e-300, np.inf) else None
    if not (
        _only_sets(estimator, *free.split())
        and penalty in ("l2", "deprecated", None)
        and estimator.l1_ratio in (None, 0)
        and estimator.solver in ("auto", "lbfgs", "newton-cg", "newton-cholesky")
        and _within(estimator.tol, 0, 1e-4)
        and _within(estimator.max_iter, 100)
        and _within(alpha, 0)
    ):
        return None
    return logistic(0.0 if penalty is None else float(alpha))


def logistic(penalty: float) -> Model:
    return Model("logistic", fit_logistic, penalty, cost=lambda n, k: n * (k + 8) ** 2)


@functools.cache
def _rows_lost_per_class() -> float:
    """Releases of scikit-learn differ on whether the covariance divides by n or n - classes."""
    slope = LinearDiscriminantAnalysis().fit([[0], [2], [4], [6]], [0, 0, 1, 1]).coef_.item()
    return float(round(2 - slope / 2))


def _discriminant(estimator: Any) -> Model | None:
    exact = _only_sets(estimator, "store_covariance")
    return Model("discriminant", fit_linear, _rows_lost_per_class()) if exact else None


def _bayes(estimator: Any) -> Model | None:
    exact = _only_sets(estimator, "var_smoothing") and _within(estimator.var_smoothing, 1e-100)
    return Model("naive Bayes", fit_bayes, float(estimator.var_smoothing)) if exact else None


def _neighbours(estimator: Any) -> Model | None:
    count = estimator.n_neighbors
    exact = _only_sets(estimator, "n_neighbors", "algorithm", "leaf_size", "n_jobs", "metric")
    exact = exact and estimator.metric in ("minkowski", "euclidean")
    if exact and isinstance(count, Integral) and (k := int(count)) >= 1:
        return Model("neighbours", fit_neighbours, float(k), cost=lambda n, _: n * n, min_rows=k)
    return None


_READERS: dict[type, Callable[[Any], Model | None]] = {
    LinearRegression: _least_squares,
    Ridge: _ridge,
    LogisticRegression: _logistic,
    LinearDiscriminantAnalysis: _discriminant,
    GaussianNB: _bayes,
    KNeighborsClassifier: _neighbours,
}
