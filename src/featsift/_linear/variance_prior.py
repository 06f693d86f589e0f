"""The scaled inverse chi-squared prior of the columns' variances, fitted by the moments of their
logarithms (Smyth 2004). With a trend, its scale is a smooth function of a column's mean (Law and
others 2014).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from .._kernels.jit import Array

CERTAIN = 1e12  # degrees of freedom that stand for infinity
_LEAST_VARIANCE = 1e-5  # of the median one; limma's stand-in for zero, which has no logarithm
_KNOTS_FROM = (3, 6, 30)  # columns at which limma's trend gains a degree of freedom


class Trend(NamedTuple):
    """A natural cubic spline."""

    knots: Array
    coefficients: Array

    def __call__(self, means: Array) -> Array:
        return np.asarray(np.einsum("k,kc->c", self.coefficients, _basis(means, self.knots)))


class Prior(NamedTuple):
    df: float
    deviation: float  # the root of its variance, which might be out of range
    trend: Trend | None = None  # what is added to the variance's logarithm
    pooled_df: float = np.inf  # of all the columns that it was fitted to


def _basis(x: Array, knots: Array) -> Array:
    """Truncated powers, which are linear beyond the outer knots. Shaped (knots, len(x))."""
    x, knots = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (x, knots))
    cubes = np.maximum(x - knots[:, None], 0)
    cubes *= cubes * cubes
    differences = (cubes[:-1] - cubes[-1]) / (1 - knots[:-1, None])
    return np.vstack([np.ones(len(x)), x, differences[:-1] - differences[-1]])


def _fit_trend(logs: Array, means: Array) -> Trend | None:
    count = min(1 + sum(len(logs) >= least for least in _KNOTS_FROM), len(np.unique(means)))
    if count < 2:
        return None
    knots = np.unique(np.quantile(means, np.linspace(0, 1, count)))
    return Trend(knots, np.linalg.lstsq(_basis(means, knots).T, logs)[0])


def _inverse_trigamma(value: float) -> float:
    """Newton's method on the reciprocal, which is nearly linear."""
    x = 0.5 + 1 / value
    for _ in range(100):
        trigamma = polygamma(1, x)
        change = trigamma * (1 - trigamma / value) / polygamma(2, x)
        x += change
        if abs(change) < 1e-12 * x:
            break
    return float(x)


def fit_prior(deviations: Array, df: Array, means: Array | None = None) -> Prior:
    """From the columns' residual standard deviations. With their `means` it has a trend."""
    if len(df) < 2 or not deviations.any():
        return Prior(0.0, 0.0)
    unit = float(np.median(deviations[deviations > 0]))
    variances = (deviations / unit) ** 2
    variances = np.maximum(variances, _LEAST_VARIANCE * (np.median(variances) or variances.mean()))
    halves, index = np.unique(df / 2, return_inverse=True)
    logs = np.log(variances) - (digamma(halves) - np.log(halves))[index]
    trend, terms = None, 1
    if means is not None and (trend := _fit_trend(logs, means)) is not None:
        logs, terms = logs - trend(means), len(trend.knots)
    excess = logs.var(ddof=terms) - polygamma(1, halves)[index].mean()
    prior_df, variance = CERTAIN, variances.mean() if trend is None else 1.0
    if excess > 1 / CERTAIN:
        half = _inverse_trigamma(excess)
        prior_df, variance = 2 * half, np.exp(logs.mean() + digamma(half)) / half
    return Prior(prior_df, unit * float(np.sqrt(variance)), trend, df.sum())
