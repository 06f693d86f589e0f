"""No model takes a code for missing values for a number."""

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import featsift
from featsift import FilterSelector, nested_cv

rng = np.random.default_rng(0)
COMPLETE = rng.binomial(2, 0.3, (200, 6)).astype(np.int8)
y = COMPLETE[:, :2].sum(axis=1) + rng.normal(size=200) > 1
ABSENT = (rng.random(COMPLETE.shape) < 0.1) & (np.arange(6) > 0)
CODED, GAPS = np.where(ABSENT, np.int8(-127), COMPLETE), np.where(ABSENT, np.nan, COMPLETE)
MODEL = LogisticRegression()
CONTAINERS = {
    "array": np.array,
    "sparse": sparse.csr_array,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "arrow": lambda X: pa.table(dict(zip("abcdef", X.T, strict=True))),
    "anndata": lambda X: anndata.AnnData(X.copy()),
}


def dense(X):
    X = getattr(X, "X", X)
    return X.toarray() if sparse.issparse(X) else np.asarray(X, float)


@pytest.mark.parametrize("container", CONTAINERS)
def test_transform_decodes_a_copy(container):
    X = CONTAINERS[container](CODED)
    kept = FilterSelector(k=2, missing=-127).fit_transform(X, y)
    assert type(kept) is type(X)
    assert_array_equal(dense(kept), GAPS[:, :2])
    assert_array_equal(dense(X), CODED)


def test_transform_leaves_labels_and_booleans_alone():
    X = pd.DataFrame({"n": COMPLETE[:, 0], "flag": y, "word": np.where(y, "a", "b")})
    kept = FilterSelector(k=3, missing=0).fit_transform(X, y)
    assert kept.equals(X.assign(n=X.n.replace(0, np.nan)))


@pytest.mark.parametrize("container", ["array", "sparse", "pandas", "polars"])
@pytest.mark.parametrize("training", [(CODED, GAPS), (COMPLETE, COMPLETE)])
def test_the_final_estimator_predicts_as_with_nan(container, training):
    hold, options = CONTAINERS[container], {"outer": 2, "random_state": 0, "n_jobs": 1}
    report = nested_cv(FilterSelector(k=2, missing=-127), MODEL, hold(training[0]), y, **options)
    means = np.nanmean(training[1][:, :2], axis=0)
    fitted, new = (np.where(np.isnan(X[:, :2]), means, X[:, :2]) for X in (training[1], GAPS))
    expected = clone(MODEL).fit(fitted, y).predict_proba(new)
    assert_allclose(report.estimator.predict_proba(hold(CODED)), expected, atol=1e-3)  # float32


def test_a_step_that_would_see_the_code_first_is_refused():
    selector = make_pipeline(StandardScaler(), FilterSelector(k=2, missing=-127))
    with pytest.raises(ValueError, match="StandardScaler comes before"):
        nested_cv(selector, MODEL, CODED, y)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "selector",
    [
        FilterSelector(k=2),
        featsift.FilterSelectorCV(MODEL, ks=[2]),
        featsift.MRMRSelector(2),
        featsift.MarkovBlanketSelector(2),
        featsift.LarsSelector(k=2),
        featsift.SequentialSelector(MODEL, max_features=2),
        featsift.BestFirstSelector(MODEL, max_features=2),
        featsift.AnnealingSelector(MODEL, max_features=2, random_state=0),
        featsift.ExhaustiveSelector(MODEL, max_features=2),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_an_undeclared_code_is_refused_and_the_cure_works(selector, container):
    with pytest.raises(ValueError, match=r"holds -127 .*masked_equal"):
        clone(selector).fit(CONTAINERS[container](CODED), y)
    if container == "array":
        cured = clone(selector).fit(np.ma.masked_equal(CODED, -127), y)
        assert_array_equal(cured.get_support(), clone(selector).fit(GAPS, y).get_support())


def test_other_calls_refuse_it_too():
    with pytest.raises(ValueError, match="holds -127"):
        nested_cv(SelectKBest(k=2), MODEL, CODED, y)
    with pytest.raises(ValueError, match="holds -127"):
        featsift.PLSDA().fit(CODED, y)
