"""The covariates and strata of an outcome, as an orthonormal basis."""

import numpy as np

from .._data.outcome import Outcome
from .._kernels.jit import Array

_DEPENDENT = 1e-7


def orthonormal(vectors: Array, against: Array | None = None) -> Array:
    """A basis of what the vectors add to an orthonormal set. One vector keeps its direction."""
    largest = np.abs(vectors).max(axis=0, initial=0)
    vectors = vectors[:, largest > 0] / largest[largest > 0]
    vectors = vectors / np.linalg.norm(vectors, axis=0)
    if against is not None:
        for _ in range(2):
            vectors = vectors - against @ (against.T @ vectors)
    if vectors.shape[1] < 2:
        lengths = np.linalg.norm(vectors, axis=0)
        return np.asarray(vectors[:, lengths > _DEPENDENT] / lengths[lengths > _DEPENDENT])
    left, values, _ = np.linalg.svd(vectors, full_matrices=False)
    return np.asarray(left[:, values > _DEPENDENT])


def indicators(codes: Array) -> Array:
    """A column for each level but the first."""
    return np.asarray(codes[:, None] == np.unique(codes)[1:], np.float64)


def nuisance(outcome: Outcome) -> Array:
    """Shaped (rows, rank); it includes the intercept."""
    rows = len(outcome.values)
    parts = [np.empty((rows, 0))]
    if outcome.covariates is not None:
        parts.append(outcome.covariates - outcome.covariates[0])
    if outcome.strata is not None:
        parts.append(indicators(outcome.strata))
    intercept = np.full((rows, 1), rows**-0.5)
    return np.hstack([intercept, orthonormal(np.hstack(parts), intercept)])


def tested(outcome: Outcome) -> Array:
    """A basis of what the outcome adds to the nuisance."""
    vectors = outcome.centred[:, None] if outcome.labels is None else indicators(outcome.values)
    return orthonormal(vectors, outcome.derived(nuisance))


def check_nuisance(outcome: Outcome) -> None:
    rank, own = (outcome.derived(part).shape[1] for part in (nuisance, tested))
    if not own or rank + own >= len(outcome.values):
        raise ValueError(
            f"The covariates have {rank} terms for {len(outcome.values)} rows, and leave nothing "
            "of y to test. Drop those that determine y, or use fewer."
        )
