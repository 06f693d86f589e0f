"""The null without covariates: the rows of a stratum are exchangeable."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._kernels.jit import Array
from .._kernels.sums.histograms import histograms_of_rows
from .._kernels.tails.smooth_sums import MOST_ROWS, smooth_tails
from .._linear.forms import QuadraticForm
from .._linear.sums import ExchangeableSums, Sums
from .._linear.tables import TableSums
from .model import NullModel, ScoreNull, critical_ratio
from .tails import (
    Tails,
    binned_tails,
    drawn_tails,
    group_tails,
    margin_tails,
    normal_equivalent,
    rank_sum_tails,
    shrunk,
)


class Exchangeable(NullModel):
    def describe(self, sums: Sums, columns: Array) -> Iterator[ScoreNull]:
        assert isinstance(sums, ExchangeableSums)
        tails = partial(_tails, sums, columns)
        yield ScoreNull(columns, sums.chi2[columns], sums.null_shape(columns), tails)

    def forms(self, sums: Sums, level: float | None) -> Iterator[QuadraticForm]:
        assert isinstance(sums, ExchangeableSums)
        for form in sums.forms():
            if level is not None and len(form.columns):
                ratio = critical_ratio(partial(sums.critical, form.columns), form.df, level)
                form = replace(form, critical_ratio=ratio)
            yield form


def _single_tails(sums: ExchangeableSums, columns: Array, floors: Array, both: bool) -> Tails:
    """For one degree of freedom. Smooth sums, and ranks without ties, need no histograms."""
    tails, outcome = Tails.blank(len(columns)), sums.outcome
    if (samples := sums.samples(columns)) is not None:
        if len(samples.matrix) > MOST_ROWS:
            found = binned_tails(samples, both)
        else:
            found = smooth_tails(*samples[1:], floors[samples.places], both)
        tails.log_p[samples.places] = found
        if len(rough := np.flatnonzero(np.isnan(found))):
            values = histograms_of_rows(samples.matrix[:, samples.columns[rough]].T)
            sums_drawn = samples.drawn[rough], samples.score[rough]
            tails.fill(
                samples.places[rough], drawn_tails(values, *sums_drawn, len(outcome.values), both)
            )
    places, drawn = sums.rank_samples(columns)
    if len(places):
        z = (sums.score / np.sqrt(sums.variance))[columns[places]]
        tails.log_p[places] = rank_sum_tails(len(outcome.values), drawn, z, both)
    if len(left := np.flatnonzero(np.isnan(tails.log_p))):
        margins = sums.directions(columns[left])[0]
        tails.fill(left, margin_tails(margins, outcome.design.strata, len(outcome.values), both))
    return tails


def _tails(
    sums: ExchangeableSums, columns: Array, places: Array, both: bool, log_p: Array, floors: Array
) -> Tails:
    columns, strata, rows = columns[places], sums.outcome.design.strata, len(sums.outcome.values)
    tails, single = Tails.blank(len(columns)), sums.df[columns] == 1
    if single.any():
        tails.fill(single, _single_tails(sums, columns[single], floors[single], both))
    if single.all():
        return tails
    columns = columns[~single]
    chi2, df = sums.chi2[columns], sums.df[columns]
    if strata == 1:
        table = isinstance(sums, TableSums)
        tails.fill(~single, group_tails(*sums.groupings(columns), chi2, df, table))
        return tails
    before, after = np.zeros((2, len(columns)))
    for margins in sums.directions(columns):
        varies = np.flatnonzero(margins.variance > 0)
        margins = margins.take(varies)
        z = margins.score / np.sqrt(margins.variance)
        before[varies] += z * z
        after[varies] += normal_equivalent(margin_tails(margins, strata, rows, False).log_p, z)
    tails.log_p[~single] = shrunk(log_p[~single], chi2, df, after / before)
    return tails
