"""Permutation counts under strata, pairs and covariates, against brute force."""

import itertools
from dataclasses import replace

import designs
import numpy as np
import pytest
import twins
from designs import DESIGNS, crossed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import featsift
from featsift._screening.choice import BY_NAME

RAW = {"method": "asymptotic"}  # maxT then compares the statistics as they are
LINEAR_MODELS = "t", "pooled_t", "f", "pearson"


def shuffles(strata, count):
    """Within strata. The first leaves the rows as they are."""
    rng, out = np.random.default_rng(0), np.tile(np.arange(len(strata)), (count, 1))
    for rows in (np.flatnonzero(strata == s) for s in np.unique(strata)):
        out[1:, rows] = rng.permuted(out[1:, rows], axis=1)
    return out


def scores(values, marks, coding):
    """Shaped (rows, terms), and centred within the strata, which `marks` has as columns."""
    if coding == "levels":
        terms = 1.0 * (values[:, None] == np.unique(values)[1:])
    elif coding == "ranks":
        together = marks @ marks.T
        below = np.sign(values[:, None] - values) * together
        terms = below.sum(axis=1, keepdims=True) / (together.sum(axis=1, keepdims=True) + 1)
    else:
        terms = values[:, None]
    return terms - marks @ ((marks.T @ terms) / marks.sum(axis=0)[:, None])


def compared(x, y, strata, name, arrangements, categorical=False):
    """A complete column's chi-squared-like values, signed if df is 1, and that df.

    Row b of `arrangements` says whose x each row gets.
    """
    numbers = "ranks" if name in ("auc", "kruskal", "spearman") else "values"
    marks = 1.0 * (strata[:, None] == np.unique(strata))
    a = scores(x, marks, "levels" if categorical or name == "chi2" else numbers)
    b = scores(y, marks, numbers if categorical or name in ("pearson", "spearman") else "levels")
    sums = np.einsum("bim,ik->bmk", a[arrangements], b).reshape(len(arrangements), -1)
    if name in LINEAR_MODELS:
        covariance = np.kron(a.T @ a, b.T @ b)
    else:
        divisors = np.maximum(
            marks.sum(axis=0) - (name != "logistic" or len(x) < 10 * len(marks.T)), 1
        )
        aa, bb = (np.einsum("is,im,in->smn", marks, side, side) for side in (a, b))
        covariance = np.einsum("smn,skl,s->mknl", aa, bb, 1 / divisors).reshape(len(sums.T), -1)
    sizes, axes = np.linalg.eigh(covariance)
    if not (df := (real := sizes > 1e-10).sum()):
        return np.full(len(sums), np.nan), 0
    values = ((sums @ axes[:, real]) ** 2 / sizes[real]).sum(axis=1)
    if name in LINEAR_MODELS:
        values *= (len(x) - len(marks.T) - df) / (1 - values)
    return values * (np.sign(sums[:, 0]) if name in designs.SIGNED else 1), df


