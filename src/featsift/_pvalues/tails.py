"""Natural logarithms of textbook p-values."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.special import log_ndtr

from .._kernels.jit import Array, round_up
from .._kernels.tails import LANES, log_chi2_tails, log_f_tails

Alternative = Literal["two-sided", "greater", "less"]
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
    tail: Array = log_ndtr((continuity - oriented(gap, alternative)) / sd)
    return np.minimum(tail + _LOG_2, 0.0) if alternative == "two-sided" else tail


def log_student(t: Array, df: Array, alternative: Alternative) -> Array:
    both = log_f(t * t, np.ones(len(t)), df)
    if np.isinf(both).any():  # t * t overflows only where the tail is a pure power
        huge = np.flatnonzero((np.abs(t) > 1e150) & np.isfinite(t))
        edge = log_f(np.full(len(huge), 1e300), np.ones(len(huge)), df[huge])
        both[huge] = edge - df[huge] * np.log(np.abs(t[huge]) / 1e150)
    if alternative == "two-sided":
        return both
    return np.where(oriented(t, alternative) > 0, both - _LOG_2, np.log1p(-np.exp(both) / 2))


def log_f(statistic: Array, df1: Array, df2: Array) -> Array:
    return _tails(log_f_tails, statistic, df1, df2)


def log_chi2(statistic: Array, df: Array) -> Array:
    return _tails(log_chi2_tails, statistic, df)


def _tails(kernel: Callable[..., None], *arrays: Array) -> Array:
    out = np.empty(round_up(len(arrays[0]), LANES))
    kernel(*(np.ascontiguousarray(a, float) for a in arrays), out)
    return out[: len(arrays[0])]
