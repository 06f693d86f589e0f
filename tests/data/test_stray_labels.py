"""A stray label gives the tidy answer, or a message that names it. Real labels pass in silence."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import featsift

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = 120
rng = np.random.default_rng(0)
CASE = np.arange(ROWS) // 2 % 2 == 1
X = rng.normal(size=(ROWS, 3)) + CASE[:, None]
WORDS = np.where(CASE, "case", "control").tolist()
PLINK = (CASE + 1).tolist()
SITES = np.array(["north", "south", "east"])[np.arange(ROWS) % 3].tolist()
SUBJECTS = [f"s{i // 2}" for i in range(ROWS)]
HEIGHTS = rng.normal(170, 10, ROWS).round(1).tolist()

ENTRY_POINTS = {
    "screen": lambda y: featsift.screen(X, y),
    "score": lambda y: featsift.score(X, np.array(y)),
    "several outcomes": lambda y: featsift.score(X, pd.DataFrame({"a": WORDS, "b": y})),
    "each class": lambda y: featsift.screen_each_class(X, y),
    "score_func": lambda y: featsift.score_func()(X, y),
    "filter": lambda y: featsift.FilterSelector(k=1).fit(X, y),
    "filter cv": lambda y: featsift.FilterSelectorCV(GaussianNB(), ks=[1], cv=2).fit(X, y),
    "mrmr": lambda y: featsift.MRMRSelector(1).fit(X, y),
    "blanket": lambda y: featsift.MarkovBlanketSelector(1).fit(X, y),
    "lars": lambda y: featsift.LarsSelector(k=1).fit(X, y),
    "search": lambda y: featsift.SequentialSelector(GaussianNB(), cv=2).fit(X, y),
    "nested": lambda y: featsift.nested_cv(featsift.FilterSelector(k=1), GaussianNB(), X, y),
    "plsda": lambda y: featsift.PLSDA().fit(X, y),
}
CONTAINERS = {
    "list": list,
    "array": np.array,
    "objects": lambda values: np.array(values, object),
    "pandas": pd.Series,
    "categorical": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "arrow": pa.array,
    "dictionary": lambda values: pa.array(values).dictionary_encode(),
}


def spoilt(tidy, stray, count=6):
    return [stray] * count + tidy[count:]


def naming(stray):
    return re.escape(repr(stray) if isinstance(stray, str) else f"holds {stray} ")


@pytest.mark.parametrize("call", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("tidy", "stray"), [(WORDS, "?"), (WORDS, "NA"), (WORDS, "case "), (WORDS, "Case"), (PLINK, -9)]
)
def test_every_entry_point_refuses_a_stray_outcome(call, tidy, stray):
    with pytest.raises(ValueError, match=naming(stray)):
        ENTRY_POINTS[call](spoilt(tidy, stray))


@pytest.mark.parametrize("call", ENTRY_POINTS)
def test_every_entry_point_warns_of_a_rare_zero_below_one_and_two(call):
    with pytest.warns(UserWarning, match="y holds 0 .* recode it") as caught:
        ENTRY_POINTS[call](spoilt(PLINK, 0))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_hide_no_stray(container):
    for tidy, stray in [(WORDS, "n/a"), (WORDS, " control"), (PLINK, -9)]:
        with pytest.raises(ValueError, match=naming(stray)):
            featsift.screen(X, CONTAINERS[container](spoilt(tidy, stray, 1)))
    result = featsift.screen(X, CONTAINERS[container](["", " ", *WORDS[2:]]))
    assert (result.outcome, result.dropped) == ("control against case", 2)
    assert_array_equal(result.pvalue, featsift.screen(X[2:], WORDS[2:]).pvalue)


@pytest.mark.parametrize("call", ["filter cv", "search", "nested", "plsda"])
def test_calls_that_drop_no_rows_name_a_blank(call):
    with pytest.raises(ValueError, match=r"blank \(''\) in 6 rows"):
        ENTRY_POINTS[call](spoilt(WORDS, ""))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (spoilt(HEIGHTS, "?"), "str such as '\\?'"),
        (spoilt([str(h) for h in HEIGHTS], "?"), "the label '\\?'"),
        (spoilt([str(h) for h in HEIGHTS], "n.d."), "numbers as strings, and 'n.d.'"),
        (spoilt([str(h) for h in HEIGHTS], ""), "numbers as strings"),
        (spoilt([str(code) for code in PLINK], "-9"), "holds -9 "),
        (np.array(spoilt(WORDS, "?"), "S"), "the label '\\?'"),
        (spoilt(WORDS, "NULL", 50), "'NULL'"),
    ],
)
def test_other_refusals(y, message):
    with pytest.raises(ValueError, match=message):
        featsift.screen(X, y)


@pytest.mark.parametrize(
    ("tidy", "stray"),
    [
        (HEIGHTS, -9),
        (HEIGHTS, 999),
        (PLINK, 9),
        (CASE.astype(int).tolist(), -1),
        (WORDS, "unknown"),
        (WORDS, "None"),
        (["PD", "HC"] * 60, "NA"),
        (["m", "f"] * 60, "M"),
        ([str(code) for code in PLINK], "x"),
    ],
)
def test_a_label_that_may_be_meant_gives_a_warning(tidy, stray):
    with pytest.warns(UserWarning, match=naming(stray)):
        assert featsift.screen(X, spoilt(tidy, stray, 3)).n[0] == ROWS


def test_a_regressor_hears_of_a_code_among_its_numbers():
    with pytest.warns(UserWarning, match="y holds -999 "):
        featsift.SequentialSelector(LinearRegression()).fit(X, spoilt(HEIGHTS, -999))


@pytest.mark.parametrize(
    "y",
    [
        [-1, 1] * 60,
        [0, 1, 2] * 40,
        [-1, 0, 1] * 40,
        [4, 9] * 60,
        [*range(10)] * 12,
        spoilt(CASE.astype(int).tolist(), 2, 1),
        spoilt([0, 1, 2] * 40, 3, 1),
        spoilt(WORDS, "relapse", 1),
        ["None", "Mild", "Severe"] * 40,
        ["+", "-"] * 60,
        ["0.5", "1.0", "2.0"] * 40,
        ["1", "2", "3", "X"] * 30,
    ],
)
def test_real_labels_pass_in_silence(y):
    assert featsift.screen(X, y).classes == tuple(sorted(set(y)))


def test_numbers_that_reach_a_code_pass_in_silence():
    for y in (np.arange(ROWS) - 9, np.arange(ROWS) - 20):
        assert featsift.screen(X, y).outcome == "numeric outcome"


def test_declaring_the_reading_ends_the_warning():
    y = spoilt(PLINK, 0)
    assert featsift.screen(X, y, outcome="classes").classes == (0, 1, 2)
    assert featsift.screen(X, y, outcome="numeric").classes is None
    featsift.nested_cv(featsift.FilterSelector(k=1, outcome="classes"), GaussianNB(), X, y)


@pytest.mark.parametrize(
    ("argument", "tidy", "variant"),
    [("strata", SITES, "North"), ("covariates", SITES, "North"), ("subjects", SUBJECTS, "s9 ")],
)
@pytest.mark.parametrize("container", ["list", "pandas", "categorical", "polars"])
def test_designs(argument, tidy, variant, container):
    def screen(labels, rows=slice(None)):
        return featsift.screen(X[rows], CASE[rows], **{argument: CONTAINERS[container](labels)})

    for stray in ("?", "NA", variant):
        with pytest.raises(ValueError, match=naming(stray)):
            screen(spoilt(tidy, stray))
    blank, dropped = screen(spoilt(tidy, "")), screen(tidy[6:], slice(6, None))
    assert blank.dropped == 6
    assert_array_equal(blank.n, dropped.n)
    assert_array_equal(blank.statistic, dropped.statistic)


def test_designs_of_several_columns_and_of_numbers():
    frame = pd.DataFrame({"site": SITES, "sex": spoilt([1, 2] * 60, -9)})
    with pytest.raises(ValueError, match="strata holds -9 "):
        featsift.screen(X, CASE, strata=frame)
    with pytest.raises(ValueError, match="Covariate 'sex' holds -9 "):
        featsift.screen(X, CASE, covariates=frame.astype("category"))
    with pytest.warns(UserWarning, match="Covariate 'sex' holds -9 "):
        featsift.screen(X, CASE, covariates=frame)
    with pytest.warns(UserWarning, match="subjects holds -1 "):
        featsift.screen(X, CASE, subjects=spoilt([*range(ROWS)], -1, 2))
    featsift.screen(X, CASE, covariates=spoilt([1, 2] * 60, 0))  # a dosage


@pytest.mark.parametrize("stray", ["?", ""])
def test_groups(stray):
    groups = spoilt(SUBJECTS, stray)
    for call in (
        lambda: featsift.SequentialSelector(GaussianNB()).fit(X, CASE, groups),
        lambda: featsift.nested_cv(featsift.MRMRSelector(1), GaussianNB(), X, CASE, groups=groups),
        lambda: next(featsift.Bootstrap().split(X, CASE, groups)),
    ):
        with pytest.raises(ValueError, match=naming(stray)):
            call()


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("stray", ["?", "NA", ""])
def test_digits_as_strings_with_a_placeholder_are_untested(library, stray):
    digits = [str(i % 10) for i in range(ROWS)]
    frame = library({"a": spoilt(digits, stray), "b": digits, "c": spoilt(SITES, stray)})
    result = featsift.screen(frame, CASE)
    assert result.test.tolist() == ["", "chi2", "chi2"]
    assert f"numbers as strings, and {stray!r}" in result.reason[0]
    assert featsift.screen(frame, CASE, categorical=["a"]).test[0] == "chi2"


def test_a_column_of_numbers_and_a_word_names_the_word():
    assert "'?'" in featsift.screen(pd.DataFrame({"a": spoilt(HEIGHTS, "?")}), CASE).reason[0]
