"""The kernels for tall columns, against SciPy's ranks and tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import featsift
from featsift._kernels.ranks.tall import tall_rank_moments
from featsift._null import exchangeable, tails

ROWS = 40_001


def columns(rng, y):
    normal = rng.normal(size=len(y)) + y / 20
    gaps = np.where(rng.random(len(y)) < 0.1, np.nan, normal.round(2))
    ends = np.where(abs(normal) > 2, np.inf * normal, normal)
    zeros = np.where(normal > 0, 0.0, -0.0)
    single = np.arange(len(y)) == 3
    lacking = np.where(y == 1, np.nan, normal)
    return np.column_stack([normal, gaps, ends, zeros, single, lacking, y, normal * np.nan])


@pytest.mark.parametrize("rows", [7, 33, 500])
@pytest.mark.parametrize(("classes", "strata"), [(2, 1), (2, 3), (5, 1), (3, 2)])
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F")])
def test_moments_are_those_of_scipys_ranks(rows, classes, strata, dtype, order):
    rng = np.random.default_rng(rows)
    y, stratum = rng.integers(0, classes, rows), np.sort(rng.integers(0, strata, rows))
    X, groups = np.array(columns(rng, y), dtype, order=order), stratum * classes + y
    bounds = np.r_[0, np.bincount(groups, minlength=classes * strata).cumsum()]
    found = tall_rank_moments(X, groups, bounds, classes)
    for s, j in np.ndindex(strata, X.shape[1]):
        kept, own = (stratum == s) & ~np.isnan(X[:, j]), found[:, s * classes :][:, :classes, j]
        ranks = stats.rankdata(X[kept, j].astype("f8")) - (kept.sum() + 1) / 2
        assert_array_equal(own[1], np.bincount(y[kept], minlength=classes))
        assert_array_equal(own[2], np.bincount(y[kept], ranks, classes))
        assert own[3].sum() == (ranks**2).sum()
        if np.isfinite(X[kept, j]).all():
            gaps = X[kept, j] - own[4][y[kept]]
            assert_allclose(own[6:], [np.bincount(y[kept], gaps**k, classes) for k in (1, 2)], 1e-9)


@pytest.mark.parametrize("hold", [np.asarray, pd.DataFrame])
def test_screenings_agree_with_scipy(hold):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, ROWS)
    X = columns(rng, y)[:, :5]
    auc, kruskal = (featsift.screen(hold(X), k, method="asymptotic") for k in (y == 3, y))
    assert np.isnan([auc.statistic[3], kruskal.statistic[3]]).all()
    assert_allclose(kruskal.statistic[4], ROWS / (y == y[3]).sum() - 1, 1e-10)  # SciPy's cancels
    for j in range(3):
        x, classes = X[~np.isnan(X[:, j]), j], y[~np.isnan(X[:, j])]
        two = stats.mannwhitneyu(x[classes == 3], x[classes != 3], method="asymptotic")
        assert_allclose(auc.pvalue[j], two.pvalue, 1e-9)
        many = stats.kruskal(*(x[classes == k] for k in range(4)))
        assert_allclose(kruskal.statistic[j], many.statistic, 1e-7)


@pytest.mark.parametrize("design", [{}, {"strata": np.arange(ROWS) % 3}])
def test_sorting_by_class_gives_what_ranking_every_row_does(design, monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, ROWS)
    X = np.delete(columns(rng, y), 2, axis=1)
    ours = featsift.screen_each_class(X, y, **design)
    monkeypatch.setattr("featsift._kernels.ranks.tall._MOST_CLASSES", 0)
    for label, ranked in featsift.screen_each_class(X, y, **design).items():
        for field in ("statistic", "log10_pvalue", "mean_in", "ranking"):
            assert_allclose(getattr(ours[label], field), getattr(ranked, field), 1e-7, 1e-9)


@pytest.mark.parametrize("copies", [1, 6])
def test_tables_of_tall_categories(copies):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 6000)
    codes = {
        k: (rng.integers(0, k, len(y)) + y * (rng.random(len(y)) < 0.05)) % k for k in (12, 200)
    }
    gaps = np.where(rng.random(len(y)) < 0.1, np.nan, codes[12] - 5)
    numbers = [codes[12], codes[200], gaps, codes[12] * 40, codes[12] == 0]
    frame = pd.DataFrame(np.column_stack(numbers * copies))
    expected = [stats.chi2_contingency(pd.crosstab(x, y))[0] for x in numbers] * copies
    bytes_ = np.nan_to_num(gaps, nan=-127).astype("i1")[:, None]
    for X in (frame.astype("category"), frame, frame.astype("f4").to_numpy().copy("C")):
        assert_allclose(featsift.score(X, y, "chi2"), expected)
    assert_allclose(featsift.score(frame[[0, 2]].astype("category"), y), expected[:3:2])
    assert_allclose(featsift.score(bytes_, y, "chi2", missing=-127), expected[2])
    assert_allclose(featsift.score(frame[[2]].astype("category"), y, missing=99), expected[2])
    amount = y + rng.normal(size=len(y))
    f = stats.f_oneway(*(amount[gaps == level] for level in range(-5, 7))).statistic
    assert_allclose(featsift.score(frame[[2]].astype("category"), amount, "f"), f)


def test_a_fraction_among_tall_levels_is_refused():
    X = np.arange(6000.0)[:, None] % 12
    X[5000] = 2.5
    with pytest.raises(ValueError, match=r"continuous values such as 2\.5"):
        featsift.score(X, np.arange(6000) % 2, "chi2")


@pytest.mark.parametrize("cases", [20, 300, 90_000])
def test_tails_from_bins_are_those_from_sorted_values(cases, monkeypatch):
    rng, y = np.random.default_rng(cases), np.arange(210_000) < cases
    normal = rng.normal(size=(len(y), 1)) + y[:, None] * np.array([-6, 3, 6, 12]) / cases**0.4
    outlying = np.r_[1e9, normal[1:, 1]]
    gaps = np.where(np.arange(len(y)) % 50 == 49, np.nan, normal[:, 2] ** 3 + 1e6)
    X = np.column_stack([np.exp(normal), np.exp(3 * normal), outlying, gaps, -np.arange(len(y))])
    found, binned_tails = [], exchangeable.binned_tails
    monkeypatch.setattr(
        exchangeable, "binned_tails", lambda *a: found.append(binned_tails(*a)) or found[-1]
    )
    ours = featsift.screen(X, y, "pooled_t").log10_pvalue
    assert np.isfinite(np.concatenate(found)).sum() >= 2
    monkeypatch.setattr("featsift._null.tails._LEAST_BINNED", len(y))
    assert_allclose(ours, featsift.screen(X, y, "pooled_t").log10_pvalue, 0.01, 0.02)


@pytest.mark.parametrize("drawn", [2, 25, 40_000])
def test_tails_from_binned_ranks_are_those_from_all_ranks(drawn, monkeypatch):
    n = 100_001
    z = np.array([0.3, 0.6, 0.85]) * np.sqrt(3 * drawn * (n - drawn) / n)
    ours = tails.rank_sum_tails(n, np.full(3, float(drawn)), z, True)
    monkeypatch.setattr("featsift._kernels.sums.binned._RANK_BINS", n)
    assert_allclose(ours, tails.rank_sum_tails(n, np.full(3, float(drawn)), z, True), 0.003, 0.02)
