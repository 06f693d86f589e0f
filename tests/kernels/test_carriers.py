"""Regressions and fits that visit only a column's carriers, against ones that visit every row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import featsift
from featsift._data.blocks import Block
from featsift._data.byte_blocks import ByteBlock
from featsift._data.design import Design
from featsift._data.header import Header
from featsift._data.outcome import Outcome
from featsift._kernels.models.carrier_fits import fit_carriers
from featsift._kernels.models.likelihood import COEFFICIENT, INFORMATION, SCORE, STDERR
from featsift._kernels.sums.carriers import Columns
from featsift._kernels.sums.residuals import power_sums
from featsift._linear.likelihood import LogisticFit
from featsift._linear.projection import Projection


def genotypes(rng, rows, width=19, gaps=0.03, least=0.01):
    """As floats. Either allele may be the rare one, and every third column is complete."""
    rare = np.geomspace(least, 0.5, width)
    G = 1.0 * rng.binomial(2, np.where(np.arange(width) % 2, rare, 1 - rare), (rows, width))
    G[rng.random(G.shape) < gaps * (np.arange(width) % 3 > 0)] = np.nan
    return G


def as_bytes(G, order="F"):
    raw = np.asarray(np.nan_to_num(G, nan=-127), np.int8, order)
    return ByteBlock(raw, Header(range(G.shape[1]), range(G.shape[1])), -127)


@pytest.mark.parametrize("strata", [1, 3])
@pytest.mark.parametrize(("rows", "terms"), [(23, 1), (97, 5), (2049, 10), (4133, 18), (700, 70)])
def test_residuals_are_those_of_a_weighted_fit_to_each_columns_rows(rows, terms, strata):
    rng = np.random.default_rng(rows)
    G, Z, weights = genotypes(rng, rows), rng.normal(size=(rows, terms)), rng.uniform(0.1, 1, rows)
    G[:2, :] = [[0], [1]]
    design = Design.of(np.arange(rows) * strata // rows, Z)
    model, expected = np.c_[Z, np.eye(strata)[design.codes]], np.full(G.shape, np.nan)
    for j, column in enumerate(G.T):
        own, root = column == column, np.sqrt(weights)[column == column]
        A, b = model[own] * root[:, None], column[own] * root
        expected[own, j] = b - A @ np.linalg.lstsq(A, b)[0]
    projection = Projection(design, weights)
    assert_allclose(projection.residuals(G), expected, atol=1e-11)
    assert_allclose(projection.residuals(G + 1e9), expected, atol=1e-11)
    unit = np.nan_to_num(expected / np.sqrt(np.nansum(expected**2, axis=0) * weights[:, None]))
    floats = (Block(np.asarray(G, np.float32, order), range(G.shape[1])) for order in "CF")
    for block in as_bytes(G), as_bytes(G, "C"), *floats:
        values, present = projection.unit_residuals(block)
        assert_allclose(values, unit, atol=1e-11)
        assert_array_equal(present, G == G)


@pytest.mark.parametrize("rows", [5, 16, 83])
@pytest.mark.parametrize("power", [1, 2, 3, 4])
def test_power_sums(rows, power):
    values, weights = np.random.default_rng(0).normal(size=(2, rows, 3))
    for given in weights, weights[:, :1]:
        assert_allclose(power_sums(values, power, given), (values**power * given).sum(axis=0))


def test_bytes_are_summarised_as_their_floats():
    G = genotypes(np.random.default_rng(0), 333)
    G[:, 0], G[:, 1], G[:100, 2], G[:, 3] = np.arange(333) % 200 - 100, np.nan, np.nan, 2
    columns, floats = np.array([0, 1, 2, 3, 4, 9, 17]), Block(G, range(G.shape[1]))
    assert_array_equal(as_bytes(G).by_column(columns), G.T[columns])
    assert_array_equal(as_bytes(G).may_tie(columns), floats.may_tie(columns))
    for found, expected in zip(
        as_bytes(G).histograms(columns), floats.histograms(columns), strict=True
    ):
        assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("rows", "intercept", "strata"), [(3000, -1.5, 1), (3000, -4, 1), (1500, 0, 4), (300, -1, 1)]
)
@pytest.mark.parametrize("all_rows", [False, True])
def test_fits_to_carriers_are_near_full_fits(rows, intercept, strata, all_rows):
    """Some variants have large effects, some separate the classes, and some keep to a subgroup."""
    rng = np.random.default_rng(rows)
    G, Z = genotypes(rng, rows, 120, 0.02, 0.3 / rows), rng.normal(size=(rows, 4))
    Z[:, 3] = Z[:, 3] > 1.7
    G[:, 60:70] = rng.binomial(2, 0.3, (rows, 10)) * Z[:, 3:]
    logits = intercept + Z @ [1, 0.5, 0, 1] + np.nan_to_num(G[:, 41:120:26]) @ [3, 1, -1, 0.7]
    y = (rng.random(rows) < expit(logits)).astype(np.intp)
    design = Design.of(np.arange(rows) * strata // rows, Z)
    fit, block = LogisticFit(Outcome(y, (0, 1), design=design)), as_bytes(G)
    found = fit_carriers(fit._null_rows, Columns.of(*block.coded()), all_rows)
    full = fit.refit(block, np.arange(120), True)[[COEFFICIENT, STDERR]]
    done = np.isfinite(found[0])
    assert done.sum() >= np.isfinite(full[0]).sum() * (0.8 if all_rows else 0.5)
    found, full = found[:, done], full[:, done]
    assert (abs(found[0] - full[0]) < 0.04 * np.maximum(abs(full[0]), full[1])).all()
    assert_allclose(found[1], full[1], 0.04)


@pytest.mark.parametrize(("intercept", "gaps"), [(-4, 0.02), (-3, 0.1), (0, 0.3), (-4, 0.4)])
def test_scores_with_gaps_are_near_those_of_a_fit_to_each_columns_rows(intercept, gaps):
    """The gaps shift the covariates' fit too far for a first order, which errs by up to 3%."""
    rng = np.random.default_rng(0)
    G, Z = genotypes(rng, 4000, 90, gaps, 0.002), rng.normal(size=(4000, 6))
    G[:, 40:50] *= Z[:, :1] > 0.5
    y = (rng.random(4000) < expit(intercept + Z[:, 0] + np.nan_to_num(G[:, 61]))).astype(np.intp)
    fit = LogisticFit(Outcome(y, (0, 1), design=Design(np.array([0, 4000]), Z)))
    score, information = fit.refit(as_bytes(G), np.arange(90), False)[[SCORE, INFORMATION]]
    found = featsift.screen(G, y, covariates=Z).statistic
    assert_allclose(found, score / np.sqrt(information), 0.01, 0.005)


