"""The string kernel of Lodhi, Saunders, Shawe-Taylor, Cristianini and Watkins (2002)."""

import math
from collections.abc import Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.capacity import check_memory
from .._kernels.interrupts import heeding, run_interruptibly
from .._kernels.jit import Array, aligned_empty
from .._kernels.models.subsequences import LANES, PADDING, shared_subsequences
from .._progress import Progress, reporting
from .._selectors.base import check_count
from .._threads import Threads
from ._checks import check_number

_BRIEF_CELLS = 10**8  # under a tenth of a second, so Ctrl-C can wait


def subsequence_kernel(
    a: Iterable[str],
    b: Iterable[str] | None = None,
    *,
    k: int,
    decay: float,
    normalize: bool = True,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Array:
    """The Gram matrix of texts, by the subsequences of k letters that they share.

    A subsequence may have gaps. Each occurrence counts `decay` to the power of the letters that it
    spans. A letter is a Unicode code point; neither case nor accents are folded. A pair of texts
    takes time in proportion to k times both of their lengths.

    Parameters
    ----------
    a, b : list, array or series of str
        By default b is a. To predict, a holds the new texts and b those of the training.
    k : int
        The length of the subsequences. A shorter text has zero with every text, itself included.
    decay : float
        Above 0 and at most 1. The smaller it is, the more a gap costs.
    normalize : bool
        Whether to give cosines, so that long texts count no more than short ones.
    n_jobs, progress
        As in `screen`.

    Returns
    -------
    ndarray of shape (len(a), len(b))

    Examples
    --------
    >>> from featsift.models import subsequence_kernel
    >>> subsequence_kernel(["cat"], ["car", "cart", "dog"], k=2, decay=0.5).round(3)
    array([[0.444, 0.574, 0.   ]])
    """
    check_count(k, "k")
    check_number(decay, "decay", "a number above 0 and at most 1", math.ulp(0), 1)
    left = _Texts(a, "a")
    right = left if b is None else _Texts(b, "b")
    with Threads(n_jobs) as threads:
        width = max(left.longest, right.longest)
        k = min(k, width + 1)  # no text has more letters, so the result is the same
        scratch = ((k + 1) * width + 4 * max(len(left), len(right))) * LANES * threads.count
        check_memory(
            8 * (len(left) * len(right) + scratch),
            f"The kernel of {len(left):,} by {len(right):,} texts of up to {width:,} letters",
            "Use fewer or shorter texts, or pass a in batches.",
        )
        gram = np.empty((len(left), len(right)))
        job = _Job(int(k), float(decay), bool(normalize), threads)
        with reporting(progress, gram.size, "pairs") as advance:
            fewer = len(right) < len(left)  # the side with more texts fills the lanes
            for pairs in job.fill(right, left, gram.T) if fewer else job.fill(left, right, gram):
                advance(pairs)
    return gram


class _Texts:
    """Sorted by length, so that the texts of a panel need little padding."""

    def __init__(self, given: Any, name: str) -> None:
        texts = _read_texts(given, name)
        lengths = np.array([len(text) for text in texts], np.intp)
        self.order, self.longest = lengths.argsort(kind="stable"), int(lengths.max(initial=0))
        joined = "".join(texts[i] for i in self.order).encode("utf-32-le", "surrogatepass")
        self.letters = np.frombuffer(joined, "<u4").astype(np.float64)
        self.starts = np.append(0, lengths[self.order].cumsum())

    def __len__(self) -> int:
        return len(self.order)

    def panel(self, first: int) -> Array:
        """The texts from `first` on, one to a lane."""
        starts = self.starts[first : first + LANES + 1]
        panel = aligned_empty((starts[-1] - starts[-2]) * LANES, np.float64)
        panel[:] = PADDING
        for lane, length in enumerate(np.diff(starts)):
            panel[lane::LANES][:length] = self.letters[starts[lane] : starts[lane + 1]]
        return panel


@dataclass(frozen=True)
class _Job:
    k: int
    decay: float
    normalize: bool
    threads: Threads

    def fill(self, left: _Texts, right: _Texts, gram: Array) -> Iterator[int]:
        """Fill the matrix a panel of right texts at a time, and yield how many pairs each held."""
        row_factors = self._factors(left)
        column_factors = row_factors if left is right else self._factors(right)

        def work(first: int) -> int:
            lanes = slice(first, first + LANES)
            columns = right.order[lanes]
            rows = left.order[: lanes.stop] if left is right else left.order
            sums = self._sums(left.letters, left.starts[: len(rows) + 1], right.panel(first))
            block = sums[:, : len(columns)] * row_factors[: len(rows), None] * column_factors[lanes]
            if left is right:
                block[lanes] = np.maximum(block[lanes], block[lanes].T)  # they differ by rounding
                gram[np.ix_(columns, rows)] = block.T
            gram[np.ix_(rows, columns)] = block
            return block.size + first * len(columns) * (left is right)

        return self.threads.map(work, range(0, len(right), LANES)[::-1])

    def _factors(self, texts: _Texts) -> Array:
        """What each text's sums are multiplied by."""
        if not self.normalize or not len(texts):
            return np.full(len(texts), self.decay**self.k)

        def work(first: int) -> Array:
            panel = texts.panel(first)
            return self._sums(np.empty(0), np.array([0, len(panel) // LANES]), panel)

        squares = np.hstack(list(self.threads.map(work, range(0, len(texts), LANES))))[0]
        return np.asarray(np.where(squares > 0, squares, np.inf)[: len(texts)] ** -0.5)

    def _sums(self, letters: Array, starts: Array, panel: Array) -> Array:
        table = aligned_empty(self.k * (len(panel) + LANES), np.float64).reshape(self.k, -1)
        sums = np.empty((len(starts) - 1, LANES))
        arguments = letters, starts, panel, self.decay, table, sums
        if int(starts[-1]) * table.size < _BRIEF_CELLS:
            shared_subsequences(*arguments, np.zeros(1, bool))
        else:
            with heeding(self.threads.checkpoint):
                run_interruptibly(shared_subsequences, *arguments)
        if not np.isfinite(sums).all():
            raise ValueError(
                f"The texts share more subsequences of {self.k} letters than a float can count. "
                "Lower k or decay."
            )
        return sums


def _read_texts(given: Any, name: str) -> list[str]:
    if isinstance(given, str | bytes | Mapping | AbstractSet) or not np.iterable(given):
        raise ValueError(f"{name} must be a list of texts, not a {type(given).__name__}.")
    if len(shape := getattr(given, "shape", ())) > 1:  # a frame would give its names
        if shape[1:] != (1,):
            raise ValueError(f"{name} must be one column of texts, but its shape is {shape}.")
        given = np.asarray(given)[:, 0]
    texts = list(given)
    for place, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(
                f"{name} must hold strings, but item {place} is {text!r:.40}. Decode bytes, and "
                "put '' for a missing text."
            )
    return texts
