"""Forward least squares and ridge under squared error, in one pass over X a step.

Take the chosen columns out of a candidate by a fold's training fit. What is left has four inner
products: with itself and with the residuals, over the training and the test rows. They give the
test error, and a newly chosen column changes them by two weighted sums of the raw candidate.
"""

import numpy as np

from .._data.blocks import Block
from .._kernels.jit import Array
from .._kernels.models import metrics
from .._kernels.sums.weighted import weighted_sums
from .._lazy import lazy
from .batched import Batches
from .models import Model

_SAFE = 1e-5  # with less of its squares left, a subtraction has lost too many digits
_BLOCK_CELLS = 2**20
MOST_FOLDS = 50


def _inner(a: Array, b: Array) -> Array:
    return np.asarray(np.vecdot(a, b))[:, None]


class Sweep:
    """Arrays over rows are (folds, rows), and those over candidates (folds, columns)."""

    def __init__(self, batches: Batches, model: Model) -> None:
        self.batches, self.model, rows = batches, model, len(batches.y)
        counts = [[np.bincount(side, minlength=rows) for side in fold] for fold in batches.folds]
        self.train, self.test = np.array(counts, float).transpose(1, 0, 2)
        self.trained, self.tested = self.train.sum(axis=1)[:, None], self.test.sum(axis=1)[:, None]
        y = batches.y
        self.spread = _inner(self.test, (y - self.test @ y[:, None] / self.tested) ** 2)
        self.chosen: list[int] | None = None

    def _sums(self, weights: Array, squared: bool = False) -> Array:
        """Weighted sums of every column, measured from its first value."""
        matrix, flat = self.batches.matrix, weights.reshape(-1, weights.shape[-1])
        width, size = matrix.values.shape[1], max(_BLOCK_CELLS // flat.shape[1], 64)
        sums = np.empty((len(flat), width))

        def work(start: int) -> None:
            span = slice(start, start + size)
            panel = Block(matrix.dense(span), range(width)[span]).panel
            sums[:, span] = weighted_sums(panel, panel[0], flat, squared)

        list(self.batches.threads.map(work, range(0, width, size)))
        return sums.reshape(*weights.shape[:-1], width)

    @lazy
    def _squares(self) -> Array:
        return self._sums(np.array([self.train, self.test]), squared=True)

    def _restart(self) -> None:
        """Begin with the intercept alone."""
        y, train, test = self.batches.y, self.train, self.test
        self.chosen, self.basis = [], np.broadcast_to(self.trained**-0.5, train.shape)[:, None]
        self.residuals = r = y - train @ y[:, None] / self.trained
        total, held, self.gain, self.test_gain = self._sums(
            np.array([train, test, train * r, test * r])
        )
        mean = total / self.trained
        self.size = self._squares[0] - mean * total
        self.test_size = self._squares[1] - mean * (2 * held - mean * self.tested)
        self.test_gain -= mean * _inner(test, r)
        self.size += self.model.setting * (self.size / self.trained if self.model.scaled else 1)

    def _without_basis(self, vector: Array, weights: Array | float, after: Array | float) -> Array:
        along = self.basis @ (vector * weights)[:, :, None]
        return np.asarray(vector - after * (along.transpose(0, 2, 1) @ self.basis)[:, 0])

    def _choose(self, column: int) -> None:
        x = self.batches.matrix.dense(slice(column, column + 1))[:, 0].astype(np.float64)
        q = self._without_basis(x - x[0], self.train, 1.0) / np.sqrt(self.size[:, column, None])
        fitted, held = self.train * q, self.test * q
        along, across = self._sums(np.array([fitted, self._without_basis(held, 1.0, self.train)]))
        slope = self.gain[:, column, None] / np.sqrt(self.size[:, column, None])
        self.residuals = self.residuals - slope * q
        self.size -= along * along
        self.gain -= slope * along
        self.test_gain -= slope * across + _inner(held, self.residuals) * along
        self.test_size -= along * (2 * across - _inner(held, q) * along)
        self.basis = np.concatenate([self.basis, q[:, None]], axis=1)

    @np.errstate(all="ignore")
    def __call__(self, base: Array, added: Array) -> Array:
        unknown = np.broadcast_to(np.nan, (len(added), len(self.train)))
        if len(added) < max(self.batches.matrix.values.shape[1] // 2, 24):
            return unknown.copy()
        if self.chosen is None or not {*self.chosen} <= {*base.tolist()}:
            self._restart()
        assert self.chosen is not None
        for column in base.tolist():
            if column not in self.chosen:
                if not (self.size[:, column] > _SAFE * self._squares[0, :, column]).all():
                    return unknown.copy()
                self._choose(column)
                self.chosen.append(column)
        slope = self.gain / self.size
        before = _inner(self.test * self.residuals, self.residuals)
        loss = before - slope * (2 * self.test_gain - slope * self.test_size)
        safe = (self.size > _SAFE * self._squares[0]) & (loss > _SAFE * self.spread)
        loss[~(safe & (self._squares[0] > 1e-200))] = np.nan
        if self.batches.metric == metrics.R2:
            return np.asarray((1 - loss / self.spread).T[added])
        loss /= self.tested
        return np.asarray(-(loss if self.batches.metric == metrics.SQUARED else loss**0.5).T[added])
