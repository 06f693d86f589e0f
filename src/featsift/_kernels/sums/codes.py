"""Number the distinct items of a long column, and count such codes, without sorting."""

import numpy as np

from ..jit import Array, kernel
from ..simd.layout import to_panel

_GOLDEN = 0x9E37_79B9_7F4A_7C15  # 2**64 over the golden ratio, for multiplicative hashing
_MOST_SLOTS = 2**18  # a larger table leaves the cache, and sorting is as fast


def read_only(values: Array) -> Array:
    """Contiguous and not writable, so that a kernel compiles once for each dtype."""
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    return values


def number_items(items: Array) -> tuple[Array, Array] | None:
    """Where each distinct item first occurs, and each item's place among those; None if too many
    differ. Items are compared by their bytes, of which they have a multiple of four.
    """
    words = read_only(items).view(np.uint32).reshape(len(items), -1)
    slots = np.full(min(1 << len(items).bit_length() - 1, _MOST_SLOTS), -1, np.int32)
    firsts, codes = np.empty(len(slots) // 2, np.intp), np.empty(len(items), np.intp)
    factors = np.full(words.shape[1], _GOLDEN, np.uint64).cumprod()
    count = _number_items(words, factors, slots, firsts, codes)
    return None if count < 0 else (firsts[:count], codes)


@kernel
def _number_items(words: Array, factors: Array, slots: Array, firsts: Array, codes: Array) -> int:
    count, mask = 0, np.uint64(len(slots) - 1)
    for i in range(len(words)):
        slot = np.uint64(0)
        for k in range(len(factors)):
            slot += words[i, k] * factors[k]
        slot = (slot ^ slot >> np.uint64(32)) * factors[0] >> np.uint64(40)
        while True:
            code = slots[slot & mask]
            if code < 0:
                if count == len(firsts):
                    return -1
                slots[slot & mask], firsts[count], codes[i], count = count, i, count, count + 1
                break
            first, differ = np.uint64(firsts[np.uint64(code)]), np.uint32(0)
            for k in range(len(factors)):
                differ |= words[i, k] ^ words[first, k]
            if not differ:
                codes[i] = code
                break
            slot += np.uint64(1)
    return count


def used_codes(codes: Array, count: int) -> Array:
    """Which of the codes from 0 to count - 1 occur and, last, whether -1 does."""
    used = np.zeros(count + 1, bool)
    used[-1] = codes.min(initial=0) < 0
    _mark_used(read_only(codes), used)
    return used


@kernel
def _mark_used(codes: Array, used: Array) -> None:
    """It stops once all have been seen, which is soon unless some are rare."""
    unseen = len(used) - 1
    for code in codes:
        if not used[code]:
            used[code], unseen = True, unseen - 1
            if not unseen:
                return


def count_cells(matrix: Array, low: float, levels: int, groups: Array, count: int) -> Array | None:
    """Tables shaped (levels, count of groups, columns), of values from `low` on; None unless all
    are whole. NaN is skipped. Unlike `count_levels` it takes a column at a time, and any number of
    levels.
    """
    tables = np.zeros((matrix.shape[1], levels * count), np.int32)
    for column, table in zip(to_panel(matrix.T), tables, strict=True):
        if not _count_cells(read_only(column), int(low), groups, count, table):
            return None
    return np.ascontiguousarray(tables.T).reshape(levels, count, -1)


@kernel
def _count_cells(column: Array, low: int, groups: Array, count: int, table: Array) -> bool:
    for i, value in enumerate(column):
        if value == value:
            if np.intp(value) != value:
                return False
            table[np.uint64((np.intp(value) - low) * count + groups[i])] += 1
    return True
