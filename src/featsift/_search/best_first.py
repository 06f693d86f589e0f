"""Best-first search (Kohavi and John 1997): always expand the best subset not yet expanded."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .evaluator import Evaluator
from .objective import Scored, SearchSpace, Subset, moved
from .stopping import LeastGain


class _Child(NamedTuple):
    loss: float  # minus its score, as a heap gives the least first
    subset: Subset


class _Open(NamedTuple):
    """A subset's best child that is still waiting. A million children cost no million entries."""

    child: _Child
    family: int  # settles ties, as iterators have no order
    siblings: Iterator[_Child]


def best_first(
    evaluator: Evaluator, space: SearchSpace, patience: int, tol: float | None
) -> list[Scored]:
    """Each new best subset in turn. It stops after `patience` expansions in a row find none.

    A required size is first reached greedily, and only subsets of that size can be the best.
    Otherwise a larger subset is better only if its further terms earn their places.
    """
    waiting: list[_Open] = []
    expanded: set[Subset] = set()
    least_gain = LeastGain(evaluator, space, tol)

    def improves(found: Scored) -> bool:
        if path and len(found.subset) > len(path[-1].subset):
            return least_gain.is_met(path[-1], found)
        return evaluator.beats(found, path[-1] if path else None)

    def enqueue(children: Iterator[_Child], family: int) -> None:
        if (child := next(children, None)) is not None:
            heapq.heappush(waiting, _Open(child, family, children))

    start = evaluator.score(space.fixed)
    path = [start] if len(start.subset) >= space.min_size and evaluator.beats(start, None) else []
    subset, fruitless = start.subset, 0
    while fruitless < patience:
        expanded.add(subset)
        fruitless += bool(path)
        following = None
        drops = space.removable(subset if len(subset) > 1 else ())
        for adding, moves in enumerate((drops, space.additions(subset))):
            if len(moves):
                scores, found = (evaluator.additions if adding else evaluator.neighbours)(
                    subset, moves
                )
                enqueue(_children(subset, moves, scores), 2 * len(expanded) + adding)
                if len(found.subset) >= space.min_size and improves(found):
                    path.append(found)
                    following, fruitless = found.subset, 0
                elif adding and not path:
                    following = evaluator.require(found).subset
        while (following is None or following in expanded) and waiting:
            best = heapq.heappop(waiting)
            following = best.child.subset
            enqueue(best.siblings, best.family)
        if following is None or following in expanded:
            break
        subset = following
    evaluator.require(path[-1] if path else None)
    return path


def _children(subset: Subset, moves: Array, scores: Array) -> Iterator[_Child]:
    """Those that have a score, best first."""
    for i in np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]:
        yield _Child(-float(scores[i]), moved(subset, moves[i]))
