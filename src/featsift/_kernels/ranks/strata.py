"""Rank the columns of a panel within strata, which are runs of rows."""

import numpy as np

from ..jit import Array, kernel, round_up
from ..simd.layout import flatten
from ..simd.vectors import convert, load_within, splat, store, where
from .columns import rank_columns

_LANES = 8
_SMALL = 64  # rows up to which comparing all pairs is quicker than a call of the sort


def rank_within(panel: Array, starts: Array) -> Array:
    """Mid-ranks from zero among the rows ``starts[s]:starts[s + 1]``; NaN stays NaN."""
    rows, width = panel.shape
    ranks = np.empty((rows, round_up(width, _LANES)), np.float32 if rows <= 2**23 else np.float64)
    _compare_pairs(*flatten(panel), starts, ranks)
    for s in np.flatnonzero(np.diff(starts) > _SMALL):
        stratum = slice(starts[s], starts[s + 1])
        ranks[stratum, :width] = rank_columns(panel[stratum])
    return ranks[:, :width]


@kernel
def _compare_pairs(flat: Array, step: int, starts: Array, ranks: Array) -> None:
    padded = ranks.shape[1]
    for s in range(len(starts) - 1):
        first, stop = starts[s], starts[s + 1]
        for j in range(0, padded if stop - first <= _SMALL else 0, _LANES):
            for i in range(first, stop):
                value, rank = load_within(flat, i * step + j, _LANES), splat(np.float32(-1), _LANES)
                for other in range(first, stop):
                    rival = load_within(flat, other * step + j, _LANES)
                    rank = where(rival < value, rank + 2, where(rival == value, rank + 1, rank))
                rank = convert(rank * 0.5, ranks.dtype)
                store(ranks, i * padded + j, where(value == value, rank, np.nan))
