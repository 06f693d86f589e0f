"""Skovgaard's double saddlepoint for a sum of products of scores, permuted within strata.

A small stratum among others would upset the determinant. It is instead reweighted so that its
variance and skewness come out right. Where the sum's distribution is a staircase, the threshold
is lowered by half a step.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine
from .hypergeometric import log_add
from .null_shapes import MEAN, RANGE, VARIANCE, N, Sample, clusters, compress, gather
from .null_tilt import extreme, log_tail, tilt

POINTS = 48
_COLUMNS = 12
_SMALL_STRATUM = 20


class _Space(NamedTuple):
    sides: Array  # (strata, 2, 2, POINTS): the side with more points first
    sizes: Array  # (strata, 3): both sides' points, and whether the determinant counts
    states: Array
    work: Array
    points: Array
    shapes: Array
    gathered: Array


def saddlepoint_tails(a: Sample, b: Sample, z: Array, strata: int, both: bool) -> Array:
    """Rows: the log tail beyond z, with its mirror image if `both`; and the tilt's roughness.

    With strata, problem i reads that many segments, from ``segments[i] * strata`` on.
    """
    longest = max(int(np.diff(side.starts).max()) for side in (a, b)) + 1
    space = _Space(
        np.empty((strata, 2, 2, POINTS)),
        np.empty((strata, 3), np.intp),
        np.empty((strata, 2, _COLUMNS + 1)),
        np.empty((_COLUMNS + 3, _COLUMNS + 1)),
        np.empty((3, 6, POINTS)),
        np.empty((2, 8)),
        np.empty((2, longest)),
    )
    out = np.empty((2, len(z)))
    _tails(a, b, z, both, space, out)
    return out


@routine
def _solve(
    space: _Space, sign: float, goal: float, reach: float, step: float, seen: bool
) -> tuple[float, float]:
    """One tail, and its tilt. `seen` says that the data lie there, so that it cannot be empty."""
    sides, sizes = space.sides, space.sizes
    farthest = floor = margins = before = 0.0
    for s in range(len(sides)):
        if sizes[s, 1] > 1:
            for k in range(_COLUMNS + 1):
                space.states[s, 0, k] = space.states[s, 1, k] = 0.0
            far, chance, met = extreme(sides[s, 0], sizes[s, 0], sides[s, 1], sizes[s, 1], sign)
            farthest, floor, margins = (
                farthest + far,
                floor + chance * sizes[s, 2],
                margins + met * sizes[s, 2],
            )
            floor -= math.inf if not sizes[s, 2] else 0.0
    if goal > 1.02 * farthest and not seen:
        return -math.inf, 0.0
    goal = min(goal, farthest * (1 - 1e-4))
    theta, low, high, rate, variance, log_det = 0.0, 0.0, math.inf, 0.0, 0.0, 0.0
    for iteration in range(100):
        value = mean = variance = log_det = 0.0
        for s in range(len(sides)):
            if sizes[s, 1] > 1:
                a, b = sides[s, 0], sides[s, 1]
                part = tilt(
                    a, sizes[s, 0], b, sizes[s, 1], sign * theta, space.states[s], space.work
                )
                value, mean, variance = value + part[0], mean + sign * part[1], variance + part[2]
                log_det += part[3] * sizes[s, 2]
        before, gain = before if iteration else log_det, (goal - mean) ** 2 / variance
        rate = max(rate, theta * goal - value)
        if iteration and not gain > 1e-6:
            break
        low, high = (theta, high) if mean < goal else (low, theta)
        theta = min(theta + (goal - mean) / variance, 2 * theta + 3 / reach)
        theta = theta if low < theta < high else (low + high) / 2
    u = (2 / step * math.sinh(min(theta * step / 2, 50.0)) if step > 1e-12 else theta) * math.sqrt(
        variance
    )
    bound = min((before - log_det) / 2, -margins) - rate
    tail = log_tail(rate, u * math.exp((log_det - before) / 2))
    return max(tail if tail < bound else bound, floor), theta


@kernel
def _tails(a: Sample, b: Sample, z: Array, both: bool, space: _Space, out: Array) -> None:
    strata, points, shapes = len(space.sides), space.points, space.shapes
    values, counts = space.gathered[0], space.gathered[1]
    found_a = found_b = 0
    for i in range(len(z)):
        variance = reach = rough = jump = smooth = 0.0
        unit, least = 0.0, math.inf
        for s in range(strata):
            size = gather(a, a.segments[i] * strata + s, shapes[0], values, counts)
            found_a = compress(values, counts, size, points.shape[2], points[0])
            if strata > 1 or i == 0 or b.segments[i] != b.segments[i - 1]:
                size = gather(b, b.segments[i] * strata + s, shapes[1], values, counts)
                found_b = compress(values, counts, size, points.shape[2], points[1])
            space.sizes[s, 1] = min(abs(found_a), abs(found_b))
            if space.sizes[s, 1] < 2:
                continue
            n = shapes[0, N]
            unit = unit or shapes[0, RANGE] * shapes[1, RANGE]
            scale = shapes[0, RANGE] * shapes[1, RANGE] / unit if strata > 1 else 1.0
            own = scale * scale * shapes[0, VARIANCE] * shapes[1, VARIANCE] * n * n / (n - 1)
            gaps_a, gaps_b = clusters(points[0], abs(found_a)), clusters(points[1], abs(found_b))
            variance, reach = variance + own, max(reach, scale)
            least = min(least, scale * gaps_a[0] * gaps_b[0] * (min(found_a, found_b) > 0))
            rough = max(rough, scale * gaps_a[1] * gaps_b[1])
            jump += own * scale * gaps_a[2] * gaps_b[2]
            smooth += own * max(1 - gaps_a[3] * gaps_b[3], 0.0)

            more = 0 if abs(found_a) >= abs(found_b) else 1
            few = points[1 - more]
            columns = abs(
                compress(few[0], few[1], space.sizes[s, 1], space.work.shape[1] - 1, points[2])
            )
            rows, whole = max(abs(found_a), abs(found_b)), strata == 1 or n >= _SMALL_STRATUM
            share = 1.0 if whole else max((n - 2) ** 2 / (n * (n - 1)), 0.5 if n < 5 else 0.0)
            scale *= 1.0 if whole else math.sqrt(n / (n - 1) / share)
            space.sizes[s, 0], space.sizes[s, 1], space.sizes[s, 2] = rows, columns, whole
            for k in range(rows):
                space.sides[s, 0, 0, k] = (points[more, 0, k] - shapes[more, MEAN]) * scale
                space.sides[s, 0, 1, k] = points[more, 1, k] * share
            for k in range(columns):
                space.sides[s, 1, 0, k] = points[2, 0, k] - shapes[1 - more, MEAN]
                space.sides[s, 1, 1, k] = points[2, 1, k] * share
        jump /= variance
        step = max(least, jump * math.exp(-2 * math.pi**2 * smooth / jump**2))
        sd, sign = math.sqrt(variance), math.copysign(1.0, z[i])
        goal, tail, theta = abs(z[i]) * sd - step / 2, 0.0, 0.0
        for side in range(1 + both if goal > 0.01 * sd else 0):
            found, tilted = _solve(space, -sign if side else sign, goal, reach, step, not side)
            tail = log_add(tail, found) if side else found
            theta = theta if side else tilted
        out[0, i], out[1, i] = min(tail, 0.0), theta * rough if theta else math.inf
