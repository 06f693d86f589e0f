"""The default p-values against exact counts under real effects, and on noise."""

import itertools

import calibration
import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import comb

import featsift
from featsift._kernels.sums.histograms import histograms_of_rows
from featsift._kernels.tails.product_sums import product_tails

COLUMNS = {
    "genotypes": lambda rng, n: rng.binomial(2, 10 ** rng.uniform(-1.7, -0.5), n),
    "counts": lambda rng, n: rng.negative_binomial(0.3, rng.uniform(0.2, 0.8), n),
    "skewed": lambda rng, n: np.rint(3 * rng.lognormal(0, 1.3, n)),
    "sparse": lambda rng, n: (rng.random(n) < 0.08) * rng.integers(10, 99, n),
}


def null_of_sum(scores, m):
    """The chance of each sum of m of some whole numbers, by counting subsets."""
    others, size = scores[scores > 0], np.sort(scores)[-m:].sum() + 1
    ways = np.zeros((min(m, len(others)) + 1, size))
    ways[0, 0] = 1
    for value in others:
        ways[1:, value:] += ways[:-1, : size - value].copy()
    return comb(len(scores) - len(others), m - np.arange(len(ways))) @ ways / comb(len(scores), m)


def planted(rng, scores, count):
    """Orders of the rows that put high or low scores first, more or less strongly."""
    pulls = rng.choice([-1, 1, 1], count) * 10 ** rng.uniform(-1, 0.6, count)
    return np.argsort(
        pulls[:, None] * -stats.zscore(scores) - rng.gumbel(size=(count, len(scores)))
    )


@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
@pytest.mark.parametrize(("n", "m"), [(300, 15), (120, 60), (40, 12)])
@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("name", ["auc", "pooled_t"])
def test_close_to_exact_in_both_directions(name, kind, n, m, alternative):
    rng, X, exact = np.random.default_rng(n), [], []
    for _ in range(5):
        x = np.r_[1, COLUMNS[kind](rng, n - 1)]
        scores = 2 * stats.rankdata(x) if name == "auc" else x
        scores = (scores - scores.min()).astype(int)
        chances = null_of_sum(scores, m)
        gaps = np.arange(len(chances)) - m * scores.mean()
        gaps = np.abs(gaps) if alternative == "two-sided" else gaps
        for order in planted(rng, scores, 30):
            X.append(x[order])
            exact.append(chances[gaps >= gaps[scores[order[:m]].sum()] - 1e-9].sum())
    ours = featsift.screen(np.transpose(X), np.arange(n) < m, name, alternative=alternative).pvalue
    exact = np.array(exact)
    ratios = (ours / exact)[(exact < 1e-3) & (exact > 1e-12)]
    factor = np.where(exact > 1e-8, 1.5, 2)[(exact < 1e-3) & (exact > 1e-12)]
    assert not ratios[(ratios < 1 / factor) | (ratios > factor)].tolist()
    assert (ours < 1e-3).sum() >= 0.9 * (exact < 1e-3).sum()
    assert len(ratios) or n == 40


@pytest.mark.parametrize("m", [25, 50, 250])
@pytest.mark.parametrize("margin", [(490, 10, 0), (440, 57, 3), (300, 170, 30), (130, 250, 120)])
def test_tables_within_a_factor_of_two_of_exact(margin, m):
    rng, x = np.random.default_rng(0), np.repeat([0, 1, 2], margin)
    one, two = np.indices((margin[1] + 1, margin[2] + 1))
    cells = np.array([m - one - two, one, two])
    chances = np.prod([comb(size, cell) for size, cell in zip(margin, cells, strict=True)], axis=0)
    squares = sum((c - s * m / 500) ** 2 / s for s, c in zip(margin, cells, strict=True) if s)
    X = x[planted(rng, x, 200)].T
    seen = squares[(X[:m] == 1).sum(axis=0), (X[:m] == 2).sum(axis=0)]
    exact = np.array([chances[squares >= s - 1e-9].sum() for s in seen]) / comb(500, m)
    ratios = featsift.screen(X, np.arange(500) < m, "chi2").pvalue / exact
    ratios = ratios[(exact < 1e-3) & (exact > 1e-12)]
    assert len(ratios) > 3 or margin[2] == 0
    assert ((ratios > 0.5) & (ratios < 2)).all()


@pytest.mark.parametrize("name", ["kruskal", "f", "chi2"])
def test_rare_columns_in_many_classes_are_exact(name):
    y, x = np.repeat([0, 1, 2], [2, 4, 18]), np.r_[2, 1, 1, np.zeros(21)]
    values = []
    for rows in itertools.permutations(range(24), 3):
        if rows[1] < rows[2]:
            values.append(np.bincount(rows, [2, 1, 1], 24))
    null = featsift.score(np.transpose(values), y, name)
    result = featsift.screen(x[:, None], y, name)
    assert result.method[0] == "exact"
    assert_allclose(result.pvalue[0], np.mean(null >= twins.TWINS[name][0](x, y)[0] - 1e-9))


