"""A selection's scores beside those of no selection, and of random ones."""

import numpy as np
from scipy.special import stdtr

from .._kernels.jit import Array

_TIE = 1e-12  # mean scores this close, relatively, differ by rounding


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

    def __init__(self, selected: Array, scores: Array, test_share: float) -> None:
        defined = ~np.isnan(selected - scores)
        differences = (selected - scores)[defined]
        self.scores, self.mean = scores, float(scores[defined].mean())
        self.difference = float(differences.mean())
        self.pvalue = _paired_pvalue(differences, test_share)
        self.pvalue_paired = _paired_pvalue(differences, 0)

    def __repr__(self) -> str:
        return (
            f"All features score {self.mean:.4g}. The selection differs by {self.difference:+.3g}: "
            f"p = {self.pvalue:.2g} corrected, {self.pvalue_paired:.2g} by the plain paired t-test"
        )


@np.errstate(all="ignore")
def _paired_pvalue(differences: Array, test_share: float) -> float:
    """Two-sided. `test_share`, the test rows over the training rows, corrects the variance."""
    if (folds := len(differences)) < 2:
        return np.nan
    variance = differences.var(ddof=1) * (1 / folds + test_share)
    t = differences.mean() / np.sqrt(variance) if differences.any() else 0
    return float(2 * stdtr(folds - 1, -abs(t)))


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
    scoring : str
        The name of the metric.
    """

    def __init__(self, observed: float, scores: Array, scoring: str) -> None:
        self.observed, self.scores, self.scoring = observed, scores, scoring
        as_good = int((scores >= observed - _TIE * abs(observed)).sum())
        self.percentile = 100 * (1 - as_good / len(scores))
        self.pvalue = (1 + as_good) / (1 + len(scores))

    def __repr__(self) -> str:
        beaten = round(self.percentile * len(self.scores) / 100)
        return (
            f"The selection scores {self.observed:.4g} and beats "
            f"{beaten} of {len(self.scores)} random subsets "
            f"(median {np.median(self.scores):.4g}, best {self.scores.max():.4g})"
        )
