"""Permutations that are listed: by the user, or by enumerating all there are."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from ..._data.outcome import Outcome
from ..._kernels.jit import Array
from ..._kernels.permute.shuffles import arrange

_CHECKED = 2048  # permutations at a time


def read_permutations(permutations: Any, rows: int) -> int | Array:
    """A count, or a checked array of permutations of X's rows."""
    given = np.asarray(permutations)
    if given.dtype.kind in "iu" and given.ndim == 0 and given >= 0:
        return int(given)
    if given.dtype.kind not in "iu" or given.ndim != 2 or given.shape[1] != rows or not len(given):
        what = repr(permutations) if given.ndim == 0 else f"{given.dtype} of shape {given.shape}"
        raise ValueError(
            "permutations must be a non-negative integer, 'adaptive' or an integer array of shape "
            f"(permutations, {rows}), not {what}."
        )
    for start in range(0, len(given), _CHECKED):
        wrong = (np.sort(given[start : start + _CHECKED], axis=1) != np.arange(rows)).any(axis=1)
        if wrong.any():
            raise ValueError(
                f"Row {start + wrong.argmax()} of permutations is not a permutation: it must "
                f"hold each of 0 to {rows - 1} once. Pass row indices, not shuffled labels."
            )
    return given


def log_arrangements(outcome: Outcome) -> float:
    """The logarithm of the number of distinct ways to permute the outcome within strata."""
    alike = np.diff(outcome.ties if outcome.labels is None else outcome.bounds)
    return float(gammaln(outcome.design.sizes + 1).sum() - gammaln(alike + 1).sum())


def count_arrangements(outcome: Outcome, limit: int) -> int | None:
    """That number, or None if it exceeds `limit`."""
    if outcome.design.covariates is not None:  # residuals are permuted, and those of a class differ
        return None
    if limit < 1 or log_arrangements(outcome) > math.log(limit) + 0.1:
        return None
    ties, design = outcome.ties, outcome.design
    placed = ties[1:] - design.starts[design.codes[ties[:-1]]]
    total = math.prod(map(math.comb, placed.tolist(), np.diff(ties).tolist()))
    return total if total <= limit else None


def enumerate_orders(outcome: Outcome, total: int, seed: int) -> Array:
    orders, digits = np.empty((total, len(outcome.order)), np.intp), np.arange(total)
    for start, stop in zip(outcome.design.starts, outcome.design.starts[1:], strict=False):
        rows = outcome.order[start:stop]
        stratum = Outcome(outcome.values[rows], outcome.labels)
        count = count_arrangements(stratum, total) or 1
        digits, picks = np.divmod(digits, count)
        orders[:, start:stop] = rows[_enumerate(stratum, count, seed)][picks]
    return orders


def _enumerate(outcome: Outcome, total: int, seed: int) -> Array:
    """Every arrangement once, the true one first.

    Within a class the order matters only to columns with missing values. It is shuffled there,
    so that what those columns see is uniform too.
    """
    labels = np.empty((total, len(outcome.order)), np.int32)
    labels[0] = np.unique(outcome.values, return_inverse=True)[1][outcome.order]
    arrange(labels)
    keys = labels + np.random.default_rng(seed).random(labels.shape) / 2
    keys[0] = labels[0]
    return outcome.order[keys.argsort(axis=1, kind="stable")]


def given_orders(permutations: Array, outcome: Outcome) -> Array:
    """Row b gives row i the outcome of row ``permutations[b, i]``. Dropped rows are skipped."""
    if outcome.design.subjects is not None:
        raise ValueError(
            "With subjects, whole subjects are permuted. Pass a number of permutations."
        )
    count, rows = permutations.shape
    receivers = np.empty((count, rows), np.int32)
    np.put_along_axis(receivers, permutations.astype(np.intp, copy=False), np.arange(rows), axis=1)
    if outcome.kept is None:
        orders = receivers[:, outcome.order]
    else:
        renumbered = np.full(rows, -1, np.int32)
        renumbered[outcome.kept] = np.arange(len(outcome.kept))
        donors = np.concatenate([outcome.kept[outcome.order], np.flatnonzero(renumbered < 0)])
        orders = renumbered[receivers[:, donors]]
        orders = orders[orders >= 0].reshape(count, -1)
    if outcome.design.strata > 1 and (outcome.design.codes[orders] != outcome.design.codes).any():
        raise ValueError("permutations moves rows between strata. Permute within each stratum.")
    return np.asarray(orders)
