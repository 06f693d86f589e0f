"""What a screening of many outcomes does to one block of columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.outcomes import Outcomes
from .._kernels.jit import Array
from .._linear.crossed import (
    CrossedSums,
    Standardised,
    crossed_sums,
    nearly_perfect,
    standardise,
    standardise_roughly,
)
from .._null.candidates import Search, may_change
from .._null.methods import ASYMPTOTIC, NONE
from .._null.permutation.draws import Mapper
from .._null.refinement import TINY
from .._null.scaled_residuals import DEVIATIONS
from .._null.tails import Tails
from .._null.textbook import Alternative
from ..statistics import Pearson, Spearman, Statistic
from .executor import Worker
from .job import ScreeningJob, reported

Correlation = Pearson | Spearman
_CELLS = 2**18  # of a tile's values, and of its results, which then stay in cache
_ROUGH_CELLS = 2**21  # the same where only a few pairs have results
_NARROWEST = 128  # columns of a tile; BLAS needs some width


class Piece(NamedTuple):
    """Results for pairs of an outcome and a column of X. Both broadcast to the fields' shape."""

    outcomes: Array
    columns: Array
    fields: dict[str, Array]


class Tested(NamedTuple):
    """How many more columns some outcomes were tested against."""

    outcomes: Array
    counts: Array | int


Found = list[Piece | Tested]


def present(fields: dict[str, Array | None]) -> dict[str, Array]:
    return {name: values for name, values in fields.items() if values is not None}


def held(piece: Piece, below: float | None) -> Piece:
    """The pairs whose p-value lies `below` a limit. All arrays have one dimension."""
    if below is None:
        return piece
    if (piece.fields["method"] == NONE).any():
        raise ValueError("This statistic has no p-value for keep_below. Pass permutations.")
    places = np.flatnonzero(piece.fields["log10_pvalue"] < math.log10(below))
    outcomes = np.broadcast_to(piece.outcomes, piece.columns.shape)
    fields = {name: values[places] for name, values in piece.fields.items()}
    return Piece(outcomes[places], piece.columns[places], fields)


def of_one_outcome(
    k: Array, columns: Array, fields: dict[str, Array], below: float | None
) -> Found:
    count = int(np.count_nonzero(fields["statistic"] == fields["statistic"]))
    return [held(Piece(k, columns, fields), below), Tested(k, count)]


@dataclass(frozen=True)
class EachOutcomeJob:
    """Outcomes one after another, each with the places of its rows if it lacks any."""

    indices: Array  # in Y
    alternative: Alternative
    refined: bool | None  # whether p-values are those of method="auto"; None if none are wanted
    below: float | None
    outcomes: list[tuple[Outcome, Array | None]] | Outcomes

    def __call__(self, statistic: Statistic, block: Block, worker: Worker) -> Found:
        return [
            found
            for k in range(len(self.indices))
            for found in self._one(statistic, block, k, worker)
        ]

    def _screen(
        self, statistic: Statistic, block: Block, outcome: Outcome, worker: Worker
    ) -> dict[str, Array]:
        worker.checkpoint()
        if self.refined is None:
            return {"statistic": statistic.measure(block, outcome).statistic}
        job = ScreeningJob(outcome, self.alternative, self.refined)
        return present(job(statistic, block, worker).fields)

    def _one(self, statistic: Statistic, block: Block, k: int, worker: Worker) -> Found:
        outcomes = self.outcomes
        outcome, rows = outcomes.alone(k) if isinstance(outcomes, Outcomes) else outcomes[k]
        fields = self._screen(
            statistic, block if rows is None else block.take_rows(rows), outcome, worker
        )
        block.forget(outcome)
        return of_one_outcome(
            self.indices[k : k + 1], np.asarray(block.positions), fields, self.below
        )


def suits_product(rows: Outcome) -> bool:
    """With few rows, or few in a stratum, any p-value may have to be counted."""
    return len(rows.values) > TINY and not rows.design.small_strata


