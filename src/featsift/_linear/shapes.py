"""How far scores are from normal, and what that does to the null of their sum of products."""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import CUBES, FOURTHS, SQUARES, Moments
from .._kernels.jit import Array
from .._kernels.sums.histograms import describe_ties

# Normal scores at which a test of skewness or kurtosis starts to rule the normal model out, and
# at which it has. Normal columns with strong effects lose much by a false alarm, so these are high.
STRICT, LENIENT = (3.0, 3.6), (1.3, 1.7)
FEWEST_JUDGED = 8  # residuals; fewer show nothing of their shape
_CROWDED = 0.1, 0.2  # the same for the share of pairs of rows that tie
_COARSE = 0.3, 0.6  # and for the least gap of a tied column, in residual standard deviations


def ramp(values: Any, low: Any, high: Any) -> Array:
    """From 0 at `low` to 1 at `high`, so that no decision makes p-values jump. NaN gives 1."""
    return np.asarray(np.fmax(np.fmin((values - low) / (high - low), 1), 0))


class Shape(NamedTuple):
    """Of one side's scores, by stratum and column. Those of levels are Mardia's."""

    variance: Array
    skew: Array  # its size
    excess: Array
    step: Array  # at most, between neighbouring values, in standard deviations
    dimension: Array | int = 1


def shape_of_levels(counts: Array) -> Shape:
    """From counts shaped (levels, strata, columns)."""
    n, used = counts.sum(axis=0), (counts > 0).sum(axis=0)
    inverses = np.where(counts > 0, n / counts, 0)
    inverse, rarest = inverses.sum(axis=0), inverses.max(axis=0)
    return Shape(
        1 - (counts * (counts / (n * n))).sum(axis=0),
        np.sqrt(np.maximum(inverse - 3 * used + 2, 0)),
        inverse - used * used - 2 * used + 2,
        rarest / np.sqrt(rarest - 1),
        used - 1,
    )


def shape_of_values(central: Moments, tied: Array | bool) -> Shape:
    """A column with ties might have just two values, which are then the farthest apart."""
    variance, n = central.planes[SQUARES] / central.n, central.n
    skew = np.abs(central.planes[CUBES]) / (n * variance * np.sqrt(variance))
    excess = central.planes[FOURTHS] / (n * variance * variance) - 3
    return Shape(variance, skew, excess, tied * np.sqrt(4 + skew * skew))


def tied_share(n: Array, squares: Array) -> Array:
    """What ties take from the squares of ranks: about the sum of the cubed shares of the values."""
    return np.maximum(1 - 12 * squares / (n * n * n - n), 0)


def shape_of_ranks(n: Array, squares: Array) -> Shape:
    """Bounds: those of one crowd of equal values at either end, or of two equal crowds."""
    ties = tied_share(n, squares)
    skew2 = 3 * ties / (1 - ties)
    step = np.minimum(np.cbrt(ties) + (len(n) > 1) / n, 0.5) * np.sqrt(12 / (1 - ties))
    return Shape(
        1 - ties,
        np.sqrt(skew2),
        np.where(skew2 > 3.2, skew2 - 1.2, -np.minimum(1.2 + 3.2 * ties, 2)),
        step,
    )


