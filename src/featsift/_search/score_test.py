"""Rao's score test of adding each column to a logistic model, in two passes over X.

It is the quadratic approximation to what the column would gain on the rows that it is fitted to.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .._kernels.models import metrics
from .._lazy import lazy
from .models import Model
from .objective import Subset
from .problem import BLOCK_CELLS, Problem

_MAX_KURTOSIS = 8.0  # beyond this a few rows set a column's variance, which can hide a large gain


class _Shapes(NamedTuple):
    means: Array
    variances: Array
    heavy_tailed: Array


class ScoreTest:
    def __init__(self, problem: Problem, model: Model) -> None:
        self.problem, self.model = problem, model

    @lazy
    def _whole(self) -> Problem:
        """One fold, which trains and tests on every row that counts."""
        problem = self.problem
        rows = np.unique(np.concatenate([side for fold in problem.folds for side in fold]))
        class_weights = problem.class_weights.mean(axis=0, keepdims=True)
        return replace(
            problem, folds=[(rows, rows)], metric=metrics.LOG_LOSS, class_weights=class_weights
        )

    @lazy
    def _shapes(self) -> _Shapes:
        matrix = self.problem.matrix
        size = max(BLOCK_CELLS // matrix.rows, 16)

        @np.errstate(all="ignore")
        def measure(start: int) -> Array:
            values = matrix.dense(slice(start, start + size))
            means = values.mean(axis=0, dtype=np.float64)
            squares = values - means
            if matrix.incomplete:
                means = np.nansum(values, axis=0, dtype=np.float64) / (values == values).sum(axis=0)
                squares = np.nan_to_num(values - means)
            squares *= squares
            fourths = np.einsum("ij,ij->j", squares, squares) / len(values)
            variances = squares.mean(axis=0)
            return np.array([means, variances, fourths / variances**2])

        parts = self.problem.threads.map(measure, range(0, matrix.values.shape[1], size))
        means, variances, kurtoses = np.hstack(list(parts))
        return _Shapes(np.nan_to_num(means), variances, ~(kurtoses < _MAX_KURTOSIS))

    @np.errstate(all="ignore")
    def __call__(self, subset: Subset, terms: Array) -> Array:
        """Infinite where it is no guide: for heavy tails, and for terms of several columns."""
        problem, shapes, matrix = self._whole, self._shapes, self.problem.matrix
        codes, probabilities = problem.y.astype(np.intp), problem.probabilities(self.model, subset)
        weights = problem.weights * problem.class_weights[0, codes] * probabilities.any(axis=0)
        residuals = weights * ((codes == np.arange(problem.classes)[:, None]) - probabilities)
        residuals = residuals[1:] if problem.classes == 2 else residuals
        variances = weights * (probabilities * (1 - probabilities)).mean(axis=0)
        base, sqrt_weights = matrix.columns(subset), np.sqrt(variances)[:, None]
        design = np.c_[np.ones(matrix.rows), np.nan_to_num(matrix.dense(base) - shapes.means[base])]
        basis = np.linalg.qr(design * sqrt_weights).Q * sqrt_weights
        sums = problem.column_sums(np.vstack([residuals, basis.T]), centres=shapes.means) ** 2
        squares = problem.column_sums(variances, squared=True, centres=shapes.means)
        information = np.maximum(squares - sums[len(residuals) :].sum(axis=0), 1e-9 * squares)
        information += self.model.parameter * (shapes.variances if self.model.scaled else 1)
        statistics = sums[: len(residuals)].sum(axis=0) / information
        statistics[shapes.heavy_tailed | np.isnan(statistics)] = np.inf
        first_columns = matrix.members[matrix.starts[terms]]
        return np.where(matrix.sizes[terms] == 1, statistics[first_columns], np.inf)
