"""Draws of the outcome, made a batch at a time from a seed, and kept while there is room.

A permutation is held as an *order* of the rows: the row in place k receives the outcome of row
``outcome.order[k]``. A column with missing values follows the same order, skipping the rows it
lacks, and hands out only its own rows' outcomes. So its class sizes never change.
"""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from ..._data.capacity import check_memory
from ..._data.outcome import Outcome
from ..._kernels.jit import Array
from ..._kernels.permute.shuffles import hand_out, shuffle
from ..._kernels.permute.subset_sums import MOST_CUTS, encode
from ..._linear.forms import Weights
from .arrangements import count_arrangements, enumerate_orders, given_orders

BATCH = 5120  # draws to a pass: enough to repay its tables, while their sums stay in cache
_SEEDED_CELLS = 2**18  # draws times rows that share a stream of random numbers
_CODED_CELLS, _ORDERED_CELLS = 2**28, 2**23  # in a batch of bits, and in any other
_LEAST_KEPT, _MOST_KEPT = 2**27, 2**30  # bytes
# Measured peaks: maxT's for each draw, and for each row of a permutation that is listed.
_DRAW_BYTES, _GIVEN_BYTES, _ENUMERATED_BYTES = 170, 12, 30

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Kept = TypeVar("Kept", bound=_Sized)


