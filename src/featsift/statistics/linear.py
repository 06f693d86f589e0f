"""Statistics that are finished from sums, and so take every design, container and null model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from .._data.blocks import Block
from .._data.header import ColumnKind
from .._data.outcome import Outcome, OutcomeKind
from .._kernels.jit import Array
from .._linear.forms import QuadraticForm
from .._linear.summarise import summarise
from .._linear.sums import ExchangeableSums, Sums
from .._linear.transform import Transform
from .._null.choice import null_model, permutation_model
from .._null.model import critical_ratio
from .._null.permutation.stepdown import Scale
from .._null.refinement import refine
from .._null.tails import Tails
from .._null.textbook import Alternative, log_textbook
from .base import Measures, Statistic


@dataclass(frozen=True)
class LinearStatistic(Statistic):
    """A subclass names its `transform`, and writes `finish`. The measures' details are the sums.

    A statistic of numbers within classes also fits a categorical column and a numeric outcome,
    whose roles are then swapped.
    """

    transform: ClassVar[Transform]
    sparse = adjusts = True

    def finish(self, sums: Sums) -> Measures:
        raise NotImplementedError

    def summarise(self, block: Block, outcome: Outcome) -> Sums:
        if outcome.kind != "numeric" or self.transform.outcome != "levels":
            return summarise(block, outcome, self.transform)
        for tables in block.tables(outcome) if self.signed else ():
            if (levels := tables.counts.any(axis=1).sum(axis=0)).max() > 2:
                raise tables.coded.refuse(
                    int(levels.argmax()),
                    f"has {levels.max()} levels, but {self.name!r} compares two. "
                    "Use 'f' or 'kruskal'.",
                )
        return summarise(block, outcome, Transform("levels", self.transform.column))

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        sums = self.summarise(block, outcome)
        return replace(self.finish(sums), details=sums, df=sums.df)

    def check(self, block: Block, outcome: Outcome) -> None:
        if self.reads_levels:
            next(block.tables(outcome))
        elif self.transform.column == "values":
            block.moments(outcome)

    @property
    def reads_levels(self) -> bool:
        return self.transform.column == "levels"

    def compared(self, measures: Measures) -> Array:
        """Chi-squared, or a linear model's F times its degrees of freedom; signed if it can be."""
        if not isinstance(sums := measures.details, Sums):
            return super().compared(measures)
        value = sums.model_statistic() if sums.by_model else sums.chi2
        return np.copysign(value, sums.score) if self.signed else value

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        if not isinstance(sums := measures.details, Sums):
            return None
        residual_df = sums.residual_df if sums.by_model else None
        return log_textbook(self.compared(measures), sums.df, residual_df, alternative)

    def _fits(self, kind: ColumnKind, outcome: OutcomeKind) -> bool:
        swappable = self.transform in (Transform("values", "levels"), Transform("ranks", "levels"))
        return super()._fits(kind, outcome) or (
            swappable and kind != "numeric" and outcome == "numeric"
        )

    @property
    def _takes_full_columns(self) -> bool:
        return self.transform.column == "ranks"

    @property
    def _all_classes_at_once(self) -> bool:
        """Whether `measure` takes a `Versus`."""
        plain = not self.transform.likelihood and self.transform.column != "signed ranks"
        return plain and self.stands_alone and self._built_in("measure")

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        return refine(measures.details, log_p, alternative)

    def _for_report(self, measures: Measures) -> Measures:
        if not isinstance(sums := measures.details, Sums):
            return measures
        if "ranks" in self.transform.column:
            return replace(measures, tie_break=sums.separation())
        if sums.transform.outcome == "values" and sums.block.kind != "categorical":
            slope, stderr = sums.slopes()
            return replace(measures, slope=slope, slope_stderr=stderr)
        return measures

    def _scale(self, df: int) -> Scale:
        return Scale(self.name, df, self.signed)

    def _forms(
        self, measures: Measures, listed: bool, level: float | None
    ) -> Iterator[QuadraticForm]:
        if self._built_in("measure", "compared"):
            yield from (
                form.equalised() for form in self._sum_forms(measures.details, listed, level)
            )

    def _sum_forms(self, sums: Sums, listed: bool, level: float | None) -> Iterator[QuadraticForm]:
        model = permutation_model(sums) if listed else null_model(sums)
        return iter(()) if model is None else model.forms(sums, level)

    def _critical_ratios(self, measures: Measures, columns: Array, level: float) -> Array | float:
        if not isinstance(sums := measures.details, ExchangeableSums):
            return 1.0
        return critical_ratio(partial(self._critical, sums, columns), sums.df[columns], level)

    def _critical(self, sums: ExchangeableSums, columns: Array, z: float) -> Array:
        return sums.critical(columns, z)


def is_scan(outcome: Outcome) -> bool:
    """Whether there is one outcome, and covariates are all of its design."""
    design = outcome.design
    alone = design.strata == outcome.contrasts == 1 and design.subjects is None
    return alone and design.covariates is not None


def where_tested(statistic: Array, values: Array) -> Array:
    """The values, with NaN where there is no statistic."""
    return np.where(statistic == statistic, values, np.nan)
