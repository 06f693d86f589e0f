"""Count the relabellings that reach each column of a block, by the cheapest way open to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.forms import Scale
from .._null.permutation.counting import count_reaching
from .._null.permutation.permutations import Relabellings, count_arrangements, relabel
from .._null.permutation.rescoring import rescore
from .._null.permutation.stepdown import Cover
from .._null.textbook import Alternative
from .._null.ties import bars_of
from ..statistics import Measures, Statistic
from .executor import Worker

_SIGNS = {"two-sided": 0, "greater": 1, "less": -1}
Bars = list[tuple[Scale, Array, Array]]  # scale, positions in the block, bars


@dataclass
class Counter:
    """The worker keeps the step-down ranges. Reusing them for the next block saves work."""

    statistic: Statistic
    outcome: Outcome
    alternative: Alternative
    relabellings: Relabellings
    family: bool  # whether step-down maxT is wanted
    worker: Worker

    def pvalues(self, block: Block, measures: Measures) -> tuple[Array, Bars]:
        """Each column's own permutation p-value, and the bars that maxT compares."""
        counts = np.full(block.width, np.nan)
        bars = self._by_sums(block, measures, counts)
        if self.statistic.ranks_only and not self.family:
            self._by_shared_null(block, measures, counts)
        bars += self._by_rescoring(block, measures, counts)
        pvalues = self.relabellings.pvalues(counts)
        if self.relabellings.enumerated:
            self._enumerate_incomplete(block, measures, pvalues)
        return pvalues, bars

    def _by_sums(self, block: Block, measures: Measures, counts: Array) -> Bars:
        bars, sign, checkpoint = Bars(), _SIGNS[self.alternative], self.worker.checkpoint
        for form in self.statistic.forms(block, self.outcome, measures):
            if len(form.columns):
                counts[form.columns], bar = count_reaching(
                    form, self.outcome, sign, self.relabellings, self._cover(form.scale), checkpoint
                )
                bars.append((form.scale, form.columns, bar))
        return bars

    def _by_shared_null(self, block: Block, measures: Measures, counts: Array) -> None:
        """Columns without ties or gaps share a null. maxT would need their correlation too."""
        rows, kept = len(self.outcome.values), self.worker.kept
        untied = np.flatnonzero(np.fmax.reduce(block.codes.values, axis=0) == rows - 1)
        if not len(untied):
            return
        if self.statistic not in kept:
            kept[self.statistic] = np.sort(self._rescore(np.arange(float(rows)), "ranks")[1])
        null, observed = kept[self.statistic], self.statistic.evidence(measures, self.alternative)
        counts[untied] = len(null) - null.searchsorted(bars_of(observed[untied]))

    def _by_rescoring(self, block: Block, measures: Measures, counts: Array) -> Bars:
        """For the testable columns that have no count yet."""
        bars = Bars()
        for scale, columns in self.statistic.scales(measures):
            columns = columns[np.isnan(counts[columns])]
            bar = np.empty(len(columns))
            for i, j in enumerate(columns):
                column = self.statistic.exchangeable(block, j, self.outcome)
                bar[i], null = self._rescore(column, block.names[j])
                counts[j] = (null >= bar[i]).sum()
                if self.family:
                    self._cover(scale).add(np.arange(len(null)), bar[i], null)
            if len(columns):
                bars.append((scale, columns, bar))
        return bars

    def _cover(self, scale: Scale) -> Cover:
        if scale not in self.worker.kept:
            self.worker.kept[scale] = Cover(len(self.relabellings))
        return self.worker.kept[scale]

    def _rescore(self, column: Array, name: Any) -> tuple[float, Array]:
        def compared(block: Block, outcome: Outcome) -> Array:
            return self.statistic.evidence(self.statistic.measure(block, outcome), self.alternative)

        orders, cells = self.relabellings.orders, self.statistic.block_cells
        return rescore(compared, column, name, self.outcome, orders, cells, self.worker.checkpoint)

    def _enumerate_incomplete(self, block: Block, measures: Measures, pvalues: Array) -> None:
        """A column with missing values has arrangements of its own; its p-value counts those."""
        outcome, order = self.outcome, self.outcome.order[self.outcome.places]
        columns = np.flatnonzero((measures.n < len(order)) & ~np.isnan(measures.statistic))
        if not len(columns):
            return
        values, alike = block.take(columns).values[order], dict[bytes, list[int]]()
        strata = outcome.values if outcome.strata is None else outcome.strata
        labels = np.c_[outcome.values, strata][order]
        for j, column in enumerate(values.T):
            alike.setdefault(labels[column == column].tobytes(), []).append(j)
        for members in alike.values():
            packed = values.T[members]
            own = outcome.take(order[packed[0] == packed[0]])
            some = Block(packed[packed == packed].reshape(len(members), -1).T, np.array(members))
            relabellings = relabel(count_arrangements(own, 2**62) or 0, own, seed=0)
            worker = Worker(self.worker.checkpoint)
            counter = replace(self, outcome=own, relabellings=relabellings, worker=worker)
            pvalues[columns[members]] = counter.pvalues(some, self.statistic.measure(some, own))[0]