class _Store:
    """What has been drawn, in so many bytes. Threads that want the same thing make it once."""

    def __init__(self, room: int) -> None:
        self.room, self.full = room, False
        self._kept: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def begun(self, key: Hashable) -> bool:
        return key in self._locks

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

    def get(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        if self.full and key not in self._kept:  # to wait for another thread would gain nothing
            return make()
        with self._locks.setdefault(key, threading.Lock()):
            if (found := self._kept.get(key)) is None:
                found = make()
                self.full |= found.nbytes > self.room
                if not self.full:
                    self._kept[key], self.room = found, self.room - found.nbytes
            return found


@dataclass(frozen=True, eq=False)
class DrawnWeights(Weights):
    """Weights that a null model draws in its own way, shaped (draws, sets, rows)."""

    draw: Callable[["Batch"], Array] = field(kw_only=True)


class Draws:
    """`permutations` is a count or the user's array. What is drawn may take as much memory as
    `cells` values of X do.
    """

    def __init__(
        self, permutations: int | Array, outcome: Outcome, seed: int, cells: int = 0
    ) -> None:
        self.outcome, self._recipe = outcome, (permutations, outcome, seed, cells)
        self.rows, self.seed = len(outcome.values), seed if isinstance(permutations, int) else None
        self.dtype = np.uint16 if self.rows <= 2**16 else np.uint32
        self.listed: Array | None = None
        given = not isinstance(permutations, int)
        total = None if given else count_arrangements(outcome, int(permutations))
        self._count = total or (len(np.asarray(permutations)) if given else int(permutations))
        self.enumerated = total is not None
        cell = _GIVEN_BYTES if given else _ENUMERATED_BYTES * self.enumerated
        check_memory(
            self._count * (_DRAW_BYTES + cell * self.rows),
            f"{self._count:,} permutations of {self.rows:,} rows",
            "Pass a smaller number. For small p-values, permutations='adaptive' draws many only "
            "for the columns that need them.",
        )
        if given:
            orders = given_orders(np.asarray(permutations), outcome)
            self.listed = orders.astype(self.dtype, order="C")
        elif total:
            self.listed = enumerate_orders(outcome, total, seed).astype(self.dtype)
        self.store = _Store(min(max(4 * cells, _LEAST_KEPT), _MOST_KEPT))
        self.unshuffled = outcome.order.astype(self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process draws its own copy, which is cheaper than sending one."""
        return Draws, self._recipe

    def __len__(self) -> int:
        return self._count

    def binned(self, classes: Outcome) -> "Draws":
        """The same permutations, of classes that rise with the outcome."""
        same = object.__new__(Draws)
        vars(same).update(vars(self), outcome=classes)
        return same

    def pvalues(self, counts: Array) -> Array:
        """A drawn sample gets the true labels as one more member, which keeps the test valid."""
        return counts / len(self) if self.enumerated else (counts + 1) / (len(self) + 1)

    def batches(self, coded: bool = False) -> list["Batch"]:
        """They may be larger if only their codes will be asked for."""
        cells = _CODED_CELLS // self.outcome.class_count * 2 if coded else _ORDERED_CELLS
        return list(
            Batch(self, 0, len(self)).pieces(min(max(cells // self.rows // 32, 1) * 32, BATCH))
        )

    def prepare(self, each: Mapper) -> None:
        """Draw what most blocks will ask for, with a map that may spread its calls over threads."""
        coded = (
            1 < self.outcome.class_count <= MOST_CUTS + 1 and self.outcome.design.covariates is None
        )
        if coded and len(self) * self.rows * self.outcome.class_count < 8 * self.store.room:
            list(each(Batch.codes, self.batches(coded=True)))


class Batch(NamedTuple):
    """The draws from `start` to `stop`. They are the same however they are batched."""

    draws: Draws
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def pieces(self, size: int) -> Iterator["Batch"]:
        """They end at multiples of `size`, as the runs that share a seed do."""
        for first in range(self.start // size * size, self.stop, size):
            yield Batch(self.draws, max(first, self.start), min(first + size, self.stop))

    def kept(self, name: Hashable, make: Callable[["Batch"], Kept]) -> Kept:
        """`make(self)`. While another thread is busy with that, this one makes later batches."""
        store, key = self.draws.store, (name, self.start, self.stop)
        for start in range(self.stop, len(self.draws), self.size):
            if store.full or key in store or not store.begun(key):
                break
            later = Batch(self.draws, start, min(start + self.size, len(self.draws)))
            if not store.begun(other := (name, later.start, later.stop)):
                store.get(other, partial(make, later))
        return store.get(key, partial(make, self))

    def _seeded(self, stream: tuple[int, ...], fill: Callable[[Any, int], Array]) -> Array:
        """`fill(bit_generator, count)` makes the first draws of a run that has its own seed."""
        size, parts = max(_SEEDED_CELLS // self.draws.rows, 1), []
        for run in range(self.start // size, -(-self.stop // size)):
            source = np.random.SFC64(
                np.random.SeedSequence(self.draws.seed, spawn_key=(run, *stream))
            )
            parts.append(
                fill(source, min(size, self.stop - run * size))[max(self.start - run * size, 0) :]
            )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _orders(self) -> Array:
        if self.draws.listed is not None:
            return self.draws.listed[self.start : self.stop]
        outcome, start = self.draws.outcome, self.draws.unshuffled

        def fill(source: Any, count: int) -> Array:
            orders = np.empty((count, len(start)), start.dtype)
            shuffle(start, outcome.design.starts, source.state["state"]["state"], orders)
            return orders

        return self._seeded((), fill)

    def orders(self) -> Array:
        """Shaped (draws, rows)."""
        return self.kept("orders", Batch._orders)

    def uniforms(self, count: int) -> Array:
        """Random numbers from 0 to 1, shaped (draws, count)."""
        return self._seeded(
            (1,), lambda source, size: np.random.Generator(source).random((size, count))
        )

    def permuted(self, values: Array) -> Array:
        """From (sets, rows) to (draws, sets, rows)."""
        out = np.empty((self.size, *values.shape), values.dtype)
        hand_out(self._orders(), np.ascontiguousarray(values[:, self.draws.outcome.order]), out)
        return out

    def classes(self, probabilities: Array | None = None) -> Array:
        """Shaped (draws, rows): permuted, or drawn from each row's cumulative probabilities."""
        outcome = self.draws.outcome
        dtype = np.min_scalar_type(outcome.class_count)
        if probabilities is None:
            return self.permuted(outcome.values.astype(dtype)[None])[:, 0]
        uniforms = self.uniforms(self.draws.rows)
        return np.sum([uniforms >= before for before in probabilities], axis=0, dtype=dtype)

    def codes(self, probabilities: Array | None = None) -> Array:
        """The classes as bits, shaped (cuts, sweeps, draws)."""

        def make(batch: Batch) -> Array:
            pieces = batch.pieces(4 * max(_SEEDED_CELLS // self.draws.rows, 1))
            cuts = self.draws.outcome.class_count - 1
            return np.concatenate([encode(p.classes(probabilities), cuts) for p in pieces], axis=2)

        return self.kept(("codes", self.draws.outcome, probabilities is None), make)

    def weights(self, weights: Weights) -> Array:
        """Shaped (draws, sets, rows)."""

        def make(batch: Batch) -> Array:
            if not isinstance(weights, DrawnWeights):
                return batch.permuted(weights.values)
            drawn = np.empty((batch.size, *weights.values.shape))
            size = max(_SEEDED_CELLS // self.draws.rows, 1)  # a piece stays in cache
            for piece in batch.pieces(size):
                drawn[piece.start - batch.start : piece.stop - batch.start] = weights.draw(piece)
            return drawn

        return self.kept(weights, make)
