"""Awkward columns and designs, under every linear statistic."""

import tracemalloc

import designs
import numpy as np
import pytest
from designs import AGE, BATCH, DESIGNS, ROWS, crossed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import featsift

SEEDED = {"permutations": 40, "random_state": 0}
FIELDS = "statistic", "pvalue", "pvalue_permutation"


def assert_same(ours, expected, columns=slice(None), fields=FIELDS):
    for field in fields:
        found = getattr(ours, field)[columns]
        rtol = 1e-4 if field == "pvalue" else 1e-7  # a saddlepoint is found by iteration
        assert_allclose(found, getattr(expected, field), rtol, 1e-12, err_msg=field)


def alone(name):
    """A statistic that does not look at other columns."""
    return featsift.statistics.ModeratedT(3.0, 0.5) if name == "moderated_t" else name


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["auc", "t", "f", "logistic"])
def test_subject_means_that_tie_on_paper_are_untestable(name, hold):
    X = np.r_[[0.1, 0.2, 0.3, 0, 0, 0, 0] * 10, [0.3, 0.2, 0.1, 0, 0, 0, 0] * 10][:, None]
    subjects = np.arange(140) // 7
    assert np.isnan(featsift.screen(hold(X), subjects < 10, name, subjects=subjects).statistic)


@pytest.mark.parametrize("permutations", [99, 10_000, "adaptive"])
@pytest.mark.parametrize("name", ["auc", "t"])
def test_a_column_whose_balanced_means_are_constant_has_pvalues_of_one(name, permutations):
    subjects = np.repeat(np.arange(12), [1] * 6 + [5] * 6)
    X = np.random.default_rng(0).normal(size=(36, 2))
    X[np.unique(subjects, return_index=True)[1], 0] = 0
    result = featsift.screen(X, subjects < 6, name, subjects=subjects, permutations=permutations)
    assert np.isfinite(result.statistic).all()
    assert (result.pvalue[0], result.pvalue_permutation[0]) == (1, 1)
    assert permutations == "adaptive" or result.pvalue_fwer[0] == 1


def test_a_column_whose_full_means_are_constant_is_not_permuted():
    subjects = np.repeat(np.arange(12), [1] * 6 + [2] * 6)
    X = np.c_[np.r_[[1] * 6, [0, 2] * 6], np.arange(18)]
    result = featsift.screen(X, subjects < 6, subjects=subjects, permutations=99)
    assert np.isnan(
        [result.statistic[0], result.pvalue_permutation[0], result.pvalue_fwer[0]]
    ).all()


def test_an_outlier_is_noticed_whichever_row_comes_first():
    x = np.r_[1, 0, 0, 1, [0] * 5, 1, 4, 1, [0] * 5, 1, [0] * 6]
    y = np.isin(np.arange(24), [0, 2, 3, 4, 5, 8, 9, 10, 14, 15, 18, 19])
    found = [
        featsift.screen(np.roll(x, k)[:, None], np.roll(y, k), "pooled_t").pvalue for k in range(24)
    ]
    assert_allclose(found, found[0][0])


def test_a_constant_category_with_covariates_is_untested():
    result = featsift.screen(np.zeros((ROWS, 1)), AGE / 7, "t", categorical=[0], covariates=BATCH)
    assert np.isnan(result.pvalue[0])


@crossed()
def test_untestable_columns_leave_a_lone_column_unchanged(name, design):
    x, y = designs.counts(name, design)[:, [19]], designs.outcome(name, design)
    single, options = np.where(np.arange(ROWS) == 5, 1.0, np.nan), SEEDED | DESIGNS[design]
    X = np.c_[x, np.zeros(ROWS), np.full(ROWS, np.nan), np.full(ROWS, 7), single, 3 + 0 * x]
    result, expected = (featsift.screen(v, y, alone(name), **options) for v in (X, x))
    assert np.isfinite(expected.pvalue_fwer)
    assert_same(result, expected, [0], (*FIELDS, "pvalue_fwer"))
    for field in (*FIELDS, "pvalue_fwer", "effect", "stderr"):
        assert np.isnan(getattr(result, field)[1:]).all()
    assert np.isnan(featsift.screen(X[:, [2]], y, name, **options).pvalue_fwer)


