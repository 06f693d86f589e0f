"""Everything that happens to one block of columns."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._inputs.blocks import Block
from .._inputs.outcome import Outcome
from .._kernels.jit import Array
from .._permutation.counting import count_reaching
from .._permutation.forms import Scale
from .._permutation.relabellings import Relabellings, count_arrangements, relabel
from .._permutation.rescoring import rescore
from .._permutation.stepdown import Cover
from .._pvalues.methods import ASYMPTOTIC, NONE
from .._pvalues.tails import Alternative
from ..statistics import Measures, Statistic
from .spread import Worker

_SIGNS = {"two-sided": 0, "greater": 1, "less": -1}
_OVERSTATED = math.log(1.5)  # a textbook p-value that is too large by less than this stays
Bars = list[tuple[Scale, Array, Array]]  # scale, positions in the block, bars


class Summary(NamedTuple):
    """All that is kept of a block."""

    fields: dict[str, Array | None]
    bars: Bars


@dataclass(frozen=True)
class BlockJob:
    outcome: Outcome
    alternative: Alternative
    relabellings: Relabellings | None = None
    sound: bool = False  # whether to replace the textbook p-values that are in doubt
    family: bool = True  # whether step-down maxT is wanted

    def __call__(self, statistic: Statistic, block: Block, worker: Worker) -> Summary:
        """The worker keeps the step-down ranges. Reusing them for the next block saves work."""
        block.keeps_ranks = self.relabellings is not None
        measures = statistic.measure(block, self.outcome)
        log_p, method = self._tails(statistic, block, measures)
        pvalues, bars = None, Bars()
        if self.relabellings is not None and not np.isnan(measures.statistic).all():
            counts, bars = self._count(statistic, block, measures, self.relabellings, worker)
            pvalues = self.relabellings.pvalues(counts)
            if self.relabellings.enumerated:
                self._enumerate_incomplete(statistic, block, measures, pvalues, worker)
        if block.whole is not None and self.family:
            measures, log_p, method = self._with_all_rows(statistic, block.whole, log_p, method)
        fields = {
            "statistic": measures.statistic,
            "strength": measures.strength,
            "n": measures.n,
            "effect": measures.effect,
            "stderr": measures.stderr,
            "interval_low": measures.interval_low,
            "interval_high": measures.interval_high,
            "log10_pvalue": None if log_p is None else log_p / math.log(10),
            "method": method,
            "pvalue_permutation": pvalues,
        }
        return Summary(fields, bars)

    def _with_all_rows(
        self, statistic: Statistic, whole: Block, evened: Array | None, method: Array
    ) -> tuple[Measures, Array | None, Array]:
        """Statistics come from the means of all rows. A p-value must hold for evened means too."""
        measures = statistic.measure(whole, self.outcome)
        log_p, own = self._tails(statistic, whole, measures)
        if log_p is None or evened is None:
            return measures, evened, method
        evened = np.nan_to_num(
            evened, neginf=-np.inf
        )  # NaN if the rows left out held all variation
        larger = (evened > log_p) & self.sound
        return measures, np.where(larger, evened, log_p), np.where(larger, method, own)

    def _tails(
        self, statistic: Statistic, block: Block, measures: Measures
    ) -> tuple[Array | None, Array]:
        log_p = statistic.log_pvalue(measures, self.alternative)
        if log_p is None:
            return None, np.array(NONE)
        method = np.array(ASYMPTOTIC) if measures.method is None else measures.method
        if not self.sound:
            return log_p, method
        both = self.alternative == "two-sided"
        doubts = statistic.in_doubt(measures, log_p) if both else log_p < math.log(0.1)
        if len(columns := np.flatnonzero(doubts)):
            tails = statistic.sound_tails(block, self.outcome, measures, columns, self.alternative)
            if tails is not None:
                change = tails.log_p - log_p[columns]
                # Rounding lets equal p-values tie, so that strength decides their ranking.
                wrong = (change < -_OVERSTATED) | (change > math.log(statistic.tolerated))
                log_p[columns[wrong]], method = (
                    tails.log_p[wrong].round(10),
                    np.full(block.width, method),
                )
                method[columns[wrong]] = tails.method[wrong]
        return log_p, method

    def _count(
        self,
        statistic: Statistic,
        block: Block,
        measures: Measures,
        relabellings: Relabellings,
        worker: Worker,
    ) -> tuple[Array, Bars]:
        """How many relabellings reach each column, and the columns' bars."""
        counts, bars, sign = np.full(block.width, np.nan), Bars(), _SIGNS[self.alternative]
        outcome = self.outcome

        def cover(scale: Scale) -> Cover:
            if scale not in worker.kept:
                worker.kept[scale] = Cover(len(relabellings))
            return worker.kept[scale]

        def compared(block: Block, outcome: Outcome) -> Array:
            return statistic.evidence(statistic.measure(block, outcome), self.alternative)

        def again(column: Array, name: Any) -> tuple[float, Array]:
            return rescore(
                compared,
                column,
                name,
                outcome,
                relabellings.orders,
                statistic.block_cells,
                worker.checkpoint,
            )

        for form in statistic.forms(block, outcome, measures):
            if len(form.columns):
                counts[form.columns], bar = count_reaching(
                    form, outcome, sign, relabellings, cover(form.scale), worker.checkpoint
                )
                bars.append((form.scale, form.columns, bar))
        if statistic.ranks_only and not self.family:
            rows = len(outcome.values)
            untied = np.flatnonzero(np.fmax.reduce(block.codes.values, axis=0) == rows - 1)
            if len(untied):
                if statistic not in worker.kept:
                    worker.kept[statistic] = np.sort(again(np.arange(float(rows)), "ranks")[1])
                null, values = (
                    worker.kept[statistic],
                    statistic.evidence(measures, self.alternative)[untied],
                )
                counts[untied] = len(null) - null.searchsorted(values - 1e-10 * np.abs(values))
        for scale, columns in statistic.scales(measures):
            columns = columns[np.isnan(counts[columns])]
            bar = np.empty(len(columns))
            for i, j in enumerate(columns):
                bar[i], null = again(statistic.exchangeable(block, j, outcome), block.names[j])
                counts[j] = (null >= bar[i]).sum()
                if self.family:
                    cover(scale).add(np.arange(len(null)), bar[i], null)
            bars += [(scale, columns, bar)] if len(columns) else []
        return counts, bars

    def _enumerate_incomplete(
        self, statistic: Statistic, block: Block, measures: Measures, pvalues: Array, worker: Worker
    ) -> None:
        """A column with missing values has arrangements of its own; its p-value counts those."""
        outcome, order = self.outcome, self.outcome.order[self.outcome.places]
        columns = np.flatnonzero((measures.n < len(order)) & ~np.isnan(measures.statistic))
        if not len(columns):
            return
        values, alike = block.take(columns).values[order], dict[bytes, list[int]]()
        labels = np.c_[
            outcome.values, outcome.values if outcome.strata is None else outcome.strata
        ][order]
        for j, column in enumerate(values.T):
            alike.setdefault(labels[column == column].tobytes(), []).append(j)
        for members in alike.values():
            packed = values.T[members]
            own = outcome.take(order[packed[0] == packed[0]])
            packed = packed[packed == packed].reshape(len(members), -1).T
            relabellings = relabel(count_arrangements(own, 2**62) or 0, own, seed=0)
            job = replace(self, outcome=own, relabellings=relabellings, sound=False)
            summary = job(statistic, Block(packed, np.array(members)), Worker(worker.checkpoint))
            pvalues[columns[members]] = summary.fields["pvalue_permutation"]
