"""The score test of logistic regression, from one fit of the null model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.weighted import weighted_sums
from .._kernels.tails.null_logistic import logistic_tails
from .._linear.forms import Scale, SumForm, Weights
from .._null import sound
from .._null.methods import SADDLEPOINT
from .._null.textbook import Alternative, log_normal
from ._directional import shrunk, worth
from ._least_squares import adjusted_column, less_fit, partial_fit
from ._nuisance import indicators, nuisance, orthonormal
from ._record import ChiSquared, Measures, Standardised, Statistic

ROWS_PER_STRATUM = 10
_DRIFT = 0.03  # of the log odds, on a column's own rows


class _Null(NamedTuple):
    chances: Array
    roots: Array  # of the variances
    basis: Array  # orthonormal, of the nuisance times the roots
    residuals: Array  # Pearson's


def _fit_null(outcome: Outcome) -> _Null:
    y, basis = outcome.values, outcome.derived(nuisance)
    logits = np.full(len(y), np.log(y.mean() / (1 - y.mean())))
    for _ in range(200):
        chances = expit(logits)
        roots = np.sqrt(chances * expit(-logits) + 1e-300)
        step = basis @ np.linalg.lstsq(basis * roots[:, None], (y - chances) / roots)[0]
        if (y - chances) @ step < 1e-13:
            break
        logits += step * min(1, 5 / np.abs(step * (np.abs(logits) < 20)).max(initial=1e-9))
    return _Null(chances, roots, orthonormal(basis * roots[:, None]), (y - chances) / roots)


def _weights(null: _Null) -> tuple[Weights, float]:
    """Permutations rearrange Pearson's residuals."""
    length = float(np.linalg.norm(null.residuals))
    return Weights(null.residuals / length, 1e-14), length


def _check(outcome: Outcome) -> None:
    y, roots = outcome.values, outcome.derived(_fit_null).roots
    if outcome.strata is not None and len(y) < ROWS_PER_STRATUM * (outcome.strata.max() + 1):
        raise ValueError(
            "'logistic' fits a term for each stratum or paired subject, which is biased with "
            f"fewer than {ROWS_PER_STRATUM} rows to each. Use 't', which allows for that."
        )
    if (roots**2).sum() < 1e-6:
        raise ValueError(
            "The covariates separate y's classes, and leave nothing to test. Use fewer."
        )


def _shares_the_fit(block: Block, outcome: Outcome) -> Array:
    """Which columns lack so few rows, so evenly by class, that the null fit holds for theirs."""
    null, absent = outcome.derived(_fit_null), block.values != block.values
    if not absent.any():
        return np.ones(block.width, bool)
    weights = np.array([null.residuals * null.roots, null.roots**2])
    errors, lost = weighted_sums(
        np.ascontiguousarray(absent).view(np.int8), np.zeros(block.width), weights
    )
    return np.asarray(
        (np.abs(errors) <= _DRIFT * (weights[1].sum() - lost)) & (lost <= 0.2 * weights[1].sum())
    )


def _by_fit(block: Block, outcome: Outcome) -> Iterator[tuple[Array, Block, Outcome]]:
    """Groups of columns, each with the rows and the outcome that its null model is fitted to."""
    shared = _shares_the_fit(block, outcome)
    if shared.any():
        yield (
            np.flatnonzero(shared),
            block if shared.all() else block.take(np.flatnonzero(shared)),
            outcome,
        )
    others = np.flatnonzero(~shared)
    for some, rows in block.take(others).patterns() if len(others) else ():
        own = outcome.take(rows)
        if 0 < own.values.sum() < len(rows) and (own.derived(_fit_null).roots ** 2).sum() > 1e-6:
            yield others[some], block.take(others[some]).take_rows(rows), own


def _tails(scores: Array, null: _Null, z: Array, both: bool) -> Array:
    """For scores (rows, columns) of unit length."""
    log_p, work = np.empty(len(z)), np.empty((2, len(null.roots)))
    logistic_tails(np.ascontiguousarray(scores.T / null.roots), null.chances, z, both, work, log_p)
    return log_p


