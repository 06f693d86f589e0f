"""Move each column's cuts along an order until they hold its own number of observed rows.

The rows next to a cut are the same for a whole strip, so all its columns move together. Arrays
are those of `subset_sums`. The last term marks observed rows, and its sum arrives as the surplus
of them before the cut.
"""

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import bits, convert, greater, load, prefetch, store, where
from .subset_sums import PITCH, STRIP, SWEEP, top_of

_USUAL = 4  # steps taken without asking, since a wrong guess of the loop's end costs more
_FEW_GAPS = 8  # rows of a stratum in which a strip has one; a second step is then rare


@step
def _beside(order: Array, cut: int, i: int) -> tuple[np.intp, np.intp]:
    """Where a strip holds the i-th rows before and after the cut."""
    before, after = np.uint64(max(cut - 1 - i, 0)), np.uint64(min(cut + i, len(order) - 1))
    return np.intp(order[before]) * PITCH, np.intp(order[after]) * PITCH


@kernel
def find_moves(
    marks: Array, orders: Array, cuts: Array, width: int, sums: Array, moves: Array
) -> None:
    """Write moves (strips, cuts, orders, STRIP): by how many rows each cut moves back."""
    _, _, terms, count, _ = sums.shape
    for series in range(width // STRIP * len(cuts)):
        j, cut = series // len(cuts) * STRIP, cuts[series % len(cuts)]
        top = top_of(marks, j)
        for b in range(count):
            at = ((series * terms + terms - 1) * count + b) * STRIP
            prefetch(orders, (b + 8) * orders.shape[1] + cut)
            surplus, i = convert(load(sums, at, STRIP), moves.dtype), 0
            moved = surplus * 0
            while i < _USUAL or bits(surplus != 0):
                before, after = _beside(orders[b], cut, i)
                lost = where(surplus > 0, convert(load(marks, top + before, STRIP), moves.dtype), 0)
                won = where(surplus < 0, convert(load(marks, top + after, STRIP), moves.dtype), 0)
                moved += where(surplus > 0, 1, where(surplus < 0, -1, surplus))
                surplus, i = surplus + won - lost, i + 1
            store(moves, (series * count + b) * STRIP, moved)


@kernel
def move_cuts(
    strips: Array, orders: Array, cuts: Array, moves: Array, term: int, width: int, sums: Array
) -> None:
    """Take from one term's sums, or add to them, the rows that the cuts pass."""
    _, _, terms, count, _ = sums.shape
    for series in range(width // STRIP * len(cuts)):
        j, cut = series // len(cuts) * STRIP, cuts[series % len(cuts)]
        top = top_of(strips, j)
        for b in range(count):
            at = ((series * terms + term) * count + b) * STRIP
            prefetch(orders, (b + 8) * orders.shape[1] + cut)
            moved, i = load(moves, (series * count + b) * STRIP, STRIP), 0
            steps, wide = greater(moved, 0 - moved), convert(moved, sums.dtype)
            passed = wide * 0
            while i < _USUAL or bits(steps > i):
                before, after = _beside(orders[b], cut, i)
                lost, won = load(strips, top + before, STRIP), load(strips, top + after, STRIP)
                passed += convert(where(steps > i, where(moved > 0, lost, won), 0), sums.dtype)
                i += 1
            total = load(sums, at, STRIP) + where(wide > 0, 0 - passed, passed)
            store(sums, at, total)


@kernel
def move_within_strata(
    strips: Array,
    marks: Array,
    lacking: Array,
    codes: Array,
    orders: Array,
    bounds: Array,
    term: int,
    width: int,
    gaps: Array,
    sums: Array,
) -> None:
    """Both steps for one term, where each stratum has cuts of its own; there is no term of marks.

    The surplus comes from the codes of the few rows in which a strip has a gap. lacking (strips,
    strata, cuts, STRIP) counts the gaps before each true cut; `gaps` is scratch space.
    """
    _, cuts, terms, count, _ = sums.shape
    for strip in range(width // STRIP):
        top = top_of(strips, strip * STRIP)
        for s in range(lacking.shape[1]):
            found = 0
            for row in range(bounds[s * (cuts + 1)], bounds[(s + 1) * (cuts + 1)]):
                gaps[found] = row
                found += bits(load(marks, top + row * PITCH, STRIP) != 0) != 0
            usual = 1 if found <= _FEW_GAPS else 2
            for k in range(cuts if found else 0):
                cut, true = bounds[s * (cuts + 1) + k + 1], load(lacking[strip, s, k], 0, STRIP)
                for b in range(count):
                    prefetch(orders, (b + 8) * orders.shape[1] + cut)
                    surplus, at = true, (((strip * cuts + k) * terms + term) * count + b) * STRIP
                    for row in gaps[:found]:
                        word = codes[k, row // np.uint64(SWEEP), b]
                        picked = word >> np.int64(row % np.uint64(SWEEP)) & 1
                        absent = load(marks, top + np.intp(row) * PITCH, STRIP)
                        surplus -= convert(absent, lacking.dtype) & -picked
                    total, i = load(sums, at, STRIP), 0
                    while i < usual or bits(surplus != 0):
                        before, after = _beside(orders[b], cut, i)
                        lost = load(strips, top + before, STRIP)
                        won = load(strips, top + after, STRIP)
                        total -= convert(where(surplus > 0, lost, 0), sums.dtype)
                        total += convert(where(surplus < 0, won, 0), sums.dtype)
                        lost = convert(load(marks, top + before, STRIP), lacking.dtype) - 1
                        won = 1 - convert(load(marks, top + after, STRIP), lacking.dtype)
                        surplus += where(surplus > 0, lost, where(surplus < 0, won, 0))
                        i += 1
                    store(sums, at, total)
