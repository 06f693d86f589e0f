"""Akaike's and Schwarz's criteria, as R's `step` has them.

Each is n log(RSS / n), or a logistic model's deviance, plus a price per independent parameter.
"""

import math

import numpy as np

from .._kernels.jit import Array
from .batched import Batches, Shortcut, try_shortcut
from .models import LEAST_SQUARES, logistic
from .objective import Objective, Scored, Subset

_PERFECT = 1e-20  # a smaller share of the variance is rounding error


class Information(Objective):
    """Scores are minus the criterion. The one fold trains and tests on all rows."""

    folds = 1
    scores_nothing = True
    resolution = 1e-7

    def __init__(self, criterion: str, batches: Batches, shortcut: Shortcut | None) -> None:
        self.batches, self.shortcut = batches, shortcut
        self.price = 2.0 if criterion == "aic" else math.log(len(batches.y))
        self.name = "logistic" if batches.classes else LEAST_SQUARES.name

    def fold_scores(self, subset: Subset, moves: Array) -> Array:
        batches, rows = self.batches, len(self.batches.y)
        scores = try_shortcut(self.shortcut, batches.matrix, subset, moves, 1)[:, 0]
        ranks = np.full(len(moves), len(batches.matrix.columns(subset)) + 1)
        if len(left := np.flatnonzero(np.isnan(scores))):
            found, _, ranks[left] = batches.run(LEAST_SQUARES, subset, moves[left], 0)
            scores[left] = found[:, 0]
        if batches.classes:
            misfit = -2 * rows * batches.run(logistic(0.0), subset, moves, batches.classes)[0][:, 0]
        else:
            misfit = rows * np.log(np.maximum(-scores, _PERFECT * batches.y.var()))
        criterion = misfit + self.price * (ranks + 1) * max(batches.classes - 1, 1)
        self.advance(len(moves))
        return np.where(ranks + 1 < rows, -criterion, np.nan)[:, None]

    def reported(self, scored: Scored) -> tuple[float, Array]:
        return -scored.score, np.empty(0)

    def why_undefined(self) -> str:
        return (
            "The model has as many parameters as there are rows (samples), so AIC and BIC are "
            "undefined. Search forward for fewer features, or use criterion='cv'."
        )