def relabelled(X, y, strata, name, permutations, categorical=False):
    """Values (permutations, columns) on the scale of maxT. Missing rows are skipped in order."""
    rows, found = np.lexsort((y, strata)), []
    orders = np.argsort(permutations)[:, rows]
    for x in X.T:
        own, places = rows[x[rows] == x[rows]], np.full(len(x), -1)
        places[own] = np.arange(len(own))
        arrangements = places[orders][places[orders] >= 0].reshape(len(orders), -1)
        found.append(compared(x[own], y[own], strata[own], name, arrangements, categorical))
    values, df = (np.array(part) for part in zip(*found, strict=True))
    if len(set(df[df > 0])) > 1:
        df = np.maximum(df, 1)[:, None]
        values = (np.cbrt(values / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
    return values.T


def assert_counts(result, observed, null, alternative):
    own, adjusted, _ = twins.count(observed, null, alternative)
    assert np.isfinite(own).mean() > 0.7
    assert_array_equal(np.rint(result.pvalue_permutation * (len(null) + 1)) - 1, own)
    assert_array_equal(np.rint(result.pvalue_fwer * (len(null) + 1)) - 1, adjusted)


def check(X, y, strata, name, hold=np.asarray, categorical=False, count=70):
    permutations = shuffles(strata, count)
    values = relabelled(X, y, strata, name, permutations, categorical)
    options = {"strata": strata, "permutations": permutations, **RAW}
    options["categorical"] = range(X.shape[1]) if categorical else None
    for alternative in ["two-sided", "greater", "less"][: 3 if name in designs.SIGNED else 1]:
        result = featsift.screen(hold(X), y, name, alternative=alternative, **options)
        assert_counts(
            result, values[0], values, alternative if name in designs.SIGNED else "greater"
        )


def columns(rng, rows, name, gaps, width=36):
    """Counts from rare to common, and some decimals. With gaps, from none to most."""
    X = rng.binomial(2, np.geomspace(0.04, 0.5, width), (rows, width)).astype(float)
    if name != "chi2":
        X[:, ::3] *= rng.lognormal(size=X[:, ::3].shape).round(1)
    X[rng.random(X.shape) < gaps * np.resize([0, 0.02, 0.2, 0.6], width)] = np.nan
    return X


LAYOUTS = {
    "batches": np.repeat([2, 0, 1, 3], [70, 45, 24, 1]),
    "small": np.arange(90) // 3,
    "large": np.arange(420) % 2,  # a column may lack more rows than a byte can count
}


@pytest.mark.parametrize(
    ("gaps", "hold"), [(0, np.asarray), (1, np.asarray), (0, sparse.csc_array)]
)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        *[(name, 2) for name in ("auc", "t", "logistic", "chi2")],
        *itertools.product(["f", "kruskal", "chi2"], [3, 11]),
    ],
)
def test_classes_within_strata(name, classes, layout, gaps, hold):
    rng = np.random.default_rng(classes)
    strata = rng.permutation(LAYOUTS[layout])
    y = rng.permutation(len(strata)) % classes
    y[(strata == 1) & (y == 0) & (layout == "batches")] = 1  # this stratum lacks a class
    check(columns(rng, len(y), name, gaps), y, strata, name, hold)


def test_a_block_that_moves_to_wider_lanes_keeps_the_intervals_of_earlier_blocks():
    """The sparse columns come first. The dense one has a score of zero, so many draws tie."""
    rng, strata, y = np.random.default_rng(0), np.arange(12) // 4, np.arange(12) % 4 + 0.5
    X = rng.poisson(0.4, (12, 5)).astype(float)
    X[:, 0] = [2, 3, 3, 2, 3, 2, 2, 3, 2, 4, 4, 2]
    check(X, y, strata, "spearman", sparse.csc_array, count=300)


@pytest.mark.parametrize("name", ["t", "pooled_t", "f"])
def test_a_column_that_varies_only_where_a_class_is_absent_has_no_effect(name):
    strata, y = np.arange(24) // 8, np.r_[np.arange(16) % 2, [0] * 8]
    X = np.random.default_rng(0).normal(size=(24, 3))
    X[:16, 0] = 1
    result = featsift.screen(X, y, name, strata=strata, permutations=50)
    assert_allclose([result.statistic[0], result.pvalue[0], result.pvalue_fwer[0]], [0, 1, 1])


@pytest.mark.parametrize("name", ["auc", "t", "logistic", "chi2"])
def test_pairs_with_gaps(name):
    check(
        columns(np.random.default_rng(0), 160, name, 0.6),
        np.arange(160) % 2,
        np.arange(160) // 2,
        name,
    )


