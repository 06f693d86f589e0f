"""A column's levels against the outcome's classes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array
from .._kernels.sums.histograms import Histograms, histograms_of_groups
from .._kernels.sums.tables import pearson_chi2
from .._lazy import lazy
from .forms import (
    MOST_CONTRASTS,
    SQUARE_CELLS,
    QuadraticForm,
    as_contrasts,
    cumulative_squares,
    permutation_covariances,
    rank_of,
    whitened,
    whitening,
)
from .shapes import NullShape, of_levels, skewed_quantile
from .sums import ExchangeableSums, Margins
from .terms import level_terms
from .transform import Transform

Piece = tuple[Array | slice, Array]  # some columns, and their counts (levels, groups, columns)
_MOST_DIMENSIONS = 1500  # levels times classes; whitening costs the cube of this


@dataclass(eq=False, kw_only=True)
class TableSums(ExchangeableSums):
    """Without strata `chi2` is Pearson's, and with them Cochran, Mantel and Haenszel's."""

    pieces: list[Piece]
    odds_ratio: Array  # of 2 x 2 tables without strata, with its logarithm's variance
    odds_variance: Array

    @lazy
    def four_cells(self) -> Array:
        """For each 2 x 2 table the lesser level's counts, then the greater's; else zeros."""
        cells = np.zeros((len(self.n), 4), np.intp)
        for columns, counts in self.pieces if self.outcome.kind == "two classes" else ():
            square = np.flatnonzero(self.df[columns] == 1)
            used = np.asarray(counts[:, :, square].any(axis=1))
            if len(square):
                low, high = used.argmax(axis=0), len(used) - 1 - used[::-1].argmax(axis=0)
                cells[np.arange(len(cells))[columns][square]] = np.hstack(
                    [counts[low, :, square], counts[high, :, square]]
                )
        return cells

    def counts(self, columns: Array) -> Array:
        """Shaped (levels, classes, strata, columns)."""
        strata, places = self.outcome.design.strata, np.full(len(self.n), -1)
        places[columns] = np.arange(len(columns))
        found = [(places[covered], counts) for covered, counts in self.pieces]
        found = [(to[to >= 0], counts[:, :, to >= 0]) for to, counts in found if (to >= 0).any()]
        out = np.zeros(
            (max(len(counts) for _, counts in found), found[0][1].shape[1], len(columns))
        )
        for to, counts in found:
            out[: len(counts), :, to] = counts
        return _by_stratum(out, strata)

    def null_shape(self, columns: Array) -> NullShape:
        counts = self.counts(columns)
        levels, classes = counts.sum(axis=1), counts.sum(axis=0)
        return NullShape.of(of_levels(levels), of_levels(classes))

    def critical(self, columns: Array, z: float) -> Array:
        """That of the worst level in the smallest class."""
        counts = self.counts(columns).sum(axis=2)
        levels, classes, n = counts.sum(axis=1), counts.sum(axis=0), self.n[columns]
        least = np.where(classes > 0, classes, np.inf).min(axis=0)
        mean = np.minimum(levels, n - levels) * least / n
        variance = mean * np.maximum(levels, n - levels) * (n - least) / (n * n)
        skew = np.abs(1 - 2 * levels / n) * (1 - 2 * least / n) / np.sqrt(variance)
        excess = skew * skew - 2 / np.minimum(np.minimum(levels, n - levels), least)
        return np.asarray(np.nanmax(skewed_quantile(skew, excess, z) ** 2, axis=0))

    def groupings(self, columns: Array) -> tuple[Histograms, Array]:
        counts = self.counts(columns)
        levels = np.sort(counts.sum(axis=1), axis=0)
        numbers = np.broadcast_to(np.arange(len(levels), dtype=float)[:, None], levels[:, 0].shape)
        return histograms_of_groups(numbers, levels), counts.sum(axis=0)[:, 0]

    def directions(self, columns: Array) -> list[Margins]:
        counts = self.counts(columns)
        levels, classes = counts.sum(axis=1), counts.sum(axis=0)
        if counts.shape[2] == 1:  # two levels and two classes have rows
            pairs = [[1.0 * ((side[:, 0] > 0).cumsum(axis=0) > 1) for side in (levels, classes)]]
        else:
            contrasts, whitened_sums = _mantel_haenszel(counts)
            best = np.einsum("cdkm,cd->ckm", contrasts, whitened_sums)
            by_cut, _, by_term = np.linalg.svd(best, full_matrices=False)
            pairs = [
                [_cumulated(by_term[:, i].T), -_cumulated(by_cut[:, :, i].T)]
                for i in range(by_term.shape[1])
            ]
            if len(pairs) == 1 and len(classes) == len(levels) == 2:
                pairs = [[np.broadcast_to([[0.0], [1.0]], (2, len(columns)))] * 2]
        return [_margins(counts, a, b) for a, b in pairs]

    def forms(self) -> Iterator[QuadraticForm]:
        """A 2 x 2 table's one contrast has the sign of its log odds ratio."""
        strata = self.outcome.design.strata
        for columns, df, terms, counts in level_terms(self.block, self.outcome, self.df):
            if strata == 1:
                yield _pearson_form(columns, df, terms, counts)
            elif df <= MOST_CONTRASTS:
                contrasts = -_mantel_haenszel(_by_stratum(counts, strata))[0]
                yield QuadraticForm(columns, terms, as_contrasts(contrasts, df), df)


