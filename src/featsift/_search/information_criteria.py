"""Akaike's and Schwarz's criteria, as R's `step` has them.

Each is n log(RSS / n), or a logistic model's deviance, plus a penalty per independent parameter.
Chen and Chen's (2008) extended BIC adds twice the log of the number of subsets of the same size.
A row counts as often as its weight says.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import betaln

from .._kernels.jit import Array
from .batched import Updates, score_by_update
from .models import LEAST_SQUARES, logistic
from .objective import STAY, Advance, Objective, Scored, Subset, uncounted
from .problem import Problem
from .score_test import ScoreTest

_PERFECT = 1e-20  # a smaller share of the variance is rounding error


class InformationCriterion(Objective):
    """Scores are minus the criterion. The one fold trains and tests on all rows."""

    fold_count = 1
    resolution = 1e-7
    scores_empty = penalises_size = True

    def __init__(self, criterion: str, problem: Problem, updates: Updates, fixed: Subset) -> None:
        self._extended, self._fixed = criterion == "ebic", len(fixed)
        self._free = int(np.delete(problem.matrix.varies, list(fixed)).sum())
        self.problem, self.updates, self.rows = problem, updates, float(problem.weights.sum())
        self.saturated = min(self.rows, len(problem.folds[0][0]))  # so many parameters
        self.least_mean_square = _PERFECT * problem.y.var()
        self._score_test = ScoreTest(problem, logistic(0.0))
        self.penalty = 2.0 if criterion == "aic" else math.log(self.rows)
        self.name = "logistic" if problem.classes else LEAST_SQUARES.name
        self._linear = replace(problem, classes=0)  # for classes too, least squares gives the ranks

    def size_penalty(self, sizes: Array) -> Array:
        """What the extended BIC adds for subsets of so many terms, the fixed ones among them.

        Past half of the terms it stays level. Subsets grow fewer there, and a penalty that fell
        with them would reward useless terms.
        """
        if not self._extended:
            return np.zeros(len(sizes))
        chosen = np.minimum(sizes - self._fixed, self._free // 2)
        return np.asarray(
            -2 * (betaln(chosen + 1, self._free - chosen + 1) + math.log1p(self._free))
        )

    def fold_scores(self, subset: Subset, moves: Array, advance: Advance = uncounted) -> Array:
        problem, rows = self.problem, self.rows
        changes = np.where(np.isin(moves, subset), -1, moves != STAY)
        mean_squares = -score_by_update(self.updates, problem, subset, moves).ravel()
        ranks = len(problem.matrix.columns(subset)) + changes
        if len(unscored := np.flatnonzero(np.isnan(mean_squares))):
            linear = self._linear.run_kernel(LEAST_SQUARES, subset, moves[unscored])
            mean_squares[unscored], ranks[unscored] = -linear.scores.ravel(), linear.ranks
        if problem.classes:
            deviance = -2 * rows * problem.run_kernel(logistic(0.0), subset, moves).scores.ravel()
        else:
            deviance = rows * np.log(np.maximum(mean_squares, self.least_mean_square))
        criterion = deviance + self.penalty * (ranks + 1) * max(problem.classes - 1, 1)
        criterion += self.size_penalty(np.arange(3) + len(subset) - 1)[changes + 1]
        advance(len(moves))
        return np.where(ranks + 1 < self.saturated, -criterion, np.nan)[:, None]

    def promise(self, subset: Subset, terms: Array) -> Array | None:
        return self._score_test(subset, terms) if self.problem.classes else None

    def reported(self, scored: Scored) -> Scored:
        return Scored(scored.subset, -scored.score, np.empty(0))

    def why_undefined(self) -> str:
        return (
            "The model has as many parameters as there are rows (samples), so AIC and BIC are "
            "undefined. A row counts as often as its weight. Search forward for fewer features, or "
            "use criterion='cv'."
        )
