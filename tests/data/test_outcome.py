import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import featsift

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(("mean", "rows"), [(3, 200), (3, 20_000), (0.7, 500), (8, 300)])
@pytest.mark.parametrize("seed", range(3))
def test_counts_that_are_read_as_classes_give_a_warning(mean, rows, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, 1)), rng.poisson(mean, rows)
    with pytest.warns(UserWarning, match='outcome="numeric"'):
        assert len(featsift.screen(X, y).classes) == len(set(y))
    for options in ({"outcome": "numeric"}, {"outcome": "classes"}, {"statistic": "kruskal"}):
        featsift.screen(X, y, **options)


@pytest.mark.parametrize("container", [pd.Series, pa.array])
def test_classes_follow_the_order_of_the_categories(container):
    names, codes = [str(k) for k in range(12)], np.arange(60) % 12
    X, y = np.eye(12)[codes], container(pd.Categorical.from_codes(codes, names))
    assert featsift.screen(X, y).classes == tuple(names)
    each = featsift.screen_each_class(X, y)
    assert list(each) == names
    assert [result.ranking[0] for result in each.values()] == list(range(12))


def test_of_two_categories_without_an_order_the_greater_stays_positive():
    y = pd.Categorical(["b", "a", "b", "a"], ["b", "a"])
    assert featsift.screen(np.eye(4), y, "t").outcome == "b against a"


def records(names, *fields):
    return np.rec.fromarrays(fields, names=names)


@pytest.mark.parametrize("unit", [1, 1e-12, 1e9 / 7])
def test_times_that_differ_by_rounding_tie(unit):
    rng = np.random.default_rng(0)
    entry, tenths = rng.integers(400, 700, 200), rng.choice([3, 11, 22], 200)
    subtracted, event = (entry + tenths) / 10 - entry / 10, rng.random(200) < 0.7
    assert len(set(subtracted)) > 3
    assert_array_equal(
        featsift.screen(entry[:, None], records("event,time", event, subtracted * unit)).statistic,
        featsift.screen(entry[:, None], records("event,time", event, tenths)).statistic,
    )


@pytest.mark.parametrize("times", [1 + np.arange(40) * 1e-6, 1.7e9 + np.arange(40.0)])
def test_close_times_that_really_differ_do_not(times):
    X, event = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 4 > 0
    assert_array_equal(
        featsift.score(X, records("event,time", event, times)),
        featsift.score(X, records("event,time", event, np.arange(40))),
    )


@pytest.mark.parametrize("dtype", [int, float, bool])
def test_the_event_is_the_field_of_zeros_and_ones(dtype):
    rng = np.random.default_rng(0)
    days, status, x = rng.permutation(50) + 1, rng.random(50) < 0.7, np.arange(50) % 2
    logrank = stats.logrank(
        *(stats.CensoredData.right_censored(days[x == k], ~status[x == k]) for k in (0, 1))
    )
    status = status.astype(dtype)
    for y in (records("days,status", days, status), records("status,days", status, days)):
        assert_allclose(featsift.screen(x[:, None], y).statistic, logrank.statistic**2)


@pytest.mark.parametrize("status", [[1, 2, 2, 1], [-9, 0, 1, 1], ["?", "0", "1", "1"]])
def test_other_events_are_told_the_form(status):
    with pytest.raises(ValueError, match=r"the event \(True or 1.* then the time") as error:
        featsift.screen(np.eye(4), records("days,status", [5, 8, 13, 21], status))
    assert f"'status' holds {sorted(set(status))}" in str(error.value)
