"""What a statistic has to say about itself."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome, OutcomeKind
from .._data.reader import ColumnKind
from .._kernels.jit import Array
from .._linear.forms import Scale, SumForm
from .._null.sound import Tails
from .._null.textbook import Alternative, log_chi2, oriented

Each = Callable[[Callable[[Block], Any]], Iterator[Any]]


@dataclass
class Measures:
    """A statistic of each column of a block, NaN where the column is untestable.

    Attributes
    ----------
    statistic, n : ndarray
        The signed value, and the number of rows used.
    strength : ndarray
        The statistic's size, whatever its direction.
    effect, stderr : ndarray, optional
        A signed effect in the user's terms, and its standard error.
    details : tuple of ndarray
        Whatever else the statistic's other methods need, such as degrees of freedom.
    sizes : ndarray of shape (classes, columns), optional
    method : ndarray, optional
        How each p-value of `log_pvalue` comes about, if not by an asymptotic formula.
    interval_low, interval_high : ndarray, optional
        The statistic's 95% confidence limits.
    """

    statistic: Array
    n: Array
    strength: Array
    effect: Array | None = None
    stderr: Array | None = None
    details: tuple[Any, ...] = ()
    sizes: Array | None = None
    method: Array | None = None
    interval_low: Array | None = None
    interval_high: Array | None = None

    def testable(self) -> Array:
        """The places of the columns that have a statistic."""
        return np.flatnonzero(~np.isnan(self.statistic))

    def by_df(self) -> Iterator[tuple[int, Array]]:
        """The testable columns, grouped by the first detail: their degrees of freedom."""
        df = np.where(np.isnan(self.statistic), 0, self.details[0])
        for value in np.unique(df[df > 0]):
            yield int(value), np.flatnonzero(df == value)


@dataclass(frozen=True)
class Statistic:
    """A way to score columns against an outcome.

    A subclass sets `name` and writes `measure`; the other methods are optional. A column's
    measures must depend on that column and the outcome alone.

    Attributes
    ----------
    name : str
    columns : tuple of {"numeric", "categorical"}
    outcomes : tuple of {"two classes", "many classes", "numeric", "survival"}
    signed : bool
        Whether it has a direction, so that one-sided tests make sense.
    """

    name: ClassVar[str]
    columns: ClassVar[tuple[ColumnKind, ...]] = ("numeric",)
    outcomes: ClassVar[tuple[OutcomeKind, ...]] = ("two classes",)
    signed: ClassVar[bool] = True
    # A statistic that needs only `moments`, `rank_sums` or `tables` says which. Those can be had
    # with the roles of column and outcome swapped, or for all classes at once.
    summary: ClassVar[Literal["values", "ranks", "tables"] | None] = None
    sparse: ClassVar[bool] = False  # whether it takes a `SparseBlock` even without a summary
    adjusts: ClassVar[bool] = False  # whether it heeds the outcome's strata and covariates itself
    global_null: ClassVar[bool] = False  # whether its p-values test only that no column matters
    directed: ClassVar[bool] = False  # whether swapping two classes changes more than its sign
    joint: ClassVar[bool] = False  # whether `first_pass` has to be repeated for each relabelling
    ranks_only: ClassVar[bool] = False  # whether columns without ties all have one null
    pooled: ClassVar[bool] = True  # whether, with a summary, it takes classes to vary alike
    strength_range: ClassVar[tuple[float, float] | None] = None  # for the axis of a figure
    tolerated: ClassVar[float] = 1.3  # a sound p-value must be this many times larger to be used
    doubt_below: ClassVar[float] = 0.05
    block_cells: ClassVar[int] = 2**21  # more for statistics that only stream through the values

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        """Score every column of the block."""
        raise NotImplementedError

    def for_categories(self) -> "Statistic":
        """The statistic that stands in for this one on categorical columns."""
        return self

    def prepare(self, outcome: Outcome) -> None:
        """Work on the outcome alone, and raise what it gives cause to, before any block is read."""

    @property
    def reads_levels(self) -> bool:
        """Whether it takes a numeric column's values for categories."""
        return False

    @property
    def stands_alone(self) -> bool:
        return type(self).first_pass is Statistic.first_pass

    def first_pass(self, each: Each, outcome: Outcome) -> "Statistic":
        """This statistic, with whatever `measure` needs to know of the other columns.

        ``each(function)`` yields ``function(block)`` for all the statistic's blocks, in a fixed
        order. It may be called several times. `function` runs on threads or Dask workers.
        """
        return self

    def check(self, block: Block, outcome: Outcome) -> None:
        """Raise now, if that is quick, what `measure` would raise in the middle of a long run."""

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        """The natural logarithm of the textbook p-value, or None if there is no formula."""
        return None

    def in_doubt(self, measures: Measures, log_p: Array) -> Array:
        """Which two-sided textbook p-values are worth a check."""
        return log_p < math.log(self.doubt_below)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> Tails | None:
        """For ``method="auto"``: better p-values for those of some columns that need them."""
        return None

    def exchangeable(self, block: Block, j: int, outcome: Outcome) -> Array:
        """What is rearranged when column j is measured again under relabellings."""
        return block.column(j)

    def compared(self, measures: Measures) -> Array:
        """What permutations compare, on the scale of `scales`: signed if the statistic is."""
        return measures.statistic if self.signed else measures.strength

    def evidence(self, measures: Measures, alternative: Alternative) -> Array:
        """The compared value, turned so that greater speaks for the alternative."""
        values = self.compared(measures)
        return oriented(values, alternative) if self.signed else values

    def scales(self, measures: Measures) -> Iterator[tuple[Scale, Array]]:
        """The testable columns, grouped by the scale of their compared values."""
        yield Scale(self.name, rooted=False), measures.testable()

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        """The compared value as a function of sums, for fast permutations.

        Testable columns that no form covers are measured again under each relabelling.
        """
        yield from ()


@dataclass(frozen=True)
class Standardised(Statistic):
    """A signed statistic that is about standard normal under the null, or can be made so."""

    def z(self, measures: Measures) -> Array:
        return measures.statistic

    def compared(self, measures: Measures) -> Array:
        z = self.z(measures)
        return np.asarray(z * np.abs(z))

    def scales(self, measures: Measures) -> Iterator[tuple[Scale, Array]]:
        yield Scale(self.name), measures.testable()


@dataclass(frozen=True)
class ChiSquared(Statistic):
    """A statistic that is about chi-squared under the null. The first detail is its df."""

    signed = False

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_chi2(measures.statistic, measures.details[0])

    def scales(self, measures: Measures) -> Iterator[tuple[Scale, Array]]:
        for df, columns in measures.by_df():
            yield Scale(self.name, df, rooted=False), columns
