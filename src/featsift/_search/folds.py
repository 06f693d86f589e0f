"""Split the rows once."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from .._data.strays import read_tidy_labels
from .._kernels.jit import Array

Folds = list[tuple[Array, Array]]


def read_groups(given: Any, name: str, rows: int) -> Array:
    """Codes from zero."""
    labels = read_tidy_labels(given, name, rows, "identifiers")
    if labels.incomplete:
        raise ValueError(
            f"{name} has missing values (NaN, None or a blank, '') in {rows - labels.present:,} "
            "rows. Give every row one, or drop those rows."
        )
    return labels.codes


def split_rows(cv: Any, rows: int, y: Array | None, groups: Any, classify: bool) -> Folds:
    """A number of folds respects `groups`. A splitter that does not is an error, not a leak."""
    if groups is not None:
        groups = read_groups(groups, "groups", rows)
        if cv is None or isinstance(cv, Integral):
            cv = (StratifiedGroupKFold if classify else GroupKFold)(5 if cv is None else cv)
    numbers = np.arange(rows)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        splits = check_cv(cv, y, classifier=classify).split(numbers[:, None], y, groups)
        folds = [(numbers[train], numbers[test]) for train, test in splits]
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
