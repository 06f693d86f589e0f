"""Sum columns under relabellings of a numeric outcome: a matrix product in the engine's layout.

A kernel of its own, unlike BLAS, keeps to the threads it is given. Rows are summed a chunk at a
time, so a sum of floats is off by at most (CHUNK + chunks + 3) roundings of the two norms' product.

An int32 lane stands for a *pair* of rows, each an int16. One instruction of x86 multiplies two
pairs and adds the products, which is twice the work of a float32 lane. Both sides are rounded so
that a chunk's squares add up to less than 2 ** 31. By Cauchy and Schwarz its products then do too.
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
    convert,
    greater,
    halves,
    lane_numbers,
    line_lanes,
    load_line,
    load_within,
    multiply_add,
    nearest_whole,
    splat,
    store,
    where,
)
from .subset_sums import STRIP

TILE = 6  # relabellings whose sums stay in registers
CHUNK = 128  # rows; fewer would round less, but cost more to add up than that saves
_LINES = 2 if AVX512 else 1  # cache lines that fit there too
_LANES = 8
_LONGEST = math.sqrt(2**31) - math.sqrt(CHUNK)  # a chunk's norm before rounding, in units
_LARGEST = 2**15 - 1


class Narrowed(NamedTuple):
    """Vector v is ``words[v] * unit[v]``, and what that loses has a norm of ``loss[v]``."""

    words: Array
    unit: Array
    loss: Array

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


def in_pairs(vectors: Array) -> Narrowed:
    """Round each row of a float64 matrix, in the finest unit that fits."""
    count, rows = vectors.shape
    shorts, (unit, loss) = np.empty((count, round_up(rows, _LANES)), np.int16), np.empty((2, count))
    _round(vectors, shorts, unit, loss)
    return Narrowed(shorts.view(np.int32), unit, loss)


@step
def _load_padded(vectors: Array, v: int, i: int) -> Any:
    """Some of a vector's values, with zeros beyond its end."""
    values = load_within(vectors, v * vectors.shape[1] + i, _LANES)
    return where(lane_numbers(_LANES) < vectors.shape[1] - i, values, 0.0)


@kernel
def _round(vectors: Array, shorts: Array, unit: Array, loss: Array) -> None:
    count, rows = vectors.shape
    zero = splat(0.0, _LANES)
    for v in range(count):
        longest, largest = 1e-280, zero
        for first in range(0, rows, CHUNK):
            squares = zero
            for i in range(first, min(first + CHUNK, rows), _LANES):
                size = absolute(_load_padded(vectors, v, i))
                squares, largest = squares + size * size, greater(size, largest)
            longest = max(longest, add_lanes(squares))
        unit[v] = max(math.sqrt(longest) / _LONGEST, _greatest(largest) / _LARGEST)
        factor, lost = 1 / unit[v], zero
        for i in range(0, rows, _LANES):
            x = _load_padded(vectors, v, i) * factor
            whole = nearest_whole(x)
            lost += (x - whole) * (x - whole)
            store(shorts[v], i, convert(whole, np.int32))
        loss[v] = math.sqrt(add_lanes(lost)) * unit[v]


@step
def _greatest(sizes: Any) -> float:
    low, high = halves(sizes)
    lower, upper = halves(greater(low, high))
    left, right = halves(greater(lower, upper))
    return add_lanes(greater(left, right))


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


@step
def _add_product(total: Any, x: Any, w: Any) -> Any:
    if isinstance(w, np.int32):
        return total + _pair_product(x, w)
    return multiply_add(x, w, total)


@step
def _add(sums: Array, at: int, units: Array, first: int, fresh: bool, totals: Any) -> None:
    for i, total in enumerate(totals):
        if first + i < len(units):
            part, unit, to = convert(total, sums.dtype), units[np.uint64(first + i)], at + i * STRIP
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
                zero = load_line(strips, source) * 0
                for top in range(0, count, TILE):
                    a = b = c = d = e = f = a2 = b2 = c2 = d2 = e2 = f2 = zero
                    at0 = top * pitch + cut * words + first
                    at1, at2 = min(at0 + pitch, last), min(at0 + 2 * pitch, last)
                    at3, at4 = min(at0 + 3 * pitch, last), min(at0 + 4 * pitch, last)
                    at5 = min(at0 + 5 * pitch, last)
                    for i in range(min(chunk, words - first)):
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
                    _add(sums, at, units, top, first == 0, (a, b, c, d, e, f))
                    if _LINES == 2:
                        _add(sums, at + line, units, top, first == 0, (a2, b2, c2, d2, e2, f2))
