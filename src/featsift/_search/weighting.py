"""Give the weights of rows to an estimator and to a scorer."""

import inspect
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context, get_config
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from .._kernels.jit import Array
from .._warnings import warn_caller


class MeanImputer(SimpleImputer):
    """Fills each gap with its column's weighted mean, or with zero if the column is empty."""

    def __init__(self) -> None:
        super().__init__(keep_empty_features=True)

    def fit(self, X: Any, y: Any = None, sample_weight: Array | None = None) -> Self:
        super().fit(X)
        if sample_weight is not None:
            values = X.toarray() if issparse(X) else np.asarray(X, np.float64)
            totals, seen = sample_weight @ np.nan_to_num(values), sample_weight @ (values == values)
            np.divide(totals, seen, out=self.statistics_, where=seen > 0)
        return self


def takes_weights(function: Any) -> bool:
    """Whether it names `sample_weight`, or passes on whatever it gets, as a meta-estimator does."""
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)


def _weight_keys(estimator: Any) -> list[str]:
    """The arguments of `fit` that carry weights to every step that takes them."""
    if not isinstance(estimator, Pipeline):
        named = "sample_weight" in inspect.signature(estimator.fit).parameters
        has_model = hasattr(estimator, "predict") or isinstance(estimator, SelectFromModel)
        passed_on = has_model and takes_weights(estimator.fit) and not isinstance(estimator, RFECV)
        return ["sample_weight"] * (named or passed_on)
    steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
    return [f"{name}__{key}" for name, step in steps for key in _weight_keys(step)]


def weight_params(estimator: Any, weights: Array | None) -> dict[str, Array]:
    """For `fit`, with metadata routing off."""
    return {} if weights is None else dict.fromkeys(_weight_keys(estimator), weights)


def scores_weights(scorer: Any) -> bool:
    return takes_weights(getattr(scorer, "_score_func", scorer))


def check_weighted(estimator: Any, scorer: Any) -> bool:
    """Refuse a model that cannot be weighted, and say whether the scorer can."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    if not _weight_keys(estimator):
        raise ValueError(
            f"{type(estimator).__name__} takes no sample_weight. Choose a model that does, or "
            "leave the weights out."
        )
    if not (weighted := scores_weights(scorer)):
        warn_caller(f"The scorer {scorer!r} takes no sample_weight, so it counts every row once.")
    return weighted


def fit_weighted(estimator: Any, X: Any, y: Any, weights: Array | None, **params: Any) -> Any:
    """Weights reach every step that takes them. Beside other routed `params`, they are routed."""
    if weights is None:
        return estimator.fit(X, y, **params)
    if params and get_config()["enable_metadata_routing"]:
        return estimator.fit(X, y, sample_weight=weights, **params)
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **weight_params(estimator, weights), **params)


def score_weighted(scorer: Any, model: Any, X: Any, y: Any, weights: Array | None) -> float:
    if weights is None:
        return float(scorer(model, X, y))
    with config_context(enable_metadata_routing=False):
        return float(scorer(model, X, y, sample_weight=weights))


def weights_of(weights: Array | None, rows: Array) -> Array | None:
    return None if weights is None else np.asarray(weights[rows])
