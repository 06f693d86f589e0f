import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from featsift import PLSDA, Bootstrap, redundancy

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 3)).repeat(3, axis=1) + rng.normal(size=(200, 9)) / 4


def test_redundancy():
    found = redundancy(pd.DataFrame(X).assign(constant=1, text=["a", "b"] * 100))
    assert found.skipped.tolist() == ["constant", "text"]
    assert_allclose(found.correlation, stats.spearmanr(X).statistic)
    assert (found.clusters.reshape(3, 3) == found.clusters[::3, None]).all()
    assert len(set(found.clusters)) == found.n_components == 3
    assert_allclose(found.explained, PCA().fit(stats.zscore(X)).explained_variance_ratio_.cumsum())
    assert "3 clusters" in repr(found)


def test_redundancy_with_gaps_and_its_limit():
    gaps = pd.DataFrame(np.where(rng.random(X.shape) < 0.2, np.nan, X))
    assert_allclose(redundancy(gaps).correlation, gaps.corr("spearman"))
    with pytest.raises(ValueError, match="at most 5,000"):
        redundancy(np.ones((2, 5001)))


def test_bootstraps_keep_class_sizes_and_groups():
    y, groups = np.arange(200) < 20, np.arange(200) // 4
    for train, test in Bootstrap(random_state=0).split(X, y, groups):
        assert (len(train), y[train].sum()) == (200, 20)
        assert sorted({*groups[train]} ^ {*groups[test]}) == list(range(50))


def test_plsda_follows_pls_and_with_all_components_the_discriminant():
    y = X[:, 0] + rng.normal(size=200) > 0.5
    ours = PLSDA(2).fit(X, y).decision_function(X)
    assert_allclose(np.corrcoef(ours, PLSRegression(2).fit(X, y).predict(X))[0, 1], 1)
    full = PLSDA(50).fit(np.c_[X, X[:, 0], np.ones(200)], y)
    assert full.n_components_ == 9
    probabilities = full.predict_proba(np.c_[X, X[:, 0], np.ones(200)])
    assert_allclose(
        probabilities, LinearDiscriminantAnalysis().fit(X, y).predict_proba(X), atol=0.005
    )


@parametrize_with_checks([PLSDA()])
def test_estimator_checks(estimator, check):
    check(estimator)
