import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine

from featsift.models import Winnow


def disjunction(rows, columns, density, k=5):
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns), np.float32) < density
    X[:, :k] = rng.random((rows, k)) < 0.13
    return X, X[:, :k].any(axis=1)


def littlestone(X, y, balanced):
    """The rule as the paper has it, for 0 and 1; the balanced form gets a column of ones."""
    threshold = 0 if balanced else X.shape[1]
    X = np.c_[X, np.full(len(X), balanced)].astype(float)
    positive, negative, mistakes = np.ones(X.shape[1]), np.full(X.shape[1], 1.0 * balanced), 0
    for x, label in zip(X, y, strict=True):
        if ((positive - negative) @ x > threshold) != label:
            factors, mistakes = 2.0 ** (x if label else -x), mistakes + 1
            positive, negative = positive * factors, negative / factors
    return positive - negative, mistakes


@pytest.mark.parametrize("balanced", [False, True])
def test_equals_the_rule_as_written(balanced):
    X, y = disjunction(300, 40, 0.3)
    weights, mistakes = littlestone(X, y, balanced)
    model = Winnow(balanced=balanced).partial_fit(X, y)
    assert_array_equal(model.coef_[0], weights[:-1])
    assert model.intercept_ == [weights[-1] if balanced else -40]
    assert model.mistakes_ == mistakes > 10


@pytest.mark.parametrize("density", [0.01, 0.5])
@pytest.mark.parametrize("balanced", [False, "auto"])
def test_mistakes_on_a_disjunction_among_ten_thousand(density, balanced):
    X, y = disjunction(1000, 10_000, density)
    model, mistakes = Winnow(balanced=balanced).partial_fit(X[:1], y[:1], [False, True]), int(y[0])
    for i in range(1, 1000):
        mistakes += model.predict(X[[i]]).item() != y[i]
        model.partial_fit(X[[i]], y[[i]])
    assert model.mistakes_ <= mistakes + 1 <= 2 + 3 * 5 * (1 + np.log2(10_000))
    assert set(model.coef_[0].argsort()[-5:]) == set(range(5))


def test_negative_evidence_needs_no_setting():
    X, y = disjunction(600, 50, 0.3)
    assert Winnow(balanced=False).fit(X, ~y).score(X, ~y) < 0.8
    model = Winnow().fit(X, ~y)
    assert model.balanced_ and model.score(X, ~y) == 1 and model.n_iter_ < 20
    assert (model.coef_[0, :5] < 0).all()


def test_units_storage_and_batches_change_nothing():
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = (X * (X.mean(axis=0) < X))[order], y[order]
    expected, units = Winnow().partial_fit(X, y), 2.0 ** np.arange(-60, 70, 10)
    assert_allclose(Winnow().partial_fit(X * units, y).coef_ * units, expected.coef_)
    halves = sparse.csr_array(X / 2)
    twice = halves.data.repeat(2), halves.indices.repeat(2), 2 * halves.indptr
    for stored in (sparse.csc_matrix(X), sparse.csr_array(twice, X.shape), np.asfortranarray(X)):
        assert_allclose(Winnow().partial_fit(stored, y).coef_, expected.coef_)
    batched = Winnow()
    for rows in np.array_split(np.arange(len(y)), 50):
        batched.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_array_equal(batched.coef_, expected.coef_)


def test_rows_sorted_by_class():
    X, y = load_wine(return_X_y=True)
    assert Winnow().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85


def test_weights_stay_finite():
    X, y = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000) % 2
    assert np.isfinite(Winnow(promotion=1e200).fit(X, y).coef_).all()


def test_classes_of_partial_fit():
    with pytest.raises(ValueError, match="Pass classes="):
        Winnow().partial_fit([[1]], ["ham"])
    model = Winnow().partial_fit([[1]], ["ham"], classes=["spam", "ham"])
    with pytest.raises(ValueError, match="'eggs', which is not among"):
        model.partial_fit([[1]], ["eggs"])
    with pytest.raises(ValueError, match="differs from the first"):
        model.partial_fit([[1]], ["ham"], classes=["ham", "eggs"])
