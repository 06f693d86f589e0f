"""Describe the scores behind a permutation null, and judge the textbook formula by them."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.vectors import add_lanes, load_within, splat

# Fields of a shape. MEAN, VARIANCE and STEP are in units of RANGE, from LOW.
N, LOW, RANGE, MEAN, VARIANCE, SKEW, EXCESS, STEP = range(8)
_TOLERATED = 0.2  # relative error of the textbook tail


class Sample(NamedTuple):
    """Segments of values, in which NaN is skipped. Problem i reads segment `segments[i]`."""

    starts: Array
    values: Array
    counts: Array  # how often each value occurs; empty for once each
    zeros: Array  # per segment, the zeros that are not stored
    segments: Array

    def take(self, problems: Array) -> "Sample":
        return self._replace(segments=self.segments[problems])


def join(parts: list[Sample]) -> Sample:
    """The problems of several samples, one after the other."""
    starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
    values, counts, zeros = (np.concatenate([part[f] for part in parts]) for f in (1, 2, 3))
    firsts = np.cumsum([0, *(len(part.zeros) for part in parts)])
    segments = np.concatenate([part.segments + firsts[k] for k, part in enumerate(parts)])
    return Sample(starts, values, counts, zeros, segments)


@routine
def _power_sums(values: Array, counts: Array, origin: float) -> tuple[float, ...]:
    m0 = m1 = m2 = m3 = m4 = splat(0.0, 4)
    for i in range(0, len(values), 4):
        count, gap = load_within(counts, i, 4), load_within(values, i, 4) - origin
        square = count * gap * gap
        m0, m1, m2 = m0 + count, m1 + count * gap, m2 + square
        m3, m4 = m3 + square * gap, m4 + square * gap * gap
    return add_lanes(m0), add_lanes(m1), add_lanes(m2), add_lanes(m3), add_lanes(m4)


@routine
def gather(sample: Sample, segment: int, shape: Array, values: Array, counts: Array) -> int:
    """Copy a segment's values, scaled to run from 0 to 1, and their counts. Fill in its shape."""
    size, low, high = 0, math.inf, -math.inf
    if sample.zeros[segment] > 0:
        values[0], counts[0], size, low, high = 0.0, sample.zeros[segment], 1, 0.0, 0.0
    for at in range(sample.starts[segment], sample.starts[segment + 1]):
        value, count = sample.values[at], sample.counts[at] if len(sample.counts) else 1.0
        if value == value and count > 0:
            values[size], counts[size] = value, count
            size, low, high = (
                size + 1,
                value if value < low else low,
                value if value > high else high,
            )
    width = high / 2 - low / 2 if high > low else 1.0  # halves cannot overflow
    shrink = 1 / max(width, 1e-308)
    for i in range(size):
        value = values[i]
        values[i] = 1.0 if (value == high) & (high > low) else (value / 2 - low / 2) * shrink
    levels, third, fourth = 2, 0.0, 0.0
    for value in values[:size]:
        if (value > 0) & (value < 1) & (value != third) & (value != fourth):
            levels, third, fourth = levels + 1, value, third
            if levels == 5:
                break
    n, total, _, _, _ = _power_sums(values[:size], counts[:size], 0.0)
    mean = total / n
    _, _, m2, m3, m4 = _power_sums(values[:size], counts[:size], mean)
    shape[N], shape[LOW], shape[RANGE], shape[MEAN], shape[VARIANCE] = n, low, width, mean, m2 / n
    shape[SKEW], shape[EXCESS] = m3 / m2 * math.sqrt(n / m2), n * m4 / m2 / m2 - 3
    shape[STEP] = 1 / (levels - 1) if levels < 5 else 0.0
    return size


@kernel
def describe(sample: Sample, work: Array, shapes: Array) -> None:
    for segment in range(len(shapes)):
        gather(sample, segment, shapes[segment], work[0], work[1])


@step
def _error(q: float, d: float, skew: float, excess: float) -> float:
    """The size of Edgeworth's terms in the tail of a sum of d squares, given Mardia's squared
    skewness and excess kurtosis. Their polynomials are bounded, so that no root hides them.
    """
    lead = max(q - d + 2, math.sqrt(d)) / d
    over = max(q / (d + 2) - 1, math.sqrt(2 / (d + 2)))
    return lead * over * (abs(excess) / 8 + 5 / 24 * skew * max(q / (d + 4) - 1, over / 2, 1 / d))


