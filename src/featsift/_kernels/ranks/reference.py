"""Compare each class with one reference class, from the numbered entries of all rows."""

from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, step
from ..sums.histograms import Histograms
from .entries import Entries

_TABLE = 3  # cells of a table of classes and points that cost as much as sorting one entry


class ByClass(NamedTuple):
    """Class k of segment h has the runs from ``ends[h * classes + k]`` to the next end. A run is
    so many entries at one point, and points ascend.
    """

    points: Array
    counts: Array
    ends: Array
    sizes: Array  # (segments, classes): its rows, those with zeros too


def sort_by_class(entries: Entries, classes: Array, sizes: Array) -> ByClass:
    runs = np.empty((2, len(entries.points) + 1), np.int32)
    longest = int(np.diff(entries.starts).max())
    found = ByClass(runs[0], runs[1], np.zeros(sizes.size + 1, np.intp), sizes)
    _sort(
        entries, classes, np.empty((3, _TABLE * (longest + sizes.shape[1]) + 2), np.uint32), found
    )
    return found


@step
def _by_table(entries: Entries, classes: Array, h: int, table: Array, found: ByClass) -> None:
    first, count = entries.histograms.starts[h], found.sizes.shape[1]
    width, to = entries.histograms.starts[h + 1] - first, found.ends[h * count]
    for cell in range(count * width):
        table[cell] = 0
    for at in range(np.uint64(entries.starts[h]), np.uint64(entries.starts[h + 1])):
        label = classes[np.uint64(entries.rows[at])]
        table[np.uint64(label * width + entries.points[at] - first)] += 1
    for k in range(count):
        for point in range(width):
            run = table[np.uint64(k * width + point)]
            found.points[np.uint64(to)], found.counts[np.uint64(to)] = first + point, run
            to += run > 0
        found.ends[h * count + k + 1] = to


@step
def _by_sorts(entries: Entries, classes: Array, h: int, scratch: Array, found: ByClass) -> None:
    """Two counting sorts: by value, and then by class."""
    histograms, count = entries.histograms, found.sizes.shape[1]
    first, stop, ends = histograms.starts[h], histograms.starts[h + 1], found.ends[h * count + 1 :]
    places, by_value, by_class, passed = scratch[0], scratch[1], scratch[2], 0
    for point in range(first, stop):
        places[point - first] = passed
        passed += int(histograms.counts[point]) * (histograms.values[point] != 0)
    for at in range(np.uint64(entries.starts[h]), np.uint64(entries.starts[h + 1])):
        label = np.uint32(classes[np.uint64(entries.rows[at])])
        place = np.uint64(entries.points[at] - first)
        by_value[places[place]] = label
        places[place] += 1
        ends[label] += 1
    passed = done = 0
    for k in range(count):
        ends[k], passed = passed, passed + ends[k]
    for point in range(first, stop):
        for label in by_value[done : places[point - first]]:
            by_class[np.uint64(ends[label])] = point
            ends[label] += 1
        done = places[point - first]
    done, to = 0, found.ends[h * count]
    for k in range(count):
        before, run = -1, 0
        for point in by_class[done : ends[k]]:
            to, run = to + (point != before), 1 if point != before else run + 1
            before = point + 0  # signed, as -1 is
            found.points[np.uint64(to - 1)], found.counts[np.uint64(to - 1)] = point, run
        done, ends[k] = ends[k], to


@kernel
def _sort(entries: Entries, classes: Array, scratch: Array, found: ByClass) -> None:
    (segments, count), starts = found.sizes.shape, entries.histograms.starts
    for h in range(segments):
        length = entries.starts[h + 1] - entries.starts[h]
        if count * (starts[h + 1] - starts[h]) <= _TABLE * (length + count):
            _by_table(entries, classes, h, scratch[0], found)
        else:
            _by_sorts(entries, classes, h, scratch, found)


def ranks_against(
    entries: Entries, by_class: ByClass, wanted: Array, reference: int, strata: int
) -> Array:
    """Planes of moments of each pair's own ranks, shaped (4, strata, 2, wanted, columns)."""
    found = np.empty((len(by_class.sizes), 2, len(wanted)))
    scratch = np.empty((2, int(np.diff(entries.histograms.starts).max()) + 1))
    _ranks_against(entries.histograms, by_class, wanted, reference, scratch, found)
    gaps, squares = found.reshape(-1, strata, 2, len(wanted)).transpose(2, 1, 3, 0)
    sizes = by_class.sizes.reshape(-1, strata, by_class.sizes.shape[1]).transpose(1, 2, 0)
    planes = np.empty((4, strata, 2, *gaps.shape[1:]))
    planes[0], planes[1, :, 0], planes[1, :, 1] = 0, sizes[:, [reference]], sizes[:, wanted]
    planes[2, :, 1], planes[3, :, 0], planes[3, :, 1] = gaps, squares, 0
    np.negative(planes[2, :, 1], out=planes[2, :, 0])
    return planes


