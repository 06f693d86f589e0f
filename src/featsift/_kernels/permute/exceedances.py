"""Compare drawn sums with the observed ones, and keep only what step-down maxT needs.

Under one draw, a column that is at least at its observed value (its *threshold*) spans the interval
from there to its drawn value. A column's step-down count is the number of draws under which its
threshold lies in some interval. For each draw the intervals soon merge into one main interval, so a
filter in float32 deals with nearly every strip. The few columns that it leaves unclear are checked
in float64.

Sums from narrow lanes come with a margin of error. Whatever the margin leaves open is handed
back as *unresolved*, for the caller to settle from exact sums.

A statistic is a sum of squared contrasts of the sums, u, perhaps signed and perhaps divided by
one more contrast. Intervals are kept in terms of u / (1 - curvature * |u|).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.vectors import (
    absolute,
    add_lanes,
    bits,
    convert,
    greater,
    halves,
    lane_numbers,
    load,
    load_like,
    lowest_bit,
    multiply_add,
    reinterpret,
    splat,
    store,
    where,
)
from .subset_sums import STRIP

# Planes of `limits`, each with a value per column.
SURE, MAYBE = 0, 1  # u from which the threshold is certainly, or possibly, exceeded
THRESHOLD, CURVATURE = 2, 3
# The true sqrt(u) lies between root + SHIFT + STRETCH * |root| for the LOWER and the UPPER pair.
LOWER_SHIFT, LOWER_STRETCH, UPPER_SHIFT, UPPER_STRETCH = 4, 5, 6, 7
CLEARLY, HARDLY = 8, 9  # SURE and MAYBE in float32
# Whole-number sums x and y tie with the observed ones if KEY * x + y lies TIE_DISTANCE from
# TIE_CENTRE.
TIE_CENTRE, TIE_DISTANCE, PLANES, KEY = 10, 11, 12, 4096
# Columns of `unresolved`; each is one draw of one column.
DRAW, COLUMN, START, END, STATUS = range(5)
SETTLED, OPEN_END, OPEN_COUNT = range(3)
LEAST_ROOM = 1e-12  # below this, 1 - curvature * |u| is rounding error: separation is perfect
_LEAST_DIVISOR = 1e-20  # keeps u finite whatever the rounding


class Program(NamedTuple):
    """Contrast c is weights[:, len(sources) + c], a constant, plus weights[:, e] times the sum
    sources[e] for each e in ends[c - 1]:ends[c].
    """

    sources: Array
    ends: Array
    weights: Array  # (strips, entries + contrasts, STRIP)
    rough_weights: Array  # the same in float32
    signed: bool
    divided: bool  # whether the last contrast divides the rest


class State(NamedTuple):
    limits: Array  # (strips, planes, STRIP)
    least_thresholds: Array  # of each strip
    max_error: Array  # the greatest shift, stretch and curvature of any column, in float32
    alive: Array  # per strip, a bit per column; cleared when wider lanes would be cheaper
    counts: Array  # per column, the certain exceedances
    doubts: Array  # per column, those left open
    patience: float  # the share of a column's comparisons that may be
    gates: Array  # scratch: two float32 per draw, for the main interval's end and the maximum
    unclear: Array  # scratch: per draw its number, its unclear columns and those counted


@step
def _value(root: float, shift: float, stretch: float, curvature: float) -> float:
    root += shift + stretch * abs(root)
    room = 1 - curvature * root * root
    return root * abs(root) / (room if room > LEAST_ROOM else 0.0)


@step
def _note(
    unresolved: Array, at: int, draw: int, column: int, start: float, end: float, status: int
) -> int:
    unresolved[at, DRAW], unresolved[at, COLUMN], unresolved[at, STATUS] = (
        draw,
        column,
        np.float64(status),
    )
    unresolved[at, START], unresolved[at, END] = start, end
    return at + 1


@step
def _evaluate(
    sums: Array, at: int, gap: int, program: Program, weights: Array, lane: int, lanes: Any
) -> Any:
    """u in as many lanes as `lanes` has, and in its precision. The sums lie `gap` apart."""
    sources, ends, u, e = program.sources, program.ends, lanes, 0
    for c in range(len(ends)):
        z = load_like(weights, (len(sources) + c) * STRIP + lane, lanes)
        while e < ends[c]:
            x = load_like(sums, at + sources[e] * gap + lane, lanes)
            z = multiply_add(x, load_like(weights, e * STRIP + lane, lanes), z)
            e += 1
        if program.divided and c == len(ends) - 1:
            u /= greater(z, _LEAST_DIVISOR)
        else:
            u = multiply_add(z, absolute(z) if program.signed else z, u)
    return u


@step
def _set_gates(state: State, b: int, main: Array, draw: int) -> None:
    """A u in float32 that is below its gate cannot raise the interval's end, or the maximum."""
    shift, stretch, curvature = state.max_error[0], state.max_error[1], state.max_error[2]
    for k in range(2):
        value = main[1 + k, draw]
        gate = (1 / (1 / value + curvature) - shift) / (1 + stretch)
        state.gates[k, b] = gate if value > 0 else -math.inf


