"""Fit selectors, preprocessing and a model in turn, sharing what settings have in common."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from .._data.frames import take_columns, take_rows
from .._kernels.jit import Array
from .._search.folds import Folds, is_fold_count, split_rows
from .._search.weighting import score_weighted, scores_weights, weight_params, weights_of
from .._selectors.filter import LIMITS, FilterSelector, with_limits
from .resampling import in_time, split_distinct

Settings = dict[str, Any]


class PipelineStep(NamedTuple):
    prefix: str  # of the grid's keys
    estimator: Any

    @property
    def selects(self) -> bool:
        return hasattr(self.estimator, "get_support")

    def params(self, settings: Settings) -> Settings:
        """Its part of a grid's settings, by the estimator's own names."""
        keys = [key for key in settings if key.startswith(self.prefix)]
        return {key.removeprefix(self.prefix): settings[key] for key in keys}

    def accepted(self, fit_params: dict[str, Any]) -> dict[str, Any]:
        """Those that its `fit` takes."""
        parameters = inspect.signature(self.estimator.fit).parameters
        return {name: value for name, value in fit_params.items() if name in parameters}


def flatten_steps(name: str, estimator: Any, grid_keys: set[str]) -> list[PipelineStep]:
    """A pipeline comes apart into its steps, unless the grid replaces one."""
    if type(estimator) is not Pipeline or any(
        f"{name}__{key}" in grid_keys for key in estimator.named_steps
    ):
        return [PipelineStep(f"{name}__", estimator)]
    parts = [(key, part) for key, part in estimator.steps if part not in (None, "passthrough")]
    return [
        step for key, part in parts for step in flatten_steps(f"{name}__{key}", part, grid_keys)
    ]


def settings_key(settings: Settings) -> Hashable:
    """A key for some of a grid's settings, whose values may be neither hashable nor comparable."""
    return tuple((name, id(value)) for name, value in settings.items())


@dataclass(frozen=True, eq=False)
class Dataset:
    """Some rows of everything that has one value per row."""

    X: Any
    y: Array
    ids: Array  # each row's place in the user's X
    fit_params: dict[str, Any]  # groups, strata, subjects and covariates
    weights: Array | None
    gap: int | None  # if rows are in order of time, how many must part training from testing

    def take(self, rows: Array) -> "Dataset":
        fit_params = {name: take_rows(value, rows) for name, value in self.fit_params.items()}
        X, weights = take_rows(self.X, rows), weights_of(self.weights, rows)
        return Dataset(X, self.y[rows], self.ids[rows], fit_params, weights, self.gap)

    def counted(self) -> "Dataset":
        """Without the rows of weight zero."""
        if self.weights is None or self.weights.all():
            return self
        return self.take(np.flatnonzero(self.weights))

    def distinct(self) -> "Dataset":
        """Without the copies that a bootstrap makes."""
        _, first = np.unique(self.ids, return_index=True)
        return self if len(first) == len(self.ids) else self.take(np.sort(first))

    def score(self, scorer: Any, model: Any, X: Any) -> float:
        """Of a model on these rows, which it takes as X."""
        weights = self.weights if self.weights is not None and scores_weights(scorer) else None
        try:
            return score_weighted(scorer, model, X, self.y, weights)
        except ValueError as error:
            if "pos_label" not in str(error):
                raise
            raise ValueError(
                f"This scorer needs a positive class. Pass y as in y == {self.y.tolist()[0]!r}."
            ) from error

    def split(self, splitter: Callable[[Array, Any], Folds]) -> Folds:
        return split_distinct(splitter, self.y, self.fit_params.get("groups"), self.ids)


class Stage(NamedTuple):
    """The data after some steps."""

    X_train: Any
    X_test: Any
    columns: Array  # X's own columns that the selector's steps have kept
    fitted: tuple[Any, ...] = ()

    def after(self, estimator: Any, X_train: Any, X_test: Any) -> "Stage":
        return Stage(X_train, X_test, self.columns, (*self.fitted, estimator))


