"""Searches over columns that are constant, labelled, sparse, or of very different scales."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from featsift import AnnealingSelector, BestFirstSelector, ExhaustiveSelector, SequentialSelector

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

rng = np.random.default_rng(0)
REAL, NOISE = rng.normal(size=(2, 60))
y = REAL + rng.normal(size=60) / 3
X = np.c_[np.full(60, 0.21), np.zeros(60), REAL]


@pytest.mark.parametrize("store", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (SequentialSelector, {}),
        (SequentialSelector, {"direction": "backward"}),
        (SequentialSelector, {"floating": True}),
        (BestFirstSelector, {}),
        (AnnealingSelector, {"random_state": 0}),
        (ExhaustiveSelector, {}),
    ],
)
def test_a_constant_is_never_kept(kind, options, store):
    search = kind(LinearRegression(), n_features_to_select=2, **options)
    with pytest.warns(UserWarning, match="keeps 1 feature.*not 2.*constant"):
        assert search.fit(store(X), y).get_support(indices=True).tolist() == [2]
    late = np.where(np.arange(60) < 20, 0, NOISE)  # it varies only further down
    gaps = np.where(np.arange(60) % 7, 3.0, np.nan)
    assert search.fit(store(np.c_[X, gaps, late]), y).get_support(indices=True).tolist() == [2, 4]
    search.set_params(n_features_to_select="auto")
    assert search.fit(store(X), y).get_support(indices=True).tolist() == [2]


def test_constants_in_a_frame_that_goes_to_a_pipeline():
    search = SequentialSelector(make_pipeline(MinMaxScaler(), Ridge()), n_features_to_select=2)
    frame = pd.DataFrame(X).assign(word="a", empty=None, noise=NOISE).rename(columns=str)
    assert search.fit(frame, y).get_feature_names_out().tolist() == ["2", "noise"]


def test_a_fixed_constant_stays_and_constants_alone_are_refused():
    search = SequentialSelector(LinearRegression(), n_features_to_select=2, fixed_features=[0])
    assert search.fit(X, y).get_support(indices=True).tolist() == [0, 2]
    with pytest.raises(ValueError, match="Every column of X is constant"):
        SequentialSelector(LinearRegression()).fit(X[:, :2], y)


def test_an_array_of_labels_and_numbers_is_read_as_a_frame_is():
    frame = pd.DataFrame({"noise": NOISE, "sign": np.where(REAL > 0, "up", "down")})
    search = SequentialSelector(LinearRegression(), n_features_to_select=1)
    expected = cross_val_score(LinearRegression(), (REAL > 0)[:, None], y).mean()
    for table in (frame, frame.to_numpy(), frame.to_numpy().tolist()):
        assert search.fit(table, y).score_ == pytest.approx(expected)


@pytest.mark.parametrize("store", [sparse.csr_matrix, sparse.csr_array])
def test_the_estimator_gets_the_users_kind_of_sparse_matrix(store):
    kinds = set()

    class Spy(Ridge):
        def fit(self, X, y):
            kinds.add(sparse.isspmatrix(X))
            return super().fit(X, y)

    SequentialSelector(Spy(), n_jobs=1).fit(store(X), y)
    assert kinds == {store is sparse.csr_matrix}


@pytest.mark.parametrize("store", [np.array, sparse.csr_array, pd.DataFrame])
def test_an_infinity_is_named(store):
    values = np.c_[X, NOISE]
    values[0, 1], values[5, 2], values[2, 3] = np.nan, -np.inf, np.inf
    with pytest.raises(ValueError, match="Column 2 holds an infinity"):
        SequentialSelector(LinearRegression()).fit(store(values), y)


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_a_warning_when_the_users_model_cannot_fit_the_selection(criterion):
    def fit(model, unit):
        search = SequentialSelector(model, n_features_to_select=2, criterion=criterion)
        return search.fit(np.c_[REAL * unit, NOISE], y + NOISE)

    with pytest.warns(UserWarning, match="differ in scale.*StandardScaler"):
        fit(LinearRegression(), 1e-20)
    fit(LinearRegression(), 1e-3)
    fit(make_pipeline(StandardScaler(), LinearRegression()), 1e-12)


def test_the_parkinsons_columns_warn_if_the_score_is_out_of_reach(reference):
    frame, target = reference.split("parkinsons_train", "class")
    target = (target == "PD").to_numpy(float)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search = SequentialSelector(LinearRegression(), n_features_to_select=10).fit(frame, target)
    refitted = cross_val_score(LinearRegression(), search.transform(frame), target).mean()
    assert any("differ in scale" in str(w.message) for w in caught) == (
        search.score_ - refitted > 0.01
    )
