"""Sum columns under relabellings of a numeric outcome: a matrix product in the engine's layout.

A kernel of its own, unlike BLAS, keeps to the threads it is given. Rows are summed a chunk at a
time, so a sum of floats is off by at most (CHUNK + chunks + 3) roundings of the two norms' product.

An int32 lane stands for a *pair* of rows, each an int16. One instruction of x86 multiplies two
pairs and adds the products, which is twice the work of a float32 lane. Both sides are rounded so
that a chunk's squares add up to less than 2 ** 31. By Cauchy and Schwarz its products then do too.

A uint32 lane stands for four rows, each a byte, and is twice as fast again. Its two halves sum two
rows each, in int16, so there the squares of a half have to be less than 2 ** 15.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ..cpu import AVX512
from ..jit import Array, kernel, round_up, step
from ..simd.vector_type import I32, as_vector, primitive, shuffle_lanes
from ..simd.vectors import (
    absolute,
    add_lanes,
    bits,
    convert,
    greater,
    halves,
    lane_numbers,
    lesser,
    line_lanes,
    load,
    load_line,
    load_within,
    multiply_add,
    nearest_whole,
    reinterpret,
    splat,
    store,
    where,
)
from ..sums.carriers import Columns
from .subset_sums import STRIP

TILE = 6  # relabellings whose sums stay in registers
CHUNK = 128  # rows; fewer would round less, but cost more to add up than that saves
CHUNK_WORDS = CHUNK // 2  # of int16 or of bytes; each of a lane's sums then takes CHUNK rows
_LINES = 2 if AVX512 else 1  # cache lines that fit there too
_LANES = 16
_RAISE = 128  # x86 multiplies signed bytes only by unsigned ones


class WordFormat(NamedTuple):
    """How rows are rounded and packed into the 32 bits of a lane."""

    itemsize: int
    largest: int  # in units
    offset: int = 0

    @property
    def longest(self) -> float:
        """The norm of one sum's rows before rounding, in units. Each may gain half a unit."""
        return math.sqrt(2 ** (16 * self.itemsize - 1) - 1) - 0.55 * math.sqrt(CHUNK)

    def usual_loss(self, rows: int, largest: Array) -> Array:
        """Of vectors of unit length, whose values are spread evenly and are at most `largest`."""
        unit = np.maximum(math.sqrt(min(CHUNK / rows, 1)) / self.longest, largest / self.largest)
        return np.asarray(unit * math.sqrt(rows / 12))


PAIRS = WordFormat(2, 2**15 - 1)
# For strips, and for what is handed to them. Two of their products must not saturate an int16.
BYTES, RAISED_BYTES = WordFormat(1, 64), WordFormat(1, 127, _RAISE)


class Narrowed(NamedTuple):
    """Vector v is ``words[v] * unit[v]``, and what that loses has a norm of ``loss[v]``."""

    words: Array
    unit: Array
    loss: Array

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


