"""Score all moves from a subset at once, without refitting the user's estimator."""

from typing import NamedTuple, Protocol

import numpy as np

from .._kernels.jit import Array
from .models import Model
from .objective import STAY, Advance, Objective, SearchSpace, Subset, moved, uncounted
from .problem import KernelScores, Problem
from .refit import Refit
from .score_test import ScoreTest
from .shuffling import Order

_PROBED_MOVES = 16  # those that show whether an exhaustive search would need refits
_MOSTLY_REFITS = 0.25  # a share of the fits; from about here refits take nearly all of the time


class Update(Protocol):
    """Changes a least squares fit by updates of rank one, which beats the kernel."""

    def __call__(self, base: Array, moved: Array, /) -> Array:
        """Fold scores for moving each one of some columns; NaN where it cannot tell."""


class Updates(NamedTuple):
    add: Update | None = None
    drop: Update | None = None


def score_by_update(updates: Updates, problem: Problem, subset: Subset, moves: Array) -> Array:
    """The scores of staying and of the moves of a single column, and NaN for the rest."""
    matrix, scores = problem.matrix, np.full((len(moves), len(problem.folds)), np.nan)
    if updates.drop is not None and len(moves) == 1 and moves[0] == STAY:
        return updates.drop(matrix.columns(subset), moves[:0])
    if any(updates) and len(moves) > 1:
        inside = np.zeros(len(matrix), bool)
        inside[list(subset)] = True
        inside, single = inside[moves], (matrix.sizes[moves] == 1) & (moves != STAY)
        for update, served in ((updates.add, single & ~inside), (updates.drop, single & inside)):
            if update is not None and served.all():
                return update(matrix.columns(subset), matrix.columns(moves))
            if update is not None and served.any():
                scores[served] = update(matrix.columns(subset), matrix.columns(moves[served]))
    return scores


class Part(NamedTuple):
    """Some consecutive folds that see the same X."""

    problem: Problem
    updates: Updates


class Batched(Objective):
    """An update goes first, the model's kernel takes what that leaves, and a refit the rest."""

    def __init__(
        self, model: Model, parts: list[Part], refit: Refit, score_test: ScoreTest | None
    ) -> None:
        self.model, self.parts, self.refit, self.score_test = model, parts, refit, score_test
        self.name, self.fold_count, self.resolution = model.name, refit.fold_count, refit.resolution

    def fold_scores(self, subset: Subset, moves: Array, advance: Advance = uncounted) -> Array:
        by_part = [
            score_by_update(part.updates, part.problem, subset, moves) for part in self.parts
        ]
        scores = by_part[0] if len(by_part) == 1 else np.hstack(by_part)
        unscored, refitted = np.flatnonzero(np.isnan(scores.sum(axis=1))), 0
        if len(unscored):
            result = self._run_kernel(subset, moves[unscored])
            unsure = result.needs_refit.any(axis=1)
            self.why_refitting = self.refit.why_refitting if unsure.mean() > _MOSTLY_REFITS else ""
            if refitted := int(unsure.sum()):
                wanted = result.needs_refit[unsure]
                refits = self.refit.wanted_scores(subset, moves[unscored[unsure]], wanted, advance)
                result.scores[result.needs_refit] = refits[wanted]
            scores[unscored] = result.scores
        advance(len(moves) - refitted)
        return scores

    def probe_scores(
        self, subset: Subset, terms: Array, rng: np.random.Generator, advance: Advance
    ) -> Array:
        orders = self.refit.shuffler.orders(rng, len(terms))
        result = self._run_kernel(subset, terms, orders)
        if len(unsure := np.flatnonzero(result.needs_refit.any(axis=1))):
            orders = [orders[i] for i in unsure]
            result.scores[unsure] = self.refit.shuffled_scores(
                subset, terms[unsure], orders, advance
            )
        advance(len(terms) - len(unsure))
        return result.scores

    def promise(self, subset: Subset, terms: Array) -> Array | None:
        return None if self.score_test is None else self.score_test(subset, terms)

    def _run_kernel(
        self, subset: Subset, moves: Array, orders: list[Order] | None = None
    ) -> KernelScores:
        matrix, shape = self.refit.matrix, (len(moves), self.fold_count)
        if matrix.rows > self.model.max_rows(len(matrix.columns(moved(subset, moves[0])))):
            return KernelScores(np.empty(shape), np.ones(shape, bool), np.empty(0))
        results = [
            part.problem.run_kernel(self.model, subset, moves, orders) for part in self.parts
        ]
        scores, needs_refit, ranks = zip(*results, strict=True)
        return KernelScores(np.hstack(scores), np.hstack(needs_refit), ranks[0])

    def max_subsets(self, space: SearchSpace) -> int:
        """If the first candidates need refits, so will most others."""
        if len(space.free):
            first = self._run_kernel(space.fixed, space.free[:_PROBED_MOVES])
            if first.needs_refit.mean() > _MOSTLY_REFITS:
                return self.refit.max_subsets(space)
        return super().max_subsets(space)

    @property
    def failure(self) -> str:
        return self.refit.failure

    def why_undefined(self) -> str:
        return self.refit.why_undefined()
