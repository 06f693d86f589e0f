import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import load_iris, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics.pairwise import rbf_kernel

from featsift.models import RelevanceVectorClassifier, RelevanceVectorRegressor

MACHINES = [RelevanceVectorRegressor, RelevanceVectorClassifier]


def linear(rows, columns, real, seed=0, machine=RelevanceVectorRegressor):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    y = X[:, :real].sum(axis=1) + rng.normal(size=rows)
    return X, y if machine is RelevanceVectorRegressor else y > 0


def sinc(rows):
    x = np.linspace(-10, 10, rows)
    return x[:, None], np.sinc(x / np.pi)


@pytest.mark.parametrize("gamma", [1 / 9, "scale"])
def test_tippings_noisy_sinc(gamma):
    (X, y), (grid, truth), found = sinc(100), sinc(1000), []
    for seed in range(5):
        noisy = y + np.random.default_rng(seed).normal(0, 0.1, 100)
        model = RelevanceVectorRegressor("rbf", gamma=gamma).fit(X, noisy)
        assert (np.diff(model.scores_) > 0).all()
        error = np.mean((model.predict(grid) - truth) ** 2) ** 0.5
        found.append((len(model.relevance_), error, model.noise_variance_**0.5))
    vectors, error, noise = np.mean(found, axis=0)
    assert 4 <= vectors <= 8 and error < 0.04 and 0.09 < noise < 0.11


def test_a_sinc_without_noise():
    model = RelevanceVectorRegressor("rbf", gamma=1 / 9).fit(*sinc(100))
    grid, truth = sinc(1000)
    assert_allclose(model.predict(grid), truth, atol=1e-3)
    assert len(model.relevance_) < 20 and (np.diff(model.scores_) > 0).all()


def test_the_regressor_finds_the_peak_that_a_general_optimiser_does():
    X, y = linear(30, 6, 2)
    X, y = X * [1, 3, 1, 2, 1, 1] + 5, 4 * y + 7
    contrasts = null_space(np.ones((1, 30)))  # a flat intercept leaves these, and a factor

    def covariance(deviations):
        return (X * deviations[1:] ** 2) @ X.T + deviations[0] ** 2 * np.eye(30)

    def loss(deviations):
        spread = contrasts.T @ covariance(deviations) @ contrasts
        return np.log(30) / 2 - multivariate_normal(cov=spread).logpdf(y @ contrasts)

    peak = minimize(loss, np.full(7, 2.0))
    model = RelevanceVectorRegressor(size_penalty=0, tol=1e-10).fit(X, y)
    assert_allclose(model.scores_[-1], -peak.fun, atol=1e-6)
    assert_array_equal(model.relevance_, np.flatnonzero(abs(peak.x[1:]) > 1e-3))
    # The same model as a Gaussian process, with a vague intercept.
    new, variances, vague = X[:5] * 2, peak.x[1:] ** 2, 1e8
    across = (new * variances) @ X.T + vague
    smoother = np.linalg.solve(covariance(peak.x) + vague, across.T).T
    variance = new**2 @ variances + vague - (smoother * across).sum(axis=1) + peak.x[0] ** 2
    mean, std = model.predict(new, return_std=True)
    assert_allclose(mean, smoother @ y, rtol=1e-3)
    assert_allclose(std**2, variance, rtol=1e-3)


def test_the_classifiers_score_is_near_the_integral():
    X, y = linear(200, 1, 1, machine=RelevanceVectorClassifier)
    model = RelevanceVectorClassifier().fit(X, y)
    slopes, intercepts = np.linspace(0, 4, 81), np.linspace(-1.5, 1.5, 61)
    logits = slopes[:, None, None] * X[:, 0] + intercepts[:, None]
    likelihood = expit(np.where(y, logits, -logits)).prod(axis=2).sum(axis=1)
    integrals = norm.pdf(slopes, scale=np.linspace(0.5, 4, 50)[:, None]) @ likelihood * 0.05**2
    assert_allclose(model.scores_[-1], np.log(integrals.max()), atol=0.03)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("real", [0, 3])
