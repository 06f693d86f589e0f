"""The most informative grid on a scatter plot: ApproxMaxMI of Reshef et al. (2011).

One axis is cut into bands of equal counts. The entropy of the bands given the other axis's bins is
a sum over those bins, so dynamic programming finds the best cuts for every number of bins at once.
No best cut lies within a clump, a run of points in one band, so only clumps' ends are tried.
"""

import math

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.vectors import add_lanes, halves, lesser, load, splat
from .points import SECOND, SHIFT, sorted_points

_LANES = 16
_ROUNDING = 1e-12  # of a mutual information, in nats


def maximal_information(x: Array, y: Array, cells: int, c: float) -> Array:
    """The MIC of each row of `x` with `y`, over grids of up to `cells` cells.

    Both hold int64 level numbers, consecutive from zero, and neither is constant.
    """
    n = len(y)
    clumps = int(min(c * (cells // 2), n))
    counts = np.arange(n + 1)
    xlogx = counts * np.log(np.maximum(counts, 1))
    indices = np.empty((5, n + 1), np.int64)
    totals = np.empty(int(min(c * cells, n * cells)) + cells, np.uint32)
    losses = np.zeros((cells // 2 + 1, clumps + _LANES))
    scores = np.empty(len(x))
    for j, pair in enumerate(zip(sorted_points(x, y), sorted_points(y, x), strict=True)):
        scores[j] = _best_grid(*pair, cells, float(c), xlogx, indices, totals, losses)
    return scores


@kernel
def _best_grid(
    by_x: Array,
    by_y: Array,
    cells: int,
    c: float,
    xlogx: Array,
    indices: Array,
    totals: Array,
    losses: Array,
) -> float:
    n, best = len(by_x), 0.0
    band_of, ends, merged = indices[2], indices[3], indices[4]
    levels = _find_ties(by_x, indices[0]), _find_ties(by_y, indices[1])
    for axis in range(2):
        points, ties = by_y if axis else by_x, indices[axis]
        for wanted in range(2, cells // 2 + 1):
            bands = _equipartition(indices[1 - axis], levels[1 - axis], wanted, band_of)
            clumps = _find_clumps(points, ties, levels[axis], band_of, ends)
            bins = cells // wanted
            if clumps > c * bins:
                clumps = _merge_clumps(ends, clumps, int(c * bins), merged)
            bins = min(bins, clumps)
            _accumulate(points, band_of, bands, ends, clumps, totals)
            _least_losses(totals, bands, ends, clumps, bins, xlogx, losses)
            for used in range(2, bins + 1):
                information = (losses[1, clumps] - losses[used, clumps]) / n
                if information > _ROUNDING:
                    best = max(best, information / math.log(min(used, bands)))
    return min(best, 1.0)


@routine
def _find_ties(points: Array, bounds: Array) -> int:
    """The number of levels of the first coordinate. Level g is ``bounds[g]:bounds[g + 1]``."""
    bounds[0] = 0
    for i in range(len(points)):
        bounds[(points[i] >> SHIFT) + 1] = i + 1
    return int((points[-1] >> SHIFT) + 1)


@routine
def _equipartition(bounds: Array, runs: int, wanted: int, part_of: Array) -> int:
    """Deal whole runs into at most `wanted` parts of about equal size, and say how many."""
    part, start = 0, 0
    for g in range(runs):
        # Whether the run takes the part no nearer to its share of what is left, in integers.
        overshoots = (bounds[g] + bounds[g + 1] - 2 * start) * (wanted - part)
        if bounds[g] > start and overshoots >= 2 * (bounds[runs] - start):
            part, start = part + 1, bounds[g]
        part_of[g] = part
    return part + 1


@routine
def _find_clumps(points: Array, ties: Array, levels: int, band_of: Array, ends: Array) -> int:
    """Tied points that span several bands are a clump of their own."""
    clumps, before = 0, -1
    ends[0] = 0
    for g in range(levels):
        low, high = band_of[points[ties[g]] & SECOND], band_of[points[ties[g + 1] - 1] & SECOND]
        clumps += (low != high) | (low != before)
        ends[clumps] = ties[g + 1]
        before = low if low == high else -1
    return clumps


@routine
def _merge_clumps(ends: Array, clumps: int, wanted: int, merged: Array) -> int:
    left = _equipartition(ends, clumps, wanted, merged)
    for g in range(clumps):
        ends[merged[g] + 1] = ends[g + 1]
    return int(left)


@routine
def _accumulate(
    points: Array, band_of: Array, bands: int, ends: Array, clumps: int, totals: Array
) -> None:
    """``totals[b * (clumps + 1) + t]`` counts the points of band b in the first t clumps."""
    stride = clumps + 1
    for i in range(bands * stride):
        totals[i] = 0
    for t in range(1, stride):
        for i in range(ends[t - 1], ends[t]):
            totals[band_of[points[i] & SECOND] * stride + t] += 1
    for b in range(bands):
        for i in range(b * stride, b * stride + clumps):
            totals[i + 1] += totals[i]


@routine
def _least_losses(
    totals: Array, bands: int, ends: Array, clumps: int, bins: int, xlogx: Array, losses: Array
) -> None:
    """``losses[k, t]`` is the least sum of size x entropy over up to k bins of the first t clumps.

    Row 0 holds the loss of a last bin from each clump up to t. Column 0 stays zero.
    """
    last = losses[0]
    for t in range(1, clumps + 1):
        most = bins if t == clumps else bins - 1  # a bin has to be left for the clumps after t
        starts = t if most > 1 else 1
        for s in range(starts):
            last[s] = xlogx[np.uint64(ends[t] - ends[s])]
        for b in range(bands):
            band = totals[b * (clumps + 1) :]
            total = band[t]
            for s in range(starts):
                last[s] -= xlogx[total - band[s]]
        for s in range(starts, starts + _LANES):
            last[s] = np.inf
        losses[1, t] = last[0]
        for k in range(2, most + 1):
            losses[k, t] = _least_sum(losses[k - 1], last, t)


@step
def _least_sum(a: Array, b: Array, size: int) -> float:
    least = splat(np.inf, _LANES)
    for s in range(0, size, _LANES):
        least = lesser(load(a, s, _LANES) + load(b, s, _LANES), least)
    return float(add_lanes(_fold(_fold(_fold(_fold(least))))))


@step
def _fold(lanes: Array) -> Array:
    low, high = halves(lanes)
    return lesser(low, high)
