"""Exact tests, mutual information, bins, average precision and Kendall's tau."""

import itertools
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import gammaln, xlogy
from sklearn.metrics import average_precision_score, mutual_info_score

import featsift
from featsift._data.sparse_blocks import SparseBlock
from featsift._kernels.tails import cell_sums as null_cells
from featsift._null.tails import log_factorials
from featsift.statistics.average_precision import PRAUC
from featsift.statistics.concordance import Kendall
from featsift.statistics.exact import Fisher, OddsRatio
from featsift.statistics.information import MutualInfo
from featsift.statistics.tables import Chi2


def rows_of(table):
    levels, classes = np.indices(np.shape(table))
    counts = np.ravel(table)
    return np.repeat(levels.ravel(), counts)[:, None], np.repeat(classes.ravel(), counts)


def awkward(rng, n):
    """Continuous, tied, mostly zero and incomplete columns; the last two are untestable."""
    X = rng.normal(size=(n, 22))
    X[:, 4:8] = X[:, 4:8].round()
    X[:, 8:16] *= rng.random((n, 8)) < 0.3
    X[:, :20:3] = np.where(rng.random((n, 7)) < 0.2, np.nan, X[:, :20:3])
    X[0, 1], X[1, 1], X[:, -2], X[:, -1] = np.inf, -np.inf, 0.21, np.nan
    return X


def bins_of(x, bins):
    return x if len(set(x)) <= bins else (2 * stats.rankdata(x) - 1) * bins // (2 * len(x))


@pytest.mark.parametrize(("name", "rows"), [("credit", None), ("credit_first300", 300)])
def test_credit_tables_match_r(reference, name, rows):
    expected = reference.read(f"{name}_tables")
    X, y = (part[:rows] for part in reference.split("credit", "Status"))
    X, known = X[list(expected.feature)], expected.fisher_p.notna().to_numpy()
    fisher = featsift.screen(X, y, Fisher())
    assert_allclose(fisher.pvalue[known], expected.fisher_p[known], rtol=1e-6)
    assert list(fisher.method) == ["exact" if k else "monte carlo" for k in known]
    assert (fisher.pvalue[~known] < 1e-35).all()
    assert_allclose(featsift.score(X, y, MutualInfo()), expected.mutual_info_nats, rtol=1e-9)


def test_sms_tables_match_r_and_stay_sparse(reference, monkeypatch):
    monkeypatch.setattr(SparseBlock, "values", property(lambda _: pytest.fail("made dense")))
    (X, y), expected = reference.sms(), reference.read("sms_presence_tables")
    result = featsift.screen(X > 0, y, OddsRatio())
    assert_allclose(result.pvalue, expected.fisher_p, rtol=1e-6, atol=1e-300)
    assert_allclose(result.statistic, expected.or_sample, rtol=1e-12)
    # R finds a limit, or its inverse if that is less, to within about 1e-4.
    for own, theirs in (
        (result.interval_low, expected.or_low),
        (result.interval_high, expected.or_high),
    ):
        with np.errstate(divide="ignore"):
            assert_allclose(np.minimum(own, 1 / own), np.minimum(theirs, 1 / theirs), atol=1.3e-4)
    assert_allclose(featsift.score(X > 0, y, MutualInfo()), expected.mutual_info_nats, atol=1e-12)
    featsift.screen(X * 0.5, y, Chi2(bins=3))


def test_kendall_matches_r(reference):
    expected = reference.read("ames_correlation")
    X, y = reference.split("ames", "Sale_Price")
    result = featsift.screen(X[list(expected.feature)], y, Kendall(), method="asymptotic")
    assert_allclose(result.statistic, expected.kendall_tau, rtol=1e-9)
    assert_allclose(result.pvalue, expected.kendall_p, rtol=1e-6, atol=1e-300)


def test_two_by_two_matches_scipy():
    rng = np.random.default_rng(0)
    tables = [[[5, 0], [0, 5]], [[0, 3], [900, 1]], [[4, 4], [4, 4]]]
    for table in tables + [rng.integers(1, top, (2, 2)) for top in (4, 9, 30, 300) * 3]:
        for side in ("two-sided", "greater", "less"):
            result = featsift.screen(*rows_of(table), OddsRatio(), alternative=side)
            found = result.statistic[0], result.pvalue[0]
            assert_allclose(found, tuple(stats.fisher_exact(table, side)), rtol=1e-9)
        limits = stats.contingency.odds_ratio(table).confidence_interval()
        assert_allclose([result.interval_low[0], result.interval_high[0]], limits, rtol=1e-6)


