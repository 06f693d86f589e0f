"""Everything that a screening does to one block of columns."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from .._data.blocks import Block
from .._data.header import ColumnKind
from .._data.outcome import Outcome, Versus
from .._data.summaries import PIVOT, TOTAL, of_others
from .._kernels.jit import Array
from .._null.methods import NONE
from .._null.permutation.stepdown import Thresholds
from .._null.tails import Tails
from .._null.textbook import Alternative
from ..statistics import Measures, Statistic
from ..statistics.linear import where_tested
from .collectors import Job, Summary
from .counter import Counter, Permuting
from .executor import Worker

_REPORTED = (
    "statistic",
    "strength",
    "n",
    "effect",
    "stderr",
    "interval_low",
    "interval_high",
    "slope",
    "slope_stderr",
)


@dataclass(frozen=True)
class ScreeningJob(Job):
    """With subjects, statistics come from the means of all rows. Permutations take the balanced
    means, and a default p-value must hold for both.
    """

    outcome: Outcome
    alternative: Alternative
    refined: bool  # whether p-values are those of method="auto"
    permuting: Permuting | None = None
    # For the balanced means: the statistics whose first pass has been repeated on those.
    refitted: dict[ColumnKind, Statistic] = field(default_factory=dict)

    @property
    def results(self) -> tuple[int, ...]:  # type: ignore[override]
        return (self.outcome.contrasts,) if isinstance(self.outcome, Versus) else ()

    def __call__(self, statistic: Statistic, block: Block, worker: Worker) -> Summary:
        measures = balanced = statistic.measure(block, self.outcome)
        refitted = self.refitted.get(block.kind, statistic)
        if block.balanced is not block or refitted is not statistic:
            balanced = refitted.measure(block.balanced, self.outcome)
            balanced = replace(
                balanced, statistic=where_tested(measures.statistic, balanced.statistic)
            )
        fields: dict[str, Array | None] = {}
        thresholds = Thresholds()
        if self.permuting is not None:
            counter = Counter(refitted, self.alternative, self.permuting, worker)
            pvalues, thresholds = counter.pvalues(block.balanced, balanced)
            pvalues[np.isnan(pvalues) & ~np.isnan(measures.statistic)] = 1
            fields["pvalue_permutation"] = pvalues
            if not self.permuting.family:  # a later round of adaptive permutations
                return Summary(fields, thresholds)
        tails = self._pvalues(statistic, block, measures)
        if tails is not None and self.refined and balanced is not measures:
            other = self._pvalues(refitted, block.balanced, balanced) or tails
            other.log_p[np.isnan(other.log_p)] = 0  # the rows left out held all the variation
            tails = tails.at_least(other)
        fields |= reported(statistic, measures, tails)
        if isinstance(self.outcome, Versus):
            fields |= describe_sides(block, self.outcome)
        return Summary(fields, thresholds)

    def _pvalues(self, statistic: Statistic, block: Block, measures: Measures) -> Tails | None:
        return statistic._pvalues(block, self.outcome, measures, self.alternative, self.refined)


def reported(
    statistic: Statistic, measures: Measures, tails: Tails | None
) -> dict[str, Array | None]:
    report = statistic._for_report(measures)
    fields = {name: getattr(report, name) for name in _REPORTED}
    fields["method"] = np.full(len(measures.n), NONE) if tails is None else tails.method
    if tails is not None:
        fields["log10_pvalue"] = where_tested(measures.statistic, tails.log_p / math.log(10))
    if report.tie_break is not None:  # rounded, so that no container or block size decides a tie
        fields["tie_break"] = np.asarray(report.tie_break, np.float32)
    return fields


def describe_sides(block: Block, outcome: Versus) -> dict[str, Array | None]:
    """The mean and the share of non-zero values, in each class and in what it is compared with."""
    moments, fields = block.plain_sums(outcome), dict[str, Array | None]()
    totals = moments.planes[TOTAL] + moments.n * moments.planes[PIVOT]

    by_group = np.array([moments.n, totals, block.nonzeros(outcome)])
    by_class = by_group.reshape(3, outcome.design.strata, -1, block.width).sum(axis=1)
    inside = by_class[:, outcome.selected]
    if outcome.reference is None:
        outside = of_others(by_class)[:, outcome.selected]
    else:
        outside = by_class[:, [outcome.reference]]
    for side, sums in (("in", inside), ("out", outside)):
        shares = np.broadcast_to(sums[1:] / sums[0], inside[1:].shape)
        fields[f"mean_{side}"], fields[f"nonzero_{side}"] = shares
    # Sums of counts are whole, and those of their logarithms are not.
    fields["fractional"] = np.tile((totals != np.rint(totals)).any(axis=0), outcome.contrasts)
    return fields


@dataclass(frozen=True)
class SidesJob(Job):
    outcome: Versus

    @property
    def results(self) -> tuple[int, ...]:  # type: ignore[override]
        return (self.outcome.contrasts,)

    def __call__(self, statistic: Statistic, block: Block, worker: Worker) -> Summary:
        return Summary(describe_sides(block, self.outcome), [])


@dataclass(frozen=True)
class ScoringJob(Job):
    """The bare statistic."""

    outcome: Outcome

    def __call__(self, statistic: Statistic, block: Block, worker: Worker) -> Summary:
        return Summary({"statistic": statistic.measure(block, self.outcome).statistic}, [])
