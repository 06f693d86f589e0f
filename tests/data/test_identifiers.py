"""Large integers keep their digits, and a stored index is no feature."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import featsift

rng = np.random.default_rng(0)
X, y = rng.normal(size=(60, 2)), np.arange(60) // 2 % 2
NULLABLE = {
    "pandas": lambda values: pd.Series(values, dtype="Int64"),
    "unsigned": lambda values: pd.Series(values, dtype="UInt64"),
    "pandas on arrow": lambda values: pd.Series(values, dtype="int64[pyarrow]"),
    "polars": pl.Series,
    "arrow": lambda values: pa.chunked_array([values]),
}
FRAMES = {"polars": pl.DataFrame, "arrow": pa.table}
SERIES = NULLABLE | {
    "list": lambda values: [np.nan if v is None else v for v in values],
    "categorical": lambda values: pd.Series(values, dtype="Int64").astype("category"),
    "frame": lambda values: pd.DataFrame({"site": 0.5, "id": pd.Series(values, dtype="Int64")}),
}


@pytest.mark.parametrize("kind", SERIES)
def test_large_identifiers_with_a_null_stay_distinct(kind):
    ids = SERIES[kind]([2**60 + i // 2 for i in range(58)] + [None] * 2)
    result = featsift.screen(X, y, "t", subjects=ids)
    means = X[:58].reshape(29, 2, 2).mean(axis=1)
    assert result.n.tolist() == [29, 29]
    assert_allclose(result.statistic, featsift.score(means, y[:58:2], "t"))


@pytest.mark.parametrize("kind", NULLABLE)
@pytest.mark.parametrize("name", ["auc", "t", "chi2"])
@pytest.mark.parametrize("nulls", [0, 3])
def test_large_nullable_columns_keep_their_digits(kind, name, nulls):
    small = np.random.default_rng(1).integers(0, 5, 60)
    column = NULLABLE[kind]([None] * nulls + (2**60 + small[nulls:]).tolist())
    found = featsift.score(FRAMES.get(kind, pd.DataFrame)({"a": column}), y, name)
    assert_allclose(found, featsift.score(small[nulls:, None], y[nulls:], name))


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a float of 64 digits")
def test_large_integers_beside_small_ones_and_a_missing_code():
    small = np.random.default_rng(1).integers(0, 5, (60, 1))
    large = np.where(small > 0, 2**60 + small, 0)
    large[0] = -1
    assert featsift.score(large, y, "auc", missing=-1) == featsift.score(small[1:], y[1:], "auc")


@pytest.mark.parametrize("name", [None, "patient"])
def test_the_index_that_arrow_stores_is_no_feature(name):
    index = pd.Index(np.arange(60) + 1000 * y, name=name)
    frame, age = pd.DataFrame(X, index, ["a", "b"]), pd.DataFrame({"age": np.sin(index)}, index)
    table = pa.Table.from_pandas(frame)
    result = featsift.screen(table, y, "t", covariates=pa.Table.from_pandas(age))
    assert_array_equal(result.pvalue[:2], featsift.screen(frame, y, "t", covariates=age).pvalue)
    assert (result.test[2], result.reason[2]) == ("", "is the index of a pandas frame")
    for selector in (
        featsift.FilterSelector(k=3),
        featsift.MRMRSelector(3),
        featsift.LarsSelector(k=3),
        featsift.SequentialSelector(Ridge(), n_features_to_select=2),
        featsift.SequentialSelector(make_pipeline(MinMaxScaler(), Ridge()), n_features_to_select=2),
    ):
        assert selector.fit(table, y).get_support().tolist() == [True, True, False]
