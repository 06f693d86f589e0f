"""Ways off a local peak of a regression's marginal likelihood.

The ascent adds one column at a time, so what only many columns explain together passes for noise.
A detour reaches another peak. If that is higher, the whole of it counts as one move.
"""

import copy

import numpy as np
from scipy.sparse import issparse

from .._kernels.jit import Array
from ._marginal_likelihood import Ascent
from ._posterior import MIN_NOISE, Gaussian, Posterior

_MIN_GAIN = 1.0  # less would trade one peak for its like
_LOW_NOISE = 0.01  # of the variance, as estimated or as a ridge assumes it
_NEW_COLUMNS = 10  # enough for a wide kernel to bend, as on the sinc with gamma="scale"
_DOUBTFUL_NOISE = 1 / 3  # of y's variance; ascents that had stalled on wide data left more
_SURVIVORS = 0.65  # of the columns in each round; 0.8 found no more effects
_NEGLIGIBLE = 1e-6  # beside one, in float32
_MAX_ROWS, _MAX_CELLS = 1000, 10**8  # a round is dense, and costs rows² for each column


def detour_by_low_noise(ascent: Ascent, likelihood: Gaussian) -> None:
    """For a kernel: hold the noise low while some columns enter, and climb from there."""
    while ascent.converged:
        held = copy.copy(likelihood)
        held.held_precision = min(ascent.posterior.row_precisions / _LOW_NOISE, 1 / MIN_NOISE)
        out = Ascent(held, ascent.penalties, ascent.tol, 10 * _NEW_COLUMNS, ascent.posterior)
        while out.size < ascent.size + _NEW_COLUMNS and out.step():
            pass
        back = _branch(ascent, out.posterior)
        back.climb()
        if not _adopt(ascent, back):
            return


def detour_by_shortlist(ascent: Ascent, likelihood: Gaussian) -> None:
    """For wide data: start again among the columns that a joint fit of all of them favours."""
    rows, width = likelihood.basis.values.shape
    affordable = rows < min(width, _MAX_ROWS) and rows * width < _MAX_CELLS
    if affordable and 1 / ascent.posterior.row_precisions > _DOUBTFUL_NOISE:
        other = _branch(ascent, None)
        other.allowed = np.isin(np.arange(width), _shortlist(likelihood))
        other.climb()
        if other.net_score > ascent.net_score + _MIN_GAIN:
            other.allowed[:] = True
            other.climb()
            _adopt(ascent, other)


def _shortlist(likelihood: Gaussian) -> Array:
    """Half as many columns as rows, by Tipping's (2001) update of all prior variances at once.

    A column is scaled by its prior deviation, and each round drops the shortest ones.
    """
    values, y = likelihood.basis.values, likelihood.y.astype(np.float32)
    values = (values.toarray() if issparse(values) else values).T.astype(np.float32, order="C")
    values -= values.mean(axis=1, keepdims=True)
    squares = np.vecdot(values, values)
    columns = np.flatnonzero(squares > _NEGLIGIBLE)  # the others are constant
    values = values[columns] / np.sqrt(squares[columns, None])
    while len(columns) > max(len(y) // 2, 1):
        covariance = values.T @ values
        ridge = _LOW_NOISE * covariance.trace() / len(y)
        np.fill_diagonal(covariance, covariance.diagonal() + ridge)
        root = np.linalg.inv(np.linalg.cholesky(covariance))
        whitened = values @ root.T
        factors = abs(whitened @ (root @ y)) / np.sqrt(np.vecdot(whitened, whitened))
        lengths = factors * np.sqrt(np.vecdot(values, values))
        kept = np.argsort(-lengths, kind="stable")[: int(_SURVIVORS * len(columns))]
        kept = kept[lengths[kept] > _NEGLIGIBLE * lengths.max()]
        columns, values = columns[kept], values[kept] * (factors[kept, None] / lengths.max())
    return columns


def _branch(ascent: Ascent, start: Posterior | None) -> Ascent:
    return Ascent(ascent.likelihood, ascent.penalties, ascent.tol, ascent.max_iter, start)


def _adopt(ascent: Ascent, other: Ascent) -> bool:
    gains = other.net_score - ascent.net_score, other.posterior.score - ascent.posterior.score
    if min(gains) < _MIN_GAIN:
        return False
    ascent.posterior, ascent.converged = other.posterior, other.converged
    ascent.scores.append(other.posterior.score)
    return True
