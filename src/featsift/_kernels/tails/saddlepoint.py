"""The saddlepoint solver behind every null model.

Each row falls into one of several categories, independently of the others, and adds that
category's score to a sum; category 0 adds nothing. Alike rows are one *point* with a count. A
*group* of points may be conditioned on its categories' totals, which turns independent draws into
permutations (Skovgaard 1987). Tilting raises each log odds by theta * score, and by an alpha for
each category that keeps the totals.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, round_up, routine, step
from ..simd.algebra import factor, solve_lower, solve_upper
from ..simd.special import exp_double, log
from ..simd.vectors import (
    absolute,
    add_lanes,
    greater,
    lesser,
    load,
    multiply_add,
    nearest_whole,
    splat,
    store,
    where,
)
from .hypergeometric import log_add

LANES = 8  # a group's points are padded to a multiple, with counts of zero
START, STOP, FREE, CONDITIONED = range(4)  # columns of `groups`; FREE is the categories less one
_ALPHA, _SLOPE, _CHANGE = range(3)  # rows of `state`
_CONVERGED = 1e-5  # twice the rate that one more step of Newton's method would gain
CERTAIN = 1 / (2 * math.pi)  # the variance at which a normal density gives a total the chance 1
_LOG_ROOT_2_PI = math.log(2 * math.pi) / 2


class Rows(NamedTuple):
    scores: Array  # (free, points)
    log_odds: Array  # (free, points), against category 0
    counts: Array  # (points,)
    groups: Array  # (groups, 4)
    used: Array  # (1,): how many of those are in use
    totals: Array  # (groups, free), of conditioned groups
    tilted: Array  # (free + 2, points): the latest probabilities; then normalisers in two parts
    state: Array  # (groups, 3, free + 1); the last entry of _ALPHA is the totals' determinant
    work: Array  # (free + 3, (free + 1) * LANES)


def blank_rows(groups: int, free: int, points: int) -> Rows:
    """Space for some groups of up to `points` points."""
    size = groups * round_up(points, LANES)
    return Rows(
        np.zeros((free, size)),
        np.zeros((free, size)),
        np.zeros(size),
        np.zeros((groups, 4), np.intp),
        np.array([groups]),
        np.zeros((groups, free)),
        np.zeros((free + 2, size)),
        np.zeros((groups, 3, free + 1)),
        np.zeros((free + 3, (free + 1) * LANES)),
    )


@step
def log_normal_tail(z: float) -> float:
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    return -z * z / 2 - math.log(z) - _LOG_ROOT_2_PI


@routine
def log_tail(rate: float, u: float, shift: float) -> float:
    """Barndorff-Nielsen's r* tail, from the results of `solve`; u is the tilt times the deviation.

    Where a few rows account for most of the rate, r* is too large and Esscher's formula is right.
    Where they account for most of the variance, r* falls without bound as the rate nears zero, and
    his formula holds it up.
    """
    w = math.copysign(math.sqrt(2 * max(rate, 0.0)), u)
    correction = (math.log(u / w) + shift) / w if abs(w) > 1e-3 else -w
    tail = log_normal_tail(w + correction)
    if 0 <= u < 0.7 * w or (u > 0 and correction > 0.5):
        esscher = u * u / 2 + log_normal_tail(u) - rate - shift
        return min(tail, esscher + 0.1) if u < 0.7 * w else max(tail, esscher - 1)
    return tail if tail == tail else -rate


@step
def _tilt_two(rows: Rows, g: int, theta: float) -> tuple[float, float, float]:
    """`_tilt_many` for two categories, with the sums in registers."""
    size, alpha = rows.counts.size, rows.state[g, _ALPHA, 0]
    plane = (len(rows.tilted) - 2) * size
    drawn = mean = spread = cross = variance = splat(0.0, LANES)
    for i in range(rows.groups[g, START], rows.groups[g, STOP], LANES):
        score, count = load(rows.scores, i, LANES), load(rows.counts, i, LANES)
        logit = multiply_add(score, theta, load(rows.log_odds, i, LANES) + alpha)
        odds = exp_double(0 - absolute(logit))
        likelier = 1 / (1 + odds)
        p = where(logit > 0, likelier, odds * likelier)
        store(rows.tilted, i, p)
        store(rows.tilted, plane + i, greater(logit, 0))
        store(rows.tilted, plane + size + i, 1 + odds)
        weight = count * odds * likelier * likelier
        drawn, mean = drawn + count * p, multiply_add(count * p, score, mean)
        spread, cross = spread + weight, multiply_add(weight, score, cross)
        variance = multiply_add(weight * score, score, variance)
    if not rows.groups[g, CONDITIONED]:
        return add_lanes(mean), add_lanes(variance), 0.0
    determinant, shared = add_lanes(spread) + 1e-100, add_lanes(cross)
    change = (rows.totals[g, 0] - add_lanes(drawn)) / determinant
    rows.state[g, _CHANGE, 0], rows.state[g, _SLOPE, 0] = change, -shared / determinant
    rows.state[g, _ALPHA, -1] = max(determinant, CERTAIN)
    left = add_lanes(variance) - shared * shared / determinant
    return add_lanes(mean) + change * shared, left, change * change * determinant


@routine
def _tilt_many(rows: Rows, g: int, theta: float) -> tuple[float, float, float]:
    """A group's mean and variance once its totals are met, and the squared shortfall of those."""
    size, free, work, state = rows.counts.size, rows.groups[g, FREE], rows.work, rows.state[g]
    plane, pitch, zero = (len(rows.tilted) - 2) * size, work.shape[1], splat(0.0, LANES)
    conditioned = free * rows.groups[g, CONDITIONED]
    # A lower triangle of the totals' covariance, bordered by the sum's and then by their means.
    for k in range(free + 2):
        for m in range(free + 1):
            store(work, k * pitch + m * LANES, zero)
    mean = variance = zero
    for i in range(rows.groups[g, START], rows.groups[g, STOP], LANES):
        top, count = zero, load(rows.counts, i, LANES)
        for k in range(free):
            logit = load(rows.log_odds, k * size + i, LANES) + state[_ALPHA, k]
            logit = multiply_add(load(rows.scores, k * size + i, LANES), theta, logit)
            store(rows.tilted, k * size + i, logit)
            top = greater(logit, top)
        first = exp_double(0 - top)
        total, centre = first, zero
        for k in range(free):
            odds = exp_double(load(rows.tilted, k * size + i, LANES) - top)
            store(rows.tilted, k * size + i, odds)
            total, centre = total + odds, centre + odds * load(rows.scores, k * size + i, LANES)
        store(rows.tilted, plane + i, top)
        store(rows.tilted, plane + size + i, total)
        inverse = 1 / total
        centre *= inverse
        mean, variance = mean + count * centre, variance + count * first * inverse * centre * centre
        for k in range(free):
            p = load(rows.tilted, k * size + i, LANES) * inverse
            gap, expected = load(rows.scores, k * size + i, LANES) - centre, count * p
            store(rows.tilted, k * size + i, p)
            variance += expected * gap * gap
            if conditioned:
                for m in range(k + 1):
                    at, other = k * pitch + m * LANES, load(rows.tilted, m * size + i, LANES)
                    store(work, at, load(work, at, LANES) + expected * (1.0 * (m == k) - other))
                at = free * pitch + k * LANES
                store(work, at, load(work, at, LANES) + expected * gap)
                store(work, at + pitch, load(work, at + pitch, LANES) + expected)
    if not conditioned:
        return add_lanes(mean), add_lanes(variance), 0.0
    for k in range(free + 2):
        for m in range(min(k + 1, free)):
            work[k, m] = add_lanes(load(work, k * pitch + m * LANES, LANES)) + 1e-12 * (m == k)
    work[free, free] = left = add_lanes(variance)
    factor(work, 0, free + 1, work[free + 2])
    for k in range(free):
        state[_CHANGE, k], state[_SLOPE, k] = rows.totals[g, k] - work[free + 1, k], -work[free, k]
    solve_lower(work, free, state[_CHANGE])
    met, shortfall, determinant = add_lanes(mean), 0.0, 1.0
    for k in range(free):
        met, left = met + work[free, k] * state[_CHANGE, k], left - work[free, k] ** 2
        shortfall += state[_CHANGE, k] ** 2
        determinant *= max(1 / work[k, k] ** 2, CERTAIN) if work[k, k] else CERTAIN
    state[_ALPHA, -1] = determinant
    solve_upper(work, free, state[_CHANGE])
    solve_upper(work, free, state[_SLOPE])
    return met, left, shortfall


