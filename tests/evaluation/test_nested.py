import pickle

import numpy as np
import pandas as pd
import parkinsons
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import featsift
from featsift import Bootstrap, FilterSelector, SequentialSelector, nested_cv

LOGISTIC = LogisticRegression()


def signal(rows=80, width=200):
    X, y = np.random.default_rng(0).normal(size=(rows, width)), np.arange(rows) % 2
    X[:, :4] += y[:, None]
    return X, y


@pytest.mark.parametrize(
    "selector", [FilterSelector(k=20), SequentialSelector(LOGISTIC, n_features_to_select=3, cv=3)]
)
def test_noise_scores_at_chance(selector):
    y, honest, leaky = np.arange(50) % 2, [], []
    for seed in range(8):
        X = np.random.default_rng(seed).normal(size=(50, 1000))
        honest.append(nested_cv(selector, LOGISTIC, X, y, random_state=seed, n_jobs=1).mean)
        leaky.append(cross_val_score(LOGISTIC, selector.fit_transform(X, y), y).mean())
    assert abs(np.mean(honest) - 0.5) < 0.09
    assert np.mean(leaky) > 0.75


@pytest.mark.parametrize("argument", ["groups", "subjects"])
@pytest.mark.parametrize("outer", [5, Bootstrap(5)])
@pytest.mark.parametrize(
    "selector", [FilterSelector(k=20), SequentialSelector(LOGISTIC, n_features_to_select=4, cv=2)]
)
def test_repeated_rows_score_at_chance(selector, outer, argument):
    subjects, honest, leaky = np.arange(160) // 4, [], []
    for seed in range(6):
        rng, model = np.random.default_rng(seed), KNeighborsClassifier(1)
        X, y = rng.normal(size=(40, 100))[subjects] + rng.normal(size=(160, 100)) / 10, subjects % 2
        options = {"outer": outer, "random_state": seed, "n_jobs": 1}
        honest.append(nested_cv(selector, model, X, y, **options, **{argument: subjects}).mean)
        leaky.append(nested_cv(selector, model, X, y, **options).mean)
    assert abs(np.mean(honest) - 0.5) < 0.11
    assert np.mean(leaky) > 0.9


def test_the_same_choices_as_a_grid_search_from_fewer_screenings(monkeypatch):
    (X, y), cv, calls = signal(), StratifiedKFold(3), []
    monkeypatch.setattr(
        "featsift._selectors.filter.screen",
        lambda *a, **k: calls.append(1) or featsift.screen(*a, **k),
    )
    grid = {"selector__k": [2, 4, 8, 50], "model__C": [0.01, 1, 100]}
    selector = FilterSelector("pooled_t", method="asymptotic")
    ours = nested_cv(selector, LOGISTIC, X, y, param_grid=grid, outer=cv, inner=cv, n_jobs=1)
    search = GridSearchCV(Pipeline([("selector", SelectKBest()), ("model", LOGISTIC)]), grid, cv=cv)
    theirs = cross_validate(search, X, y, cv=cv, return_estimator=True)
    # For each outer fold and for all rows: three inner sets, and the whole.
    assert len(calls) == 4 * 4
    assert_allclose(ours.scores, theirs["test_score"])
    assert ours.best_params == [fitted.best_params_ for fitted in theirs["estimator"]]
    assert_array_equal(
        ours.selected, [f.best_estimator_[0].get_support() for f in theirs["estimator"]]
    )
    assert_allclose(ours.estimator.predict_proba(X), search.fit(X, y).predict_proba(X))

    versus = ours.versus_all_features()
    plain = cross_val_score(GridSearchCV(LOGISTIC, {"C": grid["model__C"]}, cv=cv), X, y, cv=cv)
    t = stats.ttest_rel(ours.scores, plain)
    assert_allclose([*versus.scores, versus.pvalue_paired], [*plain, t.pvalue])
    assert_allclose(versus.pvalue, 2 * stats.t.sf(abs(t.statistic) / np.sqrt(1 + 3 / 2), 2), 1e-3)


