"""The saddlepoint tail of a sample's sum for many columns at once, one to a vector lane.

This is the two-class case of `saddlepoint`, for columns without ties. It needs no sort: values fall
into bins by the sign, exponent and first digit of their distance from the mean, and each bin
becomes one point with its root mean square. Bins are filled in fixed point, so the rows' order does
not matter. A column whose sum is too rough for a saddlepoint is left as NaN, for `sample_sums`.
"""

import math
from typing import Any

import numpy as np

from ..jit import Array, aligned_empty, kernel, round_up, routine, step
from ..simd.layout import strided
from ..simd.special import exp_double, exp_single, log, log1p_single, scaled_erfc
from ..simd.vectors import (
    absolute,
    bits,
    convert,
    gather,
    greater,
    lane_numbers,
    lesser,
    load,
    multiply_add,
    reinterpret,
    splat,
    square_root,
    store,
    where,
)

_LANES = 16
_BINS = 32  # half of them on each side, two to an octave
_NEAREST = (127 - 4) * 2 + 1  # the exponent and digit of 3/32 deviations, where the bins start
_FARTHEST = 20  # deviations; the middle of the last bin, were it closed
MOST_ROWS = 200_000  # beyond this, float32 leaves too few digits of the cumulant function
_RUN = 32  # rows that are binned at a time
_STEPS = 8  # of Newton's method; a column that needs more is left as NaN
_CONVERGED = 0.02  # twice the rate that one more step of Newton's method would gain
_NEGLIGIBLE = 5.0  # how far the mirror image's rate has to exceed the other's
_CENTRAL = 0.5  # a lesser rate lies so near the mean that r* is rounding error over rounding error
# The variance of the sample's size under the tilt: the least for a smooth sum, and for any tail.
_UNDECIDED, _DECIDED = 2.5, 1.75
_SMOOTH = math.exp(-2)  # the share of a tail that may come from a lumpy side
_BINNED = 0.5  # how far bins may lower the log of a bound
_ROOT_HALF = math.sqrt(0.5)
_WITHIN = 0.01  # the variance within a bin, over its mean square
_STEEPEST = 6.0  # a tilt per standard deviation beyond which the innermost bins are too wide
_ROWS, _DRAWN, _CENTRE, _SCALE, _GOAL, _FLOOR = range(6)  # rows of `problems`
_RATE, _STEEPNESS, _SHIFT, _DECREMENT, _SPREAD, _LUMPS = range(6)  # rows of `found`


def smooth_tails(
    matrix: Array,
    columns: Array,
    n: Array,
    means: Array,
    squares: Array,
    drawn: Array,
    gaps: Array,
    floors: Array,
    both: bool,
) -> Array:
    """Log tails beyond sums of `drawn` of a column's n values that lie `gaps` from their mean.

    One that is surely below its floor may be rough.
    """
    width, log_p = len(columns), np.empty(round_up(len(columns), _LANES))
    problems = np.ones((6, round_up(width, _LANES)))
    offsets = np.zeros(round_up(width, _LANES), np.intp)
    gaps = np.where(2 * drawn > n, -gaps, gaps)
    scale = np.copysign(np.sqrt(n / squares), gaps)
    problems[:, :width] = n, np.minimum(drawn, n - drawn), means, scale, gaps * scale, floors
    flat, step, offsets[:width] = strided(matrix, columns)
    scratch = (
        np.empty((2, _RUN * _LANES), np.uint32),
        np.empty((_BINS + 1) * _LANES, np.int64),
        aligned_empty(2 * _BINS * _LANES, np.float32).reshape(2, -1),
        np.empty((2, 6, _LANES)),
    )
    _tails(flat, step, len(matrix), offsets, problems, both, *scratch, log_p)
    return log_p[:width]


