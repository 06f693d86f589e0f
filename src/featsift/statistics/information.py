"""Mutual information of the levels x classes table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from .._data.binning import binned, check_bins
from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.sparse_blocks import SparseBlock
from .._kernels.jit import Array
from .._kernels.permute.information import rounding_of_g
from .._kernels.tails.cell_sums import cell_tails
from .._linear.forms import QuadraticForm, Table
from .._linear.terms import level_terms
from .._null.methods import ASYMPTOTIC, EXACT, MONTE_CARLO, RESCALED
from .._null.permutation.stepdown import Scale
from .._null.refinement import is_small
from .._null.tails import Tails, log_factorials
from .._null.textbook import Alternative, log_chi2
from .._null.ties import thresholds_of
from .base import Measures, Statistic

_DIFFERENT = 0.05  # of log p-values; G's tail is too small in all columns alike, which adds up
_WELL_FILLED = 5  # the least expected count at which Williams's correction is enough


class _Tables(NamedTuple):
    g: Array
    pieces: list[tuple[Array, Array]]  # some columns, and their counts
    levels: Block  # the columns, binned
    outcome: Outcome


@dataclass(frozen=True)
class MutualInfo(Statistic):
    """The information gain in nats. Its test is the G-test of G = 2 n times that.

    Numeric columns and outcomes are cut into bins of about equal size, and equal values always
    share a bin. Categorical columns keep their levels.

    Parameters
    ----------
    bins : int or "auto"
        "auto" takes the cube root of the rows, from 3 to 8 bins, and leaves alone up to 20 values
        if those other than the commonest occur twice each on average.

    Examples
    --------
    >>> import featsift
    >>> X = [[0.1, 0.1], [0.2, 0.3], [0.3, 0.2], [0.4, 0.4]]
    >>> featsift.score(X, [0, 0, 1, 1], MutualInfo(bins=2)).round(3)
    array([0.693, 0.   ])
    """

    bins: int | Literal["auto"] = "auto"
    name = "mutual_info"
    signed = False
    columns = ("numeric", "categorical")
    outcomes = ("two classes", "many classes", "numeric")
    sparse = True
    block_cells = 2**19
    _bins_columns: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_bins(self.bins)

    def for_categories(self) -> Statistic:
        return _OfCategories(self.bins)

    def _classes(self, outcome: Outcome) -> Outcome:
        levels = binned(Block(outcome.values[:, None], range(1)), self.bins).values[:, 0]
        used, codes = np.unique(levels, return_inverse=True)
        return Outcome(codes, tuple(range(len(used))))

    def _tables(self, block: Block, outcome: Outcome) -> Iterator[tuple[Array, Array]]:
        places = np.arange(block.width)
        parts: Iterable[tuple[Array, Block, Outcome]]
        if outcome.labels is not None:
            parts = [(places, block, outcome)]
        elif isinstance(block, SparseBlock) or (block.values == block.values).all():
            parts = [(places, block, outcome.derived(self._classes))]
        else:  # the outcome is binned on each column's own rows
            parts = (
                (columns, block.take(columns).take_rows(rows), self._classes(outcome.take(rows)))
                for columns, rows in block.patterns()
                if len(rows)
            )
        for columns, part, classes in parts:
            for tables in part.tables(classes):
                yield columns[tables.columns], tables.counts

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        g, df, n = results = np.zeros((3, block.width))
        block = binned(block, self.bins) if self._bins_columns else block
        tables = list(self._tables(block, outcome))
        for columns, counts in tables:
            results[:, columns] = _g_test(counts)
        g[df == 0] = np.nan
        gain = g / (2 * n)
        return Measures(gain, n, gain, details=_Tables(g, tables, block, outcome), df=df)

    def compared(self, measures: Measures) -> Array:
        return np.asarray(measures.details.g)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_chi2(measures.details.g, np.asarray(measures.df))

    def _scale(self, df: int) -> Scale:
        return Scale(self.name, df)

    def _forms(
        self, measures: Measures, listed: bool, level: float | None
    ) -> Iterator[QuadraticForm]:
        """A numeric outcome has other bins in a column with gaps, so that is measured again."""
        if not self._built_in("measure", "compared"):
            return
        (g, _, block, outcome), df = measures.details, np.asarray(measures.df)
        if outcome.labels is None:
            df, outcome = df * (measures.n == len(outcome.values)), outcome.derived(self._classes)
        for columns, freedom, terms, counts in level_terms(block, outcome, df) if df.any() else ():
            table = Table(outcome, counts.sum(axis=1), counts.sum(axis=0))
            lowered = thresholds_of(g[columns]) - rounding_of_g(counts)
            yield QuadraticForm(
                columns,
                terms,
                [{(0, 0): np.ones(len(columns))}],
                freedom,
                observed=np.sqrt(np.maximum(lowered, 0)),
                table=table,
            )

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        (g, pieces, *_), df = measures.details, np.asarray(measures.df)
        tails, wanted = Tails.of(log_p.copy(), ASYMPTOTIC), is_small(log_p, alternative)
        for covered, counts in pieces:
            if len(columns := covered[wanted[covered]]):
                found = _g_tails(counts[:, :, wanted[covered]], g[columns], df[columns])
                differs = np.abs(found.log_p - log_p[columns]) > _DIFFERENT
                tails.fill(
                    columns[differs], Tails(found.log_p.round(10), found.method).take(differs)
                )
        return tails


@dataclass(frozen=True)
class _OfCategories(MutualInfo):
    _bins_columns = False


def _g_test(counts: Array) -> tuple[Array, Array, Array]:
    """G, its degrees of freedom and the total of each table."""
    levels, classes = counts.sum(axis=1, dtype=float), counts.sum(axis=0, dtype=float)
    n = classes.sum(axis=0)
    margins = np.maximum(levels[:, None] * classes, 1)
    terms = counts * np.log1p(np.where(counts > 0, counts * n - margins, 0) / margins)
    # A running sum has one order whatever the block's shape, and empty levels cannot change it.
    g = 2 * terms.reshape(-1, len(n)).cumsum(axis=0)[-1] if len(counts) else np.zeros(len(n))
    lines = [np.maximum(np.count_nonzero(margin, axis=0) - 1, 0) for margin in (levels, classes)]
    return np.maximum(g, 0), lines[0] * lines[1], n


def _g_tails(counts: Array, g: Array, df: Array) -> Tails:
    """Williams's (1976) correction for well-filled tables, else the null given the margins."""
    n = counts.sum(axis=(0, 1))
    levels, classes = (np.where(m > 0, m, np.inf) for m in (counts.sum(axis=1), counts.sum(axis=0)))
    excess = (n * (1 / levels).sum(axis=0) - 1) * (n * (1 / classes).sum(axis=0) - 1) / (6 * n * df)
    tails = Tails.of(log_chi2(g / (1 + excess), df), RESCALED)
    thin = (df == 1) | (levels.min(axis=0) * classes.min(axis=0) < _WELL_FILLED * n)
    if thin.any():
        sizes = np.arange(n.max() + 1.0)
        logs = log_factorials(2 * n.max())
        log_p, exact = cell_tails(counts[:, :, thin], xlogy(sizes, sizes), logs, seed=0)
        tails.fill(thin, Tails(log_p, np.where(exact, EXACT, MONTE_CARLO)))
    return tails