def in_words(vectors: Columns, to: WordFormat) -> Narrowed:
    """Round each column of floats, in the finest unit that fits."""
    size = round_up(vectors.rows, 4 // to.itemsize)
    rounded = np.empty(vectors.width * size + _LANES, f"i{to.itemsize}")
    unit, loss = np.empty((2, vectors.width))
    _round(vectors, to.longest, to.largest, to.offset, size, rounded, unit, loss)
    words = rounded[:-_LANES].view(np.int32 if to == PAIRS else np.uint32)
    return Narrowed(words.reshape(vectors.width, -1), unit, loss)


@step
def _load_padded(vectors: Columns, v: int, i: int) -> Any:
    """Some of a vector's values, with zeros beyond its end."""
    at, left = v * vectors.step + i, vectors.rows - i
    if left >= _LANES:
        return load(vectors.flat, at, _LANES)
    return where(lane_numbers(_LANES) < left, load_within(vectors.flat, at, _LANES), 0.0)


@step
def _dividing(vectors: Columns, v: int, unit: float, least: float) -> float:
    """A slightly coarser unit that loses nothing, if all values are multiples of the least size, as
    counts and ranks are. Otherwise the same unit.
    """
    if not 2 * unit < least < math.inf:
        return unit
    for i in range(0, vectors.rows, _LANES):
        multiple = _load_padded(vectors, v, i) * (1 / least)
        if bits(absolute(multiple - nearest_whole(multiple)) > 1e-3):
            return unit
    return least / math.floor(least / unit)


@kernel
def _round(
    vectors: Columns,
    longest: float,
    most: int,
    offset: int,
    pitch: int,
    rounded: Array,
    unit: Array,
    loss: Array,
) -> None:
    rows, chunk = vectors.rows, 2 * CHUNK // rounded.itemsize
    first_half = lane_numbers(_LANES) & (2 if rounded.itemsize == 1 else 0) == 0
    zero = convert(splat(0.0, _LANES), vectors.flat.dtype)
    for v in range(vectors.width):
        norm, largest = 1e-280 if vectors.flat.itemsize == 8 else 1e-60, zero
        smallest = zero + np.inf
        for first in range(0, rows, chunk):
            squares = zero
            for i in range(first, min(first + chunk, rows), _LANES):
                size = absolute(_load_padded(vectors, v, i))
                squares, largest = multiply_add(size, size, squares), greater(size, largest)
                smallest = lesser(where(size > 0, size, np.inf), smallest)
            low, high = where(first_half, squares, zero), where(first_half, zero, squares)
            norm = max(norm, add_lanes(low), add_lanes(high))
        unit[v] = max(math.sqrt(norm) / longest, _greatest(largest) / most)
        unit[v] = _dividing(vectors, v, unit[v], -_greatest(0 - smallest))
        factor, lost = 1 / unit[v], zero
        for i in range(0, rows, _LANES):
            x = _load_padded(vectors, v, i) * factor
            whole = nearest_whole(x)
            lost = multiply_add(x - whole, x - whole, lost)
            store(rounded, v * pitch + i, convert(whole, np.int32) + offset)
        loss[v] = math.sqrt(add_lanes(lost)) * unit[v]


@step
def _greatest(sizes: Any) -> float:
    low, high = halves(sizes)
    lower, upper = halves(greater(low, high))
    left, right = halves(greater(lower, upper))
    first, second = halves(greater(left, right))
    return add_lanes(greater(first, second))


@primitive
def _pair_product(_: Any, x: Any, w: Any) -> Any:
    """Of each lane's two halves with those of a scalar: the sum of the two products."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        short, wide = (ir.VectorType(kind, 2 * x.lanes) for kind in (ir.IntType(16), I32))
        sides = args[0], as_vector(context, builder, args[1], w, x)
        products = builder.mul(*(builder.sext(builder.bitcast(v, short), wide) for v in sides))
        halves = ([*range(k, 2 * x.lanes, 2)] for k in (0, 1))
        return builder.add(*(shuffle_lanes(builder, products, products, h) for h in halves))

    return x(x, w), emit


@primitive
def _add_byte_products(_: Any, total: Any, x: Any, w: Any) -> Any:
    """To each int16 of `total`: the products of x's two bytes there with w's unsigned ones."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        octets, short, wide = (
            ir.VectorType(ir.IntType(size), lanes * x.lanes)
            for size, lanes in ((8, 4), (16, 2), (32, 2))
        )
        sides = args[1], as_vector(context, builder, args[2], w, x)
        signed, unsigned = (builder.bitcast(side, octets) for side in sides)
        sums = builder.add(
            *(
                builder.mul(
                    builder.sext(shuffle_lanes(builder, signed, signed, half), wide),
                    builder.zext(shuffle_lanes(builder, unsigned, unsigned, half), wide),
                )
                for half in ([*range(k, octets.count, 2)] for k in (0, 1))
            )
        )
        for symbol, end in ((">", -(2**15)), ("<", 2**15 - 1)):  # as the instruction saturates
            bound = wide([end] * wide.count)
            sums = builder.select(builder.icmp_signed(symbol, sums, bound), sums, bound)
        added = builder.add(builder.bitcast(args[0], short), builder.trunc(sums, short))
        return builder.bitcast(added, args[0].type)

    return x(total, x, w), emit


