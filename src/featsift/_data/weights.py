"""Read the weights of rows."""

from typing import Any

import numpy as np

from .._kernels.jit import Array


def read_weights(given: Any, rows: int) -> Array | None:
    """A copy in float64: finite, not negative, and not all zero."""
    if given is None:
        return None
    try:
        weights = np.ma.filled(np.asanyarray(given).astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold a number for each row: {error}") from error
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"X has {rows} rows but sample_weight has the shape {weights.shape}.")
    if bad := np.count_nonzero(~(np.isfinite(weights) & (weights >= 0))):
        raise ValueError(
            f"sample_weight is missing, infinite or negative in {bad:,} rows. To leave a row out, "
            "give it a weight of zero."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero, which leaves no rows.")
    return np.asarray(weights).ravel()
