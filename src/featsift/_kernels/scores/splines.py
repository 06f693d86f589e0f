"""The natural cubic splines of one column, as orthonormal shapes from smooth to rough.

Knots lie at even quantiles of the distinct values. The splines are written as B-splines, which
stay well conditioned on skewed columns and have four non-zeros to a row. They are then turned so
that the weighted squares and the integral of f''^2 are both diagonal (Demmler and Reinsch, 1975).
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.algebra import factor, solve_lower, solve_upper

KNOTS = 10
SHAPES = KNOTS - 1  # the constant is not tested
_CLOSE = 1e-9  # of the range: nearer knots are one
_RIDGE = 1 + 1e-10  # keeps the factor whole where weights vanish


class Spline(NamedTuple):
    """Scratch space. Rows of `shapes` are the constant, the line, and ever rougher curves."""

    knots: Array
    centres: Array  # Greville's: the coefficients of the line f(x) = x
    pieces: Array  # (rows, 4): the B-splines that are not zero
    first: Array  # (rows,): the first of those, counted with a blank at either end
    root: Array  # (knots - 2, knots): its squares are the penalty
    sums: Array  # the Gram matrix with its blanks, and one more row for the response
    lower: Array
    shapes: Array  # (knots, knots), in the coordinates that `lower` whitens
    roughness: Array  # each shape's penalty
    scores: Array  # each shape's product with the response
    coefficients: Array  # with blanks
    spare: Array

    @classmethod
    def empty(cls, rows: int) -> "Spline":
        wide = KNOTS + 2
        return cls(
            np.empty(KNOTS),
            np.empty(KNOTS),
            np.empty((rows, 4)),
            np.empty(rows, np.uint8),
            np.empty((KNOTS, KNOTS)),
            np.empty((wide + 1, wide)),
            np.empty((KNOTS, KNOTS)),
            np.empty((KNOTS, KNOTS)),
            np.empty(KNOTS),
            np.empty(KNOTS),
            np.empty(wide),
            np.empty(KNOTS),
        )


@step
def _inner(a: Array, b: Array, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@routine
def _place_knots(ascending: Array, n: int, middle: float, span: float, knots: Array) -> int:
    distinct = 1
    for i in range(1, n):
        if ascending[i] != ascending[distinct - 1]:
            ascending[distinct] = ascending[i]
            distinct += 1
    wanted, k = min(KNOTS, distinct, max(n // 2, 2)), 0
    for j in range(wanted):
        at, over = divmod(j * (distinct - 1), wanted - 1)
        low = (ascending[at] / 2 - middle) / span
        high = (ascending[min(at + 1, distinct - 1)] / 2 - middle) / span
        knot = low + (high - low) * over / (wanted - 1)
        if k == 0 or knot - knots[k - 1] > _CLOSE:
            knots[k] = knot
            k += 1
        elif j == wanted - 1:
            knots[k - 1] = knot
    return k


@routine
def _penalise(spline: Spline, k: int) -> None:
    """f'' is linear between knots, so its integral is a tridiagonal form in its values there."""
    t, centres, root = spline.knots, spline.centres, spline.root
    centres[0], centres[k - 1] = t[0], t[k - 1]
    for i in range(1, k - 1):
        centres[i] = (t[i - 1] + t[i] + t[i + 1]) / 3
    below = 0.0
    for i in range(1, k - 1):
        width = t[i + 1] - t[i - 1]
        left = 2 / width / (centres[i] - centres[i - 1])
        right = 2 / width / (centres[i + 1] - centres[i])
        diagonal = math.sqrt(width / 3 - below**2)
        for j in range(k):
            bend = left * ((j == i - 1) - (j == i)) + right * ((j == i + 1) - (j == i))
            root[i - 1, j] = diagonal * bend
            if i > 1:
                root[i - 2, j] += below * bend
        below = (t[i + 1] - t[i]) / 6 / diagonal


@routine
def lay_out(column: Array, ascending: Array, n: int, spline: Spline) -> int:
    """Evaluate the B-splines on the n present rows, and return how many there are (0: constant).

    `ascending` is the sorted column, and is overwritten.
    """
    middle, span = ascending[n // 2] / 2, ascending[n - 1] / 2 - ascending[0] / 2
    if not span > 0:
        return 0
    t, pieces, row = spline.knots, spline.pieces, 0
    k = _place_knots(ascending, n, middle, span, t)
    _penalise(spline, k)
    left = (t[1] - t[0]) / (t[1] + t[min(2, k - 1)] - 2 * t[0])
    right = (t[k - 1] - t[k - 2]) / (2 * t[k - 1] - t[k - 2] - t[max(k - 3, 0)])
    for value in column:
        if value != value:
            continue
        x, j = (value / 2 - middle) / span, 0
        for i in range(1, k - 1):
            j += x >= t[i]
        l1, l2, l3 = x - t[j], x - t[max(j - 1, 0)], x - t[max(j - 2, 0)]
        r1, r2, r3 = t[j + 1] - x, t[min(j + 2, k - 1)] - x, t[min(j + 3, k - 1)] - x
        a, b, c, d = 0.0, r1 / (r1 + l1), l1 / (r1 + l1), 0.0
        if k > 2:  # de Boor's recurrence
            u, v = b / (r1 + l2), c / (r2 + l1)
            u, v, w = r1 * u / (r1 + l3), (l2 * u + r2 * v) / (r2 + l2), l1 * v / (r3 + l1)
            a, b, c, d = r1 * u, l3 * u + r2 * v, l2 * v + r3 * w, l1 * w
            # No curvature at an end puts its three control points on a line.
            if j == 0:
                a, b, c = 0.0, a + (1 - left) * b, c + left * b
            elif j == 1:
                a, b = (1 - left) * a, b + left * a
            if j == k - 2:
                b, c, d = b + right * c, d + (1 - right) * c, 0.0
            elif j == k - 3:
                c, d = c + right * d, (1 - right) * d
        pieces[row, 0], pieces[row, 1], pieces[row, 2], pieces[row, 3] = a, b, c, d
        spline.first[row] = j
        row += 1
    return k


@routine
def _orthogonalise(shapes: Array, k: int, squares: Array) -> None:
    """Jacobi's rotations of rows 2..k. They keep small lengths accurate beside huge ones."""
    for _ in range(30):
        turned = False
        for i in range(2, k):
            squares[i] = _inner(shapes[i], shapes[i], k)
        for i in range(2, k):
            for j in range(i + 1, k):
                product = _inner(shapes[i], shapes[j], k)
                if product**2 > 1e-26 * abs(squares[i] * squares[j]):
                    turned, ratio = True, (squares[j] - squares[i]) / (2 * product)
                    tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(1 + ratio**2))
                    cosine = 1 / math.sqrt(1 + tangent**2)
                    for m in range(k):
                        a, b = shapes[i, m], shapes[j, m]
                        shapes[i, m] = cosine * (a - tangent * b)
                        shapes[j, m] = cosine * (b + tangent * a)
                    squares[i] -= tangent * product
                    squares[j] += tangent * product
        if not turned:
            break
    for i in range(2, k):
        least = i
        for j in range(i + 1, k):
            least = j if squares[j] < squares[least] else least
        squares[i], squares[least] = squares[least], squares[i]
        for m in range(k):
            shapes[i, m], shapes[least, m] = shapes[least, m], shapes[i, m]