@routine
def _fill_bins(
    flat: Array,
    step: int,
    rows: int,
    offsets: Array,
    problems: Array,
    j: int,
    run: Array,
    bins: Array,
) -> Any:
    """A bin holds its count above 32 bits of squares, and the last one the missing values. The
    result marks the columns with many zeros, which have to be treated as sparse ones are.
    """
    centre, scale = load(problems[_CENTRE], j, _LANES), load(problems[_SCALE], j, _LANES)
    n, places = load(problems[_ROWS], j, _LANES), load(offsets, j, _LANES)
    unit, lanes = convert(2.0**30 / n, np.float32), convert(lane_numbers(_LANES), np.int32)
    zeros = lanes * 0
    for at in range(len(bins)):
        bins[at] = 0
    for first in range(0, rows, _RUN):
        count = min(_RUN, rows - first)
        for i in range(count):
            value = gather(flat[(first + i) * step :], places)
            x = convert((convert(value, np.float64) - centre) * scale, np.float32)
            size = lesser(
                greater((reinterpret(absolute(x), np.int32) >> 22) - _NEAREST, 0), _BINS // 2 - 1
            )
            place = where(x == x, where(x > 0, size + _BINS // 2, size), _BINS)
            store(run[0], i * _LANES, place * _LANES + lanes)
            store(run[1], i * _LANES, convert(greater(multiply_add(x * x, unit, 0.5), 0), np.int32))
            zeros = where(value == 0, zeros + 1, zeros)
        for at in range(count * _LANES):
            bins[run[0, at]] += np.int64(run[1, at]) + 2**32
    return 4 * convert(zeros, np.float64) > n


@step
def _make_points(bins: Array, n: Any, points: Array) -> tuple[int, Any, Any]:
    """Scores about their own mean, and counts, of the bins that any column fills.

    The results: the size of those; the sum of squares; and where an open-ended bin is too wide.
    """
    total = squares = splat(0.0, _LANES)
    size, wide = 0, total > 0
    for k in range(_BINS):
        packed = load(bins, k * _LANES, _LANES)
        if not bits(packed != 0):
            continue
        count = convert(convert(packed >> 32, np.int32), np.float64)
        part = convert(convert(packed, np.int32), np.float64) * (n * 2.0**-30)
        x = square_root(part / greater(count, 1)) * (1.0 if k >= _BINS // 2 else -1.0)
        total, squares = multiply_add(count, x, total), squares + part
        if (k + 1) % (_BINS // 2) == 0:
            wide |= (count > 1) & (absolute(x) > _FARTHEST)
        store(points[0], size, x)
        store(points[1], size, count)
        size += _LANES
    for at in range(0, size, _LANES):
        store(points[0], at, load(points[0], at, _LANES) - convert(total / n, np.float32))
    return size, squares - total * total / n, wide


@step
def _tilt(points: Array, size: int, alpha: Any, theta: Any) -> tuple[Any, Any, Any, Any, Any]:
    """The means of the sample's size and sum, and their variance, covariance and variance."""
    a = b = c = d = e = splat(np.float32(0), _LANES)
    for at in range(0, size, _LANES):
        x = load(points[0], at, _LANES)
        odds = exp_single(greater(lesser(multiply_add(x, 0 - theta, 0 - alpha), 30), -30))
        p = 1 / (1 + odds)
        drawn = p * load(points[1], at, _LANES)
        weight = drawn * odds * p
        a, b, c = a + drawn, multiply_add(drawn, x, b), c + weight
        d, e = multiply_add(weight, x, d), multiply_add(weight * x, x, e)
    wide = np.float64
    return convert(a, wide), convert(b, wide), convert(c, wide), convert(d, wide), convert(e, wide)


@step
def _cumulant(
    points: Array, size: int, alpha: Any, theta: Any, middle: Any, share: Any
) -> tuple[Any, Any, Any]:
    """The cumulant function; what the spread within bins would add to it; and the weighted sum of
    fourth powers about `middle`.
    """
    value, blur, fourths = splat(0.0, _LANES), theta * 0, theta * 0
    for at in range(0, size, _LANES):
        x, count = load(points[0], at, _LANES), load(points[1], at, _LANES)
        logit, square = multiply_add(x, theta, alpha), (x - middle) * (x - middle)
        odds = exp_single(0 - lesser(absolute(logit), 30))
        likelier = 1 / (1 + odds)
        weight, p = odds * likelier * likelier, where(logit > 0, likelier, odds * likelier)
        value += convert(count * (log1p_single(odds) + greater(logit, 0)), np.float64)
        blur += greater(count - 1, 0) * (weight * theta * x - (p - share)) * theta * x
        fourths += count * weight * square * square
    return value, convert(blur, np.float64) * (_WITHIN / 2), convert(fourths, np.float64)


@routine
def _solve(
    points: Array, used: int, n: Any, m: Any, goal: Any, squares: Any, enough: Any, found: Array
) -> None:
    """Tilt until the sum's mean is the goal, or its rate is clearly beyond `enough`."""
    zero, share = splat(0.0, _LANES), m / n
    odds, first = log(m / (n - m)), m * (1 - share)
    alpha, theta, gained = odds, zero, zero
    size, total, spread, cross, variance = m, zero, first, zero, squares * share * (1 - share)
    for attempt in range(_STEPS + 1):
        middle = cross / spread
        left, short = variance - cross * middle, m - size
        move = (goal - total - middle * short) / left
        decrement = move * move * left + short * short / spread
        live = (decrement > _CONVERGED) & (gained < enough) & (spread > _DECIDED)
        live |= zero == attempt
        if attempt == _STEPS or not bits(live):
            break
        length = lesser(square_root(spread / decrement) * 1.5, 1)
        theta = where(live, theta + length * move, theta)
        alpha = where(live, alpha + length * (short / spread - middle * move), alpha)
        gained = where(live, gained + length * (1 - length / 2) * decrement, gained)
        size, total, spread, cross, variance = _tilt(
            points, used, convert(alpha, np.float32), convert(theta, np.float32)
        )
    narrow = convert(alpha, np.float32), convert(theta, np.float32)
    value, blur, fourths = _cumulant(
        points, used, narrow[0], narrow[1], convert(middle, np.float32), convert(share, np.float32)
    )
    rate = convert(narrow[0], np.float64) * m + convert(narrow[1], np.float64) * goal - value
    rate -= odds * m + n * log(1 - share) + blur
    steepness = absolute(theta + move) * square_root(left)
    store(found[_RATE], 0, where(decrement <= _CONVERGED, rate + decrement / 2, rate))
    store(found[_STEEPNESS], 0, steepness)
    store(found[_SHIFT], 0, log(greater(spread / first, 1e-30)) / 2)
    sharp = (absolute(blur) < 0.2 + 0.02 * rate) & (absolute(theta) < _STEEPEST)
    store(found[_DECREMENT], 0, where(sharp, decrement, np.inf))
    store(found[_SPREAD], 0, spread)
    store(found[_LUMPS], 0, fourths / (left * left) * greater(steepness, 1))


@step
def _tail(rate: Any, u: Any, shift: Any) -> Any:
    """The r* tail of `saddlepoint.log_tail`, times exp(rate), for goals well beyond the mean."""
    w = square_root(2 * greater(rate, 1e-6))
    z = w + (log(greater(u / w, 1e-30)) + shift) / w
    upper = scaled_erfc(absolute(z) * _ROOT_HALF) * exp_double(lesser(rate - z * z / 2, 600)) / 2
    tail = where(z > 0, upper, exp_double(lesser(rate, 600)) - upper)
    esscher = scaled_erfc(u * _ROOT_HALF) * exp_double(0.1 - shift) / 2
    return where(u < 0.7 * w, lesser(tail, esscher), tail)


@routine
def _finish(found: Array, n: Any, m: Any, floor: Any, both: bool) -> Any:
    """Outliers make a sum lumpy. That matters less, the likelier they are to be drawn anyway.

    Chernoff's bound holds at any tilt, once it is divided by the chance of the sample's size.
    """
    total = rough = bound = splat(0.0, _LANES)
    first, settled = load(found[0, _RATE], 0, _LANES), total == 0
    for side in found[: 1 + both]:
        rate, spread = load(side[_RATE], 0, _LANES), load(side[_SPREAD], 0, _LANES)
        negligible, factor = rate > first + _NEGLIGIBLE, exp_double(lesser(first - rate, 600))
        tail = _tail(rate, load(side[_STEEPNESS], 0, _LANES), load(side[_SHIFT], 0, _LANES))
        tail = where(negligible, 0.0, tail * factor)
        decrement = load(side[_DECREMENT], 0, _LANES)
        converged = (decrement <= _CONVERGED) & (spread > _DECIDED)
        floor = where(negligible | (decrement < np.inf), floor, -np.inf)  # the bins must be sharp
        lumpy = (spread < _UNDECIDED) | (load(side[_LUMPS], 0, _LANES) > 1.5 + 12 * m / n)
        settled &= negligible | converged & (rate > _CENTRAL)
        total, rough, bound = (
            total + tail,
            where(lumpy, greater(tail, rough), rough),
            bound + factor,
        )
    estimate = lesser(log(total) - first, 0)
    bound = log(bound * square_root(2 * math.pi * m * (1 - m / n))) - first + _BINNED
    smooth = settled & (rough < total * _SMOOTH)
    below = where(bound < floor, where(settled, lesser(estimate, bound), bound), np.nan)
    return where(smooth, estimate, below)


@kernel
def _tails(
    flat: Array,
    step: int,
    rows: int,
    offsets: Array,
    problems: Array,
    both: bool,
    run: Array,
    bins: Array,
    points: Array,
    found: Array,
    log_p: Array,
) -> None:
    for j in range(0, len(log_p), _LANES):
        sparse = _fill_bins(flat, step, rows, offsets, problems, j, run, bins)
        n, m = load(problems[_ROWS], j, _LANES), load(problems[_DRAWN], j, _LANES)
        goal, (used, squares, wide) = (
            load(problems[_GOAL], j, _LANES),
            _make_points(bins, n, points),
        )
        _solve(points, used, n, m, goal, squares, n + np.inf, found[0])
        if both:
            enough = load(found[0, _RATE], 0, _LANES) + _NEGLIGIBLE + 1
            _solve(points, used, n, m, 0 - goal, squares, enough, found[1])
        tails = _finish(found, n, m, load(problems[_FLOOR], j, _LANES), both)
        store(log_p, j, where(sparse | wide, np.nan, tails))
