"""Batches of draws, and the counts under them against plain products of the same draws."""

import threading
from concurrent.futures import ThreadPoolExecutor

import designs
import numpy as np
import pytest
import twins
from designs import DESIGNS, crossed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import featsift
from featsift._data.outcome import read_outcome
from featsift._data.sparse_blocks import SparseBlock
from featsift._data.study import read_study, with_study
from featsift._null.bernoulli import Bernoulli
from featsift._null.permutation import draws as module
from featsift._null.permutation.draws import Batch, Draws
from featsift._null.permutation.lookups import LookupSums
from featsift._null.risk_sets import RiskSets
from featsift._screening import counter


def designed(y, strata=None, covariates=None):
    study = read_study(None, len(y), strata, None, covariates)
    return with_study(read_outcome(y, len(y)), study)


@pytest.mark.parametrize("size", [1, 7, 52, 53, 200])
def test_draws_are_the_same_however_they_are_batched(size):
    """5,000 rows have a new seed every 52 draws."""
    outcome = designed(np.arange(5000) % 3, strata=np.arange(5000) % 4)
    before = np.array([[0.2], [0.5]]) + np.zeros(5000)
    whole, pieces = Batch(Draws(130, outcome, 1), 0, 130), Batch(Draws(130, outcome, 1), 0, 130)
    for make in (Batch.orders, Batch.classes, lambda b: b.classes(before), lambda b: b.uniforms(9)):
        assert_array_equal(np.vstack([make(piece) for piece in pieces.pieces(size)]), make(whole))
    assert len(np.unique(whole.orders()[:, :20], axis=0)) == 130
    assert (outcome.design.codes[whole.orders()] == outcome.design.codes).all()


@crossed(designs=["plain", "strata", "covariates", "sets and covariates", "pairs"])
def test_small_batches_that_are_never_kept_change_nothing(name, design, monkeypatch):
    X, y = designs.counts(name, design), designs.outcome(name, design)
    options = {"permutations": 150, "random_state": 0, **DESIGNS[design]}
    monkeypatch.setattr(module, "_SEEDED_CELLS", 5 * designs.ROWS)
    expected = featsift.screen(X, y, name, **options)
    for constant, value in [("_MOST_KEPT", 0), ("_CODED_CELLS", 64 * 96), ("_ORDERED_CELLS", 1)]:
        monkeypatch.setattr(module, constant, value)
    result = featsift.screen(X, y, name, **options)
    assert_array_equal(result.pvalue_permutation, expected.pvalue_permutation)
    assert_array_equal(result.pvalue_fwer, expected.pvalue_fwer)
    assert_allclose(result.null_max, expected.null_max, 1e-9)


@pytest.fixture
def counted(monkeypatch):
    """Each form that is counted, with its draws and its columns' counts."""
    calls, count_form = [], counter.count_form

    def spy(form, sign, draws, *rest):
        counts, thresholds = count_form(form, sign, draws, *rest)
        calls.append((form, Batch(draws, 0, len(draws)), counts))
        return counts, thresholds

    monkeypatch.setattr(counter, "count_form", spy)
    return calls