def test_a_raw_frame_through_a_filter_a_search_and_a_model():
    X, y = signal(120, 8)
    X = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(kind=np.where(X[:, 7] + 3 * y > 1.5, "a", "b"), id=[f"r{i}" for i in range(120)])
    )
    X.loc[::9, ["x0", "kind"]] = np.nan
    selector = make_pipeline(FilterSelector(k=5), SequentialSelector(LOGISTIC))
    grid = {"selector__filterselector__k": [3, 5]}
    report = nested_cv(
        selector, LOGISTIC, X, np.array(["no", "yes"])[y], param_grid=grid, random_state=0, n_jobs=1
    )
    assert report.mean > 0.85
    assert report.frequency[8:].tolist() == [1, 0]
    assert set(pickle.loads(pickle.dumps(report)).estimator.predict(X)) == {"no", "yes"}
    assert "kind" in repr(report)
    assert "kind" in report._repr_html_()
    assert report.versus_all_features().mean > 0.8
    assert report.versus_random_subsets(10).percentile >= 50


@pytest.mark.parametrize(
    ("model", "scoring", "chance"),
    [(LOGISTIC, "roc_auc", 0.5), (LinearRegression(), "neg_mean_squared_error", -0.25)],
)
def test_selecting_nothing_scores_the_baseline(model, scoring, chance):
    X, y = signal()
    options = {
        "scoring": scoring,
        "outer": StratifiedKFold(),
        "param_grid": {"model__fit_intercept": [True, False]},
    }
    report = nested_cv(FilterSelector(threshold=2), model, X, y, **options)
    assert_allclose(report.scores, chance)
    assert report.estimator.predict(X).shape == (80,)
    assert report.versus_random_subsets(2).pvalue == 1


def test_stability_random_subsets_and_workers():
    X, y = signal()
    selector, model = (
        make_pipeline(VarianceThreshold(), FilterSelector(k=4)),
        make_pipeline(StandardScaler(with_mean=False), LOGISTIC),
    )
    report = nested_cv(selector, model, sparse.csr_array(X), y, random_state=0, n_jobs=1)
    shared = (report.selected @ report.selected.T.astype(int))[np.triu_indices(5, 1)].mean()
    # At equal sizes the index is Kuncheva's.
    assert_allclose(report.stability, (shared - 16 / 200) / (4 - 16 / 200))
    assert report.versus_random_subsets(19).pvalue == 0.05
    assert_array_equal(
        nested_cv(selector, model, X, y, random_state=0, n_jobs=2).scores, report.scores
    )


def test_the_design_reaches_the_selector_and_y_is_read_once():
    X, _ = signal(width=5)
    y, age = np.arange(80) % 4, X[:, 4]
    report = nested_cv(
        FilterSelector(k=1), Ridge(), X, y, covariates=pd.Series(age), strata=[0] * 40 + [1] * 40
    )
    assert report.estimator["selector"].screening_.test[0] == "pearson"
    assert not report.selected[:, 4].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": ["f1", "accuracy"]}, "one name"),
        ({"scoring": "roc_auc", "outer": LeaveOneOut()}, "single test row"),
        ({"outer": [(np.arange(80), np.arange(9))]}, "overlap"),
        ({"param_grid": {"k": [1]}}, "Keys start with"),
        ({"param_grid": {"model__c": [1]}}, "Invalid parameter 'c'"),
        ({"outer": KFold(), "groups": np.arange(80) % 8}, "both sides"),
        (
            {"inner": KFold(), "groups": np.arange(80) % 8, "param_grid": {"model__C": [1, 2]}},
            "both sides",
        ),
        ({"strata": np.arange(80) % 4}, "does not take strata"),
    ],
)
def test_errors_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        nested_cv(SelectKBest(k=2), LOGISTIC, *signal(), **options)


def test_the_parkinsons_study(reference):
    train, _, outer = parkinsons.read(reference.folder / "parkinsons.csv.gz")
    X, y = train.drop(columns="class"), train["class"] == "PD"
    strength = featsift.screen(X, y, "auc").strength
    assert [(strength >= limit).sum() for limit in (0.8, 0.75)] == [5, 26]
    report = parkinsons.study(X, y, outer, [1, 2, 4], bootstraps=3)
    r = reference.read("parkinsons_nested")
    assert sorted(sorted(X.columns[mask]) for mask in report.selected) == sorted(
        sorted(s.split(";")) for s in r.selected_at_080
    )
    sizes = report.selected.sum(axis=1)
    assert (sizes.min(), sizes.max(), sizes.mean(), (report.frequency == 1).sum()) == (
        2,
        12,
        5.74,
        2,
    )
    assert abs(report.mean - 0.827) < 0.02
    skewed = np.random.default_rng(0).lognormal(size=(200, 3)) - [0, 1, 2]
    powers = [stats.yeojohnson_normmax(column) for column in skewed.T]
    assert_allclose(parkinsons.YeoJohnson().fit(skewed).powers_, powers, atol=0.01)


