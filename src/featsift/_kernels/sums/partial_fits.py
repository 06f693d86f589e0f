"""Linear models of many columns on one orthonormal basis, each without its own missing rows.

A missing row is a rank-one downdate of the basis's Gram matrix. If the basis is centred within
strata, each stratum that lacks rows takes one more, for its shifted mean.
"""

from ..jit import Array, kernel, step
from ..simd.algebra import DEPENDENT, add_multiple, factor, solve_upper

ALONG, LENGTH, TESTED, LEFT, DF, LOST, DRIFT = range(7)


@step
def _downdate(gram: Array, vector: Array, weight: float) -> None:
    for k in range(len(vector)):
        add_multiple(gram[k], -weight * vector[k], vector, k + 1)


@kernel
def partial_fits(
    sums: Array,
    squares: Array,
    starts: Array,
    gaps: Array,
    basis: Array,
    nuisance: int,
    strata: Array,
    roots: Array,
    weights: Array,
    gram: Array,
    out: Array,
) -> None:
    """The basis (rows, size) starts with `nuisance` vectors. `sums` (columns, size) holds products
    with it, and receives the coefficients of those vectors in a fit to them alone.

    Column j lacks the ascending rows ``gaps[starts[j]:starts[j + 1]]``. With strata, the rows have
    those codes and the `roots` of their weights, and the strata have `weights` in all.

    Rows of `out`: the component along the first tested vector, and that vector's length; the
    tested and the residual squares; the tested and the nuisance rank; and the share of the first
    tested vector's squares that the nuisance explains on these rows.
    """
    size = basis.shape[1]
    own, shifted = gram[size], gram[size + 2, :size]
    for j in range(len(sums)):
        complete, drift = starts[j] == starts[j + 1], 0.0
        for k in range(size):
            own[k] = sums[j, k]
        if not complete:
            for k in range(size):
                shifted[k] = 0.0
                for m in range(k + 1):
                    gram[k, m] = k == m
            lost = 0.0
            for at in range(starts[j], starts[j + 1]):
                row = gaps[at]
                _downdate(gram, basis[row], 1.0)
                if len(strata):
                    add_multiple(shifted, roots[row], basis[row], size)
                    lost += roots[row] ** 2
                    if at + 1 == starts[j + 1] or strata[gaps[at + 1]] != strata[row]:
                        left = weights[strata[row]] - lost
                        weight = 1 / left if left > 1e-9 * lost else 0.0
                        _downdate(gram, shifted, weight)
                        drift += weight * shifted[nuisance] ** 2 if nuisance < size else 0.0
                        for k in range(size):
                            shifted[k] = lost = 0.0
            for k in range(size):
                gram[k, k] *= gram[k, k] > DEPENDENT
            own[size] = squares[j]
            factor(gram, 0, size + 1, gram[size + 1])
        tested, left, rank, lost_rank = 0.0, squares[j], 0, 0
        for k in range(size):
            used, left = complete or gram[k, k] > 0, left - own[k] * own[k]
            if k >= nuisance:
                tested, rank = tested + own[k] * own[k], rank + used
            else:
                lost_rank += used
                drift += 0.0 if complete or nuisance == size else gram[nuisance, k] ** 2
        if nuisance < size:
            out[ALONG, j] = own[nuisance]
            out[LENGTH, j] = 1.0 if complete else 1 / gram[nuisance, nuisance]
        out[TESTED, j], out[LEFT, j], out[DF, j] = tested, left, rank
        out[LOST, j], out[DRIFT, j] = lost_rank, drift
        if not complete:
            solve_upper(gram, nuisance, own)
            for k in range(nuisance):
                sums[j, k] = own[k]
