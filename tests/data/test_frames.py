import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import twins
from numpy.testing import assert_allclose
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import featsift
from featsift import Encoder

ROWS = 60
rng = np.random.default_rng(0)
CODES = rng.integers(0, 3, ROWS)
Y = CODES + rng.normal(size=ROWS)
MIXED = pd.DataFrame(
    {
        "size": pd.array([None, *rng.integers(0, 50, ROWS - 1)], "Int64"),
        "colour": [None, *np.array(["red", "green", "blue"])[CODES[1:]]],
        "grade": pd.Categorical(np.where(Y > 1, "high", "low"), ["low", "high"], ordered=True),
        "flag": pd.array([None, *(rng.random(ROWS - 1) < 0.5)], "boolean"),
        "day": pd.date_range(datetime.date(2020, 1, 1), periods=ROWS),
        "id": [f"row {i}" for i in range(ROWS)],
        "price": [f"{v:.1f}" for v in rng.uniform(0, 4, ROWS)],
    }
)
KINDS = {"pandas": lambda f: f, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}


@pytest.mark.parametrize("kind", KINDS)
def test_a_mixed_table(kind):
    result = featsift.screen(KINDS[kind](MIXED), Y, method="asymptotic")
    assert result.test.tolist() == ["spearman", "kruskal", "kruskal", "kruskal", "", "", ""]
    assert result.n.tolist() == [59, 59, 60, 59, 0, 0, 0]
    assert_allclose(result.pvalue[1], twins.kruskal(Y[1:], CODES[1:])[1])
    for reason, word in zip(
        result.reason[4:], ["dates", "identifier", "numbers as strings"], strict=True
    ):
        assert word in reason
        assert word in repr(result)
    with pytest.raises(ValueError, match="'day' holds dates"):
        featsift.screen(KINDS[kind](MIXED), Y, "spearman")
    with pytest.raises(ValueError, match="categorical column 'colour'"):
        featsift.screen(KINDS[kind](MIXED.iloc[:, :2]), Y, "pearson")


@pytest.mark.parametrize("kind", KINDS)
def test_selectors_hand_back_the_same_kind_of_frame(kind):
    X = KINDS[kind](MIXED)
    kept = featsift.FilterSelector(k=2).fit_transform(X, Y)
    assert kept.equals(KINDS[kind](MIXED[["colour", "grade"]]))


def test_max_t_spans_a_mixed_table():
    X = MIXED.iloc[1:, :4]
    shuffles = rng.permuted(np.tile(np.arange(ROWS - 1), (200, 1)), axis=1)
    result = featsift.screen(
        X, Y[1:], {"numeric": "pearson", "categorical": "f"}, permutations=shuffles
    )
    codes, df = [X[c].factorize()[0] for c in X.columns[1:]], np.array([1, 2, 1, 1])

    def scores(y):
        t = twins.pearson(X["size"].to_numpy(float), y)[2]
        f = np.array([t * t, *(twins.anova(y, c)[0] for c in codes)])
        return (np.cbrt(f) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))

    _, adjusted, maxima = twins.count(
        scores(Y[1:]), np.array([scores(Y[1:][s]) for s in shuffles]), "greater"
    )
    assert_allclose(result.pvalue_fwer, (adjusted + 1) / 201)
    assert_allclose(result.null_max, maxima, 1e-6)


@pytest.mark.parametrize(
    "y",
    [
        MIXED.grade,
        pl.Series(MIXED.grade.tolist(), dtype=pl.Enum(["low", "high"])),
        pa.array(MIXED.grade),
    ],
)
def test_the_last_category_of_an_ordered_type_is_positive(y):
    result = featsift.screen(Y[:, None], y, alternative="greater")
    assert (result.outcome, result.statistic[0]) == ("high against low", 1)


def test_categorical_numbers_are_classes():
    assert (
        featsift.screen(Y[:, None], pd.Series(CODES / 3, dtype="category")).outcome == "3 classes"
    )


