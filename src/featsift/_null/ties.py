"""When a drawn statistic counts as equal to the observed one."""

import numpy as np

from .._kernels.jit import Array

TIE = 1e-10  # values this close, relatively, differ only by rounding


def thresholds_of(observed: Array) -> Array:
    """The least values that count as equal to the observed ones. An infinite one stays."""
    return np.asarray(observed - TIE * np.nan_to_num(np.abs(observed), posinf=0))
