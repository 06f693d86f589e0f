"""What happens within one outer fold."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import FitFailedWarning

from .._data.frames import take_columns
from .._kernels.jit import Array
from .fitting import Link, Rows, Settings, Split, identity
from .resampling import resample


class FoldResult(NamedTuple):
    score: float
    columns: Array
    settings: Settings
    inner_scores: Array  # of each candidate
    fitted: tuple[Any, ...]  # only where there are no test rows
    predictions: Any = None


@dataclass(frozen=True)
class Protocol:
    selector: list[Link]
    model: list[Link]
    candidates: list[Settings]
    inner: Any
    scorer: Any
    classify: bool

    def run(
        self, data: Rows, train: Array, test: Array | None, seed: int, predicting: bool = True
    ) -> FoldResult:
        """Select, tune and fit on the training rows alone, and score the test rows."""
        split = Split(
            data if test is None else data.take(train),
            None if test is None else data.take(test),
            self.classify,
        )
        inner_scores, settings = np.full(1, np.nan), self.candidates[0]
        if len(self.candidates) > 1:
            inner_scores = self._tune(split, seed)
            settings = self.candidates[int(np.nanargmax(inner_scores))]
        stage = split.fit(self.selector + self.model, settings, len(self.selector))
        result = FoldResult(np.nan, np.asarray(stage.columns), settings, inner_scores, stage.fitted)
        if test is None:
            return result
        predict = getattr(stage.fitted[-1], "predict", None) if predicting else None
        score = split.score(stage, self.scorer)
        return result._replace(score=score, fitted=(), predictions=predict and predict(stage.test))

    def _tune(self, outer: Split, seed: int) -> Array:
        data, selector = outer.train, self.selector
        if not any(
            key.startswith("selector__") for settings in self.candidates for key in settings
        ):
            data, selector = replace(data, X=outer.through(selector, {}, len(selector)).train), []
        folds = data.split(lambda y, groups: resample(self.inner, y, groups, self.classify, seed))
        scores, problem = np.full((len(self.candidates), len(folds)), np.nan), None
        for f, (fitted, held_out) in enumerate(folds):
            split = Split(data.take(fitted), data.take(held_out), self.classify)
            for c, settings in enumerate(self.candidates):
                try:
                    scores[c, f] = split.score(
                        split.fit(selector + self.model, settings, len(selector)), self.scorer
                    )
                except ValueError as error:
                    problem = problem or error
        usable = ~np.isnan(scores).all(axis=0)
        if not usable.any() or np.isnan(means := scores[:, usable].mean(axis=1)).all():
            raise problem or ValueError(
                "Every inner score is NaN. Use larger inner folds, or another scorer."
            )
        if problem is not None:
            warnings.warn(
                f"Some settings were skipped because they failed with: {problem}",
                FitFailedWarning,
                stacklevel=2,
            )
        return np.asarray(means)

    def without_selection(self, settings: Settings | None = None) -> "Protocol":
        """The other steps, tuned over their own part of the grid or held at some settings."""
        kept = [link for link in self.selector if not hasattr(link.estimator, "get_support")]
        distinct, prefixes = {}, ("model__", *(link.prefix for link in kept))
        for candidate in self.candidates if settings is None else [settings]:
            own = {key: value for key, value in candidate.items() if key.startswith(prefixes)}
            distinct[identity(own)] = own
        return replace(self, selector=kept, candidates=list(distinct.values()))

    def on_subsets(self, data: Rows, train: Array, test: Array, subsets: Array) -> list[float]:
        parts = (replace(data, X=take_columns(data.X, np.sort(columns))) for columns in subsets)
        return [self.run(part, train, test, 0, False).score for part in parts]