@pytest.mark.parametrize(
    "call", [featsift.screen, featsift.score, featsift.SequentialSelector(Ridge()).fit]
)
def test_a_disagreeing_index_is_an_error(call):
    with pytest.raises(ValueError, match="index of y differs"):
        call(MIXED.iloc[:, :3], pd.Series(Y)[::-1])


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Ridge(solver="lsqr", tol=1e-12)])
@pytest.mark.parametrize("kind", KINDS)
def test_searches_code_and_impute_for_a_bare_estimator(kind, model):
    from sklearn.impute import SimpleImputer

    selector = featsift.SequentialSelector(model, n_features_to_select=2, fixed_features=["colour"])
    with pytest.warns(UserWarning, match="skips.*'day'"):
        selector.fit(KINDS[kind](MIXED), Y)
    assert selector.get_feature_names_out().tolist() == ["colour", "grade"]
    coded = pd.get_dummies(MIXED[["colour", "grade"]], dtype=float)
    coded.iloc[0, :3] = np.nan
    expected = cross_val_score(make_pipeline(SimpleImputer(), model), coded, Y)
    assert_allclose(selector.path_[-1].fold_scores, expected, 1e-6)


def test_a_pipeline_gets_the_frame_as_it_is():
    text = make_column_selector(dtype_exclude="number")
    model = make_pipeline(make_column_transformer((OneHotEncoder(), text)), Ridge())
    X = MIXED[["colour", "grade"]].iloc[1:]
    assert featsift.SequentialSelector(model).fit(X, Y[1:]).path_[0].features == (1,)


@pytest.mark.parametrize("kind", ["pandas", "arrow"])
def test_categories_keep_their_gaps_numbers_and_order(kind):
    frame = pd.DataFrame({"d": pd.Categorical(np.where(Y > 1, 10, 2), [2, 10], ordered=True)})
    frame["gaps"] = pd.Categorical(["a", "b", None] * 20)
    frame["code"] = pd.Categorical([1, 2, -9] * 20)
    table = KINDS[kind](frame)
    result = featsift.screen(table, Y, "t", missing=-9)
    assert result.statistic[0] > 5
    assert result.n.tolist() == [60, 40, 40]
    assert featsift.screen(Y[:, None], table["gaps"]).n[0] == 40
    assert featsift.screen(Y[:, None], KINDS[kind](MIXED[["grade"]])).outcome == "high against low"


def test_a_missing_code_applies_to_numbers_as_they_are_stored():
    X = pd.DataFrame({"s": list("abc") * 20, "b": Y > 1, "f": pd.array([-9.9, *Y[1:]], "Float32")})
    assert featsift.screen(X, Y, missing=0).n.tolist() == [60, 60, 60]
    assert featsift.screen(X, Y, missing=-9.9).n.tolist() == [60, 60, 59]


def test_odd_types_do_not_stop_the_rest():
    assert featsift.screen(MIXED[["size", "day"]].to_numpy(), Y).n.tolist() == [59, 0]
    X = pl.DataFrame({"o": pl.Series([object()] * ROWS), "i": pl.Series(CODES, dtype=pl.Int128)})
    assert featsift.screen(X, Y).n.tolist() == [0, 60]
    X = (
        pd.DataFrame({"d": CODES})
        .astype("int8[pyarrow]")
        .astype(pd.ArrowDtype(pa.decimal128(9, 2)))
    )
    assert featsift.screen(X, Y).n.tolist() == [60]


@pytest.mark.parametrize("kind", KINDS)
def test_set_output_converts_with_the_types(kind):
    selector = featsift.FilterSelector(k=2).set_output(transform="pandas")
    kept = selector.fit_transform(KINDS[kind](MIXED[["colour"]].assign(y=Y)), Y)
    assert kept.y.dtype == float


@pytest.mark.parametrize("kind", [*KINDS, "objects"])
@pytest.mark.parametrize("name", ["auto", "pearson"])
def test_a_column_without_values_is_untested(kind, name):
    frame = pd.DataFrame({"empty": [None] * ROWS, "codes": CODES})
    result = featsift.screen(KINDS.get(kind, pd.DataFrame.to_numpy)(frame), Y, name)
    assert np.isnan(result.statistic[0]) and result.reason[0]
    assert result.statistic[1] == featsift.score(CODES[:, None], Y, name)[0]


@pytest.mark.parametrize("names", [[0, 1, 2], [1990, 2000, 2010], [("a", 1), ("a", 2), ("b", 1)]])
def test_reordered_columns_are_refused_whatever_their_names(names):
    frame = pd.DataFrame(np.c_[Y, CODES, np.cos(Y)], columns=names)
    selector = featsift.FilterSelector(k=1).fit(frame, Y)
    assert selector.transform(frame).equals(frame.iloc[:, :1])
    assert_allclose(selector.transform(frame.to_numpy())[:, 0], Y)
    for fitted in (selector, Encoder().fit(frame)):
        with pytest.raises(ValueError, match="same order"):
            fitted.transform(frame.iloc[:, ::-1])
