"""A number that stands for no value, where X goes to a model and not through `screen`."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse

from .byte_blocks import ByteBlock
from .frames import is_frame
from .matrix import Matrix, is_annotated
from .reader import Reader
from .sources import COPIED_CELLS, in_memory


def refuse_undeclared_code(matrix: Matrix) -> None:
    """Raise what a screening would, if int8 genotypes hold the usual code for no value."""
    for kind, columns, source in matrix.parts:
        if source.coded or source.dtype_of(columns) != np.int8:
            continue
        for slab in source.slabs(columns, COPIED_CELLS):
            for block in Reader().blocks(in_memory(source.load(slab)), matrix.header(slab, kind)):
                if isinstance(block, ByteBlock):
                    block.refuse_undeclared_code()


def decode_missing(X: Any, code: float, layer: str | None = None) -> Any:
    """A copy in the same kind of container, with NaN or null in place of the code."""
    if is_annotated(X):
        X = X.to_memory(copy=True) if hasattr(X, "obs") else X.to_adata()  # or it is a `raw`
        if layer is None:
            X.X = decode_missing(X.X, code)
        else:
            X.layers[layer] = decode_missing(X.layers[layer], code)
        return X
    if is_frame(X):
        return _decode_frame(X, code)
    if issparse(X):
        if code == 0:
            return decode_missing(X.toarray(), code)
        X = X.tocsr(copy=True)
        X.sum_duplicates()
        X.data = decode_missing(X.data, code)
        return X
    if X.dtype.kind not in "iufO":
        return X
    where: Any = np.ma.where if isinstance(X, np.ma.MaskedArray) else np.where
    return where(code == X, np.float32(np.nan), X)


def _decode_frame(X: Any, code: float) -> Any:
    if hasattr(X, "iloc"):  # its names may repeat, which narwhals refuses
        numbers = np.array([dtype.kind != "b" for dtype in X.dtypes], bool)
        return X.mask((code == X).to_numpy(bool, na_value=False) & numbers)
    frame = nw.from_native(X, eager_only=True)
    names = [name for name, dtype in frame.schema.items() if dtype.is_numeric()]
    decoded = (nw.when(nw.col(name) != code).then(nw.col(name)).alias(name) for name in names)
    return frame.with_columns(*decoded).to_native() if names else X
