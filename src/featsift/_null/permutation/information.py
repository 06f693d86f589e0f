"""The root of a table's G statistic, handed to the counting engine as if it were a sum."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from ..._kernels.jit import aligned_empty
from ..._kernels.permute.information import CELL_SPACE, root_of_g
from ..._kernels.permute.subset_sums import STRIP
from .backend import SumBackend, Tile, in_strips
from .draws import Batch
from .observed import Observed

_ROOTS = 2**18  # at a time, so that they are still in cache when they are counted


class InformationSums(SumBackend):
    """`counter` sums the marks of levels, in units of one; any error rules a column out.

    The form's observed value allows for the rounding of G, so there is no margin of error.
    """

    def __init__(self, observed: Observed, counter: SumBackend) -> None:
        assert observed.form.table is not None
        self._counter, (_, levels, classes) = counter, observed.form.table
        self.lanes, self.terms, self.unit = np.dtype(float), 1, np.ones_like(counter.unit)
        self.rest, self.errors = np.zeros_like(counter.rest), counter.errors.max(axis=0)[None]
        n = levels.sum(axis=0)
        steps = np.diff(np.diff(np.pad(counter.rest, ((1, 1), (1, 1), (0, 0))), axis=0), axis=1)
        self._offsets = in_strips(np.rint(classes[:, None] * levels / n - steps).astype(np.int32))
        sizes = np.arange(len(observed.outcome.values) + 1.0)
        self._entropies = entropies = 2 * xlogy(sizes, sizes)
        margins = np.vstack([levels, classes]).astype(np.intp)
        self._constants = in_strips(entropies[n.astype(np.intp)] - entropies[margins].sum(axis=0))

    def tiles(self, batch: Batch) -> Iterator[Tile]:
        _, classes, levels, _ = self._offsets.shape
        cells = np.empty((classes * levels, CELL_SPACE), np.int32)
        space = aligned_empty(max(_ROOTS, batch.size * STRIP), float)
        for first, origin, sums in self._counter.tiles(batch):
            draws = sums.shape[2]
            sums = sums.reshape(len(sums), classes - 1, -1, draws, STRIP)
            size = len(space) // (draws * STRIP)
            for start in range(0, len(sums), size):
                piece, strip = sums[start : start + size], origin + start
                roots = space[: len(piece) * draws * STRIP].reshape(-1, 1, draws, STRIP)
                fixed = self._offsets[strip:], self._constants[strip:], self._entropies
                root_of_g(piece, *fixed, cells, roots)
                yield first, strip, roots
