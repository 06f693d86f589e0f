"""Tails of a sum of scores of a table's cells, given its margins.

The score log(k!) gives Fisher's test, and k log(k) the G-test. A table is filled cell by cell, each
hypergeometric given those before it. Few tables are enumerated, the last free cell by its tails.
Otherwise tables are drawn at random. Where few of those reach the goal, the cells' probabilities
are raised to a power below one, which favours extreme tables, and the draws are weighted back.

Margins are sorted and every table gets the same random numbers, so a tail depends on neither the
order of the levels nor the other columns. Once `stop` is set, the results mean nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from ..interrupts import run_interruptibly
from ..jit import Array, kernel, routine, step
from .hypergeometric import fall, log_add, log_pmf, log_reaching, rise

_CHEAP, _FAIR, _DEAR = 1e6, 3e6, 5e7  # steps of enumeration; smaller p-values are worth more
_DEEPEST = 64  # free cells; each at least doubles the bound on the steps
_DRAWS, _FEWEST_DRAWS = 2000, 40
_ENOUGH_HITS = 200  # tables that reach the goal; the tail is then known to 7%
_SAMPLING = 2e7  # steps that the draws for one table may take
_PILOTS, _PILOT_DRAWS = 7, 12  # bisections in search of the power, and the draws of each
_LEAST_EFFECTIVE = 10  # Kish's effective number of weighted hits, from which their sum is trusted


class _Space(NamedTuple):
    scores: Array
    logs: Array
    left: Array  # what each column of the table has yet to receive
    masses: Array  # of each value of the cell that is being drawn, relative to its mode
    path: Array  # (4, depth): the cell, its greatest value, its row's need, the pool
    sums: Array  # (2, depth): log chance and score of the cells before
    random: Array


def cell_tails(counts: Array, scores: Array, logs: Array, seed: int) -> tuple[Array, Array]:
    """Log tails of testable tables (levels, classes, columns), and which of them are exact."""
    levels, classes = (
        np.ascontiguousarray(np.sort(counts.sum(axis=axis, dtype=np.intp).T)) for axis in (1, 0)
    )
    goals = scores[counts].sum(axis=(0, 1))
    space = _Space(
        scores,
        logs,
        np.empty(max(counts.shape[:2]), np.intp),
        np.empty(classes.max(initial=0) + 1),
        np.empty((4, _DEEPEST), np.intp),
        np.empty((2, _DEEPEST)),
        np.empty(1, np.uint64),
    )
    tails, exact = np.empty(len(goals)), np.empty(len(goals), bool)
    start = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    # The slack lets tables of equal score tie, whatever the rounding.
    arguments = levels, classes, goals * (1 - 1e-14) - 1e-7, start, space, tails, exact
    if counts.shape[:2] == (2, 2):  # these take less time than the start of a thread
        _tails(*arguments, np.zeros(1, bool))
    else:
        run_interruptibly(_tails, *arguments)
    return tails, exact


@routine
def _log_steps(rows: Array, columns: Array, logs: Array) -> float:
    """A bound on the work of enumerating."""
    total, free = math.log(30 + 3 * math.sqrt(min(rows[-2], columns[-2]))), len(columns) - 1
    for i in range(len(rows) - 2):
        each = 0.0
        for k in range(free):
            each += math.log(min(rows[i], columns[k]) + 1)
        total += min(each, logs[rows[i] + free] - logs[rows[i]] - logs[free])
    each = 0.0
    for k in range(free - 1):
        each += math.log(min(rows[-2], columns[k]) + 1)
    total += min(each, logs[rows[-2] + free - 1] - logs[rows[-2]] - logs[free - 1])
    return total if (len(rows) - 1) * free < _DEEPEST else math.inf


@routine
def _enumerate(rows: Array, columns: Array, goal: float, space: _Space) -> float:
    scores, logs, left = space.scores, space.logs, space.left
    cell, most, need, pool = space.path[0], space.path[1], space.path[2], space.path[3]
    log_p, score, free = space.sums[0], space.sums[1], len(columns) - 1
    need[0], pool[0], log_p[0], score[0] = rows[0], 0, 0.0, 0.0
    for k in range(free + 1):
        left[k] = columns[k]
        pool[0] += columns[k]
    depth, entering, total = 0, True, -math.inf
    while depth >= 0:
        i, k = depth // free, depth % free
        if depth == (len(rows) - 1) * free - 1:
            tail = log_reaching(
                pool[depth], left[k], need[depth], goal - score[depth], scores, logs
            )
            total, depth, entering = log_add(total, log_p[depth] + tail), depth - 1, False
            continue
        if entering:
            cell[depth] = max(need[depth] + left[k] - pool[depth], 0)
            most[depth] = min(need[depth], left[k])
        else:
            left[k] += cell[depth]
            left[free] += need[depth] - cell[depth] if k == free - 1 else 0
            cell[depth] += 1
        x = cell[depth]
        if x > most[depth]:
            depth, entering = depth - 1, False
            continue
        log_p[depth + 1] = log_p[depth] + log_pmf(x, pool[depth], left[k], need[depth], logs)
        need[depth + 1], pool[depth + 1] = need[depth] - x, pool[depth] - left[k]
        left[k] -= x
        score[depth + 1] = score[depth] + scores[x] + (scores[left[k]] if i == len(rows) - 2 else 0)
        if k == free - 1:
            left[free] -= need[depth + 1]
            score[depth + 1] += scores[need[depth + 1]]
            need[depth + 1], pool[depth + 1] = rows[i + 1], 0
            for other in range(free + 1):
                pool[depth + 1] += left[other]
        depth, entering = depth + 1, True
    return total


@step
def _uniform(state: Array) -> float:
    """SplitMix64 (Steele, Lea and Flood 2014). A table takes an unknown count of these."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@routine
