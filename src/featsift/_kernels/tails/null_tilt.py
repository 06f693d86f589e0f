"""Exponential tilting of a random table with fixed margins, for a sum of products of its scores.

Rows fall into the columns independently, with chances tilted by exp(theta * a * b + alpha), and
alpha is set to keep the column totals. Sides are arrays (2, points) of centred scores and counts.
"""

import math

from ..jit import Array, routine, step

_LOG_ROOT_2_PI = math.log(2 * math.pi) / 2


@step
def log_normal_tail(z: float) -> float:
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    return -z * z / 2 - math.log(z) - _LOG_ROOT_2_PI


@step
def log_tail(rate: float, u: float) -> float:
    """Barndorff-Nielsen's r* tail, from the large-deviation rate and the standardised tilt."""
    w = math.sqrt(2 * max(rate, 0.0))
    return log_normal_tail(w + math.log(u / w) / w if w > 1e-3 else 0.0)


@routine
def tilt(
    a: Array, rows: int, b: Array, columns: int, theta: float, state: Array, work: Array
) -> tuple[float, float, float, float]:
    """The profile cumulant function, the sum's mean and variance, and the log determinant.

    state (2, columns) holds alpha and its slope in theta, with the last theta in state[1, -1];
    it starts as zeros. work (columns + 3, columns + 1) is scratch space.
    """
    free, n = columns - 1, 0.0
    chances, shares = work[columns + 1], work[columns + 2]
    for k in range(columns):
        n += b[1, k]
        state[0, k] += (theta - state[1, -1]) * state[1, k] * (k < free)
    for k in range(columns):
        shares[k] = math.log(b[1, k] / n)
    state[1, -1], value, mean, log_det = theta, 0.0, 0.0, 0.0
    for _ in range(200):
        # A lower triangle: the totals' covariance, bordered by the sum's and by the shortfalls.
        for k in range(columns + 1):
            for m in range(columns):
                work[k, m] = 0.0
        value = mean = 0.0
        for k in range(free):
            value -= b[1, k] * state[0, k]
            work[columns, k] = b[1, k]
        product = 1.0  # of the totals of single rows, which spares a logarithm for each
        for i in range(rows):
            top, total, centre, score, count = -math.inf, 0.0, 0.0, a[0, i], a[1, i]
            for k in range(columns):
                chances[k] = shares[k] + state[0, k] + theta * score * b[0, k]
                top = max(top, chances[k])
            for k in range(columns):
                chances[k] = math.exp(chances[k] - top) if chances[k] < top else 1.0
                total, centre = total + chances[k], centre + chances[k] * b[0, k]
            inverse, product = 1 / total, product * (total if count == 1 else 1.0)
            centre *= inverse
            value += count * (top if count == 1 else top + math.log(total))
            mean += count * score * centre
            for k in range(columns):
                expected, gap = count * chances[k] * inverse, score * (b[0, k] - centre)
                work[free, free] += expected * gap * gap
                if k < free:
                    work[free, k] += expected * gap
                    work[columns, k] -= expected
                    work[k, k] += expected + 1e-12
                    for m in range(k + 1):
                        work[k, m] -= expected * chances[m] * inverse
        value += math.log(product)
        log_det = decrement = longest = 0.0
        for k in range(free):
            work[k, k] = math.sqrt(max(work[k, k], 1e-12))
            log_det += 2 * math.log(work[k, k])
            for i in range(k + 1, columns + 1):
                work[i, k] /= work[k, k]
                for m in range(k + 1, min(i, free) + 1):
                    work[i, m] -= work[i, k] * work[m, k]
            decrement += work[columns, k] ** 2
        for k in range(free - 1, -1, -1):
            for i in (free, columns):
                for m in range(k + 1, free):
                    work[i, k] -= work[m, k] * work[i, m]
                work[i, k] /= work[k, k]
            longest = max(longest, abs(work[columns, k]))
        for k in range(free):
            state[0, k] += work[columns, k] * min(1.5 / longest, 1.0)
            state[1, k] = -work[free, k]
        if not decrement > 1e-7:
            value, mean = value - decrement / 2, mean - work[columns, free]
            break
    return value, mean, max(work[free, free], 0.0), log_det


@routine
def extreme(a: Array, rows: int, b: Array, columns: int, sign: float) -> tuple[float, float, float]:
    """The sum's farthest value in one direction and its log chance; and the log chance that
    independent rows meet the column totals.
    """
    total = n = chance = margins = 0.0
    for k in range(columns):
        n, chance = n + b[1, k], chance + math.lgamma(b[1, k] + 1)
    chance -= math.lgamma(n + 1)
    for k in range(columns):
        margins += b[1, k] * math.log(b[1, k] / n)
    margins -= chance
    k = 0 if sign > 0 else columns - 1
    room = b[1, k]
    for i in range(rows):
        left = a[1, i]
        chance += math.lgamma(left + 1)
        while left > 1e-9 and 0 <= k < columns:
            taken = min(left, room)
            total, chance = total + taken * a[0, i] * b[0, k], chance - math.lgamma(taken + 1)
            left, room = left - taken, room - taken
            if room <= 1e-9:
                k += int(sign)
                room = b[1, k] if 0 <= k < columns else 0.0
    return total * sign, chance, margins
