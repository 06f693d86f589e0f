"""Natural logarithms of textbook p-values."""

import math
from typing import Literal

import numpy as np
from scipy.special import log_ndtr

from .._kernels.jit import Array, round_up
from .._kernels.tails.textbook import LANES, finish_f_tails, log_chi2_tails, log_f_tails

Alternative = Literal["two-sided", "greater", "less"]
SIGNS = {"two-sided": 0, "greater": 1, "less": -1}
_LOG_2 = math.log(2)


def oriented(signed: Array, alternative: Alternative) -> Array:
    """A signed statistic turned so that larger values speak for the alternative."""
    if alternative == "two-sided":
        return np.abs(signed)
    return signed if alternative == "greater" else -signed


def log_normal(
    gap: Array, alternative: Alternative, sd: Array | float = 1.0, continuity: float = 0.0
) -> Array:
    """The normal tail of a statistic that lies `gap` above its expectation."""
    z = (oriented(gap, alternative) - continuity) / sd
    if alternative == "two-sided":
        return log_chi2(np.maximum(z, 0) ** 2, np.ones(len(z)))
    return np.asarray(log_ndtr(-z))


def log_student(t: Array, df: Array, alternative: Alternative) -> Array:
    both = log_f(t * t, np.ones(len(t)), df)
    if np.isinf(both).any():  # t * t overflows only where the tail is a pure power
        huge = np.flatnonzero((np.abs(t) > 1e150) & np.isfinite(t))
        edge = log_f(np.full(len(huge), 1e300), np.ones(len(huge)), df[huge])
        both[huge] = edge - df[huge] * np.log(np.abs(t[huge]) / 1e150)
    if alternative == "two-sided":
        return both
    return np.where(oriented(t, alternative) > 0, both - _LOG_2, np.log1p(-np.exp(both) / 2))


def log_textbook(
    value: Array, df: Array, residual_df: Array | None, alternative: Alternative
) -> Array:
    """Of chi-squared or, with `residual_df`, of F times its df. A one-sided test needs its sign."""
    if alternative == "two-sided":
        size = np.abs(value)
        return log_chi2(size, df) if residual_df is None else log_f(size / df, df, residual_df)
    root = np.copysign(np.sqrt(np.abs(value)), value)
    if residual_df is None:
        return log_normal(root, alternative)
    return log_student(root, residual_df, alternative)


def log_f(statistic: Array, df1: Array, df2: Array) -> Array:
    arrays = _with_room(statistic, df1, df2)
    if log_f_tails(*arrays):
        finish_f_tails(*arrays)
    return arrays[-1][: len(statistic)]


def log_chi2(statistic: Array, df: Array) -> Array:
    arrays = _with_room(statistic, df)
    log_chi2_tails(*arrays)
    return arrays[-1][: len(statistic)]


def _with_room(*arrays: Array) -> list[Array]:
    """The arrays as kernels take them, and one more for the result."""
    out = np.empty(round_up(len(arrays[0]), LANES))
    return [*(np.ascontiguousarray(a, float) for a in arrays), out]
