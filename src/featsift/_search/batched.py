"""Score all moves from a subset in a model's kernel."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._kernels.jit import Array
from .._kernels.models.job import Job
from .._lazy import lazy
from .._threads import Threads
from .folds import Folds
from .model_matrix import ModelMatrix
from .models import Model
from .objective import STAY, Objective, Space, Subset
from .refit import Refit

_WORTH_THREADS = 1e6  # in units of a model's effort, about a third of a nanosecond
_LONGEST_TASK = 3e8
_BLOCK_CELLS = 2**17


class Shortcut(Protocol):
    def __call__(self, base: Array, added: Array) -> Array:
        """Fold scores for adding each one of some columns to others; NaN where it cannot tell."""


@dataclass(eq=False)
class Batches:
    matrix: ModelMatrix
    y: Array  # float64 numbers or class codes
    classes: int
    folds: Folds
    metric: int
    threads: Threads

    @lazy
    def _layout(self) -> tuple[Array, Array]:
        sides = [rows for fold in self.folds for rows in fold]
        if self.classes:
            sides = [rows[self.y[rows].argsort(kind="stable")] for rows in sides]
            cuts = [self.y[rows].searchsorted(np.arange(self.classes + 1)) for rows in sides]
        else:
            cuts = [np.array([0, len(rows)]) for rows in sides]
        starts = np.cumsum([0, *map(len, sides[:-1])])
        return np.concatenate(sides), (cuts + starts[:, None]).reshape(len(self.folds), 2, -1)

    def run(
        self, model: Model, subset: Subset, moves: Array, classes: int
    ) -> tuple[Array, Array, Array]:
        """Fold scores, doubts about them, and the rank of each move's columns."""
        matrix, folds, (rows, cuts) = self.matrix, len(self.folds), self._layout
        terms = np.array(subset, np.intp)
        base = matrix.columns(terms)
        sizes = np.where(moves == STAY, 0, matrix.starts[moves + 1] - matrix.starts[moves])
        place = terms.searchsorted(moves)
        adding = np.append(terms, STAY)[place] != moves
        adding &= moves != STAY
        within = np.append(0, (matrix.starts[terms + 1] - matrix.starts[terms]).cumsum())[place]
        scores, doubts = np.empty((len(moves), folds)), np.empty((len(moves), folds), bool)
        ranks = np.empty(len(moves), np.intp)

        def work(task: tuple[slice, slice]) -> None:
            some, part = task
            ends = len(base) + (sizes[some] * adding[some]).cumsum()
            starts = np.where(adding[some], ends - sizes[some], within[some])
            values = matrix.dense(np.append(base, matrix.columns(moves[some][adding[some]])))
            shape = len(starts), len(cuts[part])
            job = Job(
                np.array(values.T, np.float64, order="C"),
                len(base),
                np.stack([starts, starts + sizes[some]], axis=1),
                *(rows, cuts[part], self.y, classes, self.metric, model.scaled, model.setting),
                *(np.empty(shape), np.zeros(shape, bool), np.zeros(len(starts), np.intp)),
            )
            model.fit(job)
            scores[some, part], doubts[some, part], ranks[some] = job.scores, job.doubts, job.ranks

        effort = model.effort(len(self.y), len(base)) * max(classes - 1, 1)
        shares = self.threads.count if effort * scores.size > _WORTH_THREADS else 1
        width = max(_BLOCK_CELLS // len(self.y), len(base), 16)
        width = int(max(min(width, _LONGEST_TASK / effort, -(-scores.size // shares)), 1))
        blocks = -(-len(moves) // width)
        depth = min(_LONGEST_TASK / effort / min(width, len(moves)), -(-folds * blocks // shares))
        depth = max(int(depth), 1)
        tasks = [
            (slice(start, start + width), slice(first, first + depth))
            for start in range(0, len(moves), width)
            for first in range(0, folds, depth)
        ]
        list(self.threads.map(work, tasks))
        return scores, doubts, ranks


def try_shortcut(
    shortcut: Shortcut | None, matrix: ModelMatrix, subset: Subset, moves: Array, folds: int
) -> Array:
    """The scores that a shortcut can give: those for adding terms of a single column."""
    scores = np.full((len(moves), folds), np.nan)
    if shortcut is not None and len(moves) > 1:
        suited = np.diff(matrix.starts) == 1
        suited[list(subset)] = False
        suited = suited[moves]
        if suited.all():
            return shortcut(matrix.columns(subset), matrix.columns(moves))
        scores[suited] = shortcut(matrix.columns(subset), matrix.columns(moves[suited]))
    return scores


class Batched(Objective):
    """A shortcut goes first, the kernel takes what it leaves, and a refit settles any doubts."""

    def __init__(
        self, model: Model, batches: Batches, shortcut: Shortcut | None, refit: Refit
    ) -> None:
        self.model, self.batches, self.shortcut, self.refit = model, batches, shortcut, refit
        self.name, self.folds = model.name, refit.folds

    def fold_scores(self, subset: Subset, moves: Array) -> Array:
        batches = self.batches
        scores = try_shortcut(self.shortcut, batches.matrix, subset, moves, self.folds)
        left = np.flatnonzero(np.isnan(scores.sum(axis=1)))
        if len(left):
            found, doubts, _ = batches.run(self.model, subset, moves[left], batches.classes)
            if (unsure := doubts.any(axis=1)).any():
                refitted = self.refit.some_scores(subset, moves[left[unsure]], doubts[unsure])
                found[doubts] = refitted[doubts[unsure]]
            scores[left] = found
        self.advance(len(moves))
        return scores

    def affordable(self, space: Space) -> int:
        """A job whose first candidates raise doubts will mostly be refits."""
        doubts = (
            self.batches.run(self.model, space.fixed, space.free[:16], self.batches.classes)[1]
            if len(space.free)
            else np.zeros(1)
        )
        return self.refit.affordable(space) if doubts.mean() > 0.25 else super().affordable(space)

    def why_undefined(self) -> str:
        return self.refit.why_undefined()
