"""The tails of a sample's sum that are quick to count.

`runs` (points, 3) has, at each run's first value, its end, its rows and those that are drawn.
"""

import math

import numpy as np

from ..jit import Array, routine
from .hypergeometric import log_at_least

END, ROWS, DRAWN = range(3)


@routine
def extreme_sum(
    values: Array, counts: Array, origin: float, n: int, m: int, sign: int, logs: Array
) -> tuple[float, float, float]:
    """The greatest sum of m of sign * (values - origin), by how much any other falls short of it,
    and its log chance.
    """
    at, left, total = (len(values) - 1 if sign > 0 else 0), m, 0.0
    before, nearest, count, taken = math.inf, math.inf, 0, 0
    while 0 <= at < len(values):
        value = sign * (values[at] - origin)
        if left == 0:
            nearest = min(nearest, before - value)
            break
        count, taken = int(counts[at]), min(int(counts[at]), left)
        nearest = before - value if taken < count else math.inf
        total, left, before, at = total + taken * value, left - taken, value, at - sign
    ways = logs[count] - logs[taken] - logs[count - taken]
    return total, nearest, ways - logs[n] + logs[m] + logs[n - m]


@routine
def _log_few(values: Array, counts: Array, n: int, m: int, goal: float, sign: int) -> float:
    """The log chance that one or two of sign * values add up to the goal."""
    size, ways, beyond, partner = len(values), 0.0, 0.0, 0
    for place in range(size):
        at = place if sign > 0 else size - 1 - place
        value = sign * values[at]
        while m == 2 and partner < size:
            other = size - 1 - partner if sign > 0 else partner
            if value + sign * values[other] < goal:
                break
            beyond, partner = beyond + counts[other], partner + 1
        ways += counts[at] * (beyond - (2 * value >= goal) if m == 2 else 1.0 * (value >= goal))
    return math.log(ways / n / (n - 1 if m == 2 else 1))


@routine
def count_tail(values: Array, counts: Array, runs: Array, goal: float, logs: Array) -> float:
    """The log tail if it is quick to count, or else NaN."""
    top = bottom = log_p = fixed = 0.0
    first, nearest, varying, open_run = 0, math.inf, 0, 0
    while first < len(values):
        end, n, m = runs[first, END], runs[first, ROWS], runs[first, DRAWN]
        high = extreme_sum(values[first:end], counts[first:end], 0.0, n, m, np.int64(1), logs)
        top, nearest, log_p = top + high[0], min(nearest, high[1]), log_p + high[2]
        if high[1] == math.inf:
            fixed += high[0]
        else:
            bottom -= extreme_sum(
                values[first:end], counts[first:end], 0.0, n, m, np.int64(-1), logs
            )[0]
            varying, open_run = varying + 1, first
        first = end
    if goal <= bottom + fixed:
        return 0.0
    if goal > top - nearest:
        return log_p if goal <= top else -math.inf
    first, goal = open_run, goal - fixed
    end, n, m = runs[first, END], runs[first, ROWS], runs[first, DRAWN]
    if varying == 1 and end - first == 2:
        least = math.ceil((goal - m * values[first]) / (values[first + 1] - values[first]))
        return log_at_least(least, n, int(counts[first + 1]), m, logs)
    if varying > 1 or min(m, n - m) > 2:
        return math.nan
    for at in range(first, end if m > 2 else first):  # the rows left out are then the sample
        goal -= counts[at] * values[at]
    few, sign = (m, 1) if m <= 2 else (n - m, -1)
    return _log_few(values[first:end], counts[first:end], n, few, goal, sign)
