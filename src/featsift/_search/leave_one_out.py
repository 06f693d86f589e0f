"""Forward least squares and ridge under leave-one-out, from one fit to all rows.

A row's held-out error is its residual over one minus its leverage (Allen's PRESS), and an added
column changes both by a term of rank one.
"""

import numpy as np

from .._kernels.jit import Array
from .._kernels.models import metrics
from .batched import Batches
from .folds import Folds

_SAFE = 1e-6
_BLOCK_CELLS = 2**17


def leaves_one_out(folds: Folds, rows: int) -> bool:
    everything = np.arange(rows)
    return all(
        len(test) == 1 and np.array_equal(np.sort(np.append(train, test)), everything)
        for train, test in folds
    )


class LeaveOneOut:
    def __init__(self, batches: Batches, alpha: float) -> None:
        self.batches, self.alpha = batches, alpha
        self.held_out = np.concatenate([test for _, test in batches.folds])

    def _centred(self, columns: Array) -> Array:
        values = self.batches.matrix.dense(columns).astype(np.float64)
        values -= values[0].copy()
        return np.asarray(values - values.mean(axis=0))

    @np.errstate(all="ignore")
    def __call__(self, base: Array, added: Array) -> Array:
        y, scores = self.batches.y, np.full((len(added), len(self.held_out)), np.nan)
        if len(base) >= len(y) - 2:
            return scores
        stacked = np.vstack([self._centred(base), np.sqrt(self.alpha) * np.eye(len(base))])
        q, r = np.linalg.qr(stacked)
        if not (np.diag(r) ** 2 > _SAFE * (stacked**2).sum(axis=0)).all():
            return scores
        q = q[: len(y)]
        residuals, room = y - y.mean() - q @ (y @ q), 1 - 1 / len(y) - (q * q).sum(axis=1)
        width = max(_BLOCK_CELLS // len(y), 1)
        for start in range(0, len(added), width):
            x = self._centred(added[start : start + width]).T
            left = x - x @ q @ q.T
            size = np.vecdot(x, left)[:, None] + self.alpha
            rooms = room - left * left / size
            errors = np.abs(residuals - left * (x @ residuals)[:, None] / size) / rooms
            errors[~((rooms > _SAFE) & (size > _SAFE * np.vecdot(x, x)[:, None]))] = np.nan
            power = 2 if self.batches.metric == metrics.SQUARED else 1
            scores[start : start + width] = -(errors[:, self.held_out] ** power)
        return scores
