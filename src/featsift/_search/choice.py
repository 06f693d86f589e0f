"""Pick the fastest objective that gives the refit's answer."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from .._kernels.jit import Array
from .._kernels.models import metrics
from .._threads import Threads
from .batched import Batched, Update
from .estimator import needs_imputing, unwrap
from .folds import Folds
from .information_criteria import InformationCriterion
from .leave_one_out import Press, leaves_one_out
from .model_matrix import ModelMatrix
from .models import LEAST_SQUARES, Model, recognise
from .objective import Objective, Subset
from .problem import Problem
from .refit import CrossValidation, Refit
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
    "roc_auc": metrics.ROC_AUC,
    "neg_log_loss": metrics.LOG_LOSS,
    "neg_brier_score": metrics.BRIER,
}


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
    scoring = read_scoring(scoring, estimator, y)
    impute = matrix.incomplete and needs_imputing(estimator)

    weighted_score = weights is not None and check_weighted(estimator, scoring.scorer)

    def refit(**options: bool) -> Refit:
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
        return Refit(cv, matrix, scoring.resolution, n_jobs)

    model, classify = recognise(estimator), is_classifier(estimator)
    known = _CLASSIFICATION if classify else _REGRESSION
    metric = None if callable(scoring.name) else known.get(scoring.name)
    if (
        model is None
        or metric is None
        or y is None
        or y.ndim != 1
        or fit_params
        or weights is not None
    ):
        return refit()
    if metric == metrics.R2 and min(len(test) for _, test in folds) < 2:
        raise refit().undefined()
    problem = _problem(matrix, y, classify, folds, metric, threads)
    if not _kernel_suits(model, problem):
        return refit()
    fallback = refit(dense=True, scale_free=model.name == LEAST_SQUARES.name)
    return Batched(model, problem, _update(model, problem), fallback)


def information_objective(
    criterion: str,
    estimator: Any,
    matrix: ModelMatrix,
    y: Array | None,
    fixed: Subset,
    threads: Threads,
) -> Objective:
    model = unwrap(estimator).model
    plain = type(model) in (LinearRegression, LogisticRegression) and model.fit_intercept
    plain = plain and not getattr(model, "positive", 0) and not getattr(model, "class_weight", 0)
    if not plain or y is None or y.ndim != 1:
        raise ValueError(
            f"criterion={criterion!r} needs one outcome and a LinearRegression or "
            "LogisticRegression with an intercept and no constraints or weights, not "
            f"{model!r}. Use criterion='cv'."
        )
    classify, rows = is_classifier(model), np.arange(len(y))
    metric = metrics.LOG_LOSS if classify else metrics.SQUARED
    problem = _problem(matrix, y, classify, [(rows, rows)], metric, threads)
    if np.ptp(problem.y) == 0:
        raise ValueError("y is constant, so AIC and BIC are undefined.")
    return InformationCriterion(criterion, problem, _update(LEAST_SQUARES, problem), fixed)


def _problem(
    matrix: ModelMatrix, y: Array, classify: bool, folds: Folds, metric: int, threads: Threads
) -> Problem:
    if classify:
        classes, codes = np.unique(y, return_inverse=True)
        return Problem(matrix, codes.astype(np.float64), len(classes), folds, metric, threads)
    values = y.astype(np.float64)
    return Problem(matrix, values - values.mean(), 0, folds, metric, threads)


def _kernel_suits(model: Model, problem: Problem) -> bool:
    """Folds on which scikit-learn has special cases, or errors to raise, are left to it."""
    y, classes, metric = problem.y, problem.classes, problem.metric
    if not classes:
        return metric != metrics.R2 or all(np.ptp(y[test]) > 0 for _, test in problem.folds)
    codes = y.astype(np.intp)
    train_counts, test_counts = np.array(
        [[np.bincount(codes[rows], minlength=classes) for rows in fold] for fold in problem.folds]
    ).swapaxes(0, 1)
    return bool(
        classes > 1
        and train_counts.all()
        and train_counts.sum(axis=1).min() >= max(classes + 1, model.min_rows)
        and (metric not in (metrics.ROC_AUC, metrics.LOG_LOSS) or test_counts.all())
        and (metric != metrics.ROC_AUC or classes == 2)
    )


def _update(model: Model, problem: Problem) -> Update | None:
    if problem.classes or problem.matrix.incomplete:
        return None
    penalty_varies = model.scaled and model.parameter  # with each fold's scaler
    if not penalty_varies and leaves_one_out(problem.folds, len(problem.y)):
        return Press(problem, model.parameter)
    if problem.metric != metrics.ABSOLUTE and len(problem.folds) <= MAX_FOLDS:
        return Sweep(problem, model)
    return None
