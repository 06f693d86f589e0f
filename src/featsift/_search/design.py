"""X as a search sees it: terms, each made of some of the columns that a model is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from .._data.blocks import Names, plain
from .._data.constants import constant_columns
from .._data.encoding import one_hot
from .._data.frames import HARMLESS, is_frame, take_columns
from .._data.matrix import column_mask, read_matrix, unpack
from .._data.missing_codes import refuse_undeclared_code
from .._data.sources import in_memory
from .._kernels.jit import Array
from .._lazy import lazy

_CHECKED_CELLS = 2**22


@dataclass(eq=False)
class Design:
    """Term t consists of the columns ``members[starts[t]:starts[t + 1]]`` of `values`."""

    values: Any  # a NumPy or CSC matrix, which may be the user's own
    members: Array
    starts: Array
    terms: Array  # the term of each of X's columns
    names: Names
    varies: Array  # whether each term has a column that is not constant
    incomplete: bool = False
    frame: Any = None  # X, if the estimator is to get its columns as they are
    reasons: dict[int, str] = field(default_factory=dict)  # why a column of X has no coding

    def __len__(self) -> int:
        return len(self.starts) - 1

    @lazy
    def _single(self) -> bool:
        return bool((np.diff(self.starts) == 1).all())

    def columns(self, terms: Sequence[int] | Array) -> Array:
        """The columns of some terms, term by term."""
        terms = np.asarray(terms, np.intp)
        if self._single:
            return self.members[terms]
        sizes = self.starts[terms + 1] - self.starts[terms]
        offsets = np.repeat(self.starts[terms] - (sizes.cumsum() - sizes), sizes)
        return self.members[offsets + np.arange(len(offsets))]

    def dense(self, columns: Array | slice) -> Array:
        part = self.values[:, columns]
        return np.asarray(part.toarray() if issparse(part) else part)

    def for_model(self, terms: Sequence[int]) -> Any:
        if self.frame is not None:
            return take_columns(self.frame, self.features(terms))
        return self.values[:, np.sort(self.columns(terms))]

    def features(self, terms: Sequence[int]) -> Array:
        """The positions in X of some terms' columns."""
        if len(self.terms) == len(self):
            return np.array(terms, np.intp)
        return np.flatnonzero(np.isin(self.terms, terms))


def read_design(X: Any, feature_groups: Any, bare: bool = True) -> Design:
    """A `bare` estimator needs numbers; any other deals with a frame's columns itself."""
    X, labels = unpack(X, None)
    if not is_frame(X):
        values = check_array(
            in_memory(X), accept_sparse="csc", ensure_all_finite=False, input_name="X"
        )
        matrix, owners = read_matrix(values, names=labels), np.arange(values.shape[1])
    elif bare:
        values, owners = one_hot(matrix := read_matrix(X))
    else:
        matrix = read_matrix(X)
        values, owners = np.zeros((matrix.rows, 0)), np.arange(matrix.shape[1])
    refuse_undeclared_code(matrix)
    terms, varies = group_columns(feature_groups, matrix.names), ~constant_columns(matrix)
    varies[[j for j, why in matrix.reasons.items() if bare or why in HARMLESS]] = False
    starts = np.append(0, np.bincount(terms[owners], minlength=terms.max() + 1).cumsum())
    members = terms[owners].argsort(kind="stable")
    design = Design(values, members, starts, terms, matrix.names, np.bincount(terms, varies) > 0)
    design.incomplete = _has_missing(design, owners)
    if is_frame(X):
        design.frame, design.reasons = (None, matrix.reasons) if bare else (X, {})
    return design


def group_columns(groups: Any, names: Names) -> Array:
    """Number the terms in the order of their first columns. A column in no group stands alone."""
    first = np.arange(len(names))
    if groups is None:
        return first
    grouped = np.zeros(len(names), bool)
    for group in groups.values() if isinstance(groups, dict) else groups:
        mask = column_mask(group, names, "feature_groups")
        if (mask & grouped).any():
            raise ValueError(
                f"feature_groups lists column {names[int((mask & grouped).argmax())]!r} in two "
                "groups. Give a list of groups, each a list of columns, that do not overlap."
            )
        first[mask], grouped = mask.argmax(), grouped | mask
    return np.unique(first, return_inverse=True)[1]


def refuse_infinities(infinite: Array, owners: Array, names: Names) -> None:
    """`infinite` marks coded columns, and `owners` gives their positions in X."""
    if infinite.any():
        name = plain(names[owners[infinite.argmax()]])
        raise ValueError(f"Column {name!r} holds an infinity. Replace it with NaN or a number.")


@np.errstate(all="ignore")
def _has_missing(design: Design, owners: Array) -> bool:
    values = design.values
    if values.dtype.kind != "f" or np.isfinite(values.sum()):
        return False
    width, missing = max(_CHECKED_CELLS // values.shape[0], 1), False
    for start in range(0, values.shape[1], width):
        part = design.dense(slice(start, start + width))
        refuse_infinities(np.asarray(np.isinf(part).any(axis=0)), owners[start:], design.names)
        missing |= bool(np.isnan(part).any())
    return missing
