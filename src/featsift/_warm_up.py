"""Compile ahead of the work, by doing it on small data."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from ._kernels.jit import Array
from ._kernels.ranks.columns import TALL
from ._kernels.simd.layout import look_up_words
from ._screening.choice import Request, StatisticLike, StatisticName, implied_reading, read_request
from ._screening.each_class import screen_each_class
from ._screening.screen import ScreenOptions, screen
from .statistics import Cox, OddsRatio, Statistic

Job = Callable[[], object]
# Ties, skew, effects and the number of rows decide which kernels run, so the data has each kind.
_FEW_ROWS, _SOME_ROWS, _MANY_ROWS, _COLUMNS = 40, 600, 4200, 64
_ROWS = (_SOME_ROWS, _FEW_ROWS, _MANY_ROWS)
_FLOATS = ("float64", "float32")
_DENSE_STATISTICS: tuple[StatisticName, ...] = ("auc", "t", "spearman", "pearson")
_MISSING = -127
_permuted = partial(screen, permutations=500, random_state=0)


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
    for statistic, dtype in product(_DENSE_STATISTICS, _FLOATS):
        yield from _dense_jobs(statistic, dtype)
    yield from _class_jobs()
    yield from _sparse_jobs()
    yield from _permutation_jobs()
    yield from _design_jobs()
    yield from _genotype_jobs()
    yield from _search_jobs()


def _sample(rows: int, kind: str = "normal", dtype: DTypeLike = "float64") -> tuple[Array, Array]:
    """A matrix, and two classes with effects of several sizes on half of its columns."""
    rng, y = np.random.default_rng(0), np.arange(rows) % 3 == 0
    shift = np.outer(y, np.linspace(-2, 2, _COLUMNS).clip(0))
    frequency = np.resize([0.005, 0.05, 0.3], _COLUMNS) * (1 + shift)
    draw: dict[str, Callable[[], Array]] = {
        "normal": lambda: rng.normal(10 + shift),
        "skewed": lambda: rng.lognormal(shift),
        "counts": lambda: rng.poisson(5 * frequency),
        "genotypes": lambda: rng.binomial(2, frequency),
        "flags": lambda: rng.binomial(1, frequency),
    }
    return draw[kind]().astype(dtype), y


def _amount(y: Array) -> Array:
    return np.random.default_rng(1).normal(y)


def _clusters(y: Array) -> Array:
    return np.where(y, 0, 1 + _batches(y))


def _batches(y: Array) -> Array:
    return np.arange(len(y)) % 4


def _covariates(y: Array) -> Array:
    return np.random.default_rng(2).normal(size=(len(y), 3))


def _with_gaps(X: Array, code: float = np.nan) -> Array:
    return np.where(np.random.default_rng(3).random(X.shape) < 0.01, code, X)


def _dense_jobs(statistic: StatisticLike, dtype: DTypeLike, **options: Any) -> Iterator[Job]:
    request = read_request(statistic)
    for rows, kind in product((_SOME_ROWS, _FEW_ROWS), _kinds_for(request["numeric"])):
        X, y = _sample(rows, kind, dtype)
        for ordered in (X, np.asfortranarray(X)):
            yield partial(screen, ordered, _outcome_for(request, y), statistic, **options)


def _kinds_for(statistic: Statistic | None) -> tuple[str, ...]:
    if isinstance(statistic, OddsRatio):
        return ("flags",)
    if statistic and statistic.reads_levels:
        return ("genotypes", "counts")
    return ("normal", "skewed", "counts")


def _outcome_for(request: Request, y: Array) -> Array:
    if isinstance(request["numeric"], Cox):
        return np.rec.fromarrays([_batches(y) > 0, np.exp(_amount(y))])
    return _amount(y) if implied_reading(request, ["numeric"]) == "numeric" else y


def _class_jobs() -> Iterator[Job]:
    for rows, dtype in product(_ROWS, _FLOATS):
        X, y = _sample(rows, dtype=dtype)
        yield partial(screen, _with_gaps(X), y)
        yield partial(screen, X, np.where(y, "case", "control"))
        yield partial(screen, X, _clusters(y))
        yield partial(screen, X, _clusters(y), "f")
        yield partial(screen_each_class, X, _clusters(y))
    for rows, dtype in product(_ROWS, (*_FLOATS, "int8")):
        codes, y = _sample(rows, "counts", dtype)
        for outcome in (y, _amount(y)):
            yield partial(screen, np.asfortranarray(codes), outcome, categorical=range(_COLUMNS))
    for dtype in _FLOATS:
        X, y = _sample(TALL + 1, dtype=dtype)
        yield partial(screen, X[:, ::8], y)


def _sparse_jobs() -> Iterator[Job]:
    from scipy.sparse import csc_array, csr_array

    for dtype, layout in product(_FLOATS, (csr_array, csc_array)):
        counts, y = _sample(_SOME_ROWS, "counts", dtype)
        donors = np.arange(len(y)) % 11
        for X in map(layout, (counts, counts * _sample(len(y), "skewed", dtype)[0])):
            yield partial(screen, X, y)
            yield partial(screen, X, y, "t")
            yield partial(screen_each_class, X, _clusters(y))
            yield partial(screen_each_class, X, _clusters(y), reference=0)
            yield partial(screen_each_class, X, _clusters(y), strata=donors)
            yield partial(screen_each_class, X, _clusters(y), subjects=donors)


def _permutation_jobs() -> Iterator[Job]:
    from scipy.sparse import csr_array

    for rows, dtype in product(_ROWS, _FLOATS):
        X, y = _sample(rows, dtype=dtype)
        yield partial(_permuted, X, y)
        yield partial(_permuted, X, y, "t")
        yield partial(_permuted, _with_gaps(X), y)
        yield partial(_permuted, X, _amount(y))
        yield partial(_permuted, X, _amount(y), "pearson")
        yield partial(_permuted, csr_array(_sample(rows, "genotypes", dtype)[0]), y)


def _design_jobs() -> Iterator[Job]:
    for dtype, run in product(_FLOATS, (partial(screen), _permuted)):
        X, y = _sample(_SOME_ROWS, dtype=dtype)
        yield partial(run, X, y, strata=_batches(y))
        yield partial(run, X, y, subjects=np.arange(len(y)) % 60)
        yield partial(run, X, y, covariates=_covariates(y))
        uneven = _amount(y) * np.exp(_covariates(y)[:, 0])
        for amount in (_amount(y), uneven):
            yield partial(run, X, amount, covariates=_covariates(y))


def _genotype_jobs() -> Iterator[Job]:
    for rows in (_SOME_ROWS, _MANY_ROWS):
        complete, y = _sample(rows, "genotypes", "int8")
        gappy = np.asfortranarray(_with_gaps(complete, _MISSING))
        for X, code in ((complete, None), (gappy, _MISSING)):
            yield partial(screen, X, y, missing=code)
            yield partial(screen, X, _amount(y), missing=code)
            yield partial(_permuted, X, y, "chi2", missing=code)
            yield partial(screen, X, y, covariates=_covariates(y), missing=code)
            yield partial(screen, X, _amount(y), covariates=_covariates(y), missing=code)
        # A trait that is skewed and incomplete, and cases so few that gaps shift their fit.
        skewed = _with_gaps(np.exp(_amount(y)))
        for trait in (skewed, skewed > np.nanquantile(skewed, 0.99)):
            yield partial(screen, gappy, trait, covariates=_covariates(y), missing=_MISSING)
    yield partial(look_up_words, np.zeros((1, 1), np.uint8), np.zeros(256, np.int32))  # .bed files


def _search_jobs() -> Iterator[Job]:
    from sklearn.linear_model import LinearRegression, LogisticRegression

    from ._selectors.sequential import SequentialSelector

    X, y = _sample(_SOME_ROWS)
    for model, outcome in ((LinearRegression(), _amount(y)), (LogisticRegression(), y)):
        for direction in ("forward", "backward"):
            search = SequentialSelector(model, n_features_to_select=3, direction=direction)
            yield partial(search.fit, X[:, 26:42:2], outcome)
