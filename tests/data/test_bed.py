"""PLINK files give the answers of what bed-reader reads from them."""

import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed, to_bed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import featsift
from featsift._data.bed import Genotypes

ROWS, WIDTH = 203, 40  # the last byte of a variant is not full
RNG = np.random.default_rng(0)
G = RNG.binomial(2, np.geomspace(0.02, 0.9, WIDTH), (ROWS, WIDTH))
Z, Y = RNG.normal(size=(ROWS, 2)), G[:, 20] + RNG.normal(size=ROWS)
CALLS = np.where(RNG.random(G.shape) < 0.03, np.nan, G)


@pytest.fixture
def path(tmp_path):
    to_bed(tmp_path / "study.bed", CALLS, {"iid": np.arange(ROWS) + 101})
    return tmp_path / "study.bed"


def assert_same(found, expected):
    for field in "n", "statistic", "effect", "slope", "pvalue", "pvalue_fwer":
        assert_allclose(getattr(found, field), getattr(expected, field), 1e-9, err_msg=field)


@pytest.mark.parametrize("count_A1", [True, False])
@pytest.mark.parametrize("major", ["SNP", "individual"])
def test_calls_are_those_that_bed_reader_reads(tmp_path, major, count_A1):
    to_bed(tmp_path / "study.bed", CALLS, major=major)
    bed = open_bed(tmp_path / "study.bed", count_A1=count_A1)
    for columns in slice(None), slice(3, 9), np.array([0, 1, 5, 7, 8, 39]), np.array([], int):
        assert_array_equal(Genotypes.of(bed)[:, columns], bed.read()[:, columns])


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y, {"covariates": Z}),
        (np.where(Z[:, 0] > 1, np.nan, Y), {"covariates": Z, "missing": -127}),
        (Y > 1, {"covariates": Z}),
        (Y > 1, {"strata": np.arange(ROWS) % 3}),
        (Y > 1, {"categorical": [2, 3, 30]}),
        (Y > 1, {"permutations": 50, "random_state": 0}),
    ],
)
def test_a_file_gives_the_answers_of_its_calls(path, y, options):
    result = featsift.screen(bed := open_bed(path), y, **options)
    assert_same(result, featsift.screen(CALLS, y, **options))
    assert_array_equal(result.feature, bed.sid)


def test_many_outcomes_and_blocks(path, monkeypatch):
    monkeypatch.setattr("featsift._data.sources._STRIP", 4)
    monkeypatch.setattr("featsift._screening.executor._LEAST_CELLS", 1)
    traits, read, calls = np.c_[Y, Z[:, 0] + G[:, 30]], [], Genotypes.calls
    monkeypatch.setattr(Genotypes, "calls", lambda self: read.append(self.shape[1]) or calls(self))
    found = featsift.screen_each_outcome(open_bed(path), traits, covariates=Z[:, 1])
    assert len(read) > 1
    assert sum(read) == WIDTH
    for k in 0, 1:
        assert_same(found[k], featsift.screen(CALLS, traits[:, k], covariates=Z[:, 1]))


def test_a_cluster_reads_the_file_itself(path, cluster, monkeypatch):
    monkeypatch.chdir(path.parent)
    monkeypatch.setattr(Genotypes, "calls", None)  # in this process alone
    found = featsift.screen(open_bed(path.name), Y, covariates=Z)
    assert_same(found, featsift.screen(CALLS, Y, covariates=Z))


def test_a_configured_scheduler_gets_the_tasks(path):
    graphs = []
    with dask.config.set(scheduler=lambda *job, **_: graphs.append(job) or dask.get(*job)):
        assert_same(featsift.screen(open_bed(path), Y), featsift.screen(CALLS, Y))
    assert graphs


def test_selectors_hand_on_floats_with_gaps(path):
    bed = open_bed(path)
    selector = featsift.FilterSelector(k=1).fit(bed, Y)
    assert selector.get_feature_names_out().tolist() == ["sid21"]
    assert_array_equal(selector.transform(bed), CALLS[:, [20]])
    to_bed(path, G * 1.0)
    search = featsift.SequentialSelector(LinearRegression(), n_features_to_select=1)
    assert search.fit(open_bed(path), Y).get_support(indices=True).tolist() == [20]


def test_an_index_must_follow_the_people(path):
    bed, table = open_bed(path), pd.DataFrame({"y": Y, "z": Z[:, 0]}, np.arange(ROWS) + 101)
    expected, shuffled = featsift.screen(CALLS, Y, covariates=Z[:, 0]), table.sample(frac=1)
    for given in shuffled, shuffled[5:]:
        with pytest.raises(ValueError, match=r"index of covariates differs.*reindex\(X.iid\)"):
            featsift.screen(bed, Y, covariates=given[["z"]])
    aligned = shuffled.rename(index=str).reindex(bed.iid)
    for given in table, aligned, table.reset_index(drop=True), pd.concat({"family": table}):
        assert_same(featsift.screen(bed, given.y, covariates=given[["z"]]), expected)


def test_bad_input_is_named(path):
    with pytest.raises(ValueError, match="Open it first"):
        featsift.screen(path, Y)
    with pytest.raises(ValueError, match="marks its own missing calls"):
        featsift.screen(open_bed(path), Y, missing=0)
    path.write_bytes(path.read_bytes()[:-7])
    with pytest.raises(ValueError, match="cut short"):
        featsift.screen(open_bed(path), Y)


def test_bed_reader_stays_optional():
    code = "import sys, featsift; featsift.screen; assert 'bed_reader' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
