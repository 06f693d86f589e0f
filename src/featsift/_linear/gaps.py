"""What becomes of a residual that loses the rows which its partner lacks."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.design import Design
from .._kernels.jit import Array
from .._kernels.sums.carriers import gaps_of, padded_rows
from .._kernels.sums.partial_fits import lost_norms
from .projection import Projection

# Gaps lie evenly enough if they hold no more than this of any stratum, or of the squares of any
# combination of the covariates. Then the odds of a gap are well below 1 throughout the design.
_EVEN = 0.3
_EMPTY = 1 - 1e-9  # with all of it in the gaps, nothing is fitted
_MOST_VECTORS = 4  # for a partner, so that they take no more than a few times its memory


def _thinned_strata(absent: Array, design: Design) -> tuple[sparse.csr_array, Array]:
    counts = design.totals(absent)
    thin = (counts > _EVEN * design.sizes[:, None]) & (counts < design.sizes[:, None])
    strata, owners = np.nonzero(thin)
    if not len(owners):
        return sparse.csr_array((0, len(absent))), owners
    rows, partners = np.nonzero(design.expand(thin) & ~absent)
    places = (thin.cumsum().reshape(thin.shape) - 1)[design.codes[rows], partners]
    values = 1 / np.sqrt(design.sizes[strata] - counts[thin])[places]
    return sparse.csr_array((values, (places, rows)), (len(owners), len(absent))), owners


def _thinned_covariates(absent: Array, basis: Array) -> Array:
    """Of one partner, shaped (vectors, rows)."""
    shares, axes = np.linalg.eigh(basis[absent].T @ basis[absent])
    thin = (shares > _EVEN) & (shares < _EMPTY)
    return np.asarray((axes[:, thin] / np.sqrt(1 - shares[thin])).T @ basis.T * ~absent)


class Gaps(NamedTuple):
    """Those of some partners: outcomes, or columns."""

    absent: Array  # shaped (rows, partners)
    thinned: sparse.csr_array  # unit vectors, on a partner's rows, that its gaps take much of
    owners: Array  # the partner of each of those
    unknown: list[int]  # the partners that have too many to keep

    @classmethod
    def of(cls, absent: Array, projection: Projection) -> "Gaps":
        basis, n = projection.basis, len(absent) - np.count_nonzero(absent, axis=0)
        by_stratum, owners = _thinned_strata(absent, projection.design)
        vectors, partners, unknown = list[Array](), owners.tolist(), []
        norms = lost_norms(gaps_of(absent, n), padded_rows(basis))  # they bound the eigenvalues
        for k in np.flatnonzero(norms > _EVEN).tolist():
            if len(found := _thinned_covariates(absent[:, k], basis)) > _MOST_VECTORS:
                unknown.append(k)
            else:
                vectors += list(found)
                partners += [k] * len(found)
        by_covariates = sparse.csr_array(np.reshape(vectors, (-1, len(absent))))
        thinned = sparse.vstack([by_stratum, by_covariates], "csr")
        return cls(absent, thinned, np.array(partners, np.intp), unknown)

    @property
    def uneven(self) -> Array:
        """The partners whose gaps take much of any part of the design."""
        return np.union1d(self.owners, np.array(self.unknown, np.intp))

    def costs(self, residuals: Array) -> tuple[Array, Array]:
        """Of residuals of unit length, shaped (partners, residuals): their squares in the gaps, and
        those that a new fit to the `thinned` vectors takes from what is left.
        """
        lost = self.absent.T.astype(np.float32) @ (residuals * residuals)
        refitted = np.zeros_like(lost)
        if len(self.owners):
            np.add.at(refitted, self.owners, (self.thinned @ residuals) ** 2)
        refitted[self.unknown] = 1
        return lost, refitted
