import itertools
from collections import Counter

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import featsift
from featsift._data.outcome import read_outcome
from featsift._null.permutation.draws import Draws


def test_drawn_orders_are_uniform():
    outcome = read_outcome(np.arange(30) % 2, 30)
    orders = np.vstack([batch.orders() for batch in Draws(60_000, outcome, seed=0).batches()])
    assert_array_equal(np.sort(orders), np.tile(np.arange(30), (60_000, 1)))
    for places in ([0, 1], [14, 29]):
        pairs = Counter(map(tuple, orders[:, places]))
        assert len(pairs) == 30 * 29
        assert stats.chisquare(list(pairs.values())).pvalue > 0.001


@pytest.mark.parametrize("name", ["auc", "t", "chi2", "kruskal"])
def test_enumeration_gives_exact_pvalues_with_missing_values_too(name):
    rng = np.random.default_rng(3)
    y = np.array([1, 0, 1, 0, 0, 1, 0, 2 * (name == "kruskal")])
    X = rng.integers(0, 4, (8, 6)).astype(float)
    X[0, 1] = X[[1, 2], 2] = X[5, 3] = np.nan
    result = featsift.screen(X, y, name, permutations=280)
    assert result.enumerated
    for x, found in zip(X.T, result.pvalue_permutation, strict=True):
        x, labels = x[x == x], y[x == x]
        twin = twins.TWINS[name][0]
        null = [abs(twin(x, np.array(p))[2]) for p in set(itertools.permutations(labels))]
        assert_allclose(found, np.mean(np.array(null) >= abs(twin(x, labels)[2]) - 1e-9))
    assert (result.pvalue_fwer >= result.pvalue_permutation).all()


def test_enumeration_starts_at_the_number_of_arrangements():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 1]
    assert featsift.screen(X, y, permutations=20).pvalue_permutation == 2 / 20
    assert not featsift.screen(X, y, permutations=19).enumerated


def test_the_seed_that_was_used_repeats_the_run():
    X, y = np.random.default_rng(0).normal(size=(40, 9)), np.arange(40) % 2
    first = featsift.screen(X, y, permutations=200)
    again = featsift.screen(X, y, permutations=200, random_state=first.seed)
    assert_array_equal(first.null_max, again.null_max)
    assert (first.null_max != featsift.screen(X, y, permutations=200).null_max).any()


def test_given_relabellings_skip_rows_without_an_outcome():
    X, y = np.random.default_rng(0).normal(size=(9, 3)), np.r_[np.nan, np.arange(8) % 2]
    kept = np.random.default_rng(1).permuted(np.tile(np.arange(8), (50, 1)), axis=1)
    whole = featsift.screen(X, y, permutations=np.c_[np.zeros(50, int), kept + 1])
    assert_array_equal(whole.null_max, featsift.screen(X[1:], y[1:], permutations=kept).null_max)


@pytest.mark.parametrize("name", ["t", "auc"])
def test_family_wise_error_holds_when_most_cases_are_missing(name):
    rng, y, runs = np.random.default_rng(0), np.arange(100) < 50, 300
    errors = 0
    for run in range(runs):
        X = rng.normal(size=(100, 64))
        X[:50][rng.random((50, 64)).argsort(axis=0) >= 10] = np.nan
        errors += (
            featsift.screen(X, y, name, permutations=199, random_state=run).pvalue_fwer.min()
            <= 0.05
        )
    assert 0.015 < errors / runs < 0.085


def test_shuffles_use_the_bits_of_numpys_generator():
    from featsift._kernels.permute.shuffles import shuffle

    source, orders = np.random.SFC64(5), np.empty((3, 10), np.uint16)
    shuffle(
        np.arange(10, dtype=np.uint16),
        np.array([0, 10]),
        source.state["state"]["state"],
        orders,
    )
    for order, draws in zip(
        orders, source.random_raw(15).view(np.uint32).reshape(3, 10), strict=True
    ):
        expected = []
        for i, draw in enumerate(draws.tolist()):
            expected.append(i)
            j = draw * (i + 1) >> 32
            expected[i], expected[j] = expected[j], i
        assert order.tolist() == expected
