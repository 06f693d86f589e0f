import itertools

import numpy as np
import pandas as pd
import pytest
import twins
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import problems
from scipy import sparse, special, stats

import featsift
from featsift._null.permutation import counting, stepdown
from featsift._null.permutation.draws import BATCH
from featsift._null.permutation.products import DenseProducts

RAW = {"method": "asymptotic"}  # maxT then compares the statistics as they are


def shuffles(rows, count, seed=0):
    return np.random.default_rng(seed).permuted(np.tile(np.arange(rows), (count, 1)), axis=1)


def assert_counts(result, observed, null, alternative="two-sided"):
    own, adjusted, maxima = twins.count(observed, null, alternative)
    assert_array_equal(np.rint(result.pvalue_permutation * (len(null) + 1)) - 1, own)
    assert_array_equal(np.rint(result.pvalue_fwer * (len(null) + 1)) - 1, adjusted)
    assert_allclose(result.null_max, maxima, rtol=1e-6, atol=1e-7)


def on_one_scale(X, y, name, values):
    """Wilson and Hilferty's normal score, where degrees of freedom differ."""
    if twins.TWINS[name][1]:
        return values
    df = np.array([len(set(y[x == x])) - 1 for x in X.T])
    if name == "chi2":
        df *= [len(set(x[x == x])) - 1 for x in X.T]
    if len(set(df[values[0] == values[0]])) < 2:
        return values
    df = np.maximum(df, 1)
    return (np.cbrt(values / (1 if name == "f" else df)) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))


@pytest.mark.parametrize("name", twins.TWINS)
@settings(max_examples=30)
@given(data=st.data())
def test_counts_equal_brute_force(name, data):
    X, y = data.draw(problems(name, rows=(4, 60), columns=(1, 12)))
    signed = twins.TWINS[name][1]
    alternative = data.draw(st.sampled_from(["two-sided", "greater", "less"][: 3 if signed else 1]))
    permutations = np.vstack([np.arange(len(y)), shuffles(len(y), 24)])
    values = on_one_scale(
        X, y, name, np.array([twins.relabelled(X, y, name, p) for p in permutations])
    )
    result = featsift.screen(X, y, name, permutations=permutations, alternative=alternative, **RAW)
    own, adjusted, maxima = twins.count(values[0], values, alternative if signed else "greater")
    assert_array_equal(np.rint(result.pvalue_permutation * 26) - 1, own)
    assert_array_equal(np.rint(result.pvalue_fwer * 26) - 1, adjusted)
    assert_allclose(result.null_max, maxima, rtol=1e-5, atol=1e-3 * (not signed) + 1e-7)


def by_products(X, labels, name):
    """The compared value under each row of 0/1 `labels`, from float64 matrix products."""
    n, n1 = len(X), labels[0].sum()
    n0 = n - n1
    if name == "chi2":
        marks = [(level == X).astype(float) for level in range(3)]
        return sum((labels @ m - n1 * m.mean(0)) ** 2 / m.sum(0) for m in marks) * n * n / (n0 * n1)
    X = stats.rankdata(X, axis=0) if name == "auc" else X.astype(float)
    X = X - X.mean(axis=0)
    sums, squares = labels @ X, (X * X).sum(axis=0)
    if name == "auc":
        return sums / np.sqrt(squares * n0 * n1 / (n * (n - 1)))
    within1 = labels @ (X * X) - sums**2 / n1
    within0 = (1 - labels) @ (X * X) - sums**2 / n0
    if name == "t":
        variance = within1 / (n1 * (n1 - 1)) + within0 / (n0 * (n0 - 1))
    else:
        variance = (within0 + within1) / (n - 2) * (1 / n0 + 1 / n1)
    return sums * (1 / n0 + 1 / n1) / np.sqrt(variance)


LARGE = {
    "normal": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "log counts": lambda rng, shape: np.log1p(rng.poisson(0.1, shape)),
    "genotypes": lambda rng, shape: rng.binomial(2, 0.4, shape).astype(np.int8),
}