@crossed()
def test_a_column_that_lacks_a_stratum_or_a_class_is_tested_on_its_own_rows(name, design):
    X, y = designs.counts(name, design)[:, [16, 18, 21]], designs.outcome(name, design)
    lowest = designs.signal(name, design) == designs.signal(name, design).min()
    for lacking in (BATCH == 1, lowest):
        result = featsift.screen(
            np.where(lacking[:, None], np.nan, X),
            y,
            alone(name),
            method="asymptotic",
            **SEEDED,
            **DESIGNS[design],
        )
        if lacking is lowest and name in designs.TWO_CLASSES:
            assert np.isnan([getattr(result, field) for field in (*FIELDS, "effect")]).all()
            continue
        options = {key: values[~lacking] for key, values in DESIGNS[design].items()}
        expected = featsift.screen(
            X[~lacking], y[~lacking], alone(name), method="asymptotic", **options
        )
        assert_same(result, expected, fields=["statistic", "pvalue", "n"])
        assert np.isfinite(result.pvalue_fwer).all()


@crossed([name for name in designs.NAMES if name != "chi2"])
def test_the_size_of_the_values_changes_no_test(name, design):
    X, y = designs.counts(name, design)[:, 12:], designs.outcome(name, design)
    options = SEEDED | DESIGNS[design]
    expected = featsift.screen(X, y, name, **options)
    for scale in (1e-200, 1e200):
        if "covariates" in options:
            options["covariates"] = AGE * scale
        result = featsift.screen(X * scale, y * scale if name == "pearson" else y, name, **options)
        assert_same(result, expected, fields=(*FIELDS, "pvalue_fwer"))
        power = {"t": 1, "pooled_t": 1, "moderated_t": 1, "logistic": -1, "cox": -1}.get(name, 0)
        assert_allclose(result.effect / scale**power, expected.effect, 1e-6, 1e-9)


@crossed()
def test_infinities_are_ranked_or_named(name, design):
    X, y = designs.counts(name, design)[:, 16:], designs.outcome(name, design)
    infinite, options = X.copy(), SEEDED | DESIGNS[design]
    infinite[7, 2], X[7, 2] = np.inf, 1e6
    if name in ("auc", "kruskal", "spearman", "signed_rank"):
        assert_same(*(featsift.screen(v, y, name, **options) for v in (infinite, X)))
    else:
        with pytest.raises(ValueError, match=r"Column 2 (holds .*inf|is read as categories)"):
            featsift.screen(infinite, y, name, **options)


@crossed(designs=["covariates", "strata and covariates", "sets and covariates"])
def test_collinear_and_constant_covariates_add_nothing(name, design):
    X, y = designs.counts(name, design)[:, 12:], designs.outcome(name, design)
    options = SEEDED | DESIGNS[design]
    expected = featsift.screen(X, y, name, **options)
    options["covariates"] = np.c_[np.full(ROWS, 0.21), AGE, 3 - AGE / 7, options.get("strata", AGE)]
    assert_same(featsift.screen(X, y, name, **options), expected)
    if name not in ("auc", "kruskal", "spearman", "chi2"):
        assert np.isnan(featsift.screen(np.c_[AGE / 10, X], y, name, **options).statistic[0])


@crossed(designs=["strata", "sets", "strata and covariates"])
def test_strata_of_one_row_add_nothing(name, design):
    X, y = designs.counts(name, design)[:, 12:], designs.outcome(name, design)
    options, more = {"method": "asymptotic", **DESIGNS[design]}, np.r_[:ROWS, :3]
    expected = featsift.screen(X, y, name, **options)
    options["strata"] = np.r_[options["strata"], -1, 50, 51]
    if "covariates" in options:
        options["covariates"] = AGE[more]
    result = featsift.screen(X[more], y[more], name, **SEEDED, **options)
    assert_same(result, expected, fields=["pvalue"])
    assert np.isfinite(result.pvalue_fwer).all()


