import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import featsift
from featsift.models import RelevanceVectorClassifier, RelevanceVectorRegressor, Winnow

MODELS = [Winnow(), RelevanceVectorRegressor(), RelevanceVectorClassifier()]


@parametrize_with_checks(
    [
        *MODELS,
        Winnow(balanced=False),
        RelevanceVectorRegressor("precomputed", tol=0.1),
        RelevanceVectorClassifier("rbf", tol=0.1),
        featsift.BrainDamageSelector(Ridge()),
        featsift.BrainDamageSelector(LogisticRegression()),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_in_nested_cv(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 12))).add_prefix("x")
    X["colour"] = rng.choice(["red", "green", "blue"], 200)
    y = X.x0 - 1.5 * (X.colour == "red") + 0.5 + rng.normal(size=200) / 5
    y, judge = (y > 0, LogisticRegression()) if is_classifier(model) else (y, Ridge())
    pruning = featsift.BrainDamageSelector(judge, n_features_to_select=2)
    report = featsift.nested_cv(pruning, model, X, y, outer=3, random_state=0, n_jobs=1)
    assert report.mean > 0.85 and report.frequency[[0, 12]].tolist() == [1, 1]
    numbers = X.assign(colour=X.colour == "red")
    selector = SelectFromModel(model, max_features=2)
    report = featsift.nested_cv(selector, judge, numbers, y, outer=3, random_state=0, n_jobs=1)
    assert report.mean > 0.85


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_untidy_input_is_named(model):
    X, y, model = np.eye(40, 3, dtype=np.int8), np.arange(40) % 2, clone(model)
    frame = pd.DataFrame(X).add_prefix("x")
    for given, labels, message in [
        (np.where(X, -127, 1).astype(np.int8), y, "-127"),
        (np.ma.masked_equal(X, 1), y, "NaN"),
        (X, np.where(X[:, 0], np.nan, y), "y contains NaN"),
        (frame, pd.Series(y)[::-1], "index of y differs"),
        (frame.assign(x1=np.where(y, "a", "b")), y, "'x1' holds labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(given, labels)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Winnow(promotion=1), "promotion must"),
        (Winnow(balanced="yes"), "balanced must"),
        (Winnow(threshold=np.nan), "threshold must"),
        (Winnow(max_iter=0), "max_iter must"),
        (RelevanceVectorRegressor("gauss"), "kernel must"),
        (RelevanceVectorRegressor("rbf", gamma=-1), "gamma must"),
        (RelevanceVectorRegressor("precomputed"), "must be square"),
        (RelevanceVectorRegressor(lambda a, b: 1.0), "must give a matrix"),
        (RelevanceVectorClassifier(size_penalty=-1), "size_penalty must"),
        (RelevanceVectorClassifier(tol=0), "tol must"),
    ],
)
def test_bad_arguments(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(10, 3), np.arange(10) % 2)
