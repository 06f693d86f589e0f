"""Forward least squares and ridge under squared error, in one pass over X a step.

Take the chosen columns out of a candidate by a fold's training fit. What is left has four inner
products: with itself and with the residuals, over the training and the test rows. They give the
test error, and a newly chosen column changes them by two weighted sums of the raw candidate.
"""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .._lazy import lazy
from .models import Model
from .problem import MIN_SHARE, Problem

MAX_FOLDS = 50  # each holds several values per column and per row
_MIN_CANDIDATES = 24  # with fewer, or under half of X, the kernel is quicker than a pass over X


class _Sides(NamedTuple):
    train: Array
    test: Array


def _inner(a: Array, b: Array) -> Array:
    return np.asarray(np.vecdot(a, b))[:, None]


class Sweep:
    """Arrays over rows are (folds, rows), and those over candidates (folds, columns).

    `squares` and `cross` are a residualised candidate's products with itself and with the
    residuals on the training rows; `test_squares` and `test_cross` are those on the test rows.
    """

    def __init__(self, problem: Problem, model: Model) -> None:
        self.problem, self.model, rows = problem, model, len(problem.y)
        counts = [[np.bincount(side, minlength=rows) for side in fold] for fold in problem.folds]
        self.train, self.test = (np.array(counts) * problem.weights).transpose(1, 0, 2).copy()
        self.train_rows = self.train.sum(axis=1)[:, None]
        self.test_rows = self.test.sum(axis=1)[:, None]
        self.chosen: list[int] | None = None

    @lazy
    def _raw_squares(self) -> _Sides:
        return _Sides(*self.problem.column_sums(np.array([self.train, self.test]), squared=True))

    def _restart(self) -> None:
        """Begin with the intercept alone."""
        y, train, test = self.problem.y, self.train, self.test
        self.chosen, self.basis = [], np.broadcast_to(self.train_rows**-0.5, train.shape)[:, None]
        self.residuals = r = y - train @ y[:, None] / self.train_rows
        weights, raw = np.array([train, test, train * r, test * r]), self._raw_squares
        total, test_total, self.cross, self.test_cross = self.problem.column_sums(weights)
        mean = total / self.train_rows
        self.squares = raw.train - mean * total
        self.test_squares = raw.test - mean * (2 * test_total - mean * self.test_rows)
        self.test_cross -= mean * _inner(test, r)
        variance = self.squares / self.train_rows if self.model.scaled else 1
        self.squares += self.model.parameter * variance  # ridge's penalty

    def _residualise(self, vector: Array, weights: Array | float, after: Array | float) -> Array:
        coordinates = np.vecdot(self.basis, (vector * weights)[:, None])
        return np.asarray(vector - after * (coordinates[:, None] @ self.basis)[:, 0])

    def _sweep_in(self, column: int) -> None:
        x = self.problem.matrix.dense(slice(column, column + 1))[:, 0].astype(np.float64)
        length = np.sqrt(self.squares[:, column, None])
        q = self._residualise(x - x[0], self.train, 1.0) / length
        train_q, test_q = self.train * q, self.test * q
        weights = np.array([train_q, self._residualise(test_q, 1.0, self.train)])
        with_q = _Sides(*self.problem.column_sums(weights))  # with each residualised candidate
        slope = self.cross[:, column, None] / length
        self.residuals = self.residuals - slope * q
        self.squares -= with_q.train * with_q.train
        self.cross -= slope * with_q.train
        self.test_cross -= slope * with_q.test + _inner(test_q, self.residuals) * with_q.train
        self.test_squares -= with_q.train * (2 * with_q.test - _inner(test_q, q) * with_q.train)
        self.basis = np.concatenate([self.basis, q[:, None]], axis=1)

    @np.errstate(all="ignore")
    def __call__(self, base: Array, added: Array) -> Array:
        unknown = np.full((len(added), len(self.train)), np.nan)
        if len(added) < max(self.problem.matrix.values.shape[1] // 2, _MIN_CANDIDATES):
            return unknown
        if self.chosen is None or not {*self.chosen} <= {*base.tolist()}:
            self._restart()
        assert self.chosen is not None
        raw = self._raw_squares.train
        for column in base.tolist():
            if column not in self.chosen:
                if not (self.squares[:, column] > MIN_SHARE * raw[:, column]).all():
                    return unknown
                self._sweep_in(column)
                self.chosen.append(column)
        slope = self.cross / self.squares
        base_loss = _inner(self.test * self.residuals, self.residuals)
        loss = base_loss - slope * (2 * self.test_cross - slope * self.test_squares)
        loss[~((self.squares > MIN_SHARE * raw) & (raw > 1e-200))] = np.nan
        return np.asarray(self.problem.scores_of(loss)[added])
