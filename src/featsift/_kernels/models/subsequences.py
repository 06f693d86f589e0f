"""Lodhi's dynamic programme for gapped subsequences, for eight pairs of texts at a time.

After p letters of the left text, ``table[i, q]`` sums over all pairs of equal subsequences of
length i in those letters and in the first q of the right text. Each pair counts decay to the power
of the letters that it skips, up to p and q. The letters that it uses would add the same factor to
every pair, so they are left out. Each lane holds another right text.
"""

import numpy as np

from ..jit import Array, kernel, step
from ..simd.vectors import load, multiply_add, splat, store, where

LANES = 8
PADDING = -1.0  # is no letter
_NEGLIGIBLE = 1e-250  # set to zero, as subnormal numbers are a hundred times slower


@step
def _extend(longer: Array, shorter: Array, panel: Array, letter: Array, decay: float) -> None:
    """Move one level of the table on by a letter of the left text."""
    running = splat(0.0, LANES)
    for at in range(0, len(panel), LANES):
        ending_here = where(load(panel, at, LANES) == letter, load(shorter, at, LANES), 0.0)
        running = multiply_add(running, decay, ending_here)
        running = where(running > _NEGLIGIBLE, running, 0.0)
        cell = multiply_add(load(longer, at + LANES, LANES), decay, running)
        store(longer, at + LANES, where(cell > _NEGLIGIBLE, cell, 0.0))


@kernel
def shared_subsequences(
    letters: Array, starts: Array, panel: Array, decay: float, table: Array, out: Array, stop: Array
) -> None:
    """Fill `out`, shaped (left texts, LANES).

    Left text t is ``letters[starts[t]:starts[t + 1]]``. With no `letters`, each lane is compared
    with itself. `panel` is (letters, LANES) and `table` is (k, letters + 1, LANES), both flat in
    their last two axes.
    """
    k = len(table)
    for text in range(len(out)):
        for level in range(k):
            for at in range(0, table.shape[1], LANES):
                store(table[level], at, splat(np.float64(level == 0), LANES))
        total = splat(0.0, LANES)
        for p in range(starts[text], starts[text + 1]):
            if stop[0]:
                return
            letter = splat(letters[p], LANES) if len(letters) else load(panel, p * LANES, LANES)
            letter = where(letter == PADDING, np.nan, letter)
            last, completed = table[k - 1], splat(0.0, LANES)
            for at in range(0, len(panel), LANES):
                completed += where(load(panel, at, LANES) == letter, load(last, at, LANES), 0.0)
            total += completed
            for level in range(k - 1, 0, -1):
                _extend(table[level], table[level - 1], panel, letter, decay)
        store(out[text], 0, total)
