"""A weight counts as so many copies of its row, which stay in one fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut, PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from featsift import (
    Encoder,
    FilterSelector,
    FilterSelectorCV,
    LarsSelector,
    SequentialSelector,
    nested_cv,
)

rng = np.random.default_rng(0)
HEAVY, FOLD = np.arange(120) % 5 == 0, np.arange(120) % 3
X = rng.normal(size=(120, 6)) * (rng.random((120, 6)) < [1, 1, 1, 0.5, 0.5, 0.5])
Y = np.where(HEAVY, X[:, 0], 2 * X[:, 1]) + X[:, 3] / 3 + rng.normal(size=120) / 5
W = np.where(HEAVY, 30, rng.integers(0, 3, 120))
COPIES = np.repeat(np.arange(120), W)
GAPS = np.where(rng.random(X.shape) < 0.1, np.nan, X)
GAPS[:, 5] = np.where(W > 0, 1, Y)  # it varies only where that does not count
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, tol=1e-10))


def both(make, X, y):
    """Fitted with weights, and to copies."""
    return (
        make(PredefinedSplit(FOLD)).fit(X, y, sample_weight=W),
        make(PredefinedSplit(FOLD[COPIES])).fit(X[COPIES], y[COPIES]),
    )


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, lambda X: X * 1e-170 + 1e-168])
@pytest.mark.parametrize("method", ["lasso", "stagewise"])
def test_the_path_and_its_errors(method, store):
    weighted, copied = both(lambda cv: LarsSelector(method, cv=cv), store(GAPS), Y)
    assert_allclose(weighted.lambdas_, copied.lambdas_)
    assert_allclose(weighted.coef_path_.toarray(), copied.coef_path_.toarray())
    assert_allclose(weighted.cv_errors_, copied.cv_errors_)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("model", "y"), [(Ridge(tol=1e-12), Y), (LOGISTIC, Y > 0)])
def test_the_ranking_and_the_score_of_each_size(model, y, store):
    weighted, copied = both(lambda cv: FilterSelectorCV(model, cv=cv), store(GAPS), y)
    assert_array_equal(weighted.ranking_, copied.ranking_)
    assert_allclose(weighted.fold_scores_, copied.fold_scores_, 1e-5)
    assert weighted.screening_.n.max() <= np.count_nonzero(W)


@pytest.mark.parametrize("scale", [1e-3, 1e9])
def test_weights_that_cannot_be_copies_still_rank(scale):
    frame, batch = pd.DataFrame(X).add_prefix("x"), pd.Series(np.arange(120) // 60)
    selector = FilterSelectorCV(LinearRegression(), ks=[1])
    assert selector.fit(frame, Y, strata=batch).ranking_[0] == 1
    assert selector.fit(frame, Y, strata=batch, sample_weight=W * scale).ranking_[0] == 0


def test_copies_promote_neither_identifiers_nor_noise_of_many_levels():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"x": rng.normal(size=600), "noise": pd.Categorical(rng.integers(0, 100, 600))}
    )
    frame["id"], y = [f"r{i}" for i in range(600)], frame.x / 4 + rng.normal(size=600)
    selector = FilterSelectorCV(Ridge(), ks=[1], cv=2)
    assert selector.fit(frame, y, sample_weight=rng.uniform(1, 2, 600)).ranking_.tolist() == [0, 1]
    assert 2 not in selector.fit(frame, y, sample_weight=np.full(600, 3)).ranking_


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "selector",
    [
        LarsSelector(k=2),
        make_pipeline(FilterSelector(k="all"), LarsSelector(k=2)),
        SequentialSelector(LinearRegression(), n_features_to_select=2, cv=LeaveOneGroupOut()),
        FilterSelectorCV(LinearRegression(), ks=[2]),
        make_pipeline(Encoder(), SelectFromModel(Ridge(), threshold=-np.inf, max_features=2)),
    ],
)
def test_nested_scores(selector, routing):
    model = make_pipeline(StandardScaler(), Ridge())
    groups, inner = np.arange(120) % 9, LeaveOneGroupOut()
    options = {"param_grid": {"model__ridge__alpha": [1, 50]}, "inner": inner, "n_jobs": 1}
    with config_context(enable_metadata_routing=routing):
        outer = PredefinedSplit(FOLD)
        weighted = nested_cv(
            selector, model, GAPS, Y, outer=outer, groups=groups, sample_weight=W, **options
        )
    outer, groups = PredefinedSplit(FOLD[COPIES]), groups[COPIES]
    copied = nested_cv(
        selector, model, GAPS[COPIES], Y[COPIES], outer=outer, groups=groups, **options
    )
    assert_allclose(weighted.inner_scores, copied.inner_scores)
    assert_allclose(weighted.scores, copied.scores)
    metric = "neg_mean_absolute_error"
    assert_allclose(weighted.rescore(metric), copied.rescore(metric))
    assert_allclose(weighted.estimator.predict(GAPS), copied.estimator.predict(GAPS))
    assert_allclose(weighted.versus_all_features().scores, copied.versus_all_features().scores)


@pytest.mark.parametrize(
    ("selector", "model", "weights", "message"),
    [
        (FilterSelector(), KNeighborsRegressor(), W, "KNeighborsRegressor takes no"),
        (RFECV(Ridge()), Ridge(), W, "RFECV takes no"),
        (FilterSelector(), Ridge(), W - 1, "negative"),
        (FilterSelector(), Ridge(), W[1:], "120 rows"),
    ],
)
def test_what_cannot_be_weighted_is_refused(selector, model, weights, message):
    with pytest.raises(ValueError, match=message):
        nested_cv(selector, model, X, Y, sample_weight=weights)
