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
FILTERED = 128  # draws at a time, whose values stay in the first-level cache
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
    rough_limits: Array  # the same in float32
    least_thresholds: Array  # of each strip
    max_error: Array  # the greatest shift, stretch and curvature of any column, in float32
    alive: Array  # per strip, a bit per column; cleared when wider lanes would be cheaper
    counts: Array  # per column, the certain exceedances
    doubts: Array  # per column, those left open
    patience: float  # the share of a column's comparisons that may be
    values: Array  # scratch: a strip's u in float32, under FILTERED draws
    gates: Array  # scratch: two float32 per draw, for the main interval's end and the maximum
    unclear: Array  # scratch: which of those draws the filter leaves unclear


@step
def _value(root: float, shift: float, stretch: float, curvature: float) -> float:
    root += shift + stretch * abs(root)
    room = 1 - curvature * root * root
    return root * abs(root) / (room if room > LEAST_ROOM else 0.0)


@step
def _cover(start: float, end: float) -> float:
    """Roughly the share of null thresholds that lie in an interval. Of two that do not touch, the
    one with more is the likelier to absorb the columns to come.
    """
    low, high = 1 - 1 / (1 + abs(start)), 1 - 1 / (1 + abs(end))
    return math.copysign(high, end) - math.copysign(low, start)


@step
def _note(
    unresolved: Array, at: int, draw: int, column: int, start: float, end: float, status: int
) -> int:
    unresolved[at, DRAW], unresolved[at, COLUMN] = draw, column
    unresolved[at, STATUS] = np.float64(status)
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


@routine
def _evaluate_float32(
    sums: Array, first: int, count: int, program: Program, strip: int, state: State
) -> None:
    """Write state.values: u under `count` draws, from sums (sums, draws, STRIP).

    The commonest shapes have loops of their own, which keep their weights at hand: one sum, and a
    second contrast of that sum and another (three levels, three classes, Welch's divisor).
    """
    sources, entries, gap = program.sources, len(program.sources), sums.shape[1] * STRIP
    weights, limits, out = program.rough_weights[strip], state.rough_limits[strip], state.values
    zero, at = splat(np.float32(0), STRIP), sources[0] * gap + first * STRIP
    w0, c0 = load(weights, 0, STRIP), load(weights, entries * STRIP, STRIP)
    kept = np.int32(2**31 - 1 if program.signed else -1)  # z times these bits of it is u
    if entries == 1:
        for i in range(0, count * STRIP, STRIP):
            z = multiply_add(load_like(sums, at + i, zero), w0, c0)
            store(out, i, z * reinterpret(reinterpret(z, np.int32) & kept, np.float32))
        return
    two = entries == 3 and program.ends[0] == 1 and len(program.ends) == 2
    if not (two and sources[2] == sources[0]):
        for i in range(0, count * STRIP, STRIP):
            store(out, i, _evaluate(sums, first * STRIP + i, gap, program, weights, 0, zero))
        return
    w1, w2 = load(weights, STRIP, STRIP), load(weights, 2 * STRIP, STRIP)
    c1, to = load(weights, 4 * STRIP, STRIP), sources[1] * gap + first * STRIP
    if program.divided:
        for i in range(0, count * STRIP, STRIP):
            x, y = load_like(sums, at + i, zero), load_like(sums, to + i, zero)
            z, divisor = multiply_add(x, w0, c0), multiply_add(x, w2, multiply_add(y, w1, c1))
            u = z * reinterpret(reinterpret(z, np.int32) & kept, np.float32)
            store(out, i, u / greater(divisor, _LEAST_DIVISOR))
        return
    clearly = load_like(limits, CLEARLY * STRIP, zero)
    centre = load_like(limits, TIE_CENTRE * STRIP, zero)
    distance = load_like(limits, TIE_DISTANCE * STRIP, zero)
    for i in range(0, count * STRIP, STRIP):
        x, y = load_like(sums, at + i, zero), load_like(sums, to + i, zero)
        z, second = multiply_add(x, w0, c0), multiply_add(x, w2, multiply_add(y, w1, c1))
        u, tied = multiply_add(second, second, z * z), absolute(multiply_add(x, KEY, y) - centre)
        store(out, i, where(tied == distance, greater(u, clearly), u))


