import itertools

import joblib
import numpy as np
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from featsift import AnnealingSelector, BestFirstSelector, ExhaustiveSelector, SequentialSelector

OLS = LinearRegression()
SEARCHES = {
    "forward": lambda e=OLS, **o: SequentialSelector(e, **o),
    "backward": lambda e=OLS, **o: SequentialSelector(e, direction="backward", **o),
    "floating": lambda e=OLS, **o: SequentialSelector(e, floating=True, **o),
    "floating back": lambda e=OLS, **o: SequentialSelector(
        e, direction="backward", floating=True, **o
    ),
    "best first": lambda e=OLS, **o: BestFirstSelector(e, **o),
    "annealing": lambda e=OLS, **o: AnnealingSelector(e, n_iter=100, random_state=0, **o),
    "exhaustive": lambda e=OLS, **o: ExhaustiveSelector(e, **o),
}


def decoyed(rows=60):
    """Column 0 is the best alone, but 1, 2 and 3 together are all that matters."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 6))
    y = X[:, 1:4].sum(axis=1)
    X[:, 0] = y + rng.normal(size=rows)
    return X, y + rng.normal(size=rows) / 100


def chosen(selector, *data, **options):
    return selector.fit(*data, **options).get_support(indices=True).tolist()


@pytest.mark.parametrize("name", SEARCHES)
def test_all_but_the_plain_forward_search_shed_a_decoy(name):
    found = chosen(SEARCHES[name](criterion="bic"), *decoyed())
    assert found == ([0, 1, 2, 3] if name == "forward" else [1, 2, 3])


@pytest.mark.parametrize("name", SEARCHES)
def test_fixed_features_groups_and_sizes(name):
    selector = SEARCHES[name](
        n_features_to_select=3, fixed_features=[5], feature_groups=[[1, 2, 3]]
    )
    found = chosen(selector, *decoyed())
    assert found in ([0, 1, 2, 3, 5], [1, 2, 3, 4, 5])
    assert list(selector.path_[-1].features) == found
    assert all(5 in step.features for step in selector.path_)
    assert len(chosen(SEARCHES[name](max_features=2), *decoyed())) == 2
    assert len(chosen(SEARCHES[name](n_features_to_select=1.0), *decoyed())) == 6


@pytest.mark.parametrize("name", SEARCHES)
def test_no_subset_is_fitted_twice(name):
    seen = []

    class Spy(LinearRegression):
        def fit(self, X, y):
            seen.append(X.tobytes())
            return super().fit(X, y)

    refitted = SEARCHES[name](Spy(), cv=2, n_jobs=1)
    assert chosen(refitted, *decoyed()) == chosen(SEARCHES[name](cv=2), *decoyed())
    assert len(seen) == len(set(seen)) > 0


def test_exhaustive_search_equals_brute_force():
    X, y = decoyed(12)
    scores = {
        s: cross_val_score(OLS, X[:, s], y, cv=2).mean()
        for s in itertools.combinations(range(6), 2)
    }
    selector = ExhaustiveSelector(OLS, n_features_to_select=2, cv=2).fit(X, y)
    assert selector.path_[-1].features == max(scores, key=scores.get)
    assert_allclose(selector.score_, max(scores.values()))


@pytest.mark.parametrize(("width", "count"), [(40, "1,099,511,627,775"), (100_000, "1e30103")])
def test_a_hopeless_exhaustive_search_is_refused(width, count):
    with pytest.raises(ValueError, match=count):
        ExhaustiveSelector(OLS).fit(np.ones((10, width)).cumsum(axis=0), np.arange(10.0))


def test_ties_go_to_the_lower_index_and_copies_add_nothing():
    X, y = decoyed()
    X = np.c_[np.ones(60), X[:, 1:4] * 0.1, np.tile(X[:, 1:4], 10)]
    for scoring in ("r2", "neg_mean_absolute_error"):
        assert chosen(SequentialSelector(OLS, scoring=scoring), X, y) == [1, 2, 3]
        assert chosen(SequentialSelector(OLS, scoring=scoring), X, X[:, 5]) == [2]
    assert len(chosen(SequentialSelector(OLS, direction="backward"), X, y)) == 3


def test_tol():
    assert chosen(SequentialSelector(OLS, tol=0.5), *decoyed()) == [0]
    assert len(chosen(SequentialSelector(OLS, direction="backward", tol=-9), *decoyed())) == 1


def test_an_unseeded_splitter_is_used_once():
    class Counted(KFold):
        calls = 0

        def split(self, *args):
            Counted.calls += 1
            return super().split(*args)

    SequentialSelector(DecisionTreeRegressor(), cv=Counted(2, shuffle=True)).fit(*decoyed())
    assert Counted.calls == 1


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_on_one_side(routing, cv):
    (X, y), groups = decoyed(24), np.arange(24) % 6
    selector = SequentialSelector(OLS, n_features_to_select=2, cv=cv)
    with config_context(enable_metadata_routing=routing):
        key = "groups" if routing else "sequentialselector__groups"
        make_pipeline(selector, LinearRegression()).fit(X, y, **{key: groups})
    expected = cross_val_score(OLS, selector.transform(X), y, cv=GroupKFold(3), groups=groups)
    assert_allclose(selector.path_[-1].fold_scores, expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("selector", "arguments", "message"),
    [
        (SequentialSelector(OLS, cv=LeaveOneOut()), {}, "NaN.*single test row"),
        (BestFirstSelector(DecisionTreeRegressor(), cv=LeaveOneOut()), {}, "single test row"),
        (SequentialSelector(DecisionTreeRegressor(max_depth=-1)), {}, "max_depth"),
        (SequentialSelector(OLS, cv=KFold()), {"groups": np.arange(10) % 2}, "both sides"),
        (SequentialSelector(OLS, n_features_to_select=7), {}, "from 1 to 6"),
        (SequentialSelector(OLS, direction="both"), {}, "floating=True"),
        (SequentialSelector(OLS, tol=-1), {}, "tol"),
        (SequentialSelector(OLS, feature_groups=[[0, 1], [1]]), {}, "two groups"),
        (SequentialSelector(DecisionTreeRegressor(), criterion="aic"), {}, "criterion='cv'"),
        (SequentialSelector(LogisticRegression()), {}, "continuous"),
    ],
)
def test_errors_name_the_cause(selector, arguments, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(*decoyed(10), **arguments)


def test_y_is_optional():
    X, _ = decoyed()
    assert len(chosen(SequentialSelector(KMeans(2), n_features_to_select=1, cv=2), X)) == 1


def test_progress_ends_at_its_total():
    for name in ("forward", "backward", "exhaustive"):
        calls = []
        SEARCHES[name](n_features_to_select=2, progress=lambda *c, to=calls: to.append(c)).fit(
            *decoyed()
        )
        assert calls[-1][0] == calls[-1][1]


def test_refits_spread_over_a_dask_cluster(cluster):
    selector = SequentialSelector(DecisionTreeRegressor(random_state=0), n_features_to_select=2)
    expected = chosen(selector, *decoyed())
    before = cluster.run(lambda dask_worker: dask_worker.state.executed_count)
    with joblib.parallel_config(backend="dask"):
        assert chosen(selector, *decoyed()) == expected
    assert cluster.run(lambda dask_worker: dask_worker.state.executed_count) != before


@parametrize_with_checks(
    [
        SequentialSelector(LogisticRegression(), cv=2),
        SequentialSelector(OLS, cv=2, direction="backward", floating=True),
        BestFirstSelector(OLS, cv=2),
        AnnealingSelector(OLS, cv=2, n_iter=10),
        ExhaustiveSelector(OLS, cv=2, max_features=2),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_bad_scales_beside_near_copies():
    X, y = decoyed()
    X = np.c_[X[:, 1:5], X[:, 4] + 1e-5 * X[:, 5], X[:, 5], X[:, 5] + 1e-5 * X[:, 0] ** 2]
    selector = SequentialSelector(OLS, direction="backward", n_features_to_select=3)
    assert chosen(selector, X * [1e-4, 1e4, 1, 1, 1, 1, 1], y) == [0, 1, 2]


def test_routed_weights_reach_the_estimator_beside_missing_values():
    (X, y), weights = decoyed(), np.arange(60.0)
    X[0, 5] = np.nan
    plain = SequentialSelector(OLS, n_features_to_select=1).fit(X, y, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        model = LinearRegression().set_fit_request(sample_weight=True)
        routed = SequentialSelector(model, n_features_to_select=1)
        make_pipeline(routed, model).fit(X, y, sample_weight=weights)
    assert routed.score_ == plain.score_


def test_masked_values_are_missing():
    X, y = decoyed()
    X[::7, 1] = X[3::9, 2] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(X, nan=999), 999)
    step = SequentialSelector(OLS, n_features_to_select=6).fit(masked, y).path_[-1]
    assert_allclose(step.fold_scores, cross_val_score(make_pipeline(SimpleImputer(), OLS), X, y))


@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_an_anndata_lends_its_names_and_its_outcome(store):
    X, y = decoyed()
    data = AnnData(store(X), {"y": y})
    data.var_names = list("abcdef")
    selector = SequentialSelector(OLS, n_features_to_select=2, fixed_features=["f"]).fit(data, "y")
    assert selector.transform(data).var_names.tolist() == ["a", "f"]
    assert_allclose(selector.path_[-1].fold_scores, cross_val_score(OLS, X[:, [0, 5]], y))


def test_tied_neighbours_in_sparse_columns_are_refitted():
    X, y = decoyed()
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    selector = SequentialSelector(model, n_features_to_select=1)
    assert chosen(selector, csr_array(X.round()), y > 0) == chosen(selector, X.round(), y > 0)


def test_hopeless_jobs_end_at_once():
    X, calls = np.random.default_rng(0).integers(3, size=(60, 23)), []
    with pytest.raises(ValueError, match="limit is 100,000"):
        ExhaustiveSelector(KNeighborsClassifier()).fit(X, np.arange(60) % 2)
    selector = SequentialSelector(
        LogisticRegression(), scoring="roc_auc", progress=lambda *c: calls.append(c)
    )
    with pytest.raises(ValueError, match="multi_class"):
        selector.fit(X, np.arange(60) % 3)
    assert not calls
