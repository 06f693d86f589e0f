"""Statistic x design x container: one answer, with default p-values and seeded permutations."""

import dask.array as da
import designs
import numpy as np
import pandas as pd
import pytest
import zarr
from designs import DESIGNS, crossed
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import featsift

VALUES = "statistic", "strength", "effect", "stderr", "pvalue"
COUNTS = "n", "pvalue_permutation", "pvalue_fwer"
CONTAINERS = {
    "float32": lambda X: X.astype(np.float32),
    "Fortran": np.asfortranarray,
    "int8": lambda X: np.nan_to_num(X, nan=-127).astype(np.int8),
    "CSR": sparse.csr_array,
    "CSC": lambda X: sparse.csc_array(X.astype(np.float32)),
    "pandas": lambda X: pd.DataFrame(X).astype(dict.fromkeys(range(1, X.shape[1], 2), "Int16")),
    "Dask": lambda X: da.from_array(X, chunks=(40, 13)),
    "Zarr": lambda X: zarr.array(X, chunks=(40, 9)),
}


def assert_same(ours, expected, note=""):
    for field in VALUES:
        found, wanted = getattr(ours, field), getattr(expected, field)
        assert_allclose(found, wanted, 1e-6, 1e-9, err_msg=f"{note} {field}")
    for field in COUNTS:
        assert_array_equal(getattr(ours, field), getattr(expected, field), f"{note} {field}")


@crossed()
def test_every_container_gives_one_answer(name, design):
    X, y = designs.counts(name, design), designs.outcome(name, design)
    options = {"permutations": 60, "random_state": 0, **DESIGNS[design]}
    expected = featsift.screen(X, y, name, **options)
    assert np.isfinite(expected.pvalue_fwer).sum() > 18
    assert_array_equal(np.isnan(expected.compared), np.isnan(expected.statistic))
    for label, hold in CONTAINERS.items():
        missing = -127 if label == "int8" else None
        assert_same(featsift.screen(hold(X), y, name, missing=missing, **options), expected, label)


@crossed(designs=["strata", "strata and covariates", "everything", "pairs"])
def test_threads_and_blocks_change_nothing(name, design, monkeypatch):
    X, y = designs.counts(name, design, 70), designs.outcome(name, design)
    options = {"permutations": 60, "random_state": 0, **DESIGNS[design]}
    whole = featsift.screen(X, y, name, **options)
    monkeypatch.setattr("featsift._screening.executor._SUMMARY_CELLS", 1)  # 32 columns a block
    one, many = (featsift.screen(X, y, name, n_jobs=n, **options) for n in (1, 3))
    assert_same(one, whole)
    for field in (*VALUES, *COUNTS, "null_max"):
        assert_array_equal(getattr(one, field), getattr(many, field))


@pytest.mark.parametrize("reference", [None, 1])
@crossed(
    ["auc", "t", "pooled_t", "moderated_t", "logistic", "f", "kruskal", "chi2"],
    ["plain", "strata", "sets", "covariates", "subjects", "everything"],
)
def test_each_class_equals_its_own_screening(name, design, reference):
    X, y = designs.counts("chi2" if name == "chi2" else "f", design), designs.outcome("f", design)
    for hold in (np.asarray, sparse.csr_array):
        results = featsift.screen_each_class(hold(X), y, name, reference, **DESIGNS[design])
        assert list(results) == [k for k in range(3) if k != reference]
        for k, ours in results.items():
            if name == "moderated_t" and reference is not None:  # all classes share one model
                alone = featsift.screen_each_class(X, y, name, 1, classes=[k], **DESIGNS[design])
                assert_same(ours, alone[k], f"class {k}")
                continue
            rows = (y == k) | (y == reference) | (reference is None)
            own = {key: values[rows] for key, values in DESIGNS[design].items()}
            assert_same(ours, featsift.screen(X[rows], y[rows] == k, name, **own), f"class {k}")


@pytest.mark.parametrize("name", ["auto", "t", "auc"])
def test_classes_within_donors_are_compared_in_the_donors_that_have_them(name):
    X, donors = designs.counts("auc", "plain"), designs.DONOR
    y = np.random.default_rng(0).choice(3, designs.ROWS, p=[0.5, 0.35, 0.15])
    for k, ours in featsift.screen_each_class(X, y, name, subjects=donors).items():
        rows = np.isin(donors, np.intersect1d(donors[y == k], donors[y != k]))
        assert_same(ours, featsift.screen(X[rows], y[rows] == k, name, subjects=donors[rows]))


LONE = np.where(designs.BATCH == 0, 2, designs.PAIR % 2)  # class 2 is a batch by itself


@pytest.mark.parametrize("permutations", [0, 30])
@pytest.mark.parametrize("name", ["auto", "t", "chi2"])
@pytest.mark.parametrize(
    ("y", "options", "reason"),
    [
        (LONE, {"strata": designs.BATCH}, "stratum"),
        (LONE, {"covariates": designs.BATCH.astype(str)}, "covariates"),
        (LONE, {"strata": designs.BATCH, "covariates": designs.AGE}, "stratum"),
    ],
)
def test_a_class_that_the_design_cannot_test_is_marked(y, options, reason, name, permutations):
    X = designs.counts("auc", "plain")[:, 12:]
    options = {**options, "permutations": permutations, "random_state": 0}
    results = featsift.screen_each_class(X, y, name, **options)
    assert np.isnan([results[2].statistic, results[2].pvalue]).all()
    assert all(reason in text for text in results[2].reason)
    assert len(results.to_frame()) == 3 * X.shape[1]
    for k in (0, 1):
        assert_same(results[k], featsift.screen(X, y == k, name, **options))
        assert not any(results[k].reason)


def test_a_class_of_one_donor_is_marked():
    y = np.where(designs.PAIR == 0, 2, designs.outcome("auc", "pairs"))
    results = featsift.screen_each_class(designs.counts("auc", "pairs"), y, subjects=designs.DONOR)
    assert all("one subject" in text for text in results[2].reason)
    assert np.isfinite(results[0].pvalue).all()