class SplitFitter:
    """One training set and its test rows. Each distinct start of a pipeline is fitted once."""

    def __init__(self, train: Dataset, test: Dataset | None, classify: bool) -> None:
        self.train, self.test, self.classify = train, test, classify
        self._stages: dict[Hashable, Stage] = {}
        self._screened: dict[Hashable, FilterSelector] = {}

    def transform(
        self, selector: list[PipelineStep], preprocessing: list[PipelineStep], settings: Settings
    ) -> Stage:
        """Fit and apply the steps. That ends early if no column is left."""
        stage = Stage(self.train.X, self.test and self.test.X, np.arange(self.train.X.shape[1]))
        key: Hashable = ()
        for place, step in enumerate([*selector, *preprocessing]):
            if not stage.X_train.shape[1]:
                break
            params, in_selector = step.params(settings), place < len(selector)
            upstream, key = key, (key, settings_key(params))
            if key in self._stages:
                stage = self._stages[key]
            elif step.selects and in_selector:
                stage = self._stages[key] = self._select(stage, step, params, upstream)
            else:
                stage = self._stages[key] = self._preprocess(stage, step, params, in_selector)
        return stage

    def fit(
        self, selector: list[PipelineStep], model: list[PipelineStep], settings: Settings
    ) -> Stage:
        """With the predictor last among the fitted. Given no column, it predicts from y alone."""
        *preprocessing, final = model
        stage = self.transform(selector, preprocessing, settings)
        with self._configured(final, final.params(settings), self.train) as predictor:
            if not stage.X_train.shape[1]:
                predictor = DummyClassifier() if is_classifier(predictor) else DummyRegressor()
            predictor.fit(
                stage.X_train, self.train.y, **weight_params(predictor, self.train.weights)
            )
        return stage.after(predictor, stage.X_train, stage.X_test)

    def score(self, stage: Stage, scorer: Any) -> float:
        assert self.test is not None
        return self.test.score(scorer, stage.fitted[-1], stage.X_test)

    def _select(
        self, stage: Stage, step: PipelineStep, params: Settings, upstream: Hashable
    ) -> Stage:
        """A copy of a row is no new evidence, but a test would count it as such."""
        data = replace(self.train, X=stage.X_train).distinct()
        with warnings.catch_warnings(), self._configured(step, params, data) as selector:
            warnings.filterwarnings("ignore", "No feature")
            fit_params, limits = step.accepted(data.fit_params), _limits(selector)
            fit_params |= weight_params(selector, data.weights)
            if limits:  # one screening serves them all
                key = upstream, settings_key({k: v for k, v in params.items() if k not in LIMITS})
                if key not in self._screened:
                    self._screened[key] = selector.fit(data.X, data.y, **fit_params)
                selector = with_limits(self._screened[key], **limits)
            else:
                selector.fit(data.X, data.y, **fit_params)
        kept = selector.get_support(indices=True)
        X_test = self.test and take_columns(stage.X_test, kept)
        selected = stage.after(selector, take_columns(stage.X_train, kept), X_test)
        return selected._replace(columns=stage.columns[kept])

    def _preprocess(
        self, stage: Stage, step: PipelineStep, params: Settings, in_selector: bool
    ) -> Stage:
        data = replace(self.train, X=stage.X_train)
        if step.selects:  # within the model; it too counts each row once
            with self._configured(step, params, data := data.distinct()) as transformer:
                transformer.fit(data.X, data.y, **weight_params(transformer, data.weights))
            X_train = transformer.transform(stage.X_train)
        else:
            with self._configured(step, params, data) as transformer:
                fit_params = step.accepted(data.fit_params) if in_selector else {}
                fit_params |= weight_params(transformer, data.weights)
                X_train = transformer.fit_transform(data.X, data.y, **fit_params)
        if in_selector and not _one_to_one(transformer, stage.X_train.shape[1], X_train.shape[1]):
            raise ValueError(
                f"{type(transformer).__name__} in the selector changes or reorders columns, so the "
                "selection cannot be traced to X. Move it into the model."
            )
        return stage.after(transformer, X_train, self.test and transformer.transform(stage.X_test))

    @contextmanager
    def _configured(self, step: PipelineStep, params: Settings, data: Dataset) -> Iterator[Any]:
        """An estimator to fit.

        One that splits rows itself gets splits that keep groups and copies together, and respect
        time. Those fit these rows alone, so afterwards it has its own `cv` again.
        """
        estimator, splitters = clone(step.estimator), {}
        estimator = estimator.set_params(**clone(params, safe=False)) if params else estimator
        together = "groups" in data.fit_params or len(np.unique(data.ids)) < len(data.ids)
        settings = estimator.get_params() if together or data.gap is not None else {}
        for name, cv in settings.items():
            owner, _, parameter = name.rpartition("__")
            if parameter != "cv" or not (is_fold_count(cv) or hasattr(cv, "get_n_splits")):
                continue
            wanted = in_time(cv, data.gap) if _tunes(settings.get(owner, estimator)) else cv
            if together or wanted is not cv:
                splitters[name] = cv
                estimator.set_params(**{name: data.split(partial(self._split, wanted))})
        yield estimator
        if splitters:
            estimator.set_params(**splitters)

    def _split(self, cv: Any, y: Array, groups: Any) -> Folds:
        return split_rows(cv, len(y), y, groups, self.classify)


def _tunes(estimator: Any) -> bool:
    """Whether its `cv` only scores. One that cross-fits, as stacking does, must test every row."""
    named = hasattr(estimator, "get_support") or type(estimator).__name__.endswith("CV")
    return named and bool(getattr(estimator, "ensemble", True))


def _limits(selector: Any) -> Settings:
    """A filter's `k` and `threshold`, if it has either."""
    limits = {name: getattr(selector, name) for name in LIMITS if type(selector) is FilterSelector}
    return limits if any(limit is not None for limit in limits.values()) else {}


def _one_to_one(transformer: Any, before: int, after: int) -> bool:
    if before != after or not hasattr(transformer, "get_feature_names_out"):
        return before == after
    names = getattr(transformer, "feature_names_in_", [f"x{j}" for j in range(before)])
    return list(transformer.get_feature_names_out()) == list(names)
