"""The tail of the sum of a sample that is drawn without replacement: the null of two classes.

A saddlepoint serves wherever the sum is smooth near the goal, or lies on a lattice. Outliers,
crowds of equal values and goals near the greatest sum make it rough. Then the sorted values are cut
in two *runs*, and each way to share the sample between those gives a smoother problem. Most of
these are settled by their least and greatest sums, so small problems come out exact.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..sums.histograms import Histograms, compress, leaning
from .counted_sums import DRAWN, END, ROWS, count_tail, extreme_sum
from .hypergeometric import log_add, log_at_least, log_pmf
from .saddlepoint import (
    CONDITIONED,
    FREE,
    LANES,
    START,
    STOP,
    Rows,
    Untilted,
    blank_rows,
    lattice_tilt,
    log_normal_tail,
    log_tail,
    solve,
    staircase,
)

_POINTS, _MANY_POINTS = 64, 1024  # the latter near perfect separation, where bins would blur it
_NEAR_PERFECT = 0.4  # the squared correlation from which on that is so
_ROUGH = 0.15  # an estimated relative error of the saddlepoint that calls for a cut
_COUNTABLE = 200  # combinations of counts so few that no saddlepoint is tried
_NEGLIGIBLE = 4.0  # how far, in logarithms, a term may lie below the total and go unsolved
_ENTROPY = 2 * math.pi * math.e  # times a count's variance: the square of its number of outcomes
_OPEN = 2  # numbers drawn above a gap that may each get a problem of their own
_DEEPEST = 24  # cuts within cuts


class _Space(NamedTuple):
    rows: Rows
    points: Array  # ascending values, and their counts
    runs: Array  # (points, 3): at each run's first value, its end, its rows and those drawn
    cuts: Array  # (_DEEPEST, 3): the run, where it is cut, and the most to draw above the cut
    weights: Array  # (_DEEPEST,): the log chance of getting to each cut


def sample_tails(
    histograms: Histograms, drawn: Array, gaps: Array, both: bool, effort: int, logs: Array
) -> tuple[Array, Array]:
    """Log tails beyond sums of `drawn` rows that lie `gaps` from their means; and which are exact.

    `both` adds the mirror image. A tail makes no more cuts once it has taken `effort` saddlepoints.
    """
    space = _Space(
        blank_rows(_DEEPEST + 1, 1, _MANY_POINTS // _DEEPEST + LANES),
        np.empty((2, _MANY_POINTS)),
        np.empty((_MANY_POINTS, 3), np.intp),
        np.empty((_DEEPEST, 3), np.intp),
        np.empty(_DEEPEST),
    )
    space.rows.groups[:, [FREE, CONDITIONED]] = 1
    log_p, exact = np.empty(len(gaps)), np.empty(len(gaps), bool)
    drawn, gaps = drawn.astype(np.intp), np.ascontiguousarray(gaps, np.float64)
    _tails(histograms, drawn, gaps, both, effort, logs, space, log_p, exact)
    return log_p, exact


@step
def _varies(runs: Array, first: int) -> bool:
    return runs[first, END] > first + 1 and 0 < runs[first, DRAWN] < runs[first, ROWS]


@routine
def _lattice(values: Array, runs: Array, least: float) -> float:
    """The least gap, or half of it, if all the values of each run are multiples of that apart."""
    spacing, first = least, 0
    while first < len(values):
        for at in range(first + 1, runs[first, END] if _varies(runs, first) else 0):
            steps = (values[at] - values[first]) / least
            if abs(2 * steps - math.floor(2 * steps + 0.5)) > 1e-4:
                return 0.0
            spacing = least / 2 if abs(steps - math.floor(steps + 0.5)) > 0.25 else spacing
        first = runs[first, END]
    return spacing


@routine
def _fill(
    values: Array, counts: Array, runs: Array, rows: Rows
) -> tuple[Untilted, float, float, float, float]:
    """Make a group of each run that varies. Return the null, the sum that a score of zero stands
    for, the least gap, the greatest score, and how many combinations of counts there are at most.
    """
    mean = variance = value = log_determinant = base = max_score = 0.0
    first, g, size, least, combinations = 0, 0, 0, math.inf, 1.0
    while first < len(values):
        end, n, m = runs[first, END], runs[first, ROWS], runs[first, DRAWN]
        total = squares = most = 0.0
        for at in range(first, end):
            gap = values[at] - values[first]
            total, squares = total + counts[at] * gap, squares + counts[at] * gap * gap
        base += m * values[first]
        if not _varies(runs, first):
            base, first = base + (total if m == n else 0.0), end
            continue
        share, log_odds = m / n, math.log(m / (n - m))
        rows.groups[g, START], rows.totals[g, 0] = size, m
        for at in range(first, first + -(-(end - first) // LANES) * LANES):
            rows.scores[0, size] = values[at] - values[first] if at < end else 0.0
            rows.counts[size], rows.log_odds[0, size] = counts[at] if at < end else 0.0, log_odds
            least = min(least, values[at] - values[at - 1]) if first < at < end else least
            ways, size = min(rows.counts[size], m, n - m) + 1, size + 1
            combinations, most = combinations * ways, max(most, ways)
        rows.groups[g, STOP], combinations = size, combinations / most
        mean += share * total
        variance += share * (1 - share) * (squares - total * total / n)
        value -= n * math.log1p(-share)
        log_determinant += math.log(m * (1 - share))
        first, g, max_score = end, g + 1, max(max_score, values[end - 1] - values[first])
    rows.used[0] = g
    return Untilted(mean, variance, value, log_determinant), base, least, max_score, combinations


@routine
def _examine(runs: Array, size: int, rows: Rows) -> tuple[float, float, int, int, float, float]:
    """At the latest tilt: the saddlepoint's next term, and the number of likely samples. Then the
    cut with the greatest gap times the variance that it explains: its run and place, and the mean
    and the deviation of the rows drawn above it. Each group's commonest score is made zero, for
    `staircase`.
    """
    scores, counts, tilted = rows.scores[0], rows.counts, rows.tilted[0]
    second = third = fourth = best = expected = deviation = 0.0
    first, g, variety, run, cut = 0, 0, 1.0, -1, -1
    while first < size:
        if _varies(runs, first):
            start = rows.groups[g, START]
            stop, g = start + runs[first, END] - first, g + 1
            spread = centre = heaviest = origin = 0.0
            for at in range(start, stop):
                weight = counts[at] * tilted[at] * (1 - tilted[at])
                spread, centre = spread + weight, centre + weight * scores[at]
                origin = scores[at] if weight > heaviest else origin
                heaviest = max(weight, heaviest)
            centre, variety = centre / spread, variety / (1 + _ENTROPY * spread)
            above = pull = drawn = 0.0
            for at in range(stop - 1, start - 1, -1):
                p, gap = tilted[at], scores[at] - centre
                weight = counts[at] * p * (1 - p)
                part, scores[at] = weight * gap * gap, scores[at] - origin
                second, third = second + part, third + part * gap * (1 - 2 * p)
                fourth += part * gap * gap * (1 - 6 * p * (1 - p))
                variety = min(variety * (1 + _ENTROPY * weight), 1e100)
                above += weight
                pull += weight * gap
                drawn += counts[at] * p
                shared = above * (spread - above) / spread
                if at == start or not shared > 1e-12 * spread:
                    continue
                merit = pull * pull / shared * (scores[at] + origin - scores[at - 1])
                if merit > best:
                    best, run, cut = merit, first, first + at - start
                    expected, deviation = drawn, math.sqrt(shared)
        first = runs[first, END]
    kurtosis, skew = fourth / second**2, third**2 / second**3
    term = max(abs(kurtosis / 8 - 5 / 24 * skew), skew / 12)  # the two may cancel by chance
    return term, math.sqrt(variety), run, cut, expected, deviation


@routine
def _approximate(
    values: Array, counts: Array, runs: Array, goal: float, rows: Rows
) -> tuple[float, int, int, float, float]:
    """The saddlepoint's log tail (NaN if counting is quicker), and if need be `_examine`'s cut."""
    null, base, least, max_score, combinations = _fill(values, counts, runs, rows)
    if combinations <= _COUNTABLE:
        first = 0
        while not _varies(runs, first):
            first = runs[first, END]
        return math.nan, first, runs[first, END] - 1, 0.0, math.inf
    goal, sd, spacing = goal - base, math.sqrt(null.variance), _lattice(values, runs, least)
    goal = (math.ceil(goal / spacing - 1e-3) - 0.5) * spacing if spacing else goal
    z = (goal - null.mean) / sd
    if z < -2.5:
        return 0.0, -1, -1, 0.0, 0.0
    near = abs(z) < 0.1  # where r* is 0 / 0
    target = null.mean + 0.1 * sd if near else goal
    theta, rate, variance, shift = solve(rows, target, null, max_score)
    tail = log_tail(rate, lattice_tilt(theta, spacing) * math.sqrt(variance), shift)
    tail += log_normal_tail(z) - log_normal_tail(0.1) if near else 0.0

    error, samples, run, cut, expected, deviation = _examine(runs, len(values), rows)
    steep = max(theta * math.sqrt(variance), 1.0)
    if theta * spacing > 0.1 and 4 * spacing * len(values) > max_score:
        error /= 2  # a well-filled lattice holds right up to the greatest sum
    else:
        error = max(error, 2.5 * steep / samples)  # about the share that one sample has of the tail
    for guess in (values[cut] - values[cut - 1], 0.0):
        if run >= 0 and error <= _ROUGH and (guess or samples < 1e6):
            jump, marked = staircase(rows, guess)
            error = marked * jump * (jump > 1.5 * spacing) * steep / math.sqrt(variance) / 2
    return min(tail, 0.0), run if error > _ROUGH else -1, cut, expected, deviation


@routine
def _upper_tail(
    space: _Space, size: int, goal: float, effort: int, known: float, logs: Array
) -> tuple[float, bool]:
    """Walk the tree of cuts. `known` is the log of what the tail will be added to."""
    values, counts = space.points[0, :size], space.points[1, :size]
    runs, cuts = space.runs, space.cuts
    depth, total, weight, exact, estimate = 0, -math.inf, 0.0, True, known
    while True:
        tail = count_tail(values, counts, runs, goal, logs)
        run, cut, expected, deviation = -1, 0, 0.0, 0.0
        if tail != tail and weight < max(total, estimate) - _NEGLIGIBLE and not exact:
            tail = -math.inf
        elif tail != tail:
            tail, run, cut, expected, deviation = _approximate(
                values, counts, runs, goal, space.rows
            )
            if tail == tail:
                effort, estimate = effort - 1, estimate if depth else max(known, tail - 1)
                slight = weight + tail < max(total, estimate) - _NEGLIGIBLE / 2
                run = -1 if effort <= 0 or slight or depth >= _DEEPEST - 9 else run
                exact = exact and run >= 0
        if run < 0:
            total = log_add(total, weight + tail)
        else:
            n, m, above = runs[run, ROWS], runs[run, DRAWN], 0
            for at in range(cut, runs[run, END]):
                above += int(counts[at])
            width = min(4 * deviation + 2, n)
            fewest = max(int(expected - width), m - (n - above), 0)
            runs[cut, END], runs[cut, ROWS], runs[cut, DRAWN] = runs[run, END], above, fewest - 1
            runs[run, END], runs[run, ROWS], runs[run, DRAWN] = cut, n - above, m - fewest + 1
            cuts[depth, 0], cuts[depth, 1] = run, cut
            cuts[depth, 2], space.weights[depth] = min(int(expected + width + 1), above, m), weight
            depth += 1
        while depth and runs[cuts[depth - 1, 1], DRAWN] >= cuts[depth - 1, 2]:
            depth -= 1
            low, high = runs[cuts[depth, 0]], runs[cuts[depth, 1]]
            low[END] = high[END]
            low[ROWS] += high[ROWS]
            low[DRAWN] += high[DRAWN]
        if not depth:
            return total, exact
        low, high = runs[cuts[depth - 1, 0]], runs[cuts[depth - 1, 1]]
        low[DRAWN], high[DRAWN] = low[DRAWN] - 1, high[DRAWN] + 1
        n, m = low[ROWS] + high[ROWS], low[DRAWN] + high[DRAWN]
        weight = space.weights[depth - 1] + log_pmf(high[DRAWN], n, high[ROWS], m, logs)


@routine
def _by_widest_gap(
    space: _Space, size: int, n: int, m: int, goal: float, effort: int, known: float, logs: Array
) -> tuple[float, bool]:
    """`_upper_tail`. Where one gap dwarfs the others, as after the zeros of a sparse column, the
    number drawn above it all but decides the sum, and no saddlepoint is needed to find that out.
    """
    values, counts, runs, cut = space.points[0], space.points[1], space.runs, 1
    for at in range(2, size):
        cut = at if values[at] - values[at - 1] > values[cut] - values[cut - 1] else cut
    first = math.ceil((goal - m * values[cut - 1]) / (values[size - 1] - values[cut - 1]))
    sure = math.ceil((goal - m * values[0]) / (values[cut] - values[0]))
    if sure - first > _OPEN:
        runs[0, END], runs[0, ROWS], runs[0, DRAWN] = size, n, m
        return _upper_tail(space, size, goal, effort, known, logs)
    above = 0
    for at in range(cut, size):
        above += int(counts[at])
    total = log_at_least(sure, n, above, m, logs) if sure <= min(m, above) else -math.inf
    exact = True
    for k in range(max(first, m - (n - above), 0), min(sure, m + 1, above + 1)):
        runs[0, END], runs[0, ROWS], runs[0, DRAWN] = cut, n - above, m - k
        runs[cut, END], runs[cut, ROWS], runs[cut, DRAWN] = size, above, k
        weight = log_pmf(k, n, above, m, logs)
        tail, counted = _upper_tail(space, size, goal, effort, max(known, total) - weight, logs)
        total, exact = log_add(total, weight + tail), exact and counted
    return total, exact


@kernel
def _tails(
    histograms: Histograms,
    drawn: Array,
    gaps: Array,
    both: bool,
    effort: int,
    logs: Array,
    space: _Space,
    log_p: Array,
    exact: Array,
) -> None:
    for i, h in enumerate(histograms.index):
        first, stop = histograms.starts[h], histograms.starts[h + 1]
        values, counts = histograms.values[first:stop], histograms.counts[first:stop]
        origin, width = values[len(values) // 2], values[-1] - values[0]
        rows = total = squares = 0.0
        for at in range(len(values)):
            gap = (values[at] - origin) / width
            rows, total = rows + counts[at], total + counts[at] * gap
            squares += counts[at] * gap * gap
        n, m, gap = int(rows), drawn[i], gaps[i] / width
        m, gap = (n - m, -gap) if 2 * m > n else (m, gap)
        # Sums that are equal on paper tie, whatever rounding did to the values or to their total.
        slack = m * (2e-16 * n + 1e-14 + 1e-15 * abs(origin) / width)
        perfect = gap * gap * n / (m * (n - m)) > _NEAR_PERFECT * (squares - total * total / n)
        most, log_p[i], exact[i] = _MANY_POINTS if perfect else _POINTS, -math.inf, True
        mirrored = 2 * m == n  # then both tails are alike
        if mirrored:
            gap = abs(gap) * (leaning(histograms, h, np.int64(1)) or 1)
        for side in range(1 + (both and not mirrored)):
            sign = 1 if (gap > 0) != side else -1
            goal = sign * m * total / n + abs(gap) - slack
            top, nearest, tail = extreme_sum(values, counts, origin, n, m, sign, logs)
            if goal > top / width and side:
                continue
            if goal <= (top - nearest) / width:
                size = compress(histograms, h, sign, most, space.points)
                for at in range(size):
                    space.points[0, at] = (space.points[0, at] - sign * origin) / width
                if size < len(values):  # bins may put the greatest sum a little lower
                    kept = space.points[0, :size], space.points[1, :size]
                    goal = min(goal, extreme_sum(*kept, 0.0, n, m, np.int64(1), logs)[0] - slack)
                found, counted = _by_widest_gap(space, size, n, m, goal, effort, log_p[i], logs)
                tail, exact[i] = max(found, tail), exact[i] and counted and size == len(values)
            log_p[i] = min(log_add(tail if both and mirrored else log_p[i], tail), 0.0)
