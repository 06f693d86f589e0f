"""`screen_each_outcome` gives what `screen` gives for each outcome."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import featsift as fs

FIELDS = "statistic", "strength", "effect", "stderr", "slope", "slope_stderr", "n", "log10_pvalue"


def study(seed=0, rows=160, gaps=True):
    """Common, rare and skewed columns. Normal, skewed, tied, uneven and gappy outcomes."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(rows, 2))
    genotypes = rng.binomial(2, np.geomspace(0.005, 0.5, 120), (rows, 120))
    X = np.c_[genotypes, rng.normal(size=(rows, 40)) + Z[:, :1], rng.lognormal(size=(rows, 40))]
    noise = rng.normal(size=(rows, 12))
    noise[:, 3] = np.exp(1.5 * noise[:, 3])
    noise[:, 4] *= np.exp(Z[:, 0] / 2)
    noise[:, 5] = rng.uniform(-2, 2, rows)
    noise[0, 6] = 40
    effects = rng.normal(0, 0.6, (200, 12)) * (rng.random((200, 12)) < 0.02)
    Y = X @ effects + noise + Z[:, 1:]
    Y[:, 7], Y[:, 8] = Y[:, 7].round() + 0.5, 1e9 + Y[:, 8]
    X[:, 30] = 1
    if gaps:
        X[:, ::3][rng.random((rows, 67)) < 0.03] = np.nan
        Y[:, 9:][rng.random((rows, 3)) < [0.02, 0.1, 0.4]] = np.nan
    return X, Y, Z, rng.integers(0, 3, rows)


def design_of(name, Z, strata):
    return {k: v for k, v in (("covariates", Z), ("strata", strata)) if k in name}


def assert_same(found, expected, kept=slice(None)):
    for name in FIELDS:
        assert_allclose(
            getattr(found, name)[kept], getattr(expected, name)[kept], 1e-4, 1e-7, err_msg=name
        )


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@pytest.mark.parametrize("statistic", ["pearson", "spearman"])
@pytest.mark.parametrize("name", ["", "covariates", "strata", "covariates and strata"])
def test_each_outcome_equals_its_own_screening(name, statistic, alternative):
    X, Y, Z, strata = study()
    options = design_of(name, Z, strata) | {"alternative": alternative}
    expected = [fs.screen(X, y, statistic, **options) for y in Y.T]
    for k, found in fs.screen_each_outcome(X, Y, statistic, **options).items():
        assert_same(found, expected[k])
    for below in (1e-2, 1e-4):
        results = fs.screen_each_outcome(X, Y, statistic, keep_below=below, **options)
        assert sum((result.pvalue < below).sum() for result in expected) > 2
        for k, found in results.items():
            assert_array_equal(found.pvalue >= 0, expected[k].pvalue < below)
            assert_same(found, expected[k], found.pvalue >= 0)


def test_textbook_pvalues_are_scipys():
    X, Y, *_ = study(gaps=False)
    X, Y = X[:, 60:], Y[:, :8]
    expected = stats.pearsonr(X[:, None], Y[:, :, None], axis=0)
    frame = fs.screen_each_outcome(X, Y, "pearson", method="asymptotic").to_frame()
    assert_allclose(frame.pvalue, expected.pvalue.ravel(), 1e-8)
    assert_allclose(fs.score(X, Y, "pearson"), expected.statistic, 1e-9)
    assert_allclose(fs.score(X, Y), stats.spearmanr(Y, X).statistic[:8, 8:], 1e-9)


def test_the_long_frame_counts_the_tests_that_it_drops():
    X, Y, Z, _ = study(gaps=False)
    X, Y = pd.DataFrame(X).add_prefix("x"), pd.DataFrame(Y).add_prefix("y")
    whole = fs.screen_each_outcome(X, Y, covariates=Z).to_frame()
    results = fs.screen_each_outcome(X, Y, covariates=Z, keep_below=0.01)
    frame, expected = results.to_frame(), whole[whole.pvalue < 0.01].reset_index(drop=True)
    exact = expected.pvalue_fdr < 0.01
    assert 5 < exact.sum() < len(frame)
    pd.testing.assert_frame_equal(frame[exact], expected[exact], check_dtype=False, rtol=1e-4)
    assert (frame.pvalue_fdr >= expected.pvalue_fdr * 0.9999).all()
    by_outcome = np.concatenate([r.pvalue_fdr[r.pvalue >= 0] for r in results.values()])
    assert_allclose(by_outcome, frame.pvalue_fdr)
    assert f"{(X.std() == 0).sum()} untested" in repr(results["y0"]) and "y11: " not in repr(
        results
    )


