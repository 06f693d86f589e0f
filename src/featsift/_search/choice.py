"""Pick the fastest objective that gives the refit's answer."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from .._kernels.jit import Array
from .._kernels.models import metrics
from .._threads import Threads
from .batched import Batched, Part, Updates
from .columnwise import transform_folds
from .downdate import Downdate
from .estimator import is_bare, needs_imputing, unwrap
from .folds import Folds
from .information_criteria import InformationCriterion
from .leave_one_out import Press, leaves_one_out
from .model_matrix import ModelMatrix
from .models import LEAST_SQUARES, Model, recognise
from .objective import Objective, Subset
from .problem import Problem
from .refit import FIT_FAILURES, CrossValidation, Refit
from .score_test import ScoreTest
from .scoring import read_scoring
from .sweep import MAX_FOLDS, Sweep
from .weighting import check_weighted

_REGRESSION = {
    None: metrics.R2,
    "r2": metrics.R2,
    "neg_mean_squared_error": metrics.SQUARED,
    "neg_root_mean_squared_error": metrics.ROOT_SQUARED,
    "neg_mean_absolute_error": metrics.ABSOLUTE,
}
_CLASSIFICATION = {
    "accuracy": metrics.ACCURACY,
    "balanced_accuracy": metrics.BALANCED,
    "f1": metrics.F1,
    "f1_macro": metrics.F1_MACRO,
    "roc_auc": metrics.ROC_AUC,
    "roc_auc_ovr": metrics.ROC_AUC_OVR,
    "average_precision": metrics.AVERAGE_PRECISION,
    "neg_log_loss": metrics.LOG_LOSS,
    "neg_brier_score": metrics.BRIER,
}
_OF_LABEL_ONE = (metrics.F1, metrics.AVERAGE_PRECISION)
_OF_RANKS = (metrics.ROC_AUC, metrics.ROC_AUC_OVR, metrics.AVERAGE_PRECISION)
_SMOOTH = (metrics.LOG_LOSS, metrics.BRIER, *_OF_RANKS)  # enough for the score test to guide


def cross_validated_objective(
    estimator: Any,
    matrix: ModelMatrix,
    y: Array | None,
    folds: Folds,
    scoring: Any,
    fit_params: dict[str, Any],
    n_jobs: int | None,
    threads: Threads,
    weights: Array | None = None,
) -> Objective:
    counted_y = y if weights is None or y is None else y[weights > 0]
    scoring = read_scoring(scoring, estimator, counted_y)
    impute = matrix.incomplete and needs_imputing(estimator)
    weighted_score = weights is not None and check_weighted(estimator, scoring.scorer)

    def refit(reason: str, **options: bool) -> Refit:
        cv = CrossValidation(
            estimator,
            y,
            folds,
            scoring.scorer,
            fit_params,
            weights,
            weighted_score,
            impute,
            **options,
        )
        return Refit(cv, matrix, scoring.resolution, n_jobs, reason)

    model, classify = recognise(estimator), is_classifier(estimator)
    known = _CLASSIFICATION if classify else _REGRESSION
    metric = None if callable(scoring.name) else known.get(scoring.name)
    if isinstance(model, str):
        return refit(model)
    if metric is None:
        return refit(f"scoring={scoring.name!r} has no fast path")
    if y is None or y.ndim != 1:
        return refit("y is not one column")
    if fit_params:
        return refit(f"fit was given {', '.join(fit_params)}")
    if matrix.table is not None:
        return refit("the pipeline gets columns that are not numbers")
    if metric == metrics.R2 and min(len(test) for _, test in folds) < 2:
        raise refit("").undefined()
    try:
        problem = _problem(matrix, y, classify, folds, metric, threads, weights, model.class_weight)
        _check_folds(model, problem)
        problems = [problem]
        if model.steps or (matrix.incomplete and not is_bare(estimator)):
            problems = transform_folds(problem, model.steps, weights is not None)
    except (*FIT_FAILURES, TypeError) as error:  # if it is the user's mistake, a refit reports it
        return refit(str(error).partition("\n")[0])
    fallback = refit(
        "ties, gaps, collinear columns or very many rows leave these fits to scikit-learn",
        dense=model.standardises,
        scale_free=model.name == LEAST_SQUARES.name and not model.steps,
    )
    guided = model.name == "logistic" and metric in _SMOOTH
    score_test = ScoreTest(replace(problem, matrix=problems[0].matrix), model) if guided else None
    parts = [Part(part, _updates(model, part)) for part in problems]
    return Batched(model, parts, fallback, score_test)


def information_objective(
    criterion: str,
    estimator: Any,
    matrix: ModelMatrix,
    y: Array | None,
    fixed: Subset,
    threads: Threads,
    weights: Array | None = None,
) -> Objective:
    model = unwrap(estimator)
    plain = type(model) in (LinearRegression, LogisticRegression) and model.fit_intercept
    plain = plain and not getattr(model, "positive", 0) and not getattr(model, "class_weight", 0)
    if not plain or y is None or y.ndim != 1:
        raise ValueError(
            f"criterion={criterion!r} needs one outcome and a LinearRegression or "
            "LogisticRegression with an intercept and no constraints or class weights, not "
            f"{model!r}. Use criterion='cv'."
        )
    classify = is_classifier(model)
    rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    metric = metrics.LOG_LOSS if classify else metrics.SQUARED
    problem = _problem(matrix, y, classify, [(rows, rows)], metric, threads, weights)
    if np.ptp(problem.y[rows]) == 0:
        raise ValueError("y is constant, so AIC and BIC are undefined.")
    return InformationCriterion(criterion, problem, _updates(LEAST_SQUARES, problem), fixed)


def _problem(
    matrix: ModelMatrix,
    y: Array,
    classify: bool,
    folds: Folds,
    metric: int,
    threads: Threads,
    weights: Array | None,
    class_weight: Any = None,
) -> Problem:
    weights = np.ones(len(y)) if weights is None else weights
    if not classify:
        values = y.astype(np.float64)
        values -= np.average(values, weights=weights)
        return Problem(matrix, values, 0, folds, metric, threads, weights, np.ones((len(folds), 0)))
    classes = np.unique(y[weights > 0])
    codes = np.where(weights > 0, classes.searchsorted(y), 0)
    if metric in _OF_LABEL_ONE and classes.tolist()[1:] != [1]:
        raise ValueError("the score needs two classes, of which the greater is 1")
    class_weights = np.ones((len(folds), len(classes)))
    if class_weight == "balanced":
        totals = np.array([np.bincount(codes[t], weights[t], len(classes)) for t, _ in folds])
        np.divide(totals.mean(axis=1, keepdims=True), totals, out=class_weights, where=totals > 0)
    elif class_weight is not None:
        class_weights *= [class_weight.get(label, 1) for label in classes.tolist()]
        if class_weight.keys() - {*classes.tolist()} or not (class_weights > 0).all():
            raise ValueError("class_weight has an unknown class, or a weight that is not positive")
    codes = codes.astype(np.float64)
    return Problem(matrix, codes, len(classes), folds, metric, threads, weights, class_weights)


def _check_folds(model: Model, problem: Problem) -> None:
    """Folds on which scikit-learn has special cases, or errors to raise, are left to it."""
    y, classes, metric = problem.y, problem.classes, problem.metric
    if not classes:
        if metric == metrics.R2 and any(np.ptp(y[test]) == 0 for _, test in problem.folds):
            raise ValueError("y is constant in a fold")
        return
    codes = y.astype(np.intp)
    train_counts, test_counts = np.array(
        [[np.bincount(codes[rows], minlength=classes) for rows in fold] for fold in problem.folds]
    ).swapaxes(0, 1)
    tests_all = metric in (metrics.LOG_LOSS, *_OF_RANKS)
    if classes < 2 or not train_counts.all() or (tests_all and not test_counts.all()):
        raise ValueError("a fold lacks a class")
    if train_counts.sum(axis=1).min() < max(classes + 1, model.min_rows):
        raise ValueError("a fold has too few rows")
    if metric == metrics.ROC_AUC and classes > 2:
        raise ValueError("roc_auc needs two classes")


def _updates(model: Model, problem: Problem) -> Updates:
    if problem.classes or problem.matrix.incomplete:
        return Updates()
    penalty_varies = model.scaled and model.parameter  # with each fold's scaler
    if not (penalty_varies or model.steps) and leaves_one_out(problem):
        return Updates(add=Press(problem, model.parameter))
    if problem.metric != metrics.ABSOLUTE and len(problem.folds) <= MAX_FOLDS:
        return Updates(Sweep(problem, model), Downdate(problem, model))
    return Updates()
