"""Slopes against R's lm and PLINK 2. `scans/answers.R` wrote the data and the answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import featsift

DATA, LM, PLINK = (
    pd.read_csv(Path(__file__).parent / "scans" / f"{name}.csv") for name in ("data", "lm", "plink")
)
G, COVARIATES = DATA[PLINK.variant], DATA[["age", "sex"]]
DESIGNS = {
    "plain": {},
    "covariates": {"covariates": COVARIATES},
    "strata": {"strata": DATA.site},
    "both": {"covariates": COVARIATES, "strata": DATA.site},
}
CALLS = G.fillna(-127).to_numpy(np.int8)
HELD = {
    "frame": G,
    "int8 by rows": np.ascontiguousarray(CALLS),
    "int8 by columns": np.asfortranarray(CALLS),
    "float32": G.to_numpy(np.float32),
    "sparse": sparse.csc_array(CALLS),
}


def scan(X, y=DATA.height, **design):
    return featsift.screen(X, y, "pearson", missing=-127, method="asymptotic", **design)


@pytest.mark.parametrize("held", HELD)
@pytest.mark.parametrize("design", DESIGNS)
def test_slopes_are_those_of_lm(design, held):
    found = scan(HELD[held], **DESIGNS[design]).to_frame()
    for field in ("slope", "slope_stderr", "pvalue"):
        assert_allclose(found[field], LM[LM.design == design][field], 1e-9, err_msg=field)


def test_a_linear_scan_is_that_of_plink():
    """PLINK prints six digits."""
    result = scan(CALLS, covariates=COVARIATES)
    for field in ("n", "slope", "slope_stderr", "pvalue"):
        assert_allclose(getattr(result, field), PLINK[field], 1e-5, err_msg=field)


def test_log_odds_are_near_those_of_plink():
    result = featsift.screen(CALLS, DATA.ill, covariates=COVARIATES, missing=-127)
    assert_allclose(result.effect, np.log(PLINK.odds_ratio), 0.1)
    assert_allclose(result.stderr, PLINK.log_odds_stderr, 0.1)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("unit", [1e-90, 1e3, 1e90])
def test_slopes_are_in_the_units_of_the_data(design, unit):
    result, answers = scan(G * unit, DATA.height / unit, **DESIGNS[design]), LM[LM.design == design]
    assert_allclose(result.slope * unit * unit, answers.slope, 1e-9)
    assert_allclose(result.slope_stderr * unit * unit, answers.slope_stderr, 1e-9)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("statistic", ["f", "pooled_t", "pearson"])
def test_a_boolean_column_has_the_slope_of_its_zeros_and_ones(design, statistic):
    carriers = CALLS[:, :5] > 0
    found = featsift.screen(carriers, DATA.height, statistic, **DESIGNS[design])
    numbers = scan(1.0 * carriers, **DESIGNS[design])
    assert_allclose(found.slope, numbers.slope, 1e-9)
    assert_allclose(found.slope_stderr, numbers.slope_stderr, 1e-9)


def test_ranks_classes_and_constants_have_no_slope():
    for result in featsift.screen(G, DATA.height, "spearman"), featsift.screen(G, DATA.ill, "t"):
        assert np.isnan([result.slope, result.slope_stderr]).all()
        assert "slope" not in result.to_frame()
    result = scan(np.full((len(G), 1), 2), covariates=COVARIATES)
    assert np.isnan([result.slope, result.slope_stderr]).all()