@pytest.mark.parametrize(
    ("gaps", "hold"), [(0, np.asarray), (1, np.asarray), (0, sparse.csc_array)]
)
@pytest.mark.parametrize("size", [3, 30])
@pytest.mark.parametrize("name", ["pearson", "spearman", "f", "kruskal"])
def test_numbers_within_strata(name, size, gaps, hold):
    rng, swapped = np.random.default_rng(0), name in ("f", "kruskal")
    strata = rng.permutation(90) // size
    X = columns(rng, 90, "chi2" if swapped else name, gaps, 16)
    check(X, (rng.normal(size=90) + strata).round(1), strata, name, hold, swapped)


def test_a_few_gaps_are_filled_with_their_strata_means():
    rng, strata = np.random.default_rng(0), np.arange(400) % 4
    X, y = rng.normal(size=(400, 20)) + strata[:, None], rng.normal(size=400) + strata
    X[rng.integers(0, 400, 20), np.arange(20)] = np.nan
    filled = np.where(X == X, X, np.nanmean(X.reshape(-1, 4, 20), axis=0)[strata])
    permutations = shuffles(strata, 200)
    values = relabelled(filled, y, strata, "pearson", permutations)
    result = featsift.screen(X, y, "pearson", strata=strata, permutations=permutations, **RAW)
    assert_counts(result, values[0], values, "two-sided")


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_signed_ranks(alternative):
    X = columns(np.random.default_rng(0), 120, "chi2", 0.5)
    y, pairs = np.arange(120) % 2, np.arange(120) // 2
    gaps, permutations = np.nan_to_num(X[1::2] - X[::2]), shuffles(pairs, 200)
    sizes = stats.rankdata(np.where(gaps, np.abs(gaps), np.nan), axis=0, nan_policy="omit")
    ranks = np.nan_to_num(sizes * np.sign(gaps))
    values = (2 * y[permutations][:, 1::2] - 1) @ ranks / np.linalg.norm(ranks, axis=0)
    options = {"strata": pairs, "permutations": permutations, "alternative": alternative}
    result = featsift.screen(X, y, "signed_rank", **options, **RAW)
    assert_counts(result, values[0], values, alternative)


@pytest.mark.parametrize(
    "name", ["auc", "t", "logistic", "f", "kruskal", "chi2", "pearson", "spearman"]
)
def test_enumeration_within_strata_counts_each_columns_own_arrangements(name):
    rng, strata = np.random.default_rng(1), np.array([0, 1, 2, 0, 1, 2, 0, 1, 2, 2])
    y = np.array([0, 1, 2, 1, 0, 0, 2, 2, 1, 1]) % (2 if name in designs.TWO_CLASSES else 3)
    X = rng.integers(0, 3 if name == "chi2" else 9, (10, 8)).astype(float)
    X[0, 1] = X[[1, 4], 2] = X[[2, 9], 3] = X[[0, 3, 6], 4] = X[9, 5] = X[8, 6] = np.nan
    result = featsift.screen(X, y, name, strata=strata, permutations=500)
    assert result.enumerated
    for x, found in zip(X.T, result.pvalue_permutation, strict=True):
        rows = np.flatnonzero(x == x)[strata[x == x].argsort()]
        runs = [np.flatnonzero(strata[rows] == s) for s in range(3)]
        every = [np.hstack(p) for p in itertools.product(*map(itertools.permutations, runs))]
        values = np.abs(compared(x[rows], y[rows], strata[rows], name, np.array(every, int))[0])
        assert_allclose(found, np.mean(values >= values[0] - 1e-9))
    assert (result.pvalue_fwer >= result.pvalue_permutation).all()


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize("name", ["pearson", "spearman", "pooled_t", "auc", "f", "kruskal", "chi2"])
def test_given_permutations_with_covariates_follow_freedman_and_lane(name, stratified):
    """The outcome's residuals are permuted, and the covariates are fitted again."""
    rng, strata = np.random.default_rng(0), np.arange(60) % (3 if stratified else 1)
    X, Z = columns(rng, 60, name, 0), rng.normal(size=(60, 2))
    X, y = X[:, 12:], Z[:, 0] + rng.normal(size=60)
    if name not in ("pearson", "spearman"):
        y = np.digitize(y, [0.3] if name in designs.TWO_CLASSES else [-0.5, 0.7])
    marks, permutations = 1.0 * (strata[:, None] == np.unique(strata)), shuffles(strata, 80)
    leave = np.eye(60) - np.c_[marks, Z] @ np.linalg.pinv(np.c_[marks, Z])
    numbers = "ranks" if name in ("auc", "kruskal", "spearman") else "values"
    residuals = leave @ scores(y, marks, numbers if y.dtype == float else "levels")
    drawn = np.linalg.qr(leave @ residuals[permutations]).Q
    if name in designs.SIGNED:
        drawn = leave @ residuals[permutations]
        drawn /= np.linalg.norm(drawn, axis=1, keepdims=True)
    if name == "chi2":
        X = X[:, (X == 2).any(axis=0)]
    values = []
    for x in X.T:
        terms = leave @ scores(x, marks, "levels" if name == "chi2" else numbers)
        basis = np.linalg.qr(terms).Q if name == "chi2" else terms / np.linalg.norm(terms)
        cross = basis.T @ drawn
        values.append(cross[:, 0, 0] if name in designs.SIGNED else (cross**2).sum(axis=(1, 2)))
    values, alternative = np.array(values).T, "less" if name in designs.SIGNED else "two-sided"
    options = {"strata": strata, "covariates": Z, "alternative": alternative, **RAW}
    result = featsift.screen(X, y, name, permutations=permutations, **options)
    assert_counts(result, values[0], values, alternative)


