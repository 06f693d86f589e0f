import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

from featsift._kernels.ranks.columns import rank_columns, rank_moments
from featsift._kernels.simd.layout import is_panel, to_panel


def expected(X, method="average"):
    return rankdata(X, method, axis=0, nan_policy="omit") - 1


@given(
    arrays(st.sampled_from(["f4", "f8", "i1"]), array_shapes(min_dims=2, max_dims=2, max_side=35))
)
def test_any_values_rank_as_in_scipy(X):
    assert_array_equal(rank_columns(X), expected(X))
    assert_array_equal(rank_columns(X, dense=True), expected(X, "dense"))


@pytest.mark.parametrize("rows", [*range(1, 18), 63, 65, 511, 512, 513, 1025, 4097, 9000, 40_000])
def test_the_network_sorts_any_number_of_rows(rows):
    X = np.random.default_rng(rows).normal(size=(rows, 9))
    X[:, 1] = X[:, 1].round(1)
    assert_array_equal(rank_columns(X), expected(X))
    assert_array_equal(rank_columns(X, dense=True), expected(X, "dense"))


CROWDED = {
    "outliers": lambda rng, shape: rng.normal(size=shape) * 1e30 ** (rng.random(shape) < 0.01),
    "last bits": lambda rng, shape: (
        1 + rng.integers(0, 99, shape) * 2.0**-52 + (rng.random(shape) < 0.5)
    ),
    "offset": lambda rng, shape: 1e6 + rng.normal(size=shape),
    "jitter": lambda rng, shape: rng.integers(0, 3, shape) + 1e-6 * rng.normal(size=shape),
    "near twins": lambda rng, shape: (
        rng.normal(size=shape).round(2) + 2e-7 * rng.integers(0, 2, shape)
    ),
    "all scales": lambda rng, shape: (
        10.0 ** rng.uniform(-38, 38, shape) * rng.choice([-1, 1], shape)
    ),
    "infinities": lambda rng, shape: np.where(
        rng.random(shape) < 0.1, np.inf, rng.normal(size=shape)
    ),
    "gaps": lambda rng, shape: np.where(rng.random(shape) < 0.3, np.nan, rng.normal(size=shape)),
    "counts": lambda rng, shape: np.log1p(rng.poisson(np.geomspace(0.05, 30, shape[1]), shape)),
    "few values": lambda rng, shape: rng.choice([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan], shape),
    "zeros and noise": lambda rng, shape: rng.normal(size=shape).clip(0),
    "plain": lambda rng, shape: rng.normal(size=shape),
}


@pytest.mark.parametrize("kind", CROWDED)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rows", [256, 3000, 33_000])
def test_values_that_share_a_rough_key_are_told_apart(kind, dtype, rows):
    rng = np.random.default_rng(rows)
    X = CROWDED[kind](rng, (rows, 19)).astype(dtype)
    ranks, order = expected(X).astype(float), rng.permutation(rows)
    assert_array_equal(rank_columns(X), ranks)
    assert_array_equal(rank_columns(X, dense=True), expected(X, "dense"))
    for bounds in ([0, 100, rows], [0, 7, 100, rows]):
        pivot, n, total, squares = rank_moments(X, order, np.array(bounds))
        classes = np.split(ranks[order], bounds[1:-1])
        assert_array_equal(n, [(c == c).sum(axis=0) for c in classes])
        assert_array_equal(total + n * pivot, [np.nansum(c, axis=0) for c in classes])
        squares = squares + pivot * (2 * total + n * pivot)
        assert_array_equal(squares.sum(axis=0), np.nansum(ranks**2, axis=0))


def test_a_tie_that_insertion_brings_together_is_seen():
    X = np.tile(np.arange(300.0)[:, None], 8)
    X[:3] = [[1], [1 + 1e-12], [1]]
    pivot, _, total, _ = rank_moments(X, np.arange(300), np.array([0, 1, 300]))
    assert_array_equal(pivot[0] + total[0], 0.5)


def test_float64_values_that_differ_in_the_last_bit_do_not_tie():
    X = 1 + np.random.default_rng(0).integers(0, 300, (200, 20)) * 2.0**-52
    X[:, 0].sort()
    X[-1, 1] = np.nan
    assert_array_equal(rank_columns(X), expected(X))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1"])
@pytest.mark.parametrize("shape", [(16, 16), (17, 33), (50, 31), (3, 40)])
def test_column_major_pieces_become_equal_panels(dtype, shape):
    whole = np.asfortranarray(np.random.default_rng(0).integers(-99, 99, (60, 50)).astype(dtype))
    piece = whole[-shape[0] :, -shape[1] :]
    assert is_panel(to_panel(piece))
    assert_array_equal(to_panel(piece), piece)
