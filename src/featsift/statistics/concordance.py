"""Kendall's rank correlation."""

from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.scores.orderings import count_pairs
from .._null import sound
from .._null.textbook import Alternative, log_normal
from ._binning import codes_by_column
from ._record import Measures, Standardised

_HEAVY_TIES = 0.02  # the sum of the cubed shares of a variable's values; 7 equal shares reach it


@dataclass(frozen=True)
class Kendall(Standardised):
    """Kendall's tau-b, in n log n steps. Its test is normal, with the variance corrected for ties.

    Examples
    --------
    >>> import featsift
    >>> featsift.score([[1, 4], [3, 3], [2, 2], [4, 1]], [0.1, 0.2, 0.3, 0.4], Kendall()).round(3)
    array([ 0.667, -1.   ])
    """

    name = "kendall"
    outcomes = ("numeric",)
    ranks_only = True
    block_cells = 2**19

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        out, scratch = np.empty((8, block.width)), np.empty((2, len(outcome.values) + 1), np.int32)
        count_pairs(*codes_by_column(block), outcome.order, outcome.ties, *scratch, out)
        n, net, distinct, tied, thrice = out[0], out[1], out[2::3], out[3::3], out[4::3]
        pairs, triples = n * (n - 1), n * (n - 1) * (n - 2)
        untied = (pairs - tied).prod(axis=0)
        # Kendall's variance, arranged as a sum of products so that heavy ties cancel no digits.
        sd = np.sqrt(untied / (2 * pairs) + (triples - thrice).prod(axis=0) / (9 * triples))
        tau = np.where((n > 2) & (untied > 0), 2 * net / np.sqrt(untied), np.nan)
        cubes = (thrice + 3 * tied + n).max(axis=0) / n**3
        z = np.where(tau == tau, net / sd, np.nan)
        return Measures(tau, n, np.abs(tau), tau, details=(z, cubes, distinct.min(axis=0)))

    def z(self, measures: Measures) -> Array:
        return np.asarray(measures.details[0])

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_normal(self.z(measures), alternative)

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails | None:
        """Without heavy ties the true tails are lighter than normal ones. With them the count of
        pairs is close to Spearman's sum, and a multiple of it if either side has two values.
        Otherwise the weaker of the two speaks, and only ever raises the p-value.
        """
        heavy = measures.details[1][columns] > _HEAVY_TIES
        if not heavy.any():
            return None
        some, tails = block.take(columns[heavy]), sound.Tails.blank(len(columns))
        z, _, distinct = (detail[columns[heavy]] for detail in measures.details)
        n, xx, xy, yy = some.rank_products(outcome)
        weaker = np.sign(z) * np.clip(np.sign(z) * xy * np.sqrt((n - 1) / (xx * yy)), 0, np.abs(z))
        every = np.arange(some.width)
        a = some.sample(every, outcome, True)
        b = some.outcome_sample(every, n < len(outcome.values), outcome, True)
        found = sound.linear(a, b, weaker + 1e-12 * z * (weaker == 0), alternative)
        smaller = found.log_p < log_normal(z, alternative)
        found.log_p[smaller & (distinct > 2)] = np.nan
        tails.fill(heavy, found)
        return tails
