"""Least angle, lasso and forward stagewise paths (Efron, Hastie, Johnstone and Tibshirani 2004).

At each knot some columns are tied for the greatest correlation with the residual. The direction
is the least-squares fit of the residual on those, with signs held to the correlations': for none
of them (lar), for those whose coefficient is zero (lasso), or for all (stagewise). Solving that
small problem in full, by Lawson and Hanson's method, is what makes ties and copies come out right.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, qr_delete, solve_triangular
from sklearn.exceptions import ConvergenceWarning

from .._kernels.jit import Array
from .standardised import Standardised
from .weighting import weights_of

_TIE = 1e-12  # of the first correlation
_FLAT = 1e-9  # a correlation that gains on the greatest more slowly than this keeps pace with it
_DEPENDENT = 1e-12  # the share of a column's variance that the active columns must leave
_KNOTS_PER_COLUMN = 100  # far beyond any real path; it only ends one that rounding has trapped


class Knot(NamedTuple):
    penalty: float  # the greatest product of a standardised column with the residual
    columns: Array  # those with a coefficient
    coefficients: Array  # on the standardised scale


class _ActiveSet:
    """The columns whose coefficients change, and the Cholesky factor of their Gram matrix."""

    def __init__(self, X: Standardised) -> None:
        self.X, self.columns, self.upper = X, np.empty(0, np.intp), np.empty((0, 0))
        self.signs, self.direction = np.empty(0), np.empty(0)

    def add(self, j: int, sign: float) -> bool:
        """False if the column depends on the others."""
        row = self.X.products(self.X.combine(np.array([j]), np.ones(1)), self.columns)
        if len(row):
            row = solve_triangular(self.upper, row, trans="T", check_finite=False)
        if (unexplained := 1 - row @ row) < _DEPENDENT:
            return False
        self.upper = np.pad(self.upper, (0, 1))
        self.upper[:, -1] = np.append(row, np.sqrt(unexplained))
        self.columns, self.signs = np.append(self.columns, j), np.append(self.signs, sign)
        self.direction = np.append(self.direction, 0)
        return True

    def remove(self, place: int) -> None:
        if len(self.upper) == 1:
            self.upper = np.empty((0, 0))
        else:
            self.upper = qr_delete(np.eye(len(self.upper)), self.upper, place, which="col")[1][:-1]
        self.columns, self.signs = np.delete(self.columns, place), np.delete(self.signs, place)
        self.direction = np.delete(self.direction, place)

    def solve(self, constrained: Array) -> None:
        """Head for the equiangular direction, shedding `constrained` columns that change sign."""
        while len(self.columns):
            equiangular = cho_solve((self.upper, False), self.signs, check_finite=False)
            flipped = np.flatnonzero(constrained[self.columns] & (equiangular * self.signs < 0))
            if not len(flipped):
                self.direction = equiangular
                return
            fractions = self.direction[flipped] / (self.direction[flipped] - equiangular[flipped])
            self.direction = self.direction + fractions.min() * (equiangular - self.direction)
            self.remove(flipped[fractions.argmin()])

    def fit(self) -> Array:
        return self.X.combine(self.columns, self.direction)


def follow_path(X: Standardised, y: Array, method: str) -> Iterator[Knot]:
    """The knots from no column to least squares. `y` is centred on the training rows."""
    correlations, eligible = X.products(y), X.usable.copy()
    penalty, active = float(abs(correlations).max()), _ActiveSet(X)
    coefficients = np.zeros(len(eligible))
    tie = _TIE * max(penalty, float(np.linalg.norm(y * np.sqrt(X.counts))))
    for _ in range(_KNOTS_PER_COLUMN * min(len(X.rows), len(eligible)) + 1):
        used = np.flatnonzero(coefficients)
        yield Knot(penalty if penalty > tie else 0.0, used, coefficients[used])
        if penalty <= tie:
            return
        constrained = (coefficients == 0) & (method == "lasso") | (method == "stagewise")
        tied = np.flatnonzero(eligible & (abs(correlations) >= penalty - tie))
        _admit_ties(active, tied, np.sign(correlations[tied]), constrained, eligible)
        slopes = X.products(active.fit())
        inactive = eligible.copy()
        inactive[active.columns] = False
        step = _next_tie(correlations[inactive], slopes[inactive], penalty, tie)
        current, crossings = coefficients[active.columns], np.full(len(active.columns), np.inf)
        if method == "lasso":
            shrinking = current * active.direction < 0
            np.divide(-current, active.direction, out=crossings, where=shrinking)
        step = min(step, crossings.min(initial=np.inf))
        coefficients[active.columns] += step * active.direction
        for place in np.flatnonzero(crossings <= step + tie)[::-1]:
            coefficients[active.columns[place]] = 0
            active.remove(place)
            eligible = X.usable.copy()  # a column that depended on this one no longer does
        correlations, penalty = correlations - step * slopes, penalty - step
    warnings.warn("The path was cut short, as it has too many knots.", ConvergenceWarning, 2)


def _admit_ties(
    active: _ActiveSet, tied: Array, signs: Array, constrained: Array, eligible: Array
) -> None:
    """Take in tied columns until none that is left out would overtake the others."""
    active.solve(constrained)
    for _ in range(3 * len(tied)):
        outside = eligible[tied] & ~np.isin(tied, active.columns)
        if not outside.any():
            return
        columns, their_signs = tied[outside], signs[outside]
        gains = 1 - their_signs * active.X.products(active.fit(), columns)
        gains = np.where(constrained[columns], gains, abs(gains))
        if gains.max() <= _FLAT:
            return
        best = (gains >= gains.max() - _FLAT / 2).argmax()
        eligible[columns[best]] = active.add(columns[best], their_signs[best])
        active.solve(constrained)


def _next_tie(correlations: Array, slopes: Array, penalty: float, tie: float) -> float:
    """How far the penalty falls before one of these columns catches up, with either sign."""
    step = penalty
    for sign in (1, -1):
        gaps, gains = penalty - sign * correlations, 1 - sign * slopes
        closing = (gaps > tie) & (gains > _FLAT)
        step = float((gaps[closing] / gains[closing]).min(initial=step))
    return step if penalty - step > max(tie, _FLAT * penalty) else penalty


class _TestKnot(NamedTuple):
    alpha: float  # the penalty over the square root of the training rows' total weight
    residuals: Array  # of the test rows


class FoldPath:
    """One fold's path, followed only as far as it is asked about."""

    def __init__(
        self, X: Standardised, y: Array, test: Array, method: str, weights: Array | None
    ) -> None:
        centred, self._weights = y - np.average(y, weights=X.counts), weights_of(weights, test)
        self._knots = (
            _TestKnot(
                knot.penalty / np.sqrt(X.counts.sum()),
                (centred - X.combine(knot.columns, knot.coefficients))[test],
            )
            for knot in follow_path(X, centred, method)
        )
        self._before = self._after = next(self._knots)

    def error(self, alpha: float) -> float:
        """The test rows' mean squared error. Ask in falling order of `alpha`."""
        while self._after.alpha > alpha and (following := next(self._knots, None)):
            self._before, self._after = self._after, following
        before, after = self._before, self._after
        gap = before.alpha - after.alpha
        fraction = np.clip((alpha - after.alpha) / gap, 0, 1) if gap > 0 else 0
        residuals = after.residuals + fraction * (before.residuals - after.residuals)
        return float(np.average(residuals**2, weights=self._weights))
