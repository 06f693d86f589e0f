"""A column's answer depends on its values, y and the seed, and on nothing else."""

import tracemalloc

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose, assert_array_equal

import featsift

rng = np.random.default_rng(0)
VALUES = rng.binomial(3, rng.uniform(0.02, 0.5, 70), (53, 70))


def outcome(name, rows=53):
    classes = twins.TWINS[name][2]
    return np.arange(rows) % 5 % classes if classes else np.sin(np.arange(rows))


def read_only(X):
    X.flags.writeable = False
    return X


HOLDERS = {
    "C": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "window": lambda X: np.pad(X, 5, constant_values=9)[5:-5, 5:-5],
    "swapped bytes": lambda X: X.astype(X.dtype.newbyteorder()),
    "lists": lambda X: X.tolist(),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("name", twins.TWINS)
def test_every_holder_and_dtype(name, holder):
    y, options = outcome(name), {"permutations": 100, "random_state": 0}
    expected = featsift.screen(VALUES.astype(float), y, name, **options)
    for dtype in ["f2", "f4", "f8", "i1", "u1", "i2", "i8", "u8"]:
        result = featsift.screen(HOLDERS[holder](VALUES.astype(dtype)), y, name, **options)
        assert_allclose(result.statistic, expected.statistic, rtol=1e-11, atol=1e-13)
        assert_allclose(result.pvalue, expected.pvalue, rtol=1e-8)
        assert_array_equal(result.pvalue_permutation, expected.pvalue_permutation)
        assert_array_equal(result.pvalue_fwer, expected.pvalue_fwer)


@pytest.mark.parametrize("name", twins.TWINS)
def test_booleans_count_as_zero_and_one(name):
    y, flags = outcome(name), VALUES > 0
    assert_allclose(featsift.score(flags, y, name), featsift.score(flags * 1.0, y, name))


@pytest.mark.parametrize("name", twins.TWINS)
def test_threads_and_neighbours_change_nothing(name):
    rng, y = np.random.default_rng(1), outcome(name, 300)
    X = rng.integers(0, 3, (300, 6000)) * 1.0 if name == "chi2" else rng.normal(size=(300, 6000))
    X[:, ::5] = X[:, ::5].round()
    X[3, ::700] = np.nan
    one, many = (
        featsift.screen(X, y, name, permutations=300, random_state=0, n_jobs=n) for n in (1, 3)
    )
    for field in ("statistic", "pvalue", "pvalue_permutation", "pvalue_fwer", "null_max"):
        assert_array_equal(getattr(one, field), getattr(many, field))
    few = featsift.screen(X[:, 4999:5003], y, name, permutations=300, random_state=0)
    assert_allclose(few.pvalue, one.pvalue[4999:5003], rtol=1e-12)
    assert_array_equal(few.pvalue_permutation, one.pvalue_permutation[4999:5003])


@pytest.mark.parametrize("name", ["auc", "t", "chi2"])
@pytest.mark.parametrize("permutations", [0, 50])
def test_memory_does_not_grow_with_the_matrix(name, permutations):
    """A column holds 2,000 bytes, and may add only its results: a tenth of that."""
    X, y = np.random.default_rng(0).integers(0, 3, (2000, 80_000), np.int8), np.arange(2000) < 700
    featsift.screen(X[:, :64], y, name, permutations=permutations)
    widths, peaks = np.array([20_000, 40_000, 80_000]), []
    for width in widths:
        part = np.ascontiguousarray(X[:, :width])
        tracemalloc.start()
        featsift.screen(part, y, name, permutations=permutations, n_jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (np.array(peaks[1:]) - peaks[0] < 200 * (widths[1:] - widths[0])).all(), peaks
    assert peaks[1] < X[:, : widths[1]].size * 0.75