@step
def _add_product(total: Any, x: Any, w: Any) -> Any:
    if isinstance(w, np.int32):
        return total + _pair_product(x, w)
    if isinstance(w, np.uint32):
        return _add_byte_products(total, x, w)
    return multiply_add(x, w, total)


@step
def _start(strips: Array, at: int, words: int) -> Any:
    """A line's totals before a chunk: zero, less what raising the bytes is going to add."""
    total = load_line(strips, at) * 0
    if isinstance(strips[0, 0, 0, 0], np.uint32):
        for i in range(words):
            x = load_line(strips, at + i * STRIP)
            total = _add_byte_products(total, x, np.uint32(_RAISE * 0x01010101))
        return (0 - total) & 0xFFFF | 0 - (total & 0xFFFF0000)
    return total


@step
def _whole(total: Any, w: Any) -> Any:
    if isinstance(w, np.uint32):
        return _pair_product(reinterpret(total, np.int32), np.int32(0x00010001))
    return total


@step
def _add(sums: Array, at: int, units: Array, first: int, fresh: bool, w: Any, totals: Any) -> None:
    for i, total in enumerate(totals):
        if first + i < len(units):
            part, unit = convert(_whole(total, w), sums.dtype), units[np.uint64(first + i)]
            to = at + i * STRIP
            store(sums, to, part * unit if fresh else multiply_add(part, unit, load_line(sums, to)))


@kernel
def multiply(strips: Array, handed: Array, units: Array, chunk: int, cut: int, sums: Array) -> None:
    """Write one cut of sums (strips, cuts, terms, draws, STRIP). `chunk` counts words.

    strips (strips, terms, words, STRIP); handed (draws, cuts, words), flattened; units (draws,).
    """
    _, terms, words, _ = strips.shape
    _, cuts, _, count, _ = sums.shape
    line = line_lanes(strips)
    pitch = cuts * words
    for series in range(len(sums) * terms):
        target = (series // terms * cuts + cut) * terms + series % terms
        for first in range(0, words, chunk):
            last = (count - 1) * pitch + cut * words + first  # a ragged tile repeats this draw
            for part in range(0, STRIP, _LINES * line):
                source = (series * words + first) * STRIP + part
                size = min(chunk, words - first)
                start = _start(strips, source, size)
                start2 = _start(strips, source + (_LINES - 1) * line, size * (_LINES - 1))
                for top in range(0, count, TILE):
                    a = b = c = d = e = f = start
                    a2 = b2 = c2 = d2 = e2 = f2 = start2
                    at0 = top * pitch + cut * words + first
                    at1, at2 = min(at0 + pitch, last), min(at0 + 2 * pitch, last)
                    at3, at4 = min(at0 + 3 * pitch, last), min(at0 + 4 * pitch, last)
                    at5 = min(at0 + 5 * pitch, last)
                    for i in range(size):
                        wa, wb = handed[np.uint64(at0 + i)], handed[np.uint64(at1 + i)]
                        wc, wd = handed[np.uint64(at2 + i)], handed[np.uint64(at3 + i)]
                        we, wf = handed[np.uint64(at4 + i)], handed[np.uint64(at5 + i)]
                        x = load_line(strips, source + i * STRIP)
                        a, b = _add_product(a, x, wa), _add_product(b, x, wb)
                        c, d = _add_product(c, x, wc), _add_product(d, x, wd)
                        e, f = _add_product(e, x, we), _add_product(f, x, wf)
                        if _LINES == 2:
                            x = load_line(strips, source + i * STRIP + line)
                            a2, b2 = _add_product(a2, x, wa), _add_product(b2, x, wb)
                            c2, d2 = _add_product(c2, x, wc), _add_product(d2, x, wd)
                            e2, f2 = _add_product(e2, x, we), _add_product(f2, x, wf)
                    at = (target * count + top) * STRIP + part
                    _add(sums, at, units, top, first == 0, handed[0], (a, b, c, d, e, f))
                    if _LINES == 2:
                        _add(
                            sums,
                            at + line,
                            units,
                            top,
                            first == 0,
                            handed[0],
                            (a2, b2, c2, d2, e2, f2),
                        )
