"""Statistics of the levels x classes table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.sparse_blocks import SparseBlock
from .._kernels.jit import Array
from .._kernels.sums.tables import pearson_chi2
from .._linear.forms import Scale, SumForm, whitening
from .._null import sound
from .._null.textbook import Alternative
from ._binning import binned, check_bins
from ._record import ChiSquared, Measures, Statistic

_TERM_CELLS = 2**21
_MOST_LEVELS = 24


@dataclass(frozen=True)
class Chi2(ChiSquared):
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
    summary = "tables"
    sparse = True
    block_cells = 2**25

    def __post_init__(self) -> None:
        if self.bins is not None:  # bins need the values, and not just their tables
            check_bins(self.bins)
            vars(self).update(summary=None, block_cells=2**19)

    @property
    def reads_levels(self) -> bool:
        return self.bins is None

    def for_categories(self) -> Statistic:
        return self if self.bins is None else replace(self, bins=None)

    def _levels(self, block: Block) -> Block:
        return block if self.bins is None else binned(block, self.bins)

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        block = self._levels(block)
        tables = [(columns, counts) for columns, counts, _, _ in block.tables(outcome)]
        if isinstance(tables[0][0], slice):
            results = pearson_chi2(tables[0][1])
        else:
            results = np.empty((5, block.width))
            for columns, counts in tables:
                results[:, columns] = pearson_chi2(counts)
        chi2, df, n, ratio, variance = results
        effect = stderr = None
        if outcome.kind == "two classes" and len(square := np.flatnonzero(df == 1)):
            effect, stderr = ratio, variance
            effect[square], stderr[square] = np.log(ratio[square]), np.sqrt(variance[square])
        return Measures(chi2, n, chi2, effect, stderr, details=(df, tables))

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        tails, places = sound.Tails.blank(len(columns)), np.full(block.width, -1)
        places[columns] = np.arange(len(columns))
        for covered, counts in measures.details[1]:
            if len(some := np.flatnonzero(places[covered] >= 0)):
                own, q = counts[:, :, some], measures.statistic[covered][some]
                tails.fill(places[covered][some], sound.table(own.sum(axis=1), own.sum(axis=0), q))
        return tails

    def check(self, block: Block, outcome: Outcome) -> None:
        self.measure(block, outcome)

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        return pearson_forms(self.name, self._levels(block), outcome, measures.details[0])


def pearson_forms(name: str, block: Block, outcome: Outcome, freedom: Array) -> Iterator[SumForm]:
    """Pearson's statistic. A 2 x 2 table's one contrast has the sign of its log odds ratio."""
    for columns, df, terms, counts in level_terms(block, outcome, freedom):
        levels, classes = counts.sum(axis=1), counts.sum(axis=0)
        n = levels.sum(axis=0)
        root_n = np.sqrt(n)
        contrasts = [
            {(k, m): -root_n * a * b for k, a in by_class.items() for m, b in by_level.items()}
            for by_class in whitening(classes)
            for by_level in whitening(levels)
        ]
        # The statistic is n * sum(count^2 / (level's size * class's size)) - n. With two classes
        # the second's counts follow from the first's, which gives one more factor of n.
        # The counts are floats, so their product cannot wrap around.
        sizes = np.maximum(levels, 1).prod(axis=0) * np.maximum(classes, 1).prod(axis=0)
        spacing = (n * n if len(classes) == 2 else n) / sizes
        yield SumForm(columns, terms, contrasts, Scale(name, df, rooted=False), spacing=spacing)


def level_terms(
    block: Block, outcome: Outcome, df: Array
) -> Iterator[tuple[Array, int, list[Array], Array]]:
    """Columns alike in levels and in a positive df: that df, their terms, and their tables.

    Term m marks the rows beyond the m-th level in use, so that its sums are cumulative.
    Columns with many levels are left out; measuring those again is cheaper.
    """
    for tables in block.tables(outcome):
        columns = np.arange(block.width)[tables.columns]
        levels = tables.counts.any(axis=1).sum(axis=0)
        wanted, own = (df[columns] > 0) & (levels <= _MOST_LEVELS), df[columns]
        kinds = np.unique(own[wanted] * (_MOST_LEVELS + 1) + levels[wanted]).astype(int)
        for freedom, count in (divmod(kind, _MOST_LEVELS + 1) for kind in kinds.tolist()):
            alike = np.flatnonzero((levels == count) & (own == freedom))
            size = max(_TERM_CELLS // (len(outcome.values) * (count - 1)), 1)
            size = len(alike) if isinstance(block, SparseBlock) else size
            for start in range(0, len(alike), size):
                some = alike[start : start + size]
                counts = tables.counts[:, :, some].astype(float)
                used = np.argsort(~counts.any(axis=1), axis=0, kind="stable")[:count]
                terms = [tables.coded.exceeds(some, limit) for limit in tables.levels[used[:-1]]]
                yield (columns[some], freedom, terms, np.take_along_axis(counts, used[:, None], 0))
