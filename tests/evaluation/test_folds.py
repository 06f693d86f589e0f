"""What the folds of `nested_cv` do to selectors, scorers and the final estimator."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import StackingRegressor
from sklearn.feature_selection import SelectFpr, VarianceThreshold
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from featsift import Bootstrap, FilterSelector, FilterSelectorCV, SequentialSelector, nested_cv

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


def noisy(rows=90, columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + rng.normal(size=rows)


@pytest.mark.parametrize("listed", [False, True])
def test_inner_folds_respect_time_when_outer_ones_do(listed):
    (X, y), outer, inner = noisy(150), TimeSeriesSplit(2, gap=3), TimeSeriesSplit(3, gap=3)
    options = {"param_grid": {"model__alpha": [1, 99]}, **OPTIONS}
    options["outer"] = [(train[::-1], test) for train, test in outer.split(X)] if listed else outer
    counted, ordered = (
        nested_cv(FilterSelectorCV(Ridge(), ks=[1, 3], cv=cv), Ridge(), X, y, inner=cv, **options)
        for cv in (3, inner)
    )
    assert_allclose(counted.inner_scores, ordered.inner_scores)
    selector = counted.estimator["selector"]
    assert_allclose(
        selector.fold_scores_, FilterSelectorCV(Ridge(), ks=[1, 3], cv=inner).fit(X, y).fold_scores_
    )
    assert selector.cv == 3


def test_a_short_series_and_a_class_that_comes_late():
    (X, y), options = noisy(60), {"outer": TimeSeriesSplit(5), **OPTIONS}
    report = nested_cv(
        FilterSelector(), Ridge(), X, y, param_grid={"selector__k": [1, 2]}, **options
    )
    assert np.isfinite(report.inner_scores).all()
    (X, y), options["outer"] = noisy(360), TimeSeriesSplit(2)
    search = FilterSelectorCV(LogisticRegression(), ks=[1])
    late = (y > 0) & (np.arange(360) > 30)
    assert nested_cv(search, LogisticRegression(), X, late, **options).frequency[0] == 1
    with pytest.raises(ValueError, match="too few to split in order of time"):
        nested_cv(search, LogisticRegression(), X, late, outer=TimeSeriesSplit(2, gap=80))


def test_time_keeps_groups_whole_and_leaves_stacking_its_partition():
    (X, y), day, seen = noisy(), 99 - np.arange(90) // 5, []
    X[:, 0] = np.arange(90)

    class Noted(Ridge):
        def fit(self, X, y):
            self.last_ = X[:, 0].max()
            return super().fit(X, y)

        def score(self, X, y):
            seen.append((X[:, 0].min() - self.last_, len(X) % 5))
            return 0

    options = {"outer": TimeSeriesSplit(2), **OPTIONS}
    nested_cv(
        VarianceThreshold(), GridSearchCV(Noted(), {"alpha": [1]}), X, y, groups=day, **options
    )
    assert set(seen) == {(1, 0)}
    stack = StackingRegressor([("ridge", Ridge())], Ridge())
    report = nested_cv(VarianceThreshold(), stack, X, y, **options)
    assert_allclose(report.scores, cross_val_score(stack, X, y, cv=options["outer"]))


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (LogisticRegression(), "neg_log_loss"),
        (LogisticRegression(), "average_precision"),
        (LinearSVC(), "roc_auc"),
        (LinearSVC(), make_scorer(f1_score, pos_label=0)),
        (Ridge(), "neg_mean_absolute_error"),
        (Ridge(), lambda model, X, y: model.predict(X) @ y),
    ],
)
def test_rescoring_equals_cross_validation_by_that_metric(model, scoring, monkeypatch):
    (X, y), cv = noisy(), KFold(3)
    y = (y > 0).astype(int)
    expected = cross_val_score(model, X, y, cv=cv, scoring=scoring)
    report = pickle.loads(pickle.dumps(nested_cv(VarianceThreshold(), model, X, y, outer=cv)))
    monkeypatch.setattr(type(model), "fit", lambda *_: pytest.fail("fitted again"))
    assert_allclose(report.rescore(scoring), expected)
    with pytest.raises(ValueError, match="only for the test rows"):
        report.rescore(lambda model, X, y: model.predict(X + 1).sum())


@pytest.mark.parametrize("tune", [True, False])
def test_random_subsets_are_treated_as_the_selection_is(tune):
    (X, y), cv, alphas = noisy(columns=3), KFold(3), [1e-3, 1e5]
    options = {"param_grid": {"model__alpha": alphas}, "outer": cv, "inner": cv, **OPTIONS}
    report = nested_cv(FilterSelector(k=1), Ridge(30), X, y, **options)
    model = GridSearchCV(Ridge(), {"alpha": alphas}, cv=cv) if tune else Ridge(30)
    each = [cross_val_score(model, X[:, [j]], y, cv=cv).mean() for j in range(3)]
    baseline = report.versus_random_subsets(10, tune=tune)
    assert_allclose(np.unique(baseline.scores), np.sort(each))
    assert_allclose(baseline.observed, each[0])
