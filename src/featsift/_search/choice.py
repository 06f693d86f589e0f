"""Pick the fastest objective that gives the refit's answer."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from .._kernels.jit import Array
from .._kernels.models import metrics
from .._threads import Threads
from .batched import Batched, Batches, Shortcut
from .estimator import needs_imputing, unwrap
from .folds import Folds
from .information import Information
from .leave_one_out import LeaveOneOut, leaves_one_out
from .model_matrix import ModelMatrix
from .models import LEAST_SQUARES, Model, recognise
from .objective import Objective
from .refit import Refit, Trial
from .scoring import read_scoring, resolution
from .sweep import MOST_FOLDS, Sweep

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


def cross_validation(
    estimator: Any,
    matrix: ModelMatrix,
    y: Array | None,
    folds: Folds,
    scoring: Any,
    fit_params: dict[str, Any],
    n_jobs: int | None,
    threads: Threads,
) -> tuple[Objective, Refit]:
    """The objective, and the refit that it is or falls back on."""
    name, scorer = read_scoring(scoring, estimator, y)
    impute = matrix.incomplete and needs_imputing(estimator)
    refit = Refit(Trial(estimator, y, folds, scorer, fit_params, impute), matrix, n_jobs)
    objective: Objective = refit
    model, classify = recognise(estimator), is_classifier(estimator)
    known = _CLASSIFICATION if classify else _REGRESSION
    metric = None if callable(name) else known.get(name)
    if model and metric is not None and y is not None and y.ndim == 1 and not fit_params:
        batches = Batches(matrix, *_coded(y, classify), folds, metric, threads)
        if metric == metrics.R2 and min(len(test) for _, test in folds) < 2:
            refit.require(None)
        if _suits(model, batches):
            refit.trial = replace(
                refit.trial, dense=True, scale_free=model.name == LEAST_SQUARES.name
            )
            objective = Batched(model, batches, _shortcut(model, batches), refit)
    objective.resolution = resolution(name, y)
    return objective, refit


def information(
    criterion: str, estimator: Any, matrix: ModelMatrix, y: Array | None, threads: Threads
) -> Objective:
    model = unwrap(estimator)[0]
    plain = type(model) in (LinearRegression, LogisticRegression) and model.fit_intercept
    plain = plain and not getattr(model, "positive", 0) and not getattr(model, "class_weight", 0)
    if not plain or y is None or y.ndim != 1:
        raise ValueError(
            f"criterion={criterion!r} needs one outcome and a LinearRegression or "
            "LogisticRegression with an intercept and no constraints or weights, not "
            f"{model!r}. Use criterion='cv'."
        )
    values, classes = _coded(y, is_classifier(model))
    if np.ptp(values) == 0:
        raise ValueError("y is constant, so AIC and BIC are undefined.")
    metric, rows = metrics.LOG_LOSS if classes else metrics.SQUARED, np.arange(len(y))
    batches = Batches(matrix, values, classes, [(rows, rows)], metric, threads)
    return Information(criterion, batches, _shortcut(LEAST_SQUARES, batches))


def _coded(y: Array, classify: bool) -> tuple[Array, int]:
    if not classify:
        values = y.astype(np.float64)
        return values - values.mean(), 0
    classes, codes = np.unique(y, return_inverse=True)
    return codes.astype(np.float64), len(classes)


def _suits(model: Model, batches: Batches) -> bool:
    """Folds on which scikit-learn has special cases, or errors to raise, are left to it."""
    y, classes, metric = batches.y, batches.classes, batches.metric
    if not classes:
        return metric != metrics.R2 or all(np.ptp(y[test]) > 0 for _, test in batches.folds)
    codes = y.astype(np.intp)
    counts = np.array(
        [[np.bincount(codes[s], minlength=classes) for s in f] for f in batches.folds]
    )
    least = max(classes + 1, model.least_rows)
    return bool(
        classes > 1
        and counts[:, 0].all()
        and counts[:, 0].sum(axis=1).min() >= least
        and (metric not in (metrics.ROC_AUC, metrics.LOG_LOSS) or counts[:, 1].all())
        and (metric != metrics.ROC_AUC or classes == 2)
    )


def _shortcut(model: Model, batches: Batches) -> Shortcut | None:
    if batches.classes or batches.matrix.incomplete:
        return None
    if not (model.scaled and model.setting) and leaves_one_out(batches.folds, len(batches.y)):
        return LeaveOneOut(batches, model.setting)
    if batches.metric != metrics.ABSOLUTE and len(batches.folds) <= MOST_FOLDS:
        return Sweep(batches, model)
    return None
