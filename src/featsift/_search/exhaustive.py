"""Score every subset."""

import itertools
import math
from collections.abc import Iterable

from .evaluator import Evaluator
from .objective import Scored, SearchSpace

ADVICE = (
    "Lower max_features or n_features_to_select, filter the columns first, use "
    "SequentialSelector, or raise max_subsets."
)


def count_subsets(space: SearchSpace) -> int:
    free, fixed = len(space.free), len(space.fixed)
    sizes = range(space.min_size - fixed, space.max_size - fixed + 1)
    if sizes.start <= 1 and sizes.stop > free:
        return int(2**free - sizes.start)
    total, ways = 0, math.comb(free, sizes.start)
    for size in sizes:
        total, ways = total + ways, ways * (free - size) // (size + 1)
    return total


def refuse_beyond(total: int, limit: int) -> None:
    if total > limit:
        count = f"{total:,}" if total < 10**24 else f"about 1e{math.log10(total):.0f}"
        raise ValueError(
            f"An exhaustive search would score {count} subsets, and the limit is {limit:,}. "
            + ADVICE
        )


def best_subsets(evaluator: Evaluator, space: SearchSpace) -> list[Scored]:
    """The best subset of each size that beats all smaller ones. Ties go to the lower indices."""
    sizes = range(space.min_size - len(space.fixed), space.max_size - len(space.fixed) + 1)
    return new_bests(evaluator, (_best_of_size(evaluator, space, size) for size in sizes))


def _best_of_size(evaluator: Evaluator, space: SearchSpace, size: int) -> Scored | None:
    best, free = None if size else evaluator.score(space.fixed), space.free.tolist()
    for places in itertools.combinations(range(len(free) - 1), size - 1) if size else ():
        subset = tuple(sorted([*space.fixed, *(free[i] for i in places)]))
        later = space.free[places[-1] + 1 if places else 0 :]
        found = evaluator.neighbours(subset, later).best
        best = found if evaluator.beats(found, best) else best
    return best


def new_bests(evaluator: Evaluator, candidates: Iterable[Scored | None]) -> list[Scored]:
    """Those that beat all before them."""
    path: list[Scored] = []
    for found in candidates:
        if found is not None and evaluator.beats(found, path[-1] if path else None):
            path.append(found)
    evaluator.require(path[-1] if path else None)
    return path