def test_the_frame_has_an_interval_only_if_there_is_one():
    X, y = rows_of([[3, 1], [1, 3]])
    assert "interval_high" in featsift.screen(X, y, OddsRatio()).to_frame()
    other = featsift.screen(X, y, Fisher())
    assert np.isnan(other.interval_low).all() and "interval_low" not in other.to_frame()


@pytest.mark.parametrize("shape", [(2, 2), (4, 2), (2, 4), (3, 3), (4, 3)])
def test_enumeration_matches_all_arrangements(shape):
    rng, logs, sizes = np.random.default_rng(1), log_factorials(16), np.arange(9.0)
    orders = np.array(list(itertools.permutations(range(7))))
    for scores in (logs, xlogy(sizes, sizes)) * 4:
        x, y = (rng.permutation(np.r_[:k, rng.integers(0, k, 7 - k)]) for k in shape)
        tables = np.einsum("il,bik->lkb", np.eye(shape[0])[x], np.eye(shape[1])[y[orders]])
        tables = tables.astype(int)
        null = scores[tables].sum(axis=(0, 1))
        log_p, exact = null_cells.cell_tails(tables[:, :, ::500], scores, logs, 0)
        assert exact.all()
        assert_allclose(np.exp(log_p), (null >= null[::500, None] - 1e-9).mean(axis=1))


@pytest.mark.parametrize("pull", [0.0, 0.25, 0.4])
def test_monte_carlo_matches_random_tables(pull):
    rng = np.random.default_rng(2)
    table = rng.poisson(8 * np.exp(pull * rng.normal(size=(7, 4))))
    null = stats.random_table(table.sum(axis=1), table.sum(axis=0)).rvs(200_000, random_state=rng)
    expected = (gammaln(null + 1).sum(axis=(1, 2)) >= gammaln(table + 1).sum() - 1e-7).mean()
    X, y = rows_of(table)
    result = featsift.screen(np.c_[X, 6 - X], y, Fisher())
    assert list(result.method) == ["monte carlo"] * 2 and result.pvalue[0] == result.pvalue[1]
    assert_allclose(result.pvalue, expected, rtol=0.25, atol=2e-5)


