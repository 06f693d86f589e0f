import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import (
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC

from featsift import BrainDamageSelector

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def problem(classes=0, rows=120):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 6))
    y = X[:, :3] @ [3, -2, 1] + rng.normal(size=rows)
    return X, y.argsort().argsort() * classes // rows if classes else y


def perceptron(kind, activation, *layers):
    return kind(hidden_layer_sizes=layers, activation=activation, max_iter=30, random_state=0)


def loss(model, X, y):
    if isinstance(model, RidgeClassifier):
        return np.mean((model.decision_function(X) - (2 * y - 1)) ** 2) / 2
    if is_classifier(model):
        weights = np.where(y, 3, 1) if getattr(model, "class_weight", None) else None
        return log_loss(y, model.predict_proba(X), sample_weight=weights)
    return np.mean((model.predict(X) - y) ** 2) / 2


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (LinearRegression(), 0),
        (Lasso(0.1), 0),
        (RidgeClassifier(), 2),
        (LogisticRegression(), 2),
        (LogisticRegression(class_weight={0: 1, 1: 3}), 2),
        (LogisticRegression(), 3),
        (SGDClassifier("log_loss", alpha=0.1, random_state=0), 2),
        (perceptron(MLPRegressor, "tanh", 5, 4), 0),
        (perceptron(MLPRegressor, "relu", 5), 0),
        (perceptron(MLPClassifier, "logistic", 5), 2),
        (perceptron(MLPClassifier, "tanh", 5, 4, 3), 3),
        (perceptron(MLPClassifier, "identity", 5), 3),
    ],
    ids=repr,
)
@pytest.mark.parametrize("group", [[1], [1, 4]])
def test_saliencies_equal_finite_differences(model, classes, group):
    X, y = problem(classes)
    selector = BrainDamageSelector(model, n_features_to_select=1.0, feature_groups=[group])
    selector.fit(X * 7 + 3, y)
    for j, saliency in enumerate(selector.saliencies_):
        shrink = 1e-4 * np.isin(range(6), group if j in group else j)
        losses = [loss(selector.estimator_, scale(X) * (1 + t * shrink), y) for t in (-1, 0, 1)]
        assert_allclose(saliency, np.diff(losses, 2) / 1e-8 / 2, rtol=1e-4, atol=3e-7)


@pytest.mark.parametrize(
    ("model", "classes"),
    [(Ridge(50, tol=1e-9), 0), (LogisticRegression(tol=1e-9, max_iter=999), 3)],
)
def test_units_and_storage_change_nothing(model, classes):
    X, y = problem(classes)
    X[abs(X) < 0.4], X[::17, 0] = 0, np.nan
    expected = BrainDamageSelector(model).fit(X, y)
    assert expected.ranking_[:3].tolist() == [1, 1, 1] and sorted(expected.ranking_[3:]) == [
        2,
        3,
        4,
    ]
    for other in ((X + 100) * 10.0 ** np.arange(9, -9, -3), sparse.csr_array(X), pd.DataFrame(X)):
        found = BrainDamageSelector(make_pipeline(StandardScaler(), model)).fit(other, y)
        assert_array_equal(found.ranking_, expected.ranking_)
        assert_allclose(found.saliencies_, expected.saliencies_, rtol=1e-3)


def test_weights_equal_repeated_rows():
    (X, y), weights = problem(), np.arange(120) % 4
    X[::7, 1] = np.nan
    weighted = BrainDamageSelector(Ridge()).fit(X, y, sample_weight=weights)
    repeated = BrainDamageSelector(Ridge()).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.saliencies_, repeated.saliencies_)


def test_a_perceptron_finds_what_no_line_does():
    X = np.random.default_rng(0).normal(size=(400, 8))
    network = MLPClassifier(hidden_layer_sizes=8, solver="lbfgs", alpha=1, random_state=0)
    selector = BrainDamageSelector(network, n_features_to_select=2, step=3)
    assert selector.fit(X, X[:, 2] * X[:, 5] > 0).get_support(indices=True).tolist() == [2, 5]


def test_each_fit_sees_what_the_last_one_left():
    """Twins share a weight, so dropping two at once would lose both."""
    X, _ = problem(rows=2000)
    X, y = X[:, [0, 0, 1]], 3 * X[:, 0] + 2 * X[:, 1]
    for step, kept in [(1, [0]), (2, [2])]:
        selector = BrainDamageSelector(Ridge(), n_features_to_select=1, step=step).fit(X, y)
        assert (selector.get_support(indices=True) // 2).tolist() == [j // 2 for j in kept]


def test_mixed_frames():
    X, y = problem()
    colour = np.array(["red", "green", "blue"])[np.arange(120) % 3]
    ids = [f"row {i}" for i in range(120)]
    X = pd.DataFrame({"one": 1, "a": X[:, 0], "id": ids, "noise": X[:, 5], "colour": colour})
    selector = BrainDamageSelector(LinearRegression(), n_features_to_select=2)
    assert list(selector.fit_transform(X, y + 4 * (colour == "red"))) == ["a", "colour"]
    assert selector.ranking_.tolist() == [3, 1, 3, 2, 1]
    with pytest.warns(UserWarning, match="Only 3"):
        assert selector.set_params(n_features_to_select=5).fit(X, y).support_.sum() == 3


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (RandomForestRegressor(), {}, "not RandomForestRegressor"),
        (LinearSVC(), {}, "not LinearSVC"),
        (SGDClassifier(), {}, "not SGDClassifier"),
        (Ridge(), {"n_features_to_select": 0}, "n_features_to_select must"),
        (Ridge(), {"step": 1.5}, "step must"),
    ],
)
def test_bad_arguments(model, options, message):
    with pytest.raises(ValueError, match=message):
        BrainDamageSelector(model, **options).fit(*problem(2))
