"""Histograms of tall columns in one pass, without a sort.

Values near the mean fall into narrow bins, each of which becomes one point at its own mean. The few
that lie farther out, and that shape a tail, stay as they are.
"""

import numpy as np

from ..jit import Array, kernel
from ..simd.layout import strided
from .histograms import Histograms, untied_histograms

_BINS = 2**14  # their counts and totals fit in the second-level cache
_RANK_BINS = 2**10  # they lose under a millionth of the variance
_HALF_RANGE = 4  # standard deviations; by Chebyshev's bound at most a sixteenth lie beyond


def binned_histogram(matrix: Array, column: int, mean: float, sd: float) -> Histograms:
    """Of one column, less its mean. NaN is skipped."""
    flat, step, (start,) = strided(matrix, np.array([column]))
    bins, outer = np.zeros((_BINS, 2)), np.empty(len(matrix))
    scale = _BINS / (2 * _HALF_RANGE * sd)
    outer = outer[: _fill(flat, step, start, mean, scale, bins, outer)]
    (counts, totals), (far, repeats) = bins[bins[:, 0] > 0].T, np.unique(outer, return_counts=True)
    values, counts = np.append(totals / counts, far), np.append(counts, repeats)
    order = values.argsort(kind="stable")
    return Histograms(np.array([0, len(order)]), values[order], counts[order], np.zeros(1, np.intp))


def binned_ranks(n: int) -> Histograms:
    """Of n untied ranks. Of many, bins grow from single ranks at the ends to a small share."""
    if n <= _BINS:
        return untied_histograms(np.array([n]))
    edges = np.append(np.geomspace(1, n / 2, _RANK_BINS), np.linspace(0, n / 2, _RANK_BINS)) // 1
    edges = np.union1d(edges, n - edges)
    middles, counts = (edges[1:] + edges[:-1] - 1) / 2, np.diff(edges)
    return Histograms(np.array([0, len(counts)]), middles, counts, np.zeros(1, np.intp))


@kernel
def _fill(
    flat: Array, step: int, start: int, mean: float, scale: float, bins: Array, outer: Array
) -> int:
    found = 0
    for i in range(len(outer)):
        gap = flat[np.uint64(start + i * step)] - mean
        place = gap * scale + _BINS // 2
        if 0 <= place < _BINS:
            at = np.uint64(np.intp(place))
            bins[at, 0] += 1
            bins[at, 1] += gap
        elif gap == gap:
            outer[found], found = gap, found + 1
    return found