def by_products(form, batch):
    """The form's value under each draw."""
    if form.weights is None:
        cuts = np.arange(len(form.probabilities))[:, None]
        handed = (batch.classes(form.probabilities)[:, None] <= cuts) - form.probabilities
    else:
        handed = batch.weights(form.weights)
    sums = np.einsum("bki,tic->ktbc", handed, np.array(form.terms))
    parts = np.array([sum(w * sums[key] for key, w in each.items()) for each in form.contrasts])
    u = (parts**2).sum(axis=0)
    return u / (1 - u * (0 if form.curvature is None else form.curvature))


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("logistic", 2),
        ("auc", 2),
        ("t", 2),
        ("chi2", 2),
        ("chi2", 3),
        ("f", 3),
        ("f", 10),
        ("cox", 0),
    ],
)
def test_bernoulli_and_risk_set_counts_equal_plain_products(name, classes, stratified, counted):
    rng, rows = np.random.default_rng(0), 450
    age, strata = rng.normal(size=rows), np.arange(rows) % 3 if stratified else None
    X = rng.binomial(2, np.geomspace(0.01, 0.5, 70), (rows, 70)).astype(float)
    X[rng.random(X.shape) < np.resize([0, 0, 0.02, 0.3], 70)] = np.nan
    latent = age + rng.normal(size=rows) + np.nan_to_num(X[:, 60])
    y = (stats.rankdata(latent) - 1) * classes // rows
    if name == "cox":
        y = np.rec.fromarrays([rng.random(rows) < 0.6, (9 - latent).round(1)])
    options = {"covariates": age, "strata": strata, "permutations": 300, "random_state": 0}
    result = featsift.screen(X, y, name, method="asymptotic", **options)
    observed, null = np.full(70, np.nan), np.full((300, 70), np.nan)
    for form, batch, _ in counted:
        assert (form.probabilities is None) == (name == "cox")
        values = np.vstack([form.observed**2, by_products(form, batch)])
        if len({form.df for form, _, _ in counted}) > 1:
            values = (np.cbrt(values / form.df) - 1 + 2 / (9 * form.df)) * np.sqrt(4.5 * form.df)
        observed[form.columns], null[:, form.columns] = values[0], values[1:]
    own, adjusted, _ = twins.count(observed, null, "greater")
    assert_array_equal(np.rint(result.pvalue_permutation * 301) - 1, own)
    assert_array_equal(np.rint(result.pvalue_fwer * 301) - 1, adjusted)
    assert abs((result.pvalue_permutation - result.pvalue)[40:].mean()) < 0.04  # the common columns


def test_bernoulli_draws_follow_the_fitted_probabilities():
    outcome = designed(designs.outcome("f", "plain"), designs.BATCH, designs.AGE)
    model = Bernoulli(outcome)
    classes = Batch(Draws(20_000, outcome, 0), 0, 20_000).classes(model.before)
    shares = [(classes == k).mean(axis=0) for k in range(3)]
    assert_allclose(shares, model.probabilities, atol=0.015)


def test_each_event_picks_a_row_of_its_risk_set():
    """Two events tie, and the second stratum's event can pick only its own rows."""
    y = np.rec.fromarrays(
        [[False, True, True, False, True, False, True, False], [1, 2, 2, 3, 4, 1, 2, 3]]
    )
    outcome = designed(y, strata=[0] * 5 + [1] * 3)
    model = RiskSets(outcome)
    weights = Batch(Draws(40_000, outcome, 0), 0, 40_000).weights(model.weights)[:, 0]
    picks = weights * model.length
    tied, later = 1 / 4 + 1 / 6, 1 / 4 + 1 / 3  # Efron's second pick halves the tied rows
    assert_allclose(picks.mean(axis=0), [0, tied, tied, later, later + 1, 0, 0.5, 0.5], atol=0.012)
    assert_allclose(picks[:, 5:].sum(axis=1), 1)


@crossed(designs=["plain", "strata", "covariates"])
def test_the_default_divides_each_column_by_its_critical_ratio(name, design):
    """Values under the draws come from screening each column alone, and on the raw scale."""
    rng, rows = np.random.default_rng(0), 400
    X = 1.0 * (rng.random((rows, 12)) < np.geomspace(0.012, 0.5, 12))
    y = rng.random(rows) < 0.06
    if name in ("pearson", "spearman"):
        y = y * rng.lognormal(size=rows)
    elif name == "cox":
        y = np.rec.fromarrays([y, rng.random(rows)])
    statistic = featsift.statistics.ModeratedT(3.0, 0.1) if name == "moderated_t" else name
    options = {"permutations": 200, "random_state": 0}
    options |= {key: np.arange(rows) % 3 for key in DESIGNS[design]}
    result = featsift.screen(X, y, statistic, **options)
    alone = [featsift.screen(x[:, None], y, statistic, method="asymptotic", **options) for x in X.T]
    raw = np.array([[*each.compared, *each.null_max] for each in alone]).T
    if name == "t" and design != "plain":  # observed values are lowered, for unequal variances
        unadjusted = np.array([each.pvalue_permutation[0] for each in alone])
        assert (result.pvalue_permutation >= unadjusted).all()
        return
    ratios = raw[0] / result.compared
    assert ratios.max() > 1.1 * ratios.min()
    _, adjusted, maxima = twins.count(result.compared, raw[1:] / ratios, "greater")
    assert_array_equal(result.pvalue_permutation, [each.pvalue_permutation[0] for each in alone])
    assert_array_equal(np.rint(result.pvalue_fwer * 201) - 1, adjusted)
    assert_allclose(result.null_max, maxima, 1e-6)