@routine
def _filter_float32(first: int, count: int, strip: int, starts: Array, state: State) -> np.int64:
    """Count the clear exceedances among state.values. List the draws that need a closer look.

    Sign bits stand in for comparisons, whose masks the compiler would pack and unpack.
    """
    limits, values = state.rough_limits[strip], state.values
    gates, listed = state.gates, state.unclear
    zero, missed, found = splat(np.float32(0), STRIP), splat(np.int32(0), STRIP), np.uint64(0)
    clearly = load_like(limits, CLEARLY * STRIP, zero)
    hardly = load_like(limits, HARDLY * STRIP, zero)
    least_threshold = state.least_thresholds[strip]
    for i in range(count):
        u, b = load(values, i * STRIP, STRIP), np.uint64(first + i)
        short, near = reinterpret(u - clearly, np.int32), reinterpret(u - hardly, np.int32) ^ -1
        low, high = halves(short & near)
        left, right = halves(u)
        beyond = reinterpret(gates[0, b] - greater(left, right), np.int32)
        lower, upper = halves(low | high | beyond)
        missed += short >> 31
        listed[found] = i
        found += np.uint64((bits(lower | upper < 0) != 0) | (starts[b] > least_threshold))
    exceeded = convert(missed + count, np.float64)
    store(state.counts, strip * STRIP, load(state.counts, strip * STRIP, STRIP) + exceeded)
    return np.int64(found)


@routine
def _unclear_lanes(i: int, b: int, strip: int, start: float, state: State) -> tuple[int, int]:
    """Of row i of state.values, as bits: the columns that may change a count, the main interval or
    the maximum; and those that the filter has counted.
    """
    limits, u = state.rough_limits[strip], load(state.values, i * STRIP, STRIP)
    short = reinterpret(u - load(limits, CLEARLY * STRIP, STRIP), np.int32)
    near = reinterpret(u - load(limits, HARDLY * STRIP, STRIP), np.int32) ^ -1
    below = reinterpret(np.float32(start) - load(limits, THRESHOLD * STRIP, STRIP), np.int32) ^ -1
    beyond = reinterpret(state.gates[0, b] - u, np.int32)
    highest = reinterpret(state.gates[1, b] - u, np.int32)
    matters = near & (short | beyond | below) | highest
    return bits(matters < 0) & state.alive[strip], bits(short >= 0)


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
        elif start > end or _cover(threshold, low) > _cover(start, end):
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
    count, found, one_lane = sums.shape[2], np.int64(0), splat(0.0, 1)
    for b in range(count):
        _set_gates(state, b, main, first + b)
    while strip < origin + len(sums) and found + 2 * STRIP * count <= len(unresolved):
        tile, weights = sums[strip - origin], program.weights[strip]
        for offset in range(0, count, FILTERED):
            draws = min(FILTERED, count - offset)
            _evaluate_float32(tile, offset, draws, program, strip, state)
            for i in state.unclear[: _filter_float32(offset, draws, strip, main[0, first:], state)]:
                b, draw = offset + i, first + offset + i
                lanes, counted = _unclear_lanes(i, b, strip, main[0, draw], state)
                while lanes:
                    lane, lanes = lowest_bit(lanes), lanes & lanes - 1
                    u = _evaluate(tile, b * STRIP, count * STRIP, program, weights, lane, one_lane)
                    before = main[0, draw], main[1, draw], main[2, draw]
                    column, known = strip * STRIP + lane, counted >> lane & 1 != 0
                    found = _check_float64(
                        add_lanes(u), known, draw, column, state, main, unresolved, found
                    )
                    if before != (main[0, draw], main[1, draw], main[2, draw]):
                        _set_gates(state, b, main, draw)
                        if lanes:
                            lanes &= _unclear_lanes(i, b, strip, main[0, draw], state)[0]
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
