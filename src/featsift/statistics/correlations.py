"""Correlations with a numeric outcome."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.forms import Scale, SumForm
from .._null import sound
from .._null.textbook import Alternative, log_student
from ._record import Measures, Standardised
from ._weights import filled, outcome_weights, share_weights, variance_explained
from .means import centred_scores

_PERFECT = 1e-15  # times the root of the rows: what rounding leaves of a perfect fit's 1 - r^2


def _looks_normal(outcome: Outcome) -> bool:
    z = outcome.centred * np.sqrt(len(outcome.values))
    return bool(abs(z * z @ z) < 0.3 * len(z) and abs((z * z) @ (z * z) / len(z) - 3) < 0.6)


@dataclass(frozen=True)
class _Correlation(Standardised):
    outcomes = ("numeric",)

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        n, xx, xy, yy = block.rank_products(outcome) if self.ranked else block.products(outcome)
        r = xy / np.sqrt(xx * yy)
        r[~((n > 2) & (xx > 0) & (yy > 0))] = np.nan
        left = 1 - r * r
        if (perfect := left < _PERFECT * np.sqrt(n)).any():
            r[perfect], left[perfect] = np.sign(r[perfect]), 0
        details = (outcome.derived(_looks_normal),)
        return Measures(r, n, np.abs(r), r, np.sqrt(left / (n - 2)), details)

    @property
    def ranked(self) -> bool:
        return self.summary == "ranks"

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_student(measures.statistic / measures.stderr, measures.n - 2, alternative)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        z = (measures.statistic * np.sqrt(measures.n - 1))[columns]
        a = block.sample(columns, outcome, self.ranked)
        gaps = measures.n[columns] < len(outcome.values)
        b = block.outcome_sample(columns, gaps, outcome, self.ranked)
        return sound.linear(a, b, z, alternative, student=True)

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        columns = measures.testable()
        source = block.ranks if self.ranked else block
        scores, _, squares, rounding = centred_scores(source, columns, source.moments(outcome))
        weights = outcome_weights(outcome, self.ranked)
        factor, curvature = variance_explained(
            self.ranked, np.full(len(columns), scores.shape[0]), 1
        )
        contrast = {(0, 0): np.sqrt(factor / squares)}
        form = SumForm(columns, [filled(scores)], [contrast], Scale(self.name), curvature)
        form.rounding, form.weights = [rounding], weights
        shared = share_weights(scores, weights)
        yield form if shared.all() else form.take(np.flatnonzero(shared))


@dataclass(frozen=True)
class Pearson(_Correlation):
    """Pearson's r. Permutations compare its t."""

    name = "pearson"
    summary = "values"
    block_cells = 2**23

    def in_doubt(self, measures: Measures, log_p: Array) -> Array:
        """Against a normal outcome, Student's tail suits any column until far out."""
        return log_p < np.log(0.002 if measures.details[0] else 0.01)

    def check(self, block: Block, outcome: Outcome) -> None:
        block.products(outcome)

    def z(self, measures: Measures) -> Array:
        return np.asarray(measures.statistic / measures.stderr)


@dataclass(frozen=True)
class Spearman(_Correlation):
    """Spearman's rho: Pearson's r of the mid-ranks. Permutations compare rho sqrt(n - 1)."""

    name = "spearman"
    summary = "ranks"

    def z(self, measures: Measures) -> Array:
        return np.asarray(measures.statistic * np.sqrt(measures.n - 1))
