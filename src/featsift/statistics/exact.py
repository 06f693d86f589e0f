"""Fisher's exact test, and the odds ratio with its exact interval."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.tables import pearson_chi2
from .._kernels.tails.cell_sums import cell_tails
from .._kernels.tails.hypergeometric import log_upper_tails, lower_limits
from .._linear.forms import Scale, SumForm
from .._null.methods import EXACT, MONTE_CARLO
from .._null.sound import log_factorials
from .._null.textbook import Alternative
from ._record import Measures, Statistic
from .tables import pearson_forms

_TAIL, _Z = 0.025, 1.96
_INVERTED = [1, 0, 3, 2]  # the order of cells that inverts an odds ratio


def _four_cells(counts: Array) -> Array:
    """A row for each table with two levels in use: the lesser's counts, then the greater's."""
    used, columns = np.asarray(counts.any(axis=1)), np.arange(counts.shape[2])
    low, high = used.argmax(axis=0), len(used) - 1 - used[::-1].argmax(axis=0)
    return np.hstack([counts[low, :, columns], counts[high, :, columns]])


@dataclass(frozen=True)
class _Exact(Statistic):
    """The details: df, tables, Pearson's statistic, the cells of 2 x 2 tables, and the block."""

    columns = ("categorical", "numeric")
    sparse = True
    block_cells = 2**19

    @property
    def reads_levels(self) -> bool:
        return True

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        chi2, df, n = results = np.empty((3, block.width))
        cells, lines = np.zeros((block.width, 4), np.intp), np.empty(block.width)
        tables = [(np.arange(block.width)[t.columns], t.counts) for t in block.tables(outcome)]
        for columns, counts in tables:
            results[:, columns], used = pearson_chi2(counts)[:3], np.asarray(counts.any(axis=1))
            lines[columns] = np.minimum(used.sum(axis=0), counts.any(axis=0).sum(axis=0))
            if outcome.kind == "two classes" and len(square := np.flatnonzero(df[columns] == 1)):
                cells[columns[square]] = _four_cells(counts[:, :, square])
        a, b, c, d = cells.T.astype(float)
        ratio, v = a * d / (b * c), np.sqrt(chi2 / (n * (lines - 1)))
        error = np.where(ratio == ratio, np.sqrt(1 / a + 1 / b + 1 / c + 1 / d), np.nan)
        details = df, tables, chi2, cells, block
        return Measures(np.where(ratio == ratio, ratio, v), n, v, np.log(ratio), error, details)

    def check(self, block: Block, outcome: Outcome) -> None:
        self.measure(block, outcome)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        """It also sets `measures.method`, which only the work on the tails settles."""
        df, tables, _, cells, block = measures.details
        log_p, logs = np.full(len(df), np.nan), log_factorials(2 * measures.n.max())
        measures.method = method = np.full(len(df), EXACT)
        if alternative == "two-sided":
            for columns, counts in tables:
                if len(some := columns[df[columns] > 0]):
                    own = counts[:, :, df[columns] > 0]
                    log_p[some], exact = cell_tails(own, logs, logs, getattr(self, "seed", 0))
                    method[some[~exact]] = MONTE_CARLO
            return log_p
        if (larger := (df > 0) & ~cells.any(axis=1)).any():
            raise block.refuse(
                int(larger.argmax()),
                f"gives a table larger than 2 x 2, which has no direction, so {alternative=} "
                "cannot apply. Use 'two-sided'.",
            )
        turned = cells if alternative == "greater" else cells.take(_INVERTED, axis=1)
        log_upper_tails(turned, logs, log_p)
        return np.where(df > 0, log_p, np.nan)

    def compared(self, measures: Measures) -> Array:
        return np.where(np.asarray(measures.effect) < 0, -1, 1) * np.asarray(measures.details[2])

    def scales(self, measures: Measures) -> Iterator[tuple[Scale, Array]]:
        for df, columns in measures.by_df():
            yield Scale(self.name, df, rooted=False), columns

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        return pearson_forms(self.name, block, outcome, measures.details[0])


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

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        measures = super().measure(block, outcome)
        df, _, _, cells, _ = measures.details
        if df.max() > 1:
            raise block.refuse(
                int(df.argmax()),
                f"has {df.max() + 1:.0f} levels, but 'odds_ratio' compares two. Use 'fisher'.",
            )
        limits = np.empty((2, block.width))
        lower_limits(cells, _TAIL, _Z, limits[0])
        lower_limits(cells.take(_INVERTED, axis=1), _TAIL, _Z, limits[1])
        limits[:, df == 0] = np.nan
        a, b, c, d = cells.T.astype(float)
        measures.strength = np.maximum(measures.statistic, b * c / (a * d))
        measures.interval_low, measures.interval_high = limits[0], 1 / limits[1]
        return measures
