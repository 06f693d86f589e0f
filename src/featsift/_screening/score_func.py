"""Statistics in the form that scikit-learn's univariate selectors take."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from .._kernels.jit import Array
from .choice import StatisticLike, read_request
from .screen import ScreenOptions, screen


def score_func(
    statistic: StatisticLike = "auto", **options: Unpack[ScreenOptions]
) -> partial[tuple[Array, Array]]:
    """A picklable ``f(X, y) -> (scores, pvalues)`` for `SelectKBest` and its relatives.

    A column's score is its place in `Screening.ranking`, counted from the bottom, so the
    selector breaks ties as featsift does. Untestable columns get NaN for both.
    `options` go to `screen`. If only some columns' statistic has a formula, the others get
    p-values from adaptive permutations, so that `SelectFdr` does not pass them over.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> from featsift import score_func
    >>> X = [[1, 4], [2, 3], [3, 2], [4, 5]]
    >>> SelectKBest(score_func("auc"), k=1).fit(X, [0, 0, 1, 1]).get_support()
    array([ True, False])
    """
    read_request(statistic)
    return partial(_scores_and_pvalues, statistic=statistic, **options)


def _scores_and_pvalues(X: Any, y: Any, **options: Any) -> tuple[Array, Array]:
    result = screen(X, y, **options)
    scores = np.empty(len(result))
    scores[result.ranking] = np.arange(len(result), 0, -1)
    untested = np.isnan(result.statistic)
    lacking = result.method == "none"
    joint = any(s.joint for s in read_request(options["statistic"]).values() if s)
    if lacking.any() and not (lacking | untested).all() and not joint:
        options.setdefault("random_state", 0)
        if options.setdefault("permutations", "adaptive"):
            result = screen(X, y, **options)
    return np.where(untested, np.nan, scores), result.pvalue
