"""Adjust p-values for multiple testing."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.jit import Array

Adjustment = Literal["bh", "by", "holm", "hochberg", "bonferroni"]


def adjust(pvalues: ArrayLike, name: Adjustment = "bh") -> Array:
    """Adjust a family of p-values for multiple testing.

    Parameters
    ----------
    pvalues : array_like
        The whole family, in any shape. NaN stays NaN and does not count as a test.
    name : {"bh", "by", "holm", "hochberg", "bonferroni"}
        Benjamini-Hochberg and Benjamini-Yekutieli control the false discovery rate.
        The others control the family-wise error rate.

    Returns
    -------
    ndarray
        Adjusted p-values, in the shape of `pvalues`.

    Examples
    --------
    >>> from featsift import adjust
    >>> adjust([0.02, 0.04, float("nan")], "bh")
    array([0.04, 0.04,  nan])
    """
    if name not in get_args(Adjustment):
        raise ValueError(f"Unknown adjustment {name!r}. Use one of {get_args(Adjustment)}.")
    given: Array = np.ma.filled(np.ma.asarray(pvalues, dtype=float), np.nan)
    if ((given < 0) | (given > 1)).any():
        raise ValueError("P-values must lie between 0 and 1, or be NaN for no test.")
    flat = given.ravel()
    tested = np.flatnonzero(~np.isnan(flat))
    order = tested[np.argsort(flat[tested])]
    p, tests = flat[order], len(order)
    rank = np.arange(1, tests + 1)
    if name == "bonferroni":
        p = p * tests
    elif name == "holm":
        p = np.maximum.accumulate(p * rank[::-1])
    else:
        factor = rank[::-1] if name == "hochberg" else tests / rank
        p = p * factor * ((1 / rank).sum() if name == "by" else 1)
        p = np.minimum.accumulate(p[::-1])[::-1]
    adjusted = np.full(flat.shape, np.nan)
    adjusted[order] = np.minimum(p, 1)
    return adjusted.reshape(given.shape)


def benjamini_hochberg(pvalues: Array, families: Array, tests: Array) -> Array:
    """For many families at once, of which only the least p-values are given. Family f has
    `tests[f]` in all.
    """
    order, adjusted = np.lexsort((pvalues, families)), np.empty(len(pvalues))
    owners = families[order]
    rank = np.arange(1, len(order) + 1) - owners.searchsorted(owners)
    # Complex numbers compare by real part first, so this running minimum restarts with each family.
    scaled = owners + 1j * np.minimum(pvalues[order] * tests[owners] / rank, 1)
    adjusted[order[::-1]] = np.minimum.accumulate(scaled[::-1]).imag
    return adjusted
