"""What the folds of `nested_cv` do to selectors, scorers and the final estimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.feature_selection import SelectFpr, VarianceThreshold
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from featsift import Bootstrap, FilterSelector, SequentialSelector, nested_cv

OPTIONS = {"random_state": 0, "n_jobs": 1}


@pytest.mark.parametrize("groups", [None, np.arange(60) // 2])
@pytest.mark.parametrize(
    ("selector", "passes"),
    [
        (
            FilterSelector("f", fdr=0.5, method="asymptotic"),
            lambda p: stats.false_discovery_control(p) <= 0.5,
        ),
        (SelectFpr(alpha=0.05), lambda p: p < 0.05),
    ],
)
def test_copies_of_a_row_count_once_in_a_filter(selector, passes, groups):
    X, y = np.random.default_rng(0).normal(size=(60, 300)), np.arange(60) % 2
    X[:, :3] += 2 * y[:, None]
    report = nested_cv(
        selector, LogisticRegression(), X, y, outer=Bootstrap(4), groups=groups, **OPTIONS
    )
    for (train, _), selected in zip(report.folds, report.selected, strict=True):
        rows = np.unique(train)
        assert len(rows) < len(train)
        pvalues = stats.ttest_ind(X[rows][y[rows] == 0], X[rows][y[rows] == 1]).pvalue
        assert_array_equal(selected, passes(pvalues))


def test_a_filter_within_the_model_counts_them_once_too():
    X, y = np.random.default_rng(0).normal(size=(60, 300)), np.arange(60) % 2
    sizes = []

    def note(X, y):
        sizes.append(len(y))
        return X[0]

    model = make_pipeline(FilterSelector(note, k=2), LogisticRegression())
    report = nested_cv(VarianceThreshold(), model, X, y, outer=Bootstrap(2), **OPTIONS)
    assert sizes == [*(len(set(train)) for train, _ in report.folds), 60]


def test_the_final_estimator_can_be_fitted_to_other_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 4))
    y = np.r_[X[:60, 0], 10 * X[60:, 3]] + rng.normal(size=120) / 10
    search = SequentialSelector(
        LinearRegression(), n_features_to_select=1, cv=3, scoring="neg_mean_squared_error"
    )
    report = nested_cv(
        search, LinearRegression(), X[:60], y[:60], groups=np.arange(60) // 3, **OPTIONS
    )
    assert report.estimator["selector"].get_support(indices=True) == [0]
    again = clone(report.estimator).fit(X, y)["selector"]
    assert again.get_support(indices=True) == [3]
    assert again.score_ == clone(search).fit(X, y).score_


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("scoring", ["neg_brier_score", "neg_log_loss"])
def test_probabilities_are_scored_on_folds_that_lack_a_class(scoring):
    y = np.repeat([0, 2, 1], [20, 20, 1])
    X = np.random.default_rng(0).normal(size=(41, 2)) + y[:, None]
    report = nested_cv(FilterSelector(k=2), LogisticRegression(), X, y, scoring=scoring, **OPTIONS)
    for (train, test), score in zip(report.folds, report.scores, strict=True):
        model, truth = LogisticRegression().fit(X[train], y[train]), np.eye(3)[y[test]]
        probabilities = model.predict_proba(X[test]) @ np.eye(3)[model.classes_]
        of_true_class = np.maximum((probabilities * truth).sum(axis=1), np.finfo(float).eps)
        losses = (
            -np.log(of_true_class)
            if "log" in scoring
            else ((probabilities - truth) ** 2).sum(axis=1)
        )
        assert_allclose(score, -losses.mean())
