"""Score any estimator by fitting it anew on every fold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from .._data.frames import take_rows
from .._kernels.jit import Array
from .._lazy import lazy
from .._workers import Workers
from .folds import Folds
from .model_matrix import ModelMatrix
from .objective import Advance, Objective, SearchSpace, Subset, moved, uncounted
from .shuffling import Order, Shuffler
from .weighting import MeanImputer, fit_weighted, score_weighted, weights_of

# What a model may raise on unlucky columns. Such a subset is skipped; other errors end the search.
FIT_FAILURES = (ValueError, ArithmeticError, IndexError)


def describe_failure(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


class Fits(NamedTuple):
    scores: Array  # NaN where a fit failed
    failure: str  # the first


@dataclass(frozen=True)
class CrossValidation:
    """All that a worker needs besides the columns."""

    estimator: Any
    y: Array | None
    folds: Folds
    scorer: Any
    fit_params: dict[str, Any]
    weights: Array | None = None
    weighted_score: bool = True  # whether the scorer takes them
    impute: bool = False  # give missing values the training rows' mean
    dense: bool = False
    scale_free: bool = False  # standardise, where that changes the fit only by sparing it rounding

    def run(self, X: Any, folds: Array) -> Fits:
        """On the folds with these numbers."""
        scores, failure = np.full(len(folds), np.nan), ""
        X = X.toarray() if self.dense and issparse(X) else X
        for place, f in enumerate(folds):
            try:
                scores[place] = self._score(X, *self.folds[f])
            except FIT_FAILURES as error:
                failure = failure or describe_failure(error)
        return Fits(scores, failure)

    def _score(self, X: Any, train: Array, test: Array) -> float:
        params = {
            name: take_rows(value, train) if np.shape(value)[:1] == X.shape[:1] else value
            for name, value in self.fit_params.items()
        }
        y_train, y_test = (None, None) if self.y is None else (self.y[train], self.y[test])
        X_train, X_test = take_rows(X, train), take_rows(X, test)
        steps = [MeanImputer()] if self.impute else []
        steps += [StandardScaler()] if self.scale_free and X.shape[1] < len(train) - 1 else []
        weights = weights_of(self.weights, train)
        for step in steps:
            step.fit(X_train, sample_weight=weights)
            X_train, X_test = step.transform(X_train), step.transform(X_test)
        model = fit_weighted(clone(self.estimator), X_train, y_train, weights, **params)
        weights = weights_of(self.weights, test) if self.weighted_score else None
        return score_weighted(self.scorer, model, X_test, y_test, weights)


class _Cached(NamedTuple):
    scores: Array
    pending: Array  # the folds that have not been fitted


class Refit(Objective):
    """Remembers every score."""

    name = "refit"

    def __init__(
        self,
        cv: CrossValidation,
        matrix: ModelMatrix,
        resolution: float,
        n_jobs: int | None,
        reason: str,
    ) -> None:
        self.cv, self.matrix, self.why_refitting = cv, matrix, f"refitting: {reason}"
        self.fold_count, self.resolution = len(cv.folds), resolution
        self._cache: dict[Subset, _Cached] = {}
        self._workers, self._failure = Workers(n_jobs), ""

    @lazy
    def shuffler(self) -> Shuffler:
        return Shuffler(self.matrix, self.cv.y, self.cv.folds)

    def max_subsets(self, space: SearchSpace) -> int:
        return 100_000

    def fold_scores(self, subset: Subset, moves: Array, advance: Advance = uncounted) -> Array:
        wanted = np.ones((len(moves), self.fold_count), bool)
        return self.wanted_scores(subset, moves, wanted, advance)

    def wanted_scores(
        self, subset: Subset, moves: Array, wanted: Array, advance: Advance = uncounted
    ) -> Array:
        """Only the scores marked in `wanted` are sure to be filled in."""
        candidates = [moved(subset, move) for move in moves]
        due: dict[Subset, Array] = {}
        for candidate, folds in zip(candidates, wanted, strict=True):
            blank = _Cached(np.full(self.fold_count, np.nan), np.ones(self.fold_count, bool))
            if (pending := folds & self._cache.setdefault(candidate, blank).pending).any():
                due[candidate] = np.flatnonzero(pending)
        calls = ((self.matrix.for_model(candidate), folds) for candidate, folds in due.items())
        results = self._workers.map(self.cv.run, calls, len(due))
        for fits, (candidate, folds) in zip(results, due.items(), strict=True):
            cached = self._cache[candidate]
            cached.scores[folds], cached.pending[folds] = fits.scores, False
            if fits.failure and not self._failure:
                self._failure = fits.failure
                if self._settings_are_at_fault(candidate, folds):
                    raise self.undefined()
            advance(1)
        advance(len(moves) - len(due))
        return np.array([self._cache[candidate].scores for candidate in candidates])

    def probe_scores(
        self, subset: Subset, terms: Array, rng: np.random.Generator, advance: Advance
    ) -> Array:
        return self.shuffled_scores(subset, terms, self.shuffler.orders(rng, len(terms)), advance)

    def shuffled_scores(
        self, subset: Subset, terms: Array, orders: list[Order], advance: Advance
    ) -> Array:
        folds, scores = np.arange(self.fold_count), []
        probes = zip(terms.tolist(), orders, strict=True)
        calls = ((self.matrix.shuffled(subset, term, order()), folds) for term, order in probes)
        for fits in self._workers.map(self.cv.run, calls, len(terms)):
            scores.append(fits.scores)
            advance(1)
        return np.array(scores)

    def _settings_are_at_fault(self, subset: Subset, folds: Array) -> bool:
        """If harmless noise fails in the same way, so will every candidate."""
        if self.matrix.table is not None:
            return False
        noise = np.random.default_rng(0).random(self.matrix.for_model(subset).shape)
        none_scored = all(np.isnan(cached.scores).any() for cached in self._cache.values())
        return none_scored and self.cv.run(noise, folds).failure == self._failure

    @property
    def failure(self) -> str:
        return self._failure

    def why_undefined(self) -> str:
        if self._failure:
            return f"Fitting or scoring failed with {self._failure}"
        y, tests = self.cv.y, [test for _, test in self.cv.folds]
        if min(map(len, tests)) == 1:
            return (
                "A fold has a single test row, on which r2 and ROC AUC are undefined. Use larger "
                "folds, or scoring='neg_mean_squared_error' or 'neg_brier_score'."
            )
        if y is not None and any((y[test] == y[test[0]]).all() for test in tests):
            return "A fold's test rows all have the same outcome. Use fewer or stratified folds."
        return "The scorer returned NaN; check that the columns vary and that it suits the folds."