@step
def untilt(rows: Rows) -> None:
    for g in range(rows.used[0]):
        for k in range(rows.state.shape[2]):
            rows.state[g, _ALPHA, k] = rows.state[g, _SLOPE, k] = rows.state[g, _CHANGE, k] = 0.0


@routine
def tilt(rows: Rows, theta: float, moved: float) -> tuple[float, float, float]:
    """The sum's mean and variance, and the squared shortfall of the totals, at a theta that has
    `moved` since the last call.
    """
    mean = variance = shortfall = 0.0
    for g in range(rows.used[0]):
        free, state = rows.groups[g, FREE], rows.state[g]
        for k in range(free):
            state[_ALPHA, k] += state[_CHANGE, k] + moved * state[_SLOPE, k]
        part = 0.0, 0.0, 0.0
        for attempt in range(200 if free else 0):
            part = _tilt_two(rows, g, theta) if free == 1 else _tilt_many(rows, g, theta)
            longest = 0.0
            for k in range(free):
                longest = max(longest, abs(state[_CHANGE, k]))
            if not longest > 0.4:  # from here the linear correction of the mean is good enough
                break
            for k in range(free):
                state[_ALPHA, k] += state[_CHANGE, k] * min((1.5 + attempt / 8) / longest, 1.0)
                state[_CHANGE, k] = 0.0
            if part[2] < 1e-9:
                break
        mean, variance, shortfall = mean + part[0], variance + part[1], shortfall + part[2]
    return mean, max(variance, 0.0), shortfall


