"""A score with no formula, ranked among the p-values of another statistic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.naive_bayes import GaussianNB

import featsift


def mean_gap(X, y):
    return abs(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)) / X.std(axis=0)


def table(seed, rows=150, noise=40):
    """A perfect number, a category that tells a fair amount, and noise of both kinds."""
    rng = np.random.default_rng(seed)
    perfect = rng.normal(size=rows)
    y = perfect > 0
    columns = {f"word {j}": rng.choice(list("abc"), rows) for j in range(noise)}
    columns |= {f"number {j}": rng.normal(size=rows) for j in range(noise)}
    columns["telling"] = np.where(y ^ (np.arange(rows) % 4 == 0), "a", "b")
    return pd.DataFrame(columns | {"perfect": perfect}), y


def mixed(numeric="pr_auc"):
    return {"numeric": numeric, "categorical": "chi2"}


@pytest.mark.parametrize("numeric", ["pr_auc", "mic", "a", "relief", "cat", mean_gap])
@pytest.mark.parametrize("seed", range(3))
def test_real_columns_of_both_kinds_rank_above_noise(numeric, seed):
    X, y = table(seed)
    result = featsift.screen(X, y, mixed(numeric))
    assert set(result.top(2).feature) == {"perfect", "telling"}
    numbers = result.ranking[result.method[result.ranking] == "none"]
    assert len(numbers) == 41 and np.isnan(result.pvalue[numbers]).all()
    assert (np.diff(result.strength[numbers]) <= 0).all()


def test_a_curve_that_only_the_score_can_see():
    X, _ = table(0, rows=300)
    y = np.sin(8 * X.perfect) > 0
    assert featsift.screen(X, y, mixed("mic")).top(1).feature == ["perfect"]


@pytest.mark.parametrize("numeric", ["pr_auc", "mic"])
def test_a_perfect_column_leads_strong_categories_in_real_data(reference, numeric):
    X, status = reference.split("credit", "Status")
    y = status == "bad"
    X["perfect"] = y + np.random.default_rng(0).random(len(y)) / 2
    assert featsift.screen(X, y, mixed(numeric)).top(1).feature == ["perfect"]


def test_noise_of_both_kinds_is_interleaved():
    X, y = table(0, noise=300)
    result = featsift.screen(X.iloc[:, :-2], y, mixed())
    assert 30 < (result.test[result.ranking[:100]] == "pr_auc").sum() < 70


@pytest.mark.parametrize("permutations", [19, "adaptive"])
def test_the_least_permutation_pvalue_does_not_hold_a_column_back(permutations):
    X, y = table(0)
    result = featsift.screen(X, y, mixed(), permutations=permutations, random_state=0)
    assert result.pvalue[-1] > result.pvalue[-2]
    assert result.top(2).feature.tolist() == ["perfect", "telling"]
    rest = result.ranking[result.pvalue[result.ranking] > 0.05 + 1e-9]
    assert (np.diff(result.pvalue[rest]) >= 0).all()


def test_the_score_may_be_that_of_the_categories():
    X, y = table(0)
    X["telling"], X["perfect"] = np.where(y, "a", "b"), np.cos(np.arange(len(y)))
    result = featsift.screen(X, y, {"numeric": "t", "categorical": mean_gap})
    assert result.top(1).feature == ["telling"]


def test_every_way_to_select():
    X, y = table(1, noise=5)
    real, coded = np.arange(12) >= 10, X.apply(lambda c: c.factorize(sort=True)[0])
    function = featsift.score_func(mixed(), categorical=[*range(5), 10])
    for selector, data in (
        (featsift.FilterSelector(mixed(), k=2), X),
        (featsift.FilterSelector(mixed(), fdr=0.01, random_state=0), X),
        (featsift.FilterSelectorCV(GaussianNB(), mixed(), ks=[2]), X),
        (SelectKBest(function, k=2), coded),
        (SelectFdr(function, alpha=0.01), coded),
    ):
        assert_array_equal(selector.fit(data, y).get_support(), real)
    report = featsift.nested_cv(featsift.FilterSelector(mixed(), k=2), GaussianNB(), X, y, n_jobs=1)
    assert_array_equal(report.frequency, real)
