"""Backward least squares and ridge under squared error, with one pass over the rows in all.

Dropping column j moves the coefficients b by -b[j] / V[j, j] times column j of V, the inverse of
the training rows' Gram matrix. The test error is a quadratic form in the test rows' Gram matrix.
Both matrices are kept, and serve every smaller subset.
"""

import numpy as np

from .._kernels.jit import Array
from .models import Model
from .problem import MIN_SHARE, Problem

_MIN_DROPS = 12  # with fewer the kernel is quicker
_BLOCK_ROWS = 1024  # which stay in cache while they are centred and multiplied


class Downdate:
    """`train` and `test` are (folds, columns + 1, columns + 1), and y is their last column."""

    def __init__(self, problem: Problem, model: Model) -> None:
        self.problem, self.model = problem, model
        self.places: dict[int, int] = {}

    def _multiply(self, columns: Array) -> None:
        problem, size = self.problem, len(columns)
        values = np.empty((len(problem.y), size + 1))
        values[:, :size], values[:, size] = problem.matrix.dense(columns), problem.y
        values[:, :size] -= values[0, :size].copy()
        units = np.maximum(values.max(axis=0), -values.min(axis=0))
        units[size] = 1
        values /= units
        self.train, self.test = np.zeros((2, len(problem.folds), size + 1, size + 1))
        diagonal = np.arange(size)
        for f, fold in enumerate(problem.folds):
            weights = np.bincount(fold[0], problem.weights[fold[0]], len(values))
            means = weights @ values / weights.sum()
            for rows, gram in zip(fold, (self.train[f], self.test[f]), strict=True):
                for start in range(0, len(rows), _BLOCK_ROWS):
                    block = rows[start : start + _BLOCK_ROWS]
                    part = values[block]
                    part -= means
                    part *= np.sqrt(problem.weights[block])[:, None]
                    gram += part.T @ part
            squares = self.train[f, diagonal, diagonal]
            varies = squares > MIN_SHARE * weights.sum() * means[:size] ** 2
            penalties = squares / weights.sum() if self.model.scaled else units[:size] ** -2.0
            squares += self.model.parameter * penalties if self.model.parameter else 0
            self.train[f, diagonal, diagonal] = np.where(varies, squares, np.nan)
        self.places = {column: place for place, column in enumerate(columns.tolist())}

    @np.errstate(all="ignore")
    def __call__(self, base: Array, dropped: Array) -> Array:
        """If nothing is dropped, the base's own scores."""
        unknown = np.full((len(dropped) or 1, len(self.problem.folds)), np.nan)
        if (len(dropped) or len(base)) < _MIN_DROPS:
            return unknown
        if not self.places.keys() >= {*base.tolist()}:
            self._multiply(base)
        places = [*(self.places[column] for column in base.tolist()), -1]
        train, test = (gram.take(places, 1).take(places, 2) for gram in (self.train, self.test))
        try:
            inverse = np.linalg.inv(train[:, :-1, :-1])
        except np.linalg.LinAlgError:
            return unknown
        diagonal = inverse.diagonal(0, 1, 2)
        if not (np.abs(diagonal * train.diagonal(0, 1, 2)[:, :-1]) < 1 / MIN_SHARE).all():
            return unknown
        coefficients = inverse @ train[:, :-1, -1:]
        slopes = test[:, :, :-1] @ coefficients - test[:, :, -1:]  # half those of the test error
        base_loss = (coefficients * slopes[:, :-1]).sum(axis=1) - slopes[:, -1]
        if not len(dropped):
            return self.problem.scores_of(base_loss)
        shifts = coefficients[:, :, 0] / diagonal
        curvatures = np.vecdot(inverse @ test[:, :-1, :-1], inverse)
        loss = base_loss - shifts * (2 * (inverse @ slopes[:, :-1])[:, :, 0] - shifts * curvatures)
        order = base.argsort()
        return self.problem.scores_of(loss[:, order[base.searchsorted(dropped, sorter=order)]])
