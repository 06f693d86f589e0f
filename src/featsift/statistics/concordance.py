"""Kendall's rank correlation."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._data.binning import codes_by_column
from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.scores.orderings import count_pairs
from .._linear.products import product_sums
from .._linear.transform import Transform
from .._null.methods import ASYMPTOTIC
from .._null.permutation.stepdown import Scale
from .._null.refinement import is_small, refine
from .._null.tails import Tails
from .._null.textbook import Alternative, log_normal
from .base import Measures, Statistic

_HEAVY_TIES = 0.02  # the sum of the cubed shares of a variable's values; 7 equal shares reach it


class _Pairs(NamedTuple):
    z: Array
    ties: Array  # the greater side's sum of cubed shares
    distinct: Array  # the lesser side's number of values


@dataclass(frozen=True)
class Kendall(Statistic):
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
        return Measures(tau, n, np.abs(tau), tau, details=_Pairs(z, cubes, distinct.min(axis=0)))

    def compared(self, measures: Measures) -> Array:
        return np.asarray(measures.details.z * np.abs(measures.details.z))

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_normal(measures.details.z, alternative)

    def _scale(self, df: int) -> Scale:
        return Scale(self.name, rooted=True)

    def _refine(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        log_p: Array,
        alternative: Alternative,
    ) -> Tails:
        """Without heavy ties the true tails are lighter than normal ones. With them the count of
        pairs is close to Spearman's sum, and a multiple of it if either side has two values.
        Otherwise the weaker of the two speaks, and only ever raises the p-value.
        """
        tails, (z, ties, distinct) = Tails.of(log_p, ASYMPTOTIC), measures.details
        if not len(columns := np.flatnonzero(is_small(log_p, alternative) & (ties > _HEAVY_TIES))):
            return tails
        sums = product_sums(block.take(columns), outcome, Transform("ranks", "ranks"))
        z = z[columns]
        sd = np.sqrt(sums.variance)
        weaker = np.sign(z) * np.clip(np.sign(z) * sums.score / sd, 1e-12, np.abs(z))
        found = refine(
            replace(sums, score=weaker * sd, chi2=weaker**2), log_p[columns], alternative
        )
        used = (found.log_p > log_p[columns]) | (distinct[columns] <= 2)
        tails.fill(columns[used], found.take(used))
        return tails
