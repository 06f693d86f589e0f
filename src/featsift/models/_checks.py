"""Checks that the models share."""

import math
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from .._data.frames import is_frame
from .._data.header import plain
from .._data.matrix import Matrix, per_row, read_matrix
from .._data.missing_codes import refuse_undeclared_code
from .._kernels.jit import Array
from .._search.estimator import load_features, read_target
from .._selectors.base import refuse_survival


def read_numbers(model: Any, X: Any, *, reset: bool) -> Any:
    """X in float64, as an array or a CSR matrix. Either may be the user's own."""
    X = load_features(X).values
    if isinstance(X, np.ma.MaskedArray):  # scikit-learn would read what lies under the mask
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if is_frame(X):
        _refuse_labels(read_matrix(X))
    numbers = validate_data(model, X, accept_sparse="csr", dtype=np.float64, reset=reset)
    if numbers.min() < 0:
        refuse_undeclared_code(read_matrix(X))
    return numbers


def _refuse_labels(matrix: Matrix) -> None:
    """scikit-learn names the label that it cannot read, but not its column."""
    for part in matrix.parts:
        if part.kind == "categorical":
            raise ValueError(
                f"Column {plain(matrix.names[part.columns[0]])!r} holds labels, and this model "
                "takes numbers. Put an Encoder before it."
            )


def read_training(model: Any, X: Any, y: Any) -> tuple[Any, Array]:
    """X as `read_numbers` gives it, and one outcome."""
    numbers = read_numbers(model, X, reset=True)
    refuse_survival(y)
    values = read_target(per_row(X, y, "y"), numbers.shape[0], model)
    y = column_or_1d(y if np.asarray(y).ndim == 2 else values, warn=True)
    if is_classifier(model):
        check_classification_targets(y)
    return numbers, y


def check_number(value: Any, name: str, rule: str, least: float, most: float = math.inf) -> None:
    """`rule` words the bounds, which are allowed themselves."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and least <= value <= most):
        raise ValueError(f"{name} must be {rule}, not {value!r}.")
