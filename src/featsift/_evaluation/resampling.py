"""Splitters for nested cross-validation."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)

from .._data.labels import read_labels
from .._data.outcome import reads_as_classes
from .._data.seeds import read_seed
from .._kernels.jit import Array
from .._search.folds import Folds, is_fold_count, read_groups, split_rows
from .._selectors.base import check_count

_LEAST_BLOCK = 10  # rows that a fold in time trains or tests on, where there are enough


class Bootstrap(BaseCrossValidator):
    """Train on rows drawn with replacement, and test on those that were not drawn.

    Rows are drawn within classes, so that every class keeps its size. With `groups`, whole
    groups are drawn instead.

    Examples
    --------
    >>> from featsift import Bootstrap
    >>> train, test = next(Bootstrap(random_state=0).split(range(100)))
    >>> len(train), bool(set(train) & set(test))
    (100, False)
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, n_splits: int = 20, *, random_state: Any = None) -> None:
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        check_count(self.n_splits, "n_splits")
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        clusters = np.arange(rows) if groups is None else read_groups(groups, "groups", rows)
        strata = [np.unique(clusters)]
        if (
            y is not None
            and np.ndim(y) == 1
            and reads_as_classes(labels := read_labels(y, "y", rows), rows)
        ):
            by_class = [np.unique(clusters[labels.codes == k]) for k in np.unique(labels.codes)]
            strata = by_class if sum(map(len, by_class)) == len(strata[0]) else strata
        if all(len(stratum) < 2 for stratum in strata):
            raise ValueError(
                "A bootstrap needs a class with two or more rows or groups, to leave any out."
            )
        rng, done = np.random.default_rng(read_seed(self.random_state)), 0
        while done < self.n_splits:
            drawn = np.concatenate([rng.choice(stratum, len(stratum)) for stratum in strata])
            counts = np.bincount(drawn, minlength=clusters.max() + 1)[clusters]
            if not counts.all():
                done += 1
                yield np.repeat(np.arange(rows), counts), np.flatnonzero(counts == 0)


@dataclass(frozen=True)
class ForwardSplit:
    """`TimeSeriesSplit` that keeps each group whole, at the time of its first row.

    Few rows get fewer folds, and a fold is left out if y is constant on either side.
    """

    n_splits: int
    gap: int

    def split(self, X: Any, y: Array, groups: Array | None) -> Folds:
        units = np.arange(len(X)) if groups is None else groups
        _, first, codes = np.unique(units, return_index=True, return_inverse=True)
        turns = first.argsort().argsort()[codes]
        count = min(self.n_splits, max(len(X) // _LEAST_BLOCK - 1, 2), len(first) - 1)
        blocks = TimeSeriesSplit(count).split(first) if count > 1 else ()
        tests = [np.flatnonzero(np.isin(turns, tested)) for _, tested in blocks]
        folds = [(np.arange(test[0] - self.gap), test) for test in tests]
        folds = [fold for fold in folds if all((y[rows] != y[rows[:1]]).any() for rows in fold)]
        if not folds:
            raise ValueError(
                f"An outer fold's {len(X):,} training rows are too few to split in order of time, "
                f"with a gap of {self.gap:,} and a y that varies. Use fewer outer folds, or give "
                "inner, and any step's cv, as a splitter."
            )
        return folds


def time_gap(folds: Folds) -> int | None:
    """If every fold tests on rows after those that it trains on, the fewest rows in between.

    A single such split says nothing, as a test set is often just appended.
    """
    gap = min(int(test.min() - train.max()) - 1 for train, test in folds)
    return gap if gap >= 0 and len(folds) > 1 else None


def in_time(cv: Any, gap: int | None) -> Any:
    """Where rows are in order of time, a number of folds tests only on later rows."""
    if gap is None or not is_fold_count(cv):
        return cv
    return ForwardSplit(5 if cv is None else cv, gap)


def split_distinct(
    split: Callable[[Array, Any], Folds], y: Array, groups: Any, ids: Array
) -> Folds:
    """Split the distinct rows, so that a bootstrap's copies of one stay on one side."""
    _, first, originals = np.unique(ids, return_index=True, return_inverse=True)
    if len(first) == len(ids):
        return split(y, groups)

    def copies(rows: Array) -> Array:
        return np.repeat(np.arange(len(ids)), np.bincount(rows, minlength=len(first))[originals])

    return [
        (copies(train), copies(test))
        for train, test in split(y[first], None if groups is None else groups[first])
    ]


def resample(
    cv: Any, y: Array, groups: Array | None, classify: bool, seed: int, weights: Array | None = None
) -> Folds:
    """A number of folds is shuffled, and a splitter that has no seed gets one."""
    if isinstance(cv, Integral):
        plain = StratifiedKFold if classify else KFold
        grouped = StratifiedGroupKFold if classify else GroupKFold
        cv = (plain if groups is None else grouped)(cv, shuffle=True, random_state=seed)
    elif getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
        cv = copy.copy(cv)
        cv.random_state = seed
    return split_rows(cv, len(y), y, groups, classify, weights)
