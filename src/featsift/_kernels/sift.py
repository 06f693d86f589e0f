"""Compare relabelled sums with the observed ones, and keep only what step-down maxT needs.

Under one relabelling, a column that reaches its own observed value (its *bar*) *covers* the
range from that bar to its new value. A column's step-down count is the number of relabellings
under which its bar is covered. For each relabelling the covered ranges soon merge into one main
range, so a glance in float32 deals with nearly every strip. The rest get a look in float64.

Sums from narrow lanes come with a margin of error. Whatever the margin leaves open is handed
back as a *lead*, for the caller to settle in float64.

A statistic is a sum of squared contrasts of the sums, u, perhaps signed and perhaps divided by
one more contrast. Ranges are kept in terms of u / (1 - curvature * |u|).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .jit import Array, kernel, step
from .subset_sums import STRIP
from .vectors import (
    absolute,
    bits,
    convert,
    greater,
    halves,
    load,
    lowest_bit,
    multiply_add,
    reinterpret,
    splat,
    store,
    where,
)

# Planes of `limits`, each with a value per column.
SURE, MAYBE = 0, 1  # u from which the bar is certainly, or possibly, reached
BAR, CURVATURE = 2, 3
SHIFT, STRETCH = 4, 5  # the true u is below u + SHIFT + STRETCH * |u|
LOWER_SHIFT, LOWER_STRETCH, UPPER_SHIFT, UPPER_STRETCH = 6, 7, 8, 9  # the same for sqrt(u)
CLEARLY, HARDLY = 10, 11  # SURE and MAYBE for a glance
# Two whole-number sums x and y tie with the observed ones if |KEY * x + y - MIRROR| = TWIN.
MIRROR, TWIN, PLANES, KEY = 12, 13, 14, 4096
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
    gates: Array  # scratch: a float32 per order
    unclear: Array  # scratch: an integer per order
    values: Array  # scratch: one strip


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
def _evaluate(sums: Array, at: int, gap: int, program: Program, weights: Array) -> Any:
    """u, in the precision of `weights`, from sums that start at `at` and lie `gap` apart."""
    sources, ends, signed = program.sources, program.ends, program.signed
    z = load(weights, len(sources) * STRIP, STRIP)
    u, e = z - z, 0
    for c in range(len(ends)):
        z = load(weights, (len(sources) + c) * STRIP, STRIP)
        while e < ends[c]:
            x = convert(load(sums, at + sources[e] * gap, STRIP), weights.dtype)
            z = multiply_add(x, load(weights, e * STRIP, STRIP), z)
            e += 1
        if program.divided and c == len(ends) - 1:
            u /= greater(z, _LEAST_DIVISOR)
        else:
            u = multiply_add(z, absolute(z) if signed else z, u)
    return u


@step
def _gate(end: float, laxest: Array) -> float:
    """A u from a glance that is below this cannot extend a main range beyond `end`."""
    if not end > 0:
        return -math.inf
    return (1 / (1 / end + laxest[2]) - laxest[0]) / (1 + laxest[1])


@step
def _glance(
    sums: Array, strip: int, first: int, program: Program, state: State, cover: Array
) -> int:
    """Count the clear cases among sums (sums, orders, STRIP), and list the other orders."""
    count, weights, limits = sums.shape[1], program.rough_weights[strip], state.limits[strip]
    clearly = convert(load(limits, CLEARLY * STRIP, STRIP), np.float32)
    hardly = convert(load(limits, HARDLY * STRIP, STRIP), np.float32)
    least_bar, live = state.least_bars[strip], state.alive[strip]
    starts, missed, unclear = cover[0, first:], splat(np.int32(0), STRIP), 0
    for lane in range(STRIP):
        state.values[lane] = -(live >> lane & 1)
    living = convert(load(state.values, 0, STRIP), np.int32)
    # The two commonest shapes keep their weights in registers: one sum, and a second contrast
    # of that sum and another (three levels, three classes, Welch's divisor).
    sources, entries, gap = program.sources, len(program.sources), count * STRIP
    two = entries == 3 and program.ends[0] == 1 and len(program.ends) == 2
    two = two and sources[2] == sources[0]
    at, to = sources[0] * gap, sources[1 if two else 0] * gap
    w0, c0 = load(weights, 0, STRIP), load(weights, entries * STRIP, STRIP)
    w1, w2 = load(weights, two * STRIP, STRIP), load(weights, two * 2 * STRIP, STRIP)
    c1 = load(weights, two * 4 * STRIP, STRIP)
    mirror = convert(load(limits, MIRROR * STRIP, STRIP), np.float32)
    twin = convert(load(limits, TWIN * STRIP, STRIP), np.float32)
    for b in range(count):
        if entries == 1 or two:
            x = convert(load(sums, at + b * STRIP, STRIP), np.float32)
            z = multiply_add(x, w0, c0)
            u = z * (absolute(z) if program.signed else z)
            if two:
                y = convert(load(sums, to + b * STRIP, STRIP), np.float32)
                z = multiply_add(x, w2, multiply_add(y, w1, c1))
                if program.divided:
                    u /= greater(z, _LEAST_DIVISOR)
                else:
                    tied = absolute(multiply_add(x, KEY, y) - mirror) == twin
                    u = where(tied, clearly, multiply_add(z, z, u))
        else:
            u = _evaluate(sums, b * STRIP, gap, program, weights)
        # Sign bits stand in for comparisons, whose masks the compiler would pack and unpack.
        short, near = reinterpret(u - clearly, np.int32), reinterpret(u - hardly, np.int32) ^ -1
        low, high = halves((short & near | reinterpret(state.gates[b] - u, np.int32)) & living)
        lower, upper = halves(low | high)
        if bits(lower | upper < 0) or starts[b] > least_bar:
            state.unclear[unclear] = b
            unclear += 1
        else:
            missed += short >> 31
    reached = convert(missed + (count - unclear), np.float64)
    store(state.reached, strip * STRIP, load(state.reached, strip * STRIP, STRIP) + reached)
    return unclear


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
) -> tuple[int, int]:
    """Sift strips from `strip` on, while `leads` has room. Return the next strip and the leads.

    sums (strips, sums, orders, STRIP) start at strip `origin` and at relabelling `first`.
    cover (3, all orders) holds the main range's start and end, and the maximum.
    """
    count, found = sums.shape[2], 0
    for b in range(count):
        state.gates[b] = _gate(cover[1, first + b], state.laxest)
    while strip < origin + len(sums) and found + 2 * STRIP * count <= len(leads):
        own, limits, weights = sums[strip - origin], state.limits[strip], program.weights[strip]
        for i in range(_glance(own, strip, first, program, state, cover)):
            b = state.unclear[i]
            u, order = _evaluate(own, b * STRIP, count * STRIP, program, weights), first + b
            start, end, top = cover[0, order], cover[1, order], cover[2, order]
            sure = u >= load(limits, SURE * STRIP, STRIP)
            maybe = u >= load(limits, MAYBE * STRIP, STRIP)
            reached = load(state.reached, strip * STRIP, STRIP)
            store(state.reached, strip * STRIP, where(sure, reached + 1.0, reached))
            up = u + load(limits, SHIFT * STRIP, STRIP)
            up += load(limits, STRETCH * STRIP, STRIP) * absolute(u)
            room = 1.0 - load(limits, CURVATURE * STRIP, STRIP) * absolute(up)
            room = where(room > LEAST_ROOM, room, 1e-300)
            outside = (up > room * end) | (load(limits, BAR * STRIP, STRIP) < start)
            flagged = (sure ^ maybe) | (up > room * top) | (maybe & outside)
            lanes = bits(flagged) & state.alive[strip]
            if not lanes:
                continue
            store(state.values, 0, u)
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                limit, value, column = limits[:, lane], state.values[lane], strip * STRIP + lane
                root = math.copysign(math.sqrt(abs(value)), value)
                low = _value(root, limit[LOWER_SHIFT], limit[LOWER_STRETCH], limit[CURVATURE])
                high = _value(root, limit[UPPER_SHIFT], limit[UPPER_STRETCH], limit[CURVATURE])
                top = max(top, low)
                bar, status = limit[BAR], SETTLED if low == high else OPEN_END
                if value < limit[MAYBE]:
                    bar = math.nan
                elif value < limit[SURE]:
                    status = OPEN_COUNT
                    state.doubts[column] += 1
                    if state.doubts[column] > 16 + order / 128:
                        state.alive[strip] &= ~(1 << lane)
                elif bar <= end and low >= start:
                    start, end = min(start, bar), max(end, low)
                elif bar < start:  # the lower range is the likelier to grow
                    if start <= end:
                        found = _note(leads, found, order, column, start, end, np.int64(SETTLED))
                    start, end = bar, low
                if status == OPEN_COUNT or high > top or bar < start or (high > end and bar == bar):
                    found = _note(leads, found, order, column, bar, high, status)
            cover[0, order], cover[1, order], cover[2, order] = start, end, top
            state.gates[b] = _gate(end, state.laxest)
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
