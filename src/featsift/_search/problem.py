"""The data of a search as the model kernels take it, and the running of those kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .._kernels.models.job import Job
from .._lazy import lazy
from .._threads import Threads
from .folds import Folds
from .model_matrix import ModelMatrix
from .models import Model
from .objective import STAY, Subset

# In units of a model's cost, which are about a third of a nanosecond.
_WORTH_THREADS = 1e6
_LONGEST_TASK = 3e8  # a tenth of a second, so that Ctrl-C need not wait
BLOCK_CELLS = 2**17  # candidates times rows, which stay in the second-level cache


class KernelScores(NamedTuple):
    scores: Array  # (moves, folds)
    needs_refit: Array  # (moves, folds): where scikit-learn's own fit might disagree
    ranks: Array  # (moves,): the independent columns that each leaves, from the linear kernel


class _Layout(NamedTuple):
    """As in `Job`."""

    rows: Array
    class_starts: Array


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

    def run_kernel(self, model: Model, subset: Subset, moves: Array) -> KernelScores:
        matrix, layout, terms = self.matrix, self._layout, np.array(subset, np.intp)
        base, sizes = matrix.columns(terms), np.where(moves == STAY, 0, matrix.sizes[moves])
        place = terms.searchsorted(moves)
        adding = (np.append(terms, STAY)[place] != moves) & (moves != STAY)
        starts_in_base = np.append(0, matrix.sizes[terms].cumsum())[place]
        shape = len(moves), len(self.folds)
        result = KernelScores(np.empty(shape), np.empty(shape, bool), np.empty(len(moves), np.intp))

        def work(task: _Task) -> None:
            size, added = sizes[task.moves], adding[task.moves]
            stops_past_base = len(base) + (size * added).cumsum()
            starts = np.where(added, stops_past_base - size, starts_in_base[task.moves])
            values = matrix.dense(np.append(base, matrix.columns(moves[task.moves][added])))
            class_starts = layout.class_starts[task.folds]
            job = Job(
                columns=np.array(values.T, np.float64, order="C"),
                base=len(base),
                moves=np.stack([starts, starts + size], axis=1),
                rows=layout.rows,
                class_starts=class_starts,
                y=self.y,
                classes=self.classes,
                metric=self.metric,
                scaled=model.scaled,
                parameter=model.parameter,
                scores=np.empty((len(starts), len(class_starts))),
                needs_refit=np.zeros((len(starts), len(class_starts)), bool),
                ranks=np.zeros(len(starts), np.intp),
            )
            model.fit(job)
            result.scores[task.moves, task.folds] = job.scores
            result.needs_refit[task.moves, task.folds] = job.needs_refit
            result.ranks[task.moves] = job.ranks

        list(self.threads.map(work, self._tasks(model, len(base), len(moves))))
        return result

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

    def _tasks(self, model: Model, base: int, moves: int) -> list[_Task]:
        """Tiles of moves by folds: short ones, and at least one for each thread that repays."""
        folds = len(self.folds)
        cost = model.cost(len(self.y), base) * max(self.classes - 1, 1)
        threads = self.threads.count if cost * moves * folds > _WORTH_THREADS else 1
        width = max(BLOCK_CELLS // len(self.y), base, 16)
        width = int(max(min(width, _LONGEST_TASK / cost, -(-moves * folds // threads)), 1))
        blocks = -(-moves // width)
        depth = min(_LONGEST_TASK / cost / min(width, moves), -(-folds * blocks // threads))
        depth = max(int(depth), 1)
        return [
            _Task(slice(start, start + width), slice(first, first + depth))
            for start in range(0, moves, width)
            for first in range(0, folds, depth)
        ]