@dataclass(frozen=True)
class Logistic(Standardised):
    """The score test z for adding a column to a logistic model of the covariates.

    Its effect is the one-step estimate of the log odds ratio per unit, which is accurate for small
    effects. A column is tested on its own rows. It shares the one null fit unless it lacks a fifth
    of them, or lacks them more in one class. A categorical column gets the score chi-squared of
    all its levels.
    """

    name = "logistic"
    adjusts = True
    columns = ("numeric", "categorical")

    def for_categories(self) -> Statistic:
        return _LogisticLevels()

    def prepare(self, outcome: Outcome) -> None:
        _check(outcome)

    def check(self, block: Block, outcome: Outcome) -> None:
        block.moments(outcome)

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        moments = block.moments(outcome)
        origin, mean, between, within, n, _ = moments.split()
        block = block.in_units(moments)
        groups = [(np.arange(block.width), block, outcome)]
        score, variance = np.full((2, block.width), np.nan)
        for columns, some, own in (
            groups if (n == len(outcome.values)).all() else _by_fit(block, outcome)
        ):
            null = own.derived(_fit_null)
            weights, size = _weights(null)
            basis, centre = np.c_[null.basis, weights.values], (origin + mean)[columns]
            fits, squares = partial_fit(
                some.panel, centre, n[columns], basis, basis.shape[1] - 1, null.roots
            )
            score[columns] = fits[0] * fits[1] * size
            variance[columns] = np.where(
                fits[2] + fits[3] > 1e-9 * squares, fits[2] + fits[3], np.nan
            )
        variance[~((between + within > 0) & moments.n.all(axis=0))] = np.nan
        z, stderr = score / np.sqrt(variance), variance**-0.5 / moments.unit
        return Measures(z, n, np.abs(z), z * stderr, stderr)

    def log_pvalue(self, measures: Measures, alternative: Alternative) -> Array:
        return log_normal(measures.statistic, alternative)

    def _scores(self, block: Block, null: _Null) -> Array:
        """Columns times the roots, less their fit, of unit length; zero in the rows they lack."""
        values = block.values.astype(np.float64)
        values = values / np.fmax.reduce(np.abs(values), axis=0)
        values = (values - np.nanmean(values, axis=0)) * null.roots[:, None]
        values = less_fit(values, null.basis, 0.0)
        return np.ascontiguousarray(values / np.linalg.norm(values, axis=0))

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        log_p, z = np.full(len(columns), np.nan), measures.statistic[columns]
        for places, some, own in _by_fit(block.take(columns), outcome):
            null = own.derived(_fit_null)
            log_p[places] = _tails(
                self._scores(some, null), null, z[places], alternative == "two-sided"
            )
        return sound.Tails(log_p, np.full(len(columns), SADDLEPOINT))

    def exchangeable(self, block: Block, j: int, outcome: Outcome) -> Array:
        return adjusted_column(block.column(j), outcome)

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        columns = np.flatnonzero(~np.isnan(measures.statistic) & _shares_the_fit(block, outcome))
        if len(columns):
            null = outcome.derived(_fit_null)
            weights, length = _weights(null)
            terms = [self._scores(block.take(columns), null)]
            contrast = {(0, 0): np.full(len(columns), length)}
            yield SumForm(columns, terms, [contrast], Scale(self.name), weights=weights)


@dataclass(frozen=True)
class _LogisticLevels(ChiSquared):
    name = "logistic"
    adjusts = True
    columns = ("categorical",)

    def prepare(self, outcome: Outcome) -> None:
        _check(outcome)

    def _basis(self, column: Array, null: _Null) -> Array:
        rows = column == column
        own = null.basis if rows.all() else orthonormal(null.basis[rows])
        found = orthonormal(indicators(column[rows]) * null.roots[rows, None], own)
        basis = np.zeros((len(column), found.shape[1]))
        basis[rows] = found
        return basis

    def _bases(self, block: Block, outcome: Outcome) -> Iterator[tuple[int, Array, _Null]]:
        for columns, some, own in _by_fit(block, outcome):
            null = own.derived(_fit_null)
            yield from ((j, self._basis(some.column(i), null), null) for i, j in enumerate(columns))

    def measure(self, block: Block, outcome: Outcome) -> Measures:
        q, df = np.full(block.width, np.nan), np.zeros(block.width)
        for j, basis, null in self._bases(block, outcome):
            if basis.size:
                q[j], df[j] = ((null.residuals @ basis) ** 2).sum(), basis.shape[1]
        return Measures(q, (block.values == block.values).sum(axis=0), q, details=(df,))

    def sound_tails(
        self,
        block: Block,
        outcome: Outcome,
        measures: Measures,
        columns: Array,
        alternative: Alternative,
    ) -> sound.Tails:
        q, df = measures.statistic[columns], measures.details[0][columns]
        log_p = np.empty(len(columns))
        for j, basis, null in self._bases(block.take(columns), outcome):
            z = np.sqrt(q[j : j + 1])
            scores = basis @ (null.residuals @ basis)[:, None] / z
            log_p[j] = _tails(scores, null, z, bool(df[j] == 1))[0]
        tails = shrunk(worth(log_p, np.sqrt(q)), q, df)
        tails.log_p[df == 1] = log_p[df == 1]
        return tails

    def forms(self, block: Block, outcome: Outcome, measures: Measures) -> Iterator[SumForm]:
        null, shared = outcome.derived(_fit_null), _shares_the_fit(block, outcome)
        weights, length = _weights(null)
        for scale, columns in self.scales(measures):
            if len(columns := columns[shared[columns]]):
                terms = np.stack([self._basis(block.column(j), null).T for j in columns], axis=2)
                contrasts = [{(0, m): np.full(len(columns), length)} for m in range(scale.df)]
                yield SumForm(
                    columns, list(np.ascontiguousarray(terms)), contrasts, scale, weights=weights
                )
