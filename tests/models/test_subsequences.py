import itertools
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

from featsift.models import RelevanceVectorClassifier, subsequence_kernel


def texts(count, longest, alphabet="abc\0é漢🙂\ud800", seed=0):
    rng = np.random.default_rng(seed)
    picks = (rng.integers(len(alphabet), size=rng.integers(longest + 1)) for _ in range(count))
    return ["".join(alphabet[i] for i in letters) for letters in picks]


def enumerated(a, b, k, decay, normalize):
    def features(text):
        found = Counter()
        for at in itertools.combinations(range(len(text)), k):
            found["".join(text[i] for i in at)] += decay ** (at[-1] - at[0] + 1)
        length = sum(v * v for v in found.values()) ** 0.5 if normalize else 1
        return Counter({word: v / length for word, v in found.items()})

    a, b = [*map(features, a)], [*map(features, b)]
    return np.array([[sum(v * t[word] for word, v in s.items()) for t in b] for s in a])


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("k", "decay"), [(1, 0.5), (2, 1), (3, 0.7), (4, 1e-3), (10**9, 0.5)])
def test_equals_enumeration(k, decay, normalize):
    a, b = texts(19, 12), texts(9, 10, seed=1)
    options = {"k": k, "decay": decay, "normalize": normalize}
    for left, right in [(a, b), (b, a), (a, None), (a[:1], b)]:
        expected = enumerated(left, right or left, min(k, 13), decay, normalize)
        assert_allclose(subsequence_kernel(left, right, **options), expected, rtol=1e-12)


def test_the_value_in_the_paper():
    assert_allclose(subsequence_kernel(["car"], ["cat"], k=2, decay=0.3), 1 / (2 + 0.3**2))


def test_threads_and_containers_change_nothing():
    words, seen = texts(30, 40, "abcd"), []
    options = {"k": 3, "decay": 0.5}
    expected = subsequence_kernel(words, n_jobs=1, progress=lambda *n: seen.append(n), **options)
    assert_array_equal(expected, expected.T)
    assert seen[-1] == (900, 900)
    series = pd.Series(words, index=range(30, 0, -1))
    frames = series.to_frame("text"), pl.DataFrame({"text": words})
    for given in (np.array(words), series, pl.Series(words), iter(words), *frames):
        assert_array_equal(subsequence_kernel(given, n_jobs=3, **options), expected)
    assert subsequence_kernel([], words, **options).shape == (0, 30)


def test_long_texts():
    """Of one letter, whose pairs can be counted."""
    gaps = np.arange(1, 3000)
    weight = ((3000 - gaps) * 0.9 ** (gaps + 1)).sum()
    assert_allclose(subsequence_kernel(["a" * 3000], k=2, decay=0.9, normalize=False), weight**2)


@pytest.mark.parametrize(
    "model", [SVC(kernel="precomputed"), RelevanceVectorClassifier("precomputed")]
)
def test_feeds_kernel_machines(model):
    """The classes have the same letters, in another order."""
    y = np.arange(80) % 2
    noise = iter(texts(320, 2, "abcdefgh"))
    words = ["".join(c + next(noise) for c in ("wxyz", "zyxw")[label]) for label in y]
    model.fit(subsequence_kernel(words[:40], k=2, decay=0.8), y[:40])
    assert model.score(subsequence_kernel(words[40:], words[:40], k=2, decay=0.8), y[40:]) > 0.9


@pytest.mark.parametrize(
    ("a", "options", "message"),
    [
        ("one text", {}, "list of texts, not a str"),
        (["a", None], {}, "item 1 is None"),
        ([b"a"], {}, "Decode bytes"),
        (np.array([["a", "b"]]), {}, "one column"),
        (["a"], {"k": 0}, "k must"),
        (["a"], {"decay": 0}, "decay must"),
        (["a"], {"decay": 1.5}, "decay must"),
        (["a" * 600], {"k": 200, "decay": 1}, "than a float can count"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(a, options, message):
    with pytest.raises(ValueError, match=message):
        subsequence_kernel(a, **{"k": 2, "decay": 0.5, "n_jobs": 1, **options})


def test_a_matrix_too_large_is_refused(monkeypatch):
    monkeypatch.setattr("featsift._data.capacity.memory_limit", lambda: 2**34)
    with pytest.raises(MemoryError, match=r"29,80.* GiB"):
        subsequence_kernel(["a"] * 2_000_000, k=2, decay=0.5, n_jobs=1)
