"""A few rows of a result, readable without pandas."""

import html
from typing import TYPE_CHECKING, Any

import numpy as np

from .._extras import import_extra
from .._kernels.jit import Array

if TYPE_CHECKING:
    import pandas as pd

_BRIEF = (
    "feature",
    "test",
    "statistic",
    "effect",
    "hazard_ratio",
    "interval_low",
    "interval_high",
    "log_fold_change",
    "z",
    "pvalue",
    "pvalue_fdr",
    "pvalue_fwer",
    "frequency",
)
_WIDEST = 32  # characters in a cell


class Table:
    """What `top` returns: named arrays of one length, as attributes or by ``table[name]``.

    Attributes
    ----------
    index : ndarray
        The position in X of the column that each row describes.
    """

    def __init__(self, columns: dict[str, Array], index: Array) -> None:
        self._columns, self.index = columns, index

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(name)
        return self._columns[name]

    def to_frame(self) -> "pd.DataFrame":
        """The same table as a pandas frame."""
        return import_extra("pandas", "pandas").DataFrame(self._columns, index=self.index)

    def _cells(self) -> list[list[str]]:
        """Each shown column as its heading and its rows."""
        return [[name, *map(_text, self[name])] for name in _BRIEF if name in self._columns]

    def __repr__(self) -> str:
        padded = [[cell.rjust(max(map(len, cells))) for cell in cells] for cells in self._cells()]
        return "\n".join("  ".join(row) for row in zip(*padded, strict=True))

    def _repr_html_(self, caption: str = "") -> str:
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for i, row in enumerate(zip(*self._cells(), strict=True))
            for tag in ["td" if i else "th"]
        ]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table><caption>{html.escape(caption)}</caption>{body}</table>"


def _text(value: Any) -> str:
    text = f"{value:.4g}" if isinstance(value, np.floating) else str(value)
    return text if len(text) <= _WIDEST else text[: _WIDEST - 3] + "..."
