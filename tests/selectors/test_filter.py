import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import featsift
from featsift import FilterSelector

y = np.arange(80) % 2
X = np.random.default_rng(0).normal(size=(80, 200))
X[:, :3] += y[:, None] * [4, -2.5, 1.5]
X[:, 3] = 7


@pytest.mark.filterwarnings("ignore:No feature")
@parametrize_with_checks([FilterSelector(), FilterSelector(k=1), FilterSelector("f", fwer=0.5)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({}, [0, 1, 2]),
        ({"k": 2}, [0, 1]),
        ({"threshold": 0.8}, [0, 1, 2]),
        ({"fwer": 0.01, "random_state": 0}, [0, 1, 2]),
        ({"k": 50, "fdr": 0.001}, [0, 1, 2]),
        ({"k": 1, "alternative": "less"}, [1]),
        ({"k": 999}, [0, 1, 2, *range(4, 200)]),
    ],
)
def test_rules(rules, kept):
    assert FilterSelector(**rules).fit(X, y).get_support(indices=True).tolist() == kept


def test_a_score_on_the_threshold_is_kept():
    columns = np.array([[0, 1, 2, 3, 9, 4, 5, 6, 7, 8]]).T * [1, -1]
    assert FilterSelector("auc", threshold=0.8).fit(columns, np.arange(10) > 4).support_.all()
    means = np.array([[0.1, 0.3, 0.4, 0.6, 0.7, 0.9]]).T + np.array([0, 7, 1000])
    assert FilterSelector("f", threshold=9).fit(means, [0, 0, 1, 1, 2, 2]).support_.all()


def test_keeping_nothing_warns():
    with pytest.warns(UserWarning, match="No feature was selected"):
        selector = FilterSelector(fdr=1e-6).fit(X[:, 3:], y)
    assert not selector.support_.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        *(({"k": k}, "k must be") for k in (0.0, 1.5, np.nan, "half", True)),
        ({"fdr": 5}, "fdr must be"),
        ({"threshold": "mean"}, "threshold must be"),
        ({"fwer": 0.01, "permutations": 50}, "no p-value can be as small"),
        ({"threshold": 0.7, "categorical": [0]}, "different statistics"),
    ],
)
def test_bad_rules(options, message):
    with pytest.raises(ValueError, match=message):
        FilterSelector(**options).fit(X.round(), y)


def test_names_and_set_output_in_a_grid_search():
    frame, target = load_breast_cancer(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(FilterSelector("auc"), GaussianNB()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"filterselector__k": [1, 3]}, cv=3).fit(frame, target)
    selector = search.best_estimator_[0]
    expected = ["worst radius", "worst perimeter", "worst area"][: 3 if selector.k == 3 else 0]
    assert list(selector.transform(frame)) == (expected or ["worst perimeter"])
    assert list(selector.get_feature_names_out()) == list(selector.transform(frame))


def test_score_func_orders_like_the_ranking():
    function = pickle.loads(pickle.dumps(featsift.score_func("t")))
    for k in (1, 5, 199):
        assert_array_equal(
            SelectKBest(function, k=k).fit(X, y).get_support(),
            FilterSelector("t", k=k).fit(X, y).get_support(),
        )
    assert SelectFdr(function, alpha=0.001).fit(X, y).get_support(indices=True).tolist() == [
        0,
        1,
        2,
    ]


def test_a_threshold_follows_a_one_sided_alternative():
    y = np.arange(10) // 5
    selector = FilterSelector("auc", threshold=0.8, alternative="less").fit(np.c_[y, -y], y)
    assert selector.get_support().tolist() == [False, True]


def test_both_error_rates_for_a_statistic_without_a_formula():
    options = {"fwer": 0.2, "random_state": 0}
    both = FilterSelector("pr_auc", fdr=0.2, **options).fit(X[:, :9], y).screening_
    family = FilterSelector("pr_auc", **options).fit(X[:, :9], y).screening_
    adaptive = featsift.screen(X[:, :9], y, "pr_auc", permutations="adaptive", random_state=0)
    assert_array_equal(both.pvalue_fwer, family.pvalue_fwer)
    assert_array_equal(both.pvalue_fdr, adaptive.pvalue_fdr)


@pytest.mark.parametrize(("k", "count"), [("all", 199), (1.0, 199), (0.29, 58), (1e-9, 1), (1, 1)])
def test_k_as_a_share_or_all_that_are_testable(k, count):
    assert FilterSelector(k=k).fit(X, y).support_.sum() == count


def test_scores_and_pvalues_are_those_of_select_k_best():
    ours = FilterSelector("f", k=2, method="asymptotic").fit(X[:, 4:], y)
    theirs = SelectKBest().fit(X[:, 4:], y)
    assert_allclose([ours.scores_, ours.pvalues_], [theirs.scores_, theirs.pvalues_], 1e-6)
    assert not hasattr(FilterSelector(), "scores_")


@pytest.mark.parametrize("options", [{"categorical": [0]}, {"alternative": "less"}])
def test_the_highest_score_is_the_one_that_is_kept(options):
    columns = np.c_[X[:, 2] > 0.7, -X[:, 0], X[:, 4:9]] if "categorical" in options else X[:, :3]
    selector = FilterSelector(k=1, **options).fit(columns, y)
    assert selector.scores_.argmax() == selector.support_.argmax() == 1
