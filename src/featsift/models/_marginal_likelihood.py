"""Tipping and Faul's (2003) ascent of the marginal likelihood.

A column that is left out has an infinite precision. With the other precisions held, the best one
for a column follows from its *sparsity* s and *quality* q: it is s² / (q² - s), or infinite if
q² <= s. So a move adds a column, drops one or revises one's precision, for a gain known ahead.

For classes that gain is approximate, and for nearly dependent columns it is spoiled by rounding. So
each posterior is computed afresh, and a move stands only if the marginal likelihood did rise.
"""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from ._posterior import Basis, Likelihood, Posterior, Prior

_MIN_SHARE = 1e-10  # with less of its squares left, a column depends on those in the model
_TRIES = 5  # moves of a kind that are ranked at a time
_CROWDING = 3  # keeps each column's penalty above its chance gain, from 20 rows to 200
_LOOKAHEAD = 5  # the path ends this many first columns' penalties below its best
_SHARES = (1, 1 / 4)  # of a move's change in prior variance; the approximation may overshoot


class _Move(NamedTuple):
    gain: float
    column: int
    precision: float


def _best_moves(
    columns: Array, sparsity: Array, quality: Array, precisions: Array | float
) -> list[_Move]:
    """The few that gain most by going from these precisions to their best ones."""

    def worth(precision: Array | float) -> Array:
        """A column's part of the log marginal likelihood, which is zero if it is left out."""
        return np.asarray(quality**2 / (precision + sparsity) - np.log1p(sparsity / precision)) / 2

    with np.errstate(all="ignore"):
        relevant = (quality**2 > sparsity) & (sparsity > 0)
        best = np.where(relevant, sparsity**2 / (quality**2 - sparsity), np.inf)
        gains = np.fmax(worth(best) - worth(precisions), 0)
    top = np.arange(len(gains))
    if len(gains) > _TRIES:
        top = np.flatnonzero(gains >= np.partition(gains, -_TRIES)[-_TRIES])
    top = top[np.argsort(-gains[top].round(9), kind="stable")[:_TRIES]]  # of twins, the first
    return [_Move(gains[i], columns[i], best[i]) for i in top]


def _revisions(posterior: Posterior) -> list[_Move]:
    """Moves of the columns that are in the model."""
    prior, variances = posterior.prior, posterior.variances
    sparsity, quality = 1 / variances - prior.precisions, posterior.mean[1:] / variances
    return _best_moves(prior.columns, sparsity, quality, prior.precisions)


def _additions(likelihood: Likelihood, posterior: Posterior, allowed: Array) -> list[_Move]:
    products = likelihood.products(posterior)
    explained = posterior.root @ products.with_design
    sparsity = products.squares - np.einsum("ij,ij->j", explained, explained)
    usable = allowed & (sparsity > _MIN_SHARE * products.squares)
    usable[posterior.prior.columns] = False
    sparsity, quality = sparsity * products.dispersion, products.with_gradient
    return _best_moves(np.flatnonzero(usable), sparsity[usable], quality[usable], np.inf)


def _with_variance(basis: Basis, prior: Prior, column: int, variance: float) -> Prior:
    others = prior.columns != column
    if not variance:
        columns, precisions = prior.columns[others], prior.precisions[others]
    elif others.all():
        columns = np.append(prior.columns, column)
        precisions = np.append(prior.precisions, 1 / variance)
    else:
        return prior._replace(precisions=np.where(others, prior.precisions, 1 / variance))
    return Prior(columns, precisions, basis.design(columns))


def size_penalties(rows: int, columns: int) -> Array:
    """Minus the log prior odds of a model of each size, from 0 to `columns`.

    If all sizes are alike, a model pays the log of the number of models of its size (Scott and
    Berger, 2010). That is too little once the model uses up the rows, where chance gains grow, so
    there each column pays the log of the number that it was picked from.
    """
    size = np.arange(columns)
    room = np.maximum(1 - size / rows, 0) ** _CROWDING
    costs = np.log(columns - size) - room * np.log(size + 1)
    return np.append(0, np.maximum(costs, 0).cumsum())


class Ascent:
    """`scores` holds the log marginal likelihood at the start and after each move.

    `penalties` has one for each size of model, and `allowed` marks the columns that may be added.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        penalties: Array,
        tol: float,
        max_iter: int,
        start: Posterior | None = None,
    ) -> None:
        self.likelihood, self.penalties = likelihood, penalties
        self.tol, self.max_iter = tol, max_iter
        empty = np.empty(0, np.intp)
        prior = start.prior if start else Prior(empty, np.empty(0), likelihood.basis.design(empty))
        self.posterior = likelihood.posterior(prior, start)
        self.scores, self.converged = [self.posterior.score], True
        self.allowed = np.ones(len(penalties) - 1, bool)
        self._addition_gain = 0.0  # the best when they were last looked at

    @property
    def size(self) -> int:
        return len(self.posterior.prior.columns)

    @property
    def net_score(self) -> float:
        return float(self.posterior.score - self.penalties[self.size])

    def climb(self) -> None:
        """Climb, and go back to where the net score was greatest.

        Among many columns some always gain by chance, so the top itself fits the noise.
        """
        best, moves, record = self.posterior, len(self.scores), self.net_score
        while self.step() and self.net_score >= record - _LOOKAHEAD * self.penalties[1]:
            if self.net_score > record:
                best, moves, record = self.posterior, len(self.scores), self.net_score
        self.posterior, self.scores = best, self.scores[:moves]
        while self._has_moves_left() and self._try(_revisions(self.posterior)):
            pass

    def _has_moves_left(self) -> bool:
        self.converged &= len(self.scores) <= self.max_iter
        return len(self.scores) <= self.max_iter

    def step(self) -> bool:
        """Make the move that gains most, and say whether there was one.

        Additions cost a pass over all columns, so they are looked at only once the other moves gain
        less than the best of them last did.
        """
        if not self._has_moves_left():
            return False
        revisions = _revisions(self.posterior)
        if self._try([move for move in revisions if move.gain > self._addition_gain]):
            return True
        untried = [move for move in revisions if move.gain <= self._addition_gain]
        while True:
            additions = _additions(self.likelihood, self.posterior, self.allowed)
            self._addition_gain = additions[0].gain if additions else 0.0
            # A copy of a column in the model gains just what revising that column does.
            untried += [move._replace(gain=move.gain - self.tol / 2) for move in additions]
            if self._try(sorted(untried, key=lambda move: -move.gain)):
                return True
            if self._addition_gain < 2 * self.tol:
                return False
            untried = []

    def _try(self, moves: list[_Move]) -> bool:
        """Make the first that does gain. A column that fails to enter is not tried again."""
        prior = self.posterior.prior
        for move in moves:
            variance = (1 / prior.precisions[prior.columns == move.column]).sum()
            if move.gain > self.tol or (variance and np.isinf(move.precision)):
                for share in _SHARES:
                    if self._set(move.column, (1 - share) * variance + share / move.precision):
                        return True
                self.allowed[move.column] &= variance > 0
        return False

    def _set(self, column: int, variance: float) -> bool:
        """Give a column this prior variance, if the score rises with that."""
        prior = _with_variance(self.likelihood.basis, self.posterior.prior, column, variance)
        try:
            found = self.likelihood.posterior(prior, self.posterior)
        except np.linalg.LinAlgError:
            return False
        if not found.score > self.posterior.score:
            return False
        self.posterior = found
        self.scores.append(found.score)
        return True
