"""Each fast objective against scikit-learn's own fits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import has_fit_parameter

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
FURTHER_SCORES = ["f1_macro", "roc_auc_ovr", "f1", "average_precision"]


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


def compare_weighted(model, X, y, scoring, subset, weights=None, folds=None):
    """Against fits and scores written out, with the weights given to each step that takes them."""
    folds = folds or list((StratifiedKFold if is_classifier(model) else KFold)(3).split(X, y))
    matrix, w = read_model_matrix(X, None), np.ones(len(y)) if weights is None else weights
    with Threads(1) as threads:
        fast = cross_validated_objective(model, matrix, y, folds, scoring, {}, 1, threads, weights)
        scores = fast.fold_scores(subset, np.arange(X.shape[1]))
    assert not fast.refit._cache
    scorer = fast.refit.cv.scorer if scoring == "neg_brier_score" else get_scorer(scoring)
    for move in range(min(X.shape[1], 5)):
        for score, (train, test) in zip(scores[move], folds, strict=True):
            values = X[:, list(moved(subset, move))]
            *steps, last = clone(model) if hasattr(model, "steps") else [clone(model)]
            for step in [*steps, last]:
                takes = has_fit_parameter(step, "sample_weight")
                step.fit(values[train], y[train], **{"sample_weight": w[train]} if takes else {})
                values = values if step is last else step.transform(values)
            expected = scorer(last, values[test], y[test], sample_weight=w[test])
            assert_allclose(score, expected, rtol=1e-6, atol=1e-8)


def uneven(rows):
    return np.random.default_rng(0).lognormal(size=rows)


@pytest.mark.parametrize("scoring", [*CLASS_SCORES, *FURTHER_SCORES])
@pytest.mark.parametrize("name", ["logistic", "discriminant", "naive Bayes", "neighbours"])
def test_every_class_score(name, scoring):
    weights = uneven(90) if name in ("logistic", "naive Bayes") else None
    for classes in (2,) if scoring in ("roc_auc", "f1", "average_precision") else (2, 3):
        X, y = problem(5, 90, 4, classes)
        X = X if name == "neighbours" else np.rint((X - X.mean(axis=0)) / X.std(axis=0))  # ties
        compare_weighted(MODELS[name], X, y, scoring, (0, 1), weights)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.2, 1: 3}])
def test_class_weights_do_not_reach_the_scaler(class_weight, classes):
    X, y = problem(6, 90, 4, classes)
    y[:30], model = 0, clone(MODELS["logistic"]).set_params(class_weight=class_weight, C=0.05)
    compare_weighted(make_pipeline(StandardScaler(), model), X, y, "neg_log_loss", (0, 1))


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("name", ["least squares", "ridge"])
@pytest.mark.parametrize("scoring", ["r2", *ERRORS])
def test_weighted_updates_both_ways(name, scaled, scoring):
    X, y = problem(7, 30, 40, 0)
    model = make_pipeline(StandardScaler(), MODELS[name]) if scaled else MODELS[name]
    compare_weighted(model, X, y, scoring, (0, 1, *range(20, 32)), uneven(30))
    if scoring == ERRORS[0]:
        compare_weighted(
            model, X[:12], y[:12], scoring, (0, 9), uneven(12), [*KFold(12).split(y[:12])]
        )


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(strategy="median")],
        [SimpleImputer(strategy="constant", fill_value=2), StandardScaler()],
        [MinMaxScaler(clip=True), SimpleImputer(strategy="most_frequent")],
        [StandardScaler(), SimpleImputer(), RobustScaler()],
        [SimpleImputer(), PowerTransformer()],
    ],
)
@pytest.mark.parametrize("name", ["ridge", "logistic"])
def test_imputers_and_scalers_in_front(name, steps):
    X, y = problem(8, 60, 30, 2 * is_classifier(MODELS[name]))
    X[::7, 1] = X[1::5, 4] = np.nan
    model, scoring = (
        make_pipeline(*steps, MODELS[name]),
        "r2" if name == "ridge" else "neg_log_loss",
    )
    compare_weighted(model, X[:, : 30 if name == "ridge" else 5], y, scoring, (0, 1), uneven(60))


def test_a_frame_of_numbers_takes_the_fast_path_and_stays_as_it_is():
    X, y = problem(8, 60, 5, 0)
    X[::7, 1] = np.nan
    frame, model = pd.DataFrame(X.copy()), make_pipeline(SimpleImputer(copy=False), Ridge())
    search = SequentialSelector(model, n_features_to_select=2).fit(frame, y)
    assert_array_equal(frame, X)
    assert search.objective_ == "ridge"
    assert_allclose(search.score_, cross_val_score(model, X[:, search.support_], y).mean())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        MultinomialNB(alpha=0.3),
        BernoulliNB(),
        BernoulliNB(alpha=2.0, binarize=1.0),
        make_pipeline(MaxAbsScaler(), MultinomialNB()),
    ],
)
def test_naive_bayes_of_sparse_counts(model, classes):
    rng, y = np.random.default_rng(0), np.arange(90) % classes
    X = csr_array(rng.poisson(rng.uniform(0, 1.2, (classes, 5))[y]))
    for scoring in ("neg_log_loss", "f1_macro"):
        compare_weighted(model, X, y, scoring, (0, 1, 2), uneven(90))


@pytest.mark.parametrize("name", ["least squares", "logistic", "discriminant"])
def test_drops_of_categories_and_of_columns_that_others_depend_on(name):
    X, y = problem(9, 120, 16, 3 * is_classifier(MODELS[name]))
    rng = np.random.default_rng(0)
    X[:, 4:7], X[:, 7:11] = (
        np.eye(3)[rng.integers(3, size=120)],
        np.eye(4)[rng.integers(4, size=120)],
    )
    X[:, 11], X[:, 12] = X[:, 0] + X[:, 4], X[:, 1] - X[:, 11]
    folds = list(KFold(2, shuffle=True, random_state=0).split(X))
    scoring, groups = (
        "r2" if name == "least squares" else "neg_log_loss",
        [[4, 5, 6], [7, 8, 9, 10]],
    )
    refit = compare(MODELS[name], name, X, y, folds, scoring, tuple(range(10)), groups)
    assert not refit._cache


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


@pytest.mark.parametrize("name", ["least squares", "ridge", "logistic"])
def test_drops_among_more_rows_than_a_block_holds(name):
    X, y = problem(2, 2300, 20, 2 * is_classifier(MODELS[name]))
    folds, scoring = list(KFold(2).split(X)), "neg_log_loss" if name == "logistic" else "r2"
    compare(MODELS[name], name, X, y, folds, scoring, tuple(range(19)), checked=3)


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
        (make_pipeline(Normalizer(), LogisticRegression()), None),
        (make_pipeline(SimpleImputer(add_indicator=True), Ridge()), None),
        (BernoulliNB(fit_prior=False), None),
        (LogisticRegression(solver="liblinear"), None),
        (LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5), None),
        (GaussianNB(priors=np.array([0.2, 0.8])), None),
        (KNeighborsClassifier(weights="distance"), None),
        (KNeighborsClassifier(p=1), None),
    ],
)
def test_what_no_kernel_reproduces_is_refitted(model, scoring, capsys):
    X, y = problem(0, 30, 4, 2 * is_classifier(model))
    selector = SequentialSelector(
        model, n_features_to_select=1, scoring=scoring, cv=2, progress=True
    )
    assert selector.fit(X, y).objective_ == "refit"
    culprit = scoring or type(model[0] if hasattr(model, "steps") else model).__name__
    assert culprit in capsys.readouterr().err.partition("refitting: ")[2]
