"""A selection's scores beside those of no selection, and of random ones."""

import numpy as np
from scipy.special import stdtr

from .._kernels.jit import Array


class AllFeatures:
    """The model on every column.

    Attributes
    ----------
    scores, mean
        Its score in each fold, and their mean.
    difference : float
        The selection's mean score less that.
    pvalue : float
        Two-sided, by Nadeau and Bengio's corrected test, which allows for shared training rows.
    pvalue_paired : float
        By the plain paired t-test, which does not, and so is too small.
    """

    def __init__(self, selected: Array, scores: Array, held_out: float) -> None:
        defined = ~np.isnan(selected - scores)
        gaps = (selected - scores)[defined]
        self.scores, self.mean = scores, float(scores[defined].mean())
        self.difference = float(gaps.mean())
        self.pvalue, self.pvalue_paired = (_two_sided(gaps, extra) for extra in (held_out, 0))

    def __repr__(self) -> str:
        return (
            f"All features score {self.mean:.4g}. The selection differs by {self.difference:+.3g}: "
            f"p = {self.pvalue:.2g} corrected, {self.pvalue_paired:.2g} by the plain paired t-test"
        )


@np.errstate(all="ignore")
def _two_sided(gaps: Array, overlap: float) -> float:
    if len(gaps) < 2:
        return np.nan
    t = gaps.mean() / np.sqrt(gaps.var(ddof=1) * (1 / len(gaps) + overlap)) if gaps.any() else 0
    return float(2 * stdtr(len(gaps) - 1, -abs(t)))


class RandomSubsets:
    """The model on random subsets of the selection's size.

    Attributes
    ----------
    scores : ndarray
        Each subset's mean over the folds.
    observed : float
        The selection's.
    percentile : float
        The percentage of subsets that score less.
    pvalue : float
        (1 + the subsets that score as much) / (1 + all subsets).
    """

    def __init__(self, observed: float, scores: Array) -> None:
        self.observed, self.scores = observed, scores
        reached = int((scores >= observed - 1e-12 * abs(observed)).sum())
        self.percentile = 100 * (1 - reached / len(scores))
        self.pvalue = (1 + reached) / (1 + len(scores))

    def __repr__(self) -> str:
        beaten = round(self.percentile * len(self.scores) / 100)
        return (
            f"The selection scores {self.observed:.4g} and beats "
            f"{beaten} of {len(self.scores)} random subsets "
            f"(median {np.median(self.scores):.4g}, best {self.scores.max():.4g})"
        )
