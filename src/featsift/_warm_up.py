"""Compile ahead of the work, by doing it on small data."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ._kernels.jit import Array
from ._screening.choice import StatisticLike, implied_reading, read_request
from ._screening.each_class import screen_each_class
from ._screening.screen import ScreenOptions, screen

Job = Callable[[], object]
# Ties, skew, effects and the number of rows decide which kernels run, so the data has each kind.
_FEW_ROWS, _MANY_ROWS, _COLUMNS = 40, 600, 64
_MISSING = -127


def warm_up(
    statistic: StatisticLike | None = None,
    dtype: DTypeLike | None = None,
    **options: Unpack[ScreenOptions],
) -> None:
    """Compile kernels now, and store them on disk, so that later calls and processes do not wait.

    With no arguments this covers the common jobs, whose kernels a wheel ships: dense, sparse and
    genotype screening, with designs and permutations, and the linear and logistic searches.
    Otherwise it covers the screening of a dense matrix by one statistic ("auc" by default) in one
    dtype (float32 by default). `options`, such as ``permutations=100``, go to `screen`.

    Examples
    --------
    >>> import featsift
    >>> featsift.warm_up("t", "float32", permutations=100)
    """
    if statistic is None and dtype is None and not options:
        jobs = common_jobs()
    else:
        jobs = _dense_jobs(statistic or "auc", "float32" if dtype is None else dtype, **options)
    for job in jobs:
        job()


def common_jobs() -> Iterator[Job]:
    """Neighbours share kernels, so two processes that start at either end repeat little work."""
    statistic: StatisticLike
    for statistic in ("auc", "t", "spearman", "pearson"):
        for dtype in ("float64", "float32"):
            yield from _dense_jobs(statistic, dtype)
    yield from _class_jobs()
    yield from _permutation_jobs()
    yield from _design_jobs()
    yield from _genotype_jobs()
    yield from _search_jobs()


def _sample(rows: int, kind: str = "normal", dtype: DTypeLike = "float64") -> tuple[Array, Array]:
    """A matrix, and two classes with effects of several sizes on half of its columns."""
    rng, y = np.random.default_rng(0), np.arange(rows) % 3 == 0
    shift = np.outer(y, np.linspace(-2, 2, _COLUMNS).clip(0))
    frequency = np.resize([0.005, 0.05, 0.3], _COLUMNS) * (1 + shift)
    X = {
        "normal": rng.normal(10 + shift),
        "skewed": rng.lognormal(shift),
        "counts": rng.poisson(5 * frequency),
        "genotypes": rng.binomial(2, frequency),
    }[kind]
    return X.astype(dtype), y


def _amount(y: Array) -> Array:
    return np.random.default_rng(1).normal(y)


def _covariates(rows: int) -> Array:
    return np.random.default_rng(2).normal(size=(rows, 3))


def _with_gaps(X: Array, code: float) -> Array:
    return np.where(np.random.default_rng(3).random(X.shape) < 0.01, code, X)


def _dense_jobs(statistic: StatisticLike, dtype: DTypeLike, **options: Any) -> Iterator[Job]:
    request = read_request(statistic)
    numeric = implied_reading(request, ["numeric"]) == "numeric"
    for rows in (_MANY_ROWS, _FEW_ROWS):
        for kind in ("normal", "skewed", "counts"):
            X, y = _sample(rows, kind, dtype)
            for ordered in (X, np.asfortranarray(X)):
                yield partial(screen, ordered, _amount(y) if numeric else y, statistic, **options)


def _class_jobs() -> Iterator[Job]:
    from scipy.sparse import csc_array, csr_array

    for dtype in ("float64", "float32"):
        X, y = _sample(_MANY_ROWS, dtype=dtype)
        clusters = np.where(y, 0, 1 + np.arange(len(y)) % 4)
        yield partial(screen, _with_gaps(X, np.nan), y)
        yield partial(screen, X, clusters)
        yield partial(screen, X, clusters, "f")
        counts = np.log1p(_sample(_MANY_ROWS, "counts", dtype)[0])
        for sparse in (csr_array(counts), csc_array(counts)):
            yield partial(screen, sparse, y)
            yield partial(screen, sparse, y, "t")
            yield partial(screen_each_class, sparse, clusters)


def _permutation_jobs() -> Iterator[Job]:
    permuted = partial(screen, permutations=1000, random_state=0)
    for dtype in ("float64", "float32"):
        X, y = _sample(_MANY_ROWS, dtype=dtype)
        yield partial(permuted, X, y)
        yield partial(permuted, X, y, "t")
        yield partial(permuted, X, y, strata=np.arange(len(y)) % 4)
        yield partial(permuted, X, _amount(y), "pearson")
    yield partial(permuted, *_sample(_MANY_ROWS, "genotypes", "int8"), "chi2")


def _design_jobs() -> Iterator[Job]:
    for dtype in ("float64", "float32"):
        X, y = _sample(_MANY_ROWS, dtype=dtype)
        yield partial(screen, X, y, strata=np.arange(len(y)) % 4)
        yield partial(screen, X, y, subjects=np.arange(len(y)) % 60)
        yield partial(screen, X, y, covariates=_covariates(len(y)))
        yield partial(screen, X, _amount(y), covariates=_covariates(len(y)))


def _genotype_jobs() -> Iterator[Job]:
    complete, y = _sample(_MANY_ROWS, "genotypes", "int8")
    scan = partial(screen, missing=_MISSING)
    for X in (complete, np.asfortranarray(_with_gaps(complete, _MISSING))):
        yield partial(scan, X, y)
        yield partial(scan, X, y, "chi2")
        yield partial(scan, X, y, covariates=_covariates(len(y)))
        yield partial(scan, X, _amount(y), covariates=_covariates(len(y)))


def _search_jobs() -> Iterator[Job]:
    from sklearn.linear_model import LinearRegression, LogisticRegression

    from ._selectors.sequential import SequentialSelector

    X, y = _sample(_MANY_ROWS)
    for model, outcome in ((LinearRegression(), _amount(y)), (LogisticRegression(), y)):
        for direction in ("forward", "backward"):
            search = SequentialSelector(model, n_features_to_select=3, direction=direction)
            yield partial(search.fit, X[:, 26:42:2], outcome)
