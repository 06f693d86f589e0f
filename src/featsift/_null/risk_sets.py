"""The null of survival: each event picks one of the rows at risk, in proportion to their risks.

Permutations would be wrong here, since a column may go with the length of follow-up.

Draws keep the risk sets as they are. In the data an event also ends its row's follow-up, so early
events among a few carriers raise the score and lower the information. That leaves the ratio the
draws' skewness, but gives it a mean, which is taken off the observed one. For a few carriers who
all have events, it comes to half an event.
"""

from collections.abc import Iterator

import numpy as np

from .._data.outcome import Outcome
from .._data.sources import as_columns
from .._kernels.jit import Array
from .._kernels.permute.shuffles import count_picks
from .._kernels.simd.layout import to_panel
from .._kernels.sums.residuals import power_sums
from .._kernels.tails.independent_sums import independent_tails
from .._linear.forms import QuadraticForm
from .._linear.likelihood import CoxFit, LikelihoodSums
from .._linear.shapes import NullShape
from .._linear.sums import Sums
from .fitted import Direction, FittedNull, Terms, gaps_filled
from .permutation.draws import Batch, DrawnWeights

_BINS = 7  # of a column's values; each is a category of the saddlepoint
_MANY = 10_000  # coin flips that stand for a normal variable
_WEAK = 1.5  # z is lowered no further, where draws on the other side would pass it
_POINTS = 192  # beyond this, neighbouring events share their probabilities


