"""The saddlepoint tail of a logistic score statistic (Dey, Schmidt, Abecasis and Lee 2017).

The statistic is a sum of adjusted scores times independent Bernoulli outcomes. Rows that the tilt
hardly moves, such as those without a rare variant, are summed as one normal term.
"""

import math

from ..jit import Array, kernel, routine
from .hypergeometric import log_add
from .null_tilt import log_tail


@routine
def _one_tail(scores: Array, chances: Array, normal: float, sign: float, goal: float) -> float:
    theta, low, high, rate, variance, reach = 0.0, 0.0, math.inf, 0.0, 0.0, 1e-300
    for iteration in range(100):
        value, mean, variance = normal * theta * theta / 2, normal * theta, normal
        for i in range(len(scores)):
            x, p = sign * scores[i], chances[i]
            odds = math.exp(-abs(theta * x))
            up, down = (p, (1 - p) * odds) if x > 0 else (p * odds, 1 - p)
            value += math.log(up + down) + theta * (max(x, 0.0) - x * p)
            mean, reach = mean + x * (up / (up + down) - p), max(reach, abs(x))
            variance += x * x * up * down / (up + down) ** 2
        rate = max(rate, theta * goal - value)
        if iteration and not ((goal - mean) ** 2 > 1e-6 * variance and theta * reach < 1e4):
            break
        low, high = (theta, high) if mean < goal else (low, theta)
        theta = min(theta + (goal - mean) / variance, 2 * theta + 3 / reach)
        theta = theta if low < theta < high else (low + high) / 2
    tail = log_tail(rate, theta * math.sqrt(variance))
    return tail if tail < -rate else -rate


@kernel
def logistic_tails(
    scores: Array, chances: Array, z: Array, both: bool, work: Array, tails: Array
) -> None:
    """scores (columns, rows) give sums of unit variance. NaN says the normal tail will do."""
    for j in range(len(z)):
        size, found = abs(z[j]), 0
        normal = skew = excess = mass = lean = weight = 0.0
        for i in range(len(chances)):
            x, p = scores[j, i], chances[i]
            own = x * x * p * (1 - p)
            skew += own * x * (1 - 2 * p)
            excess += own * x * x * (1 - 6 * p * (1 - p))
            if abs(x) * size < 0.1:
                normal += own
            else:
                work[0, found], work[1, found] = x, p
                found, mass, lean = found + 1, mass + own, lean + own * abs(x)
                weight += own / abs(x)
        error = (
            abs(excess) * size**4 / 24
            + skew * skew * size**6 / 72
            + (not both) * abs(skew) * size**3 / 6
        )
        if error < 0.2:
            tails[j] = math.nan
            continue
        stair = 0.0
        if found:  # the sum moves in steps if the large scores are alike
            stair, smooth = lean / mass, normal + max(mass - mass**3 / (lean * weight), 0.0)
            stair *= math.exp(-2 * math.pi**2 * smooth / stair**2)
        sign, goal, tail = math.copysign(1.0, z[j]), max(size - stair / 2, 0.01), -math.inf
        for side in range(1 + both):
            one = _one_tail(work[0, :found], work[1, :found], normal, -sign if side else sign, goal)
            tail = log_add(tail, one)
        tails[j] = min(tail, 0.0)
