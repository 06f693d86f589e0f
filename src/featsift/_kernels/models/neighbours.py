"""The `job.parameter` nearest neighbours, for a batch of moves.

A test row's squared distances over the base are shared, and a move adds or takes away its own
columns' part. Where rows of different classes tie for the last place, scikit-learn's answer
depends on its search tree, so that needs a refit.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.algebra import LANES
from ..simd.vectors import add_lanes, bits, load, lowest_bit, splat, store, where
from .job import TEST, TRAIN, Fold, Job, allocate_fold, load_fold, rows_of
from .metrics import class_score

_TIE = 1e-12  # relative to the distances that were summed


class _Scratch(NamedTuple):
    base_distances: Array
    distances: Array
    nearest: Array  # the distances of the rows that may be neighbours, and their classes
    labels: Array
    minima: Array
    votes: Array  # (moves, classes, pitch)


def fit_neighbours(job: Job, stop: Array) -> None:
    fold = allocate_fold(job)
    pitch = fold.train.shape[1] + LANES
    scratch = _Scratch(
        base_distances=np.zeros(pitch),
        distances=np.zeros(pitch),
        nearest=np.zeros(pitch),
        labels=np.zeros(pitch),
        minima=np.empty(LANES),
        votes=np.zeros((len(job.moves), *fold.outputs.shape)),
    )
    _fit(job, fold, scratch, stop)


@step
def _add_distances(
    fold: Fold, i: int, start: int, stop: int, sign: float, source: Array, rows: int, out: Array
) -> None:
    for at in range(0, rows, LANES):
        total = load(source, at, LANES)
        for c in range(start, stop):
            gap = load(fold.train[c], at, LANES) - fold.test[c, i]
            total += gap * gap * (sign * fold.scales[c] * fold.scales[c] * fold.varies[c])
        store(out, at, total)


@step
def _radius(distances: Array, rows: int, count: int, minima: Array) -> float:
    """A distance within which lie `count` rows and seldom many more: of the lanes' minima."""
    least = splat(math.inf, LANES)
    for at in range(0, rows, LANES):
        value = load(distances, at, LANES)
        least = where(value < least, value, least)
    store(minima, 0, least)
    radius, within = math.inf, splat(0.0, LANES)
    for lane in range(LANES):
        within = where(least >= minima[lane], within + 1.0, within)
    store(minima, 0, where(within >= np.float64(count), least, math.inf))
    for lane in range(LANES):
        radius = min(radius, minima[lane])
    return radius


@routine
def _vote(job: Job, training: Array, tie: float, scratch: _Scratch, votes: Array) -> bool:
    """Share out the votes, and say whether a tie leaves them open."""
    count, nearest, labels = int(job.parameter), scratch.nearest, scratch.labels
    radius = min(_radius(scratch.distances, len(training), count, scratch.minima), 1e300)
    found = 0
    for at in range(0, len(training), LANES):
        lanes = bits(load(scratch.distances, at, LANES) <= radius + tie + _TIE * radius)
        while lanes:
            row = at + lowest_bit(lanes)
            lanes &= lanes - 1
            nearest[found], labels[found] = scratch.distances[row], job.y[training[row]]
            found += 1
            if found % (4 * LANES) == 0 and found >= 2 * count:
                radius = min(radius, _select(nearest, labels, found, count))
    if found < count:
        return True
    last = _select(nearest, labels, found, count)
    tie += _TIE * last
    tie_beyond = classes_differ = False
    for i in range(found):
        if i < count:
            votes[int(labels[i])] += 1
        if abs(nearest[i] - last) <= tie:
            tie_beyond |= i >= count
            classes_differ |= labels[i] != labels[count - 1]
    return tie_beyond and classes_differ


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
def _fit(job: Job, fold: Fold, scratch: _Scratch, stop: Array) -> None:
    base_distances, distances = scratch.base_distances, scratch.distances
    for f in range(len(job.class_starts)):
        load_fold(job, f, fold)
        training, tested = rows_of(job, f, TRAIN), len(rows_of(job, f, TEST))
        rows = len(training)
        scratch.votes[:] = 0.0
        for i in range(tested):
            if stop[0]:
                return
            base_distances[:rows] = 0.0
            base_distances[rows:] = math.inf
            _add_distances(fold, i, 0, job.base, 1.0, base_distances, rows, base_distances)
            first = load(base_distances, 0, LANES)
            magnitude = add_lanes(where(first < math.inf, first, 0.0))  # of a drop's rounding
            for move in range(len(job.moves)):
                if not job.needs_refit[move, f]:
                    start, end = job.moves[move, 0], job.moves[move, 1]
                    sign, tie = (-1.0, _TIE * magnitude) if start < job.base else (1.0, 1e-24)
                    _add_distances(fold, i, start, end, sign, base_distances, rows, distances)
                    votes = scratch.votes[move, :, i]
                    job.needs_refit[move, f] = _vote(job, training, tie, scratch, votes)
        for move in range(len(job.moves)):
            for k in range(job.classes):
                for i in range(tested):
                    fold.outputs[k, i] = scratch.votes[move, k, i] / job.parameter
            job.scores[move, f] = class_score(job, f, fold, False)