@pytest.mark.parametrize("name", ["auc", "t", "pooled_t", "kruskal", "f", "pearson", "spearman"])
def test_well_behaved_columns_keep_the_textbook_value(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3000))
    y = np.arange(500) % twins.TWINS[name][2] if twins.TWINS[name][2] else rng.normal(size=500)
    result = featsift.screen(X, y, name)
    assert_array_equal(result.pvalue, featsift.screen(X, y, name, method="asymptotic").pvalue)
    assert set(result.method) == {"asymptotic"}


@pytest.mark.parametrize("outcome", calibration.outcomes(500))
@pytest.mark.parametrize("kind", calibration.KINDS)
def test_noise_seldom_gives_a_discovery(kind, outcome):
    X, y = calibration.simulated(kind, 500, 400), calibration.outcomes(500)[outcome]
    for name, call in calibration.contenders(X, y, kind == "genotypes").items():
        if not name.startswith(("scikit", "SciPy")):
            assert calibration.false_alarms(call, y, 60) <= 0.14, name  # 5% + 3 deviations


def test_the_textbook_formula_fails_the_same_check():
    X, y = calibration.simulated("genotypes", 500, 2000), calibration.outcomes(500)["5% minority"]
    assert (
        calibration.false_alarms(lambda y: featsift.screen(X, y, method="asymptotic").pvalue, y, 20)
        > 0.5
    )


@pytest.mark.parametrize("rows", [12, 30, 200])
@pytest.mark.parametrize(
    ("name", "classes"), [("kruskal", 3), ("f", 3), ("kruskal", 6), ("spearman", 0), ("pearson", 0)]
)
def test_the_level_holds_in_small_samples(name, classes, rows):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(rows, 20_000))
    y = np.arange(rows) % classes if classes else rng.lognormal(size=rows)
    assert (featsift.screen(X, y, name).pvalue <= 0.002).sum() <= 62  # 40 are expected


@pytest.mark.parametrize("kind", ["log-normal", "normal"])
@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("auc", "5% minority"),
        ("pooled_t", "5% minority"),
        ("kruskal", "five classes"),
        ("pearson", "zero-inflated"),
    ],
)
def test_small_pvalues_of_noise_are_neither_too_many_nor_too_few(name, outcome, kind):
    X, y = calibration.simulated(kind, 300, 40_000), calibration.outcomes(300)[outcome]
    assert 140 <= (featsift.screen(X, y, name).pvalue <= 0.005).sum() <= 245  # 200, give or take 14


@pytest.mark.parametrize(("name", "classes"), [("auc", 2), ("kruskal", 3), ("spearman", 0)])
@pytest.mark.parametrize("rows", [60, 569])
def test_far_tails_of_ranks_follow_the_statistic(name, classes, rows):
    rng = np.random.default_rng(0)
    y = (
        np.minimum(np.arange(rows) % (classes + 1), classes - 1)
        if classes
        else rng.normal(size=rows)
    )
    X = (rng.normal(size=(rows, 2000)) + np.linspace(0, 2.5, 2000) * y[:, None]).round(2)
    result = featsift.screen(X, y, name)
    logs = result.log10_pvalue[result.strength.argsort()]
    assert (logs - np.minimum.accumulate(logs) < 0.1 - 0.01 * logs).all()


def test_welch_on_columns_that_are_all_equally_rare():
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile(np.arange(500) < 5, (1000, 1)), axis=1).T
    assert featsift.screen(X, np.arange(500) < 25, "t").pvalue_fdr.min() > 0.05


@pytest.mark.parametrize("rows", [20, 100, 1000])
def test_an_outlier_without_any_difference_is_not_significant(rows):
    """The classes' means all but agree, where a saddlepoint's correction is zero over zero."""
    rng, y = np.random.default_rng(rows), np.arange(rows) < 0.4 * rows
    X = rng.lognormal(0, 2, (rows, 3000))
    X[y] += X[~y].mean(axis=0) - X[y].mean(axis=0) + X.std(axis=0) * np.geomspace(1e-5, 1e-2, 3000)
    assert featsift.screen(X, y, "pooled_t").pvalue.min() > 0.05


@pytest.mark.parametrize("both", [True, False])
def test_outliers_on_both_sides_give_no_spike_of_significance(both):
    rng, z = np.random.default_rng(0), np.linspace(0.05, 2, 400)
    for _ in range(25):
        x, y = rng.standard_cauchy((1, 60)), rng.lognormal(0, 1.5, (1, 60))
        sums = rng.permuted(np.tile(y, (5000, 1)), axis=1) @ (x[0] - x.mean())
        drawn = ((np.abs(sums) if both else sums) / sums.std() >= z[:, None] + 0.1).mean(axis=1)
        a, b = (histograms_of_rows(side).take(np.zeros(len(z), int)) for side in (x, y))
        assert (np.exp(product_tails(a, b, 1, z, both)) > drawn / 5 - 1e-3).all()


def test_single_carriers_hold_their_level_against_outliers_with_covariates():
    """Each row is one column's carrier, so one of them always meets the greatest outcome."""
    alarms = []
    for rng in np.random.default_rng(0).spawn(100):
        y, Z = rng.lognormal(0, 1.5, 60), rng.normal(size=(60, 2))
        result = featsift.screen(np.eye(60), y, covariates=Z, permutations=199, random_state=rng)
        alarms.append([result.pvalue_fdr.min() <= 0.05, result.pvalue_fwer.min() <= 0.05])
    assert np.mean(alarms, axis=0).max() <= 0.1
