"""Score tests and effects in logistic and Cox models, from one fit of the covariates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.summaries import PIVOT, Moments
from .._kernels.jit import Array
from .._kernels.models.carrier_fits import NullRows, fit_carriers
from .._kernels.models.likelihood import (
    COEFFICIENT,
    INFORMATION,
    SCORE,
    STDERR,
    Likelihood,
    fit_columns,
    fit_covariates,
    score_terms,
)
from .._kernels.simd.algebra import whiten
from .._kernels.sums.carriers import Columns
from .._kernels.sums.partial_fits import ALONG, DRIFT, LEFT, LENGTH, TESTED
from .._kernels.sums.residuals import padded_lines, shifted_sums
from .._kernels.sums.survival import cox_scores
from .._kernels.sums.weighted import weighted_sums
from .._lazy import lazy
from .projection import Projection, least_squares
from .regression import Regression, tiles
from .shapes import shape_of_values
from .sums import Sums
from .transform import Transform

# The relative error in a score's information that the shift of the log odds on a column's own rows
# may cause. Beyond it a second order is added, and if that is not enough the covariates are
# refitted.
_DRIFT = 0.02
_FEW_CELLS = 2000  # of the covariates, with which a refit is quick enough to be taken at once
_ONE_STEP = 0.04  # the estimated relative error up to which a one-step coefficient is kept
_FITTED_CELLS = 2**20  # bounds the copy of the columns that are refitted at once
# With more strata, a term for each makes a fit to the carriers no quicker than a full one.
_FEW_STRATA = 32
# Conditioning costs a stratum's rows times its cases. Beyond this many rows an intercept is used,
# which biases a coefficient by about one part in the rows.
_CONDITIONED = 100
_LEAST_LEAN = 0.2  # even balanced classes leave the score some of a column's skewness


@dataclass(eq=False, kw_only=True)
class LikelihoodSums(Sums):
    """The variance is the model's information. Draws permute the residuals of a linear model."""

    whole: Moments | None = None  # of numeric columns

    @property
    def information(self) -> Array:
        return self.variance


class ScoreSums(LikelihoodSums):
    """Of a model whose own outcomes can be drawn: Bernoulli classes, or picks from risk sets."""


