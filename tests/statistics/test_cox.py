import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import comb
from sklearn.base import BaseEstimator
from statsmodels.duration.hazard_regression import PHReg

import featsift
from featsift._data.outcome import read_outcome
from featsift._linear.likelihood import CoxFit

rng = np.random.default_rng(0)
EVENT, TIME, X = rng.random(60) < 0.7, rng.integers(1, 15, 60), rng.normal(size=(60, 11)) + 100
Y = np.rec.fromarrays([EVENT, TIME])


@pytest.mark.parametrize("strata", [None, np.arange(60) % 3])
def test_against_statsmodels(strata):
    gaps = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    ours = featsift.screen(gaps, Y, strata=strata, method="asymptotic")
    for j, x in enumerate(gaps.T):
        rows = x == x
        own = None if strata is None else strata[rows]
        model = PHReg(TIME[rows], x[rows, None], EVENT[rows], strata=own, ties="efron")
        score, information = model.score(np.zeros(1))[0], -model.hessian(np.zeros(1))[0, 0]
        assert_allclose(ours.statistic[j], score**2 / information, 1e-6)
        fit = model.fit()
        assert_allclose([ours.effect[j], ours.stderr[j]], [fit.params[0], fit.bse[0]], rtol=0.1)


def test_permutations_and_selectors():
    selector = featsift.FilterSelector(fwer=0.05, permutations=200, random_state=0)
    assert selector.fit(np.c_[X, TIME], Y).get_support(indices=True).tolist() == [11]


def test_a_plain_outcome_is_refused():
    with pytest.raises(ValueError, match="structured array"):
        featsift.screen(X, TIME, "cox")


def test_selectors_use_the_censoring_or_refuse(monkeypatch):
    class Model(BaseEstimator):
        def fit(self, X, y):
            return self

        def score(self, X, y):
            return 1.0

    rows = []
    spy = lambda *a, **k: rows.append((result := featsift.screen(*a, **k)).n[0]) or result  # noqa: E731
    monkeypatch.setattr("featsift._selectors.filter_cv.screen", spy)
    assert (
        featsift.FilterSelectorCV(Model(), "cox", ks=[1], cv=2).fit(np.c_[X, TIME], Y).support_[-1]
    )
    assert rows == [60, 30, 30]
    assert (
        featsift.nested_cv(featsift.FilterSelector(k=1), Model(), np.c_[X, TIME], Y).frequency[-1]
        == 1
    )
    for selector in (
        featsift.MRMRSelector(1),
        featsift.MarkovBlanketSelector(1),
        featsift.LarsSelector(),
    ):
        with pytest.raises(ValueError, match="censoring"):
            selector.fit(X, Y)


AGE = X[:, 0] - 100 - TIME / 5


def test_hazard_ratios_of_the_full_fit():
    ours = featsift.screen(X[:, 1:], Y, featsift.statistics.Cox(full_fit=True), covariates=AGE)
    frame = ours.to_frame()[["hazard_ratio", "interval_low", "interval_high"]]
    for x, found in zip(X.T[1:], frame.to_numpy(), strict=True):
        fit = PHReg(TIME, np.c_[x, AGE], EVENT, ties="efron").fit()
        assert_allclose(found[0], np.exp(fit.params[0]), 1e-4)
        assert_allclose(found[1:], np.exp(fit.conf_int()[0]), 2e-3)


@pytest.mark.parametrize("covariates", [None, AGE])
@pytest.mark.parametrize("carriers", [~EVENT & (TIME > 5), EVENT & (TIME == 1)])
def test_a_column_that_separates_gets_firths_estimate(carriers, covariates):
    """No carrier has the event, or only they have it at the first time."""
    terms = np.c_[carriers * 1.0] if covariates is None else np.c_[carriers, covariates]
    model = PHReg(TIME, terms, EVENT, ties="efron")
    firth = minimize(
        lambda b: -model.loglike(b) - np.linalg.slogdet(-model.hessian(b))[1] / 2,
        np.zeros(terms.shape[1]),
    ).x
    ours = featsift.screen(terms[:, :1], Y, covariates=covariates)
    assert_allclose(ours.effect, firth[0], 0.02)
    assert_allclose(ours.stderr**2, np.linalg.inv(-model.hessian(firth))[0, 0], 0.05)
    assert 0 < ours.interval_low < ours.hazard_ratio < ours.interval_high < np.inf


def test_a_frame_of_events_and_times_is_told_what_to_do():
    with pytest.raises(ValueError, match="to_records"):
        featsift.screen(X, pd.DataFrame(Y))


@pytest.mark.parametrize("tied", [1, 10])
def test_the_bias_of_z_is_its_mean_over_studies(tied):
    """A tenth of the rows are carriers, and all die."""
    rng = np.random.default_rng(1)
    fit = CoxFit(read_outcome(np.rec.fromarrays([np.ones(100, bool), np.arange(100) // tied]), 100))
    carriers = rng.permuted(np.tile(np.arange(100.0)[:, None] < 10, 50_000), axis=0) * 1.0
    score, information, bias = fit.scores(carriers, np.zeros(50_000))
    mean = np.mean(score / np.sqrt(information))
    assert mean > 0.1
    assert_allclose(bias.mean(), mean, rtol=0.2)


def test_maxt_holds_its_level_when_all_of_a_few_carriers_die():
    """Without regard to the bias of z, three studies in ten have a discovery at 20%."""
    y, alarms = np.rec.fromarrays([np.ones(300, bool), np.arange(300.0)]), []
    for rng in np.random.default_rng(2).spawn(400):
        result = featsift.screen(
            rng.random((300, 100)) < 0.03, y, permutations=99, random_state=rng
        )
        alarms.append(result.pvalue_fwer.min() <= 0.2)
    assert 0.14 < np.mean(alarms) < 0.24


@pytest.mark.parametrize(("rows", "carriers"), [(200, 1), (2000, 1), (2000, 3)])
def test_carriers_who_die_first_among_ties(rows, carriers):
    """Twenty die at each time, so the chance of that is hypergeometric."""
    y = np.rec.fromarrays([np.ones(rows, bool), np.arange(rows) // 20])
    X = np.c_[np.arange(rows) < carriers, np.arange(rows) == 40] * 1.0
    result = featsift.screen(X, y, permutations=999, random_state=0)
    assert 0.5 < result.pvalue[0] / (comb(20, carriers) / comb(rows, carriers)) < 2
    assert 0.5 < result.pvalue_permutation[1] / (60 / rows) < 2


def test_skewed_columns_hold_their_level():
    rng = np.random.default_rng(3)
    y = np.rec.fromarrays([rng.random(100) < 0.75, np.arange(100.0)])
    pvalues = featsift.screen(rng.lognormal(size=(100, 100_000)), y).pvalue
    assert 0.75e-3 < np.mean(pvalues <= 1e-3) < 1.35e-3
