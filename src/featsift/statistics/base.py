"""What every statistic is, and what it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from .._data.blocks import Block
from .._data.header import ColumnKind
from .._data.outcome import Outcome, OutcomeKind
from .._kernels.jit import Array
from .._linear.forms import QuadraticForm
from .._null.methods import ASYMPTOTIC
from .._null.permutation.stepdown import Scale
from .._null.tails import Tails
from .._null.textbook import Alternative, oriented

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
    details : object, optional
        Whatever else the statistic's own `log_pvalue` needs.
    df : ndarray, optional
        The degrees of freedom of a statistic that is about chi-squared.
    interval_low, interval_high : ndarray, optional
        95% confidence limits: of the statistic, or of a hazard ratio.
    slope, slope_stderr : ndarray, optional
        Of a numeric outcome on the column, in the user's units.
    tie_break : ndarray, optional
        Of columns with equal p-values and strengths, one with more of this ranks first.
    """

    statistic: Array
    n: Array
    strength: Array
    effect: Array | None = None
    stderr: Array | None = None
    details: Any = None
    df: Array | None = field(default=None, kw_only=True)
    interval_low: Array | None = field(default=None, kw_only=True)
    interval_high: Array | None = field(default=None, kw_only=True)
    slope: Array | None = field(default=None, kw_only=True)
    slope_stderr: Array | None = field(default=None, kw_only=True)
    tie_break: Array | None = field(default=None, kw_only=True)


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
    # What it needs of the engine, which checks that before any block is read.
    sparse: ClassVar[bool] = False  # whether it takes a `SparseBlock`
    adjusts: ClassVar[bool] = False  # whether it heeds strata and covariates
    directed: ClassVar[bool] = False  # whether swapping two classes changes more than its sign
    joint: ClassVar[bool] = False  # whether `first_pass` has to be repeated for each permutation
    global_null: ClassVar[bool] = False  # whether its p-values test only that no column matters
    ranks_only: ClassVar[bool] = False  # whether columns without ties all have one null
    strength_range: ClassVar[tuple[float, float] | None] = None  # for the axis of a figure
    block_cells: ClassVar[int] = 2**21  # more for statistics that only stream through the values

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        """Score every column of the block."""
        raise NotImplementedError

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        """The natural logarithm of the textbook p-value, or None if there is no formula."""
        return None

    def first_pass(self, each: Each, outcome: Outcome) -> "Statistic":
        """This statistic, with whatever `measure` needs to know of the other columns.

        ``each(function)`` yields ``function(block)`` for all the statistic's blocks, in a fixed
        order. It may be called several times. `function` runs on threads or Dask workers.
        """
        return self

    def prepare(self, outcome: Outcome) -> None:
        """Work on the outcome alone, and raise what it gives cause to, before any block is read."""

    def check(self, block: Block, outcome: Outcome) -> None:
        """Raise now, if that is quick, what `measure` would raise in the middle of a long run."""

    def for_categories(self) -> "Statistic":
        """The statistic that stands in for this one on categorical columns."""
        return self

    def compared(self, measures: Measures) -> Array:
        """What permutations compare: signed if the statistic is."""
        return measures.statistic if self.signed else measures.strength

    def evidence(self, measures: Measures, alternative: Alternative) -> Array:
        """The compared value, turned so that greater speaks for the alternative."""
        values = self.compared(measures)
        return oriented(values, alternative) if self.signed else values

    @property
    def reads_levels(self) -> bool:
        """Whether it takes a numeric column's values for categories."""
        return False

    @property
    def stands_alone(self) -> bool:
        """Whether it can score some columns without the others."""
        return type(self).first_pass is Statistic.first_pass

    # The rest is what the engine asks of the built-in statistics.

    @property
    def _takes_full_columns(self) -> bool:
        """Whether sparse columns are best left so, however few zeros they have."""
        return False

    def _streams(self, outcome: Outcome) -> bool:
        """Whether it reads values as they are stored, so that even a block of int8 may be large."""
        return False

    def _fits(self, kind: ColumnKind, outcome: OutcomeKind) -> bool:
        return outcome in self.outcomes and (kind == "boolean" or kind in self.columns)

    def _built_in(self, *methods: str) -> bool:
        """Whether no subclass of the user's has replaced these methods."""
        return all(getattr(type(self), name).__module__.startswith("featsift.") for name in methods)

    def _pvalues(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        alternative: Alternative,
        refined: bool,
    ) -> Tails | None:
        if (log_p := self.log_pvalue(measures, alternative)) is None:
            return None
        if refined and self._built_in("log_pvalue"):
            return self._refine(block, outcome, measures, log_p, alternative)
        return Tails.of(log_p, ASYMPTOTIC)

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        """The p-values of ``method="auto"``, from the textbook's."""
        return Tails.of(log_p, ASYMPTOTIC)

    def _for_report(self, measures: Measures) -> Measures:
        """With the fields that cost time, and that only a screening's result shows."""
        return measures

    def _scale(self, df: int) -> Scale | None:
        """Of the compared values, if those are about chi-squared."""
        return None

    def _forms(
        self, measures: Measures, listed: bool, level: float | None
    ) -> Iterator[QuadraticForm]:
        """The compared values as functions of sums, under permutations if those are `listed` and
        else under the null model's draws. With a `level`, they are equalised for maxT.
        """
        yield from ()

    def _discounts(self, measures: Measures) -> Array | None:
        """Factors up to 1 for the observed values, where the draws would understate their null."""
        return None

    def _critical_ratios(self, measures: Measures, columns: Array, level: float) -> Array | float:
        """What equalises the columns that no form covers."""
        return 1.0
