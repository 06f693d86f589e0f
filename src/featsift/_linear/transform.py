"""How a linear statistic turns a block of columns, and the outcome, into scores for the rows."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.design import Design
from .._data.outcome import Outcome
from .._kernels.jit import Array

Coding = Literal["values", "ranks", "signed ranks", "levels"]
TERM_CELLS = 2**21  # bounds the terms that are held at once
_MOST_CELLS = 2**27  # of one column's indicators


class Transform(NamedTuple):
    """Ranks are taken within strata. Levels are indicators: of classes, on the outcome's side."""

    column: Coding
    outcome: Coding
    likelihood: bool = False  # whether the test is the score test of a logistic or Cox model

    @property
    def normal_model(self) -> bool:
        """Whether the textbook test is that of a linear model with normal errors."""
        return "values" in self[:2] and not self.likelihood

    def terms(self, block: Block, outcome: Outcome) -> Iterator[tuple[Array, Array]]:
        """Some columns, and their scores as (terms, rows, columns) with NaN for gaps.

        Term m of a categorical column marks the rows beyond its m-th level.
        """
        rows = len(outcome.values)
        counts = np.ones(block.width, np.intp)
        if self.column == "levels":
            next(block.tables(outcome))  # it refuses continuous values
            block = block.codes
            counts = np.fmax.reduce(block.values, axis=0, initial=1).astype(np.intp)
            if counts.max(initial=1) * rows > _MOST_CELLS:
                raise block.refuse(
                    int(counts.argmax()), "has too many levels to adjust. Merge the rare ones."
                )
        for count in np.unique(counts).tolist():
            alike, size = np.flatnonzero(counts == count), max(TERM_CELLS // (rows * count), 1)
            for columns in np.split(alike, range(size, len(alike), size)):
                piece = block if len(columns) == block.width else block.take(columns)
                if self.column == "levels":
                    marks = piece.values > np.arange(count)[:, None, None]
                    yield columns, np.where(piece.values == piece.values, marks, np.nan)
                else:
                    yield columns, self.numbers(piece, outcome).panel.astype(np.float64)[None]

    def numbers(self, block: Block, outcome: Outcome) -> Block:
        """Values, in the units of their moments; or ranks, stretched to one range in all strata."""
        if self.column == "values":
            return block.in_units(block.moments(outcome))
        ranks = block.ranks_within(outcome.design)
        if outcome.design.strata == 1:
            return ranks
        return Block(stretched(ranks.values, outcome.design), *block.header)


def stretched(ranks: Array, design: Design) -> Array:
    """Ranks within strata, centred and on the scale of ranks among all the rows."""
    sizes = design.totals(ranks == ranks)
    return np.asarray(
        design.centre(ranks) * design.expand(sizes.sum(axis=0) / np.maximum(sizes, 1))
    )
