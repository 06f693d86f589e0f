"""A test of a spline's shapes that holds its level where Wood's does not.

Wood's test takes the chosen smoothness as given and its estimates as normal. Here the score tests
of the first 1, 2, ... shapes share the level between them, the smoother ones getting more, which
pays for the choice. The tail of d shapes is judged along the curve that they fit: that is a linear
statistic, whose sound tail says how large a normal one would be as rare. No single direction
overstates the rate at which the joint tail falls, so this errs on the safe side.
"""

import math
from collections.abc import Callable

import numpy as np

from .._kernels.jit import Array
from .._kernels.scores.splines import SHAPES
from .._null import sound
from .._null.methods import SADDLEPOINT
from .._null.textbook import Alternative, log_f

# From curves (problems, rows) and their correlations with the outcome: NaN where Student's holds.
LinearTails = Callable[[Array, Array, Alternative], sound.Tails]
KNOWN_VARIANCE = 1e6  # degrees of freedom at which F is as good as chi-squared
_COUNTS = np.arange(1, SHAPES + 1)
_PORTIONS = _COUNTS**-1.5
_PERFECT = 1 - 1e-9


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


def smooth_tails(
    shapes: Array, r: Array, sizes: Array, df: float, linear: LinearTails
) -> sound.Tails:
    """For orthonormal shapes (problems, SHAPES, rows) that correlate by r with the outcome.

    Only the line and the most promising number of shapes are tried.
    """
    log_p, method = linear(shapes[:, 0], r[:, 0], "two-sided")
    trusted = np.isnan(log_p)
    log_p[trusted] = _log_tail(_odds(r[trusted, 0] ** 2), 1, df)
    log_p -= _log_portion(1, sizes)
    best = nested_tails(r**2, sizes, df).argmin(axis=1) + 1
    if len(some := np.flatnonzero(best > 1)):
        count = best[some]
        amounts = r[some] * (count[:, None] >= _COUNTS)
        length = np.sqrt((amounts**2).sum(axis=1))
        curves = (shapes[some] * (amounts / length[:, None])[:, :, None]).sum(axis=1)
        along, odds = linear(curves, length, "greater").log_p, _odds(length**2)
        if (known := ~np.isnan(along)).any():
            odds[known] = _as_rare(along[known] + math.log(2), df)
        curved = _log_tail(odds, count, df) - _log_portion(count, sizes[some])
        log_p[some] = np.minimum(log_p[some], curved)
    # Sidak's form of the bound stays below one, so that weak columns still have an order.
    mild = (sizes > 1) & (log_p > -30)
    log_p[mild] = np.log(-np.expm1(-np.exp(log_p[mild])))
    return sound.Tails(log_p, np.where(trusted | (sizes > 1), SADDLEPOINT, method))


def shuffled(y: Array, df: float) -> LinearTails:
    """The permutation null of y, which has `df` dimensions."""
    levels, counts = np.unique(y, return_counts=True)
    two = len(levels) == 2
    outcome = sound.sample_of_sizes(counts[:, None]) if two else sound.sample_of_rows(y[None])
    n = len(y)

    def tails(curves: Array, r: Array, alternative: Alternative) -> sound.Tails:
        if df < n - 1:  # residuals have fewer dimensions than their rearrangements
            r = np.sign(r) * np.sqrt(1 - (1 + _odds(r**2)) ** -((df - 1.5) / (n - 2.5)))
        same = outcome._replace(segments=np.zeros(len(r), np.intp))
        z = r * math.sqrt(n - 1)
        return sound.linear(sound.sample_of_rows(curves), same, z, alternative, student=True)

    return tails
