"""A statistic of numbers within classes, for a categorical column and a numeric outcome."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import Moments
from .._kernels.jit import Array
from .._kernels.tails.null_shapes import Sample
from .._linear.forms import Scale, SumForm, whitening
from .._null.sound import Tails
from .._null.textbook import Alternative
from ._record import Measures, Statistic
from ._weights import filled, outcome_weights, share_weights, variance_explained
from .tables import level_terms


class _ByLevel(Block):
    """Answers with the outcome's moments within each column's levels."""

    def __init__(self, block: Block, statistic: Statistic, rows: Array | None = None) -> None:
        self.block, self.names, self.statistic = block, block.names, statistic
        self.rows = np.empty(0) if rows is None else rows

    def moments(self, outcome: Outcome) -> Moments:
        return self._moments(outcome, ranked=False)._replace(unit=outcome.unit)

    def rank_sums(self, outcome: Outcome) -> Moments:
        return self._moments(outcome, ranked=True)

    def sample(self, columns: Array, outcome: Outcome, ranked: bool) -> Sample:
        gaps = self.rows[columns] < len(outcome.values)
        return self.block.outcome_sample(columns, gaps, outcome, ranked)

    def _moments(self, outcome: Outcome, ranked: bool) -> Moments:
        pieces = list(self.block.tables(outcome))
        moments = np.zeros((4, max(2, *(len(piece.levels) for piece in pieces)), self.width))
        for columns, _, levels, coded in pieces:
            moments[:, : len(levels), columns] = coded.outcome_moments(outcome, levels, ranked)
        if "many classes" in self.statistic.outcomes:
            return Moments(*moments)
        used = moments[1] > 0
        if (count := used.sum(axis=0)).max() > 2:
            raise self.refuse(
                int(count.argmax()),
                f"has {count.max()} levels, but {self.statistic.name!r} compares two. "
                "Use 'f' or 'kruskal'.",
            )
        return Moments(*np.take_along_axis(moments, np.argsort(~used, 0, "stable")[None, :2], 1))


@dataclass(frozen=True)
class Swapped(Statistic):
    """Of two levels, the greater is the positive one."""

    inner: Statistic
    columns = ("categorical",)
    outcomes = ("numeric",)

    def __post_init__(self) -> None:
        vars(self).update(
            name=self.inner.name, signed=self.inner.signed, summary=self.inner.summary
        )

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        return self.inner.measure(_ByLevel(block, self.inner), outcome)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        return self.inner.log_pvalue(measures, alternative)

    def in_doubt(self, measures: Measures, log_p: Array) -> Array:
        return self.inner.in_doubt(measures, log_p) | super().in_doubt(measures, log_p)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> Tails | None:
        return self.inner.sound_tails(
            _ByLevel(block, self.inner, measures.n), outcome, measures, columns, alternative
        )

    def compared(self, measures: Measures) -> Array:
        return self.inner.compared(measures)

    def scales(self, measures: Measures) -> Iterator[tuple[Scale, Array]]:
        return self.inner.scales(measures)

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        if not self.inner.pooled:  # it is then no function of R squared
            return
        df, scales, ranked = np.zeros(block.width), {}, self.inner.summary == "ranks"
        for scale, columns in self.scales(measures):
            df[columns], scales[scale.df] = scale.df, scale
        weights, rows = outcome_weights(outcome, ranked), len(outcome.values)
        for columns, freedom, terms, counts in level_terms(block, outcome, df):
            factor, curvature = variance_explained(ranked, np.full(len(columns), rows), freedom)
            contrasts = [
                {(0, m): weight * np.sqrt(factor) for m, weight in by_level.items()}
                for by_level in whitening(counts[:, 0])
            ]
            form = SumForm(columns, [*map(filled, terms)], contrasts, scales[freedom], curvature)
            form.weights, shared = weights, share_weights(terms[0], weights)
            yield form if shared.all() else form.take(np.flatnonzero(shared))
