"""The distinct values of columns, with their counts: all that a permutation null depends on."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine


class Histograms(NamedTuple):
    """Histogram h is ``values[starts[h]:starts[h + 1]]``, ascending, with those `counts`.

    Problem i reads histogram ``index[i]``; with strata, that many from ``index[i] * strata`` on.
    """

    starts: Array
    values: Array
    counts: Array
    index: Array  # type: ignore[assignment]

    def take(self, problems: Array) -> "Histograms":
        return self._replace(index=self.index[problems])

    def ranked(self) -> "Histograms":
        """With mid-ranks from zero, within each histogram, in place of the values."""
        before = np.append(0, self.counts.cumsum())
        first = np.repeat(before[self.starts[:-1]], np.diff(self.starts))
        return self._replace(values=before[:-1] - first + (self.counts - 1) / 2)

    def over_sizes(self) -> "Histograms":
        """With the values divided by one more than their number: van Elteren's weights."""
        sizes = np.diff(np.append(0, self.counts.cumsum())[self.starts])
        return self._replace(values=self.values / np.repeat(sizes + 1, np.diff(self.starts)))

    def lengths(self) -> Array:
        """How many values each problem has, if there are no strata."""
        return np.asarray(self.starts[self.index + 1] - self.starts[self.index])


def histograms_of_rows(matrix: Array) -> Histograms:
    """A histogram of each row. NaN is skipped."""
    count, size = matrix.shape
    ascending = np.array(matrix, np.float64, order="C")
    ascending.sort(axis=1)
    return count_runs(np.arange(count + 1) * size, ascending.ravel(), np.zeros(count))


def histograms_of_segments(starts: Array, values: Array, zeros: Array) -> Histograms:
    """Of ``values[starts[h]:starts[h + 1]]`` and as many `zeros` more."""
    ascending, lengths = np.array(values, np.float64), np.diff(starts)
    starts, sizes = starts.astype(np.intp), np.frexp(lengths)[1]
    for size in np.unique(sizes[lengths > 1]):  # segments of like length are sorted as a matrix
        alike = np.flatnonzero(sizes == size)
        matrix = np.full((len(alike), lengths[alike].max()), np.nan)
        _exchange(starts, ascending, alike, matrix, False)
        matrix.sort(axis=1)
        _exchange(starts, ascending, alike, matrix, True)
    return count_runs(starts, ascending, np.asarray(zeros, np.float64))


def histograms_of_groups(scores: Array, sizes: Array) -> Histograms:
    """Of groups that have these scores (groups, [strata,] problems) and sizes (groups, strata,
    problems). Equal scores are not merged.
    """
    scores = np.broadcast_to(scores if scores.ndim == 3 else scores[:, None], sizes.shape).T
    counts = sizes.T
    if (scores[..., 1:] < scores[..., :-1]).any():
        order = scores.argsort(axis=-1)
        scores, counts = (np.take_along_axis(a, order, axis=-1) for a in (scores, counts))
    used = counts > 0
    starts = np.append(0, used.sum(axis=-1).cumsum())
    return Histograms(starts, scores[used], counts[used].astype(np.float64), np.arange(len(used)))


def untied_histograms(sizes: Array) -> Histograms:
    """Of the ranks of so many rows. Problems of one size share theirs."""
    distinct, index = np.unique(sizes.astype(np.intp), return_inverse=True)
    starts = np.append(0, distinct.cumsum())
    ranks = np.arange(starts[-1], dtype=np.float64) - np.repeat(starts[:-1], distinct)
    return Histograms(starts, ranks, np.ones(len(ranks)), index)


