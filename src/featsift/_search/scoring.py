"""Settle which scorer judges a model."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin, is_classifier
from sklearn.metrics import check_scoring, log_loss
from sklearn.pipeline import Pipeline

from .._kernels.jit import Array


@dataclass(frozen=True, eq=False)
class ProbabilityScorer:
    """Minus the Brier score or the log loss. Unlike scikit-learn's, a fold may lack classes."""

    name: str
    classes: Array

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Array | None = None) -> float:
        predicted = model.predict_proba(X)
        probabilities = np.zeros((len(predicted), len(self.classes)), predicted.dtype)
        probabilities[:, self.classes.searchsorted(model.classes_)] = predicted
        if self.name == "neg_log_loss":
            return -float(
                log_loss(y, probabilities, sample_weight=sample_weight, labels=self.classes)
            )
        errors = (np.asarray(y).reshape(-1, 1) == self.classes).astype(float) - probabilities
        loss = np.average((errors**2).sum(axis=1), weights=sample_weight)
        return -float(loss) / (2 if len(self.classes) == 2 else 1)


class Scoring(NamedTuple):
    name: Any  # None for the estimator's own score; a callable stands for itself
    scorer: Any
    resolution: float  # the size of rounding error in a score near zero


def read_scoring(scoring: Any, estimator: Any, y: Array | None) -> Scoring:
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError("scoring must be one name or one callable; a search has one goal.")
    single = y is not None and y.ndim == 1 and is_classifier(estimator)
    by_probability = scoring in (None, "neg_brier_score", "neg_log_loss")
    if single and by_probability and hasattr(estimator, "predict_proba"):
        name = scoring or "neg_brier_score"
        scorer = ProbabilityScorer(name, np.unique(np.asarray(y)))
        return Scoring(name, scorer, _resolution(name, y))
    return Scoring(scoring, check_scoring(estimator, scoring), _resolution(scoring, y))


def metric_name(scoring: Any, estimator: Any) -> str:
    """What to call a `scoring` in print. None stands for the estimator's own score."""
    if isinstance(scoring, str):
        return scoring
    if made := re.match(r"make_scorer\((\w+)(, greater_is_better=False)?", repr(scoring)):
        return "neg_" * bool(made[2]) + made[1]
    if scoring is not None:
        return str(getattr(scoring, "__name__", type(scoring).__name__))
    if isinstance(estimator, Pipeline):
        return metric_name(None, estimator[-1])
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):  # a search of parameters
        return metric_name(getattr(estimator, "scoring", None), estimator.estimator)
    if is_classifier(estimator):
        return "accuracy"
    by_r2 = getattr(type(estimator), "score", None) is RegressorMixin.score
    return "r2" if by_r2 else f"{type(estimator).__name__}.score"


def _resolution(scoring: Any, y: Array | None) -> float:
    powers = {
        "neg_mean_squared_error": 2,
        "neg_root_mean_squared_error": 1,
        "neg_mean_absolute_error": 1,
    }
    if y is not None and y.dtype.kind in "fiu" and isinstance(scoring, str) and scoring in powers:
        return float(1e-11 * y.std()) ** powers[scoring]
    return 1e-14 if scoring in (None, "r2", "neg_brier_score") else 0.0
