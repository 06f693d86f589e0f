"""Score all moves from a subset at once, without refitting the user's estimator."""

from typing import Protocol

import numpy as np

from .._kernels.jit import Array
from .models import Model
from .objective import Advance, Objective, SearchSpace, Subset, uncounted
from .problem import Problem
from .refit import Refit

_PROBED_MOVES = 16
_MOSTLY_REFITS = 0.25  # a share of the fits; from about here refits take nearly all of the time


class Update(Protocol):
    """Adds columns to a least squares fit by updates of rank one, which beats the kernel."""

    def __call__(self, base: Array, added: Array) -> Array:
        """Fold scores for adding each one of some columns to others; NaN where it cannot tell."""


def score_by_update(update: Update | None, problem: Problem, subset: Subset, moves: Array) -> Array:
    """The scores of the moves that add a single column, and NaN for the rest."""
    matrix, scores = problem.matrix, np.full((len(moves), len(problem.folds)), np.nan)
    if update is not None and len(moves) > 1:
        adds_one = matrix.sizes == 1
        adds_one[list(subset)] = False
        adds_one = adds_one[moves]
        if adds_one.all():
            return update(matrix.columns(subset), matrix.columns(moves))
        scores[adds_one] = update(matrix.columns(subset), matrix.columns(moves[adds_one]))
    return scores


class Batched(Objective):
    """An update goes first, the model's kernel takes what that leaves, and a refit the rest."""

    def __init__(self, model: Model, problem: Problem, update: Update | None, refit: Refit) -> None:
        self.model, self.problem, self.update, self.refit = model, problem, update, refit
        self.name, self.fold_count, self.resolution = model.name, refit.fold_count, refit.resolution

    def fold_scores(self, subset: Subset, moves: Array, advance: Advance = uncounted) -> Array:
        scores = score_by_update(self.update, self.problem, subset, moves)
        if len(unscored := np.flatnonzero(np.isnan(scores.sum(axis=1)))):
            scores[unscored] = self._score_by_kernel(subset, moves[unscored])
        advance(len(moves))
        return scores

    def _score_by_kernel(self, subset: Subset, moves: Array) -> Array:
        result = self.problem.run_kernel(self.model, subset, moves)
        if (unsure := result.needs_refit.any(axis=1)).any():
            wanted = result.needs_refit[unsure]
            refitted = self.refit.wanted_scores(subset, moves[unsure], wanted)
            result.scores[result.needs_refit] = refitted[wanted]
        return result.scores

    def max_subsets(self, space: SearchSpace) -> int:
        """If the first candidates need refits, so will most others."""
        if len(space.free):
            first = self.problem.run_kernel(self.model, space.fixed, space.free[:_PROBED_MOVES])
            if first.needs_refit.mean() > _MOSTLY_REFITS:
                return self.refit.max_subsets(space)
        return super().max_subsets(space)

    @property
    def failure(self) -> str:
        return self.refit.failure

    def why_undefined(self) -> str:
        return self.refit.why_undefined()