@pytest.mark.parametrize("design", [{}, {"strata": [0, 1, 0, 1]}, {"covariates": [1, 4, 2, 2.5]}])
@pytest.mark.parametrize(
    "name", ["auto", "auc", "t", "pooled_t", "moderated_t", "f", "kruskal", "logistic", "chi2"]
)
def test_two_rows_to_a_class(name, design):
    X = np.array([[0, 1, 5, 7], [0, 3, 1, 1], [1, 1, 1, 1], [0, np.nan, np.nan, np.nan]]).T
    X = X > 2 if name == "chi2" else X
    result = featsift.screen(X, [0, 0, 1, 1], name, permutations=100, random_state=0, **design)
    assert np.nanargmax(result.strength) == 0
    assert 0.01 < result.pvalue[0] <= 1
    if "covariates" not in design:
        assert result.pvalue_permutation[0] == (2 / 4 if design else 2 / 6)
    assert_array_equal(np.isnan(result.pvalue_fwer), np.isnan(result.statistic))
    assert np.isnan(result.statistic[3])


@pytest.mark.parametrize("name", ["auto", "auc", "logistic"])
def test_ten_thousand_pairs_with_a_covariate_take_little_memory(name):
    rng, rows = np.random.default_rng(0), 20_000
    X, age, y = rng.normal(size=(rows, 8)), rng.normal(size=rows), np.arange(rows) % 2
    X[:, 0] += y / 10
    X[::50, 1] = np.nan
    featsift.screen(
        X[:200], y[:200], name, subjects=np.arange(200) // 2, covariates=age[:200], **SEEDED
    )
    tracemalloc.start()
    result = featsift.screen(X, y, name, subjects=np.arange(rows) // 2, covariates=age, **SEEDED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # a byte for each row and pair would take 200 MB
    assert result.pvalue[0] < 1e-5 < result.pvalue[1:].min()


@crossed(designs.SIGNED)
def test_one_sided_tests_mirror_each_other(name, design):
    rng, y = np.random.default_rng(0), designs.outcome(name, design)
    X = designs.counts(name, design)[:, 12:]
    X[:, 0], options = 3 * y + rng.normal(size=ROWS), SEEDED | DESIGNS[design]
    greater, less, mirror = (
        featsift.screen(sign * X, y, name, alternative=alternative, **options)
        for sign, alternative in [(1, "greater"), (1, "less"), (-1, "less")]
    )
    assert_same(greater, mirror, fields=["pvalue_permutation", "pvalue_fwer"])
    assert_allclose(greater.log10_pvalue, mirror.log10_pvalue, 0.025, np.log10(1.5))
    assert greater.pvalue[0] < 1e-3 < 0.999 < less.pvalue[0]
    assert (greater.pvalue_permutation[0], less.pvalue_permutation[0]) == (1 / 41, 1)
    assert (greater.pvalue_permutation + less.pvalue_permutation > 1).all()
    one, both = (
        featsift.screen(X, y, name, alternative=alternative, method="asymptotic", **DESIGNS[design])
        for alternative in ("greater", "two-sided")
    )
    raised = (one.effect > 0) & (both.pvalue < 1)
    assert_allclose(2 * one.pvalue[raised], both.pvalue[raised])


@crossed()
def test_adaptive_permutations_agree_with_a_fixed_number(name, design):
    X, y = designs.counts(name, design)[:, [13, 14, 16, 19, 21]], designs.outcome(name, design)
    adaptive, fixed = (
        featsift.screen(X, y, name, permutations=count, random_state=0, **DESIGNS[design])
        for count in ("adaptive", 1000)
    )
    assert_array_equal(adaptive.pvalue, fixed.pvalue)
    ours, expected = (result.pvalue_permutation.clip(0.01) for result in (adaptive, fixed))
    assert np.abs(np.log(ours / expected)).max() < 0.8  # 20 exceedances give it to about a fifth


def test_a_mixed_filter_with_a_family_wise_error_keeps_a_perfect_score():
    rng, y = np.random.default_rng(0), np.arange(200) < 40
    X = np.c_[y + rng.random(200) / 2, rng.normal(size=(200, 20)), rng.integers(0, 3, (200, 20))]
    X[:, 21] = 2 * y * (rng.random(200) < 0.8)
    selector = featsift.FilterSelector(
        {"numeric": "pr_auc", "categorical": "chi2"},
        fwer=0.05,
        categorical=range(21, 41),
        random_state=0,
    )
    assert selector.fit(X, y).get_support(indices=True).tolist() == [0, 21]