def test_effects_do_not_depend_on_which_rows_come_first():
    rng = np.random.default_rng(0)
    G, z = rng.binomial(2, 0.05, (2000, 1)), rng.normal(size=2000)
    y = rng.random(2000) < expit(z + G[:, 0] - 2)
    first, last = (
        featsift.screen(G[order], y[order], covariates=z[order])
        for order in (np.argsort(-G[:, 0]), np.argsort(G[:, 0]))
    )
    assert_allclose([first.effect, first.stderr], [last.effect, last.stderr], 1e-9)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_a_scan_of_bytes_gives_the_answers_of_floats(classes, order):
    """The outcome is skewed, uneven and incomplete, so that every refinement has work to do."""
    rng = np.random.default_rng(0)
    G, Z = genotypes(rng, 900, 300, least=0.002), rng.normal(size=(900, 3))
    G[:, 5], G[:, 6] = 2, np.nan
    y = np.nansum(G[:, ::9], axis=1) + rng.exponential(np.exp(Z[:, 0] / 2))
    y = np.where(rng.random(900) < 0.05, np.nan, y > np.quantile(y, 0.93) if classes else y)
    found = featsift.screen(as_bytes(G, order).coded()[0], y, covariates=Z, missing=-127)
    expected = featsift.screen(G, y, covariates=Z)
    assert "saddlepoint" in found.method
    assert_array_equal(np.isnan(found.pvalue[5:7]), True)
    for field in "n", "statistic", "effect", "stderr", "pvalue":
        assert_allclose(getattr(found, field), getattr(expected, field), 1e-9, err_msg=field)
