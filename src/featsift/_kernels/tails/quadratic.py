"""Tails with several degrees of freedom: of a table, or of scores' squares between classes.

Few tables with the given margins are enumerated. Otherwise the statistic is split as
1 - R^2 = prod(1 - r^2), a factor for each degree of freedom, which is exact for normal scores.
Each r gets the null of one class against the rest (in a table, of one cell), and they are
convolved as if independent. `logs` holds log(k!).
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..sums.histograms import Histograms, compress, leaning
from .saddlepoint import (
    CONDITIONED,
    FREE,
    STOP,
    Rows,
    blank_rows,
    cumulant,
    log_normal_tail,
    log_tail,
    tilt,
    untilt,
)

ENUMERATED, CONVOLVED = 1, 2
_POINTS = 32
_MOST_TABLES = 8000  # up to 100 rows; with more, convolving is nearly as good
_BINS = 1024
_FAR = 64  # a statistic beyond which only a share of log p matters, so that bins may widen
_BINS_PER_TERM = 32  # these keep that share to 2%
_FADED = 10.0  # by how much a log probability falls before the terms after it are dropped
_NODES = 40  # the most tilts on a side, between which a tail is interpolated
LEAST = -640.0  # a convolution cannot see below this logarithm


class _Space(NamedTuple):
    levels: Array  # (2, points): scores and counts
    stack: Array
    lines: Array  # three distributions over the bins; their edges as z, and its normal log tail
    nodes: Array
    rows: Rows


def quadratic_tails(
    histograms: Histograms, sizes: Array, q: Array, table: bool, log_factorials: Array
) -> tuple[Array, Array]:
    """Log tails at q, and how each came about. Rows of `sizes` ascend.

    For a table, the histogram's counts are the levels' sizes, ascending.
    """
    points = max(_POINTS, int(np.diff(histograms.starts).max()) if table else 0)
    space = _Space(
        levels=np.empty((2, points)),
        stack=np.empty((7, 4096)),
        lines=np.empty((5, _BINS + 1)),
        nodes=np.empty((2, _NODES)),
        rows=blank_rows(1, 1, _POINTS),
    )
    space.rows.groups[0, [STOP, FREE, CONDITIONED]] = _POINTS, 1, 1
    tails, kinds = np.empty(len(q)), np.empty(len(q), np.intp)
    _tails(histograms, sizes, q, table, log_factorials, space, tails, kinds)
    return tails, kinds


@routine
def _log_tables(counts: Array, others: int, logs: Array) -> float:
    """A bound on the number of tables: all lines but the last and largest spread freely."""
    total = largest = 0.0
    for count in counts:
        ways = logs[int(count) + others - 1] - logs[int(count)] - logs[others - 1]
        total, largest = total + ways, max(largest, ways)
    return total - largest


@routine
def _enumerate(
    levels: Array, size: int, sizes: Array, goal: float, scored: bool, logs: Array, stack: Array
) -> float:
    """The log of the sum of 1 / prod(cell!) over the tables whose squares reach the goal."""
    cell, need, after, weight = stack[0], stack[1], stack[2], stack[3]
    squares, run, left = stack[4], stack[5], stack[6]
    for at in range(size):
        left[at] = levels[1, at]
    weight[0] = squares[0] = run[0] = total = 0.0
    depth, at, k, entering, top = 0, 0, 0, True, -math.inf
    while depth >= 0:
        if entering:
            need[depth] = need[depth - 1] - cell[depth - 1] if at else sizes[k]
            after[depth] = after[depth - 1] - left[at] if at else 0.0
            for other in range(1, 0 if at else size):
                after[depth] += left[other]
            cell[depth] = max(need[depth] - after[depth], 0.0)
        else:
            left[at] += cell[depth]
            cell[depth] += 1
        count, entering = cell[depth], False
        if count > min(need[depth], left[at]):
            depth, at, k = depth - 1, at - 1 if at else size - 1, k - (at == 0)
            continue
        left[at] -= count
        weight[depth + 1] = weight[depth] - logs[int(count)]
        part = levels[0, at] * count * (1.0 if scored else count)
        run[depth + 1] = (run[depth] if at else 0.0) + part
        ended = run[depth + 1] * (run[depth + 1] if scored else 1.0) / sizes[k] * (at == size - 1)
        squares[depth + 1] = squares[depth] + ended
        if at < size - 1 or k < len(sizes) - 2:
            at, k = (at + 1) * (at < size - 1), k + (at == size - 1)
            depth, entering = depth + 1, True
            continue
        last, log_weight = 0.0, weight[depth + 1]
        for other in range(size):
            last += levels[0, other] * left[other] * (1.0 if scored else left[other])
            log_weight -= logs[int(left[other])]
        statistic = squares[depth + 1] + last * (last if scored else 1.0) / sizes[-1]
        if statistic >= goal and log_weight > top - 25:
            if log_weight > top:
                total = total * math.exp(top - log_weight) + 1
            else:
                total += math.exp(log_weight - top)
            top = max(top, log_weight)
    return top + math.log(total)


@step
def _stretched(square: float, most: float) -> float:
    return -most * math.log(max(1 - square / most, 1e-6))


@step
def _deposit(line: Array, place: float, mass: float) -> None:
    """Share a mass between two bins so as to keep its mean. The last bin takes all beyond."""
    at = int(min(place, len(line) - 1))
    over = place - at if at < len(line) - 1 else 0.0
    line[at] += mass * (1 - over)
    line[min(at + 1, len(line) - 1)] += mass * over


@routine
def _one_cell(n: int, c: int, m: int, most: float, scale: float, logs: Array, line: Array) -> None:
    mean = c * m / n
    variance = mean * (n - c) * (n - m) / n / (n - 1)
    constant = logs[c] + logs[n - c] + logs[m] + logs[n - m] - logs[n]
    bins = len(line) - 1
    for first, stop, way in (
        (int(mean), max(c + m - n, 0) - 1, -1),
        (int(mean) + 1, min(c, m) + 1, 1),
    ):
        least = LEAST - 40
        for t in range(first, stop, way):
            log_p = constant - logs[t] - logs[c - t] - logs[m - t] - logs[n - c - m + t]
            if log_p < least:
                break
            place = _stretched((t - mean) ** 2 / variance, most) * scale
            _deposit(line, place, math.exp(log_p))
            if place >= bins:  # the last bin takes the rest, which soon adds nothing
                least = max(least, log_p - _FADED)


@routine
def _one_class(
    space: _Space, size: int, n: float, m: float, most: float, scale: float, line: Array
) -> None:
    """Tails at a dozen tilts on either side, interpolated to the bins' edges."""
    rows, nodes, bins, null = space.rows, space.nodes, len(line) - 1, 0.0
    rows.totals[0, 0], log_odds = m, math.log(m / (n - m))
    for at in range(_POINTS):
        rows.scores[0, at] = space.levels[0, at] if at < size else 0.0
        rows.counts[at], rows.log_odds[0, at] = space.levels[1, at] if at < size else 0.0, log_odds
        null += rows.counts[at] * rows.scores[0, at] ** 2 * m * (n - m) / (n * n)
    sd, goal = math.sqrt(null * n / (n - 1)), math.sqrt(most * -math.expm1(-bins / scale / most))
    origin, log_spread = -n * math.log1p(-m / n), math.log(m * (n - m) / n)
    edges, normal = space.lines[3], space.lines[4]
    for g in range(bins):
        edges[g] = math.sqrt(most * -math.expm1(-(g + 0.5) / scale / most))
        normal[g] = log_normal_tail(edges[g])
    for sign in (-1.0, 1.0):
        untilt(rows)
        theta, variance, found, z = 0.0, null, 1, 0.0
        nodes[0, 0], nodes[1, 0] = 0.0, math.log(0.5)
        while found < _NODES and z < goal and variance > 1e-3 * null:
            move = min(max(goal / 6, 0.5) * (0.5 if z < 1 else 1) * sd / variance, 1 + theta * 0.7)
            theta += move
            mean, variance, shortfall = tilt(rows, sign * theta, sign * move)
            value, log_determinant = cumulant(rows)
            z, shift = sign * mean / sd, (log_determinant - log_spread) / 2
            rate = theta * sign * mean - (value - origin) + shortfall / 2
            tail = min(log_tail(rate, theta * math.sqrt(variance), shift), -rate - shift)
            nodes[0, found], nodes[1, found] = z, min(tail, nodes[1, found - 1])
            found += 1
        for at in range(found):  # the ratio to the normal tail is the smoother
            nodes[1, at] -= log_normal_tail(nodes[0, at])
        at, before = 1, 0.5
        for g, edge in enumerate(edges[:bins]):
            while at < found and nodes[0, at] < edge:
                at += 1
            beyond = 0.0
            if at < found:
                part = (edge - nodes[0, at - 1]) / (nodes[0, at] - nodes[0, at - 1])
                ratio = nodes[1, at - 1] + part * (nodes[1, at] - nodes[1, at - 1])
                beyond = min(math.exp(ratio + normal[g]), before)
            line[g] += before - beyond
            before = beyond
        line[bins] += before


