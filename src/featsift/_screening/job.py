"""Everything that happens to one block of columns."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._null.methods import ASYMPTOTIC, NONE
from .._null.permutation.permutations import Relabellings
from .._null.textbook import Alternative
from ..statistics import Measures, Statistic
from .counter import Bars, Counter
from .executor import Worker

_OVERSTATED = math.log(1.5)  # a textbook p-value that is too large by less than this stays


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
        block.keeps_ranks = self.relabellings is not None
        measures = statistic.measure(block, self.outcome)
        log_p, method = self._tails(statistic, block, measures)
        pvalues, bars = None, Bars()
        if self.relabellings is not None and not np.isnan(measures.statistic).all():
            counter = Counter(
                statistic, self.outcome, self.alternative, self.relabellings, self.family, worker
            )
            pvalues, bars = counter.pvalues(block, measures)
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
        # It is NaN if the rows left out held all the variation.
        evened = np.nan_to_num(evened, neginf=-np.inf)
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
        if not len(columns := np.flatnonzero(doubts)):
            return log_p, method
        tails = statistic.sound_tails(block, self.outcome, measures, columns, self.alternative)
        if tails is None:
            return log_p, method
        change, method = tails.log_p - log_p[columns], np.full(block.width, method)
        wrong = (change < -_OVERSTATED) | (change > math.log(statistic.tolerated))
        # Rounding lets equal p-values tie, so that strength decides their ranking.
        log_p[columns[wrong]] = tails.log_p[wrong].round(10)
        method[columns[wrong]] = tails.method[wrong]
        return log_p, method
