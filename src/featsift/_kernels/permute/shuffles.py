"""Draw orders of rows and picks among them, and list all arrangements of labels."""

import numpy as np

from ..jit import Array, kernel, step


@step
def _insert(order: Array, rows: Array, i: np.uint64, draw: np.uint64) -> None:
    j = draw * (i + np.uint64(1)) >> np.uint64(32)
    order[i] = order[j]
    order[j] = rows[i]


@kernel
def shuffle(start: Array, borders: Array, state: Array, orders: Array) -> None:
    """Fill each row of `orders` with a Fisher-Yates shuffle of `start`, 32 bits a draw.

    Places mix only between two neighbouring borders. The bits are those of NumPy's SFC64 in the
    given state; making them here takes a fifth of the time that fetching them does.
    """
    a, b, c, counter = state[0], state[1], state[2], state[3]
    for order in orders:
        for k in range(len(borders) - 1):
            stratum, rows = order[borders[k] : borders[k + 1]], start[borders[k] :]
            for i in range(0, len(stratum), 2):
                word, counter = a + b + counter, counter + np.uint64(1)
                a, b = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3))
                c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
                _insert(stratum, rows, np.uint64(i), word & np.uint64(0xFFFFFFFF))
                if i + 1 < len(stratum):
                    _insert(stratum, rows, np.uint64(i + 1), word >> np.uint64(32))


@kernel
def arrange(labels: Array) -> None:
    """Fill each row of `labels` with the arrangement that follows the row above it."""
    count, n = labels.shape
    for b in range(1, count):
        for i in range(n):
            labels[b, i] = labels[b - 1, i]
        i, j = n - 2, n - 1
        while labels[b, i] >= labels[b, i + 1]:
            i -= 1
        while labels[b, j] <= labels[b, i]:
            j -= 1
        labels[b, i], labels[b, j] = labels[b, j], labels[b, i]
        i, j = i + 1, n - 1
        while i < j:
            labels[b, i], labels[b, j] = labels[b, j], labels[b, i]
            i, j = i + 1, j - 1


@kernel
def hand_out(orders: Array, by_place: Array, handed: Array) -> None:
    """handed[b, k, row] is by_place[k] at the row's place in order b."""
    for b in range(len(orders)):
        for k in range(len(by_place)):
            order, values, target = orders[b], by_place[k], handed[b, k]
            for place in range(len(order)):
                target[order[place]] = values[place]


@kernel
def count_picks(
    before: Array,
    firsts: Array,
    ends: Array,
    rows: Array,
    goals: Array,
    places: Array,
    counts: Array,
) -> None:
    """Pick e of draw b is the last place in firsts[e]:ends[e] that goals[e, b] has reached in the
    ascending `before`. counts (draws, rows) rise at the rows in those places.

    All draws bisect in step, without branches. `places` is scratch space, one for each.
    """
    for e in range(len(goals)):
        size = ends[e] - firsts[e]
        for b in range(len(places)):
            places[b] = firsts[e]
        while size > 1:
            half = size // 2
            for b in range(len(places)):
                places[b] += half & -np.intp(before[np.uint64(places[b] + half)] <= goals[e, b])
            size -= half
        for b in range(len(places)):
            counts[b, np.uint64(rows[np.uint64(places[b])])] += 1
