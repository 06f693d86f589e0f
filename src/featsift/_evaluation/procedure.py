"""What happens within one outer fold."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.exceptions import FitFailedWarning

from .._data.frames import take_columns
from .._kernels.jit import Array
from .fitting import Dataset, PipelineStep, Settings, SplitFitter, settings_key
from .resampling import in_time, resample
from .responses import Responses


class FoldResult(NamedTuple):
    columns: Array  # those of X that were selected
    settings: Settings
    inner_scores: Array  # of each candidate
    score: float = np.nan
    responses: Responses | None = None
    fitted: tuple[Any, ...] = ()  # only where there are no test rows


@dataclass(frozen=True)
class Procedure:
    """All that is repeated on each training set."""

    selector: list[PipelineStep]
    model: list[PipelineStep]
    candidates: list[Settings]
    inner: Any
    scorer: Any
    classify: bool

    def run(
        self, data: Dataset, train: Array, test: Array | None, seed: int, predicting: bool = True
    ) -> FoldResult:
        """Select, tune and fit on the training rows alone, and score the test rows."""
        if test is None:
            outer = SplitFitter(data.counted(), None, self.classify)
        else:
            outer = SplitFitter(data.take(train), data.take(test), self.classify)
        inner_scores, settings = np.full(1, np.nan), self.candidates[0]
        # Weights are handed to each step here, whatever it has asked scikit-learn's routing for.
        with config_context(enable_metadata_routing=None if data.weights is None else False):
            if len(self.candidates) > 1:
                inner_scores = self._tune(outer, seed)
                settings = self.candidates[int(np.nanargmax(inner_scores))]
            stage = outer.fit(self.selector, self.model, settings)
        result = FoldResult(stage.columns, settings, inner_scores)
        if test is None:
            return result._replace(fitted=stage.fitted)
        result = result._replace(score=outer.score(stage, self.scorer))
        if predicting:
            return result._replace(responses=Responses(stage.fitted[-1], stage.X_test, test))
        return result

    def _tune(self, outer: SplitFitter, seed: int) -> Array:
        """Each candidate's mean inner score."""
        data, selector = outer.train, self.selector
        keys = (key for settings in self.candidates for key in settings)
        if not any(key.startswith("selector__") for key in keys):
            data, selector = replace(data, X=outer.transform(selector, [], {}).X_train), []
        cv = in_time(self.inner, data.gap)
        folds = data.split(lambda y, groups: resample(cv, y, groups, self.classify, seed))
        scores, failure = np.full((len(self.candidates), len(folds)), np.nan), None
        for f, (train, test) in enumerate(folds):
            inner = SplitFitter(data.take(train), data.take(test), self.classify)
            for c, settings in enumerate(self.candidates):
                try:
                    stage = inner.fit(selector, self.model, settings)
                    scores[c, f] = inner.score(stage, self.scorer)
                except ValueError as error:
                    failure = failure or error
        usable = ~np.isnan(scores).all(axis=0)
        if not usable.any() or np.isnan(means := scores[:, usable].mean(axis=1)).all():
            raise failure or ValueError(
                "Every inner score is NaN. Use larger inner folds, or another scorer."
            )
        if failure is not None:
            message = f"Some settings were skipped because they failed with: {failure}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)
        return np.asarray(means)

    def without_selection(self, tune: bool = True) -> "Procedure":
        """The other steps, tuned over their own part of the grid or else as they were given."""
        kept = [step for step in self.selector if not step.selects]
        distinct, prefixes = {}, ("model__", *(step.prefix for step in kept))
        for candidate in self.candidates if tune else [{}]:
            relevant = {key: value for key, value in candidate.items() if key.startswith(prefixes)}
            distinct[settings_key(relevant)] = relevant
        return replace(self, selector=kept, candidates=list(distinct.values()))

    def on_subsets(
        self, data: Dataset, train: Array, test: Array, seed: int, subsets: Array
    ) -> list[float]:
        parts = (replace(data, X=take_columns(data.X, np.sort(columns))) for columns in subsets)
        return [self.run(part, train, test, seed, predicting=False).score for part in parts]
