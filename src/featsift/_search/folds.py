"""Split the rows once."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, check_cv

from .._data.strays import read_tidy_labels
from .._kernels.jit import Array

Folds = list[tuple[Array, Array]]
_SORTED = 10  # times as many steps of y go one way as the other; under a noisy trend, about as many


def read_groups(given: Any, name: str, rows: int) -> Array:
    """Codes from zero."""
    labels = read_tidy_labels(given, name, rows, "identifiers")
    if labels.incomplete:
        raise ValueError(
            f"{name} has missing values (NaN, None or a blank, '') in {rows - labels.present:,} "
            "rows. Give every row one, or drop those rows."
        )
    return labels.codes


def is_fold_count(cv: Any) -> bool:
    """Whether it asks for a number of folds, and is no splitter. None stands for five."""
    return cv is None or isinstance(cv, Integral)


def split_rows(
    cv: Any, rows: int, y: Array | None, groups: Any, classify: bool, weights: Array | None = None
) -> Folds:
    """A number of folds respects `groups`. A splitter that does not is an error, not a leak.

    Rows of weight zero are in no fold.
    """
    groups = None if groups is None else read_groups(groups, "groups", rows)
    counted = np.ones(rows, bool) if weights is None else weights > 0
    numbers = np.arange(rows)
    if is_fold_count(cv):
        numbers, count = numbers[counted], 5 if cv is None else cv
        y = None if y is None else y[numbers]
        if groups is not None:
            cv = (StratifiedGroupKFold if classify else GroupKFold)(count)
        elif not classify and _is_sorted(y):  # runs of rows would each cover a sliver of y
            cv = KFold(count, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = check_cv(cv, y, classifier=classify).split(
            numbers[:, None], y, None if groups is None else groups[numbers]
        )
        folds = [(numbers[train], numbers[test]) for train, test in splits]
    if not counted.all():
        folds = [(train[counted[train]], test[counted[test]]) for train, test in folds]
        folds = [(train, test) for train, test in folds if len(test)]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ValueError(
            "cv gave no folds, or a fold without training or test rows. A generator of splits "
            "can be used only once; pass a list or a splitter."
        )
    shared = (np.isin(groups[test], groups[train]).any() for train, test in folds)
    if groups is not None and any(shared):
        raise ValueError(
            f"{type(cv).__name__} puts rows of one group on both sides of a split. Use a number "
            "of folds or a splitter that knows groups, such as GroupKFold."
        )
    return folds


def _is_sorted(y: Array | None) -> bool:
    """Up or down, throughout or within long batches."""
    if y is None or y.ndim != 1 or y.dtype.kind not in "biuf":
        return False
    fewer, more = sorted([np.count_nonzero(y[1:] > y[:-1]), np.count_nonzero(y[1:] < y[:-1])])
    return bool(more > _SORTED * fewer)


def merge_groups(groups: Any, subjects: Any, rows: int) -> Array | None:
    """Rows that share a group or a subject belong together."""
    given = [
        read_groups(labels, name, rows)
        for name, labels in (("groups", groups), ("subjects", subjects))
        if labels is not None
    ]
    if len(given) < 2:
        return given[0] if given else None
    group_codes, subject_codes = given
    links = coo_array((np.ones(rows), (group_codes, rows + subject_codes)), (2 * rows, 2 * rows))
    _, components = connected_components(links, directed=False)
    together = components[group_codes]
    if np.ptp(together) == 0:
        raise ValueError(
            "Subjects lie in several groups and so link all rows, which leaves no way to split "
            "them. Leave groups out, or keep each subject within one group."
        )
    return np.asarray(together)