@routine
def decompose(spline: Spline, k: int, n: int, weights: Array, weighted: Array) -> None:
    """Find the shapes, their roughness and their scores. `weighted` is weights x response."""
    sums, lower, shapes, pieces = spline.sums, spline.lower, spline.shapes, spline.pieces
    for i in range(KNOTS + 3):
        for j in range(KNOTS + 2):
            sums[i, j] = 0.0
    for row in range(n):
        at, weight, response = spline.first[row], weights[row], weighted[row]
        basis = pieces[row, 0], pieces[row, 1], pieces[row, 2], pieces[row, 3]
        for i in range(4):
            sums[KNOTS + 2, at + i] += response * basis[i]
            for j in range(4):
                sums[at + i, at + j] += weight * basis[i] * basis[j]
    for i in range(k):
        shapes[0, i], shapes[1, i] = 0.0, 0.0
        for j in range(k):
            lower[i, j] = sums[i + 1, j + 1] * (_RIDGE if i == j else 1.0)
            shapes[0, i] += lower[i, j]
            shapes[1, i] += lower[i, j] * spline.centres[j]
        for j in range(2, k):
            shapes[j, i] = spline.root[j - 2, i]
    factor(lower, 0, k, spline.spare)
    for i in range(k):
        solve_lower(lower, k, shapes[i])
        spline.spare[i] = sums[KNOTS + 2, i + 1]
    solve_lower(lower, k, spline.spare)
    _orthogonalise(shapes, k, spline.roughness)
    spline.roughness[0], spline.roughness[1] = 0.0, 0.0
    for i in range(k):
        for j in range(min(i, 2)):
            overlap = _inner(shapes[i], shapes[j], k)
            for m in range(k):
                shapes[i, m] -= overlap * shapes[j, m]
        length = math.sqrt(_inner(shapes[i], shapes[i], k))
        for m in range(k):
            shapes[i, m] /= length
        spline.scores[i] = _inner(shapes[i], spline.spare, k)


@routine
def evaluate(spline: Spline, k: int, n: int, amounts: Array, out: Array) -> None:
    """The sum of these amounts of the shapes, on every row."""
    beta, pieces = spline.coefficients, spline.pieces
    for i in range(KNOTS + 2):
        beta[i] = 0.0
    for i in range(k):
        for m in range(k):
            beta[m + 1] += amounts[i] * spline.shapes[i, m]
    solve_upper(spline.lower, k, beta[1:])
    for row in range(n):
        total = 0.0
        for i in range(4):
            total += pieces[row, i] * beta[spline.first[row] + i]
        out[row] = total


def spline_shapes(columns: Array) -> tuple[Array, Array, Array]:
    """Of complete float64 columns, given as rows: the centred, orthonormal shapes (columns, SHAPES,
    rows), their roughness (columns, SHAPES), and how many each column has. The rest are zero.
    """
    count, n = columns.shape
    shapes, roughness = np.zeros((count, SHAPES, n)), np.zeros((count, SHAPES))
    sizes, columns = np.empty(count, np.intp), np.ascontiguousarray(columns)
    space = Spline.empty(n), np.ones(n), np.eye(KNOTS)
    _shapes(columns, np.sort(columns), *space, shapes, roughness, sizes)
    return shapes, roughness, sizes


@kernel
def _shapes(
    columns: Array,
    ascending: Array,
    spline: Spline,
    ones: Array,
    identity: Array,
    shapes: Array,
    roughness: Array,
    sizes: Array,
) -> None:
    n = len(ones)
    for j in range(len(columns)):
        k = lay_out(columns[j], ascending[j], n, spline)
        sizes[j] = max(k - 1, 0)
        if k:
            decompose(spline, k, n, ones, ones)
        for i in range(1, k):
            evaluate(spline, k, n, identity[i], shapes[j, i - 1])
            roughness[j, i - 1] = spline.roughness[i]
