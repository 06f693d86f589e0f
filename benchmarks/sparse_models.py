"""The sparse models beside scikit-learn's nearest ones, and the string kernel beside a set rate."""

import numpy as np
from peers import Seconds
from sklearn.feature_selection import RFE
from sklearn.linear_model import ARDRegression, Perceptron, Ridge
from workloads import Workload, matrix

import featsift
from featsift.models import RelevanceVectorRegressor, Winnow, subsequence_kernel

ARD, RATE = "ARDRegression", "200 million cells a second"


def regression(rows: int, columns: int, real: int) -> tuple[np.ndarray, np.ndarray]:
    X = matrix(rows, columns, "float64")
    return X, X[:, :real].sum(axis=1) + np.random.default_rng(1).normal(size=rows)


def relevance_vectors(real: int) -> dict:
    """Speed counts only with as good a prediction, so the peer's turn checks that."""
    X, y = regression(1200, 5000, real)
    train, test = (X[:200], y[:200]), (X[200:], y[200:])
    ours = RelevanceVectorRegressor().fit(*train).score(*test)

    def peer() -> None:
        assert ARDRegression().fit(*train).score(*test) <= ours

    return {"featsift": lambda: RelevanceVectorRegressor().fit(*train), ARD: peer}


def strings(count: int, length: int, k: int) -> dict:
    """A cell is a letter of each text, at all k levels. Each pair of texts counts once."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(length // 2, 3 * length // 2, count)
    texts = ["".join(map(chr, rng.integers(97, 123, size))) for size in lengths]
    cells = (lengths.sum() ** 2 + lengths @ lengths) / 2
    return {
        "featsift": lambda: subsequence_kernel(texts, k=k, decay=0.5, n_jobs=1),
        RATE: lambda: Seconds(cells / 2e8),
    }


def winnow() -> dict:
    X = (matrix(1000, 10_000) > 1.1).astype(float)
    y = X[:, :5].any(axis=1)
    return {
        "featsift": lambda: Winnow().partial_fit(X, y, [False, True]),
        "Perceptron": lambda: Perceptron().partial_fit(X, y, [False, True]),
    }


def brain_damage() -> dict:
    X, y = regression(2000, 100, 10)
    options = {"n_features_to_select": 10, "step": 1}
    return {
        "featsift": lambda: featsift.BrainDamageSelector(Ridge(), **options).fit(X, y),
        "RFE": lambda: RFE(Ridge(), **options).fit(X, y),
    }


def row(title: str, peer: str, floor: float | None, prepare, *arguments) -> Workload:
    target = floor and (peer, floor)
    return Workload(title, lambda: prepare(*arguments), (peer,), target, tags=("sparse_models",))


WORKLOADS = [
    row("relevance vectors, 10 real in 200 x 5,000", ARD, 20, relevance_vectors, 10),
    row("relevance vectors, 20 real in 200 x 5,000", ARD, 20, relevance_vectors, 20),
    row("string kernel, k=3, 400 texts of 60 letters, one core", RATE, 1, strings, 400, 60, 3),
    row("string kernel, k=5, 32 texts of 600 letters, one core", RATE, 1, strings, 32, 600, 5),
    row("Winnow, a pass over 1,000 x 10,000", "Perceptron", None, winnow),
    row("brain damage with ridge, 100 to 10", "RFE", None, brain_damage),
]
