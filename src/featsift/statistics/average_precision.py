"""The area under the precision-recall curve."""

from dataclasses import dataclass

import numpy as np

from .._data.binning import codes_by_column
from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.scores.orderings import average_precisions
from .base import Measures, Statistic


@dataclass(frozen=True)
class PRAUC(Statistic):
    """Average precision when greater values predict the positive class; ties share a threshold.

    The strength is the better of that and the average precision of the negated column, and the
    effect is the first less the second. P-values come from permutations of the strength.

    Examples
    --------
    >>> import featsift
    >>> result = featsift.screen([[1, 4], [3, 3], [2, 2], [4, 1]], [0, 0, 1, 1], PRAUC())
    >>> result.statistic.round(3), result.strength.round(3)
    (array([0.833, 0.417]), array([0.833, 1.   ]))
    """

    name = "pr_auc"
    signed = False
    directed = True
    ranks_only = True
    block_cells = 2**19

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        down, up, n = out = np.empty((3, block.width))
        size = len(outcome.values) + 1
        scratch = np.zeros(size, np.int64), np.empty((2, size), np.int64)
        average_precisions(*codes_by_column(block), outcome.order, outcome.bounds[1], *scratch, out)
        return Measures(down, n, np.maximum(down, up), down - up)
