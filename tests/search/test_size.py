"""How many features a search keeps when it is not told."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from featsift import SequentialSelector

OLS = LinearRegression()


def linear(seed, rows, width, real=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, X[:, :real].sum(axis=1) + rng.normal(size=rows)


def kept(selector, *data):
    return set(selector.fit(*data).get_support(indices=True).tolist())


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
