"""The logarithm, the exponential and the scaled error function of vectors, each to a few units of
rounding.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from ..jit import step
from .vectors import convert, multiply_add, reinterpret, where

_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)
_ARTANH = tuple(2 / (2 * k + 1) for k in range(10, -1, -1))
_ROUNDER = 1.5 * 2**52  # adding it leaves a number's nearest integer in the lowest bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_SINGLE_ROUNDER = 1.5 * 2**23
_PIVOT = 3.75  # Shepherd and Laframboise's choice; (1 + 2y) erfcx(y) is then nearly a polynomial


def _flattened(t: Any) -> Any:
    y = _PIVOT * (1 + t) / (1 - t)
    return (1 + 2 * y) * erfcx(y)


def _fitted(function: Any, degree: int, low: float, high: float) -> tuple[float, ...]:
    series = Chebyshev.interpolate(function, degree, [low, high]).convert(kind=Polynomial)
    return tuple(series.coef[::-1].tolist())


_ERFCX = _fitted(_flattened, 23, -1, 1)
_LOG1P = _fitted(lambda x: np.log1p(x) / x, 7, 0, 1)
_EXP = _fitted(np.exp, 5, -0.35, 0.35)


@step
def _polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    total = multiply_add(x, coefficients[0], coefficients[1])
    for k in range(2, len(coefficients)):
        total = multiply_add(total, x, coefficients[k])
    return total


@step
def log(x: Any) -> Any:
    """Of positive, normal numbers: the exponent, and a series in what is left."""
    word = reinterpret(x, np.int64)
    exponent = (word - _ROOT_HALF) >> 52
    rest = reinterpret(word - (exponent << 52), np.float64)
    ratio = (rest - 1) / (rest + 1)
    whole = convert(convert(exponent, np.int32), np.float64)
    return multiply_add(whole, _LOG_2, ratio * _polynomial(ratio * ratio, _ARTANH))


@step
def log1p(x: Any) -> Any:
    rounded = 1 + x
    return log(rounded) + (x - (rounded - 1)) / rounded


@step
def exp_double(x: Any) -> Any:
    """exp of a float64 vector whose lanes are below 700, to the last bit or two."""
    x = where(x < -700.0, -700.0, x)
    shifted = x * (1 / math.log(2)) + _ROUNDER
    power = shifted - _ROUNDER
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    series = rest * 0.0
    for coefficient in _TAYLOR:
        series = multiply_add(series, rest, coefficient)
    return series * reinterpret((reinterpret(shifted, np.int64) + 1023) << 52, np.float64)


@step
def exp_single(x: Any) -> Any:
    """exp of a float32 vector whose lanes lie within 80 of zero, to about 2e-7."""
    shifted = multiply_add(x, 1 / _LOG_2, _SINGLE_ROUNDER)
    near = _polynomial(multiply_add(shifted - _SINGLE_ROUNDER, -_LOG_2, x), _EXP)
    return reinterpret(
        reinterpret(near, np.int32) + (reinterpret(shifted, np.int32) << 23), np.float32
    )


@step
def log1p_single(x: Any) -> Any:
    """Of a float32 vector from 0 to 1, to about 3e-7."""
    return x * _polynomial(x, _LOG1P)


@step
def scaled_erfc(y: Any) -> Any:
    """exp(y^2) erfc(y), for y that is not negative."""
    return _polynomial((y - _PIVOT) / (y + _PIVOT), _ERFCX) / (1 + 2 * y)