def test_a_huge_table_ends():
    rng = np.random.default_rng(3)
    x, y = rng.integers(0, 300, 20_000), rng.integers(0, 10, 20_000)
    result = featsift.screen(np.c_[x, x // 10 * 10 + y], y, Fisher())
    assert result.pvalue[0] > 0.01 and -np.inf < result.log10_pvalue[1] < -100


@pytest.mark.parametrize("side", ["greater", "less"])
def test_enumerated_permutations_give_fishers_one_sided_test(side):
    result = featsift.screen(
        *rows_of([[4, 1], [2, 4]]), Fisher(), alternative=side, permutations=999
    )
    assert_allclose(result.pvalue_permutation, result.pvalue)


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_awkward_columns_match_other_libraries(store):
    rng = np.random.default_rng(4)
    X, y, t = awkward(rng, 90), rng.integers(0, 2, 90), rng.normal(size=90).round(1)
    precision = featsift.screen(store(X), y, PRAUC())
    tau = featsift.screen(store(X), t, Kendall(), method="asymptotic")
    gain = featsift.screen(store(X), t, MutualInfo(5), method="asymptotic")
    chi2 = featsift.screen(store(X), y, Chi2(bins=4))
    for result in (precision, tau, gain, chi2):
        assert np.isnan(result.statistic[-2:]).all()
    for j, column in enumerate(X.T[:-2]):
        rows = column == column
        x = stats.rankdata(column[rows], "dense")
        both = [average_precision_score(y[rows], sign * x) for sign in (1, -1)]
        assert_allclose([precision.statistic[j], precision.strength[j]], [both[0], max(both)])
        expected = stats.kendalltau(x, t[rows], method="asymptotic")
        assert_allclose([tau.statistic[j], tau.pvalue[j]], tuple(expected))
        a, b = (np.unique(bins_of(v, 5), return_inverse=True)[1] for v in (x, t[rows]))
        assert_allclose(gain.statistic[j], mutual_info_score(a, b))
        g = stats.chi2_contingency(pd.crosstab(a, b), False, "log-likelihood")
        assert_allclose(gain.pvalue[j], g.pvalue)
        table = pd.crosstab(bins_of(x, 4), y[rows])
        assert_allclose(chi2.statistic[j], stats.chi2_contingency(table, False).statistic)


@pytest.mark.parametrize("statistic", [MutualInfo(), Chi2("auto"), PRAUC(), Kendall(), Fisher()])
def test_one_answer(statistic):
    rng = np.random.default_rng(5)
    X, y = awkward(rng, 60), rng.integers(0, 2, 60)
    X = np.clip(X, -3, 3).round() if statistic.name == "fisher" else X
    whole = featsift.screen(X, y, statistic, permutations=49, random_state=0)
    for other, columns in ((sparse.csc_array(X), slice(None)), (X[:, 9:10] * 3 + 1, slice(9, 10))):
        part = featsift.screen(other, y, statistic, permutations=49, random_state=0)
        assert_allclose(part.pvalue, whole.pvalue[columns], rtol=1e-9)
        assert_array_equal(part.statistic, whole.statistic[columns])
        assert_array_equal(part.pvalue_permutation, whole.pvalue_permutation[columns])


def test_a_few_measurements_among_zeros_are_binned():
    x, y = np.r_[1:13, np.zeros(188)], np.arange(200) < 100
    assert_allclose(featsift.score(x[:, None], y, MutualInfo()), mutual_info_score(x > 0, y))


@pytest.mark.parametrize("split", [40, 30, 20, 10, 4, 0])
def test_weighted_draws_match_a_small_tail_and_bound_a_far_one(split):
    """A level of two rows doubles a table's chance if it is split, so the tail is a short sum."""
    table = [[2, 0], [0, 2]] * (50 - split // 2) + [[1, 1]] * split
    ways = sum(comb(100, k) * 2**k * comb(100 - k, 50 - k // 2) for k in range(0, split + 1, 2))
    result, exact = featsift.screen(*rows_of(table), Fisher()), ways / comb(200, 100)
    assert result.method[0] == "monte carlo"
    assert 0.7 * exact < result.pvalue[0] < max(1.3 * exact, 1e-6)


def test_categories_are_not_binned():
    X, y = np.arange(120)[:, None] % 30, np.arange(120) % 2
    assert_allclose(featsift.score(X, y, MutualInfo(), categorical=[0]), np.log(2))
    assert_allclose(featsift.score(X, y, Chi2(bins=2), categorical=[0]), 120)
    assert featsift.score(X, y, MutualInfo()) < 0.1


@pytest.mark.parametrize("kind", ["rare", "sparse", "levels", "normal"])
@pytest.mark.parametrize("case", ["g, classes", "g, numeric", "tau, numeric", "tau, rare"])
def test_the_level_holds(kind, case):
    rng, n, width = np.random.default_rng(6), 200, 3000
    X = {
        "rare": lambda: rng.binomial(2, 10 ** rng.uniform(-2.5, -0.5, width), (n, width)),
        "sparse": lambda: rng.lognormal(size=(n, width)) * (rng.random((n, width)) < 0.04),
        "levels": lambda: rng.integers(0, 15, (n, width)),
        "normal": lambda: rng.normal(size=(n, width)),
    }[kind]()
    y = rng.normal(size=n) if "numeric" in case else (np.arange(n) < 20) * 1
    y = y * rng.integers(1, 4, n) if "rare" in case else y
    p = featsift.screen(X, y, MutualInfo() if case[0] == "g" else Kendall()).pvalue
    for level in (0.05, 0.01, 0.001):
        assert (p <= level).sum() <= stats.binom.isf(1e-3, width, level)


def test_bad_input_names_the_cure():
    X, y = rows_of([[3, 1], [1, 3], [2, 2]])
    for call, message in (
        (lambda: featsift.screen(X, y, OddsRatio()), "3 levels.*'fisher'"),
        (lambda: featsift.screen(X, y, Fisher(), alternative="less"), "no direction"),
        (lambda: featsift.screen(X + 0.5, y, Fisher()), "continuous"),
        (lambda: featsift.screen(X, np.array(["a", "b"])[y], PRAUC()), "positive"),
        (lambda: MutualInfo(1), "bins must"),
        (lambda: Chi2(bins=2.5), "bins must"),
        (lambda: Fisher(seed=-1), "seed must"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
