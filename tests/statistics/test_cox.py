import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from statsmodels.duration.hazard_regression import PHReg

import featsift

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