@step
def _filter_float32(
    sums: Array, strip: int, first: int, program: Program, state: State, main: Array
) -> int:
    """Count the clear exceedances among sums (sums, draws, STRIP), and list what is unclear."""
    count, weights, limits = sums.shape[1], program.rough_weights[strip], state.limits[strip]
    zero, missed, found = splat(np.float32(0), STRIP), splat(np.int32(0), STRIP), 0
    clearly, hardly = (
        load_like(limits, CLEARLY * STRIP, zero),
        load_like(limits, HARDLY * STRIP, zero),
    )
    centre, distance = (
        load_like(limits, TIE_CENTRE * STRIP, zero),
        load_like(limits, TIE_DISTANCE * STRIP, zero),
    )
    thresholds, least_threshold, live = (
        load_like(limits, THRESHOLD * STRIP, zero),
        state.least_thresholds[strip],
        state.alive[strip],
    )
    living, starts = convert(0 - ((live >> lane_numbers(STRIP)) & 1), np.int32), main[0, first:]
    # The two commonest shapes keep their weights at hand: one sum, and a second contrast of that
    # sum and another (three levels, three classes, Welch's divisor).
    sources, entries, gap = program.sources, len(program.sources), count * STRIP
    two = entries == 3 and program.ends[0] == 1 and len(program.ends) == 2
    two = two and sources[2] == sources[0]
    at, to = sources[0] * gap, sources[1 if two else 0] * gap
    w0, c0 = load(weights, 0, STRIP), load(weights, entries * STRIP, STRIP)
    w1, w2 = load(weights, two * STRIP, STRIP), load(weights, two * 2 * STRIP, STRIP)
    c1 = load(weights, two * 4 * STRIP, STRIP)
    for b in range(count):
        if entries == 1:
            z = multiply_add(load_like(sums, at + b * STRIP, zero), w0, c0)
            u = z * (absolute(z) if program.signed else z)
            excess = u - clearly
        elif two:
            x, y = load_like(sums, at + b * STRIP, zero), load_like(sums, to + b * STRIP, zero)
            z, second = multiply_add(x, w0, c0), multiply_add(x, w2, multiply_add(y, w1, c1))
            if program.divided:
                u = z * (absolute(z) if program.signed else z) / greater(second, _LEAST_DIVISOR)
                excess = u - clearly
            else:
                u = multiply_add(second, second, z * z)
                excess = where(
                    absolute(multiply_add(x, KEY, y) - centre) == distance, 0, u - clearly
                )
        else:
            u = _evaluate(sums, b * STRIP, gap, program, weights, 0, zero)
            excess = u - clearly
        # Sign bits stand in for comparisons, whose masks the compiler would pack and unpack.
        short, near = reinterpret(excess, np.int32), reinterpret(u - hardly, np.int32) ^ -1
        beyond, missed = reinterpret(state.gates[0, b] - u, np.int32), missed + (short >> 31)
        low, high = halves((short & near | beyond) & living)
        lower, upper = halves(low | high)
        if bits(lower | upper < 0) or starts[b] > least_threshold:
            below = reinterpret(np.float32(starts[b]) - thresholds, np.int32) ^ -1
            matters = near & (short | beyond | below) | reinterpret(state.gates[1, b] - u, np.int32)
            state.unclear[found, 0], state.unclear[found, 1] = b, bits(matters < 0) & live
            state.unclear[found, 2] = bits(short >= 0)
            found += 1
    exceeded = convert(missed + count, np.float64)
    store(state.counts, strip * STRIP, load(state.counts, strip * STRIP, STRIP) + exceeded)
    return found


