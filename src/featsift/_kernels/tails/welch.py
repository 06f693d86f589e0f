"""How far Welch's t strays under permutations of a skewed column.

When the smaller class draws only values from the column's crowded end, its variance shrinks with
its mean. So the column is tilted towards each end, until such a class would be as rare as asked.
"""

import math

import numpy as np

from ..jit import Array, kernel, routine
from ..sums.histograms import Histograms, compress, leaning

_POINTS = 24
_FURTHER = 1.25  # a count is whole, so it reaches the end sooner than a smooth tilt does


def welch_criticals(histograms: Histograms, few: Array, z: float) -> Array:
    """The square of t that is about as rare as a normal z, if the smaller class has `few` rows."""
    out = np.empty(len(few))
    _criticals(histograms, np.ascontiguousarray(few, np.float64), z, np.empty((2, _POINTS)), out)
    return out


@routine
def _tilted(values: Array, counts: Array, theta: float) -> tuple[float, float, float]:
    """The mean, the variance and the cumulant function, up to the logarithm of the rows."""
    top = theta * (values[-1] if theta > 0 else values[0])
    total = first = second = 0.0
    for at in range(len(values)):
        weight = counts[at] * math.exp(theta * values[at] - top)
        total += weight
        first += weight * values[at]
        second += weight * values[at] ** 2
    return first / total, second / total - (first / total) ** 2, math.log(total) + top


@kernel
def _criticals(histograms: Histograms, few: Array, z: float, points: Array, out: Array) -> None:
    for i, h in enumerate(histograms.index):
        size = compress(histograms, h, leaning(histograms, h, np.int64(1)) or 1, _POINTS, points)
        values, counts = points[0, :size], points[1, :size]
        for at in range(size - 1, -1, -1):
            values[at] -= values[0]
        mean, variance, log_n = _tilted(values, counts, 0.0)
        m, n, out[i] = few[i], math.exp(log_n), 0.0
        goal = _FURTHER * z * z / 2 * (1 - m / n) / m
        for sign in (-1.0, 1.0):
            theta, moved, spread, rate = sign * math.sqrt(2 * goal / variance), mean, variance, goal
            for _ in range(6):
                moved, spread, value = _tilted(values, counts, theta)
                rate = theta * moved - value + log_n
                theta *= min(max(math.sqrt(goal / max(rate, 1e-12)), 0.5), 2.0)
            gap = (moved - mean) * n / (n - m)
            rest = n * variance - m * spread - gap * gap * m * (n - m) / n
            other = max(rest, 0.1 * n * variance) / (n - m)
            short = max(goal / rate, 1.0) / _FURTHER  # if even the very end is commoner than that
            out[i] = max(out[i], short * gap * gap / (spread / m + other / (n - m)))
