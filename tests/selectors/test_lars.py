import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from featsift import LarsSelector

METHODS = ["lar", "lasso", "stagewise"]


def standardised(X):
    X = X - X.mean(axis=0)
    lengths = np.linalg.norm(X, axis=0)
    return X / lengths, lengths


@pytest.mark.parametrize("method", ["lar", "lasso"])
def test_against_r(reference, method):
    X, y = reference.split("diabetes", "y")
    expected = reference.read("diabetes_lars").query("type == @method")
    selector = LarsSelector(method).fit(X, y)
    assert_allclose(selector.lambdas_, expected["lambda"], rtol=1e-9)
    assert_allclose(selector.coef_path_.toarray(), expected[X.columns], rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_tied_columns_enter_together(method):
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    assert_allclose(LarsSelector(method, k=2).fit(X, X.sum(axis=1)).coef_, [1, 1])
    assert LarsSelector(method, k=1).fit(X, X.sum(axis=1)).support_.tolist() == [True, False]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(8, 6), (8, 30), (40, 12), (20, 60)])
def test_optimality_with_ties_and_copies(method, shape):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(0, 2, shape).astype(float), rng.integers(0, 4, shape[0])
        X[:2] = [[0], [1]]
        X[:, 1], X[:, 2] = -X[:, 0], X[:, 3] + X[:, 4]
        selector = LarsSelector(method, k=1000).fit(X, y)
        Z, lengths = standardised(X)
        path, lambdas = selector.coef_path_.toarray() * lengths, selector.lambdas_[:, None]
        correlations = (y - path @ Z.T) @ Z
        assert lambdas[-1] == 0
        assert not path[:, 1].any()
        assert_allclose(abs(correlations).max(axis=1), lambdas[:, 0], atol=1e-9)
        if method == "stagewise":
            moves = np.diff(path, axis=0)
            assert_allclose(moves * correlations[:-1], abs(moves) * lambdas[:-1], atol=1e-9)
        else:
            signed = path * correlations if method == "lasso" else abs(path * correlations)
            assert_allclose(signed, abs(path) * lambdas, atol=1e-9)


def test_stagewise_is_the_limit_of_small_steps():
    X, y = load_diabetes(return_X_y=True)
    selector = LarsSelector("stagewise").fit(X, y)
    gram, correlations, weights = X.T @ X, X.T @ y, np.zeros(10)
    for penalty, knot in zip(selector.lambdas_[:-1], selector.coef_path_.toarray(), strict=False):
        while abs(correlations).max() > penalty:
            j = abs(correlations).argmax()
            step = 0.05 * np.sign(correlations[j])
            weights[j] += step
            correlations -= step * gram[j]
        assert_allclose(weights, knot, atol=8)  # the lasso's path is over 100 away


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_cross_validation_against_refitting(store):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 6)) * (rng.random((90, 6)) < 0.6) * [1, 10, 100, 1, 1, 1]
    y, groups = X[:, 0] + X[:, 1] / 10 + rng.normal(size=90), np.arange(90) % 9
    X[rng.random(X.shape) < 0.05] = np.nan
    selector = LarsSelector(cv=3).fit(store(X), y, groups=groups)
    for penalty, errors in zip(selector.lambdas_[:-1], selector.cv_errors_, strict=False):
        lasso = Lasso(penalty / 90**0.5, tol=1e-13)
        model = make_pipeline(SimpleImputer(), StandardScaler(), lasso)
        options = {"groups": groups, "cv": GroupKFold(3), "scoring": "neg_mean_squared_error"}
        assert_allclose(errors, -cross_val_score(model, X, y, **options), rtol=1e-8)
    assert selector.knot_ == selector.cv_errors_.mean(axis=1).argmin()
    assert selector.support_[:2].all()


def test_a_missing_value_that_a_sparse_matrix_stores_twice():
    X, y = load_diabetes(return_X_y=True)
    X[::5, 2] = np.nan
    halves = sparse.csc_array(X / 2)
    twice = sparse.csc_array((halves.data.repeat(2), halves.indices.repeat(2), 2 * halves.indptr))
    assert_allclose(LarsSelector(k=4).fit(twice, y).coef_, LarsSelector(k=4).fit(X, y).coef_)
    assert twice.nnz == 2 * halves.nnz


def test_outcomes():
    X, y = load_diabetes(return_X_y=True)
    labelled = LarsSelector(k=3).fit(X, np.where(y > 150, "worse", "better"))
    assert_allclose(labelled.coef_, LarsSelector(k=3).fit(X, y > 150).coef_)
    gaps = LarsSelector().fit(X, np.where(np.arange(442) < 42, np.nan, y))
    assert_allclose(gaps.cv_errors_, LarsSelector().fit(X[42:], y[42:]).cv_errors_)
    with pytest.raises(ValueError, match="3 classes"):
        LarsSelector().fit(X, np.resize(["a", "b", "c"], 442))
    X[3, 5] = np.inf
    with pytest.raises(ValueError, match="Column 5 holds an infinity"):
        LarsSelector().fit(X, y)
