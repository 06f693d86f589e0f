"""Scores that depend on other columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import twins
from numpy.testing import assert_allclose
from scipy import sparse

import featsift
from featsift.statistics import CAR, CAT, ModeratedT

rng = np.random.default_rng(0)


@pytest.mark.parametrize(("data", "positive"), [("golub", "AML"), ("parkinsons_train", "PD")])
def test_cat(reference, data, positive):
    X, y = reference.split(data, "class")
    scaled = data != "golub"
    r = reference.read(f"{data}{'_scaled' * scaled}_catscore")
    for column, options in {
        "cat": {},
        "t": {"diagonal": True},
        "empfreq_cat": {"frequency_shrinkage": 0},
        "fixed_cat": {"shrinkage": 0.5, "variance_shrinkage": 0, "frequency_shrinkage": 0},
    }.items():
        ours = featsift.score(X, y, CAT(standardize=scaled, **options), positive=positive)
        assert_allclose(ours, r[f"{column}.{positive}"], rtol=1e-6)


def test_cat_of_many_classes(reference):
    ours = featsift.score(*reference.split("khan", "class"), CAT(standardize=False))
    assert_allclose(ours, reference.read("khan_catscore").ranking_score, rtol=1e-6)


def test_car(reference):
    (X, y), r = reference.split("diabetes", "y"), reference.read("diabetes_carscore")
    for statistic, expected in [
        (CAR(), r.car),
        (CAR(True), r.marginal_shrunk),
        (CAR(shrinkage=0), r.car_lambda0),
    ]:
        assert_allclose(featsift.score(X, y, statistic), expected, rtol=1e-6)


@pytest.mark.parametrize("width", [8, 60])
def test_car_equals_the_root_of_the_whole_matrix(width):
    X, y = rng.normal(size=(20, width)) + rng.normal(size=(20, 1)), rng.normal(size=20)
    shrunk = 0.7 * np.corrcoef(np.c_[y, X].T) + 0.3 * np.eye(width + 1)
    values, vectors = np.linalg.eigh(shrunk[1:, 1:])
    expected = vectors / np.sqrt(values) @ vectors.T @ shrunk[0, 1:]
    assert_allclose(featsift.score(X, y, CAR(shrinkage=0.3)), expected)


@pytest.mark.parametrize(
    ("data", "outcome"),
    [("khan", "class"), ("pima", "type"), ("parkinsons_train", "class"), ("diabetes", "y")],
)
def test_relief(reference, data, outcome):
    r = reference.read(f"{data}_relief")
    X, y = reference.split(data, outcome)
    assert_allclose(featsift.score(X[r.feature], y, "relief"), r.relief_linear, atol=1e-6)


def test_relief_finds_an_xor_pair_in_a_mixed_table():
    X = pd.DataFrame(rng.normal(size=(300, 8))).assign(
        a=rng.choice(["u", "v"], 300), b=rng.choice(list("pqr"), 300)
    )
    y = (X.a == "u") ^ (X[2] > 0)
    X.loc[:20, [3, "b"]] = np.nan
    assert set(featsift.screen(X, y, "relief").top(2).feature) == {2, "a"}
    assert featsift.screen(X, y).pvalue_fdr.min() > 0.05


def test_limma(reference):
    r = reference.read("golub_limma")
    ours = featsift.screen(*reference.split("golub", "class"), "moderated_t", method="asymptotic")
    assert_allclose([ours.statistic, ours.pvalue, ours.effect], [r.t, r.p, r.coef], rtol=1e-6)


def test_moderated_t_with_a_batch():
    X, y, batch = rng.normal(size=(24, 3)), np.arange(24) % 2, rng.choice(list("abc"), 24)
    X[:3, 1] = np.nan
    ours = featsift.screen(X, y, ModeratedT(4, 2.0), covariates=batch, method="asymptotic")
    for j, x in enumerate(X.T):
        fit = sm.OLS(x, np.c_[y, pd.get_dummies(batch, dtype=float)], missing="drop").fit()
        variance = (4 * 2.0 + fit.ssr) / (4 + fit.df_resid)
        assert_allclose(ours.statistic[j], fit.tvalues[0] * np.sqrt(fit.scale / variance))


def test_moderated_t_keeps_its_power_on_three_against_three():
    X, y = rng.normal(size=(6, 2000)), np.arange(6) % 2
    X[:, :20] += 6 * y[:, None]
    found = featsift.screen(X, y, "moderated_t").pvalue_fdr <= 0.05
    assert found[:20].all()
    assert found.sum() <= 25


@pytest.mark.parametrize("name", ["moderated_t", "cox"])
@pytest.mark.parametrize("strata", [None, np.arange(300) % 3])
@pytest.mark.parametrize("kind", ["rare", "skewed"])
def test_the_level_holds(kind, strata, name):
    rng = np.random.default_rng(1)
    X = rng.poisson(0.02, (300, 6000)) if kind == "rare" else rng.lognormal(0, 1.5, (300, 6000))
    y = np.arange(300) < 20
    y = np.rec.fromarrays([rng.random(300) < 0.2, rng.random(300)]) if name == "cox" else y
    assert (featsift.screen(X, y, name, strata=strata).pvalue <= 0.002).sum() <= 23  # 12 expected


@pytest.mark.parametrize("statistic", [CAT(), CAR(), "relief", ModeratedT(4, 2.0)])
def test_permutations_equal_brute_force(statistic):
    X, y = rng.normal(size=(16, 5)), np.arange(16) % 2
    shuffles = rng.permuted(np.tile(np.arange(16), (40, 1)), axis=1)
    scores = featsift.score(X, np.c_[y, y[shuffles].T], statistic)
    own, adjusted, _ = twins.count(
        scores[0], scores[1:], "greater" if statistic == "relief" else "two-sided"
    )
    ours = featsift.screen(X, y, statistic, permutations=shuffles)
    assert_allclose(
        [ours.pvalue_permutation, ours.pvalue_fwer], (np.array([own, adjusted]) + 1) / 41
    )


def test_beside_another_statistic_maxt_compares_normal_scores():
    own = np.random.default_rng(3)
    X, y = np.c_[own.normal(size=(30, 4)), own.integers(0, 5, (30, 2))], np.arange(30) % 2
    shuffles = own.permuted(np.tile(np.arange(30), (40, 1)), axis=1)
    Y = np.c_[y, y[shuffles].T]
    values = np.c_[abs(featsift.score(X[:, :4], Y, "cat")), featsift.score(X[:, 4:], Y, "chi2")]
    df = np.array([1, 1, 1, 1, 4, 4])
    values = (np.cbrt(values / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
    _, adjusted, maxima = twins.count(values[0], values[1:], "greater")
    mixed = {"numeric": "cat", "categorical": "chi2"}
    ours = featsift.screen(
        X, y, mixed, categorical=[4, 5], permutations=shuffles, method="asymptotic"
    )
    assert_allclose(ours.pvalue_fwer, (adjusted + 1) / 41)
    assert_allclose(ours.null_max, maxima)


@pytest.mark.parametrize("name", ["cat", "car", "relief"])
def test_units_storage_and_constant_columns_change_nothing(name):
    X, y = rng.poisson(0.5, (30, 40_000)) * 1.0, np.arange(30) % 2
    X[:, 0] = 0
    plain = featsift.score(X[:, 1:], y, name)
    other = featsift.score(sparse.csr_array(X * np.geomspace(1e-150, 1e150, 40_000)), y, name)
    assert_allclose(other, np.r_[np.nan, plain], rtol=1e-6, atol=1e-9)


def test_refusals():
    X, y = rng.normal(size=(16, 5)), np.arange(16) % 2
    for rule in ({}, {"fdr": 0.1}, {"fwer": 0.1}):
        with pytest.raises(ValueError, match="Select by k"):
            featsift.FilterSelector("cat", **rule).fit(X, y)
    with pytest.raises(ValueError, match="at most 5,000"):
        featsift.screen(np.ones((6000, 1)), np.arange(6000) % 2, "relief")
    X[0, 3] = np.nan
    with pytest.raises(ValueError, match="Column 3 has missing"):
        featsift.screen(X, y, "cat")


@pytest.mark.parametrize("rule", [{"k": 1}, {"threshold": 0.2}])
@pytest.mark.parametrize("name", ["cat", "car"])
def test_one_sided_selection_follows_the_sign(name, rule):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 2)) + y[:, None] * [1, -2]
    assert featsift.FilterSelector(name, alternative="greater", **rule).fit(
        X, y
    ).support_.tolist() == [True, False]
