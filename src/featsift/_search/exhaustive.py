"""Score every subset."""

import itertools
import math

from .evaluator import Evaluator
from .objective import Scored, SearchSpace


def count_subsets(space: SearchSpace, limit: int) -> int:
    """The number of subsets, or a ValueError that gives it if it is beyond the limit."""
    free, fixed = len(space.free), len(space.fixed)
    sizes = range(space.min_size - fixed, space.max_size - fixed + 1)
    if sizes.start <= 1 and sizes.stop > free:
        total = 2**free - sizes.start
    else:
        total, ways = 0, math.comb(free, sizes.start)
        for size in sizes:
            total, ways = total + ways, ways * (free - size) // (size + 1)
    if total > limit:
        count = f"{total:,}" if total < 10**24 else f"about 1e{math.log10(total):.0f}"
        raise ValueError(
            f"An exhaustive search would score {count} subsets, and the limit is {limit:,}. "
            "Lower max_features or n_features_to_select, filter the columns first, use "
            "SequentialSelector, or raise max_subsets."
        )
    return total


def best_subsets(evaluator: Evaluator, space: SearchSpace) -> list[Scored]:
    """The best subset of each size that beats all smaller ones. Ties go to the lower indices."""
    path: list[Scored] = []
    free = space.free.tolist()
    for size in range(space.min_size - len(space.fixed), space.max_size - len(space.fixed) + 1):
        best = None if size else evaluator.score(space.fixed)
        for places in itertools.combinations(range(len(free) - 1), size - 1) if size else ():
            subset = tuple(sorted([*space.fixed, *(free[i] for i in places)]))
            later = space.free[places[-1] + 1 if places else 0 :]
            found = evaluator.neighbours(subset, later).best
            best = found if evaluator.beats(found, best) else best
        if best is not None and evaluator.beats(best, path[-1] if path else None):
            path.append(best)
    evaluator.require(path[-1] if path else None)
    return path
