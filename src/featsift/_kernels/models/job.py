"""What the model kernels share: a batch of moves from one subset, and the loading of a fold.

A kernel scores every move on every fold. A move is a range of the job's columns: within the base
it drops them, past the base it adds them, and an empty one leaves the base as it is. Where a
kernel cannot vouch that a refit would agree, it raises a *doubt*.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, aligned_empty, round_up, routine, step, view
from ..simd.algebra import LANES

_EPS = float(np.finfo(np.float64).eps)
TRAIN, TEST = 0, 1


class Job(NamedTuple):
    columns: Array  # (columns, rows), the base's first; NaN stands for the training mean
    base: int
    moves: Array  # (moves, 2)
    rows: Array  # each fold's training rows and then its test rows, both sorted by class
    cuts: Array  # (folds, 2, classes + 1): where each class of either side starts in `rows`
    y: Array
    classes: int  # 0 for regression
    metric: int
    scaled: bool  # whether a StandardScaler precedes the model
    setting: float  # the model's one parameter
    scores: Array  # (moves, folds)
    doubts: Array  # (moves, folds)
    ranks: Array  # (moves,): independent columns, from the linear kernel


class Fold(NamedTuple):
    """Scratch space for one fold. Values past either side's last row are zero."""

    train: Array  # (columns + 1, pitch), centred, of unit variance; the last row is all ones
    test: Array  # the same columns, treated alike
    units: Array  # the size of that unit variance as the model sees it
    varies: Array
    active: Array  # the columns of the subset being scored
    outputs: Array  # (classes or 1, pitch): predictions, logits or probabilities


def open_fold(job: Job) -> Fold:
    count = len(job.columns) + 1
    sides = [
        (count, round_up(int(size), LANES) + LANES // 2)
        for size in (job.cuts[:, :, -1] - job.cuts[:, :, 0]).max(axis=0)
    ]
    train, test = (aligned_empty(math.prod(s), np.float64).reshape(s) for s in sides)
    outputs = np.zeros((max(job.classes, 1), test.shape[1]))
    return Fold(train, test, np.ones(count), np.ones(count), np.empty(count, np.intp), outputs)


def widest(job: Job) -> int:
    """The most columns that any move leaves."""
    return job.base + int((job.moves[:, 1] - np.maximum(job.moves[:, 0], job.base)).max(initial=0))


@step
def padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@view
def side(job: Job, f: int, which: int) -> Array:
    return job.rows[job.cuts[f, which, 0] : job.cuts[f, which, -1]]


@routine
def load_fold(job: Job, f: int, fold: Fold) -> None:
    training, testing = side(job, f, TRAIN), side(job, f, TEST)
    for c in range(len(fold.train)):
        fold.train[c, len(training) :] = 0.0
        fold.test[c, len(testing) :] = 0.0
    fold.train[-1, : len(training)] = 1.0
    fold.test[-1, : len(testing)] = 1.0
    for c in range(len(job.columns)):
        column, train, test = job.columns[c], fold.train[c], fold.test[c]
        pivot, total, seen, largest = math.nan, 0.0, 0, 0.0
        for row in training:
            pivot = column[row]
            if pivot == pivot:
                break
        for i in range(len(training)):
            gap = column[np.uint64(training[i])] - pivot
            train[i] = gap
            if gap == gap:
                total, seen, largest = total + gap, seen + 1, max(largest, abs(gap))
        mean, shrink, squares = total / seen, 1 / largest, 0.0
        for i in range(len(training)):
            train[i] = train[i] - mean if train[i] == train[i] else 0.0
            squares += (train[i] * shrink) ** 2
        sd = largest * math.sqrt(squares / len(training))
        fold.varies[c] = sd > len(training) * _EPS * abs(pivot + mean)  # StandardScaler's rule
        sd = sd if fold.varies[c] else 1.0
        fold.units[c], shrink = 1.0 if job.scaled else sd, 1 / sd
        for i in range(len(training)):
            train[i] *= shrink * fold.varies[c]
        for i in range(len(testing)):
            gap = (column[np.uint64(testing[i])] - pivot - mean) * shrink
            test[i] = gap if gap == gap else 0.0


@step
def activate(base: int, start: int, stop: int, active: Array) -> int:
    """List the columns that a move leaves, and count them."""
    size = 0
    for c in range(base):
        if not start <= c < stop:
            active[size] = c
            size += 1
    for c in range(max(start, base), stop):
        active[size] = c
        size += 1
    return size
