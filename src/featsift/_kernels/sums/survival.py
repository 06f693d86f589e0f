"""The score and the information of Cox's model at a coefficient of zero, with Efron's ties."""

import numpy as np

from ..jit import Array, kernel, round_up
from ..simd.layout import flatten
from ..simd.vectors import convert, load, load_within, prefetch, splat, store, where

_LANES = 8


def cox_scores(
    panel: Array, centre: Array, rows: Array, risks: Array, ends: Array, events: Array, fresh: Array
) -> Array:
    """Rows: the score, the information, the events' summed second moments, and minus the
    covariance of the first two. NaN is skipped.

    That covariance arises as an event takes its row from all later risk sets. A row that is picked
    adds its distance from the mean to the score, and forgoes what it would add to the information.
    The square that it did add, at its own event, stands for that.

    `rows` run from the latest time to the earliest within each stratum, and have those relative
    `risks`. Time g ends at `ends[g]`, its last `events[g]` rows are events, and `fresh[g]` says
    that it opens a stratum.
    """
    width = panel.shape[1]
    out = np.zeros((4, round_up(width, _LANES)))
    out[0, :width] = centre
    _score(*flatten(panel), rows, risks, ends, events, fresh, out)
    return out[:, :width]


@kernel
def _score(
    flat: Array,
    step: int,
    rows: Array,
    risks: Array,
    ends: Array,
    events: Array,
    fresh: Array,
    out: Array,
) -> None:
    zero, padded = splat(0.0, _LANES), out.shape[1]
    for j in range(0, padded, _LANES):
        centre, start = load(out, j, _LANES), 0
        score = information = size = covariance = zero
        n = total = squares = forgone = forgone_total = zero
        for g in range(len(ends)):
            if fresh[g]:
                n = total = squares = forgone = forgone_total = zero
            d = tied = tied_total = tied_squares = tied_cubes = own = own_total = zero
            for i in range(start, ends[g]):
                prefetch(flat, rows[min(i + 8, len(rows) - 1)] * step + j)
                x = convert(load_within(flat, rows[i] * step + j, _LANES), np.float64)
                seen, x = where(x == x, 1.0, zero), where(x == x, x - centre, zero)
                risk, weighted = seen * risks[i], x * risks[i]
                n, total, squares = n + risk, total + weighted, squares + weighted * x
                if i >= ends[g] - events[g]:
                    d, tied, score = d + seen, tied + risk, score + x
                    tied_total, tied_squares = tied_total + weighted, tied_squares + weighted * x
                    tied_cubes += weighted * x * x
            start, gone = ends[g], zero
            for e in range(events[g]):
                share = gone / d
                weight = 1.0 / (n - share * tied)
                mean = where(gone < d, (total - share * tied_total) * weight, zero)
                second = where(gone < d, (squares - share * tied_squares) * weight, zero)
                score, information = score - mean, information + (second - mean * mean)
                if e == 0:
                    own = tied_squares + mean * (mean * tied - 2.0 * tied_total)
                    own_total = tied_cubes + mean * (mean * tied_total - 2.0 * tied_squares)
                    forgone, forgone_total = forgone + own, forgone_total + own_total
                lost = (forgone_total - share * own_total) - mean * (forgone - share * own)
                covariance += where(gone < d, lost * weight, zero)
                size, gone = size + second, gone + 1.0
        store(out, j, score)
        store(out, padded + j, information)
        store(out, 2 * padded + j, size)
        store(out, 3 * padded + j, covariance)
