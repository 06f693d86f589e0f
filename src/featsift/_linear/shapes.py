"""How far scores are from normal, and what that does to the null of their sum of products."""

from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import CUBES, FOURTHS, SQUARES, Moments, N
from .._kernels.jit import Array
from .._kernels.simd.layout import to_panel
from .._kernels.sums.histograms import describe_ties
from .._kernels.sums.moments import class_moments
from .._kernels.tails.normality import judge_values
from .._kernels.tails.shapes import LEVELS, RANKS, VALUES, Side, null_shapes

_CROWDED = 0.1, 0.2  # shares of tied pairs of rows that start to rule out normal errors, and do
_COARSE = 0.3, 0.6  # the same for the least gap of a tied column, in residual standard deviations
UNTIED = 1e-9  # a `tied_share` below what one tie takes, up to 1,000 rows


def ramp(values: Any, low: Any, high: Any) -> Array:
    """From 0 at `low` to 1 at `high`, so that no decision makes p-values jump. NaN gives 1."""
    return np.asarray(np.fmax(np.fmin((values - low) / (high - low), 1), 0))


def _side(coding: int, planes: Array, tied: Array | bool = False) -> Side:
    return Side(coding, np.ascontiguousarray(planes, np.float64), np.array(tied, ndmin=1))


def of_levels(counts: Array) -> Side:
    """From counts shaped (levels, strata, columns)."""
    return _side(LEVELS, counts)


def of_values(central: Moments, tied: Array | bool) -> Side:
    return _side(VALUES, central.planes, tied)


def of_ranks(n: Array, squares: Array) -> Side:
    """Both are shaped (strata, columns)."""
    planes = np.empty((SQUARES + 1, *n.shape))
    planes[N], planes[SQUARES] = n, squares
    return _side(RANKS, planes)


class Shape(NamedTuple):
    variance: Array
    skew: Array  # its size
    excess: Array


def shape_of_values(central: Moments) -> Shape:
    variance, n = central.planes[SQUARES] / central.n, central.n
    skew = np.abs(central.planes[CUBES]) / (n * variance * np.sqrt(variance))
    return Shape(variance, skew, central.planes[FOURTHS] / (n * variance * variance) - 3)


def tied_share(n: Array, squares: Array) -> Array:
    """What ties take from the squares of ranks: about the sum of the cubed shares of the values."""
    return np.maximum(1 - 12 * squares / (n * n * n - n), 0)


class NullShape(NamedTuple):
    """Of a standardised sum of products under permutations, by column."""

    skew: Array
    excess: Array  # beyond that of Student's and Fisher's distributions
    finite: Array  # what those lack of the normal's kurtosis
    step: Array

    @classmethod
    def of(cls, a: Side, b: Side) -> "NullShape":
        shapes = np.empty((4, a.planes.shape[2]))
        null_shapes(a, b, shapes)
        return cls(*shapes)

    @classmethod
    def of_cumulants(cls, second: Array, third: Array, fourth: Array, step: Array) -> "NullShape":
        sd = np.sqrt(second)
        return cls(np.abs(third) / (second * sd), fourth / (second * second), 0 * sd, step / sd)

    def critical(self, z: float) -> Array:
        """The square of the deviate that is as rare as a normal z, in the longest tail."""
        excess = self.excess - self.finite
        skew = np.maximum(self.skew, np.sqrt(np.maximum(excess, 0)))
        return skewed_quantile(skew, excess, z) ** 2


def skewed_quantile(skew: Array, excess: Array, z: float) -> Array:
    """Of a standardised binomial count of that shape, by its large-deviation rate. With kurtosis
    enough it is a Poisson count.
    """
    skew = np.maximum(skew, 1e-3)
    trials = np.maximum(2 / np.maximum(skew * skew - excess, 1e-6 * skew * skew), 1)
    variance = 1 / (4 + trials * skew * skew)
    p = 2 * variance / (1 + np.sqrt(1 - 4 * variance))
    rate, step = z * z / (2 * trials), z * np.sqrt(variance / trials)
    share = np.minimum(p + step * (1 + skew * z / 6), 1 - 1e-9)
    for _ in range(4):
        odds, rest = np.log(share / p), np.log1p((p - share) / (1 - p))
        share = np.minimum(
            share - (share * odds + (1 - share) * rest - rate) / (odds - rest), 1 - 1e-9
        )
    short = np.maximum(rate / -np.log(p), 1)  # if even the greatest count is commoner than that
    return np.asarray((share - p) / step * z * np.sqrt(short))


def abnormality(central: Moments, rows: Array, scores: tuple[float, float]) -> Array:
    """From 0 to 1: how surely the values of all groups, as so many free `rows`, are not normal."""
    doubt = np.empty(len(rows))
    judge_values(
        np.ascontiguousarray(central.planes), np.asarray(rows, float), scores, np.zeros(7), doubt
    )
    return doubt


def coarseness(block: Block, columns: Array, sd: Array) -> Array:
    """From 0 to 1: how far ties rule the normal model out. `sd` is that of the residuals.

    A block of one column serves for every `sd`.
    """
    share, gap = np.zeros((2, len(columns)))
    if (tied := block.may_tie(columns)).any():
        share[tied], gap[tied] = describe_ties(block.histograms(columns[tied]))
    return np.maximum(ramp(share, *_CROWDED), (share > 0) * ramp(gap / sd, *_COARSE))


def outcome_coarseness(outcome: Outcome, sd: Array) -> Array:
    return coarseness(Block(outcome.values[:, None], range(1)), np.zeros(1, np.intp), sd)


def moments_of_columns(residuals: Array) -> Moments:
    """The central moments of a matrix's columns. NaN is skipped."""
    rows = len(residuals)
    planes = class_moments(to_panel(residuals), np.arange(rows), np.array([0, rows]))
    return Moments(planes).central()
