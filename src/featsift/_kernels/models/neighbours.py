"""The `job.setting` nearest neighbours, for a batch of moves.

A test row's squared distances over the base are shared, and a move adds or takes away its own
columns' part. Where rows of different classes tie for the last place, scikit-learn's answer
depends on its search tree, so that raises a doubt.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.algebra import LANES
from ..simd.vectors import add_lanes, bits, load, lowest_bit, splat, store, where
from .job import TEST, TRAIN, Fold, Job, load_fold, open_fold, side
from .metrics import class_score

_TIE = 1e-12  # relative to the distances that were summed


class _Space(NamedTuple):
    shared: Array
    distances: Array
    nearest: Array  # the distances of the rows that may be neighbours, and their classes
    labels: Array
    minima: Array
    votes: Array  # (moves, classes, pitch)


def fit_neighbours(job: Job) -> None:
    fold = open_fold(job)
    votes = np.zeros((len(job.moves), *fold.outputs.shape))
    shared, distances, nearest, labels = np.zeros((4, fold.train.shape[1] + LANES))
    _fit(job, fold, _Space(shared, distances, nearest, labels, np.empty(LANES), votes))


@step
def _measure(
    fold: Fold, i: int, start: int, stop: int, sign: float, source: Array, rows: int, to: Array
) -> None:
    for at in range(0, rows, LANES):
        total = load(source, at, LANES)
        for c in range(start, stop):
            gap = load(fold.train[c], at, LANES) - fold.test[c, i]
            total += gap * gap * (sign * fold.units[c] * fold.units[c] * fold.varies[c])
        store(to, at, total)


@step
def _bound(distances: Array, rows: int, count: int, minima: Array) -> float:
    """A distance within which lie `count` rows and seldom many more: of the lanes' minima."""
    least = splat(math.inf, LANES)
    for at in range(0, rows, LANES):
        value = load(distances, at, LANES)
        least = where(value < least, value, least)
    store(minima, 0, least)
    bound, within = math.inf, splat(0.0, LANES)
    for lane in range(LANES):
        within = where(least >= minima[lane], within + 1.0, within)
    store(minima, 0, where(within >= np.float64(count), least, math.inf))
    for lane in range(LANES):
        bound = min(bound, minima[lane])
    return bound


@routine
def _vote(job: Job, training: Array, tie: float, space: _Space, votes: Array) -> bool:
    """Share out the votes, and say whether a tie leaves them open."""
    count, nearest, labels = int(job.setting), space.nearest, space.labels
    bound = min(_bound(space.distances, len(training), count, space.minima), 1e300)
    found = 0
    for at in range(0, len(training), LANES):
        lanes = bits(load(space.distances, at, LANES) <= bound + tie + _TIE * bound)
        while lanes:
            row = at + lowest_bit(lanes)
            lanes &= lanes - 1
            nearest[found], labels[found] = space.distances[row], job.y[training[row]]
            found += 1
            if found % (4 * LANES) == 0 and found >= 2 * count:
                bound = min(bound, _select(nearest, labels, found, count))
    if found < count:
        return True
    last = _select(nearest, labels, found, count)
    tie += _TIE * last
    crowded = mixed = False
    for i in range(found):
        if i < count:
            votes[int(labels[i])] += 1
        if abs(nearest[i] - last) <= tie:
            crowded, mixed = crowded or i >= count, mixed or labels[i] != labels[count - 1]
    return crowded and mixed


@step
def _select(nearest: Array, labels: Array, found: int, count: int) -> float:
    """Move the `count` least to the front, the greatest of them last, and return that one."""
    for end in range(found - 1, count - 2, -1) if found < 2 * count else range(count):
        pick = end
        if found < 2 * count:
            for i in range(end):
                pick = i if nearest[i] > nearest[pick] else pick
        else:
            for i in range(end + 1, found):
                pick = i if nearest[i] < nearest[pick] else pick
        nearest[end], nearest[pick] = nearest[pick], nearest[end]
        labels[end], labels[pick] = labels[pick], labels[end]
    return nearest[count - 1]


@kernel
def _fit(job: Job, fold: Fold, space: _Space) -> None:
    shared = space.shared
    for f in range(len(job.cuts)):
        load_fold(job, f, fold)
        training, tested = side(job, f, TRAIN), len(side(job, f, TEST))
        rows = len(training)
        space.votes[:] = 0.0
        for i in range(tested):
            shared[:rows] = 0.0
            shared[rows:] = math.inf
            _measure(fold, i, 0, job.base, 1.0, shared, rows, shared)
            first = load(shared, 0, LANES)
            usual = add_lanes(where(first < math.inf, first, 0.0))  # sizes a drop's rounding
            for move in range(len(job.moves)):
                if not job.doubts[move, f]:
                    start, stop = job.moves[move, 0], job.moves[move, 1]
                    sign, tie = (-1.0, _TIE * usual) if start < job.base else (1.0, 1e-24)
                    _measure(fold, i, start, stop, sign, shared, rows, space.distances)
                    job.doubts[move, f] = _vote(job, training, tie, space, space.votes[move, :, i])
        for move in range(len(job.moves)):
            for k in range(job.classes):
                for i in range(tested):
                    fold.outputs[k, i] = space.votes[move, k, i] / job.setting
            job.scores[move, f] = class_score(job, f, fold.outputs, False)
