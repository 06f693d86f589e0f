"""Bins from sorted values and bins from ranks, against the definition."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.stats import rankdata

from featsift._data.binning import binned
from featsift._data.header import Header
from featsift._data.reader import Reader


def levels(column):
    return rankdata(column, "dense", nan_policy="omit")


def by_definition(column, bins):
    n, counts = (column == column).sum(), np.unique(column[column == column], return_counts=True)[1]
    repeated = len(counts) <= 20 and 2 * (len(counts) - 1) <= n - counts.max(initial=0)
    count = np.clip(int(n ** (1 / 3) + 1e-9), 3, 8) if bins == "auto" else bins
    if len(counts) <= count or (bins == "auto" and repeated):
        return column
    return (2 * rankdata(column, nan_policy="omit") - 1) * count // (2 * n)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("bins", ["auto", 2, 5, 16, 17])
@pytest.mark.parametrize("rows", [7, 64, 2500])
def test_ties_gaps_and_infinities(rows, bins, store):
    rng = np.random.default_rng(rows)
    X = (rng.normal(size=(rows, 40)) * np.geomspace(0.3, 3000, 40)).round() / 8
    X *= rng.random(X.shape) < rng.random(40)
    X[rng.random(X.shape) < rng.choice([0, 0.2], 40)] = np.nan
    X[:, 0], X[:2, -1] = np.nan, [np.inf, -np.inf]
    (block,) = Reader(keep_sparse=True).blocks(store(X), Header(range(40), range(40)))
    for column, found in zip(X.T, binned(block, bins).values.T, strict=True):
        assert_array_equal(levels(found), levels(by_definition(column, bins)))
