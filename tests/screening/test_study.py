"""Strata, subjects, covariates and adaptive permutations."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import twins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import expit

import featsift

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.normal(size=80),
        "gaps": np.where(rng.random(80) < 0.2, np.nan, rng.normal(size=80)),
        "level": rng.choice(list("abc"), 80),
        "two": rng.integers(0, 2, 80),
        "three": rng.integers(0, 3, 80),
        "number": rng.normal(size=80),
        "batch": rng.choice(list("pqrs"), 80),
        "age": rng.normal(50, 9, 80),
    }
)
DESIGNS = {
    "C(batch)": {"strata": DATA.batch},
    "age": {"covariates": DATA.age},
    "age + C(batch)": {"covariates": DATA[["age", "batch"]]},
    "C(batch) + age": {"covariates": DATA.age.to_numpy(), "strata": DATA.batch},
}


def screen(columns, y, name, **options):
    return featsift.screen(DATA[columns], DATA[y], name, method="asymptotic", **options)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("x", ["x", "gaps"])
def test_linear_models(x, design):
    fit, ours = (
        smf.ols(f"{x} ~ two + {design}", DATA).fit(),
        screen([x], "two", "t", **DESIGNS[design]),
    )
    expected = [part["two"] for part in (fit.tvalues, fit.pvalues, fit.params, fit.bse)]
    assert_allclose(np.r_[ours.statistic, ours.pvalue, ours.effect, ours.stderr], expected)
    fit = smf.ols(f"number ~ {x} + {design}", DATA).fit()
    assert_allclose(screen([x], "number", "pearson", **DESIGNS[design]).pvalue, fit.pvalues[x])
    for response, term, arguments in [
        (x, "C(three)", ([x], "three")),
        ("number", "level", (["level"], "number")),
    ]:
        row = sm.stats.anova_lm(smf.ols(f"{response} ~ {design} + {term}", DATA).fit(), typ=2).loc[
            term
        ]
        ours = screen(*arguments, "f", **DESIGNS[design])
        assert_allclose(np.r_[ours.statistic, ours.pvalue], [row.F, row["PR(>F)"]])


def test_the_logistic_score_test():
    ours = screen(["x", "gaps", "level"], "two", "auto", covariates=DATA[["age", "batch"]])
    for j, (column, rows) in enumerate([("x", DATA), ("gaps", DATA.dropna()), ("level", DATA)]):
        null = smf.glm("two ~ age + C(batch)", rows, family=sm.families.Binomial()).fit(tol=1e-13)
        extra = pd.get_dummies(rows[[column]], drop_first=True).to_numpy(float)
        assert_allclose(ours.pvalue[j], np.ravel(null.score_test(exog_extra=extra)[1])[0], 1e-6)
    full = smf.glm("two ~ x + age + C(batch)", DATA, family=sm.families.Binomial()).fit()
    assert_allclose([ours.effect[0], ours.stderr[0]], [full.params.x, full.bse.x], 0.08)


def test_mantel_haenszel_and_van_elteren():
    parts = [part.dropna() for _, part in DATA.groupby("batch")]
    tables = [pd.crosstab(part.gaps > 0, part.two).to_numpy() for part in parts]
    marks = (DATA.gaps > 0).where(DATA.gaps.notna()).astype(float).to_frame()
    ours = featsift.screen(marks, DATA.two, "chi2", strata=DATA.batch, method="asymptotic")
    assert_allclose(ours.pvalue, sm.stats.StratifiedTable(tables).test_null_odds().pvalue)
    gap = variance = weights = 0
    for part in parts:
        n, m = len(part), part.two.sum()
        gap += (part.gaps.rank() @ part.two - m * (n + 1) / 2) / (n + 1)
        variance, weights = variance + m * (n - m) / 12 / (n + 1), weights + m * (n - m) / (n + 1)
    ours = screen(["gaps"], "two", "auc", strata=DATA.batch)
    assert_allclose(ours.pvalue, 2 * stats.norm.sf(abs(gap) / variance**0.5))
    assert_allclose(ours.statistic, 0.5 + gap / weights)


@pytest.mark.parametrize(
    ("name", "columns", "y"),
    [
        *[(name, ["x", "age"], "two") for name in ("auc", "t")],
        *[(name, ["x", "age"], "three") for name in ("kruskal", "f")],
        *[(name, ["x", "age"], "number") for name in ("spearman", "pearson")],
        *[
            (name, ["level"], y)
            for name, y in [("chi2", "three"), ("f", "number"), ("kruskal", "number")]
        ],
    ],
)
def test_permutations_within_strata_equal_brute_force(name, columns, y):
    shuffles = np.tile(np.arange(80), (40, 1))
    for rows in DATA.groupby("batch").indices.values():
        shuffles[:, rows] = rng.permuted(shuffles[:, rows], axis=1)
    options = {"strata": DATA.batch, "method": "asymptotic"}
    null = np.array(
        [
            featsift.screen(DATA[columns], DATA[y].to_numpy()[s], name, **options).pvalue
            for s in shuffles
        ]
    )
    ours = featsift.screen(DATA[columns], DATA[y], name, permutations=shuffles, **options)
    own, adjusted, _ = twins.count(-np.log(ours.pvalue), -np.log(null), "greater")
    assert_allclose(
        [ours.pvalue_permutation, ours.pvalue_fwer], (np.array([own, adjusted]) + 1) / 41
    )


def test_freedman_lane_equals_brute_force():
    shuffles = rng.permuted(np.tile(np.arange(80), (60, 1)), axis=1)
    null = smf.ols("number ~ age", DATA).fit()
    for column, name in (("x", "pearson"), ("level", "f")):
        options = {"covariates": DATA.age, "method": "asymptotic"}
        ys = null.fittedvalues.to_numpy() + null.resid.to_numpy()[shuffles]
        pvalues = np.array(
            [featsift.screen(DATA[[column]], y, name, **options).pvalue[0] for y in ys]
        )
        ours = featsift.screen(DATA[[column]], DATA.number, name, permutations=shuffles, **options)
        assert_allclose(ours.pvalue_permutation, (1 + (pvalues <= ours.pvalue).sum()) / 61)


def test_pairs_are_enumerated():
    X, y, pairs = rng.normal(size=(16, 3)), np.arange(16) % 2, np.arange(16) // 2
    X[0, 2] = np.nan
    ours = featsift.screen(X, y, "t", subjects=pairs, permutations=1000, method="asymptotic")
    assert (ours.enumerated, ours.permutations) == (True, 256)
    for j, gaps in enumerate((X[1::2] - X[::2]).T):
        gaps = gaps[gaps == gaps]
        sums = np.abs(list(itertools.product([1, -1], repeat=len(gaps))) @ gaps)
        assert_allclose(ours.pvalue[j], stats.ttest_1samp(gaps, 0).pvalue)
        assert_allclose(ours.pvalue_permutation[j], np.mean(sums >= sums[0] - 1e-12))


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_subjects_are_averaged(hold):
    subjects = rng.permutation(np.repeat(np.arange(20), 3))
    X = rng.poisson(0.5, (60, 5)) * 1.0
    X[3, 1], X[:, 4] = np.nan, 0.21
    ours = featsift.screen(
        hold(X), subjects % 2, subjects=subjects, permutations=99, random_state=0
    )
    means = featsift.screen(
        pd.DataFrame(X).groupby(subjects).mean(), np.arange(20) % 2, permutations=99, random_state=0
    )
    assert_allclose(
        [ours.statistic, ours.pvalue, ours.pvalue_fwer],
        [means.statistic, means.pvalue, means.pvalue_fwer],
    )


def holds_level(pvalues):
    pvalues = pvalues[pvalues == pvalues]
    return all(
        (pvalues <= a).sum() <= 1.15 * a * len(pvalues) + 3 * (a * len(pvalues)) ** 0.5
        for a in (0.05, 1e-3)
    )


@pytest.mark.parametrize("name", ["auto", "t"])
@pytest.mark.parametrize("noise", ["normal", "lognormal"])
@pytest.mark.parametrize("repeats", [(3, 3), (1, 10), (10, 1)])
def test_level_with_repeated_rows(repeats, noise, name):
    rng = np.random.default_rng(1)
    subjects = np.repeat(np.arange(60), np.repeat(repeats, [15, 45]))
    X = rng.normal(size=(60, 3000))[subjects] / 3 + getattr(rng, noise)(size=(len(subjects), 3000))
    result = featsift.screen(
        X, subjects < 15, name, subjects=subjects, permutations=999, random_state=0
    )
    assert holds_level(result.pvalue)
    assert holds_level(result.pvalue_permutation)


@pytest.mark.parametrize("size", [2, 5, 100])
@pytest.mark.parametrize(
    ("name", "classes"),
    [("auc", 2), ("t", 2), ("chi2", 2), ("kruskal", 3), ("f", 3), ("spearman", 0)],
)
def test_level_under_a_confounded_batch(name, classes, size):
    rng = np.random.default_rng(2)
    batch = np.arange(400) // size
    shift = batch % 2
    X = rng.binomial(2, np.geomspace(0.005, 0.1, 5000) * (1 + 3 * shift[:, None]))
    y = (
        rng.binomial(classes - 1, 0.05 + 0.4 * shift)
        if classes
        else rng.lognormal(shift) * (rng.random(400) < 0.1 + shift / 2)
    )
    assert holds_level(featsift.screen(X, y, name, strata=batch).pvalue)
    assert not holds_level(featsift.screen(X, y, name).pvalue)


@pytest.mark.parametrize("name", ["auto", "t"])
def test_level_for_rare_variants_with_covariates(name):
    rng = np.random.default_rng(3)
    Z = rng.normal(size=(1000, 10))
    y = rng.random(1000) < expit(-3.2 + 0.7 * Z[:, 0])
    X = rng.binomial(2, np.geomspace(0.002, 0.05, 10_000) * 2 * expit(Z[:, :1]))
    assert holds_level(featsift.screen(X, y, name, covariates=Z).pvalue)
    assert not holds_level(featsift.screen(X, y, name, covariates=Z, method="asymptotic").pvalue)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mutual_info", {"covariates": DATA.age}, "cannot adjust for covariates"),
        (np.var, {"strata": DATA.batch}, "cannot compare within strata"),
        ("t", {"covariates": DATA.two}, "leave nothing"),
        ("t", {"strata": DATA.two}, "constant within every stratum"),
        ("t", {"subjects": np.arange(80) // 2}, "y varies within"),
        ("t", {"strata": DATA.batch[:9].tolist()}, "80 rows but strata has 9"),
        ("t", {"strata": DATA.batch, "permutations": [np.arange(80)[::-1]]}, "between strata"),
        ("signed_rank", {"strata": DATA.batch}, "needs pairs"),
    ],
)
def test_no_argument_is_ignored(name, options, message):
    with pytest.raises(ValueError, match=message):
        screen(["x"], "two", name, **options)


def test_selectors_and_each_class_take_the_design():
    for options in [*DESIGNS.values(), {"subjects": np.arange(80)}]:
        expected = featsift.screen(DATA[["x", "gaps"]], DATA.three == 1, **options).pvalue
        selector = featsift.FilterSelector(k=1).fit(DATA[["x", "gaps"]], DATA.three == 1, **options)
        assert_allclose(selector.screening_.pvalue, expected)
        assert_allclose(
            featsift.screen_each_class(DATA[["x", "gaps"]], DATA.three, **options)[1].pvalue,
            expected,
        )


def mean_gap(X, y):
    return np.abs(X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0))


def test_adaptive_permutations_go_far_enough_for_a_false_discovery_rate():
    X, y = np.random.default_rng(4).normal(size=(60, 3000)), np.arange(60) % 2
    X[:, :2] += 2.5 * y[:, None]
    result = featsift.screen(X, y, "t", permutations="adaptive", random_state=0)
    assert holds_level(result.pvalue_permutation[2:])
    assert_allclose(result.pvalue_permutation[2:].mean(), 0.5, atol=0.03)
    assert np.isnan(result.pvalue_fwer).all()
    assert (featsift.adjust(result.pvalue_permutation)[:2] <= 0.005).all()
    selector = featsift.FilterSelector(mean_gap, random_state=0).fit(X[:, :300], y)
    assert_array_equal(selector.get_support(indices=True), [0, 1])


BATCH = np.repeat([0, 1, 2], 200)


@pytest.mark.parametrize("mix", [[190, 5, 5], [160, 20, 20], [67, 67, 66]])
@pytest.mark.parametrize(
    ("name", "argument"),
    [("kruskal", "strata"), ("f", "strata"), ("chi2", "strata"), ("f", "covariates")],
)
def test_level_with_several_degrees_of_freedom(name, argument, mix):
    y = np.concatenate([np.repeat(np.roll([0, 1, 2], s), mix) for s in range(3)])
    X = np.random.default_rng(0).binomial(2, np.geomspace(0.001, 0.1, 3000), (600, 3000))
    result = featsift.screen(X, y, name, **{argument: BATCH.astype(str)})
    assert holds_level(result.pvalue)
    assert not (result.pvalue < 1e-6).any()
    X[:, 0] = (y == 1) * (np.arange(600) % 2)
    assert featsift.screen(X[:, :1], y, name, **{argument: BATCH.astype(str)}).pvalue[0] < 1e-3


@pytest.mark.parametrize("argument", ["strata", "covariates"])
def test_level_of_rare_categories_in_a_confounded_batch(argument):
    rng = np.random.default_rng(0)
    y = rng.random(600) < np.array([0.03, 0.5, 0.97])[BATCH]
    X = rng.choice(3, (600, 1000), p=[0.99, 0.006, 0.004])
    assert holds_level(
        featsift.screen(X, y, categorical=range(1000), **{argument: BATCH.astype(str)}).pvalue
    )


def test_level_when_batches_differ_in_variance():
    rng, sd = np.random.default_rng(0), np.array([1, 3, 1])[BATCH]
    X, extra = rng.normal(size=(600, 3000)) * sd[:, None], rng.normal(size=600)
    for name, y in [("pearson", rng.normal(size=600) * sd), ("t", rng.random(600) < sd**2 / 18)]:
        assert holds_level(featsift.screen(X, y, name, strata=BATCH, covariates=extra).pvalue)
        assert holds_level(featsift.screen(X, y, name, covariates=BATCH.astype(str)).pvalue)


@pytest.mark.parametrize("lacking", [(0.2, 0), (0, 0.5), (0.02, 0), (0.02, 0.02)])
def test_logistic_level_when_gaps_follow_the_outcome(lacking):
    rng = np.random.default_rng(0)
    age = rng.normal(size=1000)
    y, X = (
        rng.random(1000) < expit(1.5 * age - 2.5),
        age[:, None] + rng.normal(size=(1000, 1000)) / 2,
    )
    X[rng.random(X.shape) < np.where(y, *lacking)[:, None]] = np.nan
    assert holds_level(featsift.screen(X, y, covariates=age).pvalue)


def test_subjects_are_evened_by_the_values_that_a_column_has():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    X, y = rng.lognormal(sigma=1.5, size=(600, 2000)), subjects < 15
    X[:, 0] = y + rng.random(600) / 2
    X[rng.random(X.shape) < np.where(y, 0.8, 0.1)[:, None]] = np.nan
    pvalues = featsift.screen(X, y, subjects=subjects).pvalue
    assert pvalues[0] < 1e-6
    assert holds_level(pvalues[1:])


def test_auto_picks_what_can_run():
    X, pairs = DATA[["x"]].assign(flag=DATA.x > 0), np.arange(80) // 2
    assert set(featsift.screen(X, np.arange(80) % 2, subjects=pairs, covariates=DATA.age).test) == {
        "t"
    }
    assert set(featsift.screen(X, DATA.three, covariates=DATA.age).test) == {"f"}
    ages = np.repeat(np.arange(20, 50, 3), 8)
    assert featsift.screen(X[["x"]], ages, subjects=ages).test[0] == "spearman"


def test_binned_columns_are_averaged_first():
    statistic, subjects = featsift.statistics.Chi2(bins=2), np.arange(80) // 2
    means = featsift.score(DATA[["x"]].groupby(subjects).mean(), np.arange(40) % 2, statistic)
    assert_allclose(
        featsift.screen(DATA[["x"]], subjects % 2, statistic, subjects=subjects).statistic, means
    )