def test_steps_that_make_columns_are_refused_and_others_stay_in_the_baselines():
    X, y = signal(width=8)
    with pytest.raises(ValueError, match="reorders columns"):
        nested_cv(make_pipeline(PCA(), SelectKBest(k=1)), LOGISTIC, X, y)
    selector = make_pipeline(StandardScaler(), SelectKBest(k=8))
    report = nested_cv(selector, KNeighborsClassifier(), X * 10.0 ** np.arange(8), y)
    assert report.versus_all_features().difference == 0
    assert report.versus_random_subsets(3).pvalue == 1


def test_copies_and_groups_do_not_leak_into_tuning():
    rng, y = np.random.default_rng(0), np.arange(200) // 4 % 2
    options = {"param_grid": {"model__n_neighbors": [1, 15]}, "random_state": 0, "n_jobs": 1}
    X, model = rng.normal(size=(200, 5)), KNeighborsClassifier()
    report = nested_cv(
        VarianceThreshold(), model, X, y, outer=Bootstrap(5), inner=Bootstrap(5), **options
    )
    assert report.inner_scores.mean(axis=0).max() < 0.6
    groups = np.arange(200) // 4
    search = GridSearchCV(model, {"n_neighbors": [1]}, cv=3)
    order = rng.permutation(200)
    report = nested_cv(
        VarianceThreshold(), search, X[groups][order], y[order], groups=groups[order], n_jobs=1
    )
    assert report.estimator["model"].best_score_ < 0.75


def test_the_model_sees_what_the_selector_saw():
    X, y = signal(width=6)
    gaps = np.where(np.arange(80)[:, None] % 9 == 0, np.nan, X)
    coded = nested_cv(
        FilterSelector(k=2, missing=-999),
        LOGISTIC,
        np.nan_to_num(gaps, nan=-999),
        y,
        random_state=0,
    )
    assert_allclose(
        coded.scores, nested_cv(FilterSelector(k=2), LOGISTIC, gaps, y, random_state=0).scores
    )
    frame = pd.DataFrame(X).add_prefix("x")
    model = make_pipeline(
        make_column_transformer((StandardScaler(), make_column_selector("x"))), LOGISTIC
    )
    assert len(nested_cv(SelectKBest(k=2), model, frame, y).estimator.predict(frame)) == 80
    assert (
        nested_cv(FilterSelector(threshold=2), LOGISTIC, frame, y).versus_random_subsets(2).pvalue
        == 1
    )


def test_masked_values_are_missing():
    (X, y), cv = signal(width=3), StratifiedKFold(3)
    X[::7, 0] = X[3::9, 1] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=999), 999)
    report = nested_cv(FilterSelector(k=3), Ridge(), masked, y, outer=cv, n_jobs=1)
    expected = cross_val_score(make_pipeline(SimpleImputer(), Ridge()), X, y, cv=cv)
    assert_allclose(report.scores, expected)


@pytest.mark.parametrize("statistic", ["auto", "t"])
@pytest.mark.parametrize("categories", [[1, 0], ["low", "high"], ["no", "yes"]])
def test_the_last_ordered_category_stays_positive(categories, statistic):
    X, y = signal(width=2)
    ordered = pd.Series(pd.Categorical.from_codes(y, categories, ordered=True))
    selector = FilterSelector(statistic, k=1, alternative="greater")
    report = nested_cv(selector, LOGISTIC, X * [-1, 1], ordered, n_jobs=1)
    assert report.frequency.tolist() == [0, 1]


def test_names_predictions_and_ties_in_the_report():
    (X, y), names = signal(width=6), list("abcdef")
    labels, options = np.array(["ham", "spam"])[y], {"feature_names": names, "random_state": 0}
    report = nested_cv(FilterSelector(k=6), LOGISTIC, X[:, ::-1], labels, **options)
    assert set(report.top(4).feature) == set("cdef")
    hits = [
        np.mean(p == labels[test])
        for p, (_, test) in zip(report.predictions, report.folds, strict=True)
    ]
    assert_allclose(hits, report.scores)
    with pytest.raises(ValueError, match="positive class"):
        nested_cv(FilterSelector(k=6), LOGISTIC, X, labels, scoring="f1")
