"""Notice when the columns' units spoil the user's own least squares fit of a selection."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import get_scorer

from .._kernels.jit import Array
from .._warnings import warn_caller
from .model_matrix import ModelMatrix
from .objective import Subset
from .refit import CrossValidation

_HARMLESS_RATIO = 100  # of the columns' deviations; solvers drop columns from about 10,000
_NOTICEABLE = 1e-3  # a loss of R squared


def warn_of_units(estimator: Any, matrix: ModelMatrix, y: Array, subset: Subset) -> None:
    """A search scores the exact fit, but `LinearRegression` discards what is relatively tiny."""
    if len(subset) < 2:
        return
    X = matrix.for_model(subset)
    X = X.toarray() if issparse(X) else X
    deviations = np.nanstd(X, axis=0, dtype=np.float64)
    ratio = deviations.max() / deviations[deviations > 0].min(initial=np.inf)
    if not ratio > _HARMLESS_RATIO:
        return
    rows = np.arange(len(y))
    in_sample = CrossValidation(
        estimator, y, [(rows, rows)], get_scorer("r2"), {}, impute=matrix.incomplete
    )
    actual, exact = (
        replace(in_sample, scale_free=scale_free).run(X, np.zeros(1, np.intp)).scores.item()
        for scale_free in (False, True)
    )
    if exact - actual > _NOTICEABLE:
        warn_caller(
            f"The selected columns differ in scale by a factor of {ratio:.0e}, so LinearRegression "
            f"discards the smaller ones: its R squared on all rows is {actual:.3g}, where least "
            f"squares gives {exact:.3g}. score_ is that of least squares. Put a StandardScaler "
            "before the model."
        )
