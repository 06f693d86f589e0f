"""What the user's estimator needs of X and y."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets

from .._data.frames import each_column, is_frame
from .._data.labels import as_array
from .._data.matrix import unpack
from .._data.outcome import Reading, read_y
from .._data.sources import in_memory
from .._data.survival import is_survival
from .._kernels.jit import Array


class Unwrapped(NamedTuple):
    model: Any
    scaled: bool  # whether a StandardScaler divides the columns by their deviations


class Features(NamedTuple):
    values: Any  # a frame, or a NumPy or sparse matrix
    names: Array | None  # an AnnData's, which its matrix lacks


def unwrap(estimator: Any) -> Unwrapped:
    """The model behind a StandardScaler, if that is all there is."""
    if type(estimator) is Pipeline:
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        if len(steps) == 1:
            return unwrap(steps[0])
        if len(steps) == 2 and type(steps[0]) is StandardScaler:
            return Unwrapped(steps[1], bool(steps[0].with_std))
    return Unwrapped(estimator, False)


def is_bare(estimator: Any) -> bool:
    """Whether it brings no preprocessing of its own, a StandardScaler aside."""
    return not isinstance(unwrap(estimator).model, Pipeline)


def needs_imputing(estimator: Any) -> bool:
    return is_bare(estimator) and not get_tags(unwrap(estimator).model).input_tags.allow_nan


def load_features(X: Any, layer: str | None = None) -> Features:
    """All of X in memory, in a container that estimators know."""
    X, names = unpack(X, layer)
    if not is_frame(X):
        X = in_memory(X if hasattr(X, "shape") else as_array(X))
    return Features(X, names)


def read_target(y: Any, rows: int, estimator: Any, reading: Reading = "auto") -> Array | None:
    """y as an array that the estimator can be fitted to. `reading` is what the user declared."""
    supervised = is_classifier(estimator) or is_regressor(estimator)
    if y is None and not supervised:
        return None
    if is_survival(y):
        return np.asarray(y)
    if y is not None and (values := np.asarray(y)).ndim == 2 and values.shape[1] > 1:
        if len(values) != rows:
            raise ValueError(f"X has {rows} rows but y has {len(values)}; they must match.")
        for column in each_column(y):
            read_y(column, rows, reading)
        return values
    labels = read_y(y, rows, reading)
    if labels.incomplete:
        raise ValueError(
            f"y contains NaN, None or a blank ('') in {rows - labels.present:,} rows. Drop those "
            "rows first."
        )
    values = labels.levels[labels.codes]
    if values.dtype.kind == "f" and np.isinf(labels.levels).any():
        raise ValueError("y contains an infinity. Drop those rows first.")
    if is_classifier(estimator):
        if values.dtype.kind not in "biuU":
            check_classification_targets(values)
        if len(labels.levels) < 2:
            raise ValueError("y has only one class; a classifier needs two or more.")
    elif is_regressor(estimator) and values.dtype.kind not in "biuf":
        raise ValueError(
            f"y holds labels such as {labels.levels.item(-1)!r}, but the estimator is a regressor. "
            "Use a classifier, or convert y to numbers."
        )
    return values
