"""From the types that users hold to the few that kernels read."""

import numpy as np

from .._kernels.jit import Array
from .labels import EXACT_INTEGERS

KERNEL_DTYPES = (np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int8), np.dtype(bool))


def _largest(integers: Array) -> int:
    return max(int(integers.max()), -int(integers.min()))


def for_kernels(values: Array) -> Array:
    """As int8, float32 or float64, whichever is the narrowest that holds them."""
    if values.dtype in KERNEL_DTYPES:
        return values.view(np.int8) if values.dtype == bool else values
    if values.dtype.kind == "f":
        return values.astype(np.float32 if values.itemsize <= 4 else np.float64)
    if (largest := _largest(values)) > EXACT_INTEGERS:  # a shift changes no test, and keeps digits
        values = (values - values.min(axis=0)).view(np.uint64)
    return values.astype(np.int8 if largest < 128 else np.float32 if largest <= 2**24 else float)


def beyond_kernels(values: Array) -> bool:
    """Whether float64 cannot tell the values apart."""
    wide_integers = values.dtype.kind in "iu" and values.itemsize == 8
    return values.itemsize > 8 or (wide_integers and _largest(values) > EXACT_INTEGERS)
