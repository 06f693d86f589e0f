"""Linear models of many columns on one orthonormal basis, each without its own missing rows.

A missing row is a rank-one downdate of the basis's Gram matrix. If the basis is centred within
strata, each stratum that lacks rows takes one more, for its shifted mean.
"""

import math

import numpy as np

from ..jit import Array, kernel, step
from ..simd.algebra import DEPENDENT, add_multiple, dot, factor, solve_upper
from ..simd.vectors import lane_numbers, load, multiply_add, splat, store, where
from .carriers import Gaps

RESULTS = 7
ALONG, LENGTH, TESTED, LEFT, DF, LOST, DRIFT = range(RESULTS)
_SIDE = 4  # of the squares in which a Gram matrix is summed


def partial_fits(
    sums: Array,
    squares: Array,
    gaps: Gaps,
    basis: Array,
    nuisance: int,
    strata: Array,
    sqrt_weights: Array,
    weights: Array,
) -> tuple[Array, Array]:
    """The basis is `padded_rows`, and starts with `nuisance` vectors. `sums` (columns, size) holds
    products with it, and receives the coefficients of those vectors in a fit to them alone.

    With strata, the rows have those codes and `sqrt_weights`, and the strata have `weights` in all.

    Rows of the first result: the component along the first tested vector, and that vector's length;
    the tested and the residual squares; the tested and the nuisance rank; and the share of the
    first tested vector's squares that the nuisance explains on these rows. The second holds that
    vector's coefficients in the nuisance, by column.
    """
    gram, out = np.empty((basis.shape[1] + 3, basis.shape[1] + 1)), np.zeros((RESULTS, len(sums)))
    shifts = np.zeros((len(sums), nuisance))
    _fit(sums, squares, *gaps, basis, nuisance, strata, sqrt_weights, weights, gram, out, shifts)
    return out, shifts


@step
def _downdate(gram: Array, vector: Array, weight: float) -> None:
    for k in range(len(vector)):
        add_multiple(gram[k], -weight * vector[k], vector, k + 1)


@step
def _without_rows(gram: Array, basis: Array, rows: Array) -> None:
    """The lower triangle of the identity less some rows' outer products, summed in registers."""
    pitch = basis.shape[1]
    for k in range(0, pitch, _SIDE):
        for m in range(0, k + 1, _SIDE):
            a = b = c = d = splat(0.0, _SIDE)
            for row in rows:
                line, x = load(basis, row * pitch + m, _SIDE), basis[np.uint64(row), np.uint64(k) :]
                a, b = multiply_add(line, x[0], a), multiply_add(line, x[1], b)
                c, d = multiply_add(line, x[2], c), multiply_add(line, x[3], d)
            for i, total in enumerate((a, b, c, d)):
                diagonal = where(lane_numbers(_SIDE) == k + i - m, splat(1.0, _SIDE), 0.0)
                store(gram[k + i], m, diagonal - total)


def lost_norms(gaps: Gaps, basis: Array) -> Array:
    """The Frobenius norm of what each column's gaps take from the Gram matrix of `padded_rows`."""
    norms = np.empty(len(gaps.starts) - 1)
    _lost_norms(gaps, basis, np.empty((basis.shape[1], basis.shape[1])), norms)
    return norms


@kernel
def _lost_norms(gaps: Gaps, basis: Array, gram: Array, norms: Array) -> None:
    for j in range(len(norms)):
        _without_rows(gram, basis, gaps.rows[gaps.starts[j] : gaps.starts[j + 1]])
        squares = 0.0
        for k in range(len(gram)):
            squares += (1 - gram[k, k]) ** 2 + 2 * dot(gram[k], gram[k], k)
        norms[j] = math.sqrt(squares)


@kernel
def _fit(
    sums: Array,
    squares: Array,
    starts: Array,
    gaps: Array,
    basis: Array,
    nuisance: int,
    strata: Array,
    sqrt_weights: Array,
    weights: Array,
    gram: Array,
    out: Array,
    shifts: Array,
) -> None:
    size = sums.shape[1]
    products, shifted = gram[size], gram[-1, :size]
    for j in range(len(sums)):
        complete, drift = starts[j] == starts[j + 1], 0.0
        if not complete:
            _without_rows(gram, basis, gaps[starts[j] : starts[j + 1]])
        for k in range(size):
            products[k], shifted[k] = sums[j, k], 0.0
        if not complete:
            lost = 0.0
            for at in range(starts[j], starts[j + 1] if len(strata) else 0):
                row = gaps[at]
                add_multiple(shifted, sqrt_weights[row], basis[row], size)
                lost += sqrt_weights[row] ** 2
                if at + 1 == starts[j + 1] or strata[gaps[at + 1]] != strata[row]:
                    left = weights[strata[row]] - lost
                    weight = 1 / left if left > 1e-9 * lost else 0.0
                    _downdate(gram, shifted, weight)
                    drift += weight * shifted[nuisance] ** 2 if nuisance < size else 0.0
                    for k in range(size):
                        shifted[k] = lost = 0.0
            for k in range(size):
                gram[k, k] *= gram[k, k] > DEPENDENT
            products[size] = squares[j]
            factor(gram, 0, size + 1, gram[size + 1])
        tested, left, rank, lost_rank = 0.0, squares[j], 0, 0
        for k in range(size):
            used, left = complete or gram[k, k] > 0, left - products[k] * products[k]
            if k >= nuisance:
                tested, rank = tested + products[k] * products[k], rank + used
            else:
                lost_rank += used
                drift += 0.0 if complete or nuisance == size else gram[nuisance, k] ** 2
        if nuisance < size:
            out[ALONG, j] = products[nuisance]
            out[LENGTH, j] = 1.0 if complete else 1 / gram[nuisance, nuisance]
        out[TESTED, j], out[LEFT, j], out[DF, j] = tested, left, rank
        out[LOST, j], out[DRIFT, j] = lost_rank, drift
        if not complete:
            solve_upper(gram, nuisance, products)
            for k in range(nuisance):
                sums[j, k] = products[k]
        if not complete and nuisance < size:
            for k in range(nuisance):
                shifts[j, k] = gram[nuisance, k]
            solve_upper(gram, nuisance, shifts[j])
