"""Count the draws that exceed each column of a block, by the cheapest way open to it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.header import ColumnKind
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._null.permutation.arrangements import count_arrangements
from .._null.permutation.counting import count_form
from .._null.permutation.draws import Draws
from .._null.permutation.rescoring import rescore
from .._null.permutation.stepdown import ExceedanceIntervals, Scale, Thresholds, to_chi2_scale
from .._null.textbook import SIGNS, Alternative
from .._null.ties import thresholds_of
from ..statistics import Measures, Statistic
from .executor import Worker


class Permuting(NamedTuple):
    draws: Draws
    family: bool = True  # whether step-down maxT is wanted
    level: float | None = None  # at which maxT equalises nulls; None for method="asymptotic"
    mixed: bool = False  # whether the family has more than one statistic


@dataclass
class Counter:
    """The worker keeps the step-down intervals. Reusing them for the next block saves work."""

    statistic: Statistic
    alternative: Alternative
    permuting: Permuting
    worker: Worker

    def pvalues(self, block: Block, measures: Measures) -> tuple[Array, Thresholds]:
        """Each column's own permutation p-value, and the thresholds that maxT compares."""
        counts = np.full(block.width, np.nan)
        testable = ~np.isnan(measures.statistic)
        draws = self.permuting.draws
        if not testable.any():
            return counts, []
        by_default = self.permuting.level is not None and draws.seed is not None
        discounts = self.statistic._discounts(measures) if by_default else None
        thresholds = self._by_sums(measures, testable, discounts, counts)
        if self.statistic.ranks_only and not self.permuting.family:
            self._by_shared_null(block, measures, counts)
        if len(left := np.flatnonzero(testable & np.isnan(counts))):
            thresholds += self._by_rescoring(block, measures, left, discounts, counts)
        pvalues = draws.pvalues(counts)
        if draws.enumerated:
            self._enumerate_incomplete(
                block, np.flatnonzero(testable & (measures.n < draws.rows)), pvalues
            )
        return pvalues, thresholds

    def _by_sums(
        self, measures: Measures, testable: Array, discounts: Array | None, counts: Array
    ) -> Thresholds:
        draws, level = self.permuting.draws, self.permuting.level
        sign, thresholds = SIGNS[self.alternative], Thresholds()
        for form in self.statistic._forms(measures, draws.listed is not None, level):
            wanted = testable[form.columns]
            if wanted.any():
                form = form if wanted.all() else form.take(np.flatnonzero(wanted))
                form = (
                    form if discounts is None else replace(form, discount=discounts[form.columns])
                )
                scale = self.statistic._scale(form.df) or Scale(self.statistic.name)
                counts[form.columns], found = count_form(
                    form, sign, draws, self._intervals(scale), self.worker.checkpoint
                )
                thresholds.append((scale, form.columns, found))
        return thresholds

    def _by_shared_null(self, block: Block, measures: Measures, counts: Array) -> None:
        """Columns without ties or gaps share a null. maxT would need their correlation too."""
        rows, kept = self.permuting.draws.rows, self.worker.kept
        untied = np.flatnonzero(np.fmax.reduce(block.codes.values, axis=0) == rows - 1)
        if not len(untied):
            return
        if self.statistic not in kept:
            kept[self.statistic] = np.sort(
                self._rescore(np.arange(float(rows)), "ranks", "numeric")[1]
            )
        null, observed = kept[self.statistic], self.statistic.evidence(measures, self.alternative)
        counts[untied] = len(null) - null.searchsorted(thresholds_of(observed[untied]))

    def _by_rescoring(
        self,
        block: Block,
        measures: Measures,
        columns: Array,
        discounts: Array | None,
        counts: Array,
    ) -> Thresholds:
        level, by_scale = self.permuting.level, dict[Scale, dict[int, float]]()
        ratios = 1.0 if level is None else self.statistic._critical_ratios(measures, columns, level)
        levels = self.statistic.reads_levels or block.kind != "numeric"
        for j, ratio in zip(columns.tolist(), np.broadcast_to(ratios, len(columns)), strict=True):
            threshold, null = self._rescore(block.column(j), block.names[j], block.kind, not levels)
            threshold *= 1 if discounts is None or threshold < 0 else discounts[j]
            counts[j] = (null >= threshold).sum()
            if self.permuting.family:
                scale = self.statistic._scale(1 if measures.df is None else int(measures.df[j]))
                factor, offset = 1 / ratio, 0.0
                if scale is None and self.permuting.mixed:
                    factor, offset = to_chi2_scale(np.append(null, threshold))
                scale, threshold = scale or Scale(self.statistic.name), threshold * factor + offset
                self._intervals(scale).add(np.arange(len(null)), threshold, null * factor + offset)
                by_scale.setdefault(scale, {})[j] = threshold
        return [
            (s, np.array([*found]), np.array([*found.values()])) for s, found in by_scale.items()
        ]

    def _intervals(self, scale: Scale) -> ExceedanceIntervals:
        if scale not in self.worker.kept:
            self.worker.kept[scale] = ExceedanceIntervals(len(self.permuting.draws))
        return self.worker.kept[scale]

    def _rescore(
        self, column: Array, name: Any, kind: ColumnKind, numbers: bool = True
    ) -> tuple[float, Array]:
        def evidence(values: Array, outcome: Outcome) -> Array:
            self.worker.checkpoint()
            block = Block(values, np.full(values.shape[1], name, object), kind=kind)
            return self.statistic.evidence(self.statistic.measure(block, outcome), self.alternative)

        return rescore(evidence, column, numbers, self.permuting.draws, self.statistic.block_cells)

    def _enumerate_incomplete(self, block: Block, columns: Array, pvalues: Array) -> None:
        """A column with missing values has arrangements of its own; its p-value counts those."""
        if not len(columns):
            return
        outcome = self.permuting.draws.outcome
        values, alike = block.take(columns).values[outcome.order], dict[bytes, list[int]]()
        labels = np.c_[outcome.values, outcome.design.codes][outcome.order]
        present = values == values
        # A row that is alone in its stratum cannot move.
        present &= outcome.design.expand(outcome.design.totals(present)) > 1
        for j in range(len(columns)):
            alike.setdefault(labels[present[:, j]].tobytes(), []).append(j)
        for members in alike.values():
            if not (rows := present[:, members[0]]).all():
                on_rows = outcome.take(outcome.order[rows])
                packed = values.T[members][present.T[members]].reshape(len(members), -1).T
                complete = Block(packed, np.array(members), kind=block.kind)
                draws = Draws(count_arrangements(on_rows, 2**62) or 0, on_rows, seed=0)
                counter = replace(
                    self, permuting=Permuting(draws, False), worker=Worker(self.worker.checkpoint)
                )
                measures = self.statistic.measure(complete, on_rows)
                pvalues[columns[members]] = counter.pvalues(complete, measures)[0]
