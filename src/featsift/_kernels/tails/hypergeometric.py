"""Sums over the 2 x 2 tables with given margins.

The first cell x is the number of `marked` among `drawn` out of `pool`. `logs` holds log(k!).
"""

import math

from ..jit import Array, kernel, routine, step

_NEGLIGIBLE = 1e-14  # of a sum so far; its terms only fall from there


@step
def log_pmf(x: int, pool: int, marked: int, drawn: int, logs: Array) -> float:
    margins = logs[marked] + logs[pool - marked] + logs[drawn] + logs[pool - drawn] - logs[pool]
    cells = logs[x] + logs[marked - x] + logs[drawn - x] + logs[pool - marked - drawn + x]
    return float(margins - cells)


@step
def rise(x: int, pool: int, marked: int, drawn: int) -> float:
    """The chance of x + 1 over that of x."""
    return float(marked - x) * (drawn - x) / ((x + 1.0) * (pool - marked - drawn + x + 1))


@step
def fall(x: int, pool: int, marked: int, drawn: int) -> float:
    """The chance of x - 1 over that of x."""
    return float(x) * (pool - marked - drawn + x) / ((marked - x + 1.0) * (drawn - x + 1))


@step
def log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@routine
def _log_beyond(x: int, pool: int, marked: int, drawn: int, logs: Array) -> float:
    """The log chance of x or more, for an x that is not far below the mean."""
    total = term = 1.0
    for at in range(x, min(marked, drawn)):
        term *= rise(at, pool, marked, drawn)
        total += term
        if term < _NEGLIGIBLE * total:
            break
    return log_pmf(x, pool, marked, drawn, logs) + math.log(total)


@routine
def log_at_least(x: int, pool: int, marked: int, drawn: int, logs: Array) -> float:
    if x <= max(marked + drawn - pool, 0):
        return 0.0
    if x > min(marked, drawn):
        return -math.inf
    if x * pool >= marked * drawn:
        return min(_log_beyond(x, pool, marked, drawn, logs), 0.0)
    return math.log1p(-math.exp(_log_beyond(drawn - x + 1, pool, pool - marked, drawn, logs)))


@routine
def _log_side(
    first: int, pool: int, marked: int, drawn: int, goal: float, scores: Array, logs: Array
) -> float:
    low, high = first, min(marked, drawn) + 1
    while low < high:
        x = (low + high) // 2
        last = pool - marked - drawn + x
        total = scores[x] + scores[marked - x] + scores[drawn - x] + scores[last]
        low, high = (low, x) if total >= goal else (x + 1, high)
    return _log_beyond(low, pool, marked, drawn, logs) if low <= min(marked, drawn) else -math.inf


@routine
def log_reaching(
    pool: int, marked: int, drawn: int, goal: float, scores: Array, logs: Array
) -> float:
    """The log chance that the cells' scores add up to the goal. Their sum grows on either side of
    the mean, and the lower side is the upper one of the unmarked.
    """
    middle = marked * drawn // max(pool, 1)
    above = _log_side(middle + 1, pool, marked, drawn, goal, scores, logs)
    return float(
        log_add(above, _log_side(drawn - middle, pool, pool - marked, drawn, goal, scores, logs))
    )


@kernel
def log_upper_tails(cells: Array, logs: Array, out: Array) -> None:
    """For rows (a, b, c, d), the log chance of so great an odds ratio ad / bc."""
    for j in range(len(out)):
        a, b, c, d = cells[j, 0], cells[j, 1], cells[j, 2], cells[j, 3]
        out[j] = log_at_least(a, a + b + c + d, a + b, a + c, logs)


@kernel
def lower_limits(cells: Array, tail: float, z: float, out: Array) -> None:
    """For rows (a, b, c, d), the odds ratio under which a or more has the chance `tail`.

    The log of that chance is concave in the log odds ratio, so Newton's method converges. It
    starts z standard errors below the estimate.
    """
    for j in range(len(out)):
        a, b, c, d = cells[j, 0], cells[j, 1], cells[j, 2], cells[j, 3]
        out[j] = 0.0
        if min(a, d) == 0:
            continue
        pool, marked, drawn = a + b + c + d, a + b, a + c
        error = math.sqrt(1 / (a + 0.5) + 1 / (b + 0.5) + 1 / (c + 0.5) + 1 / (d + 0.5))
        odds = (a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5)) * math.exp(-z * error)
        for _ in range(100):
            upper, lower, above, below, term = 1.0, 0.0, 0.0, 0.0, 1.0
            for x in range(a, min(marked, drawn)):
                term *= rise(x, pool, marked, drawn) * odds
                upper, above = upper + term, above + term * (x + 1 - a)
                if term < _NEGLIGIBLE * upper:
                    break
            term = 1.0
            for x in range(a, a - min(a, d), -1):
                term *= fall(x, pool, marked, drawn) / odds
                lower, below = lower + term, below + term * (x - 1 - a)
                if term < _NEGLIGIBLE * lower:
                    break
            slope = above / upper - (above + below) / (upper + lower)
            move = min(max(math.log(tail * (upper + lower) / upper) / slope, -2.0), 2.0)
            odds *= math.exp(move)
            if abs(move) < 1e-6 * error:
                break
        out[j] = odds
