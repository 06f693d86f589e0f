"""Count the ways in which a sample, drawn without replacement, can reach a sum.

The least value and the next (the *base*) may each be shared by many rows, so their numbers in the
sample are summed over directly. What the other rows have above the base goes on a grid, where
the distribution of a sum of j of them is built up row by row. If those values lie on a lattice
the result is exact. If not they are rounded, and the threshold gives way by their error.
"""

import math

import numpy as np

from ..jit import Array, kernel, routine
from .null_shapes import MEAN, VARIANCE, N, Sample, gather

EXACT, ROUNDED = 1, 2
_GRID, _LATTICE = 512, 4096
_CELLS = 2**19
_BLUR = 0.5  # the most that rounding may move a log tail by, typically
_NEGLIGIBLE = 14.0  # how far, in logarithms, a term may lie below the estimate and be skipped


def count_tails(
    sample: Sample,
    drawn: Array,
    z: Array,
    both: bool,
    budgets: Array,
    log_factorials: Array,
    tails: Array,
) -> Array:
    """Replace estimates of log tails where counting is within budget; say how each was counted."""
    gathered = np.empty((2, int(np.diff(sample.starts).max()) + 1))
    space = np.empty(8), gathered, np.empty((2, _LATTICE + _GRID)), np.empty(_CELLS)
    kinds = np.zeros(len(z), np.intp)
    _count(sample, drawn, z, both, budgets, log_factorials, *space, tails, kinds)
    return kinds


@routine
def _log_choose(table: Array, n: int, k: int) -> float:
    return table[n] - table[k] - table[n - k] if 0 <= k <= n else -math.inf


@routine
def _build(tally: Array, cells: int, most: int, grid: Array) -> None:
    """Row j of the grid becomes the distribution of a sum of j; its last cell takes the rest."""
    for at in range((most + 1) * cells):
        grid[at] = at == 0
    seen = 0
    for value in range(cells):
        for _ in range(int(tally[value])):
            seen += 1
            for j in range(min(seen, most), 0, -1):
                row, fewer, take = grid[j * cells :], grid[(j - 1) * cells :], j / seen
                filled = min((j - 1) * value + 1, cells)
                inside, beyond, shifted = min(filled, cells - value), 0.0, row[value:]
                for g in range(min(j * value + 1, cells)):
                    row[g] *= 1 - take
                for g in range(inside):
                    shifted[g] += take * fewer[g]
                for g in range(inside, filled):
                    beyond += fewer[g]
                row[cells - 1] += take * beyond


@kernel
def _count(
    sample: Sample,
    drawn: Array,
    z: Array,
    both: bool,
    budgets: Array,
    table: Array,
    shape: Array,
    gathered: Array,
    lines: Array,
    grid: Array,
    tails: Array,
    kinds: Array,
) -> None:
    values, counts, tally, below = gathered[0], gathered[1], lines[0], lines[1]
    for i in range(len(z)):
        size = gather(sample, sample.segments[i], shape, values, counts)
        n, m, mean, upward = int(shape[N]), int(drawn[i]), shape[MEAN], z[i] > 0
        if 2 * m > n:
            m, upward = n - m, not upward
        if mean > 0.5 + 1e-9:  # so that any crowd of equal values is at the bottom
            mean, upward = 1 - mean, not upward
            for at in range(size):
                values[at] = 1 - values[at]
        distance = abs(z[i]) * math.sqrt(shape[VARIANCE] * m * (n - m) / (n - 1))
        high, low = m * mean + distance, m * mean - distance
        base, lowest, based = 1.0, 0, 0
        for at in range(size):
            base = values[at] if 0 < values[at] < base else base
        for at in range(size):
            lowest, based = (
                lowest + int(counts[at]) * (values[at] == 0),
                based + int(counts[at]) * (values[at] == base),
            )
        others, whole, cutoff = n - lowest - based, _log_choose(table, n, m), tails[i] - _NEGLIGIBLE
        most = min(others * m // n + 1, others, m)
        while (
            most < min(others, m)
            and _log_choose(table, others, most) + _log_choose(table, n - others, m - most) - whole
            > cutoff
        ):
            most += 1
        span = max(
            min(most * (1 - base), (high if both or upward else low) - base), 1e-3 * (1 - base)
        )
        unit = 1 - base if others else 1.0
        for at in range(size):  # Euclid's algorithm
            rest = values[at] - base
            while rest > 1e-7 and unit * _LATTICE >= span:
                unit, rest = rest, abs(unit - rest * math.floor(unit / rest + 0.5))
        unit = (1 - base) / math.floor((1 - base) / unit + 0.5) if others else 1.0
        lattice, cells, cost, exact = unit, 0, math.inf, False
        bias = worst = squares = distinct = 0.0
        for attempt in range(3):  # the lattice itself, a fine grid, and a coarse one
            exact, unit = attempt == 0, span / (_GRID << 4 - 2 * attempt) if attempt else lattice
            cells = int(min(span / unit, 1e9) + 1e-6) + 2 + (0 if exact else min(most, _GRID))
            blur = 0.0 if exact else z[i] * z[i] * unit * math.sqrt(most / 12) / distance
            if attempt == 1 and blur < _BLUR / 50:  # the coarse one is as good
                continue
            if cells > len(tally) or (most + 1) * cells > len(grid) or blur > _BLUR:
                continue
            for g in range(cells):
                tally[g] = 0.0
            cost = 4.0 * (min(based, m) + cells) * (most + 1)
            bias = worst = squares = distinct = 0.0
            for at in range(size):
                if values[at] > base:
                    steps = min((values[at] - base) / unit, cells - 1)
                    cell = int(steps + 0.5 + 1e-7)
                    error, distinct = cell - steps, distinct + (tally[cell] == 0)
                    tally[cell] += counts[at]
                    cost += counts[at] * most * min(most * steps / 2 + 16, cells)
                    bias, squares = (
                        bias + counts[at] * error / others,
                        squares + counts[at] * error**2,
                    )
                    worst = max(worst, abs(error))
            if cost <= budgets[i]:
                break
        if cost > budgets[i]:
            continue
        _build(tally, cells, most, grid)

        total, noise = 0.0, 1e-9 * high / unit + 1e-6 * (others > 0)
        for j in range(most + 1):
            row, running = grid[j * cells :], 0.0
            for g in range(cells):
                running += row[g]
                below[g] = running
            for g in range(cells - 2, -1, -1):
                row[g] += row[g + 1]
            slack = noise + min(
                j * (worst + abs(bias)), 2 * math.sqrt(j * squares / max(others, 1))
            )
            if not exact and distinct > 8 and j > 3:  # no one sum has much weight
                slack = 0.5
            ways = _log_choose(table, others, j) - whole
            for k in range(max(m - j - lowest, 0), min(based, m - j) + 1):
                weight = ways + table[based] - table[k] - table[based - k]
                weight += table[lowest] - table[m - j - k] - table[lowest - m + j + k]
                if weight > cutoff:
                    offset, chance = j * bias - (j + k) * base / unit, 0.0
                    up, down = high / unit + offset - slack, low / unit + offset + slack
                    if (both or upward) and up <= cells - 1:
                        chance += row[max(math.ceil(up), 0)]
                    if (both or not upward) and down >= 0:
                        chance += below[int(min(down, cells - 1))]
                    total += chance * math.exp(min(weight - tails[i], 600.0)) if chance else 0.0
        if total > 0:
            tails[i], kinds[i] = min(tails[i] + math.log(total), 0.0), EXACT if exact else ROUNDED