def test_wide_data_keeps_the_real_columns(machine, real):
    X, y = linear(200, 3000, real, machine=machine)
    selector = SelectFromModel(machine()).fit(X, y)
    assert selector.get_support(indices=True).tolist() == list(range(real))
    assert_array_equal(selector.estimator_.relevance_, range(real))
    assert (np.diff(selector.estimator_.scores_) > 0).all()


def test_effects_that_show_only_together():
    """Single additions alone stall on both of these."""
    for seed in (1, 4):
        model = RelevanceVectorRegressor().fit(*linear(200, 5000, 25, seed))
        assert (model.relevance_ < 25).sum() == 25 > len(model.relevance_) - 10
        assert (np.diff(model.scores_) > 0).all()


def test_tall_data_keeps_many_weak_effects():
    X, y = linear(1000, 60, 60)
    y += np.random.default_rng(1).normal(0, 10, 1000)
    assert len(RelevanceVectorRegressor().fit(X, y).relevance_) > 50


@pytest.mark.parametrize("machine", MACHINES)
def test_units_storage_constants_and_copies_change_nothing(machine):
    X, y = linear(150, 20, 3, machine=machine)
    X[abs(X) < 0.5] = 0
    expected, units = machine().fit(X, y), 10.0 ** np.linspace(-100, 100, 20)
    assert_allclose(machine().fit((X + 1e4) * units, y).coef_ * units, expected.coef_, rtol=1e-6)
    padded = np.c_[X, X, np.zeros(150), np.full(150, 0.21)]
    for stored in (padded, sparse.csr_array(padded), sparse.coo_matrix(padded)):
        model = machine().fit(stored, y)
        assert_array_equal(model.relevance_, expected.relevance_)
        assert_allclose(model.predict(stored), expected.predict(X), atol=1e-3)


def test_exact_and_constant_outcomes():
    X = linear(30, 100, 0)[0]
    model = RelevanceVectorRegressor().fit(X, 3 * X[:, 4] + 1)
    assert_allclose([*model.relevance_, *model.weights_, model.intercept_], [4, 3, 1], atol=1e-6)
    for kernel in (None, "rbf"):
        for value in (0.0, 0.21):
            model = RelevanceVectorRegressor(kernel).fit(X, np.full(30, value))
            assert_allclose(model.predict(X), value)


def test_kernels_by_name_function_and_matrix_agree():
    X, y = make_moons(400, noise=0.2, random_state=0)
    named = RelevanceVectorClassifier("rbf", gamma=2).fit(X[:200], y[:200])
    assert named.score(X[200:], y[200:]) > 0.93 and len(named.relevance_) < 12
    assert (np.diff(named.scores_) > 0).all()
    assert_array_equal(named.relevance_vectors_, X[named.relevance_])
    function = RelevanceVectorClassifier(lambda a, b: rbf_kernel(a, b, 2)).fit(X[:200], y[:200])
    gram = rbf_kernel(X, X[:200], 2)
    matrix = RelevanceVectorClassifier("precomputed").fit(gram[:200], y[:200])
    assert_allclose(function.predict_proba(X), named.predict_proba(X), atol=1e-6)
    assert_allclose(matrix.predict_proba(gram), named.predict_proba(X), atol=1e-6)
    assert not hasattr(named, "coef_")


def test_three_classes():
    X, y = load_iris(return_X_y=True)
    model = RelevanceVectorClassifier().fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9
    assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_)


def test_rare_words_do_not_end_the_ascent(reference):
    X, y = reference.sms()
    assert RelevanceVectorClassifier().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.96


def test_too_few_moves():
    with pytest.warns(ConvergenceWarning, match="after 2 moves"):
        RelevanceVectorRegressor(max_iter=2).fit(*linear(100, 10, 5))


def test_a_kernel_too_large_is_refused(monkeypatch):
    monkeypatch.setattr("featsift._data.capacity.memory_limit", lambda: 2**34)
    with pytest.raises(MemoryError, match=r"22,351\.7 GiB"):
        RelevanceVectorRegressor("rbf").fit(np.zeros((10**6, 1)), np.arange(10**6) % 2 / 3)
