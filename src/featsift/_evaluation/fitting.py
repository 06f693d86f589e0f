"""Fit a chain of selectors, preprocessing and a model, sharing what settings have in common."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from .._data.frames import take_columns, take_rows
from .._kernels.jit import Array
from .._search.folds import Folds, split_rows
from .._selectors.filter import FilterSelector
from .resampling import split_distinct

Settings = dict[str, Any]
_LIMITS = ("k", "threshold")


class Link(NamedTuple):
    prefix: str  # of the grid's keys
    estimator: Any


def links_of(name: str, estimator: Any, grid_keys: set[str]) -> list[Link]:
    """A pipeline comes apart into its steps, unless the grid replaces one."""
    if type(estimator) is not Pipeline or any(
        f"{name}__{step}" in grid_keys for step in estimator.named_steps
    ):
        return [Link(f"{name}__", estimator)]
    steps = [(step, part) for step, part in estimator.steps if part not in (None, "passthrough")]
    return [link for step, part in steps for link in links_of(f"{name}__{step}", part, grid_keys)]


def identity(settings: Settings) -> tuple[tuple[str, int], ...]:
    """A key for some of a grid's settings, whose values may be neither hashable nor comparable."""
    return tuple((name, id(value)) for name, value in settings.items())


def accepted(estimator: Any, extras: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(estimator.fit).parameters
    return {name: value for name, value in extras.items() if name in parameters}


@dataclass
class Rows:
    """Some rows of everything that has one value per row."""

    X: Any
    y: Array
    ids: Array  # each row's place in the user's X
    extras: dict[str, Any]

    def take(self, rows: Array) -> "Rows":
        extras = {name: take_rows(value, rows) for name, value in self.extras.items()}
        return Rows(take_rows(self.X, rows), self.y[rows], self.ids[rows], extras)

    def distinct(self) -> "Rows":
        """Without the copies that a bootstrap makes."""
        first = np.unique(self.ids, return_index=True)[1]
        return self if len(first) == len(self.ids) else self.take(np.sort(first))

    def split(self, split: Callable[[Array, Any], Folds]) -> Folds:
        return split_distinct(split, self.y, self.extras.get("groups"), self.ids)


class Stage(NamedTuple):
    """The data after some links."""

    train: Any
    test: Any
    fitted: tuple[Any, ...] = ()
    columns: Array | None = None  # X's own columns that the selectors among them kept


class Split:
    """One training set and its test rows. Each distinct start of a chain is fitted once."""

    def __init__(self, train: Rows, test: Rows | None, classify: bool) -> None:
        self.train, self.test, self.classify = train, test, classify
        self._stages: dict[Any, Stage] = {}
        self._screened: dict[Any, FilterSelector] = {}

    def through(self, links: list[Link], settings: Settings, selecting: int) -> Stage:
        """The first `selecting` links choose columns. The chain ends early if none is left."""
        stage = Stage(self.train.X, self.test and self.test.X, (), np.arange(self.train.X.shape[1]))
        key: Any = ()
        for place, link in enumerate(links):
            if not stage.train.shape[1]:
                break
            own = _own(link, settings)
            before, key = key, (key, identity(own))
            if key not in self._stages:
                self._stages[key] = self._advance(stage, link, own, before, place < selecting)
            stage = self._stages[key]
        return stage

    @contextmanager
    def _configured(self, link: Link, own: Settings, rows: Rows) -> Iterator[Any]:
        """A step to fit. One that splits rows itself gets splits that keep groups and copies
        together. Those fit these rows alone, so afterwards it has its own `cv` again.
        """
        step, splitters = clone(link.estimator), {}
        step = step.set_params(**clone(own, safe=False)) if own else step
        if "groups" in rows.extras or len(np.unique(rows.ids)) < len(rows.ids):
            for name, cv in step.get_params().items():
                splits = cv is None or isinstance(cv, Integral) or hasattr(cv, "get_n_splits")
                if name.rpartition("__")[2] == "cv" and splits:
                    splitters[name] = cv
                    step.set_params(**{name: rows.split(partial(self._split, cv))})
        yield step
        if splitters:
            step.set_params(**splitters)

    def _split(self, cv: Any, y: Array, groups: Any) -> Folds:
        return split_rows(cv, len(y), y, groups, self.classify)

    def _advance(
        self, stage: Stage, link: Link, own: Settings, before: Any, selects: bool
    ) -> Stage:
        rows = replace(self.train, X=stage.train)
        if not hasattr(link.estimator, "get_support"):
            with self._configured(link, own, rows) as step:
                extras = accepted(step, rows.extras) if selects else {}
                train = step.fit_transform(rows.X, rows.y, **extras)
            if selects and not _one_to_one(step, stage.train.shape[1], train.shape[1]):
                raise ValueError(
                    f"{type(step).__name__} in the selector changes or reorders columns, so the "
                    "selection cannot be traced to X. Move it into the model."
                )
            test = self.test and step.transform(stage.test)
            return Stage(train, test, (*stage.fitted, step), stage.columns)
        rows = rows.distinct()  # a copy is no new evidence, but a test would count it as such
        if not selects:
            with self._configured(link, own, rows) as step:
                step.fit(rows.X, rows.y)
            train, test = step.transform(stage.train), self.test and step.transform(stage.test)
            return Stage(train, test, (*stage.fitted, step), stage.columns)
        with warnings.catch_warnings(), self._configured(link, own, rows) as step:
            warnings.filterwarnings("ignore", "No feature")
            extras = accepted(step, rows.extras)
            if type(step) is FilterSelector and (step.k is not None or step.threshold is not None):
                key = before, identity({k: v for k, v in own.items() if k not in _LIMITS})
                if key not in self._screened:
                    self._screened[key] = step.fit(rows.X, rows.y, **extras)
                step = self._screened[key]._with_limits(step.k, step.threshold)
            else:
                step.fit(rows.X, rows.y, **extras)
        kept = step.get_support(indices=True)
        train, test = take_columns(stage.train, kept), self.test and take_columns(stage.test, kept)
        return Stage(train, test, (*stage.fitted, step), np.asarray(stage.columns)[kept])

    def fit(self, links: list[Link], settings: Settings, selecting: int) -> Stage:
        """With the model last among the fitted. Given no column, it predicts from y alone."""
        stage = self.through(links[:-1], settings, selecting)
        with self._configured(links[-1], _own(links[-1], settings), self.train) as model:
            if not stage.train.shape[1]:
                model = DummyClassifier() if is_classifier(model) else DummyRegressor()
            model.fit(stage.train, self.train.y)
        return stage._replace(fitted=(*stage.fitted, model))

    def score(self, stage: Stage, scorer: Any) -> float:
        assert self.test is not None
        try:
            return float(scorer(stage.fitted[-1], stage.test, self.test.y))
        except ValueError as error:
            if "pos_label" not in str(error):
                raise
            example = self.test.y.tolist()[0]
            raise ValueError(
                f"This scorer needs a positive class. Pass y as in y == {example!r}."
            ) from error


def _own(link: Link, settings: Settings) -> Settings:
    return {
        k.removeprefix(link.prefix): v for k, v in settings.items() if k.startswith(link.prefix)
    }


def _one_to_one(step: Any, before: int, after: int) -> bool:
    if before != after or not hasattr(step, "get_feature_names_out"):
        return before == after
    names = getattr(step, "feature_names_in_", [f"x{j}" for j in range(before)])
    return list(step.get_feature_names_out()) == list(names)
