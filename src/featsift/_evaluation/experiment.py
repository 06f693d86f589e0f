"""Run a procedure on every outer fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .._progress import Progress, reporting
from .._search.folds import Folds
from .._workers import Workers
from .fitting import Dataset
from .procedure import FoldResult, Procedure


@dataclass(frozen=True)
class Experiment:
    procedure: Procedure
    data: Dataset
    folds: Folds
    seed: int
    n_jobs: int | None
    progress: Progress

    def run(self, procedure: Procedure, final: bool) -> list[FoldResult]:
        """Each fold's result and then, if `final`, that of training on all rows."""
        splits = [*self.folds, *[(np.arange(len(self.data.y)), None)] * final]
        calls = [
            (self.data, *split, seed) for split, seed in zip(splits, self._seeds(), strict=False)
        ]
        return self._map(procedure.run, calls)

    def on_subsets(self, procedure: Procedure, subsets: list[Array]) -> Array:
        """Scores, shaped (folds, subsets). Each fold has a matrix of subsets by columns."""
        folds = zip(self.folds, self._seeds(), subsets, strict=False)
        calls = [(self.data, *fold, seed, columns) for fold, seed, columns in folds]
        return np.array(self._map(procedure.on_subsets, calls))

    def _seeds(self) -> list[int]:
        """For each fold, and for all rows."""
        return list(np.random.SeedSequence(self.seed).generate_state(len(self.folds) + 1).tolist())

    def _map(self, function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
        results = []
        with reporting(self.progress, len(calls), "folds") as advance:
            for result in Workers(self.n_jobs).map(function, calls, len(calls)):
                results.append(result)
                advance(1)
        return results
