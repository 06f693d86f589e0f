"""How a numeric outcome enters the permutation engine."""

from typing import Any

import numpy as np

from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.forms import Weights

_FEW_MISSING = 0.05
_VARIANCE = 0.9, 1.02
_ENOUGH_ROWS = 100


def outcome_weights(outcome: Outcome, ranked: bool) -> Weights:
    if ranked:
        return Weights(outcome.centred_ranks)
    values = outcome.values / outcome.unit
    exact = (outcome.values % 1 == 0).all() and outcome.unit < 2**52
    rounding = np.finfo(float).eps / (values.std() * len(values) ** 0.5)
    return Weights(outcome.centred, 0.0 if exact else float(rounding))


def share_weights(term: Any, weights: Weights) -> Array:
    """Which columns can take the whole outcome's weights, with their gaps filled by their mean.

    Those with few gaps can, if the outcome's variance is much the same without those rows. A 2%
    rise makes a p-value of 1e-5 too small by a fifth, and a fall errs on the safe side. The rest
    must permute only their own rows.
    """
    if not isinstance(term, np.ndarray) or not (absent := term != term).any():
        return np.ones(term.shape[1], bool)
    rows, w = len(term), weights.values
    places, columns = absent.nonzero()
    gaps, total, squares = (np.bincount(columns, w[places] ** k, term.shape[1]) for k in range(3))
    variance = (1 - squares - total**2 / (rows - gaps)) * (rows - 1) / (rows - gaps - 1)
    few = (gaps <= _FEW_MISSING * rows) & (_VARIANCE[0] <= variance) & (variance <= _VARIANCE[1])
    return np.asarray((gaps == 0) | (few & (rows >= _ENOUGH_ROWS)))


def filled(term: Any) -> Any:
    """The term less its mean, with zero in its gaps; as it is if it has none."""
    if not isinstance(term, np.ndarray) or not (absent := term != term).any():
        return term
    term = np.where(absent, 0.0, term.astype(np.float64))
    term -= term.sum(axis=0) / (len(term) - absent.sum(axis=0))
    term[absent] = 0
    return term


def variance_explained(ranked: bool, n: Array, df: int) -> tuple[Array, Array | None]:
    """The factor and the curvature that turn R squared into H or z^2, or else df F or t^2."""
    return (n - 1, None) if ranked else (n - 1 - df, 1 / (n - 1 - df))
