"""X as a search sees it: terms, each made of some of the columns that a model is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import hstack, issparse

from .._data.constants import constant_columns
from .._data.encoding import Encoded, OneHot, check_values, learn_one_hot
from .._data.frames import HARMLESS, is_frame, take_columns
from .._data.header import Names
from .._data.matrix import column_mask, read_matrix
from .._data.missing_codes import refuse_undeclared_code
from .._kernels.jit import Array
from .._lazy import lazy
from .estimator import load_features


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """A *feature* is a column of X, and a *column* is one of `values`.

    Term t consists of the columns ``members[starts[t]:starts[t + 1]]``.
    """

    values: Any  # a NumPy or CSC matrix, which may be the user's own
    members: Array
    starts: Array
    terms: Array  # the term of each feature
    names: Names
    varies: Array  # whether each term has a column that is not constant
    incomplete: bool  # whether `values` holds NaN
    table: Any  # X, if the estimator is to get its features as they are; `values` is then empty
    skipped: dict[int, str]  # why a feature has no column
    coding: OneHot  # from the features to the columns

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def rows(self) -> int:
        return int(self.values.shape[0])

    @lazy
    def sizes(self) -> Array:
        """How many columns each term has."""
        return np.diff(self.starts)

    @lazy
    def _one_column_each(self) -> bool:
        return bool((self.sizes == 1).all())

    def columns(self, terms: Sequence[int] | Array) -> Array:
        """The columns of some terms, term by term."""
        terms = np.asarray(terms, np.intp)
        if self._one_column_each:
            return self.members[terms]
        sizes = self.sizes[terms]
        offsets = np.repeat(self.starts[terms] - (sizes.cumsum() - sizes), sizes)
        return self.members[offsets + np.arange(len(offsets))]

    def dense(self, columns: Array | slice) -> Array:
        part = self.values[:, columns]
        return np.asarray(part.toarray() if issparse(part) else part)

    def for_model(self, terms: Sequence[int]) -> Any:
        if self.table is not None:
            return take_columns(self.table, self.features(terms))
        columns = np.sort(self.columns(terms))
        features = self.coding.source_columns[columns]
        return self.coding.for_model(self.values[:, columns], features, columns)

    def shuffled(self, subset: Sequence[int], term: int, order: Array) -> Any:
        """`for_model` of the subset and one more term, whose rows are put in another order."""
        terms = sorted([*subset, term])
        if self.table is not None:
            places = np.isin(self.features(terms), self.features([term]))
        else:
            places = np.isin(np.sort(self.columns(terms)), self.columns([term]))
        return _reorder(self.for_model(terms), np.flatnonzero(places), order)

    def features(self, terms: Sequence[int]) -> Array:
        """The positions in X of some terms' features."""
        if len(self.terms) == len(self):
            return np.array(terms, np.intp)
        return np.flatnonzero(np.isin(self.terms, terms))


def _reorder(X: Any, columns: Array, order: Array) -> Any:
    """A copy of a frame or a matrix, with the rows of some columns in another order."""
    if hasattr(X, "iloc"):
        X = X.copy()
        for j in columns.tolist():
            X.isetitem(j, X.iloc[order, j].array)
        return X
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        return frame.with_columns(frame[:, j][order] for j in columns.tolist()).to_native()
    picked = np.arange(X.shape[1])
    picked[columns] = X.shape[1] + np.arange(len(columns))
    parts = [X, X[:, columns][order]]
    return (hstack(parts, "csc") if issparse(X) else np.hstack(parts))[:, picked]


def read_model_matrix(
    X: Any, feature_groups: Any, bare: bool = True, max_levels: float = 0, reads_names: bool = True
) -> ModelMatrix:
    """A `bare` estimator needs numbers; any other deals with a table's features itself.

    Categories of at most `max_levels` levels reach a bare one as they are. Unless it
    `reads_names`, an estimator gets a frame of numbers as a matrix.
    """
    X, names = load_features(X)
    X = X.tocsc() if issparse(X) else X
    matrix = read_matrix(X, names=names)
    labelled = bool(matrix.unreadable()) or any(p.kind == "categorical" for p in matrix.parts)
    uncoded = not bare and ((is_frame(X) and reads_names) or labelled)
    if uncoded or issparse(X):  # a sparse matrix keeps its class, which an estimator may need
        coding = OneHot({}, np.arange(X.shape[1]))
        encoded = Encoded(np.zeros((matrix.rows, 0)) if uncoded else X, coding.source_columns)
    else:
        coding = learn_one_hot(matrix, max_levels)
        encoded = Encoded(coding.apply(matrix), coding.source_columns)
    refuse_undeclared_code(matrix)
    terms, varies = _number_terms(feature_groups, matrix.names), ~constant_columns(matrix)
    varies[[j for j, why in matrix.reasons.items() if not uncoded or why in HARMLESS]] = False
    column_terms = terms[encoded.source_columns]
    return ModelMatrix(
        values=encoded.values,
        members=column_terms.argsort(kind="stable"),
        starts=np.append(0, np.bincount(column_terms, minlength=terms.max() + 1).cumsum()),
        terms=terms,
        names=matrix.names,
        varies=np.bincount(terms, varies) > 0,
        incomplete=check_values(encoded, matrix.names),
        table=X if uncoded else None,
        skipped={} if uncoded else matrix.reasons,
        coding=coding,
    )


def _number_terms(groups: Any, names: Names) -> Array:
    """Each feature's term, in the order of their first features. One in no group stands alone."""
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