@pytest.mark.parametrize("below", [None, 0.05])
def test_outcomes_and_columns_of_every_kind(below):
    X, Y, Z, strata = study()
    X = pd.DataFrame(X[:, 100:140]).assign(batch=strata.astype(str), flag=Z[:, 0] > 0)
    Y = pd.DataFrame(
        {
            "amount": Y[:, 0],
            "ill": pd.Series(np.where(Y[:, 1] > 0, "yes", "no")).mask(Z[:, 0] > 1),
            "stage": pd.qcut(Y[:, 2], 3, labels=False),
            "count": (Y[:, 2] * 20).round(),
            "same": 1.5,
        }
    )
    results = fs.screen_each_outcome(X, Y, keep_below=below)
    for name in Y.columns[:-1]:
        found, expected = results[name], fs.screen(X, Y[name])
        assert_same(found, expected, expected.pvalue < (below or 2))
        assert (found.outcome, found.dropped) == (expected.outcome, expected.dropped)
        frame = results.to_frame().query("outcome == @name")
        assert_array_equal(frame.test, expected.test[expected.pvalue < (below or 2)])
    assert "one class" in results["same"].reason[0]


@pytest.mark.parametrize("below", [None, 0.01])
def test_permutations_subjects_and_few_rows(below):
    X, Y, Z, _ = study(rows=60)
    for rows, options in (
        (slice(None), {"permutations": 200, "random_state": 0, "covariates": Z}),
        (np.arange(120) // 2, {"subjects": np.arange(120) // 2}),
        (slice(12), {}),
    ):
        results = fs.screen_each_outcome(X[rows], Y[rows, 8:11], keep_below=below, **options)
        for k, found in results.items():
            expected = fs.screen(X[rows], Y[rows, 8 + k], **options)
            kept = expected.pvalue < (below or 2)
            assert_same(found, expected, kept)
            assert_array_equal(found.pvalue_fwer[kept], expected.pvalue_fwer[kept])
            assert found.permutations == expected.permutations
        assert ("pvalue_fwer" in results.to_frame()) == ("permutations" in options)


@pytest.mark.parametrize("statistic", ["pearson", "spearman"])
@pytest.mark.parametrize("below", [None, 0.01])
def test_containers(statistic, below):
    X, Y, *_ = study(gaps=False)
    G = X[:, :120].astype(np.int8)
    expected = fs.screen_each_outcome(X[:, :120], Y, statistic, keep_below=below)
    for held in (G, np.asfortranarray(G), sparse.csr_array(G)):
        for k, found in fs.screen_each_outcome(held, Y, statistic, keep_below=below).items():
            assert_same(found, expected[k])


def test_a_perfect_fit_and_nothing_found():
    X, Y, *_ = study(gaps=False)
    assert fs.screen_each_outcome(X, X[:, 130:133], "pearson")[1].pvalue[131] == 0
    assert fs.screen_each_outcome(X, Y[::-1, :2], keep_below=1e-30).to_frame().empty


def test_memory_does_not_grow_with_the_pairs():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(50, 20_000)), rng.normal(size=(50, 2000))
    fs.screen_each_outcome(X[:, :500], Y, "pearson", keep_below=1e-4)
    tracemalloc.start()
    fs.screen_each_outcome(X, Y, "pearson", keep_below=1e-6, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[1] * Y.shape[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda Y: Y[:, 0], {}, "a column for each outcome"),
        (lambda Y: {"a": Y[:, 0]}, {}, "not of type dict"),
        (lambda Y: Y * np.nan, {}, "Outcome 0: y has no values"),
        (lambda Y: Y[1:], {}, "a row for each"),
        (lambda Y: Y, {"keep_below": 0}, "keep_below"),
        (lambda Y: np.c_[Y, np.r_[np.inf, Y[1:, 0]]], {}, "Outcome 12: y holds an infinity"),
        (lambda Y: pd.DataFrame(Y[:, :2], columns=["a", "a"]), {}, "several columns named 'a'"),
        (lambda Y: 0 * Y[:, :2], {}, "Outcome 0: y has only one"),
    ],
)
def test_bad_input(change, options, message):
    X, Y, *_ = study()
    with pytest.raises(ValueError, match=message):
        fs.screen_each_outcome(X, change(Y), **options)