def _by_stratum(counts: Array, strata: int) -> Array:
    return counts.reshape(len(counts), strata, -1, counts.shape[2]).transpose(0, 2, 1, 3)


def _cumulated(steps: Array) -> Array:
    return np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])


def _margins(counts: Array, a: Array, b: Array) -> Margins:
    """For scores of the levels and of the classes."""
    sides = [(a[:, None], counts.sum(axis=1)), (b[:, None], counts.sum(axis=0))]
    n = np.maximum(sides[0][1].sum(axis=0), 1)
    gaps = [scores - (scores * sizes).sum(axis=0) / n for scores, sizes in sides]
    first, second = (
        (gap * gap * sizes).sum(axis=0) for gap, (_, sizes) in zip(gaps, sides, strict=True)
    )
    totals = [(scores * sizes).sum(axis=0) for scores, sizes in sides]
    score = (np.einsum("lksc,lc,kc->sc", counts, a, b) - totals[0] * totals[1] / n).sum(axis=0)
    levels, classes = (histograms_of_groups(scores[:, 0], sizes) for scores, sizes in sides)
    return Margins(levels, classes, score, (first * second / np.maximum(n - 1, 1)).sum(axis=0))


def _mantel_haenszel(counts: Array) -> tuple[Array, Array]:
    """Contrasts of the rows before each cut and beyond each level, and their observed values."""
    levels, classes = counts.sum(axis=1), counts.sum(axis=0)
    n = levels.sum(axis=0)
    expected = np.einsum("lsc,ksc->lkc", levels / np.maximum(n, 1), classes)
    sums = -(counts.sum(axis=2) - expected).cumsum(axis=0).cumsum(axis=1)[:-1, :-1]
    covariances = permutation_covariances(
        cumulative_squares(classes), cumulative_squares(levels), n
    )
    contrasts = whitened(covariances)
    return contrasts, np.einsum("cdkm,mkc->cd", contrasts, sums)


def _pearson_form(columns: Array, df: int, terms: list[Array], counts: Array) -> QuadraticForm:
    levels, classes = counts.sum(axis=1), counts.sum(axis=0)
    n = levels.sum(axis=0)
    root_n = np.sqrt(n)
    contrasts = [
        {(k, m): -root_n * a * b for k, a in by_class.items() for m, b in by_level.items()}
        for by_class in whitening(classes)
        for by_level in whitening(levels)
    ]
    # The statistic is n * sum(count^2 / (level's size * class's size)) - n. With two classes
    # the second's counts follow from the first's, which gives one more factor of n.
    # The counts are floats, so their product cannot wrap around.
    sizes = np.maximum(levels, 1).prod(axis=0) * np.maximum(classes, 1).prod(axis=0)
    spacing = (n * n if len(classes) == 2 else n) / sizes
    return QuadraticForm(columns, terms, contrasts, df, spacing=spacing)


def _within_strata(counts: Array, strata: int, block: Block, columns: Array) -> Array:
    """The rows of `pearson_chi2`. Columns are grouped by their number of levels."""
    out, used = np.full((5, counts.shape[2]), np.nan), np.asarray(counts.any(axis=1))
    out[1], out[2], sizes = 0, counts.sum(axis=(0, 1)), used.sum(axis=0)
    classes = counts.shape[1] // strata
    if sizes.max() * classes > _MOST_DIMENSIONS:
        raise block.refuse(
            int(columns[sizes.argmax()]) % block.width,
            "has too many levels and classes to compare within strata. Merge the rare ones.",
        )
    for size in np.unique(sizes[sizes > 1]).tolist():
        alike = np.flatnonzero(sizes == size)
        step = max(SQUARE_CELLS // (strata * (size**2 + classes**2) + (size * classes) ** 2), 1)
        for places in np.split(alike, range(step, len(alike), step)):
            order = np.argsort(~used[:, places], axis=0, kind="stable")[:size, None]
            packed = np.take_along_axis(counts[:, :, places], order, axis=0).astype(np.float64)
            contrasts, values = _mantel_haenszel(_by_stratum(packed, strata))
            out[1, places] = rank_of(contrasts)
            out[0, places] = np.where(out[1, places] > 0, (values * values).sum(axis=1), np.nan)
    return out


def table_sums(
    block: Block, outcome: Outcome, transform: Transform, pieces: list[Piece] | None = None
) -> TableSums:
    pieces = pieces or [(columns, counts) for columns, counts, _, _ in block.tables(outcome)]
    strata, width = outcome.design.strata, sum(counts.shape[2] for _, counts in pieces)
    if strata == 1 and isinstance(pieces[0][0], slice):
        results = pearson_chi2(pieces[0][1])
    else:
        results, places = np.empty((5, width)), np.arange(width)
        for columns, counts in pieces:
            results[:, columns] = (
                pearson_chi2(counts)
                if strata == 1
                else _within_strata(counts, strata, block, places[columns])
            )
    return TableSums(
        block=block,
        outcome=outcome,
        transform=transform,
        chi2=results[0],
        df=results[1],
        n=results[2],
        odds_ratio=results[3],
        odds_variance=results[4],
        pieces=pieces,
    )
