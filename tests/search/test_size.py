"""How many features a search keeps when it is not told."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from featsift import AnnealingSelector, BestFirstSelector, SequentialSelector
from featsift._search.model_matrix import read_model_matrix
from featsift._search.problem import Problem

OLS = LinearRegression()


def linear(seed, rows, width, real=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, X[:, :real].sum(axis=1) + rng.normal(size=rows)


def kept(selector, *data):
    return set(selector.fit(*data).get_support(indices=True).tolist())


@pytest.mark.parametrize(
    ("search", "width"),
    [
        (SequentialSelector(OLS), 1000),
        (SequentialSelector(OLS, floating=True), 300),
        (SequentialSelector(OLS, direction="backward"), 50),
        (SequentialSelector(OLS, scoring="neg_mean_absolute_error"), 300),
        (SequentialSelector(LogisticRegression(), scoring="roc_auc"), 200),
        (BestFirstSelector(OLS), 300),
        (AnnealingSelector(OLS, n_iter=100, random_state=0), 50),
    ],
)
def test_the_default_size_keeps_the_real_columns_and_few_others(search, width):
    def mean_errors(tol, runs):
        search.set_params(tol=tol, max_features=None if width == 50 else 15)
        data = [linear(seed, 300, width) for seed in range(runs)]
        found = [kept(search, X, y > 0 if search.scoring == "roc_auc" else y) for X, y in data]
        assert all(columns >= set(range(5)) for columns in found)
        return np.mean([len(columns) - 5 for columns in found])

    assert mean_errors(None, 5) <= 1.5
    assert mean_errors(0, 1) >= 3


def test_real_columns_that_hide_each_other_are_found():
    found = [kept(SequentialSelector(OLS), *linear(seed, 100, 1000)) for seed in range(30)]
    assert np.mean([len(set(range(5)) - columns) for columns in found]) < 0.35


def test_weights_and_repeated_rows_stop_at_the_same_size():
    """Copies of a row make a useless column look better, and must do the same for a probe."""
    for seed in range(5):
        (X, y), weights = linear(seed, 120, 60), np.random.default_rng(seed).integers(0, 9, 120)
        copies, folds = np.repeat(np.arange(120), weights), list(KFold(4).split(X))
        repeated = [[np.flatnonzero(np.isin(copies, side)) for side in fold] for fold in folds]
        weighted = SequentialSelector(OLS, cv=folds).fit(X, y, sample_weight=weights)
        columns = kept(SequentialSelector(OLS, cv=repeated), X[copies], y[copies])
        assert columns == set(weighted.path_[-1].features)


def test_rows_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    dose = rng.integers(8, size=2000)
    X = np.c_[dose, dose % 2, dose // 2 % 2, dose % 3]
    y = X[:, :3] @ [0.5, -1, -1] + rng.logistic(size=2000) > 1
    assert kept(SequentialSelector(LogisticRegression()), X, y) >= {0, 1, 2}


@pytest.mark.parametrize("store", [np.array, csr_array, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_probe_moves_the_rows_of_its_own_columns_alone(store):
    X, order = linear(0, 8, 4)[0], np.arange(8)[::-1]
    given = store(
        X if store in (np.array, csr_array) else dict(zip("abcd", X.T.copy(), strict=True))
    )
    matrix = read_model_matrix(given, [[0, 3]], bare=False)
    probe = matrix.shuffled((2,), 0, order)
    assert type(probe) is type(matrix.for_model((0, 2)))
    dense = probe.toarray() if store is csr_array else np.asarray(probe)
    assert_allclose(dense, np.c_[X[order, 0], X[:, 2], X[order, 3]])
    assert_allclose(given.toarray() if store is csr_array else np.asarray(given), X)


def test_a_refitted_model_stops_where_the_fast_one_does():
    X, y = linear(3, 100, 12, real=2)
    refitted = SequentialSelector(make_pipeline(FunctionTransformer(), OLS), cv=2, n_jobs=1)
    fast = kept(SequentialSelector(OLS, cv=2), X, y)
    assert kept(refitted, X, y) == fast < kept(SequentialSelector(OLS, cv=2, tol=0), X, y)


@pytest.mark.parametrize("options", [{}, {"scoring": "roc_auc"}, {"criterion": "bic"}])
def test_setting_candidates_aside_changes_no_step(options, monkeypatch):
    X, y = linear(0, 150, 1200, real=3)
    X[:, 700] = y + np.random.default_rng(1).normal(size=150) * 2
    X[y.argmax(), 700] = 1e6  # which hides the best column from a score test
    X[::9, 1], X[:, 900], calls = np.nan, X[:, 0], []
    search = SequentialSelector(LogisticRegression(), n_features_to_select=5, **options)
    run_kernel = Problem.run_kernel
    monkeypatch.setattr(Problem, "run_kernel", lambda *a: calls.append(len(a[3])) or run_kernel(*a))
    quick, scored = search.fit(X, y > 0).path_, sum(calls)
    monkeypatch.setattr("featsift._search.evaluator._MANY_ADDITIONS", 10**9)
    assert [step[:2] for step in quick] == [step[:2] for step in search.fit(X, y > 0).path_]
    assert 700 in quick[-1].features
    assert scored < (sum(calls) - scored) / 2


@pytest.mark.parametrize("fixed", [[], [0, 7]])
def test_the_extended_bic_is_chen_and_chens(fixed):
    X, y = linear(0, 150, 2000)
    search = SequentialSelector(OLS, criterion="ebic", fixed_features=fixed or None)
    assert kept(search, X, y) == {0, 1, 2, 3, 4, *fixed}
    for step in search.path_:
        size, part = len(step.features), X[:, step.features]
        mean_square = np.mean((y - LinearRegression().fit(part, y).predict(part)) ** 2)
        subsets = math.comb(2000 - len(fixed), size - len(fixed))
        expected = 150 * np.log(mean_square) + (size + 1) * np.log(150) + 2 * math.log(subsets)
        assert_allclose(step.score, expected)


def test_the_extended_bic_does_not_reward_keeping_everything():
    forward, backward = (
        kept(SequentialSelector(OLS, criterion="ebic", direction=direction), *linear(0, 200, 40))
        for direction in ("forward", "backward")
    )
    assert backward == forward
    assert len(backward ^ {0, 1, 2, 3, 4}) <= 1


@pytest.mark.parametrize("order", ["up", "down", "batches"])
def test_rows_sorted_by_y(order):
    X, y = linear(1, 300, 30)
    rows = np.lexsort([-y if order == "down" else y, np.arange(300) % 2 * (order == "batches")])
    search = SequentialSelector(OLS, n_features_to_select=5)
    assert kept(search, X[rows], y[rows]) == {0, 1, 2, 3, 4}
    assert_allclose(search.score_, search.fit(X, y).score_, atol=0.03)


def test_a_trend_keeps_its_runs_of_rows():
    X, y = linear(1, 300, 6)
    y += np.arange(300) / 10
    search = SequentialSelector(OLS, n_features_to_select=6).fit(X, y)
    assert_allclose(search.path_[-1].fold_scores, cross_val_score(OLS, X, y))