@kernel
def _ranks_against(
    histograms: Histograms,
    by_class: ByClass,
    wanted: Array,
    reference: int,
    scratch: Array,
    out: Array,
) -> None:
    """out (segments, 2, wanted) receives U less its mean, and the centred squares of the ranks."""
    (segments, count), points, counts = by_class.sizes.shape, by_class.points, by_class.counts
    # The reference's rows at each point, and below its middle.
    equal, middle = scratch[0], scratch[1]
    for h in range(segments):
        first, ends = histograms.starts[h], by_class.ends[h * count :]
        values = histograms.values[first : histograms.starts[h + 1]]
        others = by_class.sizes[h, reference]
        zeros, passed, shared, zero_middle = others, 0.0, 0.0, 0.0
        for point in range(len(values)):
            equal[point] = 0
        for at in range(ends[reference], ends[reference + 1]):
            equal[np.uint64(points[at] - first)], zeros = counts[at], zeros - counts[at]
        for point in range(len(values)):
            tied = zeros if values[point] == 0 else equal[point]
            middle[point], passed, shared = passed + tied / 2, passed + tied, shared + tied**3
            zero_middle = middle[point] if values[point] == 0 else zero_middle
        for row, k in enumerate(wanted):
            n = tied = by_class.sizes[h, np.uint64(k)]
            u, cubes = 0.0, shared
            for at in range(np.uint64(ends[np.uint64(k)]), np.uint64(ends[np.uint64(k + 1)])):
                place, run = np.uint64(points[at] - first), np.float64(counts[at])
                u, tied = u + run * middle[place], tied - run
                cubes += run * (3 * equal[place] * (equal[place] + run) + run * run)
            cubes += tied * (3 * zeros * (zeros + tied) + tied * tied)
            out[h, 0, row] = u + tied * zero_middle - n * others / 2
            out[h, 1, row] = max((n + others) ** 3 - cubes, 0.0) / 12


def pair_histograms(
    entries: Entries, by_class: ByClass, segments: Array, classes: Array, reference: int
) -> Histograms:
    """Of the rows of a class and of the reference, for each of some segments and classes."""
    lengths = np.diff(by_class.ends).reshape(by_class.sizes.shape)
    entered = lengths[segments, classes] + lengths[segments, reference] + 1
    size = np.minimum(entered, np.diff(entries.histograms.starts)[segments]).sum() + 1
    out = Histograms(
        np.zeros(len(segments) + 1, np.intp),
        np.empty(size),
        np.empty(size),
        np.arange(len(segments)),
    )
    _merge(entries.histograms, by_class, segments, classes, reference, out)
    return out._replace(values=out.values[: out.starts[-1]], counts=out.counts[: out.starts[-1]])


@kernel
def _merge(
    histograms: Histograms,
    by_class: ByClass,
    segments: Array,
    classes: Array,
    reference: int,
    out: Histograms,
) -> None:
    count, points, counts, to = by_class.sizes.shape[1], by_class.points, by_class.counts, 0
    for i, h in enumerate(segments):
        ends, k = by_class.ends[h * count :], classes[i]
        a, a_stop, b, b_stop = ends[k], ends[k + 1], ends[reference], ends[reference + 1]
        zeros = by_class.sizes[h, k] + by_class.sizes[h, reference]
        for start, stop in ((a, a_stop), (b, b_stop)):
            for run in counts[start:stop]:
                zeros -= run
        while a < a_stop or b < b_stop:
            left, right = points[a] if a < a_stop else 2**31, points[b] if b < b_stop else 2**31
            point = min(left, right)
            if zeros and histograms.values[point] > 0:
                out.values[to], out.counts[to], zeros, to = 0.0, zeros, 0.0, to + 1
            out.values[to] = histograms.values[point]
            out.counts[to] = counts[a] * (left == point) + counts[b] * (right == point)
            a, b, to = a + (left == point), b + (right == point), to + 1
        if zeros:
            out.values[to], out.counts[to], to = 0.0, zeros, to + 1
        out.starts[i + 1] = to
