"""Simulated annealing over subsets."""

import numpy as np

from .evaluator import Evaluator
from .objective import Scored, SearchSpace, moved
from .sequential import while_improving

_PROPOSALS = 16  # scored together; fixed, so that the result does not depend on the cores
_FINAL_COOLING = 1e-3  # of the typical change in score, at which the walk is all but greedy
_RECENT = 100  # changes that set the typical one


def anneal(
    evaluator: Evaluator, space: SearchSpace, steps: int, seed: int, tol: float | None
) -> list[Scored]:
    """Each new best subset in turn, and then the last of them less the terms that do not earn their
    places.

    A step proposes some additions, drops or swaps, and picks one of them or stays, with
    Boltzmann's weights. The temperature is a falling multiple of the typical change in score
    so far, so the score's units do not matter.
    """
    rng = np.random.default_rng(seed)
    size = max(space.min_size, min(1, space.max_size)) - len(space.fixed)
    subset = tuple(sorted([*space.fixed, *rng.choice(space.free, size, replace=False).tolist()]))
    best = evaluator.score(subset)
    path, score, changes = [best], best.score, list[float]()
    for cooling in np.geomspace(1, _FINAL_COOLING, steps):
        removable, base = space.removable(subset), subset
        kinds = {
            "add": len(subset) < space.max_size,
            "drop": len(subset) > space.min_size,
            "swap": len(removable) > 0,
        }
        if not any(kinds.values()):
            break
        kind = rng.choice([name for name, possible in kinds.items() if possible])
        if kind == "swap":
            base = moved(subset, rng.choice(removable))
        moves = removable if kind == "drop" else np.setdiff1d(space.additions(base), subset)
        if not len(moves):
            continue
        moves = np.sort(rng.choice(moves, min(_PROPOSALS, len(moves)), replace=False))
        scores, found = evaluator.neighbours(base, moves)
        smaller = len(found.subset) < len(path[-1].subset)
        if evaluator.beats(found, path[-1]) or (smaller and not evaluator.beats(path[-1], found)):
            path.append(found)
        if np.isfinite(found.score - score):
            changes.append(abs(found.score - score))
        temperature = cooling * np.median(changes[-_RECENT:] or [0]) + evaluator.tie(found.score)
        options = np.append(scores, score)
        pick = int((options + temperature * rng.gumbel(size=len(options))).argmax())
        if pick < len(moves):
            subset, score = moved(base, moves[pick]), float(scores[pick])
    last = evaluator.require(path.pop())
    path += while_improving(evaluator, space, False, False, tol and -tol, last)
    return [scored for scored in path if np.isfinite(scored.score)]
