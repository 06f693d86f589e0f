"""Each fast objective against scikit-learn's own fits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from featsift import SequentialSelector
from featsift._search.choice import cross_validated_objective
from featsift._search.model_matrix import read_model_matrix
from featsift._search.models import recognise
from featsift._search.objective import STAY, moved
from featsift._threads import Threads

MODELS = {
    "least squares": LinearRegression(),
    "ridge": Ridge(alpha=3.0),
    "logistic": LogisticRegression(C=2, solver="newton-cholesky", tol=1e-12, max_iter=1000),
    "discriminant": LinearDiscriminantAnalysis(),
    "naive Bayes": GaussianNB(),
    "neighbours": KNeighborsClassifier(3),
}
ERRORS = ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
CLASS_SCORES = ["accuracy", "balanced_accuracy", "neg_log_loss", "neg_brier_score", "roc_auc"]


def problem(seed, rows, width, classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))
    y = X[:, 1] - X[:, 3] + rng.normal(size=rows)
    X = X * 10 ** rng.uniform(-1, 1, width) + rng.normal(size=width) * 5
    return X, y.argsort().argsort() * classes // rows if classes else y


def compare(model, name, X, y, folds, scoring, subset, groups=None, checked=None, rtol=1e-6):
    matrix = read_model_matrix(X, groups)
    moves = np.arange(len(matrix))
    with Threads(1) as threads:
        fast = cross_validated_objective(model, matrix, y, folds, scoring, {}, 1, threads)
        assert fast.name == name
        scores = np.vstack([fast.fold_scores(subset, m) for m in (moves, np.array([STAY]))])
    if np.isnan(X).any():
        model = make_pipeline(SimpleImputer(), model)
    for move in [*moves[:checked], STAY]:
        columns = matrix.features(moved(subset, move))
        scorer = fast.refit.cv.scorer if scoring == "neg_brier_score" else scoring
        expected = cross_val_score(model, X[:, columns], y, cv=folds, scoring=scorer)
        assert_allclose(scores[move], expected, rtol=rtol, atol=1e-8, err_msg=str(columns))
    return fast.refit


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=12)
@given(data=st.data())
def test_scores_equal_a_refit(name, data):
    model = MODELS[name]
    classes = data.draw(st.sampled_from([2, 3])) if is_classifier(model) else 0
    X, y = problem(data.draw(st.integers(0, 999)), data.draw(st.integers(30, 70)), 6, classes)
    scoring = data.draw(
        st.sampled_from(CLASS_SCORES[: 7 - classes] if classes else ["r2", *ERRORS])
    )
    if data.draw(st.booleans()):
        model = make_pipeline(StandardScaler(), model)
    if data.draw(st.booleans()):
        X[::7, 1] = X[1::5, 4] = np.nan
    groups = data.draw(st.sampled_from([None, [[0, 4]], [[1, 2, 5]]]))
    subset = tuple(sorted(data.draw(st.sets(st.integers(0, 3), min_size=2))))
    folds = list((StratifiedKFold if classes else KFold)(3).split(X, y))
    refit = compare(model, name, X, y, folds, scoring, subset, groups)
    imputed_ties = name == "neighbours" and np.isnan(X).any()
    assert imputed_ties or not refit._cache  # the kernel answered by itself


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("subset", [(0, 1), (0, 1, 2, 3, 4, 5, 6)])
def test_duplicate_constant_collinear_and_rare_columns(name, subset):
    model = MODELS[name]
    X, y = problem(0, 45, 8, 2 * is_classifier(model))
    X[:, 2], X[:, 4], X[:, 5] = X[:, 0], 7.0, X[:, 0] - 2 * X[:, 1]
    X[:, 6], X[:, 7] = X[:, 1] * 3, np.rint(X[:, 7])
    X[3, 6] += 1  # collinear in one training set only
    folds = list((StratifiedKFold if is_classifier(model) else KFold)(3).split(X, y))
    compare(model, name, X, y, folds, "neg_log_loss" if is_classifier(model) else "r2", subset)


@pytest.mark.parametrize("name", ["least squares", "ridge", "logistic", "discriminant"])
def test_more_columns_than_rows(name):
    X, y = problem(1, 15, 16, 2 * is_classifier(MODELS[name]))
    folds = list((StratifiedKFold if is_classifier(MODELS[name]) else KFold)(3).split(X, y))
    scoring = "neg_brier_score" if is_classifier(MODELS[name]) else "r2"
    compare(MODELS[name], name, X, y, folds, scoring, tuple(range(14)), rtol=1e-5)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("name", ["least squares", "ridge"])
@pytest.mark.parametrize("scoring", ["r2", *ERRORS])
def test_updates_for_many_candidates(name, scaled, scoring):
    X, y = problem(2, 24, 40, 0)
    X[:, 0], X[:, 2], X[:, 4] = X[:, 1], 3.0, X[:, 4] + 1e6
    model = make_pipeline(StandardScaler(), MODELS[name]) if scaled else MODELS[name]
    drawn = np.random.default_rng(0).integers(0, 24, (2, 24))
    bootstraps = [(rows, np.setdiff1d(np.arange(24), rows)) for rows in drawn]
    for folds in [bootstraps, list(LeaveOneOut().split(X))][: 1 if scoring == "r2" else 2]:
        compare(model, name, X, y, folds, scoring, (1, 3, 9), checked=6)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=3)
@given(seed=st.integers(0, 999), scorer=st.integers(0, 4))
def test_subsets_equal_scikit_learns(name, direction, seed, scorer):
    model = MODELS[name]
    X, y = problem(seed, 60, 6, 2 * is_classifier(model))
    scoring = CLASS_SCORES[scorer] if is_classifier(model) else [None, "r2", *ERRORS][scorer]
    options = {"n_features_to_select": 3, "direction": direction, "scoring": scoring, "cv": 2}
    ours = SequentialSelector(model, **options).fit(X, y)
    assert ours.objective_ == name
    assert_array_equal(
        ours.support_, SequentialFeatureSelector(model, **options).fit(X, y).support_
    )


@pytest.mark.parametrize("name", MODELS)
def test_default_settings_are_recognised(name):
    assert recognise(type(MODELS[name])()).name == name


def test_the_default_score_is_scikit_learns_brier():
    X, y = problem(0, 60, 4, 2)
    step = SequentialSelector(GaussianNB(), n_features_to_select=2).fit(X, y).path_[-1]
    expected = cross_val_score(GaussianNB(), X[:, step.features], y, scoring="neg_brier_score")
    assert_allclose(step.fold_scores, expected)


@pytest.mark.parametrize("name", MODELS)
def test_units_change_nothing_behind_a_scaler(name):
    X, y = problem(3, 80, 30, 2 * is_classifier(MODELS[name]))
    model = (
        MODELS[name] if name == "least squares" else make_pipeline(StandardScaler(), MODELS[name])
    )
    plain, wild = (
        SequentialSelector(model, n_features_to_select=4).fit(values, y)
        for values in (X, X * np.geomspace(1e-170, 1e170, 30))
    )
    assert plain.path_[-1].features == wild.path_[-1].features
    assert_allclose(plain.score_, wild.score_)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("options", [{"criterion": "bic"}, {"n_features_to_select": 1}])
def test_separable_classes(direction, options):
    X, _ = problem(4, 60, 6, 2)
    y = X[:, 4] > np.median(X[:, 4])
    selector = SequentialSelector(LogisticRegression(C=np.inf), direction=direction, **options)
    assert selector.fit(X, y).path_[-1].features == (4,)


class Doubled(LinearRegression):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (Doubled(), None),
        (LinearRegression(positive=True), None),
        (LinearRegression(), "neg_median_absolute_error"),
        (Ridge(fit_intercept=False), None),
        (LogisticRegression(class_weight="balanced"), None),
        (LogisticRegression(solver="liblinear"), None),
        (LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5), None),
        (GaussianNB(priors=np.array([0.2, 0.8])), None),
        (KNeighborsClassifier(weights="distance"), None),
        (KNeighborsClassifier(p=1), None),
    ],
)
def test_what_no_kernel_reproduces_is_refitted(model, scoring):
    X, y = problem(0, 30, 4, 2 * is_classifier(model))
    selector = SequentialSelector(model, n_features_to_select=1, scoring=scoring, cv=2).fit(X, y)
    assert selector.objective_ == "refit"
