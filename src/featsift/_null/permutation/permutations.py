"""Relabellings: drawn at random, enumerated, or given by the user.

A relabelling is held as an *order* of the rows: the row in place k receives the k-th smallest
outcome. A column with missing values follows the same order, skipping the rows it lacks, and
hands out only its own rows' outcomes. So its class sizes never change.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.outcome import Outcome
from ..._kernels.jit import Array
from ..._kernels.permute.shuffles import arrange, shuffle
from ..._kernels.permute.subset_sums import MOST_CUTS, encode

BATCH = 2560  # relabellings to a pass, so that their codes and sums stay in cache
_DRAWN_CELLS = 2**18

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass(eq=False)
class Relabellings:
    orders: Array  # (relabellings, rows)
    codes: list[Array]  # each batch of orders, as table entries; empty where tables do not pay
    enumerated: bool
    seed: int | None
    recipe: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process draws its own copy, which is cheaper than sending one."""
        return relabel, self.recipe

    def __len__(self) -> int:
        return len(self.orders)

    def pvalues(self, counts: Array) -> Array:
        """A drawn sample gets the true labels as one more member, which keeps the test valid."""
        return counts / len(self) if self.enumerated else (counts + 1) / (len(self) + 1)


def read_permutations(permutations: Any, rows: int) -> int | Array:
    """A count, or a checked array of permutations of X's rows."""
    given = np.asarray(permutations)
    if given.dtype.kind in "iu" and given.ndim == 0 and given >= 0:
        return int(given)
    if given.dtype.kind not in "iu" or given.ndim != 2 or given.shape[1] != rows or not len(given):
        what = repr(permutations) if given.ndim == 0 else f"{given.dtype} of shape {given.shape}"
        raise ValueError(
            "permutations must be a non-negative integer, 'adaptive' or an integer array of shape "
            f"(relabellings, {rows}), not {what}."
        )
    for start in range(0, len(given), BATCH):
        wrong = (np.sort(given[start : start + BATCH], axis=1) != np.arange(rows)).any(axis=1)
        if wrong.any():
            raise ValueError(
                f"Row {start + wrong.argmax()} of permutations is not a permutation: it must "
                f"hold each of 0 to {rows - 1} once. Pass row indices, not shuffled labels."
            )
    return given


def relabel(
    permutations: int | Array, outcome: Outcome, seed: int, each: Mapper = map
) -> Relabellings:
    """`each` is a map that may spread its calls over threads."""
    start = outcome.order[outcome.places].astype(
        np.uint16 if len(outcome.order) <= 2**16 else np.uint32
    )
    total = count_arrangements(outcome, permutations) if isinstance(permutations, int) else None
    if not isinstance(permutations, int):
        orders = _from_permutations(permutations, outcome).astype(start.dtype, order="C")
        if (
            outcome.strata is not None
            and (outcome.strata[orders] != outcome.strata[outcome.order]).any()
        ):
            raise ValueError("permutations moves rows between strata. Permute within each stratum.")
    elif total is not None:
        orders = _enumerate_strata(outcome, total, seed).astype(start.dtype)
    else:
        orders = _draw(start, outcome, permutations, seed, each)
    cuts = outcome.bounds[1:-1]
    batches = [orders[first : first + BATCH] for first in range(0, len(orders), BATCH)]
    codes = (
        list(each(lambda batch: encode(batch, cuts), batches)) if 0 < len(cuts) <= MOST_CUTS else []
    )
    used = seed if isinstance(permutations, int) else None
    return Relabellings(orders, codes, total is not None, used, (permutations, outcome, seed))


def count_arrangements(outcome: Outcome, limit: int) -> int | None:
    """The number of distinct relabellings, or None if it exceeds `limit`."""
    if outcome.covariates is not None:  # residuals are permuted, and those of a class differ
        return None
    total = 1
    for places in _strata(outcome):
        placed = 0
        for size in np.unique(outcome.values[outcome.order[places]], return_counts=True)[
            1
        ].tolist():
            placed += size
            if min(size, placed - size) > limit.bit_length():
                return None
            total *= math.comb(placed, size)
            if total > limit:
                return None
    return total


def _strata(outcome: Outcome) -> list[Array]:
    """Each stratum's places in an order."""
    sizes: Any = [] if outcome.strata is None else np.bincount(outcome.strata).cumsum()[:-1]
    return np.split(outcome.places, sizes)


def _enumerate_strata(outcome: Outcome, total: int, seed: int) -> Array:
    orders, digits = np.empty((total, len(outcome.order)), np.intp), np.arange(total)
    for places in _strata(outcome):
        rows = outcome.order[places]
        own = Outcome(outcome.values[rows], outcome.labels)
        count = count_arrangements(own, total) or 1
        digits, picks = np.divmod(digits, count)
        orders[:, places] = rows[_enumerate(own, count, seed)][picks]
    return orders


def _draw(start: Array, outcome: Outcome, count: int, seed: int, each: Mapper) -> Array:
    orders = np.empty((count, len(start)), start.dtype)
    size = max(_DRAWN_CELLS // len(start), 1)
    borders = np.cumsum([0, *map(len, _strata(outcome))])

    def fill(chunk: int) -> None:
        part = orders[chunk * size : (chunk + 1) * size]
        source = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(chunk,)))
        shuffle(start, borders, source.state["state"]["state"], part)
        if outcome.strata is not None:
            part[:] = part.take(outcome.places.argsort(), axis=1)

    list(each(fill, range(-(-count // size))))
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


def _from_permutations(permutations: Array, outcome: Outcome) -> Array:
    """Row b gives row i the outcome of row ``permutations[b, i]``. Dropped rows are skipped."""
    count, rows = permutations.shape
    receivers = np.empty((count, rows), np.int32)
    np.put_along_axis(receivers, permutations.astype(np.intp, copy=False), np.arange(rows), axis=1)
    if outcome.kept is None:
        return receivers[:, outcome.order]
    renumbered = np.full(rows, -1, np.int32)
    renumbered[outcome.kept] = np.arange(len(outcome.kept))
    donors = np.concatenate([outcome.kept[outcome.order], np.flatnonzero(renumbered < 0)])
    orders = renumbered[receivers[:, donors]]
    return np.asarray(orders[orders >= 0].reshape(count, -1))
