"""Fit a pipeline's imputers and scalers once for each fold, to all columns.

They treat each column alone, so what they make of it is the same in every subset.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.impute import SimpleImputer

from .._data.encoding import has_missing
from .._kernels.jit import Array
from .problem import Problem
from .weighting import fit_weighted

_MAX_VALUES = 2**28  # in all the folds' copies of X, which is 2 GB


def transform_folds(problem: Problem, steps: tuple[Any, ...], weighted: bool) -> list[Problem]:
    """A problem for each fold. A ValueError says why there can be none."""
    if problem.matrix.values.size * len(problem.folds) > _MAX_VALUES:
        raise ValueError("a preprocessed X for each fold would take over 2 GB")
    problems = []
    for f, fold in enumerate(problem.folds):
        weights = problem.weights[fold[0]] if weighted else None
        values = _transform(steps, problem.matrix.values.astype(np.float64), fold[0], weights)
        if has_missing(values):
            raise ValueError("the pipeline does not impute the missing values")
        matrix = replace(problem.matrix, values=values, incomplete=False)
        class_weights = problem.class_weights[f : f + 1]
        problems.append(replace(problem, matrix=matrix, folds=[fold], class_weights=class_weights))
    return problems


def _transform(steps: tuple[Any, ...], values: Any, train: Array, weights: Array | None) -> Any:
    for step in map(clone, steps):
        if type(step) is SimpleImputer:  # a constant changes a fit no more than a dropped column
            step.keep_empty_features = True
        values = fit_weighted(step, values[train], None, weights).transform(values)
        values = values.tocsc() if issparse(values) else np.asarray(values)
    return values