def test_a_code_for_no_value_is_named():
    X, Y, *_ = study()
    Y[5, 2] = -999
    with pytest.warns(UserWarning, match="-999"):
        fs.screen_each_outcome(X, Y)


def test_a_table_without_hits_has_the_same_columns():
    X = np.random.default_rng(0).normal(size=(100, 20))
    some, none = (
        fs.screen_each_outcome(X, X[:, :2] + X[:, 2:4], "pearson", keep_below=p).to_frame()
        for p in (1e-5, 1e-100)
    )
    assert (len(some), len(none)) == (4, 0)
    assert list(none) == list(some)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@pytest.mark.parametrize("name", ["", "covariates", "strata"])
def test_no_pair_is_lost_where_gaps_hide_the_extreme_rows(name, alternative):
    """As when a trait is not measured in the people who are most ill."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 120))
    Y = rng.normal(size=(100, 3)) - X[:, :60].sum(axis=1, keepdims=True) / 5
    X[:12] += np.tile([0, 3, -3, 30, -30], 24)
    Y[12:24] += [0, -4, 20]
    Y[:12, 1:] = X[12:24, ::2] = np.nan
    options = design_of(name, rng.normal(size=100), np.arange(100) % 2)
    options |= {"statistic": "pearson", "alternative": alternative}
    for k, found in fs.screen_each_outcome(X, Y, keep_below=0.05, **options).items():
        expected = fs.screen(X, Y[:, k], **options).pvalue < 0.05
        assert expected.any()
        assert_array_equal(found.pvalue >= 0, expected)


@pytest.mark.parametrize("gappy", ["outcomes", "columns"])
@pytest.mark.parametrize("name", ["covariates", "strata"])
def test_no_pair_is_lost_where_gaps_take_most_of_a_batch(name, gappy):
    rng = np.random.default_rng(0)
    batch, lacking = np.arange(300) < 60, np.arange(300) < 50
    first = rng.normal(size=(300, 40)) + np.outer(batch & ~lacking, rng.uniform(4, 7, 40))
    second = rng.normal(size=(300, 40)) + first / 6
    second[lacking] = np.nan
    X, Y = (first, second) if gappy == "outcomes" else (second, first)
    options = design_of(name, batch, batch) | {"statistic": "pearson", "method": "asymptotic"}
    whole = fs.screen_each_outcome(X, Y, **options).to_frame()
    kept = fs.screen_each_outcome(X, Y, keep_below=0.05, **options).to_frame()
    assert len(kept) == (whole.pvalue < 0.05).sum() > 40


@pytest.mark.parametrize("statistic", ["pearson", "spearman"])
def test_an_outcome_that_the_design_explains_is_untested_wherever_it_stands(statistic):
    X, Y, Z, strata = study(gaps=False)
    X, Y = np.c_[Z[:, 0], X[:, 120:130]], np.c_[Y[:, 0], Z @ [1, 2], strata + 0.5, Y[:, 1]]
    Y[3:, 3] = np.nan
    results = fs.screen_each_outcome(X, Y, statistic, covariates=Z, strata=strata)
    for k in (1, 2, 3):
        with pytest.raises(ValueError, match="nothing") as refusal:
            fs.screen(X, Y[:, k], statistic, covariates=Z, strata=strata)
        assert set(results[k].reason) == {str(refusal.value)}
        assert f"{k}: {refusal.value}" in repr(results)
    assert_same(results[0], fs.screen(X, Y[:, 0], statistic, covariates=Z, strata=strata))
    assert statistic == "spearman" or "constant given the covariates" in results[0].reason[0]


def test_adaptive_permutations_with_keep_below():
    X, Y, *_ = study(gaps=False)
    X, Y = np.c_[Y[:, 0] + Y[:, 1], X[:, 120:125]], Y[:, :2]
    options = {"permutations": "adaptive", "random_state": 0}
    found = fs.screen_each_outcome(X, Y, keep_below=1e-3, **options)[0]
    expected = fs.screen(X, Y[:, 0], **options)
    assert found.pvalue_permutation[0] == expected.pvalue_permutation[0]
    assert found.permutations == expected.permutations


def test_outcomes_however_they_are_held():
    X, Y, *_ = study()
    X = X[:, 120:130]
    expected = fs.score(X, Y)
    for held in (sparse.csr_array(Y), anndata.AnnData(sparse.csr_matrix(Y)), Y.tolist()):
        assert_allclose([r.statistic for r in fs.screen_each_outcome(X, held).values()], expected)
    cells = anndata.AnnData(X), anndata.AnnData(Y)
    assert_allclose(fs.score(*cells), expected)
    with pytest.raises(ValueError, match="index of Y differs"):
        fs.screen_each_outcome(cells[0], cells[1][::-1])


def test_rows_that_mix_numbers_and_labels():
    X, Y, *_ = study()
    labels = [np.nan if v != v else "ab"[int(v > 0)] for v in Y[:, 10]]
    rows = [list(row) for row in zip(Y[:, 0], labels, strict=True)]
    assert_allclose(fs.score(X, rows), [fs.score(X, Y[:, 0]), fs.score(X, labels)])


def test_ranks_of_three_against_three_warn_once():
    Y = np.c_[np.arange(6) % 2, np.arange(6) // 3]
    with pytest.warns(UserWarning, match="below 0.1,") as caught:
        fs.screen_each_outcome(study()[0][:6, 120:130], Y)
    assert len(caught) == 1


def test_a_summary_says_what_it_leaves_out():
    X, Y, *_ = study(gaps=False)
    lines = repr(fs.screen_each_outcome(X, Y[::-1], keep_below=1e-30)).splitlines()
    assert (lines[1], lines[-1]) == ("0: none", "and 2 more")


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
@pytest.mark.parametrize("rows", [61, 515, 1300, 7000])
def test_narrow_products_lose_no_pair(rows, alternative, dtype):
    """Many pairs lie near the limit. Some are perfect, and some have outliers in the same rows."""
    rng = np.random.default_rng(rows)
    Z, Y = rng.normal(size=(rows, 3)), rng.normal(size=(rows, 70))
    Y[:2, :3] = [6.5, -9.5, 60.5]
    X = rng.normal(size=(rows, 420)) + np.tile(Y, 6) * rng.normal(0, 4.5 / rows**0.5, 420)
    X[:, :70], X[:2, 70:73] = Y * np.resize([1, -1], 70), 12
    X = (X * 10).clip(-120, 120).astype(dtype)
    if dtype == "float64":
        X[:, 100:120] *= np.geomspace(1e-200, 1e200, 20)
        X[:, 120:140] += 1e9
        X[:, 140:160] += 1e4 * Z[:, :1]
    if dtype == "float32":
        X[rng.random(X.shape) < np.resize([0, 0.002, 0.01, 0.04, 0.15, 0.6], 420)] = np.nan
        X[np.abs(Y).argsort(axis=0)[-3:], np.arange(140, 210)] = np.nan
    options = {"covariates": Z, "alternative": alternative}
    whole = fs.screen_each_outcome(X, Y, **options).to_frame()
    expected = whole[whole.pvalue < 1e-5].reset_index(drop=True).drop(columns="pvalue_fdr")
    found = fs.screen_each_outcome(X, Y, keep_below=1e-5, **options).to_frame()
    assert (expected.pvalue > 1e-7).sum() > 5
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=1e-4)
