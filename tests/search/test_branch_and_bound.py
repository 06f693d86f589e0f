import itertools
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression

from featsift import ExhaustiveSelector, SequentialSelector


def search(criterion="bic", **options):
    return ExhaustiveSelector(LinearRegression(), criterion=criterion, **options)


def correlated(rows, columns, real, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return X, X[:, :real] @ rng.normal(size=real) + rng.normal(size=rows)


def untidy(seed):
    """Nine features with some of everything that makes a subset's rank differ from its size."""
    rng = np.random.default_rng(seed)
    X, y = correlated(60, 9, 5, seed)
    for j in rng.integers(9, size=seed % 4):
        X[:, j] = X[:, rng.integers(9, size=rng.integers(1, 4))].sum(axis=1)
    y = X[:, :3] @ [1, 2, 3] + [0, 1e-4][seed % 2] * y if seed % 5 == 0 else y
    X = pd.DataFrame(X * 10.0 ** rng.integers(-1, 1, 9) + 100)
    if seed % 3 == 0:
        codes = rng.integers(4, size=60)
        X[3], X[6], X[8] = pd.Categorical(codes), pd.Categorical(codes // 2), 1.0 * (codes == 3)
        y = y + rng.normal(size=4)[codes]
        X.loc[:5, 7] = np.nan
    least = int(rng.integers(2, 8))
    options = [{}, {"max_features": least}, {"n_features_to_select": least}][rng.integers(3)]
    options |= {"fixed_features": [int(rng.integers(9))]} if rng.random() < 0.3 else {}
    options |= {"feature_groups": [[1, 5]]} if rng.random() < 0.3 else {}
    weights = rng.integers(0, 4, 60) / 2 if rng.random() < 0.3 else None
    return X, y, weights, search(rng.choice(["aic", "bic", "ebic"]).item(), **options)


@pytest.mark.parametrize("seed", range(60))
def test_equals_enumeration(seed, monkeypatch):
    X, y, weights, selector = untidy(seed)
    path = selector.fit(X, y, sample_weight=weights).path_
    monkeypatch.setattr("featsift._search.branch_and_bound._WHOLE_PATH", 0)
    last = selector.fit(X, y, sample_weight=weights).path_[-1]
    monkeypatch.setattr("featsift._search.branch_and_bound._MAX_COLUMNS", 0)
    expected = selector.fit(X, y, sample_weight=weights).path_
    assert [step.features for step in path] == [step.features for step in expected]
    assert last.features == expected[-1].features


def test_sums_and_copies_stand_in_for_their_parts(monkeypatch):
    """Dropping a column costs nothing while another can take its place."""
    rng = np.random.default_rng(0)
    for size in [1, 2, 3, "auto"] * 10:
        parts = rng.normal(size=(40, 5))
        X = parts @ rng.choice([0, 0, 1], (5, 8))
        y = parts @ rng.integers(3, size=5) + rng.normal(size=40) / 10
        selector = search(n_features_to_select=size)
        found = selector.fit(X, y).path_[-1].features
        with monkeypatch.context() as patch:
            patch.setattr("featsift._search.branch_and_bound._MAX_COLUMNS", 0)
            assert found == selector.fit(X, y).path_[-1].features


def test_equals_least_squares_of_every_triple():
    X, y = correlated(50, 25, 25)

    def rss(subset):
        return np.linalg.lstsq(np.c_[np.ones(50), X[:, subset]], y)[1].item()

    best = min(itertools.combinations(range(25), 3), key=rss)
    for stored in (X, sparse.csr_array(X), X * 1e-150, X + 1e7):
        selector = search(n_features_to_select=3).fit(stored, y)
        assert selector.path_[-1].features == best
        assert_allclose(selector.score_, 50 * np.log(rss(best) / 50) + 4 * np.log(50))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_equals_leaps():
    X, y = correlated(80, 30, 12)
    script = (
        "if (!require(leaps)) quit(); d <- matrix(scan('stdin'), 80, byrow = TRUE);"
        "cat(summary(regsubsets(d[, -1], d[, 1], nvmax = 30))$rss)"
    )
    numbers = " ".join(map(str, np.c_[y, X].ravel()))
    run = subprocess.run(["Rscript", "-e", script], input=numbers, capture_output=True, text=True)
    if not run.stdout:
        pytest.skip("needs R's leaps")
    deviances, sizes = 80 * np.log(np.array(run.stdout.split(), float) / 80), np.arange(1, 31)
    found = [search("aic", n_features_to_select=int(k)).fit(X, y).score_ for k in sizes]
    assert_allclose(found, deviances + 2 * (sizes + 1), atol=1e-4)
    assert_allclose(search().fit(X, y).score_, min(deviances + np.log(80) * (sizes + 1)), atol=1e-4)


def test_a_pair_among_sixty_that_a_forward_search_misses():
    X, y = correlated(300, 60, 10)
    X[:, 50] = X[:, 40] + X[:, 50] / 100
    y += 100 * (X[:, 50] - X[:, 40])
    forward = SequentialSelector(LinearRegression(), criterion="bic").fit(X, y)
    selector = search().fit(X, y)
    assert selector.support_[[40, 50]].all() and selector.score_ < forward.score_ - 100


def test_hopeless_jobs():
    with pytest.raises(ValueError, match=r"limit of 100,000 subsets.*the 150 features"):
        search("aic", max_subsets=100_000).fit(*correlated(300, 150, 5))
    with pytest.raises(ValueError, match="would score 1,152,921,504,606,846,976"):
        search().fit(*correlated(50, 60, 5))
    assert search(max_subsets=8).fit(*correlated(50, 3, 3)).support_.any()
