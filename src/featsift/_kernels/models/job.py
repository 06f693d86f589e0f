"""What the model kernels share: a batch of moves from one subset, and the loading of a fold.

A kernel scores every move on every fold. A move is a range of the job's columns: within the base
it drops them, past the base it adds them, and an empty one leaves the base as it is. Where a
kernel cannot vouch that a refit would agree, it sets `needs_refit`.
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
    base: int  # how many columns the base has
    moves: Array  # (moves, 2): the start and stop of each range
    rows: Array  # each fold's training rows and then its test rows, both sorted by class
    class_starts: Array  # (folds, TRAIN or TEST, classes + 1): places in `rows`
    y: Array
    classes: int  # 0 for regression
    metric: int
    scaled: bool  # whether a StandardScaler precedes the model
    parameter: float  # the model's one parameter
    scores: Array  # (moves, folds)
    needs_refit: Array  # (moves, folds)
    ranks: Array  # (moves,): independent columns, from the linear kernel


class Fold(NamedTuple):
    """Scratch space for one fold. Values past either side's last row are zero."""

    train: Array  # (columns + 1, pitch), centred, of unit variance; the last row is all ones
    test: Array  # the same columns, treated alike
    scales: Array  # the size of that unit variance as the model sees it
    varies: Array  # 1 or 0
    active: Array  # the columns of the subset being scored
    outputs: Array  # (classes or 1, pitch): predictions, logits or probabilities


def allocate_fold(job: Job) -> Fold:
    count = len(job.columns) + 1
    shapes = [
        (count, round_up(int(size), LANES) + LANES // 2)
        for size in (job.class_starts[:, :, -1] - job.class_starts[:, :, 0]).max(axis=0)
    ]
    train, test = (aligned_empty(math.prod(s), np.float64).reshape(s) for s in shapes)
    outputs = np.zeros((max(job.classes, 1), test.shape[1]))
    return Fold(
        train=train,
        test=test,
        scales=np.ones(count),
        varies=np.ones(count),
        active=np.empty(count, np.intp),
        outputs=outputs,
    )


def max_size(job: Job) -> int:
    """The most columns that any move leaves."""
    return job.base + int((job.moves[:, 1] - np.maximum(job.moves[:, 0], job.base)).max(initial=0))


@step
def padded(size: int) -> int:
    return (size + LANES - 1) // LANES * LANES


@view
def rows_of(job: Job, f: int, side: int) -> Array:
    return job.rows[job.class_starts[f, side, 0] : job.class_starts[f, side, -1]]


@routine
def load_fold(job: Job, f: int, fold: Fold) -> None:
    """Impute, centre and scale the columns by fold f's training rows."""
    training, testing = rows_of(job, f, TRAIN), rows_of(job, f, TEST)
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
        mean, inverse, squares = total / seen, 1 / largest, 0.0
        for i in range(len(training)):
            train[i] = train[i] - mean if train[i] == train[i] else 0.0
            squares += (train[i] * inverse) ** 2
        sd = largest * math.sqrt(squares / len(training))
        fold.varies[c] = sd > len(training) * _EPS * abs(pivot + mean)  # StandardScaler's rule
        sd = sd if fold.varies[c] else 1.0
        fold.scales[c], inverse = 1.0 if job.scaled else sd, 1 / sd
        for i in range(len(training)):
            train[i] *= inverse * fold.varies[c]
        for i in range(len(testing)):
            gap = (column[np.uint64(testing[i])] - pivot - mean) * inverse
            test[i] = gap if gap == gap else 0.0


@step
def list_active(base: int, start: int, stop: int, active: Array) -> int:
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
