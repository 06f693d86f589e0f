"""Gamma regression with a log link, by Fisher's scoring: a model of the rows' variances."""

import numpy as np

from ..jit import Array, kernel, step
from ..simd.algebra import add_multiple, dot
from ..simd.special import exp_double
from ..simd.vectors import absolute, bits, load, splat, store
from ..sums.residuals import padded_lines

_LANES = 8
_CONVERGED = 1e-3  # a step in the log variance
_MOST_STEPS = 40


def fit_log_variances(squares: Array, start: Array, bases: Array, strata: Array) -> Array:
    """For squares (rows, outcomes), from log variances at the `start`. Each stratum has a factor of
    its own. `bases` (outcomes or 1, vectors, rows) are orthonormal, and centred within strata.
    """
    lines, fitted = padded_lines(squares), padded_lines(start)
    work = np.zeros((2, lines.shape[1]))
    _fit(lines, np.ascontiguousarray(bases), strata, np.ones(len(squares)), work, fitted)
    return fitted[:, : len(squares)].T


@step
def _longest(change: Array) -> float:
    longest = 0.0
    for i in range(0, len(change), _LANES):
        if bits(absolute(load(change, i, _LANES)) > longest):
            for value in change[i : i + _LANES]:
                longest = max(longest, abs(value))
    return longest


@kernel
def _fit(squares: Array, bases: Array, strata: Array, ones: Array, work: Array, out: Array) -> None:
    rows, scaled, change = len(ones), work[0], work[1]
    for k in range(len(out)):
        for _ in range(_MOST_STEPS):
            for i in range(0, rows, _LANES):
                inverse = exp_double(0 - load(out[k], i, _LANES))
                store(scaled, i, load(squares[k], i, _LANES) * inverse)
                store(change, i, splat(0.0, _LANES))
            for s in range(len(strata) - 1):
                values = scaled[strata[s] : strata[s + 1]]
                total = dot(values, ones, len(values))
                factor = len(values) / total if total > 0 else 0.0
                for i in range(len(values)):
                    values[i] *= factor
            for vector in bases[k % len(bases)]:
                add_multiple(change, dot(vector, scaled, rows), vector, rows)
            longest = _longest(change)
            if longest < _CONVERGED:
                break
            add_multiple(out[k], 1 / max(longest, 2.0), change, rows)