@routine
def _convolve(total: Array, line: Array, out: Array, last: bool) -> None:
    """total becomes the distribution of the sum. After the last term only its tail is right."""
    bins, beyond, tail = len(total) - 1, 0.0, total[-1]
    for g in range(bins):
        beyond += line[bins - g]
        tail, out[g] = tail + total[g] * beyond, 0.0
    for g in range(0 if last else bins):
        mass, shifted = line[g], out[g:]
        for h in range(bins - g if mass > 1e-290 else 0):
            shifted[h] += mass * total[h]
    for g in range(bins):
        total[g] = out[g] if out[g] > 1e-290 else 0.0
    total[bins] = tail


@routine
def _standardise(levels: Array, size: int, n: float) -> tuple[float, float, float, float]:
    """Centre the scores, in units of their range. Return their variance and excess kurtosis; and
    for the two clusters that the widest gap divides, their distance and its share of the variance.
    """
    scores, counts = levels[0], levels[1]
    low, width, mean, cut = scores[0], scores[size - 1] - scores[0], 0.0, 1
    for at in range(size):
        scores[at] = (scores[at] - low) / width
        mean += counts[at] * scores[at] / n
        if at and scores[at] - scores[at - 1] > scores[cut] - scores[cut - 1] + 1e-9:
            cut = at
    variance = fourth = below = pull = 0.0
    for at in range(size):
        scores[at] -= mean
        variance += counts[at] * scores[at] ** 2 / n
        fourth += counts[at] * scores[at] ** 4 / n
        if at < cut:
            below, pull = below + counts[at], pull - counts[at] * scores[at]
    jump = pull * n / (below * (n - below))
    return variance, fourth / variance**2 - 3, jump, pull * jump / (n * variance)


