"""Signed ranks of the differences within pairs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.subjects import Averages
from .._kernels.jit import Array
from .._kernels.sums.histograms import histograms_of_groups
from .forms import QuadraticForm
from .shapes import NullShape
from .sums import ExchangeableSums, Margins
from .transform import Transform


def is_paired(outcome: Outcome) -> bool:
    """Whether every stratum has one row of each of two classes."""
    pairs = outcome.kind == "two classes" and 2 * outcome.design.strata == len(outcome.values)
    return bool(pairs and outcome.contrasts == 1 and (np.diff(outcome.bounds) == 1).all())


@dataclass(eq=False, kw_only=True)
class PairSums(ExchangeableSums):
    """The score is half the sum of the signed ranks, and `spread` the sum of their sizes."""

    differences: Array  # (pairs, columns)
    ranks: Array  # signed; zero for a pair without a difference

    def null_shape(self, columns: Array) -> NullShape:
        ranks, variance = self.ranks[:, columns], 4 * self.variance[columns]
        count, none = np.count_nonzero(ranks, axis=0), np.zeros(len(columns))
        ties = 1 - 6 * variance / (count * (count + 1) * (2 * count + 1))  # a quarter at most
        step = np.cbrt(4 * np.maximum(ties, 0)) * count / np.sqrt(variance)
        return NullShape(none, none, 2 * (ranks**4).sum(axis=0) / variance**2, step)

    def untied(self, columns: Array) -> Array:
        count = np.count_nonzero(self.ranks[:, columns], axis=0)
        return np.asarray(24 * self.variance[columns] == count * (count + 1) * (2 * count + 1))

    def separation(self) -> Array:
        gaps = self.differences / np.fmax.reduce(np.abs(self.differences))  # squares stay in range
        mean = np.nansum(gaps, axis=0) / (self.n / 2)
        return np.asarray(mean * mean * (self.n / 2) / np.nansum((gaps - mean) ** 2, axis=0))

    def directions(self, columns: Array) -> list[Margins]:
        sizes, marks = np.abs(self.ranks[:, columns]), np.array([0.0, 1.0])[:, None, None]
        counts = np.broadcast_to(sizes > 0, (2, *sizes.shape))
        a, b = (histograms_of_groups(scores, counts) for scores in (marks * sizes, marks))
        return [Margins(a, b, self.score[columns], self.variance[columns])]

    def forms(self) -> Iterator[QuadraticForm]:
        for _, columns in self.by_df():
            scores = np.zeros((len(self.outcome.values), len(columns)))
            scores[self.outcome.order[1::2]] = self.ranks[:, columns]
            yield QuadraticForm(columns, [scores], [{(0, 0): -(self.variance[columns] ** -0.5)}])


def pair_sums(block: Block, outcome: Outcome, transform: Transform) -> PairSums:
    design = outcome.design
    rows = outcome.order[design.sizes[design.codes] == 2]  # a column's own rows may break a pair
    first, second = (block.panel[rows[k::2]].astype(np.float64) for k in (0, 1))
    differences = np.where(first == second, 0.0, second - first)  # infinities may be equal
    sizes = np.where(differences == 0, np.nan, np.abs(differences))
    subjects = outcome.design.subjects
    if subjects is not None and subjects.sizes.max() > 1:  # how means are rounded must not matter
        largest = np.maximum(np.abs(first), np.abs(second)) + sizes
        sizes = Averages(sizes, subjects.sizes.max(keepdims=True), largest).tied_means()
    ranks = np.nan_to_num(np.copysign(Block(sizes, block.names).ranks.values + 1.0, differences))
    variance = (ranks * ranks).sum(axis=0) / 4
    score = np.where(variance > 0, ranks.sum(axis=0) / 2, np.nan)
    return PairSums(
        block=block,
        outcome=outcome,
        transform=transform,
        n=2.0 * (differences == differences).sum(axis=0),
        df=1.0 * (variance > 0),
        chi2=score * score / variance,
        score=score,
        variance=variance,
        spread=np.abs(ranks).sum(axis=0),
        differences=differences,
        ranks=ranks,
    )
