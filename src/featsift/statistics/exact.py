"""Fisher's exact test, and the odds ratio with its exact interval."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.tails.cell_sums import cell_tails
from .._kernels.tails.hypergeometric import log_upper_tails, lower_limits
from .._linear.sums import Sums
from .._linear.tables import TableSums
from .._linear.transform import Transform
from .._null.methods import EXACT, MONTE_CARLO
from .._null.permutation.stepdown import Scale
from .._null.tails import Tails, log_factorials
from .._null.textbook import Alternative
from .base import Measures
from .linear import LinearStatistic

_TAIL, _Z = 0.025, 1.96  # of a 95% interval, and its normal deviate
_INVERTED = [1, 0, 3, 2]  # the order of cells that inverts an odds ratio


@dataclass(frozen=True)
class _Exact(LinearStatistic):
    transform = Transform("levels", "levels")
    columns = ("categorical", "numeric")
    adjusts = False
    block_cells = 2**19

    def finish(self, sums: Sums) -> Measures:
        assert isinstance(sums, TableSums)
        lines = np.empty(len(sums.n))
        for columns, counts in sums.pieces:
            levels, classes = counts.any(axis=1).sum(axis=0), counts.any(axis=0).sum(axis=0)
            lines[columns] = np.minimum(levels, classes)
        a, b, c, d = sums.four_cells.T.astype(float)
        ratio, v = a * d / (b * c), np.sqrt(sums.chi2 / (sums.n * (lines - 1)))
        error = np.where(ratio == ratio, np.sqrt(1 / a + 1 / b + 1 / c + 1 / d), np.nan)
        return Measures(np.where(ratio == ratio, ratio, v), sums.n, v, np.log(ratio), error)

    def check(self, block: Block, outcome: Outcome) -> None:
        self.measure(block, outcome)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return self._exact_tails(measures.details, alternative).log_p

    def _pvalues(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        alternative: Alternative,
        refined: bool,
    ) -> Tails | None:
        if self._built_in("log_pvalue"):
            return self._exact_tails(measures.details, alternative)
        return super()._pvalues(block, outcome, measures, alternative, refined)

    def _exact_tails(self, sums: TableSums, alternative: Alternative) -> Tails:
        tails = Tails.of(np.full(len(sums.df), np.nan), EXACT)
        logs = log_factorials(2 * sums.n.max())
        testable, cells = sums.df > 0, sums.four_cells
        if alternative == "two-sided":
            for columns, counts in sums.pieces:
                if len(tested := np.arange(len(testable))[columns][testable[columns]]):
                    tables = counts[:, :, testable[columns]]
                    tails.log_p[tested], exact = cell_tails(
                        tables, logs, logs, getattr(self, "seed", 0)
                    )
                    tails.method[tested[~exact]] = MONTE_CARLO
            return tails
        if (larger := testable & ~cells.any(axis=1)).any():
            raise sums.block.refuse(
                int(larger.argmax()),
                f"gives a table larger than 2 x 2, which has no direction, so {alternative=} "
                "cannot apply. Use 'two-sided'.",
            )
        log_upper_tails(
            cells if alternative == "greater" else cells.take(_INVERTED, axis=1), logs, tails.log_p
        )
        tails.log_p[~testable] = np.nan
        return tails

    def compared(self, measures: Measures) -> Array:
        return np.asarray(np.where(np.asarray(measures.effect) < 0, -1, 1) * measures.details.chi2)

    def _scale(self, df: int) -> Scale:
        return Scale(self.name, df)

    @property
    def _all_classes_at_once(self) -> bool:
        return False


@dataclass(frozen=True)
class Fisher(_Exact):
    """Fisher's test: the chance, given the margins, of a table no likelier than the observed one.

    For a 2 x 2 table the statistic is the sample odds ratio of the greater level in the positive
    class, and the effect its logarithm. For a larger table it is Cramer's V, which is the strength
    of every table. Larger tables are exact where that is quick, and otherwise Monte Carlo; the
    result's `method` says which. Permutations compare Pearson's statistic.

    Parameters
    ----------
    seed : int
        Of the Monte Carlo draws.

    Examples
    --------
    >>> import featsift
    >>> X = [[0], [0], [0], [1], [0], [1], [1], [1]]
    >>> result = featsift.screen(X, [0, 0, 0, 0, 1, 1, 1, 1], Fisher())
    >>> result.statistic, result.pvalue.round(4)
    (array([9.]), array([0.4857]))
    """

    seed: int = 0
    name = "fisher"
    outcomes = ("two classes", "many classes")

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"seed must be a non-negative integer, not {self.seed!r}.")


@dataclass(frozen=True)
class OddsRatio(_Exact):
    """The sample odds ratio of a column's greater level in the positive class, with Fisher's test.

    The strength is the greater of the ratio and its inverse, and the effect its logarithm. The
    result's `interval_low` and `interval_high` are the ratio's exact conditional 95% limits
    (Cornfield 1956), two-sided whatever the alternative.

    Examples
    --------
    >>> import featsift
    >>> X = [[0], [0], [0], [1], [0], [1], [1], [1]]
    >>> result = featsift.screen(X, [0, 0, 0, 0, 1, 1, 1, 1], OddsRatio())
    >>> result.statistic, result.interval_low.round(3), result.interval_high.round()
    (array([9.]), array([0.212]), array([626.]))
    """

    name = "odds_ratio"

    def finish(self, sums: Sums) -> Measures:
        assert isinstance(sums, TableSums)
        measures, df, cells = super().finish(sums), sums.df, sums.four_cells
        if df.max() > 1:
            raise sums.block.refuse(
                int(df.argmax()),
                f"has {df.max() + 1:.0f} levels, but 'odds_ratio' compares two. Use 'fisher'.",
            )
        limits = np.empty((2, len(df)))
        lower_limits(cells, _TAIL, _Z, limits[0])
        lower_limits(cells.take(_INVERTED, axis=1), _TAIL, _Z, limits[1])
        limits[:, df == 0] = np.nan
        a, b, c, d = cells.T.astype(float)
        strength = np.maximum(measures.statistic, b * c / (a * d))
        return replace(
            measures, strength=strength, interval_low=limits[0], interval_high=1 / limits[1]
        )
