"""Strata, subjects and covariates against R. `adjusted/answers.R` wrote the data and answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import featsift

KEYS = ["name", "y", "strata", "subjects", "covariates"]


def read(name):
    return pd.read_csv(Path(__file__).parent / "adjusted" / f"{name}.csv")


def cases(name):
    groups = read(name).fillna({"strata": "", "subjects": ""}).groupby(KEYS, sort=False)
    return [pytest.param(rows, id="-".join(filter(None, map(str, key)))) for key, rows in groups]


DATA = read("data").join(read("shaped"))


def screen(answers):
    """Rows are shuffled, so that no stratum or subject comes in one run."""
    name, y, strata, subjects, covariates = answers[KEYS].iloc[0]
    data = DATA.copy()
    if subjects == "subject":
        data[[y, "event"]] = data.groupby("subject")[[y, "event"]].transform("first")
    data = data.sample(frac=1, random_state=0)
    return featsift.screen(
        data[answers.column],
        np.rec.fromarrays([data.event == 1, data.time]) if y == "time" else data[y],
        name,
        categorical=[column for column in answers.column if column.startswith(("level", "flag"))],
        strata=data.get(strata),
        subjects=data.get(subjects),
        covariates=data[["age", "sex"]] if covariates else None,
        method="asymptotic",
    )


@pytest.mark.parametrize("answers", cases("statistics"))
def test_statistics_equal_those_of_r(answers):
    result = screen(answers)
    fields = ["statistic", "pvalue"] + ["effect", "stderr"] * bool(answers.effect.notna().any())
    for field in fields:
        assert_allclose(getattr(result, field), answers[field], 1e-6, err_msg=field)


@pytest.mark.parametrize("answers", cases("effects"))
def test_effects_are_those_of_the_full_fit(answers):
    result = screen(answers)
    assert_allclose(result.effect, answers.effect, 0.1)
    assert_allclose(result.stderr, answers.stderr, 0.1)


ROWS = np.arange(12)
LIMMA = {
    "3+3": {},
    "plain": {},
    "strata": {"strata": ROWS // 4},
    "covariates": {"covariates": DATA.age[:12]},
    "both": {"strata": ROWS // 4, "covariates": DATA.age[:12]},
    "pairs": {"subjects": ROWS // 2},
    "subjects": {"subjects": ROWS % 6},
}


@pytest.mark.parametrize("design", LIMMA)
def test_moderated_t_with_gaps_is_that_of_limma(design):
    """Its prior uses every column that has residuals, even one that lacks a class."""
    X, answers = read("genes")[: 6 if design == "3+3" else 12], read("moderated")
    answers = answers[answers.design == design]
    y = ROWS[: len(X)] % 2
    result = featsift.screen(X, y, "moderated_t", method="asymptotic", **LIMMA[design])
    assert_allclose(result.statistic, answers.statistic, 1e-6, 1e-12)
    assert_allclose(result.pvalue, answers.pvalue, 1e-6)
