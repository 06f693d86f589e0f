import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.impute import SimpleImputer

from featsift import Encoder

TRAINING = {"n": [1, 2, None, 6, 3], "c": ["b", "a", "c", "a", None], "f": [True] * 4 + [False]}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_categories_go_by_label(frame):
    encoder = Encoder().fit(frame(TRAINING))
    assert encoder.get_feature_names_out().tolist() == ["n", "c=a", "c=b", "c=c", "f"]
    distinct = frame({"n": [None, 5, 0], "c": ["c", "new", "b"], "f": [None, True, False]})
    expected = [[3, 0, 0, 1, 0.8], [5, 0, 0, 0, 1], [0, 0, 1, 0, 0]]
    assert_allclose(encoder.transform(distinct), expected)
    blank = frame({name: [None] for name in TRAINING})
    assert_allclose(encoder.transform(blank), [[3, 0.5, 0.25, 0.25, 0.8]])
    assert np.isnan(encoder.set_params(impute=False).transform(blank)).all()
    with pytest.raises(ValueError, match="'n' holds labels"):
        encoder.transform(frame({"n": ["x"], "c": ["a"], "f": [True]}))
    with pytest.raises(ValueError, match="feature names should match"):
        encoder.transform(frame(dict(reversed(TRAINING.items()))))


def test_a_categorical_type_with_other_codes():
    encoder = Encoder().fit(pd.DataFrame({"c": pd.Categorical([10, 30, 10, 20])}))
    for column in (pd.Categorical([30, 20], [30, 20]), [30.0, 20.0]):
        assert_allclose(encoder.transform(pd.DataFrame({"c": column})), [[0, 0, 1], [0, 1, 0]])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_numbers(store):
    rng = np.random.default_rng(0)
    X = rng.poisson(1, (30, 5)).astype(np.float32)
    complete = store(X)
    assert Encoder().fit_transform(complete) is complete
    gaps = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    for training in (X, gaps):
        filled = Encoder().fit(store(training)).transform(store(gaps))
        assert sparse.issparse(filled) == sparse.issparse(complete)
        expected = SimpleImputer().fit(training).transform(gaps)
        assert_allclose(sparse.csr_array(filled).toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_kept_categories_go_by_label_too(frame):
    encoder = Encoder(max_levels=3).fit(frame(TRAINING))
    new = encoder.transform(frame({"n": [None, 5, 0], "c": ["c", "new", None], "f": [True] * 3}))
    expected = {"n": [3.0, 5, 0], "c": pd.Categorical(["c", None, None], list("abc")), "f": 1.0}
    pd.testing.assert_frame_equal(new, pd.DataFrame(expected))
    assert Encoder(max_levels=2).fit_transform(frame(TRAINING)).shape == (5, 5)