@kernel
def _tails(
    histograms: Histograms,
    class_sizes: Array,
    q: Array,
    tabled: bool,
    logs: Array,
    space: _Space,
    tails: Array,
    kinds: Array,
) -> None:
    levels = space.levels
    for i, h in enumerate(histograms.index):
        empty, n = 0, 0.0
        for count in class_sizes[i]:
            empty, n = empty + (count == 0), n + count
        sizes, length = class_sizes[i, empty:], histograms.starts[h + 1] - histograms.starts[h]
        sign = 1 if tabled else leaning(histograms, h, np.int64(1)) or 1
        size = compress(histograms, h, sign, levels.shape[1], levels)
        distinct, threshold = size == length, q[i]
        variance, excess, jump, share = _standardise(levels, size, n)
        by_level = by_class = -logs[int(n)]
        for count in sizes:
            by_class += logs[int(count)]
        for at in range(size):
            by_level += logs[int(levels[1, at]) if distinct else 0]
            levels[0, at] = 1 / levels[1, at] if tabled else levels[0, at]
        few = distinct and size * len(sizes) < space.stack.shape[1]
        if few and min(
            _log_tables(levels[1, :size], len(sizes), logs), _log_tables(sizes, size, logs)
        ) < math.log(_MOST_TABLES * min(max(100 / n, 0.1), 1.0)):
            goal = 1 + threshold / n if tabled else threshold * variance * n / (n - 1)
            found = _enumerate(
                levels, size, sizes, goal * (1 - 1e-10), not tabled, logs, space.stack
            )
            tails[i], kinds[i] = min(found + by_level + by_class + logs[int(n)], 0.0), ENUMERATED
            continue
        lines = size - 1 if tabled else 1
        most, terms = (n - 1) * min(lines, len(sizes) - 1), lines * (len(sizes) - 1)
        # Flat scores, and tables of several dimensions, come near a perfect fit more easily.
        most *= 1 + (most > n) if tabled else 1 - min(excess, 0.0)
        if tabled:
            threshold *= (n - 1) / n
        else:  # a quarter of a step, where the smallest class's sum moves in steps
            stair = jump / math.sqrt(variance * sizes[0] * (1 - sizes[0] / n))
            stair *= math.exp(-2 * math.pi**2 * max(1 - share, 0.0) / stair**2)
            threshold = max(math.sqrt(threshold) - stair / 4 / (terms - 1), 0.1) ** 2
            apart = together = 2.0 * terms
            together -= excess * (len(sizes) ** 2 + 2 * terms) / n
            for k, m in enumerate(sizes):
                apart += excess * (n / (m * (n - m)) - 6 / n) * (k < terms)
                together += excess / m
            threshold = terms + (threshold - terms) * max(apart / max(together, 0.5), 1.0) ** 0.3
        threshold = _stretched(threshold, most)
        far = min(max(_BINS_PER_TERM * terms, 256 * _FAR / threshold), 256)
        bins = int(min(max(4 * threshold, 64), _BINS if terms > threshold / 8 else far))
        total, line, out = space.lines[0, : bins + 1], space.lines[1, : bins + 1], space.lines[2]
        for g in range(bins + 1):
            total[g] = g == 0
        for term in range(terms):
            m, scale = sizes[term // lines], bins / threshold * most / max(most - term, 1.0)
            for g in range(bins + 1):
                line[g] = 0.0
            if tabled:
                _one_cell(int(n), int(levels[1, term % lines]), int(m), most, scale, logs, line)
            else:
                _one_class(space, size, n, m, most, scale, line)
            _convolve(total, line, out, term == terms - 1)
        tails[i], kinds[i] = min(max(math.log(total[bins]), by_level, by_class), 0.0), CONVOLVED
