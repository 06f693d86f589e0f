"""Greedy search, a term at a time."""

import math

import numpy as np

from .evaluator import Evaluator
from .objective import Scored, SearchSpace, Subset
from .stopping import LeastGain

_CONVINCING = 1.5  # times the least gain; looking ahead then seldom lets useless terms in


def count_candidates(space: SearchSpace, forward: bool) -> int:
    """How many subsets `to_size` scores if it does not float."""
    free, wanted = len(space.free), space.max_size - len(space.fixed)
    steps = wanted if forward else free - wanted
    return steps * free - steps * (steps - 1) // 2 + (bool(space.fixed) or not forward)


def _start(evaluator: Evaluator, space: SearchSpace, forward: bool) -> Scored:
    return evaluator.score(
        space.fixed if forward else tuple(sorted({*space.fixed, *space.free.tolist()}))
    )


def _best_move(evaluator: Evaluator, space: SearchSpace, subset: Subset, adding: bool) -> Scored:
    if adding:
        return evaluator.additions(subset, space.outside(subset)).best
    return evaluator.neighbours(subset, space.removable(subset)).best


def _look_ahead(
    evaluator: Evaluator, space: SearchSpace, least_gain: LeastGain, last: Scored, refused: Scored
) -> list[Scored]:
    """The additions from `refused` up to one that clearly earns its place, if that comes soon.

    Real terms that are still left out count as noise, and hide each other. The more candidates
    there are, the more they hide, so this takes a step for each factor of ten.
    """
    steps = [refused] if evaluator.beats(refused, last) else []
    sought = _CONVINCING * (refused.score - last.score)
    while 0 < len(steps) <= math.log10(len(space.free)) and len(steps[-1].subset) < space.max_size:
        found = evaluator.additions(steps[-1].subset, space.outside(steps[-1].subset), sought).best
        if least_gain.is_met(steps[-1], found, _CONVINCING):
            return [*steps, found]
        steps = [*steps, found] if evaluator.beats(found, steps[-1]) else []
    return []


def while_improving(
    evaluator: Evaluator,
    space: SearchSpace,
    forward: bool,
    floating: bool,
    tol: float | None,
    start: Scored | None = None,
) -> list[Scored]:
    """Add the best term while it earns its place, or drop the worst while it does not.

    Floating weighs additions and drops together. A positive `tol` is asked of drops too.
    """
    path = [start or _start(evaluator, space, forward)]
    least_gain, seen = LeastGain(evaluator, space, tol), {path[0].subset}

    def accepts(current: Scored, found: Scored) -> bool:
        if len(found.subset) > len(current.subset):
            return least_gain.is_met(current, found)
        if len(current.subset) > space.max_size:
            return True
        if tol:
            return found.score >= current.score + tol - evaluator.tie(current.score)
        return not least_gain.is_met(found, current)

    while True:
        current, size = path[-1], len(path[-1].subset)
        steps: list[Scored] = []
        for adding in (False, True) if floating else (forward,):
            if size < space.max_size if adding else size > space.min_size:
                found = _best_move(evaluator, space, current.subset, adding)
                if found.subset in seen or not evaluator.beats(found, steps[0] if steps else None):
                    continue
                if accepts(current, found):
                    steps = [found]
                elif adding and least_gain.by_probes and not steps:
                    steps = _look_ahead(evaluator, space, least_gain, current, found)
        if not steps:
            evaluator.require(current)
            return path
        path += steps
        seen.update(step.subset for step in steps)


def to_size(
    evaluator: Evaluator, space: SearchSpace, forward: bool, floating: bool
) -> list[Scored]:
    """Move until the size is reached. After each move a floating search steps back for as long
    as that beats the best subset known of that size (Pudil, Novovicova and Kittler 1994).
    """
    path = [_start(evaluator, space, forward)]
    best, origin = {len(path[0].subset): path[0]}, len(path[0].subset)

    def step(adding: bool) -> Scored:
        return _best_move(evaluator, space, path[-1].subset, adding)

    while len(path[-1].subset) != space.max_size:
        found = evaluator.require(step(forward))
        size = len(found.subset)
        if evaluator.beats(found, best.get(size)):
            best[size] = found
        path.append(best[size])
        while floating and abs(len(path[-1].subset) - origin) > 2:
            found = step(not forward)
            if not evaluator.beats(found, best[len(found.subset)]):
                break
            best[len(found.subset)] = found
            path.append(found)
    return [s for s in path[:-1] if np.isfinite(s.score)] + [evaluator.require(path[-1])]