def _draw_cell(
    pool: int, marked: int, drawn: int, power: float, space: _Space
) -> tuple[int, float]:
    """A cell, and the log of its true chance over its chance of being drawn."""
    low, high = max(marked + drawn - pool, 0), min(marked, drawn)
    if low == high:
        return low, 0.0
    first = last = (marked + 1) * (drawn + 1) // (pool + 2)
    peak, u = log_pmf(first, pool, marked, drawn, space.logs), _uniform(space.random)
    if power == 1:  # inversion, outwards from the mode
        up = down = math.exp(peak)
        x, u = first, u - up
        while u > 0 and (first > low or last < high):
            if last < high and (up >= down or first == low):
                up *= rise(last, pool, marked, drawn)
                x, last, u = last + 1, last + 1, u - up
            else:
                down *= fall(first, pool, marked, drawn)
                x, first, u = first - 1, first - 1, u - down
        return x, 0.0
    masses, total = space.masses, 1.0
    masses[first] = 1.0
    while last < high and masses[last] > 1e-7:
        last += 1
        masses[last] = math.exp(power * (log_pmf(last, pool, marked, drawn, space.logs) - peak))
        total += masses[last]
    while first > low and masses[first] > 1e-7:
        first -= 1
        log_p = log_pmf(first, pool, marked, drawn, space.logs)
        masses[first] = math.exp(power * (log_p - peak))
        total += masses[first]
    x, u = first, u * total - masses[first]
    while u > 0 and x < last:
        x += 1
        u -= masses[x]
    return x, log_pmf(x, pool, marked, drawn, space.logs) - math.log(masses[x] / total)


@routine
def _draw(rows: Array, columns: Array, power: float, space: _Space) -> tuple[float, float]:
    """A random table's score and log weight."""
    left, remaining, score, weight = space.left, 0, 0.0, 0.0
    for k in range(len(columns)):
        left[k] = columns[k]
        remaining += columns[k]
    for i in range(len(rows)):
        need, pool = rows[i], remaining
        for k in range(len(columns)):
            x, log_ratio = _draw_cell(pool, left[k], need, power, space)
            need, pool = need - x, pool - left[k]
            left[k] -= x
            score, weight = score + space.scores[x], weight + log_ratio
            if need == 0:
                break
        remaining -= rows[i]
    return score, weight


