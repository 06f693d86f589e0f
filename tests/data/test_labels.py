"""Long columns are coded without sorting, and must come out as a sort would have them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from featsift._data.labels import MixedTypes, read_labels

ROWS = 6000
rng = np.random.default_rng(0)
CODES = np.r_[rng.integers(0, 300, ROWS - 1) // 2 * 2, 301]
WORDS = [None if code == 8 else f"type {code}" for code in CODES]
LISTED = ["unused", *sorted(set(WORDS) - {None}, reverse=True)]
GIVEN = {
    "booleans": CODES > 100,
    "one boolean": CODES >= 0,
    "integers": CODES - 20,
    "all of int8": CODES.astype("i1"),
    "half of int8": (CODES % 127 - 100).astype("i1"),
    "large unsigned": CODES.astype("u8") + np.uint64(2**63),
    "far apart": CODES * 10**15,
    "big-endian": CODES.astype(">i4"),
    "floats": np.where(CODES == 4, np.nan, np.where(CODES == 2, -0.0, CODES / 8)),
    "continuous": np.where(CODES == 4, np.nan, rng.normal(size=ROWS)),
    "strided strings": np.repeat(CODES.astype(str), 2)[::2],
    "bytes": CODES.astype("S3"),
    "masked": np.ma.masked_equal(CODES, 6),
    "list": WORDS,
    "objects": np.array(WORDS, object),
    "pandas": pd.Series(WORDS),
    "pandas strings": pd.Series(WORDS, dtype="string[pyarrow]"),
    "pandas categories": pd.Series(pd.Categorical(WORDS, LISTED)),
    "pandas index": pd.CategoricalIndex(WORDS, LISTED),
    "polars": pl.Series(WORDS),
    "polars categories": pl.Series(WORDS, dtype=pl.Categorical),
    "arrow": pa.array(WORDS),
    "arrow chunks": pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (WORDS[:50], WORDS[50:])]
    ),
}


@pytest.mark.parametrize("name", GIVEN)
def test_codes_are_those_of_a_sort(name):
    given = GIVEN[name]
    items = given.tolist() if isinstance(given, np.ndarray) else WORDS
    levels = sorted({item for item in items if item is not None and item == item})
    places = {level: place for place, level in enumerate(levels)}
    labels = read_labels(given, "y", ROWS)
    assert labels.levels.tolist() == levels
    assert_array_equal(
        labels.codes, np.array([places.get(item, -1) for item in items]), strict=True
    )
    assert labels.incomplete == any(item not in places for item in items)


@pytest.mark.parametrize(
    "given", [pd.Categorical(WORDS, LISTED, ordered=True), pl.Series(WORDS, dtype=pl.Enum(LISTED))]
)
def test_ordered_categories_keep_their_order(given):
    labels = read_labels(given, "y", ROWS)
    assert labels.levels.tolist() == LISTED[1:]
    assert [LISTED[code + 1] if code >= 0 else None for code in labels.codes] == WORDS


@pytest.mark.parametrize("stray", [3, ["a"]])
def test_mixed_types_are_named(stray):
    with pytest.raises(MixedTypes, match="str such as"):
        read_labels(np.fromiter([*WORDS, stray], object), "y", ROWS + 1)
