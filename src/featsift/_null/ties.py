"""When a relabelled statistic counts as reaching the observed one."""

import numpy as np

from .._kernels.jit import Array

TIE = 1e-10  # values this close, relatively, differ only by rounding


def bars_of(observed: Array) -> Array:
    """The least values that reach the observed ones. An infinite one is its own bar."""
    return np.asarray(observed - TIE * np.nan_to_num(np.abs(observed), posinf=0))
