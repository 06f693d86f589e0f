"""From the shapes of two sets of scores to that of their sum of products, and a formula's error."""

import math
from typing import NamedTuple

from ..jit import Array, kernel, step

VALUES, RANKS, LEVELS = range(3)
_DOUBTED = 0.4, 0.7  # the estimated error, as a share of what is tolerated


class Side(NamedTuple):
    """One side's scores. An array with one column serves for all."""

    coding: int
    planes: Array  # (planes, strata, columns): central moments, or the counts of levels
    tied: Array  # whether a column of values has ties


@step
def ramp(value: float, low: float, high: float) -> float:
    share = (value - low) / (high - low)
    return max(share, 0.0) if share < 1 else 1.0


@step
def _describe(side: Side, s: int, column: int) -> tuple[float, float, float, float, float, float]:
    """The rows, variance, size of skewness, excess kurtosis, greatest step between neighbouring
    values in standard deviations, and dimension. Those of levels are Mardia's.
    """
    planes, j = side.planes, min(column, side.planes.shape[2] - 1)
    if side.coding == LEVELS:
        n = used = inverse = squares = 0.0
        least = math.inf
        for count in planes[:, s, j]:
            if count > 0:
                n, used, inverse = n + count, used + 1, inverse + 1 / count
                squares, least = squares + count * count, min(least, count)
        skew = math.sqrt(max(n * inverse - 3 * used + 2, 0.0))
        excess, gap = n * inverse - used * used - 2 * used + 2, n / math.sqrt(least * (n - least))
        return n, 1 - squares / (n * n), skew, excess, gap, used - 1
    n, squares = planes[1, s, j], planes[3, s, j]
    if side.coding == RANKS:  # bounds: those of one crowd of ties at an end, or of two equal crowds
        ties = max(1 - 12 * squares / (n * n * n - n), 0.0)
        skew2 = 3 * ties / (1 - ties)
        crowd = ties ** (1 / 3) if 0 < ties < 0.125 else min(8 * ties, 0.5)
        excess = skew2 - 1.2 if skew2 > 3.2 else -min(1.2 + 3.2 * ties, 2.0)
        gap = min(crowd + (planes.shape[1] > 1) / n, 0.5) * math.sqrt(12 / (1 - ties))
        return n, 1 - ties, math.sqrt(skew2), excess, gap, 1.0
    variance = squares / n
    skew = abs(planes[4, s, j]) / (squares * math.sqrt(variance))
    # A column with ties might have just two values, which are then the farthest apart.
    gap = math.sqrt(4 + skew * skew) if side.tied[min(column, len(side.tied) - 1)] else 0.0
    return n, variance, skew, planes[5, s, j] / (squares * variance) - 3, gap, 1.0


@kernel
def null_shapes(a: Side, b: Side, out: Array) -> None:
    """The rows of a `NullShape`. Strata count by their share of the variance."""
    for j in range(out.shape[1]):
        total = skew = excess = finite = gap = 0.0
        for s in range(a.planes.shape[1]):
            n, variance_a, skew_a, excess_a, gap_a, size_a = _describe(a, s, j)
            _, variance_b, skew_b, excess_b, gap_b, size_b = _describe(b, s, j)
            variance = variance_a * variance_b * n
            if n > 1 and variance > 0:
                root, fourth = math.sqrt(variance / n), variance * variance / n
                total, skew = total + variance, skew + skew_a * skew_b * root * variance
                excess, gap = excess + excess_a * excess_b * fourth, max(gap, gap_a * gap_b * root)
                finite += 2 * size_a * size_b * (size_a + size_b + 1) * fourth
        inverse = 1 / total
        out[0, j], out[1, j] = skew * inverse * math.sqrt(inverse), excess * inverse * inverse
        out[2, j], out[3, j] = finite * inverse * inverse, gap * math.sqrt(inverse)


@kernel
def doubt_formula(
    shapes: Array,
    chi2: Array,
    columns: Array,
    df: Array,
    n: Array,
    log_p: Array,
    flags: tuple[bool, bool, bool],
    out: Array,
) -> None:
    """From 0 to 1: how far the size of Edgeworth's terms, with polynomials that no root can hide,
    exceeds what a log p-value may be off by. That is a factor of 1.5 down to 1e-8, of 2 at 1e-12,
    and under 5% of it beyond.

    The flags: whether the test is two-sided; whether its tail is Student's or Fisher's, which allow
    for a finite sample; and whether it is studentised, so that its variance moves with its mean.
    """
    both, student, studentised = flags
    for i, j in enumerate(columns):
        skew, excess, finite, gap = shapes[0, i], shapes[1, i], shapes[2, i], shapes[3, i]
        q, d = chi2[i], df[j]
        if studentised:
            skew, excess, q = 2 * skew, 2 * excess, max(q, min(-2 * log_p[j], 2e3))
        # With ties the shape may be a bound, which must not cancel.
        excess = abs(excess) if student else max(abs(excess - finite), finite * (gap > 0))
        lead, over = max(q - d + 2, math.sqrt(d)) / d, max(q / (d + 2) - 1, math.sqrt(2 / (d + 2)))
        terms = excess / 8 + 5 / 24 * skew * skew * max(q / (d + 4) - 1, over / 2, 1 / d)
        error = lead * over * terms
        if d == 1:
            error += math.sqrt(q) * (gap / 2 + (0.0 if both else skew * q / 6))
        error += 15 * (max(q - d, 0.0) / n[j]) ** 3  # near a perfect fit
        out[i] = ramp(
            error / max(0.4, -0.05 * max(log_p[j], -chi2[i]) - 0.7), _DOUBTED[0], _DOUBTED[1]
        )
