"""What the user's estimator needs of X and y."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    Binarizer,
    MaxAbsScaler,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import has_fit_parameter

from .._data.frames import each_column, is_frame
from .._data.labels import as_array
from .._data.matrix import unpack
from .._data.outcome import Reading, read_y
from .._data.sources import in_memory
from .._data.survival import is_survival
from .._kernels.jit import Array

# These hand X to the model within as it is.
_WRAPPERS = (
    CalibratedClassifierCV,
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    TransformedTargetRegressor,
    TunedThresholdClassifierCV,
)
# These treat each column alone.
_COLUMNWISE = (
    Binarizer,
    MaxAbsScaler,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    SimpleImputer,
    StandardScaler,
)


class Features(NamedTuple):
    values: Any  # a frame, or a NumPy or sparse matrix
    names: Array | None  # an AnnData's, which its matrix lacks


def unwrap(estimator: Any) -> Any:
    """The model behind a StandardScaler, if that is all there is."""
    if type(estimator) is Pipeline:
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        if len(steps) == 1:
            return unwrap(steps[0])
        if len(steps) == 2 and type(steps[0]) is StandardScaler:
            return steps[1]
    return estimator


def steps_of(estimator: Any) -> list[Any]:
    """Those of a pipeline and of the pipelines within it, or else the estimator alone."""
    if type(estimator) is not Pipeline:
        return [estimator]
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [inner for step in steps for inner in steps_of(step)]


def treats_columns_alone(step: Any) -> bool:
    return type(step) in _COLUMNWISE and not getattr(step, "add_indicator", False)


def is_bare(estimator: Any) -> bool:
    """Whether it brings no preprocessing of its own, a StandardScaler aside."""
    return not isinstance(unwrap(estimator), Pipeline)


def innermost(estimator: Any) -> Any:
    """The model within those that only tune it, calibrate it or transform its y."""
    if type(estimator) is Pipeline and len(estimator) == 1:
        return innermost(estimator[0])
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return innermost(inner) if isinstance(estimator, _WRAPPERS) and inner is not None else estimator


def needs_imputing(estimator: Any) -> bool:
    model = innermost(unwrap(estimator))
    return is_bare(estimator) and not get_tags(model).input_tags.allow_nan


def native_levels(estimator: Any) -> float:
    """The most levels of a categorical column that it takes without one-hot coding.

    scikit-learn has no tag for this, so each library is known by the name of its option.
    """
    model = innermost(estimator)
    params = model.get_params(deep=False)
    for option in ("categorical_features", "cat_features"):
        if np.ndim(params.get(option)) and len(params[option]):
            raise ValueError(
                f"{type(model).__name__} lists columns in {option}, but selection drops and moves "
                "columns. Leave that out, and give them a categorical type in a data frame."
            )
    if np.array_equal(params.get("categorical_features", ""), "from_dtype"):  # scikit-learn
        return float(params.get("max_bins", np.inf))
    lightgbm = has_fit_parameter(model, "categorical_feature")
    return np.inf if lightgbm or params.get("enable_categorical") else 0  # XGBoost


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
