"""Statistics of ranks within classes."""

from dataclasses import dataclass

import numpy as np

from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._linear.pairs import is_paired
from .._linear.sums import Sums
from .._linear.transform import Transform
from .._null.textbook import Alternative, log_normal
from .base import Measures
from .linear import LinearStatistic


def _with_continuity(sums: Sums, alternative: Alternative) -> Array:
    return log_normal(sums.score, alternative, np.sqrt(sums.variance), continuity=0.5)


@dataclass(frozen=True)
class AUC(LinearStatistic):
    """The chance that a positive row has the greater value; ties count half.

    Its test is Wilcoxon's rank-sum test, and its effect the rank-biserial correlation 2 AUC - 1.
    With strata it is a weighted mean of theirs. With covariates it is 1/2 plus the adjusted
    difference of mean ranks over the number of rows.
    """

    name = "auc"
    transform = Transform("ranks", "levels")
    strength_range = 0.5, 1.0

    def finish(self, sums: Sums) -> Measures:
        half, pairs = sums.spread / 2, sums.spread
        auc, strength = (half + sums.score) / pairs, (half + np.abs(sums.score)) / pairs
        return Measures(auc, sums.n, strength, sums.score / half)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array | None:
        if isinstance(sums := measures.details, Sums) and sums.outcome.design.plain:
            return _with_continuity(sums, alternative)
        return super().log_pvalue(measures, alternative)


@dataclass(frozen=True)
class Kruskal(LinearStatistic):
    """Kruskal and Wallis's H, corrected for ties."""

    name = "kruskal"
    transform = Transform("ranks", "levels")
    outcomes = ("many classes", "two classes")
    signed = False

    def finish(self, sums: Sums) -> Measures:
        h = np.where((sums.residual_df > 0) | (not sums.outcome.design.plain), sums.chi2, np.nan)
        return Measures(h, sums.n, h)


@dataclass(frozen=True)
class SignedRank(LinearStatistic):
    """Wilcoxon's test of the differences within pairs, which are given as `subjects` or `strata`.

    The statistic is V, the sum of the ranks of the positive differences. Pairs without a difference
    are dropped. The strength is the greater side's share of all ranks, and the effect the
    rank-biserial correlation.

    Examples
    --------
    >>> import featsift
    >>> X = [[1], [2], [3], [4], [5], [6], [2], [4], [6], [8], [10], [12]]
    >>> result = featsift.screen(X, [0] * 6 + [1] * 6, "signed_rank", subjects=[*range(6)] * 2)
    >>> result.statistic, result.pvalue.round(5)
    (array([21.]), array([0.03125]))
    """

    name = "signed_rank"
    transform = Transform("signed ranks", "levels")
    strength_range = 0.5, 1.0
    sparse = False

    def prepare(self, outcome: Outcome) -> None:
        if outcome.design.covariates is not None:
            raise ValueError("'signed_rank' cannot adjust for covariates. Use 'auc' or 't'.")
        if not is_paired(outcome):
            raise ValueError(
                "'signed_rank' needs pairs: pass subjects= that each appear in both classes. "
                "For other designs use 'auc'."
            )

    def finish(self, sums: Sums) -> Measures:
        share = sums.score / sums.spread
        return Measures(sums.spread / 2 + sums.score, sums.n, 0.5 + np.abs(share), 2 * share)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return _with_continuity(measures.details, alternative)
