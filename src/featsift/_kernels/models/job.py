"""What the model kernels share: a batch of moves from one subset, and the loading of a fold.

A kernel scores every move on every fold. A move is a range of the job's columns: within the base
it drops them, past the base it adds them, and an empty one leaves the base as it is. Where a
kernel cannot vouch that a refit would agree, it sets `needs_refit`. It returns early once
`stop[0]` is true.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, aligned_empty, round_up, routine, step, view
from ..simd.algebra import LANES, dot
from ..simd.vectors import absolute, add_lanes, load, splat, store, where
from .products import FOUR, dot_four

_EPS = float(np.finfo(np.float64).eps)
TRAIN, TEST = 0, 1


class Job(NamedTuple):
    columns: Array  # (columns, rows), the base's first; NaN stands for the training mean
    base: int  # how many columns the base has
    moves: Array  # (moves, 2): the start and stop of each range
    rows: Array  # each fold's training rows and then its test rows, both sorted by class
    class_starts: Array  # (folds, TRAIN or TEST, classes + 1): places in `rows`
    y: Array
    weights: Array  # of each row; positive in the folds
    class_weights: Array  # (folds, classes): a further factor in the logistic fit alone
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
    weights: Array  # of the training rows
    test_weights: Array
    test_y: Array
    weighted: Array  # (FOUR, 1, pitch): training columns times some weights
    products: Array  # (columns + 1, FOUR): of those with the others
    tallies: Array  # (4, at least the test rows and the classes), for the metrics
    scales: Array  # the size of that unit variance as the model sees it
    varies: Array  # 1 or 0
    active: Array  # the columns of the subset being scored
    outputs: Array  # (classes or 1, pitch): predictions, logits or probabilities


def aligned_array(shape: tuple[int, ...]) -> Array:
    return aligned_empty(math.prod(shape), np.float64).reshape(shape)


def allocate_fold(job: Job) -> Fold:
    count = len(job.columns) + 1
    shapes = [
        (count, round_up(int(size), LANES) + LANES // 2)
        for size in (job.class_starts[:, :, -1] - job.class_starts[:, :, 0]).max(axis=0)
    ]
    train, test = map(aligned_array, shapes)
    outputs = np.zeros((max(job.classes, 1), test.shape[1]))
    return Fold(
        train=train,
        test=test,
        weights=np.empty(train.shape[1]),
        test_weights=np.empty(test.shape[1]),
        test_y=np.zeros(test.shape[1]),
        weighted=aligned_array((FOUR, 1, train.shape[1])),
        products=np.empty((count, FOUR)),
        tallies=np.empty((4, test.shape[1] + job.classes)),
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
def load_rows(job: Job, f: int, fold: Fold) -> None:
    """All of fold f but the job's columns."""
    training, testing = rows_of(job, f, TRAIN), rows_of(job, f, TEST)
    for c in range(len(fold.train)):
        fold.train[c, len(training) :] = 0.0
        fold.test[c, len(testing) :] = 0.0
    fold.weights[len(training) :] = 0.0
    fold.test_weights[len(testing) :] = 0.0
    for i, row in enumerate(training):
        fold.train[-1, i], fold.weights[i] = 1.0, job.weights[row]
    for i, row in enumerate(testing):
        fold.test[-1, i], fold.test_weights[i], fold.test_y[i] = 1.0, job.weights[row], job.y[row]


@routine
def load_fold(job: Job, f: int, fold: Fold) -> None:
    """Impute, centre and scale the columns by fold f's weighted training rows."""
    load_rows(job, f, fold)
    training, testing = rows_of(job, f, TRAIN), rows_of(job, f, TEST)
    rows, ones, weights = padded(len(training)), fold.train[-1], fold.weights
    total_weight = dot(weights, ones, rows)
    for c in range(len(job.columns)):
        column, train, test = job.columns[c], fold.train[c], fold.test[c]
        pivot = math.nan
        for row in training:
            pivot = column[row]
            if pivot == pivot:
                break
        for i in range(len(training)):
            train[i] = column[np.uint64(training[i])] - pivot
        total = seen = spread = squares = splat(0.0, LANES)
        for at in range(0, rows, LANES):
            gaps = load(train, at, LANES)
            present = where(gaps == gaps, load(weights, at, LANES), 0.0)
            parts = where(gaps == gaps, gaps, 0.0) * present
            total, seen, spread = total + parts, seen + present, spread + absolute(parts)
        mean = add_lanes(total) / add_lanes(seen)
        unit = add_lanes(spread) / total_weight  # in which squares neither overflow nor vanish
        for at in range(0, rows, LANES):
            gaps = load(train, at, LANES) - mean
            gaps = where(gaps == gaps, gaps, 0.0) * load(ones, at, LANES)
            store(train, at, gaps)
            gaps = gaps * (1 / unit)
            squares += gaps * gaps * load(weights, at, LANES)
        sd = unit * math.sqrt(add_lanes(squares) / total_weight)
        fold.varies[c] = sd > len(training) * _EPS * abs(pivot + mean)  # StandardScaler's rule
        sd = sd if fold.varies[c] else 1.0
        fold.scales[c], inverse = 1.0 if job.scaled else sd, 1 / sd
        for at in range(0, rows, LANES):
            store(train, at, load(train, at, LANES) * (inverse * fold.varies[c]))
        for i in range(len(testing)):
            gap = (column[np.uint64(testing[i])] - pivot - mean) * inverse
            test[i] = gap if gap == gap else 0.0


@routine
def cross_products(
    fold: Fold, active: Array, first: int, weights: Array, rows: int, out: Array
) -> None:
    """The weighted products of the active training columns: a lower triangle, from row `first`."""
    i = first
    while i < len(active):
        count = FOUR if len(active) - i >= FOUR else 1
        for s in range(count):
            column, weighted = fold.train[active[i + s]], fold.weighted[s, 0]
            for at in range(0, rows, LANES):
                store(weighted, at, load(column, at, LANES) * load(weights, at, LANES))
        if count == FOUR:
            dot_four(fold.train, active[: i + FOUR], fold.weighted, rows, np.intp(0), fold.products)
        else:
            for c in active[: i + 1]:
                fold.products[c, 0] = dot(fold.weighted[0, 0], fold.train[c], rows)
        for s in range(count):
            for j in range(i + s + 1):
                out[i + s, j] = fold.products[active[j], s]
        i += count


@routine
def combine(columns: Array, active: Array, coefficients: Array, rows: int, out: Array) -> None:
    """Each row of `out` gets a sum of the active columns. `coefficients` is (active, out), flat."""
    count, pitch = len(out), columns.shape[1]
    for k in range(count):
        output = out[k]
        for first in range(0, max(len(active), 1), 8):  # as many streams as are prefetched well
            for at in range(0, rows, LANES):
                total = load(output, at, LANES) if first else splat(0.0, LANES)
                for i in range(first, min(first + 8, len(active))):
                    values = load(columns, active[i] * pitch + at, LANES)
                    total += values * coefficients[i * count + k]
                store(output, at, total)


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
