"""Sum columns under relabellings of a numeric outcome: a matrix product in the engine's layout.

A kernel of its own, unlike BLAS, keeps to the threads it is given. Rows are summed CHUNK at a
time, so a sum is off by at most (CHUNK + chunks + 3) roundings of the product of the two norms.
"""

from typing import Any

from ..cpu import AVX512
from ..jit import Array, kernel, step
from ..simd.vectors import line_lanes, load_line, multiply_add, store
from .subset_sums import STRIP

TILE = 6  # relabellings whose sums stay in registers
CHUNK = 128
_LINES = 2 if AVX512 else 1  # cache lines that fit there too


@step
def _add(sums: Array, at: int, left: int, fresh: bool, totals: Any) -> None:
    for i, total in enumerate(totals):
        if i < left:
            store(sums, at + i * STRIP, total if fresh else total + load_line(sums, at + i * STRIP))


@kernel
def multiply(strips: Array, handed: Array, cut: int, sums: Array) -> None:
    """Write one cut of sums (strips, cuts, terms, draws, STRIP).

    strips (strips, terms, rows, STRIP); handed (tiles, rows, TILE).
    """
    (_, terms, rows, _), (_, cuts, _, count, _), line = strips.shape, sums.shape, line_lanes(strips)
    for series in range(len(sums) * terms):
        target = (series // terms * cuts + cut) * terms + series % terms
        for first in range(0, rows, CHUNK):
            for part in range(0, STRIP, _LINES * line):
                source = (series * rows + first) * STRIP + part
                zero = load_line(strips, source) * 0
                for tile in range(len(handed)):
                    a = b = c = d = e = f = a2 = b2 = c2 = d2 = e2 = f2 = zero
                    weights = handed[tile, first : first + CHUNK]
                    for i in range(len(weights)):
                        x, w = load_line(strips, source + i * STRIP), weights[i]
                        a, b = multiply_add(x, w[0], a), multiply_add(x, w[1], b)
                        c, d = multiply_add(x, w[2], c), multiply_add(x, w[3], d)
                        e, f = multiply_add(x, w[4], e), multiply_add(x, w[5], f)
                        if _LINES == 2:
                            x = load_line(strips, source + i * STRIP + line)
                            a2, b2 = multiply_add(x, w[0], a2), multiply_add(x, w[1], b2)
                            c2, d2 = multiply_add(x, w[2], c2), multiply_add(x, w[3], d2)
                            e2, f2 = multiply_add(x, w[4], e2), multiply_add(x, w[5], f2)
                    at, left = (target * count + tile * TILE) * STRIP + part, count - tile * TILE
                    _add(sums, at, left, first == 0, (a, b, c, d, e, f))
                    if _LINES == 2:
                        _add(sums, at + line, left, first == 0, (a2, b2, c2, d2, e2, f2))
