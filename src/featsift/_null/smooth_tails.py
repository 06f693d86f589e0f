"""A test of a spline's shapes that holds its level where Wood's does not.

Wood's test takes the chosen smoothness as given and its estimates as normal. Here the score tests
of the first 1, 2, ... shapes share the level between them, the smoother ones getting more, which
pays for the choice. The tail of d shapes is judged along the curve that they fit: that is a linear
statistic, whose own tail says how large a normal one would be as rare. No single direction
overstates the rate at which the joint tail falls, so this errs on the safe side.
"""

import math
from collections.abc import Callable

import numpy as np

from .._data.design import Design
from .._kernels.jit import Array
from .._kernels.scores.spline_fits import LEAST_RESIDUAL
from .._kernels.scores.splines import SHAPES
from .._kernels.sums.histograms import histograms_of_rows
from .._kernels.tails.independent_sums import independent_tails
from .._linear.additive import Additive, other_terms, span
from .._linear.projection import orthonormal
from .._linear.sums import Margins
from .bernoulli import firth_probabilities
from .methods import SADDLEPOINT
from .scaled_residuals import equivalent_share
from .tails import Tails, margin_tails
from .textbook import Alternative, log_f

# From curves (problems, rows) of unit length, and their correlations with the outcome.
LinearTails = Callable[[Array, Array, Alternative], Tails]
KNOWN_VARIANCE = 1e6  # degrees of freedom at which F is as good as chi-squared
_COUNTS = np.arange(1, SHAPES + 1)
_PORTIONS = _COUNTS**-1.5  # how the tests of 1, 2, ... shapes share the level
_PERFECT = 1 - 1e-9  # the greatest R^2, so that its odds are finite


def _log_tail(odds: Array, count: Array | int, df: Array | float) -> Array:
    """Of R^2 / (1 - R^2), when `count` of `df` dimensions are fitted to normal noise."""
    odds, counts, left = np.broadcast_arrays(odds, count, np.maximum(df - count, 1))
    return log_f((odds * left / counts).ravel(), counts.ravel(), left.ravel()).reshape(odds.shape)


def _odds(share: Array) -> Array:
    share = np.minimum(share, _PERFECT)
    return np.asarray(share / (1 - share))


def _log_portion(count: Array | int, sizes: Array) -> Array:
    return np.asarray(np.log(_PORTIONS[count - 1] / _PORTIONS.cumsum()[sizes - 1]))


def nested_tails(shares: Array, sizes: Array, df: Array | float) -> Array:
    """Log of each nested test's normal-theory p-value over its portion, shaped like `shares`."""
    tails = _log_tail(_odds(shares.cumsum(axis=1)), _COUNTS, np.reshape(df, (-1, 1)))
    tails -= _log_portion(_COUNTS, sizes[:, None])
    return np.where(sizes[:, None] >= _COUNTS, tails, np.inf)


def _as_rare(log_p: Array, df: float) -> Array:
    """The odds of one dimension that have these tails."""
    log_odds = np.zeros(len(log_p))
    for halving in range(36):
        short = _log_tail(np.exp(log_odds), 1, df) > log_p
        log_odds += np.where(short, 16.0, -16.0) / 2**halving
    return np.asarray(np.exp(log_odds))


def smooth_tails(shapes: Array, r: Array, sizes: Array, df: float, linear: LinearTails) -> Tails:
    """For orthonormal shapes (problems, SHAPES, rows) that correlate by r with the outcome.

    Only the line and the most promising number of shapes are tried.
    """
    log_p, method = linear(shapes[:, 0], r[:, 0], "two-sided")
    log_p -= _log_portion(1, sizes)
    best = nested_tails(r**2, sizes, df).argmin(axis=1) + 1
    if len(bent := np.flatnonzero(best > 1)):
        count = best[bent]
        amounts = r[bent] * (count[:, None] >= _COUNTS)
        length = np.sqrt((amounts**2).sum(axis=1))
        curves = (shapes[bent] * (amounts / length[:, None])[:, :, None]).sum(axis=1)
        odds = _as_rare(linear(curves, length, "greater").log_p + math.log(2), df)
        curved = _log_tail(odds, count, df) - _log_portion(count, sizes[bent])
        log_p[bent] = np.minimum(log_p[bent], curved)
    # Sidak's form of the bound stays below one, so that weak columns still have an order.
    mild = (sizes > 1) & (log_p > -30)
    log_p[mild] = np.log(-np.expm1(-np.exp(log_p[mild])))
    return Tails(log_p, np.where(sizes > 1, SADDLEPOINT, method))


def shuffled(y: Array, df: float) -> LinearTails:
    """The permutation null of y, which has `df` dimensions."""
    n, outcome = len(y), histograms_of_rows((y - y.mean())[None] / (y.std() * math.sqrt(len(y))))

    def tails(curves: Array, r: Array, alternative: Alternative) -> Tails:
        if df < n - 1:  # residuals have fewer dimensions than their rearrangements
            r = np.sign(r) * np.sqrt(equivalent_share(r * r, np.array(df - 1), n - 2))
        same, variance = outcome.take(np.zeros(len(r), np.intp)), np.full(len(r), 1 / (n - 1))
        return margin_tails(
            Margins(histograms_of_rows(curves), same, r, variance), 1, n, alternative == "two-sided"
        )

    return tails


def term_tails(model: Additive, j: int, y: Array, binomial: bool) -> Tails:
    """The score test of what term j's shapes add to a model without it."""
    others, n = other_terms(model, j), len(y)
    probabilities, sqrt_weights = np.zeros(n), np.ones(n)
    if binomial:
        design = Design(np.array([0, n]), orthonormal(others.T - others.mean(axis=1)))
        probabilities = firth_probabilities(y, design)
        sqrt_weights = np.sqrt(probabilities * (1 - probabilities))
    known = span(others * sqrt_weights) if binomial else others
    residuals = (y - probabilities) / sqrt_weights
    residuals -= known @ residuals @ known
    shapes, size = np.zeros((1, SHAPES, n)), 0
    for shape in model.design[model.bounds[j] : model.bounds[j + 1]] * sqrt_weights:
        new = shape - known @ shape @ known
        new -= shapes[0] @ new @ shapes[0]
        if new @ new > 1e-9 * (shape @ shape):
            shapes[0, size] = new / np.linalg.norm(new)
            size += 1
    if not size or residuals @ residuals < LEAST_RESIDUAL:
        return Tails.of(np.zeros(1), SADDLEPOINT)  # the others leave nothing

    def bernoulli(curves: Array, r: Array, alternative: Alternative) -> Tails:
        scores = (curves / sqrt_weights)[:, None]
        by_class = np.array([[1 - probabilities, probabilities]])
        z = r * math.sqrt(KNOWN_VARIANCE)
        log_p = independent_tails(scores, by_class, np.ones(n), z, alternative == "two-sided")
        return Tails.of(log_p, SADDLEPOINT)

    df = KNOWN_VARIANCE if binomial else n - len(others)
    # Fitted probabilities are too extreme, and understate the variance by about the share fitted.
    squares = df * n / (n - len(others)) if binomial else residuals @ residuals
    r = shapes @ residuals / math.sqrt(squares)
    linear = bernoulli if binomial else shuffled(residuals, df)
    return smooth_tails(shapes, r, np.array([size]), df, linear)
