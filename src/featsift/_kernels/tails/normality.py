"""Whether residuals rule out normal errors, judged by their moments."""

import math

from ..jit import Array, kernel, routine, step
from .shapes import ramp

# Normal scores at which a test starts to rule the normal model out, and at which it has. Normal
# columns with strong effects lose much by a false alarm, so residuals get the strict ones.
STRICT, LENIENT = (3.0, 3.6), (1.3, 1.7)
_FEWEST = 8  # residuals; fewer show nothing of their shape


@routine
def _set_limits(n: float, scores: tuple[float, float], limits: Array) -> None:
    """The skewness (D'Agostino 1970), and the greatest and least excess kurtosis (Anscombe and
    Glynn 1983), of n normal values that are as rare as each normal score. Last comes n.
    """
    beta = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w2 = max(math.sqrt(2 * (beta - 1)) - 1, 1 + 1e-9)
    scale = math.sqrt(2 / (w2 - 1) * 6 * (n - 2) / ((n + 1) * (n + 3)))
    sd = math.sqrt(24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5)))
    lean = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    lean *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / lean * (2 / lean + math.sqrt(1 + 4 / lean**2))
    for k, z in enumerate(scores):
        limits[k] = scale * math.sinh(z * math.sqrt(math.log(w2) / 2))
        for place, side in ((2 + k, 1), (4 + k, -1)):
            root = 1 - 2 / (9 * a) - side * z * math.sqrt(2 / (9 * a))
            limits[place] = sd * ((1 - 2 / a) / root**3 - 1) * math.sqrt(a / 2 - 2) - 6 / (n + 1)
    limits[6] = n


@step
def _abnormality(
    planes: Array, j: int, rows: float, apart: bool, scores: tuple[float, float], limits: Array
) -> float:
    """Of all groups together; if they are `apart`, each in its own standard deviations."""
    n = squares = cubes = fourths = 0.0
    for g in range(planes.shape[1]):
        count, spread = planes[1, g, j], planes[3, g, j]
        scale = max(count - 1, 1.0) / spread if apart and spread > 0 else 1.0
        n, squares = n + count, squares + spread * scale
        cubes += planes[4, g, j] * scale * math.sqrt(scale)
        fourths += planes[5, g, j] * scale * scale
    if limits[6] != rows:
        _set_limits(rows, scores, limits)
    variance = squares / n
    skew, excess = abs(cubes) / (squares * math.sqrt(variance)), fourths / (squares * variance) - 3
    return max(
        ramp(skew, limits[0], limits[1]),
        ramp(excess, limits[2], limits[3]),
        ramp(excess, limits[4], limits[5]),
    )


@step
def _unequal_variances(planes: Array, j: int) -> float:
    """By Bartlett's test."""
    total = squares = inverse = logs = used = 0.0
    for g in range(planes.shape[1]):
        total, squares = total + max(planes[1, g, j] - 1, 0.0), squares + planes[3, g, j]
    for g in range(planes.shape[1]):
        df = planes[1, g, j] - 1
        if df > 0:
            logs -= df * math.log(planes[3, g, j] * total / (df * squares))
            inverse, used = inverse + 1 / df, used + 1
    k = max(used - 1, 1.0)
    chi2 = logs / (1 + (inverse - 1 / total) / (3 * k))
    if chi2 < k + 6:
        return 0.0
    return ramp(
        ((chi2 / k) ** (1 / 3) - 1 + 2 / (9 * k)) / math.sqrt(2 / (9 * k)), STRICT[0], STRICT[1]
    )


@kernel
def judge_values(
    planes: Array, rows: Array, scores: tuple[float, float], limits: Array, out: Array
) -> None:
    """From 0 to 1: how surely central moments (planes, groups, columns), of as many free `rows`,
    are not those of normal values. `limits` is scratch space of seven zeros.
    """
    for j in range(len(out)):
        out[j] = (
            _abnormality(planes, j, rows[j], False, scores, limits) if rows[j] >= _FEWEST else 0.0
        )


@kernel
def judge_groups(
    residuals: Array, whole: Array, rows: Array, pooled: bool, limits: Array, out: Array
) -> None:
    """The same for residuals by group, which if `pooled` must also vary alike. But then a column
    that is normal as a `whole` passes, as the test is exact for it. `limits` has two rows.
    """
    for j in range(len(out)):
        doubt = 1.0 * (rows[j] >= _FEWEST)
        if doubt and pooled:
            doubt = _abnormality(whole, j, rows[j], False, LENIENT, limits[0])
        if doubt:
            found = _abnormality(residuals, j, rows[j], not pooled, STRICT, limits[1])
            doubt *= max(found, _unequal_variances(residuals, j)) if pooled and found < 1 else found
        out[j] = doubt
