import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import rankdata
from scipy.stats.contingency import crosstab
from sklearn.metrics import mutual_info_score

from featsift import FilterSelector, MarkovBlanketSelector, MRMRSelector, score
from featsift.statistics import MutualInfo


def information(a, b):
    both = (a == a) & (b == b)
    return mutual_info_score(a[both].astype(int), b[both].astype(int)) * both.mean()


def corrected_information(x, y, given):
    states, total = np.unique(np.nan_to_num(given, nan=-9), axis=0, return_inverse=True)[1], 0
    for state in np.unique(states[x == x]):
        rows = (states == state) & (x == x)
        table = crosstab(x[rows], y[rows]).count
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        total += (table * np.log(np.maximum(table, 1) / expected)).sum()
        total -= (table.shape[0] - 1) * (table.shape[1] - 1) / 2
    return total / len(y)


@pytest.fixture
def levels():
    rng = np.random.default_rng(0)
    X = rng.integers(-1, 2, (300, 7)).astype(float)
    X[:, 4] = np.where(rng.random(300) < 0.8, X[:, 0], X[:, 4])
    y = np.digitize(X[:, :3] @ [3, 2, 1] + rng.normal(size=300), [-2, 2])
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_mrmr_against_its_definition(levels, store):
    X, y = levels
    order, scores = [], []
    for _ in range(6):
        merit = {
            j: information(x, y) - sum(information(x, X[:, s]) / len(order) for s in order)
            for j, x in enumerate(X.T)
            if j not in order
        }
        order.append(max(merit, key=merit.get))
        scores.append(max(merit.values()))
    selector = MRMRSelector(6).fit(store(X), y)
    assert_array_equal(selector.order_, order)
    assert_allclose(selector.scores_, scores, atol=1e-12)


@pytest.mark.parametrize("size", [1, 2])
def test_blankets_against_their_definition(levels, size):
    X, y = levels
    remaining, dropped, losses = list(range(7)), [], []
    pairs = [[corrected_information(X[:, i], y, X[:, [j]]) for j in remaining] for i in remaining]
    while len(remaining) > 2:
        blankets = {
            i: sorted(set(remaining) - {i}, key=pairs[i].__getitem__)[:size] for i in remaining
        }
        loss = {i: corrected_information(X[:, i], y, X[:, blankets[i]]) for i in remaining}
        dropped.append(min(loss, key=loss.get))
        losses.append(min(loss.values()))
        remaining.remove(dropped[-1])
    for store in (np.asarray, sparse.csr_array):
        selector = MarkovBlanketSelector(2, blanket_size=size).fit(store(X), y)
        assert_array_equal(selector.dropped_, dropped)
        assert_allclose(selector.losses_, losses, atol=1e-12)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_bins_keep_ties_whole_and_rare_values_apart(store):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)).round(1) * (rng.random((400, 4)) < [1, 0.5, 0.2, 0.04])
    X[0, 0], X[1, 0], y = np.inf, -np.inf, rng.integers(0, 2, 400)
    expected = [information((rankdata(x) - 0.5) * 4 // 400, y) for x in X.T]
    assert_allclose(MRMRSelector(1, bins=4).fit(store(X), y).relevance_, expected, atol=1e-12)
    assert_allclose(score(store(X), y, MutualInfo(bins=4)), expected, atol=1e-12)


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize("kind", [MRMRSelector, MarkovBlanketSelector])
def test_near_copies_are_dropped_from_a_wide_matrix(kind, classes):
    rng = np.random.default_rng(0)
    X, causes = rng.normal(size=(1000, 3000)), rng.normal(size=(1000, 3))
    X[:, :12] = np.repeat(causes, 4, axis=1) + 0.05 * X[:, :12]
    y = causes @ [1.5, 1.2, 1]
    y = y > 0 if classes else y
    assert set(FilterSelector(k=3).fit(X, y).get_support(indices=True) // 4) == {0}
    assert (kind(3).fit(X, y).get_support(indices=True) // 4).tolist() == [0, 1, 2]


def test_threads_and_rows_without_an_outcome():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 9000)), np.where(np.arange(300) % 7, np.arange(300) % 2, np.nan)
    one = MRMRSelector(5, n_jobs=1).fit(X[y == y], y[y == y])
    assert_array_equal(MRMRSelector(5, n_jobs=3).fit(X, y).scores_, one.scores_)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("zero", [0, 399])  # a common category, or a rare one
def test_more_categories_than_a_byte_holds(store, zero):
    x = np.append(np.repeat(np.arange(253), 4), np.arange(253, 400))
    y = x % 2
    found = MRMRSelector(1, categorical=[0]).fit(store(x[:, None] - zero), y).relevance_
    assert_allclose(found, mutual_info_score(np.minimum(x, 253), y))


def test_integers_that_float64_cannot_tell_apart():
    x = np.random.default_rng(0).integers(0, 4, 200)
    found = MRMRSelector(1).fit(x[:, None] + 2**60, x % 2).relevance_
    assert_allclose(found, mutual_info_score(x, x % 2))
