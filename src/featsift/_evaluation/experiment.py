"""Run a procedure on every outer fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.jit import Array
from .._progress import Progress, reporting
from .._search.folds import Folds
from .._workers import Workers
from .fitting import Dataset, Settings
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
        seeds = np.random.SeedSequence(self.seed).generate_state(len(splits)).tolist()
        calls = [(self.data, *split, seed) for split, seed in zip(splits, seeds, strict=True)]
        return self._map(procedure.run, calls)

    def on_random_subsets(self, count: int, sizes: Array, settings: list[Settings]) -> Array:
        """Scores, shaped (folds, count), with each fold's own size of subset and settings."""
        rng, width = np.random.default_rng(self.seed), self.data.X.shape[1]
        subsets = np.array([rng.choice(width, sizes.max(), replace=False) for _ in range(count)])
        calls = [
            (self.procedure.without_selection(tuned), self.data, *fold, subsets[:, :size])
            for tuned, fold, size in zip(settings, self.folds, sizes, strict=True)
        ]
        return np.array(self._map(Procedure.on_subsets, calls))

    def _map(self, function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
        results = []
        with reporting(self.progress, len(calls), "folds") as advance:
            for result in Workers(self.n_jobs).map(function, calls, len(calls)):
                results.append(result)
                advance(1)
        return results
