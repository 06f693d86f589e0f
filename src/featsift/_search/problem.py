"""The data of a search as the model kernels take it, and the running of those kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._kernels.interrupts import heeding, run_interruptibly
from .._kernels.jit import Array
from .._kernels.models import metrics
from .._kernels.models.job import Job
from .._kernels.sums.weighted import weighted_sums
from .._lazy import lazy
from .._threads import Threads
from .folds import Folds
from .model_matrix import ModelMatrix
from .models import Model
from .objective import STAY, Subset
from .shuffling import Order

# In units of a model's cost, which are about a third of a nanosecond.
_WORTH_THREADS = 1e6
_LONGEST_TASK = 3e8  # a tenth of a second; a longer one must watch for Ctrl-C
BLOCK_CELLS = 2**17  # candidates times rows, which stay in the second-level cache
_SUMMED_CELLS = 2**20  # of X in one task of `column_sums`
MIN_SHARE = 1e-5  # with less of its squares left, a subtraction has lost too many digits
_NEVER = np.zeros(1, bool)


class KernelScores(NamedTuple):
    scores: Array  # (moves, folds)
    needs_refit: Array  # (moves, folds): where scikit-learn's own fit might disagree
    ranks: Array  # (moves,): the independent columns that each leaves, from the linear kernel


class _Layout(NamedTuple):
    """As in `Job`."""

    rows: Array
    class_starts: Array


class _TestRows(NamedTuple):
    """Both are (folds, 1)."""

    weight: Array
    squares: Array  # of y about its mean


class _Task(NamedTuple):
    moves: slice
    folds: slice


@dataclass(frozen=True, eq=False)
class Problem:
    matrix: ModelMatrix
    y: Array  # float64: centred numbers, or class codes
    classes: int  # 0 for regression
    folds: Folds
    metric: int
    threads: Threads
    weights: Array  # of each row
    class_weights: Array  # (folds, classes)

    def run_kernel(
        self, model: Model, subset: Subset, moves: Array, orders: list[Order] | None = None
    ) -> KernelScores:
        """`orders` gives each move, which must then be an addition, another order of the rows."""
        matrix, terms = self.matrix, np.array(subset, np.intp)
        base, sizes = matrix.columns(terms), np.where(moves == STAY, 0, matrix.sizes[moves])
        place = terms.searchsorted(moves)
        adding = (np.append(terms, STAY)[place] != moves) & (moves != STAY)
        starts_in_base = np.append(0, matrix.sizes[terms].cumsum())[place]
        shape = len(moves), len(self.folds)
        result = KernelScores(np.empty(shape), np.empty(shape, bool), np.empty(len(moves), np.intp))
        cost = model.cost(len(self.y), len(base)) * max(self.classes - 1, 1)

        def work(task: _Task) -> None:
            size, added = sizes[task.moves], adding[task.moves]
            stops_past_base = len(base) + (size * added).cumsum()
            starts = np.where(added, stops_past_base - size, starts_in_base[task.moves])
            columns = np.append(base, matrix.columns(moves[task.moves][added]))
            job = self._job(
                model, columns, len(base), np.stack([starts, starts + size], axis=1), task.folds
            )
            if orders is not None:
                spans = job.moves.tolist()
                for (start, stop), order in zip(spans, orders[task.moves], strict=True):
                    job.columns[start:stop] = job.columns[start:stop].take(order(), axis=1)
            if cost * job.scores.size > _LONGEST_TASK:
                with heeding(self.threads.checkpoint):
                    run_interruptibly(model.fit, job)
            else:
                model.fit(job, _NEVER)
            result.scores[task.moves, task.folds] = job.scores
            result.needs_refit[task.moves, task.folds] = job.needs_refit
            result.ranks[task.moves] = job.ranks

        list(self.threads.map(work, self._tasks(cost, len(base), len(moves))))
        return result

    def probabilities(self, model: Model, subset: Subset) -> Array:
        """A logistic model's, (classes, rows), in the only fold's test rows, and zero elsewhere."""
        columns, layout = self.matrix.columns(subset), self._layout
        job = self._job(model, columns, len(columns), np.zeros((1, 2), np.intp), slice(1))
        rows = layout.rows[layout.class_starts[0, 1, 0] :]
        probabilities = np.zeros((self.classes, len(self.y)))
        probabilities[:, rows] = model.fit(job, _NEVER)[:, : len(rows)]
        return probabilities

    def column_sums(
        self, weights: Array, squared: bool = False, centres: Array | None = None
    ) -> Array:
        """Weighted sums of every column, measured from its centre or else its first value."""
        matrix, flat = self.matrix, weights.reshape(-1, weights.shape[-1])
        width, size = matrix.values.shape[1], max(_SUMMED_CELLS // flat.shape[1], 64)
        sums = np.empty((len(flat), width))

        def work(start: int) -> None:
            span = slice(start, start + size)
            panel = Block(matrix.dense(span), range(width)[span]).panel
            centre = panel[0] if centres is None else centres[span]
            sums[:, span] = weighted_sums(panel, centre, flat, squared)

        list(self.threads.map(work, range(0, width, size)))
        return sums.reshape(*weights.shape[:-1], width)

    def scores_of(self, losses: Array) -> Array:
        """From weighted sums of squared test errors, (folds, moves), to scores, (moves, folds).

        They are NaN where a loss is too small to have kept its digits.
        """
        test = self._test_rows
        losses = np.where(losses > MIN_SHARE * test.squares, losses, np.nan)
        if self.metric == metrics.R2:
            return np.asarray(1 - losses / test.squares).T
        losses /= test.weight
        return np.asarray(-(losses if self.metric == metrics.SQUARED else losses**0.5)).T

    @lazy
    def _test_rows(self) -> _TestRows:
        totals = np.empty((2, len(self.folds), 1))
        for f, (_, rows) in enumerate(self.folds):
            y, weights = self.y[rows], self.weights[rows]
            totals[:, f, 0] = weights.sum(), weights @ (y - weights @ y / weights.sum()) ** 2
        return _TestRows(*totals)

    def _job(self, model: Model, columns: Array, base: int, moves: Array, folds: slice) -> Job:
        class_starts = self._layout.class_starts[folds]
        return Job(
            columns=np.array(self.matrix.dense(columns).T, np.float64, order="C"),
            base=base,
            moves=moves,
            rows=self._layout.rows,
            class_starts=class_starts,
            y=self.y,
            weights=self.weights,
            class_weights=self.class_weights[folds],
            classes=self.classes,
            metric=self.metric,
            scaled=model.scaled,
            parameter=model.parameter,
            scores=np.empty((len(moves), len(class_starts))),
            needs_refit=np.zeros((len(moves), len(class_starts)), bool),
            ranks=np.zeros(len(moves), np.intp),
        )

    @lazy
    def _layout(self) -> _Layout:
        sides = [rows for fold in self.folds for rows in fold]
        if self.classes:
            sides = [rows[self.y[rows].argsort(kind="stable")] for rows in sides]
            within = [self.y[rows].searchsorted(np.arange(self.classes + 1)) for rows in sides]
        else:
            within = [np.array([0, len(rows)]) for rows in sides]
        class_starts = within + np.cumsum([0, *map(len, sides[:-1])])[:, None]
        return _Layout(np.concatenate(sides), class_starts.reshape(len(self.folds), 2, -1))

    def _tasks(self, cost: float, base: int, moves: int) -> list[_Task]:
        """Tiles of moves by folds: short ones, and at least one for each thread that repays.

        Each tile fits the base anew, at the cost of about one move for each of its columns, so none
        has fewer moves than that.
        """
        folds = len(self.folds)
        threads = self.threads.count if cost * moves * folds > _WORTH_THREADS else 1
        width = max(BLOCK_CELLS // len(self.y), 16)
        width = int(max(min(width, _LONGEST_TASK / cost, -(-moves * folds // threads)), base, 1))
        blocks = -(-moves // width)
        depth = min(_LONGEST_TASK / cost / min(width, moves), -(-folds * blocks // threads))
        depth = max(int(depth), 1)
        return [
            _Task(slice(start, start + width), slice(first, first + depth))
            for start in range(0, moves, width)
            for first in range(0, folds, depth)
        ]
