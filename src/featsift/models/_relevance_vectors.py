"""Tipping's relevance vector machines."""

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from .._data.capacity import check_memory
from .._kernels.jit import Array
from .._selectors.base import check_count
from ._checks import check_number, read_numbers, read_training
from ._detours import detour_by_low_noise, detour_by_shortlist
from ._marginal_likelihood import Ascent, size_penalties
from ._posterior import Basis, Bernoulli, Gaussian, Likelihood

_KERNEL_COPIES = 3  # the matrix, and its `Basis` with the squares


class _RelevanceVectors(BaseEstimator):
    # By this, `SelectFromModel` knows a model whose zeros mark the columns to drop. Otherwise it
    # cuts at the mean weight, and so keeps every column of a model that has kept none.
    penalty = "l1"

    def __init__(
        self,
        kernel: str | Callable[[Any, Any], Any] | None = None,
        *,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        size_penalty: float | str = "auto",
        tol: float = 1e-3,
        max_iter: int = 10_000,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.size_penalty = size_penalty
        self.tol = tol
        self.max_iter = max_iter

    def _check_parameters(self) -> None:
        names = [None, "precomputed", *kernel_metrics()]
        if not callable(self.kernel) and self.kernel not in names:
            raise ValueError(f"kernel must be a function or one of {names}, not {self.kernel!r}.")
        if self.gamma != "scale":
            check_number(self.gamma, "gamma", "'scale' or a positive number", math.ulp(0))
        if self.size_penalty != "auto":
            check_number(self.size_penalty, "size_penalty", "'auto' or a number of at least 0", 0)
        check_number(self.tol, "tol", "a positive number", math.ulp(0))
        check_count(self.max_iter, "max_iter")

    def _basis(self, X: Any) -> Basis:
        self._check_parameters()
        rows = X.shape[0]
        if self.kernel is None:
            return Basis(X)
        if self.kernel == "precomputed" and X.shape[1] != rows:
            raise ValueError(f"A precomputed kernel must be square, but X's shape is {X.shape}.")
        check_memory(
            8 * (_KERNEL_COPIES - (self.kernel == "precomputed")) * rows**2,
            f"A kernel of {rows:,} rows",
            "Fit a sample of the rows, or use kernel=None after scikit-learn's Nystroem.",
        )
        if self.kernel == "precomputed":
            return Basis(X)
        self._gamma = self.gamma
        if self.gamma == "scale":
            variance = X.multiply(X).mean() - X.mean() ** 2 if issparse(X) else X.var()
            self._gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
        return Basis(self._kernel(X, X))

    def _kernel(self, X: Any, vectors: Any) -> Any:
        shape = X.shape[0], vectors.shape[0]
        if not shape[1]:
            return np.empty(shape)
        if callable(self.kernel):
            values = self.kernel(X, vectors)
        else:
            options = {"gamma": self._gamma, "degree": self.degree, "coef0": self.coef0}
            values = pairwise_kernels(X, vectors, self.kernel, filter_params=True, **options)
        if np.shape(values) != shape:
            raise ValueError(
                f"kernel(A, B) must give a matrix of A's rows by B's, {shape}, but its shape is "
                f"{np.shape(values)}."
            )
        return check_array(values, accept_sparse="csr", dtype=np.float64, input_name="the kernel")

    def _climb(self, likelihood: Likelihood) -> Ascent:
        weight = self.kernel is None if self.size_penalty == "auto" else self.size_penalty
        penalties = float(weight) * size_penalties(*likelihood.basis.values.shape)
        ascent = Ascent(likelihood, penalties, self.tol, self.max_iter)
        ascent.climb()
        if isinstance(likelihood, Gaussian):
            detour = detour_by_shortlist if self.kernel is None else detour_by_low_noise
            detour(ascent, likelihood)
        if not ascent.converged:
            message = f"The marginal likelihood still rose after {self.max_iter} moves."
            warnings.warn(f"{message} Raise max_iter or tol.", ConvergenceWarning, stacklevel=3)
        return ascent

    def _record(self, X: Any, basis: Basis, ascents: list[Ascent]) -> tuple[Array, Array]:
        """Note what was kept. Gives the weights on that, and the intercept, of each ascent."""
        posteriors = [ascent.posterior for ascent in ascents]
        kept = np.unique(np.concatenate([posterior.prior.columns for posterior in posteriors]))
        self.relevance_, self.n_iter_ = kept, max(len(ascent.scores) for ascent in ascents)
        if self.kernel not in (None, "precomputed"):
            self.relevance_vectors_ = X[kept]
        weights = np.zeros((len(ascents), len(kept)))
        for row, posterior in zip(weights, posteriors, strict=True):
            row[kept.searchsorted(posterior.prior.columns)] = posterior.mean[1:]
        weights /= basis.scales[kept]
        return weights, [p.mean[0] for p in posteriors] - weights @ basis.centres[kept]

    def _design(self, X: Any) -> Array:
        """The values that the weights multiply."""
        check_is_fitted(self, "relevance_")
        X = read_numbers(self, X, reset=False)
        if self.kernel in (None, "precomputed"):
            values = X[:, self.relevance_]
        else:
            values = self._kernel(X, self.relevance_vectors_)
        return np.asarray(values.toarray() if issparse(values) else values)

    @property
    def coef_(self) -> Array:
        """Each column's weight, which is zero unless it was kept."""
        if self.kernel is not None:
            raise AttributeError("coef_ needs kernel=None. With a kernel, see weights_.")
        check_is_fitted(self, "relevance_")
        coef = np.zeros((*self.weights_.shape[:-1], self.n_features_in_))
        coef[..., self.relevance_] = self.weights_
        return coef

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


class RelevanceVectorRegressor(RegressorMixin, _RelevanceVectors):
    """Sparse Bayesian regression, by Tipping and Faul's (2003) fast marginal likelihood.

    Without a kernel it keeps few columns, whatever their units. With one it keeps few rows.

    Parameters
    ----------
    kernel : str or callable, optional
        "precomputed", a name that scikit-learn's `pairwise_kernels` knows, such as "rbf", or a
        function of two matrices. It need not be positive definite.
    gamma, degree, coef0
        The kernel's parameters, as in `SVR`.
    size_penalty : float or "auto"
        The weight of a prior against keeping many columns or rows, which allows for how many there
        were to choose from. "auto" is 1, or 0 with a kernel. 0 is Tipping and Faul's own rule,
        which on wide data keeps nearly as many columns as there are rows.
    tol : float
        The fit ends when no move would add this much to the log marginal likelihood.
    max_iter : int
        The most moves. Each adds, drops or reweighs one column or row.

    Attributes
    ----------
    relevance_ : ndarray
        The indices of the columns that were kept, or with a kernel of the rows, ascending.
    weights_ : ndarray
        Their posterior means.
    coef_ : ndarray of shape (columns,)
        Without a kernel: the same, with zero for the other columns.
    relevance_vectors_ : ndarray or sparse matrix
        With a kernel that is not precomputed: the rows that were kept.
    intercept_ : float
    noise_variance_ : float
    scores_ : ndarray
        The log marginal likelihood at the start and after each move. It never falls.
    n_iter_ : int
        Its length.

    Examples
    --------
    >>> import numpy as np
    >>> from featsift.models import RelevanceVectorRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 2000))
    >>> y = 2 * X[:, 5] - X[:, 1500] + rng.normal(size=100) / 2
    >>> model = RelevanceVectorRegressor().fit(X, y)
    >>> model.relevance_, model.weights_.round(1)
    (array([   5, 1500]), array([ 2. , -0.9]))
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the columns or rows, their weights and the noise's variance."""
        X, y = read_training(self, X, y)
        basis, y = self._basis(X), y.astype(np.float64)
        centre, unit = y.mean(), y.std() or 1.0
        ascent = self._climb(Gaussian(basis, (y - centre) / unit))
        weights, intercepts = self._record(X, basis, [ascent])
        self.weights_, self.intercept_ = unit * weights[0], float(unit * intercepts[0] + centre)
        posterior = ascent.posterior
        self.noise_variance_ = float(unit**2 / posterior.row_precisions)
        self.scores_ = np.array(ascent.scores) - (len(y) - 1) * math.log(unit)
        self._centres = basis.centres[self.relevance_]
        root = posterior.root[:, np.append(0, posterior.prior.columns.argsort() + 1)]
        self._root = unit * root / np.append(1, basis.scales[self.relevance_])
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictive mean. `return_std` adds the deviation of a new y, its noise included."""
        design = self._design(X)
        mean = design @ self.weights_ + self.intercept_
        if not return_std:
            return np.asarray(mean)
        whitened = (design - self._centres) @ self._root[:, 1:].T + self._root[:, 0]
        return mean, np.sqrt(self.noise_variance_ + (whitened**2).sum(axis=1))


class RelevanceVectorClassifier(ClassifierMixin, _RelevanceVectors):
    """Sparse Bayesian logistic regression, by Tipping and Faul's (2003) fast marginal likelihood.

    Three or more classes get a model each, against the rest.

    Parameters
    ----------
    kernel, gamma, degree, coef0, size_penalty, tol, max_iter
        As in `RelevanceVectorRegressor`.

    Attributes
    ----------
    relevance_ : ndarray
        The indices of the columns that any model kept, or with a kernel of the rows, ascending.
    weights_ : ndarray of shape (models, kept)
        Their posterior modes.
    coef_ : ndarray of shape (models, columns)
        Without a kernel: the same, with zero for the other columns.
    intercept_ : ndarray of shape (models,)
    scores_ : ndarray
        Laplace's approximation to the log marginal likelihood, summed over the models, at the start
        and after each move. It never falls.
    classes_, relevance_vectors_, n_iter_

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from featsift.models import RelevanceVectorClassifier
    >>> X, y = make_moons(200, noise=0.2, random_state=0)
    >>> model = RelevanceVectorClassifier("rbf").fit(X, y)
    >>> len(model.relevance_) < 10, model.score(X, y) > 0.95
    (True, True)
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the columns or rows, and their weights."""
        X, y = read_training(self, X, y)
        basis, self.classes_ = self._basis(X), np.unique(y)
        positives = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        ascents = [self._climb(Bernoulli(basis, 1.0 * (y == label))) for label in positives]
        self.weights_, self.intercept_ = self._record(X, basis, ascents)
        paths = [np.pad(a.scores, (0, self.n_iter_ - len(a.scores)), "edge") for a in ascents]
        self.scores_ = np.sum(paths, axis=0)
        return self

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second class, or of each of three or more against the rest."""
        logits = self._design(X) @ self.weights_.T + self.intercept_
        return np.asarray(logits[:, 0] if len(self.classes_) == 2 else logits)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability at the posterior mode, scaled so that they sum to one."""
        return np.asarray(softmax(log_expit(self._logits(X)), axis=1))

    def predict(self, X: Any) -> Array:
        """The most probable class."""
        best = self._logits(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _logits(self, X: Any) -> Array:
        logits = self.decision_function(X)
        return np.column_stack([-logits, logits]) if logits.ndim == 1 else logits
