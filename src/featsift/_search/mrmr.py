"""Forward selection by minimum redundancy and maximum relevance (Peng, Long and Ding 2005)."""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .discrete import TIE_DECIMALS, DiscreteData


class Added(NamedTuple):
    columns: Array  # in the order chosen
    scores: Array  # the relevance of each, less its mean redundancy at that step


def add_by_mrmr(data: DiscreteData, relevance: Array, k: int) -> Added:
    """Each step costs one pass over the remaining columns."""
    remaining = np.flatnonzero(~np.isnan(relevance))
    redundancy = np.zeros(len(relevance))
    chosen: list[int] = []
    scores = []
    for size in range(min(k, len(remaining))):
        if chosen:
            redundancy[remaining] += data.information(remaining, data.column(chosen[-1])).nats
        criterion = relevance[remaining] - redundancy[remaining] / max(size, 1)
        best = criterion.round(TIE_DECIMALS).argmax()
        chosen.append(remaining[best])
        scores.append(criterion[best])
        remaining = np.delete(remaining, best)
    return Added(np.array(chosen, np.intp), np.array(scores))
