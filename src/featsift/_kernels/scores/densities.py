"""How much better a joint kernel density fits ranks than the product of their margins does.

Ranks without ties lie on a lattice, so a Gaussian kernel is a table. A lane serves each bandwidth,
and one pass over the pairs of nearby points gives every leave-one-out density.
"""

import functools
import math

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.vectors import load, splat, store
from .points import SECOND, SHIFT, sorted_points

_LANES = 16
_CUTOFF = 5  # bandwidths, beyond which the kernel is under 4e-6 of its peak and is taken as zero
_MOST_WEIGHT = 1 - 1e-6  # keeps the mixture positive at a point that has no neighbours
_TIE_BREAKS = 8


def likelihood_gains(x: Array, y: Array) -> list[Array]:
    """For each row of `x`, the log likelihood ratios of the best mixture against independence.

    Both hold int64 level numbers, consecutive from zero. There is one ratio if neither has ties,
    else one for each of some fixed, haphazard ways to break them.
    """
    n, x_top, y_top = len(y), x.max(axis=1, keepdims=True), y.max()
    heights, margin, orders = _tables(n)
    scratch = np.empty((4, n + 1), np.int64), np.empty((n, _LANES)), np.empty(_LANES)
    # Ties are broken in one chosen mirror image, so that neither the sign of a column nor which
    # class is positive can matter.
    mirrors = [sorted_points(a, b) for a in (x, x_top - x) for b in (y, y_top - y)]
    gains = []
    for tied, *images in zip(np.minimum(x_top[:, 0], y_top) < n - 1, *mirrors, strict=True):
        points, ways = min(images, key=np.ndarray.tobytes), orders if tied else orders[:1]
        gains.append(np.array([_gain(points, way, heights, margin, *scratch) for way in ways]))
    return gains


def _gaussians(n: int, bandwidths: Array) -> Array:
    """Shaped (distances under n, bandwidths); zero at distance 0, which leaves a point out."""
    z = np.arange(n)[:, None] / bandwidths
    heights = np.exp(-0.5 * np.minimum(z, _CUTOFF) ** 2) / (math.sqrt(2 * math.pi) * bandwidths)
    return np.where((z > 0) & (z < _CUTOFF), heights, 0.0)


@functools.lru_cache(maxsize=16)
def _tables(n: int) -> tuple[Array, Array, Array]:
    """The joint kernels; the marginal density; the orders that break ties, (ways, axes, n)."""
    # The kernel's mass that is lost over the edges keeps the best bandwidths near 0.67 n ** (1/2)
    # for a margin, and under n ** (2/3) for the joint density.
    one_side = _gaussians(n, math.sqrt(n) * np.geomspace(0.6, 1, 17)).cumsum(axis=0)
    margins = (one_side + one_side[::-1]) / (n - 1)
    margin = margins[:, np.log(margins).sum(axis=0).argmax()].copy()
    widest = n ** (2 / 3)
    heights = _gaussians(math.ceil(_CUTOFF * widest) + 1, np.geomspace(1, widest, _LANES))
    # NumPy promises to keep a bit generator's stream, but not a Generator's.
    orders = np.random.PCG64(0).random_raw((_TIE_BREAKS, 2, n)).argsort()
    return heights.ravel(), margin, orders


@kernel
def _gain(
    points: Array,
    orders: Array,
    heights: Array,
    margin: Array,
    indices: Array,
    ratios: Array,
    profile: Array,
) -> float:
    n, x, y = len(points), indices[0], indices[1]
    _break_ties(points, SHIFT, orders[0], indices[3], x)
    _break_ties(points, 0, orders[1], indices[3], indices[2])
    for i in range(n):
        y[x[i]] = indices[2, i]
    _joint_densities(y[:n], heights, ratios)
    for i in range(n):
        scale = 1 / (margin[i] * margin[y[i]] * (n - 1))
        store(ratios, i * _LANES, load(ratios, i * _LANES, _LANES) * scale)
    top = 0
    for lane in range(_LANES):
        profile[lane] = _best_mixture(ratios[:, lane])
        if profile[lane] > profile[top]:
            top = lane
    if top == 0 or top == _LANES - 1:
        return float(profile[top])
    # The peak of the parabola through the best bandwidth and its neighbours.
    left, right = profile[top] - profile[top - 1], profile[top] - profile[top + 1]
    return float(profile[top] + (left - right) ** 2 / (8 * (left + right)))


@routine
def _break_ties(points: Array, shift: int, order: Array, free: Array, ranks: Array) -> None:
    """Rank one coordinate. Tied points take their ranks in the given order."""
    for level in range(len(free)):
        free[level] = 0
    for i in range(len(points)):
        free[((points[i] >> shift) & SECOND) + 1] += 1
    for level in range(len(points)):
        free[level + 1] += free[level]
    for k in range(len(points)):
        level = (points[order[k]] >> shift) & SECOND
        ranks[order[k]] = free[level]
        free[level] += 1


@routine
def _joint_densities(y: Array, heights: Array, sums: Array) -> None:
    """The sum of kernels over all other points, at each point (i, y[i])."""
    cutoff = len(heights) // _LANES - 1  # the table's last row is zero
    for i in range(len(y)):
        total = splat(0.0, _LANES)
        for j in range(max(i - cutoff, 0), i):
            rise = min(abs(y[i] - y[j]), cutoff)
            both = load(heights, (i - j) * _LANES, _LANES) * load(heights, rise * _LANES, _LANES)
            total += both
            store(sums, j * _LANES, load(sums, j * _LANES, _LANES) + both)
        store(sums, i * _LANES, total)


@routine
def _best_mixture(ratios: Array) -> float:
    """The maximum over w of the concave sum of log(1 - w + w ratios)."""
    if _slopes(ratios, 0.0)[0] <= 0:
        return 0.0
    low, high, weight = 0.0, _MOST_WEIGHT, _MOST_WEIGHT
    if _slopes(ratios, high)[0] < 0:
        weight = 0.5
        for _ in range(100):  # Newton's steps, or halving where they leave the bracket
            slope, curvature = _slopes(ratios, weight)
            if abs(slope) < 1e-9 * curvature:
                break
            low, high = (weight, high) if slope > 0 else (low, weight)
            weight += slope / curvature
            if not low < weight < high:
                weight = (low + high) / 2
    gain = 0.0
    for i in range(len(ratios)):
        gain += math.log1p(weight * (ratios[i] - 1))
    return max(gain, 0.0)


@step
def _slopes(ratios: Array, weight: float) -> tuple[float, float]:
    slope, curvature = 0.0, 0.0
    for i in range(len(ratios)):
        term = (ratios[i] - 1) / (1 + weight * (ratios[i] - 1))
        slope += term
        curvature += term * term
    return slope, curvature
