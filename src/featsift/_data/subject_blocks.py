"""A block whose rows are the means of subjects."""

from .._kernels.jit import Array
from .blocks import Block
from .header import Header
from .subjects import Subjects


class SubjectMeans(Block):
    """It holds the balanced means too, if those differ."""

    def __init__(self, means: Array, balanced: Array | None, header: Header) -> None:
        super().__init__(means, *header)
        self._balanced = None if balanced is None else Block(balanced, *header)

    @property
    def balanced(self) -> Block:
        return self._balanced or self


def averaged(block: Block, subjects: Subjects, levels: bool) -> Block:
    """With `levels`, even numbers are read as categories."""
    averages = block.averages(subjects.starts)
    varies = averages.sizes.any(axis=0)
    if (levels or block.kind == "categorical") and varies.any():
        raise block.refuse(
            int(varies.argmax()),
            "is read as categories, and varies among a subject's rows, so it has no mean. Drop "
            "it, or code it as numbers and use a statistic for numbers.",
        )
    balanced = None
    if varies.any() and (averages.counts != subjects.sizes[:, None]).any():
        balanced = subjects.balanced_means(block.values, averages.counts)
    elif varies.any() and subjects.balanced_rows is not None:
        rows, starts = subjects.balanced_rows
        balanced = block.take_rows(rows).averages(starts).tied_means()
    return SubjectMeans(averages.tied_means(), balanced, block.header)
