"""From moments within classes to statistics, in one call where NumPy would need dozens.

Each takes the pivots, counts, sums and sums of squares, shaped (classes, columns).
"""

import math

from ..jit import Array, kernel


@kernel
def find_extremes(pivot: Array, total: Array, squares: Array, columns: Array) -> int:
    """List the columns whose squares may have overflowed or underflowed, and count them."""
    found = 0
    for j in range(len(columns)):
        size = spread = 0.0
        for k in range(len(pivot)):
            size, spread = size + abs(pivot[k, j]) + abs(total[k, j]), spread + squares[k, j]
        columns[found] = j
        found += not (size + spread < 1e140 and (size > 1e-70 or spread > 1e-140))
    return found


@kernel
def compare_means(
    pivot: Array, n: Array, total: Array, squares: Array, pooled: bool, out: Array
) -> None:
    """Rows of `out`: t, n, abs(t), the difference of means, its standard error, the df, and
    the ratio of the greater variance to the lesser.
    """
    for j in range(out.shape[1]):
        n0, n1 = n[0, j], n[1, j]
        mean0, mean1 = total[0, j] / n0, total[1, j] / n1
        within0 = max(squares[0, j] - total[0, j] * mean0, 0.0)
        within1 = max(squares[1, j] - total[1, j] * mean1, 0.0)
        if pooled:
            df = n0 + n1 - 2
            variance = (within0 + within1) * (n0 + n1) / (df * n0 * n1)
        else:
            part0, part1 = within0 / (n0 * (n0 - 1)), within1 / (n1 * (n1 - 1))
            variance = part0 + part1
            share = part0 / variance
            rest = 1 - share
            df = (n0 - 1) * (n1 - 1) / (share * share * (n1 - 1) + rest * rest * (n0 - 1))
        gap, stderr = (pivot[1, j] - pivot[0, j]) + (mean1 - mean0), math.sqrt(variance)
        t, ratio = gap / stderr, within0 * (n1 - 1) / (within1 * (n0 - 1))
        out[6, j] = max(ratio, 1 / ratio) if min(n0, n1) > 1 else math.inf
        out[0, j], out[1, j], out[2, j], out[5, j] = t, n0 + n1, abs(t), df
        out[3, j], out[4, j] = (gap, stderr) if t == t else (t, t)


@kernel
def split_variance(pivot: Array, n: Array, total: Array, squares: Array, out: Array) -> None:
    """Rows of `out`: a value of the column, the mean's distance from it, the squares between and
    within classes, the rows, and the classes that have any.
    """
    for j in range(out.shape[1]):
        origin = rows = classes = whole = between = within = 0.0
        for k in range(len(n)):
            if n[k, j] > 0:
                origin = origin if rows else pivot[k, j]
                rows, classes = rows + n[k, j], classes + 1
                whole += (pivot[k, j] - origin) * n[k, j] + total[k, j]
        mean = whole / rows
        for k in range(len(n)):
            if n[k, j] > 0:
                own = total[k, j] / n[k, j]
                between += n[k, j] * (pivot[k, j] - origin + own - mean) ** 2
                within += max(squares[k, j] - total[k, j] * own, 0.0)
        out[0, j], out[1, j], out[2, j] = origin, mean, between
        out[3, j], out[4, j], out[5, j] = within, rows, classes


@kernel
def centre_rank_sums(pivot: Array, n: Array, total: Array, squares: Array, out: Array) -> None:
    """Rows of `out`: each class's sum of centred ranks, and last the sum of their squares."""
    for j in range(out.shape[1]):
        rows = whole = spread = 0.0
        for k in range(len(n)):
            rows, whole = rows + n[k, j], whole + total[k, j] + n[k, j] * pivot[k, j]
        for k in range(len(n)):
            offset = pivot[k, j] - whole / rows
            out[k, j] = total[k, j] + n[k, j] * offset
            spread += squares[k, j] + offset * (total[k, j] + out[k, j])
        out[len(n), j] = spread


@kernel
def finish_auc(n: Array, centred: Array, out: Array) -> None:
    """Rows of `out`: the AUC, n, its strength, 2 AUC - 1, U less its mean, and U's deviation."""
    for j in range(out.shape[1]):
        rows, pairs = n[0, j] + n[1, j], n[0, j] * n[1, j]
        sd = math.sqrt(pairs * centred[2, j] / (rows * (rows - 1)))
        gap, half = centred[1, j] if sd > 0 else math.nan, pairs / 2
        out[0, j], out[1, j], out[2, j] = (half + gap) / pairs, rows, (half + abs(gap)) / pairs
        out[3, j], out[4, j], out[5, j] = gap / half, gap, sd


@kernel
def sum_others(values: Array, out: Array) -> None:
    """Each row of `out` is the sum of all other rows of `values`. Nothing is subtracted."""
    for j in range(values.shape[1]):
        total = 0.0
        for k in range(len(values)):
            out[k, j], total = total, total + values[k, j]
        total = 0.0
        for k in range(len(values) - 1, -1, -1):
            out[k, j], total = out[k, j] + total, total + values[k, j]
