"""Level and power under covariates, batches, pairs and censoring."""

import calibration
import numpy as np
import pytest
from studies import DESIGNS

import featsift


@pytest.mark.parametrize("title", DESIGNS)
def test_level_and_power(title):
    by_fdr, by_fwer, power = calibration.design_rates(DESIGNS[title], 60)
    assert max(by_fdr, by_fwer) <= 0.14  # 5% and three deviations
    assert power > 0.25


@pytest.mark.parametrize("title", ["a noisier site", "counts and their depth"])
def test_the_textbook_formula_fails_there(title):
    assert calibration.design_rates(DESIGNS[title], 30, "asymptotic")[0] > 0.25


@pytest.mark.parametrize("title", ["10 covariates in 60 rows", "12 against 12 in four batches"])
def test_with_few_rows_for_its_terms_the_default_is_the_linear_model(title):
    X, y, options, _ = DESIGNS[title](np.random.default_rng(0), 1.0)
    result = featsift.screen(X, y, **options)
    assert set(result.test) == {"pooled_t"}
    assert np.mean(result.method == "asymptotic") > 0.95


@pytest.mark.parametrize(("name", "classes"), [("f", 3), ("chi2", 3), ("pooled_t", 2), ("auc", 2)])
def test_one_carrier_is_never_significant(name, classes):
    """It lies in a class that holds one in 40 of its batch."""
    batch = np.arange(600) // 200
    y = (batch + np.tile(np.repeat([0, 1, 2], [190, 5, 5]), 3)) % 3 % classes
    result = featsift.screen(
        np.eye(600), y, name, covariates=batch.astype(str), permutations=999, random_state=0
    )
    assert min(result.pvalue.min(), result.pvalue_permutation.min()) > 0.005
