"""A model that takes categories scores within featsift as it does alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from featsift import FilterSelector, FilterSelectorCV, SequentialSelector, nested_cv

rng, CV = np.random.default_rng(0), KFold(2)
PLACE, SIZE = rng.integers(0, 12, 600), rng.integers(0, 3, 600)
X = pd.DataFrame(
    {
        "place": pd.Categorical.from_codes(PLACE, list("abcdefghijkl")),
        "x": np.where(np.arange(600) % 9, rng.normal(size=600), np.nan),
    }
)
X.loc[::11, "place"] = np.nan
Y = rng.normal(size=12)[PLACE] + X.x.fillna(3).to_numpy() + SIZE % 2
LIGHT = LGBMRegressor(n_estimators=5, min_data_per_group=5, n_jobs=1, verbose=-1)
HIST = HistGradientBoostingRegressor(max_iter=3, max_leaf_nodes=6)


def scores_within(model, X):
    """Of every column, from each of the three that prepare columns for a model."""
    k = X.shape[1]
    return [
        nested_cv(FilterSelector(k=k), model, X, Y, outer=CV, n_jobs=1).scores,
        FilterSelectorCV(model, ks=[k], cv=CV).fit(X, Y).fold_scores_[0],
        SequentialSelector(model, n_features_to_select=k, cv=CV, n_jobs=1)
        .fit(X, Y)
        .path_[-1]
        .fold_scores,
    ]


@pytest.mark.parametrize("model", [LIGHT, HIST, GridSearchCV(LIGHT, {"max_depth": [3]}, cv=2)])
def test_categories_and_gaps_are_kept(model):
    assert_allclose(scores_within(model, X), [cross_val_score(model, X, Y, cv=CV)] * 3)


def test_strings_odd_names_and_ordered_intervals():
    tidy = X.assign(size=pd.Categorical(SIZE, ordered=True))
    untidy = X.astype({"place": object}).assign(size=pd.cut(SIZE, 3))
    untidy.columns = ["a:[1]", "a,[1]", "{}"]
    assert_allclose(scores_within(LIGHT, untidy), [cross_val_score(LIGHT, tidy, Y, cv=CV)] * 3)
    strings = pl.from_pandas(X).cast({"place": pl.String})
    assert_allclose(scores_within(LIGHT, strings), [cross_val_score(LIGHT, X, Y, cv=CV)] * 3)


def test_more_levels_than_the_model_takes_are_one_hot_coded():
    model = HistGradientBoostingRegressor(max_iter=3, max_bins=8)
    coded = pd.get_dummies(X.place, dtype=float).where(X.place.notna()).assign(x=X.x)
    assert_allclose(scores_within(model, X), [cross_val_score(model, coded, Y, cv=CV)] * 3)


def test_listed_columns_would_move_and_are_refused():
    model = HistGradientBoostingRegressor(categorical_features=[1])
    with pytest.raises(ValueError, match="lists columns in categorical_features"):
        nested_cv(FilterSelector(k=1), model, np.c_[Y, PLACE], Y)