def subclass(name):
    """It measures the columns once they are `changed`. Where the parent compares the statistic
    itself, the details stay those of the unchanged columns, and must not be permuted.
    """

    class Own(type(BY_NAME[name])):
        def measure(self, block, outcome):
            own = super().measure(
                featsift.statistics.Block(changed(block.values), block.names), outcome
            )
            if name in ("t", "pooled_t", "logistic", "f", "chi2", "cox"):
                return replace(own, details=super().measure(block, outcome).details)
            return own

    return Own()


def changed(X):
    return (X - 1) ** 2


@crossed(
    ["auc", "t", "logistic", "signed_rank", "kruskal", "chi2", "pearson"],
    ["plain", "strata", "sets", "pairs"],
)
def test_a_subclass_is_permuted_as_it_measures(name, design):
    X, y = designs.counts(name, design)[:, 12:], designs.outcome(name, design)
    options = {"permutations": 60, "random_state": 0, **DESIGNS[design], **RAW}
    ours = featsift.screen(X, y, subclass(name), **options)
    expected = featsift.screen(changed(X), y, name, **options)
    assert_allclose(ours.statistic, expected.statistic, atol=1e-12)
    assert_array_equal(ours.pvalue_permutation, expected.pvalue_permutation)
    assert_array_equal(ours.pvalue_fwer, expected.pvalue_fwer)


@crossed()
def test_a_subclass_finds_what_only_it_measures_under_every_design(name, design):
    """The first column follows the outcome only once it is changed, and the second only before."""
    rng, y = np.random.default_rng(0), designs.signal(name, design)
    subjects = DESIGNS[design].get("subjects", np.arange(designs.ROWS))
    signs = rng.choice([-1, 1], designs.ROWS)[subjects]
    X = np.c_[1 + (y - y.min()) * signs, 2 * (y > y.mean())].astype(float)
    X = X[:, :1] if name == "chi2" else X + rng.normal(size=X.shape) / 50
    options = {"permutations": 39, "random_state": 0, "method": "asymptotic", **DESIGNS[design]}
    own = featsift.screen(X, designs.outcome(name, design), subclass(name), **options)
    assert own.pvalue_permutation[0] == 1 / 40
    assert (own.pvalue_permutation[1:] > 1 / 40).all()
