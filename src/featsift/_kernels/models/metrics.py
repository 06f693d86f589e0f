"""scikit-learn's usual scores, from a model's outputs on one fold's test rows."""

import math

import numpy as np

from ..jit import Array, routine, step
from ..simd.algebra import LANES, dot
from ..simd.special import exp_double
from ..simd.vectors import absolute, add_lanes, load, splat, store, where
from .job import TEST, Fold, Job, padded, rows_of

R2, SQUARED, ROOT_SQUARED, ABSOLUTE = range(4)
ACCURACY, BALANCED, F1, F1_MACRO = range(4, 8)  # of the predicted classes
ROC_AUC, AVERAGE_PRECISION = range(8, 10)  # of the order of the rows, in two classes
ROC_AUC_OVR, LOG_LOSS, BRIER = range(10, 13)  # of the probabilities
_EPS = float(np.finfo(np.float64).eps)


@routine
def softmax(logits: Array, size: int) -> None:
    """Turn (classes, pitch) logits into probabilities, in place."""
    classes, pitch = logits.shape
    for i in range(0, size, LANES):
        top, total = load(logits, i, LANES), splat(0.0, LANES)
        for k in range(1, classes):
            value = load(logits, k * pitch + i, LANES)
            top = where(value > top, value, top)
        for k in range(classes):
            value = load(logits, k * pitch + i, LANES) - top
            value = where(value < -700.0, 0.0, exp_double(value))
            store(logits, k * pitch + i, value)
            total += value
        for k in range(classes):
            store(logits, k * pitch + i, load(logits, k * pitch + i, LANES) / total)


@routine
def regression_score(job: Job, f: int, fold: Fold, intercept: float) -> float:
    """Of the predictions `intercept + fold.outputs[0]`."""
    rows, weights = padded(len(rows_of(job, f, TEST))), fold.test_weights
    total = dot(weights, fold.test[-1], rows)
    mean = dot(weights, fold.test_y, rows) / total
    losses = squares = splat(0.0, LANES)
    for at in range(0, rows, LANES):
        y, weight = load(fold.test_y, at, LANES), load(weights, at, LANES)
        error = absolute(y - intercept - load(fold.outputs, at, LANES))
        losses += weight * (error if job.metric == ABSOLUTE else error * error)
        squares += weight * (y - mean) * (y - mean)
    if job.metric == R2:
        return 1 - add_lanes(losses) / add_lanes(squares)
    loss = add_lanes(losses) / total
    return -math.sqrt(loss) if job.metric == ROOT_SQUARED else -loss


@step
def _heap_sort(values: Array, weights: Array, size: int) -> None:
    """The weights move with their values."""
    parent = size // 2
    while size > 1:
        if parent:
            parent -= 1
            value, weight = values[parent], weights[parent]
        else:
            size -= 1
            value, weight = values[size], weights[size]
            values[size], weights[size] = values[0], weights[0]
        at = parent
        while 2 * at + 1 < size:
            child = 2 * at + 1
            child += child + 1 < size and values[child + 1] > values[child]
            if not values[child] > value:
                break
            values[at], weights[at], at = values[child], weights[child], child
        values[at], weights[at] = value, weight


@routine
def _ranking_score(fold: Fold, values: Array, first: int, count: int, precision: bool) -> float:
    """The AUC or the average precision, where `count` rows from `first` on are the positives.

    Those are sorted, and each negative is tallied at the least positive that is not below it.
    """
    keys, weights, tied, below = fold.tallies[0], fold.tallies[1], fold.tallies[2], fold.tallies[3]
    for i in range(count):
        keys[i], weights[i] = values[first + i], fold.test_weights[first + i]
        tied[i] = below[i] = 0.0
    _heap_sort(keys, weights, count)
    keys[count], below[count] = math.nan, 0.0
    for other in range(len(values) - count):
        row = other + count * (other >= first)
        at, left = 0, count
        while left > 1:
            at += left // 2 * (keys[np.uint64(at + left // 2)] < values[row])
            left -= left // 2
        at += keys[at] < values[row]
        fold.tallies[2 if keys[at] == values[row] else 3, at] += fold.test_weights[row]
    positives, negatives, equals, total = 0.0, below[count], 0.0, 0.0
    for i in range(count - 1, -1, -1):
        equals += weights[i]
        if i == 0 or keys[i - 1] != keys[i]:
            positives, negatives = positives + equals, negatives + tied[i]
            share = positives / (positives + negatives) if precision else negatives - tied[i] / 2
            total, negatives, equals = total + equals * share, negatives + below[i], 0.0
    return total / positives if precision else 1 - total / (positives * negatives)


@routine
def _prediction_score(job: Job, fold: Fold, size: int) -> float:
    actual, predicted, hits = fold.tallies[0], fold.tallies[1], fold.tallies[2]
    for k in range(job.classes):
        actual[k] = predicted[k] = hits[k] = 0.0
    for i in range(size):
        best, k, weight = 0, int(fold.test_y[i]), fold.test_weights[i]
        for other in range(1, job.classes):
            best = other if fold.outputs[other, i] > fold.outputs[best, i] else best
        actual[k] += weight
        predicted[best] += weight
        hits[k] += weight * (best == k)
    total = count = 0.0
    for k in range(job.metric == F1, job.classes):
        if job.metric == ACCURACY:
            total, count = total + hits[k], count + actual[k]
        else:
            whole = actual[k] if job.metric == BALANCED else (actual[k] + predicted[k]) / 2
            total, count = total + (hits[k] / whole if whole else 0.0), count + (whole > 0)
    return total / count if count else 0.0


@routine
def class_score(job: Job, f: int, fold: Fold, logits: bool) -> float:
    """`fold.outputs` holds logits or probabilities, and is overwritten."""
    starts, classes, outputs = job.class_starts[f, TEST], job.classes, fold.outputs
    size, total = starts[-1] - starts[0], 0.0
    if job.metric <= F1_MACRO:
        return _prediction_score(job, fold, size)
    if logits and job.metric >= ROC_AUC_OVR:
        softmax(outputs, size)
    elif logits:
        for i in range(size):
            outputs[1, i] -= outputs[0, i]
    if job.metric <= ROC_AUC_OVR:
        ranked, precision = classes if classes > 2 else 1, job.metric == AVERAGE_PRECISION
        for k in range(classes - ranked, classes):
            first, count = starts[k] - starts[0], starts[k + 1] - starts[k]
            total += _ranking_score(fold, outputs[k, :size], first, count, precision)
        return total / ranked
    total_weight = dot(fold.test_weights, fold.test[-1], size)
    if job.metric == LOG_LOSS:
        for i in range(size):
            probability = min(max(outputs[int(fold.test_y[i]), i], _EPS), 1 - _EPS)
            total += fold.test_weights[i] * math.log(probability)
        return total / total_weight
    squares = splat(0.0, LANES)
    for k in range(classes):
        for at in range(0, size, LANES):
            error = load(outputs[k], at, LANES)
            error = where(load(fold.test_y, at, LANES) == np.float64(k), error - 1.0, error)
            squares += error * error * load(fold.test_weights, at, LANES)
    return -add_lanes(squares) / total_weight / (2 if classes == 2 else 1)