def join(parts: list[Histograms], strata: int) -> Histograms:
    """The problems of several sets, one after the other."""
    starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
    firsts = np.cumsum([0, *((len(part.starts) - 1) // strata for part in parts)])
    return Histograms(
        starts,
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.counts for part in parts]),
        np.concatenate([part.index + first for part, first in zip(parts, firsts, strict=False)]),
    )


def count_runs(starts: Array, ascending: Array, zeros: Array) -> Histograms:
    values, counts = np.empty((2, len(ascending) + len(zeros) + 1))
    firsts = np.zeros(len(starts), np.intp)
    _count_runs(starts, ascending, zeros, firsts, values, counts)
    return Histograms(firsts, values[: firsts[-1]], counts[: firsts[-1]], np.arange(len(zeros)))


@kernel
def _exchange(starts: Array, values: Array, segments: Array, matrix: Array, back: bool) -> None:
    for row, segment in enumerate(segments):
        stored = values[starts[segment] : starts[segment + 1]]
        source, target = (matrix[row], stored) if back else (stored, matrix[row])
        for i in range(len(stored)):
            target[i] = source[i]


@kernel
def _count_runs(
    starts: Array, ascending: Array, zeros: Array, firsts: Array, values: Array, counts: Array
) -> None:
    found = 0
    for h in range(len(zeros)):
        waiting, last, run = zeros[h], math.nan, 0.0
        for value in ascending[starts[h] : starts[h + 1]]:
            if value != value:
                break
            if waiting and value >= 0:
                values[found], counts[found], last, run = 0.0, waiting, 0.0, waiting
                found, waiting = found + 1, 0.0
            found, run = found + (value != last), 1.0 if value != last else run + 1
            values[np.uint64(found - 1)], counts[np.uint64(found - 1)], last = value, run, value
        if waiting:
            values[found], counts[found], found = 0.0, waiting, found + 1
        firsts[h + 1] = found


def describe_ties(histograms: Histograms) -> Array:
    """Rows: the share of pairs of rows that tie, and the least gap between values."""
    out = np.empty((2, len(histograms.starts) - 1))
    _describe_ties(histograms, out)
    return out[:, histograms.index]


@kernel
def _describe_ties(histograms: Histograms, out: Array) -> None:
    values, counts = histograms.values, histograms.counts
    for h in range(out.shape[1]):
        first, n, pairs, least = histograms.starts[h], 0.0, 0.0, math.inf
        for at in range(first, histograms.starts[h + 1]):
            n, pairs = n + counts[at], pairs + counts[at] * (counts[at] - 1)
            least = min(least, values[at] - values[at - 1]) if at > first else least
        out[0, h], out[1, h] = pairs / (n * (n - 1)), least


@routine
def heaviest(counts: Array) -> int:
    """The place of the commonest value; of several, the one nearest to the median."""
    n = passed = 0.0
    for count in counts:
        n += count
    best, merit = 0, -math.inf
    for at in range(len(counts)):
        candidate = counts[at] - abs(passed + counts[at] / 2 - n / 2) / n
        best = at if candidate > merit else best
        merit = max(candidate, merit)
        passed += counts[at]
    return best


@routine
def leaning(histograms: Histograms, first: int, count: int) -> int:
    """The sign of the skewness of some histograms together; zero if there is none."""
    cubes = sizes = 0.0
    for h in range(first, first + count):
        span = slice(histograms.starts[h], histograms.starts[h + 1])
        values, counts, n, total = histograms.values[span], histograms.counts[span], 0.0, 0.0
        for at in range(len(values)):
            n, total = n + counts[at], total + counts[at] * (values[at] - values[0])
        for at in range(len(values)):
            cube = counts[at] * (values[at] - values[0] - total / n) ** 3
            cubes, sizes = cubes + cube, sizes + abs(cube)
    return int(cubes > 1e-9 * sizes) - int(cubes < -1e-9 * sizes)


@routine
def compress(histograms: Histograms, h: int, sign: int, most: int, points: Array) -> int:
    """Copy a histogram times a sign, as at most `most` ascending points (values and counts), and
    return their number. Callers choose the sign so that a negated column gets the same points.

    The outermost values stay as they are. The others fall into bins that are narrow both in value
    and in count. A bin becomes two points with whole counts, which have its mean and variance, and
    nearly its skewness.
    """
    span = slice(histograms.starts[h], histograms.starts[h + 1])
    out_values, out_counts = points[0], points[1]
    values, counts = histograms.values[span][::sign], histograms.counts[span][::sign]
    size = len(values)
    ends = size if size <= most else max(most // 4 if most > 16 else 1, 1)
    bins, inner = (most - 2 * ends) // 2, 0.0
    for at in range(ends, size - ends):
        inner += counts[at]
    found, at, passed = 0, 0, 0.0
    while at < size:
        if at < ends or at >= size - ends:
            out_values[found], out_counts[found] = sign * values[at], counts[at]
            found, at = found + 1, at + 1
            continue
        by_value, by_count = bins / 2 / (values[size - ends - 1] - values[ends]), bins / 2 / inner
        first, edge = at, 0.0
        n = total = squares = cubes = 0.0
        while at < size - ends:
            place = (values[at] - values[ends]) * by_value + (passed + counts[at] / 2) * by_count
            if at == first:
                edge = math.floor(place + 1e-9) + 1 - 1e-9
            elif place >= edge:
                break
            gap, count = sign * (values[at] - values[first]), counts[at]
            n, total, squares = n + count, total + count * gap, squares + count * gap * gap
            cubes, passed, at = cubes + count * gap * gap * gap, passed + count, at + 1
        mean = total / n
        variance = squares / n - mean * mean
        low = sign * values[first]
        out_values[found], out_counts[found] = low, n
        if variance > 0:
            lean = (cubes / n - mean * (3 * variance + mean * mean)) / variance / 2
            lower = n * (1 + lean / math.sqrt(variance + lean * lean)) / 2
            lower = min(max(math.floor(lower + 0.5), 1.0), n - 1)
            below = math.sqrt(variance * (n - lower) / lower)
            above = below * lower / (n - lower)
            shrink = min(mean / below, (sign * values[at - 1] - low - mean) / above, 1.0)
            out_values[found], out_counts[found] = low + mean - below * shrink, lower
            out_values[found + 1] = low + mean + above * shrink
            out_counts[found + 1], found = n - lower, found + 1
        found += 1
    return found