class NullShape(NamedTuple):
    """Of a standardised sum of products under permutations, by column."""

    skew: Array
    excess: Array  # beyond that of Student's and Fisher's distributions
    finite: Array  # what those lack of the normal's kurtosis
    step: Array

    @classmethod
    def of(cls, a: Shape, b: Shape, n: Array) -> "NullShape":
        """Strata count by their share of the variance."""
        variance = np.where(n > 1, a.variance * b.variance * n, 0)
        share = np.nan_to_num(variance) / np.nansum(variance, axis=0)
        root, df = np.sqrt(share / n), a.dimension * b.dimension

        def total(parts: Array) -> Array:
            return np.asarray(np.where(share > 0, parts, 0).sum(axis=0))

        return cls(
            total(a.skew * b.skew * root * share),
            total(a.excess * b.excess * share * share / n),
            total(2 * df * (a.dimension + b.dimension + 1) * share * share / n),
            np.where(share > 0, a.step * b.step * root, 0).max(axis=0),
        )

    @classmethod
    def of_cumulants(cls, second: Array, third: Array, fourth: Array, step: Array) -> "NullShape":
        sd = np.sqrt(second)
        return cls(np.abs(third) / (second * sd), fourth / (second * second), 0 * sd, step / sd)

    def critical(self, z: float) -> Array:
        """The square of the deviate that is as rare as a normal z, in the longest tail."""
        excess = self.excess - self.finite
        return (
            skewed_quantile(np.maximum(self.skew, np.sqrt(np.maximum(excess, 0))), excess, z) ** 2
        )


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


@functools.lru_cache(maxsize=1024)
def _normal_limits(n: int, z: float) -> tuple[float, float, float]:
    """The skewness (D'Agostino 1970), and the greatest and least excess kurtosis (Anscombe and
    Glynn 1983), of n normal values that are as rare as a normal z.
    """
    beta = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w2 = max((2 * (beta - 1)) ** 0.5 - 1, 1 + 1e-9)
    skew = (2 / (w2 - 1)) ** 0.5 * np.sinh(z * np.sqrt(np.log(w2) / 2))
    skew *= (6 * (n - 2) / ((n + 1) * (n + 3))) ** 0.5
    sd = (24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))) ** 0.5
    lean = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    lean *= (6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3))) ** 0.5
    a = 6 + 8 / lean * (2 / lean + (1 + 4 / lean**2) ** 0.5)
    roots = (1 - 2 / (9 * a) - side * z * (2 / (9 * a)) ** 0.5 for side in (1, -1))
    most, least = (
        sd * ((1 - 2 / a) / root**3 - 1) * (a / 2 - 2) ** 0.5 - 6 / (n + 1) for root in roots
    )
    return skew, most, least


def abnormality(shape: Shape, rows: Array, limits: tuple[float, float] = STRICT) -> Array:
    """From 0 to 1: how surely so many residuals are not normal."""
    sizes, which = np.unique(np.nan_to_num(rows).astype(np.intp), return_inverse=True)
    found = np.array(
        [[_normal_limits(max(n, FEWEST_JUDGED), z) for z in limits] for n in sizes.tolist()]
    )
    low, high = found.reshape(-1, 2, 3)[which].transpose(1, 2, 0)
    signs = [
        ramp(v, a, b)
        for v, a, b in zip((shape.skew, shape.excess, shape.excess), low, high, strict=True)
    ]
    return np.asarray(np.where(rows >= FEWEST_JUDGED, np.max(signs, axis=0).ravel(), 0))


def unequal_variances(squares: Array, df: Array) -> Array:
    """From 0 to 1: how surely groups (groups, columns) differ in variance, by Bartlett's test."""
    used, total = df > 0, df.sum(axis=0)
    logs = np.where(used, df * np.log(squares / df * (total / squares.sum(axis=0))), 0)
    k = np.maximum(used.sum(axis=0) - 1, 1)
    chi2 = -logs.sum(axis=0) / (1 + (np.where(used, 1 / df, 0).sum(axis=0) - 1 / total) / (3 * k))
    z = (np.cbrt(chi2 / k) - 1 + 2 / (9 * k)) / np.sqrt(2 / (9 * k))
    return ramp(z, *STRICT)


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


def shape_of_columns(residuals: Array) -> Shape:
    """Of the columns of a matrix whose means are zero. NaN is skipped."""
    present = residuals == residuals
    values = np.where(present, residuals, 0)
    squares = values * values
    sums = (
        part.sum(axis=0)
        for part in (present, 0 * values[:1], squares, squares * values, squares**2)
    )
    return shape_of_values(Moments(np.array([np.zeros(values.shape[1]), *sums])), False)
