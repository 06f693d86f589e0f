"""The tail of a sum of products of two sets of scores, which are permuted within strata.

The side with fewer values gives the categories of the saddlepoint. A pair needs no conditioning:
with half the counts and twice the scores, its cumulants are exact.
"""

import math

import numpy as np

from ..jit import Array, kernel, routine
from ..sums.histograms import Histograms, compress, heaviest, leaning
from .saddlepoint import CONDITIONED, FREE, LANES, START, STOP, Rows, blank_rows, tails_beyond

_POINTS, _CATEGORIES = 48, 12  # the most values that either side keeps; `compress` bins the rest


def product_tails(a: Histograms, b: Histograms, strata: int, z: Array, both: bool) -> Array:
    """The log tail beyond z standard deviations, with its mirror image if `both`."""
    fewer, more = sorted(int(np.diff(side.starts).max()) for side in (a, b))
    rows = blank_rows(strata, max(min(fewer, _CATEGORIES) - 1, 1), min(more, _POINTS))
    log_p, z = np.empty(len(z)), np.ascontiguousarray(z, np.float64)
    _tails(a, b, z, both, rows, np.empty((2, 2, _POINTS)), np.empty((2, 2)), log_p)
    return log_p


@routine
def _centre(side: Array, size: int, unit: float) -> tuple[float, float]:
    """Centre (values, counts) in some unit; return the rows and the sum of squares."""
    n = total = squares = 0.0
    for at in range(size - 1, -1, -1):
        side[0, at] = (side[0, at] - side[0, 0]) / unit
        n, total = n + side[1, at], total + side[1, at] * side[0, at]
    for at in range(size):
        side[0, at] -= total / n
        squares += side[1, at] * side[0, at] ** 2
    return n, squares


@routine
def _extreme(
    a: Array, rows: int, b: Array, columns: int, n: float, sign: int
) -> tuple[float, float]:
    """The sum's farthest distance from zero in one direction, and its log chance."""
    total, log_mass = 0.0, -math.lgamma(n + 1)
    for k in range(columns):
        log_mass += math.lgamma(b[1, k] + 1)
    k = 0 if sign > 0 else columns - 1
    room = b[1, k]
    for i in range(rows):
        left = a[1, i]
        while left > 0:
            taken = min(left, room)
            total += taken * a[0, i] * b[0, k]
            if taken < left or left < a[1, i]:
                log_mass += (
                    math.lgamma(left + 1) - math.lgamma(taken + 1) - math.lgamma(left - taken + 1)
                )
            left, room = left - taken, room - taken
            if room <= 0 and 0 <= k + sign < columns:
                k += sign
                room = b[1, k]
    return total * sign, log_mass


@routine
def _widest(side: Histograms, first: int, strata: int) -> float:
    widest = 0.0
    for h in range(first, first + strata):
        if side.starts[h + 1] > side.starts[h]:
            widest = max(widest, side.values[side.starts[h + 1] - 1] - side.values[side.starts[h]])
    return widest


@kernel
def _tails(
    a: Histograms,
    b: Histograms,
    z: Array,
    both: bool,
    rows: Rows,
    sides: Array,
    ends: Array,
    log_p: Array,
) -> None:
    strata = len(rows.groups)
    for i in range(len(z)):
        firsts = a.index[i] * strata, b.index[i] * strata
        units = _widest(a, firsts[0], strata), _widest(b, firsts[1], strata)
        up = 1 if z[i] > 0 else -1
        leans = leaning(a, firsts[0], strata), leaning(b, firsts[1], strata)
        signs = leans[0] or up * (leans[1] or 1), leans[1] or (up * leans[0] or 1)
        g, size, variance, stretched, max_score = 0, 0, 0.0, 0.0, 0.0
        ends[0, 0] = ends[0, 1] = ends[1, 0] = ends[1, 1] = 0.0
        for s in range(strata):
            h, k = firsts[0] + s, firsts[1] + s
            lengths = a.starts[h + 1] - a.starts[h], b.starts[k + 1] - b.starts[k]
            if min(lengths) < 2 or not (units[0] and units[1]):
                continue
            points = categories = 0
            n, squares = 0.0, 1.0
            for role in range(2):  # the points, and then the categories
                which = role if lengths[0] >= lengths[1] else 1 - role
                side, most = sides[role], _CATEGORIES if role else _POINTS
                found = compress(b if which else a, k if which else h, signs[which], most, side)
                points, categories = (points, found) if role else (found, 0)
                n, spread = _centre(side, found, units[which])
                squares *= spread
            if not squares > 0:
                continue
            x, y, whole = sides[0], sides[1], n > 2
            for end in range(2):
                far, log_mass = _extreme(x, points, y, categories, n, 1 - 2 * end)
                ends[end, 0], ends[end, 1] = ends[end, 0] + far, ends[end, 1] + log_mass
            share, scale = (1.0, 1.0) if whole else (0.5, 2.0)
            variance += squares / (n - 1)
            stretched += scale * squares / (n - 1)
            max_score = max(
                max_score, scale * (x[0, points - 1] - x[0, 0]) * (y[0, categories - 1] - y[0, 0])
            )

            origin, base = x[0, heaviest(x[1, :points])], heaviest(y[1, :categories])
            stop = size + -(-points // LANES) * LANES
            rows.groups[g, START], rows.groups[g, STOP] = size, stop
            rows.groups[g, FREE], rows.groups[g, CONDITIONED] = categories - 1, 1 if whole else 2
            for free in range(categories - 1):
                level = free + (free >= base)
                rows.totals[g, free] = y[1, level] * share
                log_odds = math.log(y[1, level] / y[1, base])
                gap = (y[0, level] - y[0, base]) * scale
                for at in range(stop - size):
                    rows.scores[free, size + at] = (x[0, at] - origin) * gap if at < points else 0.0
                    rows.counts[size + at] = x[1, at] * share if at < points else 0.0
                    rows.log_odds[free, size + at] = log_odds
            g, size = g + 1, stop
        rows.used[0], sd = g, math.sqrt(variance)
        signed, shrink = z[i] * signs[0] * signs[1], variance / stretched
        log_p[i] = tails_beyond(rows, signed, sd, both, max_score, shrink, 0.0, ends) if g else 0.0
