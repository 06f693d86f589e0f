"""Compare relabelled sums with the observed ones, and keep only what step-down maxT needs.

Under one relabelling, a column that reaches its own observed value (its *bar*) *covers* the
range from that bar to its new value. A column's step-down count is the number of relabellings
under which its bar is covered. For each relabelling the covered ranges soon merge into one main
range, so a glance in float32 deals with nearly every strip. The few columns that it leaves
unclear get a look in float64.

Sums from narrow lanes come with a margin of error. Whatever the margin leaves open is handed
back as a *lead*, for the caller to settle in float64.

A statistic is a sum of squared contrasts of the sums, u, perhaps signed and perhaps divided by
one more contrast. Ranges are kept in terms of u / (1 - curvature * |u|).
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
SURE, MAYBE = 0, 1  # u from which the bar is certainly, or possibly, reached
BAR, CURVATURE = 2, 3
# The true sqrt(u) lies between root + SHIFT + STRETCH * |root| for the LOWER and the UPPER pair.
LOWER_SHIFT, LOWER_STRETCH, UPPER_SHIFT, UPPER_STRETCH = 4, 5, 6, 7
CLEARLY, HARDLY = 8, 9  # SURE and MAYBE for a glance
# Two whole-number sums x and y tie with the observed ones if |KEY * x + y - MIRROR| = TWIN.
MIRROR, TWIN, PLANES, KEY = 10, 11, 12, 4096
# Columns of `leads`; a lead is one relabelling of one column.
ORDER, COLUMN, START, END, STATUS = range(5)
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
    least_bars: Array  # of each strip
    laxest: Array  # the greatest shift, stretch and curvature of any column, at a glance
    alive: Array  # per strip, a bit per column; cleared when wider lanes would be cheaper
    reached: Array  # per column, certain reaches
    doubts: Array  # per column, reaches left open
    gates: Array  # scratch: two float32 per order, for the main range's end and the maximum
    unclear: Array  # scratch: per order its number, its unclear columns and those counted


@step
def _value(root: float, shift: float, stretch: float, curvature: float) -> float:
    root += shift + stretch * abs(root)
    room = 1 - curvature * root * root
    return root * abs(root) / (room if room > LEAST_ROOM else 0.0)


@step
def _note(
    leads: Array, at: int, order: int, column: int, start: float, end: float, status: int
) -> int:
    leads[at, ORDER], leads[at, COLUMN], leads[at, STATUS] = order, column, np.float64(status)
    leads[at, START], leads[at, END] = start, end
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
def _set_gates(state: State, b: int, cover: Array, order: int) -> None:
    """A u from a glance that is below its gate cannot raise the range's end, or the maximum."""
    shift, stretch, curvature = state.laxest[0], state.laxest[1], state.laxest[2]
    for k in range(2):
        value = cover[1 + k, order]
        gate = (1 / (1 / value + curvature) - shift) / (1 + stretch)
        state.gates[k, b] = gate if value > 0 else -math.inf


@step
def _glance(
    sums: Array, strip: int, first: int, program: Program, state: State, cover: Array
) -> int:
    """Count the clear reaches among sums (sums, orders, STRIP), and list what is unclear."""
    count, weights, limits = sums.shape[1], program.rough_weights[strip], state.limits[strip]
    zero, missed, found = splat(np.float32(0), STRIP), splat(np.int32(0), STRIP), 0
    clearly, hardly = (
        load_like(limits, CLEARLY * STRIP, zero),
        load_like(limits, HARDLY * STRIP, zero),
    )
    mirror, twin = load_like(limits, MIRROR * STRIP, zero), load_like(limits, TWIN * STRIP, zero)
    bars, least_bar, live = (
        load_like(limits, BAR * STRIP, zero),
        state.least_bars[strip],
        state.alive[strip],
    )
    living, starts = convert(0 - ((live >> lane_numbers(STRIP)) & 1), np.int32), cover[0, first:]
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
                excess = where(absolute(multiply_add(x, KEY, y) - mirror) == twin, 0, u - clearly)
        else:
            u = _evaluate(sums, b * STRIP, gap, program, weights, 0, zero)
            excess = u - clearly
        # Sign bits stand in for comparisons, whose masks the compiler would pack and unpack.
        short, near = reinterpret(excess, np.int32), reinterpret(u - hardly, np.int32) ^ -1
        beyond, missed = reinterpret(state.gates[0, b] - u, np.int32), missed + (short >> 31)
        low, high = halves((short & near | beyond) & living)
        lower, upper = halves(low | high)
        if bits(lower | upper < 0) or starts[b] > least_bar:
            below = reinterpret(np.float32(starts[b]) - bars, np.int32) ^ -1
            matters = near & (short | beyond | below) | reinterpret(state.gates[1, b] - u, np.int32)
            state.unclear[found, 0], state.unclear[found, 1] = b, bits(matters < 0) & live
            state.unclear[found, 2] = bits(short >= 0)
            found += 1
    reached = convert(missed + count, np.float64)
    store(state.reached, strip * STRIP, load(state.reached, strip * STRIP, STRIP) + reached)
    return found


