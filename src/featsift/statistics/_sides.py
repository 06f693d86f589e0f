"""The two sides of a comparison within strata: numbers, or levels. Rows are sorted by stratum."""

from typing import NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._kernels.jit import Array


class Layout(NamedTuple):
    rows: Array
    strata: Array  # of those rows
    starts: Array

    def totals(self, values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, self.starts, dtype=np.float64))


def layout(outcome: Outcome) -> Layout:
    """Without strata, all rows form one."""
    strata = outcome.strata
    return layout_of(np.zeros(len(outcome.values), np.intp) if strata is None else strata)


def layout_of(groups: Array) -> Layout:
    rows = groups.argsort(kind="stable")
    strata = groups[rows]
    return Layout(rows, strata, strata.searchsorted(np.arange(strata[-1] + 1)))


class Side(NamedTuple):
    """Arrays have one column if all columns share them. Level 0 has no dimension of its own."""

    values: Array  # (rows, columns): centred numbers or codes; NaN where missing
    sizes: Array  # (strata, columns)
    squares: Array  # (strata, columns, dimensions, dimensions), about the strata's means
    counts: Array | None = None  # (strata, columns, levels)

    def scored(self, direction: Array) -> Array:
        """Each row's score along a direction, which is shaped (columns, dimensions)."""
        if self.counts is None:
            return np.asarray(self.values * direction[:, 0])
        scores = np.c_[np.zeros(len(direction)), direction, np.full(len(direction), np.nan)]
        return scores[
            np.arange(len(scores)), np.fmin(self.values, scores.shape[1] - 1).astype(np.intp)
        ]


def numbers(values: Array, by: Layout, ranked: bool) -> Side:
    """Ranks are taken within strata, and divided by one more than their number (van Elteren)."""
    if ranked:
        names, offsets = range(values.shape[1]), by.strata[:, None] * (len(values) + 1.0)
        values = Block(Block(values, names).ranks.values + offsets, names).ranks.values
    values = values.astype(np.float64)
    values -= np.fmax.reduceat(values, by.starts)[by.strata]
    present = values == values
    sizes = by.totals(present)
    values -= (by.totals(np.where(present, values, 0)) / sizes)[by.strata]
    if ranked:
        values /= sizes[by.strata] + 1
    return Side(values, sizes, by.totals(np.where(present, values * values, 0))[:, :, None, None])


def _tally(codes: Array, levels: int, groups: Array, weights: Array | None = None) -> Array:
    """Shaped (groups, columns, levels)."""
    width, size = codes.shape[1], (int(groups[-1]) + 1) * codes.shape[1] * (levels + 1)
    level = np.fmin(codes, levels).astype(np.intp)  # missing values go one past the end
    cells = (groups[:, None] * width + np.arange(width)) * (levels + 1) + level
    totals = np.bincount(cells.ravel(), None if weights is None else weights.ravel(), size)
    return totals.reshape(-1, width, levels + 1)[:, :, :levels].astype(np.float64)


def levels(codes: Array, count: int, by: Layout) -> Side:
    counts = _tally(codes, count, by.strata)
    sizes, own = counts.sum(axis=2), counts[:, :, 1:]
    shares = own / np.maximum(sizes, 1)[:, :, None]
    return Side(codes, sizes, own[..., None] * (np.eye(count - 1) - shares[:, :, None]), counts)


def cross(a: Side, b: Side) -> Array:
    """Centred sums of products, shaped (columns, a's dimensions, b's dimensions)."""
    x, y = np.broadcast_arrays(a.values, b.values)
    together = np.zeros(len(x), np.intp)
    if a.counts is None and b.counts is None:
        return np.asarray(np.nansum(x * y, axis=0)[:, None, None])
    if a.counts is None:
        return cross(b, a).transpose(0, 2, 1)
    size = a.counts.shape[2]
    if b.counts is None:
        return _tally(x, size, together, y)[0, :, 1:, None]
    joint = _tally(x * np.float64(b.counts.shape[2]) + y, size * b.counts.shape[2], together)
    expected = np.einsum("swl,swk->wlk", a.counts / np.maximum(a.sizes, 1)[:, :, None], b.counts)
    return np.asarray(joint.reshape(expected.shape) - expected)[:, 1:, 1:]


def whiten(covariance: Array) -> Array:
    """For each matrix, uncorrelated contrasts of variance one as rows, then rows of zeros."""
    if covariance.shape[1] == 1:
        return np.where(covariance > 0, covariance**-0.5, 0.0)
    values, vectors = np.linalg.eigh(covariance)
    scales = np.where(values > 1e-10 * values[:, -1:], np.abs(values) ** -0.5, 0.0)
    return np.asarray(vectors * scales[:, None]).transpose(0, 2, 1)[:, ::-1]
