"""Small dense algebra for use inside kernels: inner products, Cholesky factors, exponentials."""

import math
from typing import Any

import numpy as np

from ..jit import Array, routine, step
from .vectors import add_lanes, load, reinterpret, splat, store, where

LANES = 16
DEPENDENT = 1e-11  # a column with less than this share of its squares left depends on the others
_ROUNDER = 1.5 * 2**52  # adding it leaves a number's nearest integer in the lowest bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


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


@step
def decay(x: Any) -> Any:
    """exp of a float64 vector with no positive lane, to the last bit or two."""
    x = where(x < -700.0, -700.0, x)
    shifted = x * (1 / math.log(2)) + _ROUNDER
    power = shifted - _ROUNDER
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    series = rest * 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * reinterpret((reinterpret(shifted, np.int64) + 1023) << 52, np.float64)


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
def solve_lower(lower: Array, size: int, vector: Array) -> None:
    for i in range(size):
        vector[i] = (vector[i] - dot(lower[i], vector, i)) * lower[i, i]


@routine
def solve_upper(lower: Array, size: int, vector: Array) -> None:
    for i in range(size - 1, -1, -1):
        vector[i] *= lower[i, i]
        add_multiple(vector, -vector[i], lower[i], i)
