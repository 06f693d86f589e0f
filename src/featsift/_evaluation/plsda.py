"""Partial least squares discriminant analysis."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.matrix import read_matrix
from .._data.missing_codes import refuse_undeclared_code
from .._kernels.jit import Array
from .._search.estimator import read_target
from .._selectors.base import check_count

_RIDGE = 1e-9  # of a component's squares; classes that separate leave none within them
_DEPENDENT = 1e-9  # of the greatest singular value; a smaller one is rounding error


class PLSDA(ClassifierMixin, BaseEstimator):
    """Partial least squares on class indicators, then a linear discriminant on its components.

    With two classes, rows are ordered as by the PLS regression's own prediction.

    Parameters
    ----------
    n_components : int
        At most this many; fewer if X's rank is less.
    scale : bool
        Whether to standardise the columns.

    Attributes
    ----------
    classes_, n_components_
    coef_, intercept_ : ndarray
        Each class's log probability, up to a constant, is ``X @ coef_.T + intercept_``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from featsift import PLSDA
    >>> X, y = load_wine(return_X_y=True)
    >>> PLSDA().fit(X, y).predict_proba(X[:1]).round(2)
    array([[1., 0., 0.]])
    """

    def __init__(self, n_components: int = 2, *, scale: bool = True) -> None:
        self.n_components = n_components
        self.scale = scale

    def fit(self, X: Any, y: Any) -> Self:
        check_count(self.n_components, "n_components")
        refuse_undeclared_code(matrix := read_matrix(X))
        read_target(y, matrix.rows, self)  # it names stray labels
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        centre, varies = X.mean(axis=0), np.ptp(X, axis=0) > 0
        scales = np.where(varies, X.std(axis=0) if self.scale else 1, np.inf)
        X, indicators = (X - centre) / scales, np.eye(len(self.classes_))[codes]
        self.n_components_, rotations = _rank(X, self.n_components), np.zeros((X.shape[1], 0))
        if self.n_components_:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "y residual is constant", category=UserWarning)
                pls = PLSRegression(self.n_components_, scale=False)
                response = indicators[:, 1] if len(self.classes_) == 2 else indicators
                rotations = pls.fit(X, response).x_rotations_
        scores = X @ rotations
        lengths = np.linalg.norm(scores, axis=0)
        rotations, scores = (
            part[:, lengths > 0] / lengths[lengths > 0] for part in (rotations, scores)
        )
        means = indicators.T @ scores / indicators.sum(axis=0)[:, None]
        residuals = scores - means[codes]
        within = residuals.T @ residuals + _RIDGE * np.eye(scores.shape[1])
        slopes = np.linalg.solve(within / max(len(X) - len(means), 1), means.T).T
        self.coef_ = slopes @ rotations.T / scales
        self.intercept_ = (
            np.log(indicators.mean(axis=0)) - (slopes * means).sum(axis=1) / 2 - self.coef_ @ centre
        )
        return self

    def _logits(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_)

    def decision_function(self, X: Any) -> Array:
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(softmax(self._logits(X), axis=1))

    def predict(self, X: Any) -> Array:
        best = self._logits(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


def _rank(X: Array, enough: int) -> int:
    """The rank, if it is less than enough. A few columns usually settle that."""
    rank = np.linalg.matrix_rank(X[:, : 2 * enough], rtol=_DEPENDENT)
    return int(min(rank if rank >= enough else np.linalg.matrix_rank(X, rtol=_DEPENDENT), enough))
