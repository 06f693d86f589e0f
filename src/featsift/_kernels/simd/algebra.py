"""Small dense algebra for use inside kernels: inner products and Cholesky factors."""

import math

import numpy as np

from ..jit import Array, kernel, routine, step
from .vectors import add_lanes, load, splat, store

LANES = 16
DEPENDENT = 1e-11  # a column with less than this share of its squares left depends on the others


@step
def dot(a: Array, b: Array, size: int) -> float:
    total, whole = 0.0, size // LANES * LANES
    if whole:
        lanes = splat(0.0, LANES)
        for i in range(0, whole, LANES):
            lanes += load(a, i, LANES) * load(b, i, LANES)
        total = add_lanes(lanes)
    for i in range(whole, size):
        total += a[np.uint64(i)] * b[np.uint64(i)]
    return total


@step
def add_multiple(target: Array, weight: float, source: Array, size: int) -> None:
    whole = size // 4 * 4
    for i in range(0, whole, 4):
        store(target, i, load(target, i, 4) + load(source, i, 4) * weight)
    for i in range(whole, size):
        target[np.uint64(i)] += source[np.uint64(i)] * weight


@routine
def factor(matrix: Array, start: int, size: int, shares: Array) -> None:
    """Turn rows start..size of a lower triangle into those of its Cholesky factor.

    The diagonal receives reciprocals, and zero for a dependent row, which solves then skip.
    `shares` receives the share of each row's squares that the rows before it do not explain.
    """
    for i in range(start, size):
        row = matrix[i]
        for j in range(i):
            row[j] = (row[j] - dot(row, matrix[j], j)) * matrix[j, j]
        left = row[i] - dot(row, row, i)
        shares[i] = left / row[i]
        row[i] = 1 / math.sqrt(left) if shares[i] > DEPENDENT else 0.0


@routine
def delete_rows(lower: Array, size: int, start: int, stop: int, out: Array, turns: Array) -> None:
    """From `factor`'s result for a matrix, that for the matrix less rows and columns start..stop.

    Givens rotations fold each deleted column into the later ones, in O(size^2) steps.
    `turns` is scratch space, (2, size).
    """
    gap, cosines, sines = stop - start, turns[0], turns[1]
    for i in range(size - gap):
        source, row = lower[i + gap * (i >= start)], out[i]
        for j in range(min(start, i + 1)):
            row[np.uint64(j)] = source[np.uint64(j)]
        for j in range(start, i + 1):
            row[np.uint64(j)] = source[np.uint64(j + gap)]
    for deleted in range(start, stop):
        for i in range(start, size - gap):
            row, left = out[i], lower[i + gap, deleted]
            for j in range(np.uint64(start), np.uint64(i)):
                entry = row[j]
                row[j] = cosines[j] * entry + sines[j] * left
                left = cosines[j] * left - sines[j] * entry
            diagonal = 1 / row[i] if row[i] else 0.0
            squares = diagonal * diagonal + left * left
            cosines[i], sines[i] = 1.0, 0.0
            if row[i] or squares > DEPENDENT * dot(lower[i + gap], lower[i + gap], i + gap):
                row[i] = 1 / math.sqrt(squares)
                cosines[i], sines[i] = diagonal * row[i], left * row[i]


@routine
def solve_lower(lower: Array, size: int, vector: Array) -> None:
    for i in range(size):
        vector[i] = (vector[i] - dot(lower[i], vector, i)) * lower[i, i]


@routine
def solve_upper(lower: Array, size: int, vector: Array) -> None:
    for i in range(size - 1, -1, -1):
        vector[i] *= lower[i, i]
        add_multiple(vector, -vector[i], lower[i], i)


def whiten(covariances: Array) -> Array:
    """For each matrix, uncorrelated contrasts of variance one as rows, and then rows of zeros."""
    lower, contrasts = np.array(covariances, np.float64, order="C"), np.zeros(covariances.shape)
    _whiten(lower, np.empty(lower.shape[-1]), contrasts)
    return contrasts


@kernel
def _whiten(matrices: Array, shares: Array, contrasts: Array) -> None:
    size = len(shares)
    for j in range(len(matrices)):
        lower, rank, largest = matrices[j], 0, 0.0
        for k in range(size):
            largest = max(largest, lower[k, k])
        for k in range(size):  # what rounding leaves of a constant is no variance
            lower[k, k] *= lower[k, k] > 1e-20 * largest
        factor(lower, 0, size, shares)
        for k in range(size):
            if lower[k, k]:
                contrasts[j, rank, k] = 1.0
                solve_upper(lower, k + 1, contrasts[j, rank])
                rank += 1
