import pytest

import featsift
from featsift import _warm_up


@pytest.mark.parametrize("name", ["auc", "pearson", "chi2", "fisher", "odds_ratio", "cox"])
def test_a_statistic_is_warmed_up_on_data_that_it_can_test(name, monkeypatch):
    results = []
    monkeypatch.setattr(_warm_up, "screen", lambda *args: results.append(featsift.screen(*args)))
    featsift.warm_up(name)
    assert {test for result in results for test in result.test} == {name}
    assert min(result.top(1).pvalue[0] for result in results) < 1e-6
