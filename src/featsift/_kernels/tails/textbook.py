"""Natural logarithms of upper tails, accurate where the tails themselves underflow."""

import math
from typing import Any

import numpy as np

from ..jit import Array, kernel, step
from ..simd.special import log, log1p, scaled_erfc
from ..simd.vectors import (
    bits,
    lesser,
    load_within,
    multiply_add,
    nearest_whole,
    splat,
    square_root,
    store,
    where,
)

LANES = 16  # `out` is padded to a multiple
_ROOT_PI = math.sqrt(math.pi)
_MANY = 10  # half the degrees of freedom from which the series in `_student` holds
_MOST_STEPS = 30  # a greater df1 takes the continued fraction
_HUGE, _LOG_HUGE = 2.0**500, 500 * math.log(2)


def _sinh_series(terms: int) -> tuple[float, ...]:
    """Coefficients of w^0, w^2, w^4, ... in (sinh(w/2) / (w/2))^(-1/2)."""
    base = [1 / (4**k * math.factorial(2 * k + 1)) for k in range(terms)]
    series = [1.0]
    for n in range(1, terms):
        series.append(sum((k / 2 - n) * base[k] * series[n - k] for k in range(1, n + 1)) / n)
    return tuple(series)


_SINH = _sinh_series(11)


@step
def _student(w: Any, x: Any, rest: Any, a: Any) -> tuple[Any, Any]:
    """I_x(a, 1/2) / x^a and 1 / B(a, 1/2), where x = exp(-w) = 1 - rest and w <= 1.

    In terms of w the integrand is a gamma density of shape 1/2 and rate a - 1/4, times the
    series `_SINH`. Integrating term by term gives upper gamma functions, which obey a recurrence.
    That needs a >= _MANY, so a smaller one is raised first and then stepped down.
    """
    few = a < _MANY
    raised = where(few, a + _MANY, a)
    inverse, root = 1 / (raised - 0.25), square_root((raised - 0.25) * w)
    whole, edges = splat(_SINH[-1], LANES), splat(0.0, LANES)
    for k in range(len(_SINH) - 1, 0, -1):  # the recurrence runs backwards, as in Horner's rule
        edges = multiply_add(edges, w, whole)
        whole *= (2 * k - 0.5) * inverse
        edges = multiply_add(edges, w, whole)
        whole = multiply_add(whole, (2 * k - 1.5) * inverse, _SINH[k - 1])
    density = 1 / (_ROOT_PI * whole)
    scaled = multiply_add(edges * root, inverse * density, scaled_erfc(root))
    scaled, density = scaled / square_root(square_root(x)), density * square_root(raised - 0.25)
    if bits(few):
        # Over a common denominator, as to divide is slow.
        total, term, common, width = scaled, density, splat(1.0, LANES), square_root(rest)
        for k in range(_MANY - 1, -1, -1):
            total = multiply_add(total, x * (a + (k + 0.5)), term * width)
            term, common = term * (a + k), common * (a + (k + 0.5))
        common = 1 / common
        scaled, density = where(few, total * common, scaled), where(few, term * common, density)
    return scaled, density


@step
def _log_beta_tail(odds: float, a: float, b: float) -> float:
    """log I_x(a, b) at x = 1 / (1 + odds), by its continued fraction on the side that converges."""
    log_x = -math.log1p(odds)
    front = a * log_x - b * math.log1p(1 / odds)
    front += math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    x = 1 / (1 + odds)
    flipped = x > (a + 1) / (a + b + 2)
    if flipped:
        a, b, x = b, a, odds * x
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for m in range(1, 100_000):
        before = fraction
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1 + term / c, 1 / (1 + term * d)
            fraction *= c * d
        if not abs(fraction - before) > 1e-15 * fraction:
            break
    value = front + math.log(fraction / a)
    return math.log1p(-math.exp(value)) if flipped else value


@kernel
def log_f_tails(statistic: Array, df1: Array, df2: Array, out: Array) -> bool:
    """log P(F >= statistic). With df1 = 1 this is the two-sided Student tail at sqrt(F).

    It is I_x(df2 / 2, b), with b stepped up by ones from 0, or from the Student tail at 1 / 2.
    Tails beyond that are left as +inf for `finish_f_tails`, and the result says if any are.
    """
    unfinished = 0
    for j in range(0, len(statistic), LANES):
        df, a = load_within(df1, j, LANES), load_within(df2, j, LANES) * 0.5
        f = load_within(statistic, j, LANES)
        odds = f * df / (a + a)
        w, x = log1p(odds), 1 / (1 + odds)
        rest, odd = odds * x, nearest_whole(df * 0.5) * 2 != df
        total, term, b = splat(0.0, LANES), splat(1.0, LANES), where(odd, splat(0.5, LANES), 0)
        if bits(odd):
            scaled, density = _student(w, x, rest, a)
            total = where(odd, scaled, total)
            term = where(odd, 2 * density * square_root(rest), term)
        left = where(df <= _MOST_STEPS, df, 0)
        while bits(left >= 2):
            total = where(left >= 2, total + term, total)
            term, b, left = term * rest * (a + b) / (b + 1), b + 1, left - 2
        beyond = odd & (w > 1) | (odds > 1e300) | (df > _MOST_STEPS) | (nearest_whole(df) != df)
        tail = where(beyond, np.inf, lesser(log(total) - a * w, 0))
        tail = where(f == np.inf, -np.inf, where(odds > 0, tail, odds))  # NaN stays NaN
        unfinished |= bits(tail > 0)
        store(out, j, tail)
    return unfinished != 0


@kernel
def finish_f_tails(statistic: Array, df1: Array, df2: Array, out: Array) -> None:
    for j in range(len(statistic)):
        if out[j] > 0:
            out[j] = _log_beta_tail(statistic[j] * df1[j] / df2[j], df2[j] / 2, df1[j] / 2)


@kernel
def log_chi2_tails(statistic: Array, df: Array, out: Array) -> None:
    """log P(chi-squared >= statistic) for whole degrees of freedom, where it is a finite sum."""
    for j in range(0, len(statistic), LANES):
        x, left = load_within(statistic, j, LANES) * 0.5, load_within(df, j, LANES)
        x = where(left >= 1, x, np.nan)
        usable = (x > 0) & (x < np.inf)
        odd, left = nearest_whole(left * 0.5) * 2 != left, where(usable, left, 0)
        total, term, shape, scale = splat(0.0, LANES), splat(1.0, LANES), splat(1.0, LANES), 0 - x
        if bits(odd):
            root = square_root(x)
            total = where(odd, scaled_erfc(root), total)
            term = where(odd, root * (2 / _ROOT_PI), term)
            shape = where(odd, 1.5, shape)
        while bits(left >= 2):
            total = where(left >= 2, total + term, total)
            term, shape, left = term * x / shape, shape + 1, left - 2
            shrink = where(total > _HUGE, splat(1 / _HUGE, LANES), 1)
            scale = where(total > _HUGE, scale + _LOG_HUGE, scale)
            total, term = total * shrink, term * shrink
        store(out, j, where(usable, lesser(scale + log(total), 0), 0 - x))
