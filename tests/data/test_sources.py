from hypothesis import given
from hypothesis import strategies as st

from featsift._data.sources import by_width


@given(st.integers(0, 5000), st.sampled_from([40, 500, 9000, 20_000, 40_000, 10**5, 10**6]))
def test_runs_hold_each_column_once_and_are_not_cut_again(width, rows):
    runs = list(by_width(range(width), rows, 2**20))
    assert [j for run in runs for j in run] == list(range(width))
    for run in runs:
        assert 0 < len(run) <= 2**20 // rows + 64
        assert list(by_width(run, rows, 2**20)) == [run]