@pytest.mark.parametrize(
    ("rows", "permutations", "count"),
    [(100, 10**13, "10,000,000,000,000"), (40, 10**12, "137,846,528,820")],
)
def test_a_job_beyond_memory_is_refused_with_its_size(rows, permutations, count, monkeypatch):
    """The second would list all the arrangements that there are."""
    monkeypatch.setattr("featsift._data.capacity.memory_limit", lambda: 2**34)
    X, y = np.arange(float(rows))[:, None], np.arange(rows) % 2
    with pytest.raises(MemoryError, match=f"{count} permutations .* GiB .*'adaptive'"):
        featsift.screen(X, y, permutations=permutations)


def test_a_thread_that_would_wait_for_a_batch_draws_the_next():
    first, second = Batch(Draws(8, designed(np.arange(30) % 2), 0), 0, 8).pieces(4)
    begun, ahead, made = threading.Event(), threading.Event(), []

    def make(batch):
        made.append(batch.start)
        (begun if batch == first else ahead).set()
        assert ahead.wait(60)
        return np.array(batch.start)

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(first.kept, "start", make)
        begun.wait(60)
        assert first.kept("start", make) == other.result() == 0
    assert second.kept("start", make) == 4
    assert made == [0, 4]


@pytest.mark.parametrize("name", ["auc", "t", "chi2", "pearson", "spearman"])
def test_sparse_columns_stay_sparse_within_strata(name, monkeypatch):
    rng, strata = np.random.default_rng(0), np.arange(200) % 4
    X = rng.binomial(2, 0.05, (200, 40)).astype(float)
    y = X[:, 0] + rng.normal(size=200)
    y = y if name in ("pearson", "spearman") else y > 0
    options = {"strata": strata, "permutations": 100, "random_state": 0}
    expected = featsift.screen(X, y, name, **options)
    monkeypatch.setattr(SparseBlock, "values", property(lambda _: pytest.fail("made dense")))
    result = featsift.screen(sparse.csc_array(X), y, name, **options)
    assert_array_equal(result.pvalue_permutation, expected.pvalue_permutation)
    assert_array_equal(result.pvalue_fwer, expected.pvalue_fwer)


@pytest.mark.parametrize("rows", [40, 330, 336, 700, 2000])
@pytest.mark.parametrize("name", ["t", "chi2"])
def test_narrow_lanes_keep_their_bounds_under_the_most_extreme_draws(name, rows, monkeypatch):
    """Each draw puts one column's least or greatest values, or squares, into the first class."""
    rng, y, checked = np.random.default_rng(rows), np.arange(rows) >= 0.4 * rows, []
    X = rng.normal(size=(rows, 70)) ** np.resize([1, 1, 3], 70)
    X = X if name == "t" else rng.binomial(2, np.linspace(0.3, 0.7, 70), X.shape)
    orders = np.hstack([X, -X, X * X, -X * X]).argsort(axis=0).T
    tiles = LookupSums.tiles

    def spy(backend, batch):
        form = backend.observed.form
        exact = np.einsum("bi,tic->btc", batch.classes() == 0, np.array(form.terms, float))
        for first, strip, sums in tiles(backend, batch):
            lanes = sums.transpose(2, 1, 0, 3).reshape(len(exact), backend.terms, -1)[..., :70]
            found = lanes * backend.unit + backend.rest + backend.observed.expected
            checked.append(np.abs(found - exact) - backend.errors)
            yield first, strip, sums

    monkeypatch.setattr(LookupSums, "tiles", spy)
    featsift.screen(X, y, name, permutations=orders.argsort(axis=1))
    assert np.max(checked) < 1e-8