@kernel
def doubt_linear(
    a: Array, b: Array, z: Array, one_sided: bool, student: bool, welch: bool, doubts: Array
) -> None:
    """For a sum of products of two sets of scores. Student's tail allows for the finite sample."""
    for i in range(len(z)):
        n, size = a[i, N], abs(z[i])
        skew = a[i, SKEW] * b[i, SKEW] / math.sqrt(n) * (2 if welch else 1)
        excess = (a[i, EXCESS] * b[i, EXCESS] * (2 if welch else 1) - (0 if student else 6)) / n
        error = _error(size * size, 1.0, skew * skew, excess) + one_sided * abs(skew) * size**3 / 6
        error += size / 2 * a[i, STEP] * b[i, STEP] / math.sqrt(n * a[i, VARIANCE] * b[i, VARIANCE])
        doubts[i] = not (error + 15 * (size * size / n) ** 3 < _TOLERATED)


@step
def _of_classes(sizes: Array) -> tuple[float, float, float, float]:
    """The rows; and the dimension, squared skewness and excess kurtosis of class indicators."""
    n = used = inverse = 0.0
    for size in sizes:
        if size > 0:
            n, used, inverse = n + size, used + 1, inverse + 1 / size
    return n, used - 1, n * inverse - 3 * used + 2, n * inverse - used * used - 2 * used + 2


@kernel
def doubt_quadratic(
    a: Array, sizes: Array, q: Array, table: bool, student: bool, doubts: Array
) -> None:
    """For scores within classes; or, with `table`, for levels whose sizes are in `a`."""
    for i in range(len(q)):
        n, classes, skew, excess = _of_classes(sizes[i])
        if table:
            _, levels, own_skew, own_excess = _of_classes(a[i])
        else:
            levels, own_skew, own_excess = 1.0, a[i, SKEW] ** 2, a[i, EXCESS]
        d = levels * classes
        excess = own_excess * excess - (0 if student else 2 * d * (levels + classes + 1))
        error = _error(q[i], d, own_skew * skew / n, excess / n)
        doubts[i] = not (error + 15 * (max(q[i] - d, 0) / n) ** 3 < _TOLERATED)


@routine
def compress(values: Array, counts: Array, size: int, most: int, points: Array) -> int:
    """Write ascending values and counts to points (6, most), and return how many there are.

    With over `most` distinct values, each of most / 2 bins gives two points that have its first
    three moments; the result is then negated.
    """
    found = 0
    for i in range(size):
        at = 0
        while at < found and points[0, at] < values[i]:
            at += 1
        if at == found or points[0, at] != values[i]:
            found += 1
            if found > most:
                break
            for k in range(found - 1, at, -1):
                points[0, k], points[1, k] = points[0, k - 1], points[1, k - 1]
            points[0, at], points[1, at] = values[i], 0.0
        points[1, at] += counts[i]
    if found <= most:
        return found
    bins, found = most // 2, 0
    for k in range(bins):
        points[2, k] = points[3, k] = points[4, k] = points[5, k] = 0.0
    for i in range(size):
        k = min(int(values[i] * bins + 1e-7), bins - 1)
        gap = values[i] - k / bins
        points[2, k] += counts[i]
        points[3, k] += counts[i] * gap
        points[4, k] += counts[i] * gap * gap
        points[5, k] += counts[i] * gap * gap * gap
    for k in range(bins):
        n = points[2, k]
        if n > 0:
            mean = points[3, k] / n
            variance = points[4, k] / n - mean * mean
            points[0, found], points[1, found] = k / bins + mean, n
            if variance > 1e-8 * mean * mean:
                lean = (points[5, k] / n - mean * (3 * variance + mean * mean)) / variance / 2
                half = math.sqrt(variance + lean * lean)
                points[0, found] += lean - half
                points[1, found] = n * (1 + lean / half) / 2
                points[0, found + 1] = points[0, found] + 2 * half
                points[1, found + 1] = n * variance / (2 * half * (half + lean))
                found += 1
            found += 1
    return -found


@routine
def clusters(points: Array, size: int) -> tuple[float, float, float, float]:
    """The least and the widest gap; and for the two clusters that the widest divides, the
    distance of their means and the share of the variance that it explains.
    """
    least, widest, cut = 1.0, 0.0, 1
    for i in range(1, size):
        gap = points[0, i] - points[0, i - 1]
        least = min(least, gap)
        if gap > widest + 1e-9:
            widest, cut = gap, i
    n = total = squares = below = partial = 0.0
    for i in range(size):
        if i == cut:
            below, partial = n, total
        n, total = n + points[1, i], total + points[1, i] * points[0, i]
        squares += points[1, i] * points[0, i] ** 2
    jump = (total - partial) / (n - below) - partial / below
    return least, widest, jump, jump * jump * below * (n - below) / (n * squares - total * total)
