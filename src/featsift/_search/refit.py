"""Score any estimator by fitting it anew on every fold."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from .._data.frames import take_rows
from .._kernels.jit import Array
from .._workers import Workers
from .folds import Folds
from .model_matrix import ModelMatrix
from .objective import Objective, Space, Subset, moved

# What a model may raise on unlucky columns. Such a subset is skipped; other errors end the search.
FIT_FAILURES = (ValueError, ArithmeticError, IndexError)


@dataclass(frozen=True)
class Trial:
    """All that a worker needs besides the columns."""

    estimator: Any
    y: Array | None
    folds: Folds
    scorer: Any
    fit_params: dict[str, Any]
    impute: bool = False  # give missing values the training rows' mean
    dense: bool = False
    scale_free: bool = False  # standardise, where that changes the fit only by sparing it rounding

    def __call__(self, X: Any, wanted: Array) -> tuple[Array, str]:
        """The wanted folds' scores, and what went wrong first."""
        scores, problem = np.full(len(wanted), np.nan), ""
        X = X.toarray() if self.dense and issparse(X) else X
        for place, f in enumerate(wanted):
            try:
                scores[place] = self._fold(X, *self.folds[f])
            except FIT_FAILURES as error:
                problem = problem or f"{type(error).__name__}: {error}"
        return scores, problem

    def _fold(self, X: Any, train: Array, test: Array) -> float:
        params = {
            name: take_rows(value, train) if np.shape(value)[:1] == X.shape[:1] else value
            for name, value in self.fit_params.items()
        }
        fitted, held_out = (None, None) if self.y is None else (self.y[train], self.y[test])
        training, testing = take_rows(X, train), take_rows(X, test)
        steps = [SimpleImputer(keep_empty_features=True)] if self.impute else []
        steps += [StandardScaler()] if self.scale_free and X.shape[1] < len(train) - 1 else []
        for step in steps:
            training, testing = step.fit_transform(training), step.transform(testing)
        model = clone(self.estimator).fit(training, fitted, **params)
        return float(self.scorer(model, testing, held_out))


class Refit(Objective):
    """Remembers every score."""

    name = "refit"

    def __init__(self, trial: Trial, matrix: ModelMatrix, n_jobs: int | None) -> None:
        self.trial, self.matrix, self.folds = trial, matrix, len(trial.folds)
        self._known: dict[Subset, tuple[Array, Array]] = {}  # scores, and which are still to do
        self._workers, self.problem = Workers(n_jobs), ""

    def affordable(self, space: Space) -> int:
        return 100_000

    def fold_scores(self, subset: Subset, moves: Array) -> Array:
        return self.some_scores(subset, moves, np.ones((len(moves), self.folds), bool))

    def some_scores(self, subset: Subset, moves: Array, wanted: Array) -> Array:
        """Only the scores marked in `wanted` are sure to be filled in."""
        subsets, jobs = [moved(subset, move) for move in moves], []
        for each, folds in zip(subsets, wanted, strict=True):
            blank = np.full(self.folds, np.nan), np.ones(self.folds, bool)
            if (due := folds & self._known.setdefault(each, blank)[1]).any():
                jobs.append((each, np.flatnonzero(due)))
        calls = ((self.matrix.for_model(each), folds) for each, folds in jobs)
        results = self._workers.map(self.trial.__call__, calls, len(jobs))
        for (scores, problem), (each, folds) in zip(results, jobs, strict=True):
            self._known[each][0][folds], self._known[each][1][folds] = scores, False
            if problem and not self.problem:
                self.problem = problem
                self._blame_the_settings(each, folds)
            self.advance(1)
        self.advance(len(moves) - len(jobs))
        return np.array([self._known[each][0] for each in subsets])

    def _blame_the_settings(self, subset: Subset, folds: Array) -> None:
        """If harmless noise fails in the same way, so will every candidate."""
        if self.matrix.table is None:
            noise = np.random.default_rng(0).random(self.matrix.for_model(subset).shape)
            if self.trial(noise, folds)[1] == self.problem and not self._any_success():
                self.require(None)

    def _any_success(self) -> bool:
        return any(not np.isnan(scores).any() for scores, _ in self._known.values())

    def why_undefined(self) -> str:
        if self.problem:
            return f"Fitting or scoring failed with {self.problem}"
        y, tests = self.trial.y, [test for _, test in self.trial.folds]
        if min(map(len, tests)) == 1:
            return (
                "A fold has a single test row, on which r2 and ROC AUC are undefined. Use larger "
                "folds, or scoring='neg_mean_squared_error' or 'neg_brier_score'."
            )
        if y is not None and any((y[test] == y[test[0]]).all() for test in tests):
            return "A fold's test rows all have the same outcome. Use fewer or stratified folds."
        return "The scorer returned NaN; check that the columns vary and that it suits the folds."

    def warn_of_failures(self) -> None:
        if self.problem:
            message = f"Some subsets were skipped because they failed with {self.problem}"
            warnings.warn(message, FitFailedWarning, stacklevel=3)
