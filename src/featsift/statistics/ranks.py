"""Statistics of ranks within classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.finish import centre_rank_sums, finish_auc
from .._kernels.tails.null_shapes import Sample, join
from .._linear.forms import Scale, SumForm, between_classes
from .._null import sound
from .._null.textbook import Alternative, log_normal
from ._record import ChiSquared, Measures, Standardised


def _centred_rank_sums(block: Block, outcome: Outcome) -> tuple[Array, Array]:
    """Class sizes; and class sums of the centred ranks, followed by the sum of their squares.

    Every step is exact in float64 up to 200,000 rows, so equal columns get equal results.
    """
    moments = block.rank_sums(outcome)
    centred = np.empty((len(moments.n) + 1, block.width))
    centre_rank_sums(*moments[:4], centred)
    return moments.n, centred


def _ranks_of(block: Block, outcome: Outcome, measures: Measures, columns: Array) -> Sample:
    """Some columns' ranks. Those without ties or gaps, told by their squares, share one segment."""
    n, squares = measures.n[columns], measures.details[-1][columns]
    rows = n.max()
    tied = (n != rows) | (squares != (rows**3 - rows) / 12)
    if tied.all():
        return block.sample(columns, outcome, True)
    plain = sound.sample_of_rows(np.arange(rows)[None])
    if not tied.any():
        return plain._replace(segments=np.zeros(len(columns), np.intp))
    both = join([plain, block.sample(columns[tied], outcome, True)])
    return both.take(tied.cumsum() * tied)


@dataclass(frozen=True)
class AUC(Standardised):
    """The chance that a positive row has the greater value; ties count half.

    Its test is Wilcoxon's rank-sum test, and its effect the rank-biserial correlation 2 AUC - 1.
    """

    name = "auc"
    strength_range = 0.5, 1.0
    summary = "ranks"

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        out = np.empty((6, block.width))
        sizes, centred = _centred_rank_sums(block, outcome)
        finish_auc(sizes, centred, out)
        details = out[4], out[5], centred[-1]
        return Measures(out[0], out[1], out[2], out[3], details=details, sizes=sizes)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        gap, sd, _ = measures.details
        return log_normal(gap, alternative, sd, continuity=0.5)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        classes = sound.sample_of_sizes(np.asarray(measures.sizes)[:, columns])
        ranks = _ranks_of(block, outcome, measures, columns)
        return sound.linear(ranks, classes, self.z(measures)[columns], alternative)

    def z(self, measures: Measures) -> Array:
        return np.asarray(measures.details[0] / measures.details[1])

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        columns = measures.testable()
        contrast = {(0, 0): -1 / measures.details[1][columns]}
        yield SumForm(columns, [block.ranks.scores(columns)], [contrast], Scale(self.name))


@dataclass(frozen=True)
class Kruskal(ChiSquared):
    """Kruskal and Wallis's H, corrected for ties."""

    name = "kruskal"
    outcomes = ("many classes", "two classes")
    summary = "ranks"

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        sizes, centred = _centred_rank_sums(block, outcome)
        sums, squares = centred[:-1], centred[-1]
        n, df = sizes.sum(axis=0), (sizes > 0).sum(axis=0) - 1
        h = (n - 1) * (sums**2 / np.maximum(sizes, 1)).sum(axis=0) / squares
        h[(df < 1) | (df == n - 1)] = np.nan
        return Measures(h, n, h, details=(df, sizes, squares))

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        sizes, h = measures.details[1][:, columns], measures.statistic[columns]
        ranks = _ranks_of(block, outcome, measures, columns)
        return sound.within_classes(ranks, sizes, h)

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        _, sizes, squares = measures.details
        for scale, columns in self.scales(measures):
            contrasts = between_classes(sizes[:, columns], ((measures.n - 1) / squares)[columns])
            yield SumForm(columns, [block.ranks.scores(columns)], contrasts, scale)
