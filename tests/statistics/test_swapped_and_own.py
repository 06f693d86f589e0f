"""Categorical columns against numbers, and the user's own statistics."""

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import f_classif

import featsift
from featsift.statistics import Measures, Statistic

rng = np.random.default_rng(0)
SHUFFLES = rng.permuted(np.tile(np.arange(60), (100, 1)), axis=1)


@pytest.mark.parametrize(
    ("name", "levels"), [("f", 4), ("kruskal", 4), ("f", 40), ("auc", 2), ("t", 2), ("pooled_t", 2)]
)
def test_roles_swap(name, levels):
    X, y = rng.integers(0, levels, (60, 4)) * 1.0, rng.normal(size=60).round(1)
    X[:9, 0] = np.nan
    options = {"categorical": range(4), "permutations": SHUFFLES, "method": "asymptotic"}
    result, twin = featsift.screen(X, y, name, **options), twins.TWINS[name][0]
    for j, x in enumerate(X.T):
        statistic, pvalue, value = twin(y[x == x], x[x == x])
        assert_allclose([result.statistic[j], result.pvalue[j]], [statistic, pvalue])
        orders = [np.argsort(s)[np.argsort(y, kind="stable")] for s in SHUFFLES]
        null = np.abs([twin(np.sort(y[x == x]), x[o][x[o] == x[o]])[2] for o in orders])
        assert_allclose(
            result.pvalue_permutation[j], (1 + (null >= abs(value) - 1e-10).sum()) / 101
        )


def test_a_function_gets_missing_values_and_permutations():
    X, y = rng.normal(size=(60, 6)).round(1), np.arange(60) % 2
    X[:, 0], X[:9, 1] = 1, np.nan
    ours, theirs = (
        featsift.screen(X, y, s, permutations=SHUFFLES, method="asymptotic")
        for s in ("f", f_classif)
    )
    for field in ("statistic", "pvalue", "pvalue_permutation", "pvalue_fwer", "n"):
        assert_allclose(getattr(theirs, field), getattr(ours, field))


def test_a_record_gets_permutations_and_selectors():
    class MedianGap(Statistic):
        name = "median gap"

        def measure(self, block, outcome):
            low, high = (np.nanmedian(block.values[outcome.values == k], axis=0) for k in (0, 1))
            return Measures(high - low, (block.values == block.values).sum(axis=0), abs(high - low))

    X, y = rng.normal(size=(60, 5)), np.arange(60) % 2
    X[:, 3] += 3 * y
    assert np.isnan(featsift.screen(X, y, MedianGap()).pvalue).all()
    selector = featsift.FilterSelector(MedianGap(), fwer=0.05, random_state=0).fit(X, y)
    assert_array_equal(selector.get_support(indices=True), [3])
    assert_allclose(selector.screening_.pvalue, selector.screening_.pvalue_permutation)


@pytest.mark.parametrize("name", ["pearson", "spearman"])
def test_numeric_counts_are_exact_across_batches(name):
    from scipy import stats

    X, y = rng.normal(size=(300, 200)).astype("f4"), rng.poisson(3, 300) + 0.0
    X[:, :50] = X[:, :50] > 1
    shuffles = rng.permuted(np.tile(np.arange(300), (3000, 1)), axis=1)
    a, b = (
        stats.zscore(stats.rankdata(v, axis=0) if name == "spearman" else v * 1.0, 0)
        for v in (X.astype(float), y)
    )
    own, adjusted, _ = twins.count(b @ a / 300, b[shuffles] @ a / 300)
    result = featsift.screen(X, y, name, permutations=shuffles, method="asymptotic")
    assert_allclose(result.pvalue_permutation, (own + 1) / 3001)
    assert_allclose(result.pvalue_fwer, (adjusted + 1) / 3001)


@pytest.mark.parametrize("name", ["pearson", "spearman"])
def test_family_wise_error_holds_when_gaps_follow_the_outcome(name):
    rng, errors = np.random.default_rng(1), 0
    for seed in range(200):
        X, y = rng.normal(size=(120, 12)), rng.normal(size=120)
        by_size = np.abs(y).argsort()
        for j in range(12):  # gaps where y is dull raise its variance in the rest
            X[by_size[: 1 + j % 3 if j < 10 else 60], j] = np.nan
        errors += (
            featsift.screen(X, y, name, permutations=99, random_state=seed).pvalue_fwer.min()
            <= 0.05
        )
    assert errors <= 18
