"""Weights against repeated rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from featsift import SequentialSelector

OLS = LinearRegression()
LOGISTIC = LogisticRegression(solver="newton-cholesky", tol=1e-12)


class Refitted(LinearRegression):
    pass


def weighted(width=5, rows=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, width)) * 3
    return X, X[:, 1] - X[:, 3] + 3 * rng.normal(size=rows), rng.integers(0, 5, rows)


def assert_same_path(first, second):
    assert [step.features for step in first.path_] == [step.features for step in second.path_]
    for one, other in zip(first.path_, second.path_, strict=True):
        assert_allclose([one.score, *one.fold_scores], [other.score, *other.fold_scores], 1e-6)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("model", [OLS, Refitted(), make_pipeline(StandardScaler(), LOGISTIC)])
def test_weights_equal_repeated_rows(model, gaps):
    X, y, weights = weighted()
    X[::6, 1] = np.nan if gaps else 0
    y, copies = y > 0 if is_classifier(model) else y, np.repeat(np.arange(60), weights)
    folds = list(KFold(3).split(X))
    repeated = [[np.flatnonzero(np.isin(copies, side)) for side in fold] for fold in folds]
    assert_same_path(
        SequentialSelector(model, n_features_to_select=3, cv=folds).fit(
            X, y, sample_weight=weights
        ),
        SequentialSelector(model, n_features_to_select=3, cv=repeated).fit(X[copies], y[copies]),
    )


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("model", [OLS, LOGISTIC])
def test_criteria_count_a_row_as_often_as_its_weight(model, direction):
    X, y, weights = weighted(30, 200)
    y, copies = y > 0 if is_classifier(model) else y, np.repeat(np.arange(200), weights)
    search = SequentialSelector(model, criterion="bic", direction=direction)
    assert_same_path(
        clone(search).fit(X, y, sample_weight=weights), search.fit(X[copies], y[copies])
    )


def test_the_heavy_rows_choose_the_column():
    X, heavy = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 5 == 0
    y, search = (
        np.where(heavy, X[:, 0], 3 * X[:, 1]),
        SequentialSelector(OLS, n_features_to_select=1),
    )
    assert search.fit(X, y).path_[-1].features == (1,)
    assert search.fit(X, y, sample_weight=np.where(heavy, 100, 1)).path_[-1].features == (0,)


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_a_class_without_weight_is_no_class(criterion):
    X, y, _ = weighted()
    y, search = np.digitize(y, [-3, 3]), SequentialSelector(LOGISTIC, criterion=criterion)
    assert_same_path(clone(search).fit(X, y, sample_weight=y < 2), search.fit(X[y < 2], y[y < 2]))


def test_a_weight_of_zero_drops_the_row_before_the_split():
    X, y, _ = weighted()
    weights = np.arange(60) >= 25
    assert_same_path(
        SequentialSelector(OLS, n_features_to_select=2).fit(X, y, sample_weight=weights),
        SequentialSelector(OLS, n_features_to_select=2).fit(X[25:], y[25:]),
    )


@pytest.mark.parametrize(
    ("model", "weights", "message"),
    [
        (OLS, np.ones(59), "60 rows"),
        (OLS, np.r_[-1, np.nan, np.ones(58)], "negative in 2 rows"),
        (OLS, np.zeros(60), "zero"),
        (OLS, ["heavy"] * 60, "a number for each row"),
        (OLS, pd.Series(np.ones(60), range(1, 61)), "index of sample_weight"),
        (
            make_pipeline(StandardScaler(), KNeighborsRegressor()),
            np.ones(60),
            "KNeighborsRegressor",
        ),
    ],
)
def test_bad_weights_are_refused(model, weights, message):
    X, y, _ = weighted()
    with pytest.raises(ValueError, match=message):
        SequentialSelector(model).fit(pd.DataFrame(X), y, sample_weight=weights)


def test_a_scorer_that_cannot_be_weighted_warns():
    X, y, weights = weighted()
    search = SequentialSelector(
        SVR(), n_features_to_select=1, scoring=lambda m, X, y: m.score(X, y)
    )
    with pytest.warns(UserWarning, match="counts every row once"):
        search.fit(X, y, sample_weight=weights)
