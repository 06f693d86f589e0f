"""Recognise the estimators that a kernel reproduces."""

import functools
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from .._kernels.jit import Array
from .._kernels.models.bayes import fit_bayes
from .._kernels.models.counts import fit_bernoulli, fit_multinomial
from .._kernels.models.job import Job
from .._kernels.models.linear import fit_linear
from .._kernels.models.logistic import fit_logistic
from .._kernels.models.neighbours import fit_neighbours
from .estimator import steps_of, treats_columns_alone


class Model(NamedTuple):
    name: str
    fit: Callable[[Job, Array], Any]
    parameter: float  # each kernel says what it means
    scaled: bool = False  # whether a StandardScaler precedes it
    cost: Callable[[int, int], float] = lambda rows, size: rows * (size + 8)  # of one fit
    min_rows: int = 0  # to train on; with fewer, scikit-learn raises
    standardises: bool = True  # whether the kernel can stand in for a StandardScaler
    steps: tuple[Any, ...] = ()  # the imputers and scalers that precede all that
    class_weight: Any = None
    max_rows: Callable[[int], float] = lambda size: np.inf  # with more, a refit is quicker


LEAST_SQUARES = Model("least squares", fit_linear, 0.0)


def recognise(estimator: Any) -> Model | str:
    """Or the reason why no kernel reproduces it."""
    *steps, last = steps_of(estimator)
    if type(last) not in _READERS:
        return f"{type(last).__name__} has no fast path"
    if (model := _READERS[type(last)](last)) is None:
        return f"the settings of {' '.join(repr(last).split())} have no fast path"
    for step in steps:
        if not treats_columns_alone(step):
            return f"{type(step).__name__} in the pipeline has no fast path"
    if model.standardises and steps and type(steps[-1]) is StandardScaler:
        model = model._replace(scaled=bool(steps.pop().with_std))
    return model._replace(steps=tuple(steps))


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
    weights = estimator.class_weight
    penalty, inverse = getattr(estimator, "penalty", "l2"), getattr(estimator, "C", "deprecated")
    alpha = getattr(estimator, "alpha", 1.0)  # which takes the place of C from scikit-learn 1.10
    if inverse != "deprecated":
        alpha = 1 / float(inverse) if alpha == 1 and _within(inverse, 1e-300, np.inf) else None
    if not (
        _only_sets(estimator, "class_weight", *free.split())
        and (weights in (None, "balanced") or isinstance(weights, dict))
        and penalty in ("l2", "deprecated", None)
        and estimator.l1_ratio in (None, 0)
        and estimator.solver in ("auto", "lbfgs", "newton-cg", "newton-cholesky")
        and _within(estimator.tol, 0, 1e-4)
        and _within(estimator.max_iter, 100)
        and _within(alpha, 0)
    ):
        return None
    return logistic(0.0 if penalty is None else float(alpha))._replace(class_weight=weights)


def logistic(penalty: float) -> Model:
    return Model("logistic", fit_logistic, penalty, cost=lambda n, k: 8 * (n + k) * (k + 8))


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


def _multinomial(estimator: Any) -> Model | None:
    if not (_only_sets(estimator, "alpha") and _within(estimator.alpha, 1e-10)):
        return None
    return Model("naive Bayes", fit_multinomial, float(estimator.alpha), standardises=False)


def _bernoulli(estimator: Any) -> Model | None:
    exact = _only_sets(estimator, "alpha", "binarize") and _within(estimator.alpha, 1e-10)
    if not (exact and _within(estimator.binarize, 0)):
        return None
    fit = functools.partial(fit_bernoulli, float(estimator.binarize))
    return Model("naive Bayes", fit, float(estimator.alpha), standardises=False)


def _rows_for_a_tree(size: int) -> float:
    """From about so many rows, a search tree over `size` columns beats measuring all distances."""
    return float(3000 + 150 * 2 ** min(size, 100))


def _neighbours(estimator: Any) -> Model | None:
    count = estimator.n_neighbors
    exact = _only_sets(estimator, "n_neighbors", "algorithm", "leaf_size", "n_jobs", "metric")
    exact = exact and estimator.metric in ("minkowski", "euclidean")
    if exact and isinstance(count, Integral) and (k := int(count)) >= 1:
        return Model(
            "neighbours",
            fit_neighbours,
            float(k),
            cost=lambda n, _: n * n,
            min_rows=k,
            max_rows=_rows_for_a_tree,
        )
    return None


_READERS: dict[type, Callable[[Any], Model | None]] = {
    LinearRegression: _least_squares,
    Ridge: _ridge,
    LogisticRegression: _logistic,
    LinearDiscriminantAnalysis: _discriminant,
    GaussianNB: _bayes,
    MultinomialNB: _multinomial,
    BernoulliNB: _bernoulli,
    KNeighborsClassifier: _neighbours,
}
