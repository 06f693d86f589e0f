import numpy as np
import pytest
from numpy.testing import assert_allclose

from featsift._kernels.permute.products import (
    BYTES,
    CHUNK_WORDS,
    PAIRS,
    RAISED_BYTES,
    in_words,
    multiply,
)
from featsift._kernels.sums.carriers import Columns
from featsift._null.permutation.backend import in_strips


def whole_numbers(narrowed, to):
    values = narrowed.words.view(f"u{to.itemsize}" if to.offset else f"i{to.itemsize}")
    return values.astype(np.int64) - to.offset


@pytest.mark.parametrize("formats", [(PAIRS, PAIRS), (BYTES, RAISED_BYTES)])
@pytest.mark.parametrize("rows", [5, 256, 777])
def test_narrow_products_are_exact_at_their_limits(rows, formats):
    """Each vector meets itself and its negative. Some lie in one chunk, or in one pair of rows."""
    vectors = np.random.default_rng(0).normal(size=(16, rows)).astype(np.float32)
    vectors[0], vectors[1, 2:], vectors[1, :2], vectors[2, 128:] = 1, 0, 1, 0
    vectors[3, 2::4] = vectors[3, 3::4] = vectors[4] = 0
    vectors = np.vstack([vectors, -vectors])
    sides = [in_words(Columns.of(vectors.T), to) for to in formats]
    rounded = [whole_numbers(side, to) for side, to in zip(sides, formats, strict=True)]
    for side, values in zip(sides, rounded, strict=True):
        lost = np.linalg.norm(values[:, :rows] * side.unit[:, None] - vectors, axis=1)
        assert_allclose(side.loss, lost, 1e-2, 1e-6)
    sums, units = np.empty((1, 1, 1, 32, 32), np.float32), np.ones(32, np.float32)
    multiply(in_strips(sides[0].words.T[None]), sides[1].words.ravel(), units, CHUNK_WORDS, 0, sums)
    assert_allclose(sums[0, 0, 0], rounded[1] @ rounded[0].T, 1e-6, 1000 * (formats[0] == PAIRS))
