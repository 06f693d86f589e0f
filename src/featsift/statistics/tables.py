"""Statistics of the levels x classes table."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._data.binning import binned, check_bins
from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.sums import Sums
from .._linear.tables import TableSums
from .._linear.transform import Transform
from .base import Measures, Statistic
from .linear import LinearStatistic


@dataclass(frozen=True)
class Chi2(LinearStatistic):
    """Pearson's statistic of the levels x classes table, without Yates's correction.

    For a 2 x 2 table the effect is the log odds ratio of the greater level in the positive class.

    Parameters
    ----------
    bins : int or "auto", optional
        Cut numeric columns into bins of about equal size, as `MutualInfo` does; equal values always
        share a bin. Without it they must hold whole numbers, which are read as levels.

    Examples
    --------
    >>> import featsift
    >>> featsift.score([[0.1], [0.2], [0.3], [0.4]], [0, 0, 1, 1], Chi2(bins=2))
    array([4.])
    """

    bins: int | Literal["auto"] | None = None
    name = "chi2"
    columns = ("categorical", "numeric")
    outcomes = ("two classes", "many classes")
    transform = Transform("levels", "levels")
    signed = False
    block_cells = 2**25

    def __post_init__(self) -> None:
        if self.bins is not None:  # bins need the values, and not just their tables
            check_bins(self.bins)
            vars(self).update(block_cells=2**19)

    @property
    def reads_levels(self) -> bool:
        return self.bins is None

    def for_categories(self) -> Statistic:
        return self if self.bins is None else replace(self, bins=None)

    def summarise(self, block: Block, outcome: Outcome) -> Sums:
        return super().summarise(block if self.bins is None else binned(block, self.bins), outcome)

    def finish(self, sums: Sums) -> Measures:
        measures = Measures(sums.chi2, sums.n, sums.chi2)
        two_classes = sums.outcome.kind == "two classes"
        if isinstance(sums, TableSums) and two_classes and (sums.df == 1).any():
            measures.effect, measures.stderr = np.log(sums.odds_ratio), np.sqrt(sums.odds_variance)
        return measures

    def compared(self, measures: Measures) -> Array:
        return measures.statistic

    @property
    def _all_classes_at_once(self) -> bool:
        return self.bins is None and super()._all_classes_at_once
