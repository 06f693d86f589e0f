"""What holds of the default p-values for any statistic, class sizes and kind of column."""

import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import featsift

KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "rare": lambda rng, n: 1.0 * (np.arange(n) < max(n // 50, 2)),
    "tied": lambda rng, n: np.r_[0, 1, rng.binomial(2, 0.15, n - 2)] * 1.0,
    "skewed": lambda rng, n: rng.lognormal(0, 1.2, n),
    "mostly zero": lambda rng, n: rng.lognormal(size=n) * (np.arange(n) % 5 == 0),
}
NAMES = "auc", "kruskal", "spearman", "pooled_t", "f", "pearson", "t", "logistic", "moderated_t"
sizes = pytest.mark.parametrize(("few", "n"), [(2, 6), (4, 50), (30, 60), (15, 300), (100, 2000)])
kinds = pytest.mark.parametrize("kind", KINDS)


def arranged(kind, few, n, count=120):
    """One set of values in many orders, which put high or low ones in the first `few` rows."""
    rng = np.random.default_rng(n)
    x, y = np.sort(KINDS[kind](rng, n)), np.arange(n) < few
    pulls = rng.choice([-1, 1], count) * np.geomspace(1, 14, count) / few**0.5
    return x[(y[:, None] * pulls + rng.normal(size=(n, count))).argsort(axis=0).argsort(axis=0)], y


def logs(X, y, name, **options):
    return featsift.screen(X, y, name, **options).log10_pvalue


@sizes
@kinds
def test_negating_swapping_and_sparse_storage_keep_the_pvalue(kind, few, n):
    X, y = arranged(kind, few, n, 30)
    for name in (*NAMES, *["chi2"] * (kind in ("rare", "tied"))):
        expected = logs(X, y, name)
        for same in ((-X, y), (X, ~y), (sparse.csc_array(X), y)):
            assert_allclose(logs(*same, name), expected, rtol=1e-6, atol=1e-8, err_msg=name)


@kinds
@pytest.mark.parametrize("design", ["none", "strata", "covariates"])
def test_negating_keeps_it_for_any_outcome(kind, design):
    (X, y), rng = arranged(kind, 30, 150, 30), np.random.default_rng(0)
    options = {"none": {}, "strata": {"strata": np.arange(150) % 3}}.get(
        design, {"covariates": rng.normal(size=150)}
    )
    number, three = np.exp(2 * y + rng.normal(size=150)), np.where(y, 0, 1 + np.arange(150) % 2)
    for name, outcome in (
        ("pearson", number),
        ("spearman", number),
        ("kruskal", three),
        ("f", three),
    ):
        assert_allclose(
            logs(-X, outcome, name, **options),
            logs(X, outcome, name, **options),
            rtol=1e-4,
            atol=1e-4,
        )


@sizes
@kinds
def test_statistics_that_are_equivalent_for_two_classes_agree(kind, few, n):
    X, y = arranged(kind, few, n)
    for first, others in (("auc", ["kruskal", "spearman"]), ("pooled_t", ["f", "pearson"])):
        expected = logs(X, y, first)
        small = expected < -2
        for name in others:
            assert_allclose(
                logs(X, y, name)[small], expected[small], rtol=0.03, atol=0.18, err_msg=name
            )


@sizes
@kinds
@pytest.mark.parametrize("name", ["auc", "kruskal", "spearman", "pooled_t", "logistic"])
def test_a_greater_statistic_has_no_larger_pvalue(name, kind, few, n):
    X, y = arranged(kind, few, n)
    result = featsift.screen(X, y, name)
    ordered = result.log10_pvalue[result.strength.argsort()]
    least = np.minimum.accumulate(ordered)
    assert (ordered - least)[least < -2].max(initial=0) < 0.1


@pytest.mark.parametrize("few", [2, 3, 5, 12, 60])
@pytest.mark.parametrize("name", ["auto", *NAMES])
def test_a_stronger_effect_never_ranks_lower(name, few):
    rng, y = np.random.default_rng(few), np.arange(2 * few + 1) < few
    noise = rng.normal(size=len(y))
    noise -= np.where(y, noise[y].mean(), noise[~y].mean())
    X = noise[:, None] + y[:, None] * np.geomspace(0.05, 50, 25)
    ranking = featsift.screen(X, y, name).ranking
    if name == "spearman":  # a numeric outcome has no difference of means to break ties
        ranking = ranking[
            np.unique(featsift.score(X, y, name)[ranking], return_index=True)[1][::-1]
        ]
    assert (np.diff(ranking) < 0).all()


@pytest.mark.parametrize("n", [2000, 250_000, 1_000_000])
@pytest.mark.parametrize("name", ["auc", "kruskal", "spearman", "pearson", "f", "chi2", "logistic"])
def test_a_rare_column_among_many_rows_gets_the_hypergeometric_tail(name, n):
    x, y = np.zeros((n, 1), np.int8), np.arange(n) < n // 1000 + 5
    x[:2] = x[-3:] = 1
    exact = stats.hypergeom.sf(1, n, 5, y.sum())
    assert_allclose(featsift.screen(x, y, name).pvalue, exact, rtol=1e-3)


@pytest.mark.parametrize(("few", "n"), [(2, 17_000), (3, 2000), (2, 300_000), (40, 90)])
def test_a_class_on_top_gets_the_chance_of_that(few, n):
    result = featsift.screen(np.arange(float(n))[:, None], np.arange(n) >= n - few)
    assert_allclose(result.pvalue, 2 / math.comb(n, few), rtol=1e-6)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize(("few", "n"), [(4, 9), (11, 38), (50, 100), (1, 200)])
def test_small_rank_tests_are_exact(few, n, alternative):
    X, y = arranged("normal", few, n, 20)
    expected = stats.mannwhitneyu(X[y], X[~y], alternative=alternative, method="exact").pvalue
    assert_allclose(featsift.screen(X, y, alternative=alternative).pvalue, expected, rtol=1e-8)
    if n < 50:
        gaps = X + 0.3
        pairs = np.r_[0 * gaps, gaps], np.arange(2 * n) >= n
        result = featsift.screen(*pairs, subjects=np.arange(2 * n) % n, alternative=alternative)
        assert set(result.test) == {"signed_rank"}
        assert_allclose(
            result.pvalue, stats.wilcoxon(gaps, alternative=alternative, method="exact").pvalue
        )


@pytest.mark.parametrize("name", ["t", "pooled_t", "f", "moderated_t"])
@pytest.mark.parametrize("few", [3, 5])
def test_with_few_normal_rows_a_named_model_keeps_its_pvalues(name, few):
    X, y = np.random.default_rng(0).normal(size=(2 * few, 2000)), np.arange(2 * few) < few
    X[y, :100] += 10
    kept = logs(X, y, name) == logs(X, y, name, method="asymptotic")
    assert kept.mean() > 0.99
    assert kept[:100].mean() > 0.95


def test_moderated_t_finds_genes_that_are_switched_on():
    rng, y = np.random.default_rng(0), np.arange(8) >= 5
    X = np.log2(1 + rng.poisson(np.geomspace(8, 1000, 1000) * rng.gamma(20, 0.05, (8, 1000))))
    X[~y, :30] = 0
    assert (featsift.screen(X, y, "moderated_t").pvalue_fdr[:30] < 0.01).all()


@kinds
@pytest.mark.parametrize(("few", "n"), [(3, 50), (5, 100), (20, 300)])
def test_with_a_small_class_welch_is_never_more_significant_than_the_pooled_test(kind, few, n):
    X, y = arranged(kind, few, n)
    assert (logs(X, y, "t") >= logs(X, y, "pooled_t") - 1e-8).all()


def test_ranks_that_cannot_be_significant_give_one_warning():
    X = np.random.default_rng(0).normal(size=(8, 5))
    with pytest.warns(UserWarning, match="below 0.1,.*'moderated_t'") as caught:
        featsift.screen(X[:6], np.arange(6) % 2)
    assert len(caught) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        featsift.screen(X, np.arange(8) % 2)
        featsift.screen(X[:6], np.arange(6) % 2, "moderated_t")


@pytest.mark.parametrize("name", ["auc", "pooled_t", "chi2", "t"])
def test_beside_rare_columns_maxt_finds_as_much_as_holm(name):
    rng, y = np.random.default_rng(0), np.arange(1500) < 80
    X = rng.binomial(2, np.geomspace(0.001, 0.5, 3000), (1500, 3000))
    X[:, :100] = rng.binomial(2, 0.3 + 0.2 * y[:, None], (1500, 100))
    ours, raw = (
        featsift.screen(X, y, name, permutations=1000, random_state=0, method=m)
        for m in ("auto", "asymptotic")
    )
    holm = (ours.adjust("holm") <= 0.05).sum()
    assert (ours.pvalue_fwer <= 0.05).sum() >= 0.85 * holm > 2 * (raw.pvalue_fwer <= 0.05).sum()
    assert_array_equal(ours.pvalue_permutation, raw.pvalue_permutation)