def _binned(scores: Array) -> Array:
    """Bins that narrow towards a column's middle in proportion to its spread there."""
    spread = np.nanmean(np.abs(scores), axis=0)
    scaled = np.arcsinh(scores / (2 * spread))
    low, high = np.fmin.reduce(scaled), np.fmax.reduce(scaled)
    return np.minimum((scaled - low) / (high - low) * _BINS // 1, _BINS - 1)


class RiskSets(FittedNull):
    def __init__(self, outcome: Outcome) -> None:
        self.fit = fit = outcome.derived(CoxFit)
        self.places = fit.rows.argsort()  # of X's rows among the fit's
        self.expected, events = fit.expected[self.places], len(fit.time)
        # Far above the length of any draw's picks.
        squares, cubes = (self.expected**2).sum(), (self.expected**3).sum()
        self.length = float(np.sqrt(1.5 * events + squares + 12 * np.sqrt(cubes) + 20))
        picks = fit.likelihood.events[self.places] / self.length
        self.weights = DrawnWeights(picks[None], 1e-14, draw=self._draw)
        self.spare = max(1 - len(fit.covariates) / events, 0.1)  # what the fit has not used up

    def _draw(self, batch: Batch) -> Array:
        """How often each row is picked. Those are whole numbers, which narrow words hold exactly,
        so it is the terms that are centred on the expected picks.

        Efron's ties: those of an event's own time count less as they go.
        """
        fit = self.fit
        before = fit.cumulated(np.ones((len(fit.rows), 1)))[:, 0]
        goals = before[fit.firsts] + batch.uniforms(len(fit.time)) * fit.at_risk
        if fit.gone.any():
            edge = before[fit.ends - fit.counts[fit.time]]
            goals += np.maximum(goals - edge, 0) * (fit.gone / (1 - fit.gone))
        weights, places = np.zeros((batch.size, len(fit.rows))), np.empty(batch.size, np.intp)
        count_picks(before, fit.firsts, fit.ends, fit.rows, goals.T.copy(), places, weights)
        lengths = np.sqrt(np.einsum("bi,bi->b", weights, weights))
        weights *= 1 / np.maximum(lengths, self.length)[:, None]
        return weights[:, None]

    def terms(self, sums: Sums, columns: Array) -> Iterator[Terms]:
        covariates, products = self.fit.directions
        assert isinstance(sums, LikelihoodSums) and sums.whole is not None
        block = sums.block.in_units(sums.whole).take(as_columns(columns))
        terms = gaps_filled(columns, sums.outcome.design.centre(block.panel, self.expected)[None])
        if len(covariates):
            fitted = np.einsum("mi,ic->mc", products, terms.values[0])
            terms.values[0] -= np.einsum("mi,mc->ic", covariates, fitted) * terms.present
            terms.values[0] = sums.outcome.design.centre(terms.values[0], self.expected)
        yield terms

    def direction(self, sums: Sums, terms: Terms) -> Direction:
        """The shape is that of picks from one risk set, which holds rows as often as expected."""
        scores, chi2 = terms.values[0], sums.chi2[terms.columns] * self.spare
        z = np.copysign(np.sqrt(chi2), sums.score[terms.columns])
        by_column, expected = to_panel(scores.T).T, self.expected[:, None]
        second, third, fourth = (power_sums(by_column, k, expected) for k in (2, 3, 4))
        step = sums.block.may_tie(terms.columns) * np.sqrt(fourth / second)
        variance = np.minimum(sums.variance[terms.columns], second)
        scale = variance / second
        excess = fourth - 3 * second * second / len(self.fit.time)
        shape = NullShape.of_cumulants(variance, third * scale, excess * scale, step)

        def log_tail(places: Array, both: bool) -> Array:
            present = terms.present[:, places % terms.present.shape[1]]
            return self._log_tail(
                np.where(present, scores[:, places], np.nan), z[places], variance[places], both
            )

        return Direction(chi2, z, shape, log_tail)

    def _log_tail(self, scores: Array, z: Array, variance: Array, both: bool) -> Array:
        """Each event picks a bin of values. One more point stands for the variance within bins."""
        fit, scores = self.fit, scores[self.fit.rows]
        events, filled, bins = len(fit.time), np.nan_to_num(scores), _binned(scores)
        starts = np.unique(np.arange(_POINTS) * events // _POINTS)
        risks, totals = np.zeros((2, _BINS, len(starts) + 1, len(z)))
        for k in range(_BINS):
            for out, values in ((risks, bins == k), (totals, (bins == k) * filled)):
                out[k, :-1] = np.add.reduceat(
                    fit.over_risk_sets(values) / fit.at_risk[:, None], starts
                )
        risks[risks < 1e-12] = 0
        risks[:2, -1], means = 1, np.where(risks > 0, totals / risks, 0)
        # The likeliest bin comes first, so that the others' odds are finite.
        order = np.argsort(-risks, axis=0, kind="stable")[: (risks > 0).sum(axis=0).max()]
        risks, means = (np.take_along_axis(part, order, axis=0) for part in (risks, means))
        risks[0] += 1e-300
        risks /= risks.sum(axis=0)
        added = (means - means[0]) * (risks > 0)
        counts = np.append(np.diff(starts, append=events), _MANY)
        between = counts @ ((risks * added**2).sum(axis=0) - (risks * added).sum(axis=0) ** 2)
        added[1, -1] = np.sqrt(4 / _MANY * np.maximum(variance - between - 1e-9 * variance, 0))
        bias = fit.scores(filled[self.places], np.zeros(len(z)))[2]
        return independent_tails(
            added[1:].transpose(2, 0, 1), risks.transpose(2, 0, 1), counts, z, both, bias
        )

    def form(self, sums: Sums, terms: Terms, direction: Direction) -> QuadraticForm:
        scores = np.ascontiguousarray(terms.values[0])
        _, variance, bias = self.fit.scores(scores, np.zeros(scores.shape[1]))
        size = np.abs(direction.z)
        lowered = np.clip(size - np.sign(direction.z) * bias, np.minimum(size, _WEAK), size)
        observed = np.copysign(lowered, direction.z)
        contrast = {(0, 0): np.where(variance > 0, self.length / np.sqrt(variance), 0)}
        return QuadraticForm(
            terms.columns, [scores], [contrast], weights=self.weights, observed=observed
        )
