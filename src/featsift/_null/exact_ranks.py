"""Exact p-values of Wilcoxon's two tests without ties, from a table for each sample size."""

import functools
from collections.abc import Iterator

import numpy as np

from .._kernels.jit import Array
from .._linear.groups import GroupSums
from .._linear.pairs import PairSums
from .._linear.sums import Sums
from .textbook import Alternative, oriented

_MOST_PRODUCT = 2500  # of the classes' sizes; a table then takes under a millisecond
_MOST_PAIRS = 100  # with more, the normal tail or a saddlepoint is used


def _log_lower_tails(half: Array, most: int) -> Array:
    """From the counts of the lower half of a symmetric distribution on 0, 1, ..., `most`."""
    tails = np.append(half, half[: most + 1 - len(half)][::-1]).cumsum()
    return np.asarray(np.log(tails / tails[-1]))


@functools.lru_cache(maxsize=1024)
def _rank_sum_table(few: int, many: int) -> Array:
    """The counts are the coefficients of the product of (1 - q^(many + i)) / (1 - q^i)."""
    size = few * many // 2 + 1
    counts = np.zeros(size + few)
    counts[0] = 1
    for i in range(1, few + 1):
        runs = counts[: -(-size // i) * i].reshape(-1, i)
        runs.cumsum(axis=0, out=runs)
        counts[many + i :] -= counts[: -many - i].copy()
    return _log_lower_tails(counts[:size], few * many)


@functools.cache
def _signed_rank_table(pairs: int) -> Array:
    most = pairs * (pairs + 1) // 2
    counts = np.zeros(most // 2 + 1)
    counts[0] = 1
    for rank in range(1, pairs + 1):
        counts[rank:] += counts[:-rank].copy()
    return _log_lower_tails(counts, most)


def _tables(sums: Sums) -> Iterator[tuple[Array, Array]]:
    """Groups of columns that share a table."""
    if isinstance(sums, PairSums):
        pairs = np.count_nonzero(sums.ranks, axis=0)
        columns = np.flatnonzero((pairs <= _MOST_PAIRS) & (sums.df > 0))
        columns = columns[sums.untied(columns)]
        for count in np.unique(pairs[columns]).tolist():
            yield columns[pairs[columns] == count], _signed_rank_table(count)
    elif isinstance(sums, GroupSums) and sums.ranked and len(sums.moments.n) == len(sums.sums):
        sizes = sums.moments.n
        many = sizes.max(axis=0)
        few = sums.n - many
        columns = np.flatnonzero((few * many <= _MOST_PRODUCT) & (sums.df == 1))
        columns = columns[sums.untied(columns)]
        keys = (few * (_MOST_PRODUCT + 1) + many)[columns].astype(np.intp)
        for key in np.flatnonzero(np.bincount(keys - keys.min())) + keys.min() if len(keys) else ():
            yield columns[keys == key], _rank_sum_table(*divmod(int(key), _MOST_PRODUCT + 1))


def exact_rank_tails(sums: Sums, alternative: Alternative) -> Iterator[tuple[Array, Array]]:
    """Some columns, and their log p-values."""
    for columns, table in _tables(sums):
        score = sums.score[columns]
        if isinstance(sums, GroupSums) and len(sums.sums) > 2:  # the other groups are empty
            score = np.abs(sums.sums[:, columns]).max(axis=0)
        log_p = table[np.rint((len(table) - 1) / 2 - oriented(score, alternative)).astype(np.intp)]
        yield columns, np.minimum(log_p + np.log(2), 0) if alternative == "two-sided" else log_p