@routine
def _look(
    value: float,
    counted: bool,
    order: int,
    column: int,
    state: State,
    cover: Array,
    leads: Array,
    found: int,
) -> int:
    """Take one column's u into the count, the main range and the maximum, or into the leads."""
    strip, lane = column // STRIP, column % STRIP
    limit, root = state.limits[strip, :, lane], math.copysign(math.sqrt(abs(value)), value)
    low = _value(root, limit[LOWER_SHIFT], limit[LOWER_STRETCH], limit[CURVATURE])
    high = _value(root, limit[UPPER_SHIFT], limit[UPPER_STRETCH], limit[CURVATURE])
    start, end, top = cover[0, order], cover[1, order], max(cover[2, order], low)
    bar, status = limit[BAR], SETTLED if low == high else OPEN_END
    if counted or value >= limit[SURE]:
        state.reached[column] += not counted
        if bar <= end and low >= start:
            start, end = min(start, bar), max(end, low)
        elif bar < start:  # the lower range is the likelier to grow
            if start <= end:
                found = _note(leads, found, order, column, start, end, np.int64(SETTLED))
            start, end = bar, low
    elif value >= limit[MAYBE]:
        status = OPEN_COUNT
        state.doubts[column] += 1
        if state.doubts[column] > 16 + order / 128:
            state.alive[strip] &= ~(1 << lane)
    else:
        bar = math.nan
    if status == OPEN_COUNT or high > top or bar < start or (high > end and bar == bar):
        found = _note(leads, found, order, column, bar, high, status)
    cover[0, order], cover[1, order], cover[2, order] = start, end, top
    return found


@kernel
def sift(
    sums: Array,
    first: int,
    origin: int,
    strip: int,
    program: Program,
    state: State,
    cover: Array,
    leads: Array,
) -> tuple[int, np.int64]:
    """Sift strips from `strip` on, while `leads` has room. Return the next strip and the leads.

    sums (strips, sums, orders, STRIP) start at strip `origin` and at relabelling `first`.
    cover (3, all orders) holds the main range's start and end, and the maximum.
    """
    count, found = sums.shape[2], np.int64(0)
    for b in range(count):
        _set_gates(state, b, cover, first + b)
    while strip < origin + len(sums) and found + 2 * STRIP * count <= len(leads):
        own, weights = sums[strip - origin], program.weights[strip]
        for i in range(_glance(own, strip, first, program, state, cover)):
            b, lanes = state.unclear[i, 0], state.unclear[i, 1] & state.alive[strip]
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & lanes - 1
                u = _evaluate(own, b * STRIP, count * STRIP, program, weights, lane, splat(0.0, 1))
                counted, column = state.unclear[i, 2] >> lane & 1 != 0, strip * STRIP + lane
                found = _look(add_lanes(u), counted, first + b, column, state, cover, leads, found)
            _set_gates(state, b, cover, first + b)
        strip += 1
    return strip, found


@kernel
def prune(leads: Array, cover: Array) -> int:
    """Merge settled leads into the main ranges that they touch. Move to the front the others that
    could still change a count, a range or a maximum, and count them.
    """
    kept = 0
    for i in range(len(leads)):
        order, bar, high = int(leads[i, ORDER]), leads[i, START], leads[i, END]
        start, end, top = cover[0, order], cover[1, order], cover[2, order]
        if leads[i, STATUS] == SETTLED:
            cover[2, order] = max(top, high)
            keep = bar <= high
            if keep and (start > end or (bar <= end and high >= start)):
                cover[0, order], cover[1, order], keep = min(start, bar), max(end, high), False
        else:
            outside = bar < start or (high > end and bar == bar)
            keep = leads[i, STATUS] == OPEN_COUNT or high > top or outside
        if keep:
            for field in range(leads.shape[1]):
                leads[kept, field] = leads[i, field]
            kept += 1
    return kept
