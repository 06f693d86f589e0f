import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from featsift import Encoder, FilterSelectorCV, LarsSelector, MarkovBlanketSelector, MRMRSelector


def selectors(k):
    return [
        MRMRSelector(k),
        MarkovBlanketSelector(k),
        LarsSelector(k=k),
        FilterSelectorCV(Ridge(), ks=[k], cv=2),
    ]


@pytest.mark.filterwarnings("ignore:No feature")
@parametrize_with_checks(
    [*selectors(1), LarsSelector(cv=2), FilterSelectorCV(GaussianNB(), ks=[1, 2], cv=2), Encoder()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("selector", selectors(4), ids=repr)
def test_storage_changes_nothing(selector):
    rng = np.random.default_rng(0)
    X = (rng.integers(-20, 20, (200, 30)) * (rng.random((200, 30)) < 0.4)).astype(float)
    y = X[:, :4] @ [4, 3, 2, 1] + rng.normal(size=200)
    X[rng.random(X.shape) < 0.03] = np.nan
    X.flags.writeable = False
    expected = clone(selector).fit(X, y)
    masked = np.ma.array(np.nan_to_num(X, nan=99).astype(int), mask=np.isnan(X))
    others = [X.astype("f4"), np.asfortranarray(X), X * 1e-20, X + 1e9, masked, X.tolist()]
    for other in [*others, sparse.csr_array(X), sparse.coo_matrix(X), pd.DataFrame(X)]:
        assert_array_equal(clone(selector).fit(other, y).support_, expected.support_)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("few", "many"), [*zip(selectors(2), selectors(50), strict=True)], ids=repr
)
def test_mixed_frames_and_untestable_columns(library, few, many):
    rng = np.random.default_rng(1)
    size, colour = rng.normal(size=600), rng.choice(["red", "green", "blue"], 600)
    y = (size + 2 * (colour == "green") + rng.normal(size=600) / 3 > 0.6).astype(int)
    columns = {
        "constant": [0.21] * 600,
        "size": np.where(rng.random(600) < 0.1, np.nan, size),
        "id": [f"row {i}" for i in range(600)],
        "colour": [None if i % 13 == 0 else str(c) for i, c in enumerate(colour)],
        "noise": rng.normal(size=600),
        "flag": rng.random(600) < 0.5,
        "empty": np.full(600, np.nan),
        "cases only": np.where(y, size, np.nan),
        "date": np.datetime64("2020-01-01", "ms") + np.arange(600),
    }
    X = library.DataFrame(columns)
    assert list(clone(few).fit_transform(X, y).columns) == ["size", "colour"]
    kept = clone(many).fit(X, y).get_feature_names_out().tolist()
    assert kept == ["size", "colour", "noise", "flag"]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("selector", selectors(2), ids=repr)
def test_nothing_testable(selector, store):
    for value in (0.0, 0.21):
        with pytest.warns(UserWarning, match="No feature"):
            selector.fit(store(np.full((20, 3), value)), np.arange(20) % 2)
        assert not selector.support_.any()


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (MRMRSelector(0), "k must"),
        (MRMRSelector(2, bins=300), "at most 255"),
        (MarkovBlanketSelector(5, candidates=3), "candidates must"),
        (MarkovBlanketSelector(5, candidates=10**5), "MRMRSelector"),
        (MarkovBlanketSelector(5, blanket_size=0), "blanket_size"),
        (LarsSelector("ridge"), "method must"),
        (FilterSelectorCV(Ridge(), ks=5), "ks must list"),
        (FilterSelectorCV(Ridge(), ks=[0.5]), "Each of ks"),
    ],
)
def test_bad_arguments(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(np.eye(10, 6000), np.arange(10.0))