@routine
def _cost(rows: Array, columns: Array, power: float) -> float:
    """About the steps that one draw takes."""
    n = spread = total = 0.0
    for size in rows:
        n, spread = n + size, spread + math.sqrt(size)
    for size in columns:
        total += spread * math.sqrt(size / n)
    return 10 * len(rows) * len(columns) + (
        total if power == 1 else min(10 * total / power**0.5, n)
    )


@routine
def _weighted(rows: Array, columns: Array, goal: float, space: _Space, stop: Array) -> float:
    """Importance sampling, at the power under which about half of the tables reach the goal.

    A negative power would reach further in tables of small counts, but it misses likely tables.
    """
    low, high = -9.0, 0.0
    for _ in range(_PILOTS):
        middle, hits = -(((math.sqrt(-low) + math.sqrt(-high)) / 2) ** 2), 0
        for _ in range(_PILOT_DRAWS):
            if stop[0]:
                return 0.0
            hits += _draw(rows, columns, math.exp(middle), space)[0] >= goal
        low, high = (middle, high) if 2 * hits >= _PILOT_DRAWS else (low, middle)
    power = math.exp((low + high) / 2)
    draws = int(min(max(_SAMPLING / _cost(rows, columns, power), _FEWEST_DRAWS), _DRAWS))
    total = squares = bound = -math.inf
    for _ in range(draws):
        if stop[0]:
            return 0.0
        score, weight = _draw(rows, columns, power, space)
        bound = log_add(bound, weight + (1 - power) * (score - goal))
        if score >= goal:
            total, squares = log_add(total, weight), log_add(squares, 2 * weight)
    # A few heavy draws tend to fall short of the tail. Chernoff's bound on it is far steadier.
    trusted = 2 * total - squares > math.log(_LEAST_EFFECTIVE)
    return (total if trusted else bound) - math.log(draws)


@routine
def _tail(
    rows: Array, columns: Array, goal: float, space: _Space, stop: Array
) -> tuple[float, bool]:
    if len(rows) == len(columns) == 2:
        pool = rows[0] + rows[1]
        return log_reaching(pool, rows[0], columns[0], goal, space.scores, space.logs), True
    steps, turned = _log_steps(rows, columns, space.logs), _log_steps(columns, rows, space.logs)
    budget, plain = _CHEAP, 0.0
    if min(steps, turned) > math.log(budget):
        draws = int(min(max(_SAMPLING / _cost(rows, columns, 1.0), _FEWEST_DRAWS), _DRAWS))
        hits = 0
        for drawn in range(1, draws + 1):
            if stop[0]:
                return 0.0, False
            hits += _draw(rows, columns, 1.0, space)[0] >= goal
            if hits == _ENOUGH_HITS:  # Besag and Clifford's (1991) sequential p-value
                return math.log(hits / drawn), False
        plain, budget = math.log((hits + 1) / (draws + 1)), _DEAR if hits < 4 else _FAIR
        if 20 * hits >= draws:
            return plain, False
    if min(steps, turned) > math.log(budget):
        weighted = _weighted(rows, columns, goal, space, stop)
        return min(weighted, plain + math.log(2)), False
    if turned < steps:
        return _enumerate(columns, rows, goal, space), True
    return _enumerate(rows, columns, goal, space), True


@kernel
def _tails(
    levels: Array,
    classes: Array,
    goals: Array,
    start: Array,
    space: _Space,
    tails: Array,
    exact: Array,
    stop: Array,
) -> None:
    for j in range(len(goals)):
        if stop[0]:
            return
        i = k = 0
        while levels[j, i] == 0:
            i += 1
        while classes[j, k] == 0:
            k += 1
        space.random[0] = start[0]
        tail, exact[j] = _tail(levels[j, i:], classes[j, k:], goals[j], space, stop)
        tails[j] = min(tail, 0.0)