@routine
def cumulant(rows: Rows) -> tuple[float, float]:
    """At the latest tilt: the cumulant function up to a constant, and the log determinant of the
    totals' covariance over the groups whose CONDITIONED is 1.
    """
    size, value, log_determinant = rows.counts.size, 0.0, 0.0
    plane = (len(rows.tilted) - 2) * size
    for g in range(rows.used[0]):
        free, total = rows.groups[g, FREE], splat(0.0, LANES)
        for i in range(rows.groups[g, START], rows.groups[g, STOP] if free else 0, LANES):
            top = load(rows.tilted, plane + i, LANES)
            rest = load(rows.tilted, plane + size + i, LANES)
            total += load(rows.counts, i, LANES) * (top + log(rest))
        value += add_lanes(total)
        for k in range(free if rows.groups[g, CONDITIONED] else 0):
            value -= rows.state[g, _ALPHA, k] * rows.totals[g, k]
        if free and rows.groups[g, CONDITIONED] == 1:
            log_determinant += math.log(rows.state[g, _ALPHA, -1])
    return value, log_determinant


class Untilted(NamedTuple):
    mean: float
    variance: float
    value: float  # the two results of `cumulant`
    log_determinant: float


@routine
def solve(
    rows: Rows, goal: float, null: Untilted, max_score: float
) -> tuple[float, float, float, float]:
    """Tilt until the mean is the goal. No score exceeds `max_score`.

    The results are theta, the large-deviation rate, the variance, and half the change in the log
    determinant.
    """
    untilt(rows)
    sign = math.copysign(1.0, goal - null.mean)
    theta, low, high, bend = 0.0, 0.0, math.inf, 0.0
    mean, variance, shortfall, gain = null.mean, null.variance, 0.0, 0.0
    for _ in range(100):
        move = sign * (goal - mean) / variance
        move /= max(1 + bend * move / 2, 0.3)  # Halley's step
        proposed = min(theta + move, 2 * theta + 3 / max_score)
        if not low < proposed < high:
            proposed = (low + min(high, 2 * theta + 1 / max_score)) / 2
        before, spread = mean, variance
        mean, variance, shortfall = tilt(rows, sign * proposed, sign * (proposed - theta))
        theta, bend = proposed, sign * (variance - spread) / (mean - before)
        gain = (goal - mean) ** 2 / variance
        if not gain + shortfall > _CONVERGED or theta * max_score > 1e12:
            break
        if gain > 4 * shortfall:
            low, high = (theta, high) if sign * (goal - mean) > 0 else (low, theta)
    value, log_determinant = cumulant(rows)
    rate = sign * theta * goal - (value - null.value)
    if gain + shortfall <= _CONVERGED:
        rate, theta = rate + (gain + shortfall) / 2, theta + sign * (goal - mean) / variance
    return sign * theta, rate, variance, (log_determinant - null.log_determinant) / 2