@pytest.mark.parametrize(("rows", "positives"), [(500, 250), (301, 40), (1500, 700)])
@pytest.mark.parametrize(
    ("name", "kind"),
    [*itertools.product(["auc", "t", "pooled_t"], LARGE), ("chi2", "genotypes")],
)
def test_counts_are_exact_across_lanes_batches_and_blocks(name, kind, rows, positives):
    rng = np.random.default_rng(rows)
    X, y = LARGE[kind](rng, (rows, 600_000 // rows)), (np.arange(rows) < positives).astype(float)
    X[: positives // 3, :300:7] = 2  # real effects, ahead of the noise
    permutations = shuffles(rows, BATCH + 140)
    permutations[5] = np.arange(rows)
    result = featsift.screen(X, y, name, permutations=permutations, **RAW)
    assert_counts(result, by_products(X, y[None], name)[0], by_products(X, y[permutations], name))


def test_sums_that_fill_the_narrow_lanes_do_not_wrap():
    for rows in (510, 512, 514):
        X, y = np.arange(rows, dtype=float)[:, None] * [1, -1], np.arange(rows) >= rows // 2
        permutations = np.array(
            [np.arange(rows), np.arange(rows)[::-1], np.roll(np.arange(rows), 1)]
        )
        result = featsift.screen(X, y, "auc", permutations=permutations, alternative="greater")
        assert_allclose(result.pvalue_permutation, [2 / 4, 4 / 4])


@pytest.mark.parametrize("offset", [0, 1000, 1e6])
def test_values_that_tie_on_paper_count(offset):
    X = np.array([[0.1, 0.2, 0.4, 0.2, 0.3, 0.3]]).T + offset
    result = featsift.screen(
        X, [1, 1, 1, 0, 0, 0], "pooled_t", alternative="greater", permutations=99
    )
    assert (result.pvalue_permutation[0], result.pvalue_fwer[0]) == (0.75, 0.75)


@pytest.mark.parametrize("name", ["t", "pooled_t", "f"])
def test_shifting_and_rescaling_keep_the_counts(name):
    X, y = np.random.default_rng(0).integers(0, 6, (13, 40)), np.arange(13) < 5
    plain = featsift.screen(X, y, name, permutations=2000)
    for changed in (X / 10 + 1000 * (np.arange(40) % 3), X + 10**15, X * 1e-200, X * 1e200):
        result = featsift.screen(changed, y, name, permutations=2000)
        assert_array_equal(result.pvalue_permutation, plain.pvalue_permutation)
        assert_array_equal(result.pvalue_fwer, plain.pvalue_fwer)


def test_a_constant_column_leaves_the_others_unchanged():
    X, y = np.random.default_rng(0).normal(size=(30, 5)), np.arange(30) % 2
    alone = featsift.screen(X, y, "t", permutations=500, random_state=1)
    beside = featsift.screen(np.c_[np.zeros(30), X], y, "t", permutations=500, random_state=1)
    assert_array_equal(beside.pvalue_fwer, [np.nan, *alone.pvalue_fwer])
    assert np.isnan(featsift.screen(np.zeros((30, 2)), y, permutations=50).pvalue_fwer).all()


def hollowed(X, rng):
    X = X.astype(float)
    X[rng.random(X.shape) < np.resize([0, 0.01, 0.01, 0.5], X.shape[1])] = np.nan
    return X


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("name", "kind", "rows", "classes"),
    [
        ("chi2", "genotypes", 1100, 2),  # bytes, widened several times
        ("chi2", "genotypes", 36, 2),  # many tables tie
        ("chi2", "genotypes", 300, 11),
        ("auc", "log counts", 700, 2),  # half ranks in int16, widened at nearly every sweep
        ("t", "normal", 401, 2),  # squares in narrower lanes than the values
        ("t", "genotypes", 90, 2),
        ("kruskal", "normal", 150, 10),  # no tables
        ("f", "genotypes", 150, 10),
    ],
)
def test_every_way_to_sum_equals_brute_force(name, kind, rows, classes, gaps):
    rng = np.random.default_rng(rows)
    X, y = LARGE[kind](rng, (rows, 67)), rng.permutation(rows) % classes
    X = hollowed(X, rng) if gaps else X
    permutations = np.vstack([np.arange(rows), np.argsort(y)[::-1], shuffles(rows, 10)])
    values = on_one_scale(
        X, y, name, np.array([twins.relabelled(X, y, name, p) for p in permutations])
    )
    result = featsift.screen(X, y, name, permutations=permutations)
    own, adjusted, _ = twins.count(
        values[0], values, "two-sided" if twins.TWINS[name][1] else "greater"
    )
    assert_array_equal(np.rint(result.pvalue_permutation * 13) - 1, own)
    assert_array_equal(np.rint(result.pvalue_fwer * 13) - 1, adjusted)


@pytest.mark.parametrize("rows", [254, 256, 258, 520, 1600])
@pytest.mark.parametrize("name", ["chi2", "auc", "pooled_t"])
def test_sorted_columns_fill_a_span_without_wrapping(name, rows):
    """The true labels pick every large value, and their mirror image every small one."""
    steps = np.arange(rows)[:, None] * [2, 3, rows] // rows
    X, y = steps[:, : 2 if name == "chi2" else 3], np.arange(rows) >= rows // 2
    permutations = np.array([np.arange(rows), np.arange(rows)[::-1], *shuffles(rows, 3)])
    result = featsift.screen(np.c_[X, -X], y, name, permutations=permutations)
    assert_allclose(result.pvalue_permutation, 3 / 6)
    assert_allclose(result.null_max[:2], result.compared.max())


def test_nearly_perfect_separation_counts_every_relabelling_that_repeats_the_classes():
    rng, y = np.random.default_rng(0), np.array([0, 0, 1, 1, 1])
    X = y[:, None] + rng.normal(size=(5, 200)) * 10 ** -rng.uniform(3, 14, 200)
    permutations = shuffles(5, 300)
    result = featsift.screen(X, y, "t", permutations=permutations)
    repeats = (y[permutations] == y).all(axis=1).sum()
    assert_allclose(result.pvalue_permutation, (repeats + 1) / 301)


def g_by_products(levels, classes):
    """G and its df, from levels (rows, columns) and classes (draws, rows)."""
    marks = [1.0 * (levels == level) for level in np.unique(levels)]
    g, df = 0, (sum(mark.any(axis=0) for mark in marks) - 1) * (len(np.unique(classes)) - 1)
    for k, mark in itertools.product(np.unique(classes), marks):
        cell, expected = (classes == k) @ mark, mark.sum(axis=0) * (classes[0] == k).mean()
        g = g + 2 * special.xlogy(cell, cell / np.maximum(expected, 1e-300))
    return np.maximum(g, 0), df


@pytest.fixture
def no_rescoring(monkeypatch):
    monkeypatch.delattr("featsift._screening.counter.rescore")


@pytest.mark.usefixtures("no_rescoring")
@pytest.mark.parametrize("hold", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    ("rows", "classes", "numeric"),
    [(24, 2, False), (700, 2, False), (90, 3, True), (300, 10, False)],
)
def test_mutual_information_counts_equal_brute_force(rows, classes, numeric, hold):
    rng = np.random.default_rng(rows)
    ranks = rng.permutation(rows)
    y = ranks * classes // rows
    X = rng.binomial(2, np.geomspace(0.08, 0.25, 70) * (1 + np.outer(y > 0, np.arange(70) < 9) / 2))
    X[:, 5] *= -1
    X[:, 6] = np.argsort(np.argsort(ranks * classes // rows, kind="stable")) % 2  # G is zero
    X = X[:, X.std(axis=0) > 0]
    permutations = np.vstack([np.arange(rows), shuffles(rows, BATCH + 40)])
    g, df = g_by_products(X, y[permutations])
    statistic = featsift.statistics.MutualInfo(3)
    result = featsift.screen(
        hold(X), ranks + 0.5 if numeric else y, statistic, permutations=permutations
    )
    g = np.where(g < 1e-9, 0, g)
    own = (g >= g[0] - 1e-9).sum(axis=0)
    assert_array_equal(np.rint(result.pvalue_permutation * (BATCH + 42)) - 1, own)
    if len(set(df)) > 1:
        g = (np.cbrt(g / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
    _, adjusted, maxima = twins.count(g[0], g, "greater")
    assert_array_equal(np.rint(result.pvalue_fwer * (BATCH + 42)) - 1, adjusted)
    assert_allclose(result.null_max, maxima, rtol=1e-7)


@pytest.mark.parametrize("classes", [2, 4, 0])
def test_mutual_information_from_sums_equals_measuring_again(classes):
    """Binned columns with gaps, under drawn permutations. A subclass is measured again."""

    class Again(featsift.statistics.MutualInfo):
        def compared(self, measures):
            return super().compared(measures)

    rng = np.random.default_rng(classes)
    X = hollowed(rng.normal(size=(130, 20)), rng)
    y = rng.permutation(130) % classes if classes else rng.normal(size=130)
    X[:, 4] += y
    fast, slow = (
        featsift.screen(X, y, statistic, permutations=300, random_state=0)
        for statistic in ("mutual_info", Again())
    )
    assert_array_equal(fast.pvalue_permutation, slow.pvalue_permutation)
    assert_array_equal(fast.pvalue_fwer, slow.pvalue_fwer)
    assert_allclose(fast.null_max, slow.null_max, rtol=1e-8)


def t_of_correlations(X, outcomes):
    r = stats.zscore(outcomes, axis=1) @ stats.zscore(X.astype(float)) / len(X)
    return r * np.sqrt((len(X) - 2) / (1 - r * r))


@pytest.mark.parametrize("rows", [37, 501, 2100])
@pytest.mark.parametrize("kind", LARGE)
def test_counts_of_products_are_exact_across_words_batches_and_blocks(kind, rows):
    rng = np.random.default_rng(rows)
    X, y = LARGE[kind](rng, (rows, 200_000 // rows)), rng.lognormal(size=rows)
    X[y > 3, ::7] = 2
    X, permutations = X[:, X.std(axis=0) > 0], shuffles(rows, BATCH + 140)
    permutations[5] = np.arange(rows)
    result = featsift.screen(X, y, "pearson", permutations=permutations, **RAW)
    assert_counts(result, t_of_correlations(X, y[None])[0], t_of_correlations(X, y[permutations]))


def test_a_late_draw_that_rounds_badly_moves_to_wider_words(monkeypatch):
    """The true order puts all the outcome's weight in one chunk, whose products fill an int32."""
    rng, rows = np.random.default_rng(0), 640
    y = np.r_[np.resize([1, -1], 128), np.zeros(rows - 128)] + rng.normal(0, 1e-3, rows)
    X, permutations = rng.normal(size=(rows, 40)), shuffles(rows, BATCH + 140)
    X[:, 0] = y + X[:, 0] / 20
    tried = []

    def products(observed, first, words):
        tried.append(words)
        return DenseProducts(observed, first, words)

    monkeypatch.setattr(counting, "DenseProducts", products)
    monkeypatch.setattr(counting, "_WORDS", (np.int32, np.float32, np.float64))
    for place, expected in ((0, [np.int32]), (-1, [np.int32, np.float32])):
        permutations[place], permutations[-1 - place] = np.arange(rows), permutations[1]
        tried.clear()
        result = featsift.screen(X, y, "pearson", permutations=permutations, **RAW)
        null = t_of_correlations(X, y[permutations])
        assert_counts(result, null[place], null)
        assert tried == expected


@pytest.mark.parametrize("hold", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("name", ["pearson", "pooled_t"])
def test_values_beyond_the_range_of_float32_keep_the_counts(name, hold):
    """So many draws tie that sums move on to float64, while the filter stays in float32."""
    X, y = np.random.default_rng(0).poisson(0.5, (30, 40)), np.arange(30) % 2
    plain = featsift.screen(X, y, name, permutations=999, random_state=0)
    for factor in (1e-70, 1e-42, 1e-25, 1e25, 1e42, 1e70):
        result = featsift.screen(hold(X * factor), y, name, permutations=999, random_state=0)
        assert_array_equal(result.pvalue_permutation, plain.pvalue_permutation)
        assert_array_equal(result.pvalue_fwer, plain.pvalue_fwer)


def test_a_tie_at_zero_does_not_keep_other_columns_intervals_apart(monkeypatch):
    """A ninth of the draws tie with the first column, whose interval then touches no other."""
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = 1.0 * (rng.random((200, 600)) < 0.4)
    X[0] = 1 - X[1:].sum(axis=0) % 2  # an odd total cannot be split evenly
    X[:, 0] = np.arange(200) < 100
    sizes, unite = [], stepdown._unite
    monkeypatch.setattr(stepdown, "_unite", lambda all_: sizes.append(len(all_.T)) or unite(all_))
    monkeypatch.setattr(stepdown, "_LOOSE_INTERVALS", 5000)
    featsift.screen(X, y, "chi2", permutations=1000, random_state=0, n_jobs=1)
    assert len(sizes) == 1
    assert sizes[0] < 5000


@pytest.mark.filterwarnings("ignore")
def test_a_frame_with_nothing_to_test():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=20)})
    assert np.isnan(featsift.screen(X, np.arange(20) % 2, permutations=50).pvalue_fwer).all()
