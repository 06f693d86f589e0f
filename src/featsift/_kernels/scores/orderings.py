"""Average precision and Kendall's pairs, from each column's codes.

Codes number a column's distinct values in order, so a tally of them takes the place of a sort.
Column j is ``flat[j * step : j * step + rows]``, and NaN marks a missing value.
"""

import numpy as np

from ..jit import Array, kernel


@kernel
def average_precisions(
    flat: Array, step: int, order: Array, negatives: int, tally: Array, found: Array, out: Array
) -> None:
    """out (3, columns): from the greatest value down, from the least up, and the rows.

    `order` lists the negative rows first. `tally` (rows + 1) must hold zeros.
    """
    for j in range(out.shape[1]):
        codes, n, positives = flat[j * step :], 0, 0
        for i in range(len(order)):
            code = codes[np.uint64(order[i])]
            if code == code:  # the upper half of a tally counts the positive rows
                tally[np.uint64(np.int64(code))] += 1 + (np.int64(i >= negatives) << 32)
                n, positives = n + 1, positives + (i >= negatives)
        passed = distinct = size = 0
        while passed & 0xFFFFFFFF < n:  # keep the values that positive rows have, without a branch
            cell = tally[np.uint64(distinct)]
            found[0, np.uint64(size)], found[1, np.uint64(size)] = passed, cell
            tally[np.uint64(distinct)] = 0
            passed, distinct, size = passed + cell, distinct + 1, size + (cell >> 32 > 0)
        down = up = 0.0
        for at in range(size):
            before, cell = found[0, at], found[1, at]
            above, below = passed - before, before + cell
            down += (cell >> 32) * (above >> 32) / (above & 0xFFFFFFFF)
            up += (cell >> 32) * (below >> 32) / (below & 0xFFFFFFFF)
        scale = positives if distinct > 1 and 0 < positives < n else np.nan
        out[0, j], out[1, j], out[2, j] = down / scale, up / scale, n


@kernel
def count_pairs(
    flat: Array, step: int, order: Array, ties: Array, tree: Array, tally: Array, out: Array
) -> None:
    """out (8, columns): the rows; concordant less discordant pairs; and for the column, then the
    outcome, its distinct values and the sums of t(t - 1) and of t(t - 1)(t - 2) over ties.

    Rows enter a Fenwick tree of codes in the outcome's order, one group of ties at a time.
    """
    for j in range(out.shape[1]):
        codes, size, n, net = flat[j * step : j * step + len(order)], 0, 0, 0
        for code in codes:
            size = max(size, int(code) + 1) if code == code else size
        for at in range(size + 1):
            tree[at] = tally[at] = 0
        groups = pairs = triples = 0.0
        for g in range(len(ties) - 1):
            t = 0
            for i in range(ties[g], ties[g + 1]):
                code = codes[np.uint64(order[i])]
                if code == code:
                    at, less, t = int(code), 0, t + 1
                    net += tally[np.uint64(at)] - n
                    while at > 0:
                        less, at = less + tree[np.uint64(at)], at & (at - 1)
                    net += 2 * less
            for i in range(ties[g], ties[g + 1]):
                code = codes[np.uint64(order[i])]
                if code == code:
                    at = int(code) + 1
                    tally[np.uint64(at - 1)] += 1
                    while at < size:
                        tree[np.uint64(at)] += 1
                        at += at & -at
            n, groups = n + t, groups + (t > 0)
            pairs, triples = pairs + t * (t - 1.0), triples + t * (t - 1.0) * (t - 2.0)
        out[0, j], out[1, j], out[5, j], out[6, j], out[7, j] = n, net, groups, pairs, triples
        pairs = triples = 0.0
        for t in tally[:size]:
            pairs, triples = pairs + t * (t - 1.0), triples + t * (t - 1.0) * (t - 2.0)
        out[2, j], out[3, j], out[4, j] = size, pairs, triples