@routine
def _check_float64(
    value: float,
    counted: bool,
    draw: int,
    column: int,
    state: State,
    main: Array,
    unresolved: Array,
    found: int,
) -> int:
    """Take one column's u into the count, the main interval and the maximum, or note it down."""
    strip, lane = column // STRIP, column % STRIP
    limit, root = state.limits[strip, :, lane], math.copysign(math.sqrt(abs(value)), value)
    low = _value(root, limit[LOWER_SHIFT], limit[LOWER_STRETCH], limit[CURVATURE])
    high = _value(root, limit[UPPER_SHIFT], limit[UPPER_STRETCH], limit[CURVATURE])
    start, end, top = main[0, draw], main[1, draw], max(main[2, draw], low)
    threshold, status = limit[THRESHOLD], SETTLED if low == high else OPEN_END
    if counted or value >= limit[SURE]:
        state.counts[column] += not counted
        if threshold <= end and low >= start:
            start, end = min(start, threshold), max(end, low)
        elif threshold < start:  # the lower interval is the likelier to grow
            if start <= end:
                found = _note(unresolved, found, draw, column, start, end, np.int64(SETTLED))
            start, end = threshold, low
    elif value >= limit[MAYBE]:
        status = OPEN_COUNT
        state.doubts[column] += 1
        if state.doubts[column] > 16 + draw * state.patience:
            state.alive[strip] &= ~(1 << lane)
    else:
        threshold = math.nan
    if (
        status == OPEN_COUNT
        or high > top
        or threshold < start
        or (high > end and threshold == threshold)
    ):
        found = _note(unresolved, found, draw, column, threshold, high, status)
    main[0, draw], main[1, draw], main[2, draw] = start, end, top
    return found


@kernel
def count_exceedances(
    sums: Array,
    first: int,
    origin: int,
    strip: int,
    program: Program,
    state: State,
    main: Array,
    unresolved: Array,
) -> tuple[int, np.int64]:
    """Go on from `strip` while `unresolved` has room. Return the next strip, and the rows filled.

    sums (strips, sums, draws, STRIP) start at strip `origin` and at draw `first`.
    main (3, all draws) holds the main interval's start and end, and the maximum.
    """
    count, found = sums.shape[2], np.int64(0)
    for b in range(count):
        _set_gates(state, b, main, first + b)
    while strip < origin + len(sums) and found + 2 * STRIP * count <= len(unresolved):
        tile, weights = sums[strip - origin], program.weights[strip]
        for i in range(_filter_float32(tile, strip, first, program, state, main)):
            b, lanes = state.unclear[i, 0], state.unclear[i, 1] & state.alive[strip]
            end, top = main[1, first + b], main[2, first + b]
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & lanes - 1
                u = _evaluate(tile, b * STRIP, count * STRIP, program, weights, lane, splat(0.0, 1))
                counted, column = state.unclear[i, 2] >> lane & 1 != 0, strip * STRIP + lane
                found = _check_float64(
                    add_lanes(u), counted, first + b, column, state, main, unresolved, found
                )
            if main[1, first + b] != end or main[2, first + b] != top:
                _set_gates(state, b, main, first + b)
        strip += 1
    return strip, found


@kernel
def prune(unresolved: Array, main: Array) -> int:
    """Merge settled comparisons into the main intervals that they touch. Move to the front the
    others that could still change a count, an interval or a maximum, and count them.
    """
    kept = 0
    for i in range(len(unresolved)):
        draw, threshold, high = int(unresolved[i, DRAW]), unresolved[i, START], unresolved[i, END]
        start, end, top = main[0, draw], main[1, draw], main[2, draw]
        if unresolved[i, STATUS] == SETTLED:
            main[2, draw] = max(top, high)
            keep = threshold <= high
            if keep and (start > end or (threshold <= end and high >= start)):
                main[0, draw], main[1, draw], keep = min(start, threshold), max(end, high), False
        else:
            outside = threshold < start or (high > end and threshold == threshold)
            keep = unresolved[i, STATUS] == OPEN_COUNT or high > top or outside
        if keep:
            for field in range(unresolved.shape[1]):
                unresolved[kept, field] = unresolved[i, field]
            kept += 1
    return kept