class NullFit:
    """The model of the covariates alone.

    Attributes
    ----------
    rows : ndarray
        The order in which the kernels take the rows; `predictor` is in that order.
    """

    lean = 1.0  # how much of a column's skewness the score has
    summary: type[LikelihoodSums] = ScoreSums

    def __init__(self, outcome: Outcome, likelihood: Likelihood, rows: Array) -> None:
        self.outcome, self.likelihood, self.rows = outcome, likelihood, rows
        self.covariates = np.ascontiguousarray(outcome.derived(least_squares).covariates[rows].T)
        self.predictor = fit_covariates(likelihood, self.covariates)

    def refit(self, block: Block, columns: Array, full: bool) -> Array:
        """`fit_columns` of some columns."""
        out, size = np.empty((4, len(columns))), max(_FITTED_CELLS // len(self.rows), 1)
        for first in range(0, len(columns), size):
            values = block.by_column(columns[first : first + size]).take(self.rows, axis=1)
            model = self.likelihood, self.covariates, self.predictor
            out[:, first : first + size] = fit_columns(*model, values, np.full(len(values), full))
        return out

    def effects(
        self,
        block: Block,
        z: Array,
        information: Array,
        full: bool = False,
        whole: Moments | None = None,
    ) -> tuple[Array, Array]:
        """Coefficients and their standard errors: by one step, or else by the `full` fit, which is
        always taken where that step errs. `whole` spares a pass for the columns' moments.
        """
        whole = whole or block.moments(self.outcome).merged()
        shape, stderr = shape_of_values(whole.central()), information**-0.5
        size = np.abs(z) * stderr * np.sqrt(shape.variance[0])
        error = size * shape.skew[0] * self.lean / 2 + size * size * (shape.excess[0] + 3) / 6
        effect = z * stderr
        stderr[z != z] = np.nan
        if len(columns := np.flatnonzero(error > (-1 if full else _ONE_STEP))):
            effect[columns], stderr[columns] = self._coefficients(block.in_units(whole), columns)
        return effect / whole.unit, stderr / whole.unit

    def _coefficients(self, block: Block, columns: Array) -> Array:
        """Rows: those of some columns, and their standard errors."""
        return self.refit(block, columns, True)[[COEFFICIENT, STDERR]]

    def sums(self, block: Block, transform: Transform) -> LikelihoodSums:
        whole, score, variance, again = self._score_tests(block)
        n, testable = whole.n[0], whole.within[0] > 0
        if len(columns := np.flatnonzero(again)):
            fits = self.refit(block.in_units(whole), columns, False)
            score[columns], variance[columns] = fits[[SCORE, INFORMATION]]
        testable &= variance > 0
        if self.outcome.labels is not None:
            testable &= self._has_both_classes(block, n)
        score[~testable] = np.nan
        return self.summary(
            block=block,
            outcome=self.outcome,
            transform=transform,
            n=n,
            df=1.0 * testable,
            chi2=score * score / variance,
            score=score,
            variance=variance,
            whole=whole,
        )

    def _has_both_classes(self, block: Block, n: Array) -> Array:
        cases = np.count_nonzero(self.outcome.values)
        both = n > max(cases, len(self.rows) - cases)
        if len(columns := np.flatnonzero(~both)):
            sizes = block.take(columns).moments(self.outcome).n
            both[columns] = sizes.reshape(-1, 2, len(columns)).any(axis=0).all(axis=0)
        return np.asarray(both)

    def _score_tests(self, block: Block) -> tuple[Moments, Array, Array, Array]:
        """The moments of whole columns, and then what `_scores` gives."""
        whole = block.moments(self.outcome).merged()
        gaps = whole.n[0] < len(self.rows)
        return whole, *self._scores(block.in_units(whole).panel, whole.means[0], gaps)

    def _scores(self, panel: Array, centre: Array, gaps: Array) -> tuple[Array, Array, Array]:
        """Each column's score and information, and whether it needs a fit to its own rows."""
        raise NotImplementedError


class LogisticFit(NullFit):
    def __init__(self, outcome: Outcome) -> None:
        events, rows = outcome.values.astype(np.float64), np.arange(len(outcome.values))
        super().__init__(
            outcome, Likelihood(events, outcome.design.starts, np.empty(0, np.intp)), rows
        )
        self.probabilities = expit(self.predictor)
        self.variances = self.probabilities * expit(-self.predictor) + 1e-300
        lean = np.average(np.abs(1 - 2 * self.probabilities), weights=self.variances)
        self.lean = max(float(lean), _LEAST_LEAN)

    @lazy
    def projection(self) -> Projection:
        return Projection(self.outcome.design, self.variances)

    @lazy
    def residuals(self) -> Array:
        """Pearson's."""
        return np.asarray((self.outcome.values - self.probabilities) / np.sqrt(self.variances))

    @lazy
    def _regression(self) -> Regression:
        """What the fit's last step left in the residuals would make scores depend on the origin."""
        basis, tested = self.projection.basis, self.residuals / np.linalg.norm(self.residuals)
        return self.projection.testing((tested - basis @ (tested @ basis))[:, None])

    @lazy
    def _null_rows(self) -> NullRows:
        design = self.outcome.design
        terms = np.vstack([design.codes == np.arange(design.strata)[:, None], self.covariates])
        contrasts = whiten((terms * self.variances @ terms.T)[None])[0]
        terms = contrasts[contrasts.any(axis=1)] @ terms
        return NullRows.of(terms.T, self.predictor, self.likelihood.events)

    def _score_tests(self, block: Block) -> tuple[Moments, Array, Array, Array]:
        length = float(np.linalg.norm(self.residuals))
        whole, squares, fits, coefficients, shifts = self._regression.fit(block)
        score, variance = fits[ALONG] * fits[LENGTH] * length, fits[TESTED] + fits[LEFT]
        variance *= variance > 1e-9 * squares
        drift = fits[DRIFT] * length**2 / self.variances.sum()  # the log odds' mean squared shift
        again = drift > _DRIFT**2
        corrects = self.outcome.design.strata == 1 and self.projection.basis.size > _FEW_CELLS
        if len(columns := np.flatnonzero(corrects & again & (drift < _DRIFT) & (variance > 0))):
            fitted = np.vstack([whole.planes[PIVOT], coefficients, shifts * length]).T[columns]
            lost, gained, left = self._second_order(block.in_units(whole).take(columns), fitted)
            again[columns] = left > _DRIFT * variance[columns]
            score[columns] -= lost / 2
            variance[columns] += gained
        return whole, score, variance, again

    @lazy
    def _bends(self) -> Array:
        """The slopes of the rows' variances in the log odds, and a bound on their curvatures."""
        return padded_lines(np.c_[self.variances * (1 - 2 * self.probabilities), self.variances])

    def _second_order(self, block: Block, fitted: Array) -> Array:
        """Gaps shift the log odds. Rows: twice what that takes from the score beyond its linear
        part, what it adds to the information, and twice the size of the information's next term.
        """
        out = np.empty((3, block.width))
        for places, values, code in tiles(block):
            columns = Columns.of(values, code)
            out[:, places] = shifted_sums(
                columns, self.projection.lines, self._bends, fitted[places]
            )
        return out

    def _coefficients(self, block: Block, columns: Array) -> Array:
        found = np.full((2, len(columns)), np.nan)
        if (strata := self.outcome.design.strata) <= _FEW_STRATA:
            for places, values, code in tiles(block.take(columns)):
                found[:, places] = fit_carriers(
                    self._null_rows, Columns.of(values, code), strata == 1
                )
        left = np.flatnonzero(np.isnan(found[0]))
        found[:, left] = super()._coefficients(block, columns[left])
        return found

    def level_sums(self, block: Block, transform: Transform) -> ScoreSums:
        """Of categorical columns, all of whose levels are tested."""
        n, df, chi2 = np.zeros((3, block.width))
        for columns, rows in block.patterns():
            n[columns], fit, piece = len(rows), self, block.take(columns)
            if len(rows) < len(self.rows):
                if len(np.unique(self.outcome.values[rows])) < 2:
                    continue
                fit, piece = LogisticFit(self.outcome.take(rows)), piece.take_rows(rows)
            for places, terms in transform.terms(piece, fit.outcome):
                basis = fit.projection.orthonormal_terms(terms)
                df[columns[places]] = basis.any(axis=1).sum(axis=0)
                scores = np.einsum("i,dic->dc", fit.residuals, basis)
                chi2[columns[places]] = (scores**2).sum(axis=0)
        chi2[df == 0] = np.nan
        return ScoreSums(
            block=block, outcome=self.outcome, transform=transform, n=n, df=df, chi2=chi2
        )


class ConditionalFit(NullFit):
    """The logistic model given each stratum's number of cases, with the exact likelihood."""

    summary = LikelihoodSums

    def __init__(self, outcome: Outcome) -> None:
        events, starts = outcome.values.astype(np.float64), outcome.design.starts
        likelihood = Likelihood(events, starts, np.empty(0, np.intp), _CONDITIONED)
        super().__init__(outcome, likelihood, np.arange(len(events)))

    def _scores(self, panel: Array, centre: Array, gaps: Array) -> tuple[Array, Array, Array]:
        return np.empty(len(gaps)), np.empty(len(gaps)), np.ones(len(gaps), bool)

    def level_sums(self, block: Block, transform: Transform) -> LikelihoodSums:
        (chi2, df), model = np.zeros((2, block.width)), (self.covariates, self.predictor)
        for columns, terms in transform.terms(block, self.outcome):
            for place, j in enumerate(columns):
                chi2[j], df[j] = score_terms(self.likelihood, *model, terms[:, :, place])
        chi2[df == 0], n = np.nan, (block.values == block.values).sum(axis=0, dtype=np.float64)
        return LikelihoodSums(
            block=block, outcome=self.outcome, transform=transform, n=n, df=df, chi2=chi2
        )


class CoxFit(NullFit):
    """Two classes count as events and censorings at one time, which is the conditional logistic
    model if each stratum has one event.
    """

    def __init__(self, outcome: Outcome) -> None:
        values = outcome.values if outcome.survival else 1.0 - outcome.values
        design = outcome.design
        rows = np.lexsort((-values, design.codes))
        times, censored = np.divmod(values[rows], 2)
        opens = np.append(True, times[1:] != times[:-1])
        opens[design.starts[:-1]] = True
        starts = np.flatnonzero(opens)
        super().__init__(
            outcome, Likelihood(1.0 - censored, design.starts, np.append(starts, len(rows))), rows
        )
        greatest = np.maximum.reduceat(self.predictor, design.starts[:-1])
        self.risks = np.exp(self.predictor - design.expand(greatest))
        self.counts = np.add.reduceat(1 - censored, starts).astype(np.intp)  # events at each time
        # For each event: its time, the share of the tied ones that are gone, and its risk set.
        self.time = np.repeat(np.arange(len(starts)), self.counts)
        earlier = self.counts.cumsum() - self.counts
        self.gone = (np.arange(len(self.time)) - earlier[self.time]) / self.counts[self.time]
        self.ends = self.likelihood.times[1:][self.time]
        self.firsts = design.starts[design.codes[self.ends - 1]]
        self.at_risk = self.over_risk_sets(np.ones((len(rows), 1)))[:, 0]
        # Rounding must not leave a negative weight to a row that is never at risk.
        self.expected = self._over_events(np.ones((len(self.time), 1)))[:, 0].clip(0)

    def cumulated(self, values: Array) -> Array:
        """Sums of the rows before each place, times their risks."""
        return np.vstack([np.zeros(values.shape[1]), (self.risks[:, None] * values).cumsum(axis=0)])

    def over_risk_sets(self, values: Array) -> Array:
        """For each event, the sum of risk times value over the rows at risk, with Efron's ties."""
        before = self.cumulated(values)
        tied = before[self.ends] - before[self.ends - self.counts[self.time]]
        return np.asarray(before[self.ends] - before[self.firsts] - self.gone[:, None] * tied)

    def _over_events(self, values: Array) -> Array:
        """For each row, the events' values summed by its probability of being the one picked."""
        shares = values / self.at_risk[:, None]
        steps = np.zeros((len(self.rows) + 1, values.shape[1]))
        spared = self.gone[:, None] * shares
        np.add.at(steps, self.firsts, shares)
        np.add.at(steps, self.ends - self.counts[self.time], -spared)
        np.add.at(steps, self.ends, spared - shares)
        return np.asarray(self.risks[:, None] * steps.cumsum(axis=0)[:-1])

    @lazy
    def directions(self) -> tuple[Array, Array]:
        """The covariates, whitened by their information; and what gives, as its product with a
        column, that column's information with them. Both are (terms, rows), in X's order of rows.
        """
        values = self.covariates.T
        means = self.over_risk_sets(values) / self.at_risk[:, None]
        moved = self.expected[:, None] * values - self._over_events(means)
        contrasts = whiten((values.T @ moved)[None])[0] if values.size else np.empty((0, 0))
        back = self.rows.argsort()
        return contrasts @ values[back].T, contrasts @ moved[back].T

    def scores(self, panel: Array, centre: Array) -> tuple[Array, Array, Array]:
        """The score and the information, without regard to the covariates' own uncertainty; and the
        null mean of the score over the information's root, which vary together.
        """
        times, design = self.likelihood.times, self.outcome.design
        opens = np.isin(times[:-1], design.starts)
        score, information, size, covariance = cox_scores(
            panel, centre, self.rows, self.risks, times[1:], self.counts, opens
        )
        information *= information > 1e-10 * size
        return score, information, np.where(information > 0, covariance / information**1.5 / 2, 0)

    def _scores(self, panel: Array, centre: Array, gaps: Array) -> tuple[Array, Array, Array]:
        score, information, _ = self.scores(panel, centre)
        if not len(self.covariates):
            return score, information, np.zeros(len(score), bool)
        left = information - (weighted_sums(panel, centre, self.directions[1]) ** 2).sum(axis=0)
        return score, left * (left > 1e-9 * information), gaps


def null_fit(outcome: Outcome) -> NullFit:
    """Small strata have no intercepts of their own; the logistic model is then conditional."""
    if not (outcome.survival or outcome.design.small_strata):
        return outcome.derived(LogisticFit)
    single = outcome.survival or np.diff(outcome.bounds)[1::2].max() == 1
    return outcome.derived(CoxFit if single else ConditionalFit)
