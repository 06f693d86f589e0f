"""From moments by stratum and group to what comparisons of the groups are made of."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, kernel, round_up, step
from ..simd.layout import flatten, to_panel
from ..simd.vectors import greater, load, load_within, splat, store, where

_LANES = 8


class Contrasts(NamedTuple):
    """Each has a value per column, summed over the strata."""

    n: Array
    strata: Array  # those that have rows
    df: Array  # groups that have rows, less one for each stratum
    between: Array  # squares between the groups' means, and within the groups
    within: Array
    total: Array
    # These hold for two groups, of n0 and n1 rows.
    pairs: Array  # n0 n1 / n; for ranks n0 n1, times the stratum's weight
    variance: Array  # of a group's sum under permutations
    information: Array  # the same, were each row's group drawn by itself
    sums: Array  # (groups, columns), about the strata's means


def contrast_groups(moments: Array, strata: int, ranked: bool) -> Contrasts:
    """moments (planes, strata * groups, columns) start with the pivot, count, sum and squares.

    With several strata, ranks are divided by one more than their number (van Elteren 1960). For
    ranks in one stratum every step is exact up to 200,000 rows, so equal sums get equal results.
    """
    _, cells, width = moments.shape
    out = np.empty((9 + cells // strata, round_up(width, _LANES)))
    _contrast(*flatten(to_panel(moments[:4].reshape(-1, width))), strata, ranked, out)
    return Contrasts._make([*out[:9, :width], out[9:, :width]])


def mean_variances(moments: Array) -> Array:
    """Of each group's mean, and their degrees of freedom: (2, groups, columns)."""
    out = np.empty((2, *moments.shape[1:]))
    _mean_variances(*flatten(to_panel(moments[:4].reshape(-1, moments.shape[2]))), out)
    return out


@kernel
def _mean_variances(flat: Array, step: int, out: Array) -> None:
    _, groups, width = out.shape
    for k in range(groups):
        n, total = flat[(groups + k) * step :], flat[(2 * groups + k) * step :]
        squares, variances, df = flat[(3 * groups + k) * step :], out[0, k], out[1, k]
        for j in range(width):
            within = max(squares[j] - total[j] * total[j] / max(n[j], 1.0), 0.0)
            variances[j], df[j] = within / (n[j] * (n[j] - 1)), n[j] - 1


def satterthwaite(parts: Array, df: Array) -> Array:
    """For two variances and their degrees of freedom, each (2, columns). Rows: their sum, its
    degrees of freedom, and one more than the lesser of theirs.
    """
    out = np.empty((3, parts.shape[1]))
    _satterthwaite(np.ascontiguousarray(parts), np.ascontiguousarray(df), out)
    return out


@kernel
def _satterthwaite(parts: Array, df: Array, out: Array) -> None:
    for j in range(out.shape[1]):
        out[0, j] = parts[0, j] + parts[1, j]
        first = parts[0, j] / out[0, j]
        joint = 1 / (first * first / df[0, j] + (1 - first) * (1 - first) / df[1, j])
        out[1, j], out[2, j] = 1.0 if joint < 1 else joint, min(df[0, j], df[1, j]) + 1


@step
def _cell(flat: Array, at: int, plane: int) -> tuple[Any, Any, Any]:
    return (
        load_within(flat, at, _LANES),
        load_within(flat, at + plane, _LANES),
        load_within(flat, at + 2 * plane, _LANES),
    )


@kernel
def _contrast(flat: Array, step: int, strata: int, ranked: bool, out: Array) -> None:
    groups, padded, zero = len(out) - 9, out.shape[1], splat(0.0, _LANES)
    plane = strata * groups * step
    for j in range(0, padded, _LANES):
        rows = used = df = between = within = whole = pairs = variance = information = zero
        for k in range(groups):
            store(out, (9 + k) * padded + j, zero)
        for s in range(strata):
            origin = size = mean = squares = zero
            for k in range(groups):
                pivot, n, total = _cell(flat, (s * groups + k) * step + j, plane)
                origin, df = where(size > 0, origin, pivot), where((n > 0) & (size > 0), df + 1, df)
                size, mean = size + n, mean + (total + n * (pivot - origin))
            mean, n = mean / greater(size, 1), zero
            weight = 1 / (size + 1) if ranked and strata > 1 else zero + 1
            for k in range(groups):
                at, to = (s * groups + k) * step + j, (9 + k) * padded + j
                pivot, n, total = _cell(flat, at, plane)
                raw_squares = load_within(flat, at + 3 * plane, _LANES)
                offset, inverse = pivot - origin - mean, 1 / greater(n, 1)
                centred = total + n * offset
                apart = centred * centred * inverse
                inside = greater(raw_squares - total * total * inverse, 0)
                squares += raw_squares + offset * (total + centred) if ranked else apart + inside
                between, within = between + apart, within + inside
                store(out, to, load(out, to, _LANES) + centred * weight)
            squares, product = squares * weight * weight, n * (size - n)
            share = product / greater(size, 1)
            rows, used, whole = rows + size, where(size > 0, used + 1, used), whole + squares
            pairs += product * weight if ranked else share
            variance += share * squares / greater(size - 1, 1)
            information += share * squares / greater(size, 1)
        results = rows, used, df, between, within, whole, pairs, variance, information
        for row, result in enumerate(results):
            store(out, row * padded + j, result)
