"""Correlations with a numeric outcome. With strata or covariates they are partial ones."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.summarise import summarise
from .._linear.sums import Sums
from .._linear.transform import Transform
from .._null.refinement import refine
from .._null.tails import Tails
from .._null.textbook import Alternative, log_student
from .base import Measures
from .linear import LinearStatistic, is_scan


@dataclass(frozen=True)
class _Correlation(LinearStatistic):
    outcomes = ("numeric",)

    def finish(self, sums: Sums) -> Measures:
        total = sums.explained + sums.residual
        size = np.sqrt(sums.explained / total)
        r = np.copysign(size, sums.score)
        stderr = np.sqrt(sums.residual / total / sums.residual_df) if sums.student else None
        return Measures(r, sums.n, size, r, stderr)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        if measures.stderr is None or not isinstance(sums := measures.details, Sums):
            return super().log_pvalue(measures, alternative)
        return log_student(measures.statistic / measures.stderr, sums.residual_df, alternative)


def _as_two_classes(outcome: Outcome) -> Outcome | None:
    low, high = outcome.values.min(), outcome.values.max()
    if outcome.values.ndim > 1 or ((outcome.values > low) & (outcome.values < high)).any():
        return None
    return replace(outcome, values=(outcome.values == high).astype(np.intp), labels=(low, high))


@dataclass(frozen=True)
class Pearson(_Correlation):
    """Pearson's r. Permutations compare its t."""

    name = "pearson"
    transform = Transform("values", "values")
    block_cells = 2**24

    def _streams(self, outcome: Outcome) -> bool:
        return is_scan(outcome) and self._built_in("measure")

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        """Against an outcome of two values this is Student's t, and is judged as that."""
        sums = measures.details
        if (classes := sums.outcome.derived(_as_two_classes)) is not None:
            sums = summarise(sums.block, classes, Transform("values", "levels"))
        return refine(sums, log_p, alternative)


@dataclass(frozen=True)
class Spearman(_Correlation):
    """Spearman's rho: Pearson's r of the mid-ranks. Permutations compare rho sqrt(n - 1)."""

    name = "spearman"
    transform = Transform("ranks", "ranks")