@dataclass(frozen=True)
class ProductJob(EachOutcomeJob):
    """Correlations come from one matrix product. What that cannot settle is screened as pairs of a
    column and an outcome or, if the outcome has gaps, for that outcome alone.
    """

    outcomes: Outcomes

    def __call__(self, statistic: Statistic, block: Block, worker: Worker) -> Found:
        correlation = type(statistic) in (Pearson, Spearman)
        if not correlation or (self.below is None and self.outcomes.design.strata > 1):
            return super().__call__(statistic, block, worker)
        assert isinstance(statistic, Correlation)
        return [*(self._all if self.below is None else self._smallest)(statistic, block, worker)]

    def prepare(self, statistic: Statistic, each: Mapper) -> None:
        """Model the outcomes' variances with all threads, which would each do it otherwise."""
        adjusted = self.refined and self.outcomes.design.covariates is not None
        if adjusted and isinstance(statistic, Correlation):
            self.outcomes.derived(DEVIATIONS[statistic.transform.column], each)

    def _tiles(self, block: Block, worker: Worker, cells: int) -> Iterator[tuple[int, Block]]:
        width = max(cells // max(self.outcomes.values.shape), _NARROWEST)
        for first in range(0, block.width, width):
            worker.checkpoint()
            yield first, block.take(range(first, min(first + width, block.width)))

    def _smallest(
        self, statistic: Correlation, block: Block, worker: Worker
    ) -> Iterator[Piece | Tested]:
        assert self.below is not None
        outcomes, coding = self.outcomes, statistic.transform.column
        candidates = outcomes.derived(
            Search(coding, self.below, self.alternative, bool(self.refined))
        )
        pairs, tested = [(np.empty(0, np.intp), np.empty(0, np.intp))], 0
        for first, tile in self._tiles(block, worker, _ROUGH_CELLS):
            for x in standardise_roughly(tile, outcomes, coding):
                pairs += [(k, first + j) for k, j in candidates.among(x)]
                tested += len(x.columns)
        yield Tested(self.indices, tested * candidates.testable)
        k, j = np.hstack(pairs)
        complete = outcomes.complete[k]
        yield from self._by_textbook(statistic, block, k[complete], j[complete], worker)
        order = np.flatnonzero(~complete)[np.argsort(k[~complete], kind="stable")]
        for places in np.split(order, np.flatnonzero(np.diff(k[order])) + 1) if len(order) else ():
            yield self._one(statistic, block.take(j[places]), k[places[0]], worker)[0]

    def _textbook(
        self, statistic: Correlation, sums: CrossedSums, x: Standardised
    ) -> tuple[dict[str, Array], Array]:
        """The pairs' fields, and which pairs have to be screened again."""
        measures, again = statistic.finish(sums), nearly_perfect(sums)
        if self.refined is None:
            return {"statistic": measures.statistic}, again
        measures.details = sums
        log_p = np.asarray(statistic.log_pvalue(measures, self.alternative))
        if self.refined:
            again[may_change(sums, x, log_p, self.alternative)] = True
        return present(reported(statistic, measures, Tails.of(log_p, ASYMPTOTIC))), again

    def _by_textbook(
        self, statistic: Correlation, block: Block, k: Array, j: Array, worker: Worker
    ) -> Iterator[Piece]:
        """As `_pairs`, which is many times slower, and so gets only the pairs that need it."""
        outcomes, left = self.outcomes, np.ones(len(k), bool)
        size, order = max(_CELLS // len(outcomes.values), 16), j.argsort(kind="stable")
        for start in range(0, len(k) if outcomes.design.strata == 1 else 0, size):
            worker.checkpoint()
            run = order[start : start + size]
            columns, places = np.unique(j[run], return_inverse=True)
            x = standardise(tile := block.take(columns), outcomes, statistic.transform.column)
            sums = crossed_sums(tile, x, outcomes, statistic.transform, (k[run], places))
            fields, again = self._textbook(statistic, sums, x)
            left[run] = again = again | (x.n[places] < len(outcomes.values))
            fields = {name: values[~again] for name, values in fields.items()}
            positions = np.asarray(tile.positions)[places[~again]]
            yield held(Piece(self.indices[k[run[~again]]], positions, fields), self.below)
        yield from self._pairs(statistic, block, k[left], j[left], worker)

    def _pairs(
        self, statistic: Correlation, block: Block, k: Array, j: Array, worker: Worker
    ) -> Iterator[Piece]:
        size = max(_CELLS // 2 // len(self.outcomes.values), 16)
        for start in range(0, len(k), size):
            met, chosen = k[start : start + size], block.take(j[start : start + size])
            fields = self._screen(
                statistic, Block(chosen.values, chosen.names, met), self.outcomes, worker
            )
            yield held(Piece(self.indices[met], np.asarray(chosen.positions), fields), self.below)

    def _all(
        self, statistic: Correlation, block: Block, worker: Worker
    ) -> Iterator[Piece | Tested]:
        """Later pieces replace what earlier ones say."""
        outcomes, pairs, gappy = self.outcomes, [], []
        for first, tile in self._tiles(block, worker, _CELLS):
            x = standardise(tile, outcomes, statistic.transform.column)
            sums = crossed_sums(tile, x, outcomes, statistic.transform)
            fields, again = self._textbook(statistic, sums, x)
            fields = {name: values.reshape(-1, tile.width) for name, values in fields.items()}
            yield Piece(self.indices[:, None], np.asarray(tile.positions), fields)
            complete = x.n == len(outcomes.values)
            k, j = np.nonzero(again.reshape(-1, tile.width) & complete & outcomes.complete[:, None])
            pairs.append([k, first + j])
            gappy.append(first + np.flatnonzero(~complete))
        k, j = np.hstack(pairs)
        yield from self._pairs(statistic, block, k, j, worker)
        with_gaps = block.take(np.concatenate(gappy))
        for place, whole in enumerate(outcomes.complete.tolist()):
            if (left := with_gaps if whole else block).width:
                yield from self._one(statistic, left, place, worker)
