"""The saliency of LeCun, Denker and Solla (1990), for a model's inputs.

Shrink a term's columns towards their centres by a share t. The saliency is half the loss's second
derivative by t, which at a minimum is what dropping the term costs, to second order. For one weight
that is their h w² / 2. The derivatives are carried forward through the layers, so they are exact.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit, softmax
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils.class_weight import compute_sample_weight

from .._kernels.jit import Array

_CELLS = 2**17  # of terms by rows by units at a time, which stay in the second-level cache
_SQUARED_LOSS = (
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.ElasticNet,  # the lassos derive from this and from Lars
    linear_model.ElasticNetCV,
    linear_model.LassoCV,
    linear_model.Lars,
    linear_model.BayesianRidge,
    linear_model.ARDRegression,
)
_STOCHASTIC = linear_model.SGDRegressor, linear_model.SGDClassifier
_PERCEPTRONS = MLPClassifier, MLPRegressor


class _Activation(NamedTuple):
    value: Callable[[Array], Array]
    slope: Callable[[Array], Any]  # the first derivative, from the value
    bend: Callable[[Array], Any]  # the second


_ACTIVATIONS = {
    "identity": _Activation(lambda z: z, lambda a: 1.0, lambda a: 0.0),
    "relu": _Activation(lambda z: np.maximum(z, 0), lambda a: 1.0 * (a > 0), lambda a: 0.0),
    "tanh": _Activation(np.tanh, lambda a: 1 - a * a, lambda a: -2 * a * (1 - a * a)),
    "logistic": _Activation(expit, lambda a: a * (1 - a), lambda a: a * (1 - a) * (1 - 2 * a)),
    "exp": _Activation(np.exp, lambda a: a, lambda a: a),
}


def require_known_loss(model: Any) -> None:
    known = isinstance(model, (*_SQUARED_LOSS, *_PERCEPTRONS, linear_model.LogisticRegression))
    if isinstance(model, _STOCHASTIC):
        known = model.loss in ("squared_error", "log_loss")
    if not known:
        raise ValueError(
            "Saliencies need a linear model with squared or logistic loss, an MLPRegressor or an "
            f"MLPClassifier, bare or behind a scaler, not {model!r}. Use SequentialSelector("
            "direction='backward'), which takes any estimator."
        )


class _Network(NamedTuple):
    """A linear model is one with no hidden layer. The loss is the one that goes with the output:
    half the squared error, the cross-entropy, or half of Poisson's deviance.
    """

    weights: list[Array]
    biases: list[Array]
    hidden: str
    output: str


def _read_network(model: Any) -> _Network:
    if isinstance(model, _PERCEPTRONS):
        return _Network(model.coefs_, model.intercepts_, model.activation, model.out_activation_)
    weights = np.atleast_2d(model.coef_).T
    output = "logistic" if getattr(model, "loss", None) == "log_loss" else "identity"
    if isinstance(model, linear_model.LogisticRegression):
        against_rest = weights.shape[1] == 1 or model.solver == "liblinear"
        output = "logistic" if against_rest else "softmax"
    return _Network([weights], [model.intercept_], "identity", output)


def _targets(model: Any, y: Array, outputs: int) -> Array:
    if is_classifier(model) and y.ndim == 1:
        return np.asarray(y[:, None] == model.classes_[-outputs:])
    return y.reshape(len(y), -1)


class Terms(NamedTuple):
    columns: Array  # of X, term by term
    sizes: Array
    centres: Array  # of X's columns


def saliencies(model: Any, X: Any, y: Array, terms: Terms, sample_weight: Array | None) -> Array:
    """Of each term, for a fitted model's mean loss."""
    network = _read_network(model)
    hidden, layers = _ACTIVATIONS[network.hidden], []
    logits = X @ network.weights[0] + network.biases[0]
    for weights, biases in zip(network.weights[1:], network.biases[1:], strict=True):
        units = hidden.value(logits)
        layers.append((hidden.slope(units), hidden.bend(units), weights))
        logits = units @ weights + biases
    if network.output == "softmax":
        predictions = variances = softmax(logits, axis=1)
    else:
        predictions = _ACTIVATIONS[network.output].value(logits)
        variances = _ACTIVATIONS[network.output].slope(predictions)
    # The loss's gradient by each hidden unit, times that unit's bend, is its own curvature.
    gradient, curvatures = predictions - _targets(model, y, logits.shape[1]), list[Array]()
    for slope, bend, weights in reversed(layers):
        gradient = gradient @ weights.T
        curvatures.insert(0, gradient * bend)
        gradient = gradient * slope

    def second_derivatives(change: Array) -> Array:
        """Shaped (terms, rows), from the first layer's change, shaped (terms, rows, units)."""
        total = np.zeros(change.shape[:2])
        for (slope, _, weights), curvature in zip(layers, curvatures, strict=True):
            total += np.vecdot(curvature * change, change)
            change = (slope * change) @ weights
        if network.output == "softmax":
            change = change - np.vecdot(predictions, change)[..., None]
        return np.asarray(total + (variances * change * change).sum(axis=2))

    row_weights = np.ones(len(y)) if sample_weight is None else sample_weight
    if class_weight := getattr(model, "class_weight", None):
        row_weights = row_weights * compute_sample_weight(class_weight, y)
    changes = _first_changes(X, terms, network)
    totals = np.concatenate([second_derivatives(change) @ row_weights for change in changes])
    return np.asarray(totals / row_weights.sum() / 2)


def _first_changes(X: Any, terms: Terms, network: _Network) -> Iterator[Array]:
    """What each term adds to the first layer's sums, for a batch of terms at a time."""
    starts, widest = np.append(0, terms.sizes.cumsum()), max(w.shape[1] for w in network.weights)
    batch = max(_CELLS // (X.shape[0] * widest), 1)
    for first in range(0, len(terms.sizes), batch):
        bounds = starts[first : first + batch + 1]
        columns = terms.columns[bounds[0] : bounds[-1]]
        values = X[:, columns].toarray() if issparse(X) else X[:, columns]
        values = values - terms.centres[columns]
        weights, cuts = network.weights[0][columns], bounds[1:-1] - bounds[0]
        if len(columns) == len(bounds) - 1:
            yield values.T[:, :, None] * weights[:, None]
        else:
            yield np.array([*map(np.matmul, np.hsplit(values, cuts), np.vsplit(weights, cuts))])
