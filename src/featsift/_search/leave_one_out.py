"""Forward least squares and ridge under leave-one-out, from one fit to all rows.

A row's held-out error is its residual over one minus its leverage (Allen's PRESS), and an added
column changes both by a term of rank one. Rows are multiplied by the roots of their weights.
"""

import numpy as np

from .._kernels.jit import Array
from .._kernels.models import metrics
from .problem import BLOCK_CELLS, Problem

_MIN_SHARE = 1e-6  # with less left of a column or of one minus a leverage, too few digits remain


def leaves_one_out(problem: Problem) -> bool:
    everything = np.flatnonzero(problem.weights)
    return all(
        len(test) == 1 and np.array_equal(np.sort(np.append(train, test)), everything)
        for train, test in problem.folds
    )


class Press:
    def __init__(self, problem: Problem, alpha: float) -> None:
        self.problem, self.alpha = problem, alpha
        self.held_out = np.concatenate([test for _, test in problem.folds])
        self.sqrt_weights = np.sqrt(problem.weights)
        self.shares = problem.weights / problem.weights.sum()

    def _centred(self, columns: Array) -> Array:
        values = self.problem.matrix.dense(columns).astype(np.float64)
        values -= values[0].copy()
        return np.asarray((values - self.shares @ values) * self.sqrt_weights[:, None])

    @np.errstate(all="ignore")
    def __call__(self, base: Array, added: Array) -> Array:
        y, scores = self.problem.y, np.full((len(added), len(self.held_out)), np.nan)
        if len(base) >= len(self.held_out) - 2:
            return scores
        stacked = np.vstack([self._centred(base), np.sqrt(self.alpha) * np.eye(len(base))])
        q, r = np.linalg.qr(stacked)
        if not (np.diag(r) ** 2 > _MIN_SHARE * (stacked**2).sum(axis=0)).all():
            return scores
        q = q[: len(y)]
        y = (y - self.shares @ y) * self.sqrt_weights
        residuals = y - q @ (y @ q)
        base_complement = 1 - self.shares - (q * q).sum(axis=1)  # one minus each row's leverage
        width = max(BLOCK_CELLS // len(y), 1)
        for start in range(0, len(added), width):
            x = self._centred(added[start : start + width]).T
            residualised = x - x @ q @ q.T
            squares = np.vecdot(x, residualised)[:, None] + self.alpha
            complement = base_complement - residualised * residualised / squares
            fitted = residualised * (x @ residuals)[:, None] / squares
            errors = np.abs(residuals - fitted) / complement / self.sqrt_weights
            independent = squares > _MIN_SHARE * np.vecdot(x, x)[:, None]
            errors[~(independent & (complement > _MIN_SHARE))] = np.nan
            power = 2 if self.problem.metric == metrics.SQUARED else 1
            scores[start : start + width] = -(errors[:, self.held_out] ** power)
        return scores
