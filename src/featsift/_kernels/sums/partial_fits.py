"""Linear models of many columns on one orthonormal basis, each without its own missing rows."""

from ..jit import Array, kernel
from ..simd.algebra import DEPENDENT, factor


@kernel
def partial_fits(
    sums: Array,
    squares: Array,
    starts: Array,
    gaps: Array,
    basis: Array,
    nuisance: int,
    gram: Array,
    out: Array,
) -> None:
    """The basis (rows, size) starts with `nuisance` vectors. `sums` holds products with it.

    Column j lacks the rows ``gaps[starts[j]:starts[j + 1]]``. Rows of `out`: the component along
    the first tested vector and that vector's length; the tested and the residual squares; and
    the tested and the nuisance rank.
    """
    size = basis.shape[1]
    for j in range(len(sums)):
        complete, own = starts[j] == starts[j + 1], gram[size]
        for k in range(size):
            own[k] = sums[j, k]
        if not complete:
            for k in range(size):
                for m in range(k + 1):
                    gram[k, m] = k == m
            for row in gaps[starts[j] : starts[j + 1]]:
                for k in range(size):
                    for m in range(k + 1):
                        gram[k, m] -= basis[row, k] * basis[row, m]
            for k in range(size):
                gram[k, k] *= gram[k, k] > DEPENDENT
            own[size] = squares[j]
            factor(gram, 0, size + 1, gram[size + 1])
        tested, left, rank, lost = 0.0, squares[j], 0, 0
        for k in range(size):
            used, left = complete or gram[k, k] > 0, left - own[k] * own[k]
            if k >= nuisance:
                tested, rank = tested + own[k] * own[k], rank + used
            else:
                lost += used
        out[0, j], out[1, j] = own[nuisance], 1.0 if complete else 1 / gram[nuisance, nuisance]
        out[2, j], out[3, j], out[4, j], out[5, j] = tested, left, rank, lost
