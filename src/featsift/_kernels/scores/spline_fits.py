"""One penalised spline for each column, with REML's smoothness and Wood's (2013) test.

Among orthonormal shapes a penalty only shrinks each score, by 1 / (1 + penalty x roughness). So
REML, the degrees of freedom and the test are sums of at most nine terms. A logistic fit chooses
the penalty anew for each of its weighted least-squares steps.
"""

import math

import numpy as np

from ..jit import Array, kernel, routine
from .splines import KNOTS, SHAPES, Spline, decompose, evaluate, lay_out

# What is kept of a fit. The statistic's two versions are SQUARES - CROSS and SQUARES + CROSS.
ROWS, SQUARES, CROSS, RANK, RESIDUAL_DF, SIZE = range(6)
FIELDS = 6
LEAST_RESIDUAL = 1e-9  # of the outcome's squares: below it a fit is perfect but for rounding
LEAST_WEIGHT = 1e-9
_STEPS, _FREE_STEPS = 40, 15  # the penalty is held at last, lest it swing between two optima


def fit_splines(columns: Array, y: Array, binomial: bool) -> tuple[Array, Array]:
    """For float64 columns, given as rows: the fits (columns, FIELDS), and the share of y's squares
    that each shape explains without a penalty (columns, SHAPES).
    """
    fits, shares = np.full((len(columns), FIELDS), np.nan), np.zeros((len(columns), SHAPES))
    space = Spline.empty(len(y)), np.empty((5, len(y))), np.empty((2, KNOTS))
    _fit(columns, np.sort(columns), np.array(y, np.float64), binomial, *space, fits, shares)
    return fits, shares


@routine
def _reml(spline: Spline, k: int, penalty: float, rest: float, df: int) -> tuple[float, float]:
    """Minus twice the restricted log likelihood, and its slope in the penalty's logarithm.

    `rest` is what no shape explains. With df = 0 the variance is known to be one.
    """
    squares, product, rise, fall = rest, 1.0, 0.0, 0.0
    for i in range(2, k):
        kept = 1 / (1 + penalty * spline.roughness[i])
        lost = penalty * spline.roughness[i] * kept
        squares += lost * spline.scores[i] ** 2
        rise += lost * kept * spline.scores[i] ** 2
        product, fall = product * lost, fall + kept
    if df:
        return df * math.log(squares) - math.log(product), df * rise / squares - fall
    return squares - math.log(product), rise - fall


@routine
def _best_penalty(spline: Spline, k: int, rest: float, df: int) -> float:
    """REML can have several optima, so a grid comes before the bisection."""
    if k == 2:
        return 0.0
    penalty, best, least = 1e7 / spline.roughness[2], 0.0, math.inf
    for _ in range(200):
        value = _reml(spline, k, penalty, rest, df)[0]
        if value < least:
            best, least = penalty, value
        penalty /= 2
        if penalty * spline.roughness[k - 1] < 1e-4:
            break
    low, high = best / 2, best * 2
    for _ in range(32):
        best = math.sqrt(low * high)
        if _reml(spline, k, best, rest, df)[1] > 0:
            high = best
        else:
            low = best
    return best


@routine
def _fit_logistic(spline: Spline, k: int, n: int, mean: float, work: Array, small: Array) -> float:
    """Leave the last step's shapes in `spline`, and return its penalty."""
    y, weights, weighted, logits, proposed = work[0], work[1], work[2], work[3], work[4]
    penalty, start = 0.0, math.log(mean / (1 - mean))
    for row in range(n):
        logits[row] = start
    for iteration in range(_STEPS):
        for row in range(n):
            p = 1 / (1 + math.exp(-logits[row]))
            weights[row] = max(p * (1 - p), LEAST_WEIGHT)
            weighted[row] = weights[row] * logits[row] + y[row] - p
        decompose(spline, k, n, weights, weighted)
        if iteration < _FREE_STEPS:
            penalty = _best_penalty(spline, k, 0.0, 0)
        for i in range(k):
            small[0, i] = spline.scores[i] / (1 + penalty * spline.roughness[i])
        evaluate(spline, k, n, small[0], proposed)
        moved, excess = 0.0, 1.0
        for row in range(n):
            change = proposed[row] - logits[row]
            moved += weights[row] * change**2
            excess = max(excess, abs(change) / (1 + abs(logits[row])))
        if moved < 1e-8:
            break
        for row in range(n):  # a full step overshoots where a rare value meets a rare class
            logits[row] += (proposed[row] - logits[row]) / excess
    return penalty


@kernel
def wood_statistic(z: Array, size: int, rank: float, fit: Array) -> None:
    """Sum the squares of `rank` standardised estimates, given from the most variable down.

    A fractional rank mixes the last two by a term whose sign is arbitrary.
    """
    rank = min(max(rank, 1.0), float(size))
    whole = int(rank)
    fit[SQUARES], fit[CROSS], fit[RANK], fit[SIZE] = 0.0, 0.0, rank, size
    for i in range(whole):
        fit[SQUARES] += z[i] ** 2
    if whole < size:
        part = rank - whole
        fit[SQUARES] += part * z[whole] ** 2
        fit[CROSS] = math.sqrt(2 * part * (1 - part)) * abs(z[whole - 1] * z[whole])


@kernel
def _fit(
    columns: Array,
    ascending: Array,
    outcome: Array,
    binomial: bool,
    spline: Spline,
    work: Array,
    small: Array,
    fits: Array,
    shares: Array,
) -> None:
    y, ones, centred, z = work[0], work[1], work[2], small[1]
    for j in range(len(columns)):
        n, mean, total = 0, 0.0, 0.0
        for row in range(len(outcome)):
            if columns[j, row] == columns[j, row]:
                y[n] = outcome[row]
                mean += y[n] - y[0]
                n += 1
        fits[j, ROWS], mean = n, y[0] + mean / n
        for row in range(n):
            ones[row], centred[row] = 1.0, y[row] - mean
            total += centred[row] ** 2
        k = lay_out(columns[j], ascending[j], n, spline) if n > 2 and total > 0 else 0
        if not k:
            continue
        decompose(spline, k, n, ones, centred)
        rest = total
        for i in range(1, k):
            shares[j, i - 1] = spline.scores[i] ** 2 / total
            rest -= spline.scores[i] ** 2
        rest = max(rest, LEAST_RESIDUAL * total)
        if binomial:
            penalty = _fit_logistic(spline, k, n, mean, work, small)
        else:
            penalty = _best_penalty(spline, k, rest, n - 2)
        rank, df = 0.0, n - 1.0
        for i in range(1, k):
            kept = 1 / (1 + penalty * spline.roughness[i])
            rank, df = rank + kept * (2 - kept), df - kept
            rest += ((1 - kept) * spline.scores[i]) ** 2
            z[i - 1] = math.sqrt(kept) * spline.scores[i]
        for i in range(0 if binomial else k - 1):
            z[i] /= math.sqrt(rest / df)
        wood_statistic(z, k - 1, rank, fits[j])
        fits[j, RESIDUAL_DF] = df
