"""Pass over all of a matrix, for work that is not a screening."""

from collections.abc import Iterator
from typing import NamedTuple

from .blocks import Block
from .header import Header
from .matrix import Matrix
from .reader import Reader
from .sources import Source, is_dask


class Slab(NamedTuple):
    """Columns that are loaded together. Each slab can go to a thread of its own."""

    source: Source
    header: Header

    def blocks(self, reader: Reader) -> Iterator[Block]:
        values = self.source.load(self.header.positions)
        return reader.blocks(values.compute() if is_dask(values) else values, self.header)


def slabs_of(matrix: Matrix, cells: int) -> list[Slab]:
    """Every readable column once, in slabs of about `cells` values."""
    return [
        Slab(part.source, matrix.header(columns, part.kind))
        for part in matrix.parts
        for columns in part.source.slabs(part.columns, cells)
    ]