@step
def lattice_tilt(theta: float, spacing: float) -> float:
    """What stands in for theta in `log_tail` when a goal lies halfway between lattice points."""
    half = max(min(theta * spacing / 2, 50.0), -50.0)
    return theta * math.sinh(half) / half if abs(half) > 1e-3 else theta


@routine
def staircase(rows: Rows, jump: float) -> tuple[float, float]:
    """The step by which the sum tends to move at the latest tilt, and how marked those steps are,
    from 0 (smooth) to 1 (a lattice). The commonest scores have to be zero. `jump` is a guess at
    the step, or zero.
    """
    size, blur = rows.counts.size, 0.0
    for stage in range(1 if jump else 0, 3):  # a guess; the nearest lattice; the distances from it
        upper = lower = splat(0.0, LANES)
        for g in range(rows.used[0]):
            for k in range(rows.groups[g, FREE]):
                for i in range(rows.groups[g, START], rows.groups[g, STOP], LANES):
                    p = load(rows.tilted, k * size + i, LANES)
                    weight = load(rows.counts, i, LANES) * p * (1 - p)
                    score = absolute(load(rows.scores, k * size + i, LANES))
                    if stage == 0:
                        weight *= score * score
                        upper, lower = upper + weight * score, lower + weight
                        continue
                    steps = nearest_whole(score * (1 / jump))
                    if stage == 1:
                        upper += weight * steps * score
                        lower += weight * steps * steps
                    else:
                        phase = (score * (1 / jump) - steps) * math.pi
                        upper += weight * lesser(phase * phase, 1)  # about sin(phase)^2
        if stage < 2:
            jump = add_lanes(upper) / add_lanes(lower)
            if not jump > 0:
                return 0.0, 0.0
        blur = add_lanes(upper)
    return jump, math.exp(-2 * blur)


@routine
def tails_beyond(
    rows: Rows,
    z: float,
    sd: float,
    both: bool,
    max_score: float,
    shrink: float,
    bias: float,
    ends: Array,
) -> float:
    """The log chance that the sum lies z * sd from its mean or further, on that side or both.

    ends (2, 2) holds, above and below the mean, the farthest distance and its log chance. The
    sum's true steps are `shrink` times those of the scores. A `bias` is the null mean of z. It is
    an overshoot as half a step is, so the greater of the two is taken off.
    """
    untilt(rows)
    mean, variance, _ = tilt(rows, 0.0, 0.0)
    null, total = Untilted(mean, variance, *cumulant(rows)), -math.inf
    jump, marked = staircase(rows, 0.0)
    lattice = jump * shrink if marked > 1 - 1e-9 else 0.0
    for side in range(1 + both):
        end, goal = ends[int((z < 0) != side)], abs(z) * sd
        sign, spacing, tail = -1.0 if (z < 0) != side else 1.0, lattice, 0.0
        if lattice and side and shrink == 1:  # the lattice's next point
            goal = math.ceil((sign * mean + goal) / lattice - 1e-3) * lattice - sign * mean
        if side and goal > 1.02 * end[0]:
            continue
        for _ in range(2):  # again if the sum moves in steps near the goal
            lowered = min(goal - max(spacing / 2, sign * bias * sd), end[0] * (1 - 1e-4))
            if lowered < 0.01 * math.sqrt(variance):
                return 0.0 if both else math.log(0.5)
            theta, rate, spread, shift = solve(rows, mean + sign * lowered, null, max_score)
            u = lattice_tilt(abs(theta), spacing) * math.sqrt(spread * variance) / sd
            tail = max(min(log_tail(rate + shift, u, 0.0), -rate - shift), end[1])
            jump, marked = (0.0, 0.0) if spacing else staircase(rows, 0.0)
            spacing = jump * marked * shrink
            if not spacing * abs(theta) > 0.05:
                break
        total = log_add(total, tail)
    return min(total, 0.0)
