"""Greedy search, a term at a time."""

import numpy as np

from .._kernels.jit import Array
from .evaluator import Evaluator
from .objective import Scored, SearchSpace, Subset


def count_candidates(space: SearchSpace, forward: bool) -> int:
    """How many subsets `to_size` scores if it does not float."""
    free, wanted = len(space.free), space.max_size - len(space.fixed)
    steps = wanted if forward else free - wanted
    return steps * free - steps * (steps - 1) // 2 + (bool(space.fixed) or not forward)


def _start(evaluator: Evaluator, space: SearchSpace, forward: bool) -> Scored:
    return evaluator.score(
        space.fixed if forward else tuple(sorted({*space.fixed, *space.free.tolist()}))
    )


def _drops(evaluator: Evaluator, space: SearchSpace, subset: Subset) -> Array:
    return space.removable(subset if len(subset) > 1 or evaluator.objective.scores_empty else ())


def while_improving(
    evaluator: Evaluator, space: SearchSpace, forward: bool, floating: bool, tol: float | None
) -> list[Scored]:
    """Take the best move until none gains enough. Floating weighs additions and drops together.

    Without `tol` an addition must gain something, and a drop must lose nothing.
    """
    path = [_start(evaluator, space, forward)]
    seen = {path[0].subset}
    while True:
        current, subset, best = path[-1], path[-1].subset, None
        for adding in (False, True) if floating else (forward,):
            moves = space.additions(subset) if adding else _drops(evaluator, space, subset)
            if not len(moves):
                continue
            found, tie = evaluator.neighbours(subset, moves).best, evaluator.tie(current.score)
            min_gain = (tie if adding else -tie) if tol is None else tol - tie
            if adding and tol is not None and tol < 0:  # win back more than a drop may lose
                min_gain = tie - tol
            enough = found.score >= current.score + min_gain and found.subset not in seen
            if (enough or len(subset) > space.max_size) and evaluator.beats(found, best):
                best = found
        if best is None:
            evaluator.require(current)
            return path
        path.append(best)
        seen.add(best.subset)


def to_size(
    evaluator: Evaluator, space: SearchSpace, forward: bool, floating: bool
) -> list[Scored]:
    """Move until the size is reached. After each move a floating search steps back for as long
    as that beats the best subset known of that size (Pudil, Novovicova and Kittler 1994).
    """
    unbounded = SearchSpace(space.fixed, space.free, 0, len(space.fixed) + len(space.free))
    path = [_start(evaluator, space, forward)]
    best, origin = {len(path[0].subset): path[0]}, len(path[0].subset)

    def step(adding: bool) -> Scored:
        subset = path[-1].subset
        moves = unbounded.additions(subset) if adding else space.removable(subset)
        return evaluator.neighbours(subset, moves).best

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
