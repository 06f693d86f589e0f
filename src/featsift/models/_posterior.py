"""The posterior and the marginal likelihood of a sparse Bayesian linear model.

Each weight has a normal prior with a precision of its own. The intercept's prior is flat.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, issparse
from scipy.special import expit

from .._kernels.jit import Array

MIN_NOISE = 1e-8  # of y's variance; an exact fit would have no greatest likelihood
_SETTLED = 1.0  # after an estimate of the noise that gains less, the next gains next to nothing
_NEWTON_STEPS = 50  # from the last mode, two or three are usual
_AT_MODE = 1e-12  # a squared step, in posterior deviations, that is not worth taking
_ROUNDING = 1e-9  # a step that loses no more of the log posterior has not overshot


class Basis:
    """The candidate columns, scaled and, if dense, centred. Neither changes the model."""

    def __init__(self, values: Any) -> None:
        if issparse(values):
            values = csc_array(values, copy=True)
            values.sum_duplicates()
            self.centres, sizes = np.zeros(values.shape[1]), abs(values).max(axis=0).toarray()
        else:
            self.centres = values.mean(axis=0)
            values = values - self.centres
            sizes = np.maximum(values.max(axis=0), -values.min(axis=0))
        self.scales = np.where(sizes > 0, sizes, 1).ravel()
        if issparse(values):
            values.data /= self.scales.repeat(np.diff(values.indptr))
        else:
            values /= self.scales
        self.values = values
        self.squares = values * values

    def design(self, columns: Array) -> Array:
        """A column of ones, and then these."""
        part = self.values[:, columns]
        return np.column_stack([np.ones(part.shape[0]), part.toarray() if issparse(part) else part])


class Prior(NamedTuple):
    columns: Array  # those in the model
    precisions: Array  # of their weights
    design: Array


class Posterior(NamedTuple):
    """Of the intercept and the weights, in that order."""

    prior: Prior
    mean: Array
    root: Array  # the covariance is root.T @ root
    row_precisions: Any  # one over the noise's variance; or p (1 - p) for each row
    gradient: Array  # of the log likelihood, by each row's prediction
    score: float  # the log marginal likelihood

    @property
    def variances(self) -> Array:
        """Of the weights."""
        return np.asarray((self.root[:, 1:] ** 2).sum(axis=0))


class Products(NamedTuple):
    """Of every candidate, with the rows weighted by their precisions."""

    with_design: Array
    squares: Array
    with_gradient: Array  # unweighted
    dispersion: Array | float = 1.0  # the factor by which that varies more than the model says


def _inverse_root(curvature: Array, prior: Prior) -> Array:
    hessian = curvature + np.diag(np.append(0.0, prior.precisions))
    return np.linalg.inv(np.linalg.cholesky(hessian))


def _log_prior(prior: Prior, mean: Array) -> float:
    return float(-(prior.precisions @ mean[1:] ** 2) / 2)


def _log_occam_factor(prior: Prior, mean: Array, root: Array) -> float:
    """The marginal likelihood over the likelihood at the posterior's mode."""
    volume = np.log(prior.precisions).sum() / 2 + np.log(root.diagonal()).sum()
    return float(volume + _log_prior(prior, mean) + math.log(2 * math.pi) / 2)


class Gaussian:
    """A y of variance one, with normal noise whose variance is estimated along the way."""

    def __init__(self, basis: Basis, y: Array) -> None:
        self.basis, self.y = basis, y
        self.held_precision: float | None = None  # of the noise, in place of an estimate
        self._squares, self._with_y = basis.squares.sum(axis=0), y @ basis.values
        self._with_column = {-1: basis.values.sum(axis=0)}  # -1 is the intercept

    def posterior(self, prior: Prior, last: Posterior | None) -> Posterior:
        gram = prior.design.T @ prior.design
        if self.held_precision:
            return self._given_noise(prior, gram, self.held_precision)
        found = self._given_noise(prior, gram, last.row_precisions if last else 1.0)
        while True:
            better = self._given_noise(prior, gram, 1 / self._noise(found))
            if not better.score > found.score + _SETTLED:
                return max(found, better, key=lambda posterior: posterior.score)
            found = better

    def _noise(self, posterior: Posterior) -> float:
        """MacKay's estimate: the residual squares over the degrees of freedom that are left."""
        used = len(posterior.mean) - posterior.prior.precisions @ posterior.variances
        residuals = posterior.gradient / posterior.row_precisions
        return float(max(residuals @ residuals / max(len(self.y) - used, MIN_NOISE), MIN_NOISE))

    def _given_noise(self, prior: Prior, gram: Array, precision: float) -> Posterior:
        root = _inverse_root(precision * gram, prior)
        mean = precision * (root @ (self.y @ prior.design)) @ root
        residuals = self.y - prior.design @ mean
        fit = len(self.y) * math.log(precision / 2 / math.pi) - precision * residuals @ residuals
        score = fit / 2 + _log_occam_factor(prior, mean, root)
        return Posterior(prior, mean, root, precision, precision * residuals, score)

    def products(self, posterior: Posterior) -> Products:
        prior, known, precision = posterior.prior, self._with_column, posterior.row_precisions
        self._with_column = {
            j: known[j] if j in known else column @ self.basis.values
            for j, column in zip([-1, *prior.columns.tolist()], prior.design.T, strict=True)
        }
        with_design = np.array(list(self._with_column.values()))
        with_residuals = self._with_y - posterior.mean @ with_design
        return Products(
            precision * with_design, precision * self._squares, precision * with_residuals
        )


class Bernoulli:
    """A y of zeros and ones under the logistic link, by Laplace's approximation."""

    def __init__(self, basis: Basis, y: Array) -> None:
        self.basis, self.y = basis, y

    def posterior(self, prior: Prior, last: Posterior | None) -> Posterior:
        design, precisions = prior.design, np.append(0.0, prior.precisions)
        mean = np.zeros(len(precisions))
        if last:
            weights = dict(zip(last.prior.columns.tolist(), last.mean[1:], strict=True))
            mean[:] = last.mean[0], *(weights.get(j, 0) for j in prior.columns.tolist())
        for _ in range(_NEWTON_STEPS):
            logits, height = design @ mean, self._log_joint(prior, mean)
            gradient, variances = self.y - expit(logits), expit(logits) * expit(-logits)
            root = _inverse_root(design.T @ (design * variances[:, None]), prior)
            whitened = root @ (gradient @ design - precisions * mean)
            if whitened @ whitened < _AT_MODE:
                score = height - _log_prior(prior, mean) + _log_occam_factor(prior, mean, root)
                return Posterior(prior, mean, root, variances, gradient, score)
            step = whitened @ root
            while self._log_joint(prior, mean + step) < height - _ROUNDING:
                step /= 2
            mean = mean + step
        raise np.linalg.LinAlgError("The posterior's mode was not found.")

    def _log_joint(self, prior: Prior, mean: Array) -> float:
        losses = np.logaddexp(0, (1 - 2 * self.y) * (prior.design @ mean))
        return float(_log_prior(prior, mean) - losses.sum())

    def products(self, posterior: Posterior) -> Products:
        variances, basis = posterior.row_precisions, self.basis
        with_design = (posterior.prior.design.T * variances) @ basis.values
        gradient = posterior.gradient
        squares, observed = np.array([variances, gradient**2]) @ basis.squares
        # A rare column whose few rows are all misjudged would promise a gain that it cannot bring.
        dispersion = np.maximum(observed / np.where(squares > 0, squares, 1), 1)
        return Products(with_design, squares, gradient @ basis.values, dispersion)


Likelihood = Gaussian | Bernoulli
