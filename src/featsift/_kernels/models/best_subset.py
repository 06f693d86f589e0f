"""The best least squares subset by branch and bound, after Furnival and Wilson (1974).

A subset's score is its residual sum of squares (RSS) times a factor for its rank and one for its
size; less is better. At depth d, d terms are included, some are excluded, and the rest are free.
The search includes one more, and on its return excludes that one. Each depth holds two symmetric
matrices over y, in slot 0, and the columns that are still needed:

- `forward` has the included columns swept out. It gives the RSS after one or two additions.
- `backward` has a basis of the included and the free columns swept in. It gives their RSS, and what
  dropping each term adds to that. A column outside the basis depends on it, and enters when the one
  that it needs is dropped.

No subset fits better than one that holds it. So with the free terms in order of what dropping each
costs, a subset whose dearest missing term is the j-th has at least that cost, and holds all later
terms. If no j can beat the best so far, the branch ends.
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, kernel, routine, step
from ..simd.algebra import DEPENDENT, add_multiple

SLOTS, FREE, INCLUDED_RANK, WHOLE_RANK, BRANCH = range(5)  # a depth's `counts`
NO_TERM = -1
_PRECISE = 1e-5  # with less of y's squares left, `forward` has lost too many digits to rank by
_SLACK = 1e-9  # of y's squares; more than its rounding error


class Tree(NamedTuple):
    """The first axis is the depth. y and the columns have unit length."""

    forward: Array  # (depths, slots, slots)
    backward: Array
    owners: Array  # (depths, slots): each column's term
    in_basis: Array  # (depths, slots)
    free: Array  # (depths, terms): the free terms, the cheapest to drop first
    counts: Array  # (depths, 5)
    depth: Array  # (1,): where the search goes on; -1 at its end


class Goal(NamedTuple):
    widths: Array  # (terms,): how many columns each has
    fixed: int  # the first so many terms are in every subset
    min_size: int
    max_size: int
    rank_factors: Array
    size_factors: Array  # they never fall
    least_rss: float
    tie: float  # scores within this factor are equal
    every_size: bool  # whether to find each size's best, if it beats all smaller subsets
    scores: Array  # (sizes,): the best so far
    subsets: Array  # (sizes, terms)
    limits: Array  # (sizes,): a subset that scores more is of no interest


class Scratch(NamedTuple):
    costs: Array  # (terms,): at least what dropping each adds to the RSS
    urgency: Array  # (terms,): that, if no dependent column took its place
    adds_rank: Array  # (terms,)
    members: Array  # (terms,)
    slots: Array  # (slots,)
    irreplaceable: Array  # (slots,)
    diagonal: Array  # (slots,)
    block: Array  # (widest term + 1, the same)


@routine
def _sweep(matrix: Array, size: int, slot: int) -> None:
    """Regress all other slots on this one. On a slot of the basis, that undoes its sweep."""
    row, inverse = matrix[slot], 1 / matrix[slot, slot]
    for i in range(size):
        if i != slot:
            coefficient = row[i] * inverse
            add_multiple(matrix[i], -coefficient, row, size)
            matrix[i, slot] = coefficient
    for i in range(size):
        row[i] *= inverse
    row[slot] = -inverse


@routine
def _move_slot(matrix: Array, last: int, slot: int) -> None:
    for i in range(last + 1):
        matrix[slot, i] = matrix[last, i]
    for i in range(last):
        matrix[i, slot] = matrix[i, last]


@step
def _remove(tree: Tree, d: int, slot: int) -> None:
    last = tree.counts[d, SLOTS] - 1
    _move_slot(tree.forward[d], last, slot)
    _move_slot(tree.backward[d], last, slot)
    tree.owners[d, slot], tree.in_basis[d, slot] = tree.owners[d, last], tree.in_basis[d, last]
    tree.counts[d, SLOTS] = last


@routine
def _include(tree: Tree, d: int, term: int) -> None:
    """Make depth d from the one above."""
    counts, size = tree.counts[d], tree.counts[d - 1, SLOTS]
    for i in range(BRANCH):
        counts[i] = tree.counts[d - 1, i]
    counts[BRANCH] = NO_TERM
    for i in range(counts[FREE]):
        tree.free[d, i] = tree.free[d - 1, i]
    for i in range(size):
        tree.owners[d, i], tree.in_basis[d, i] = tree.owners[d - 1, i], tree.in_basis[d - 1, i]
        for j in range(size):
            tree.forward[d, i, j] = tree.forward[d - 1, i, j]
        for j in range(size):
            tree.backward[d, i, j] = tree.backward[d - 1, i, j]
    for slot in range(size - 1, 0, -1):
        if tree.owners[d, slot] == term:
            if tree.forward[d, slot, slot] > DEPENDENT:
                _sweep(tree.forward[d], counts[SLOTS], slot)
                counts[INCLUDED_RANK] += 1
            tree.owners[d, slot] = NO_TERM  # it stays only while it may have to enter the basis
            if tree.in_basis[d, slot]:
                _remove(tree, d, slot)


@routine
def _exclude(tree: Tree, d: int, term: int) -> None:
    matrix, counts, owners = tree.backward[d], tree.counts[d], tree.owners[d]
    for slot in range(counts[SLOTS] - 1, 0, -1):
        if owners[slot] == term and not tree.in_basis[d, slot]:
            _remove(tree, d, slot)
    for slot in range(counts[SLOTS] - 1, 0, -1):
        if owners[slot] == term:
            rss, successor, largest = matrix[0, 0], np.intp(0), DEPENDENT
            _sweep(matrix, counts[SLOTS], slot)
            _remove(tree, d, slot)
            for other in range(1, counts[SLOTS]):
                if not tree.in_basis[d, other] and matrix[other, other] > largest:
                    successor, largest = np.intp(other), matrix[other, other]
            if successor:  # the span is as it was
                _sweep(matrix, counts[SLOTS], successor)
                tree.in_basis[d, successor], matrix[0, 0] = True, rss
            else:
                counts[WHOLE_RANK] -= 1


@routine
def _joint_cost(matrix: Array, slots: Array, count: int, usable: Array, block: Array) -> float:
    """Of dropping the usable ones of ``slots[1:count]`` from the basis. ``slots[0]`` is y's."""
    for i in range(count):
        for j in range(count):
            block[i, j] = matrix[slots[i], slots[j]]
    block[0, 0] = 0.0
    for i in range(count - 1, 0, -1):
        if usable[slots[i]] and block[i, i] < 0:
            _sweep(block, i + 1, i)
    return block[0, 0]


@routine
def _price_terms(tree: Tree, d: int, goal: Goal, scratch: Scratch) -> int:
    """Fill in the costs, and sort the free terms by them. Gives the dependent columns' number."""
    matrix, size, owners = tree.backward[d], tree.counts[d, SLOTS], tree.owners[d]
    in_basis, irreplaceable, dependent = tree.in_basis[d], scratch.irreplaceable, np.intp(0)
    for slot in range(size):
        irreplaceable[slot] = in_basis[slot]
    for other in range(1, size):
        if not in_basis[other]:
            dependent += 1
            for slot in range(1, size):
                irreplaceable[slot] &= matrix[other, slot] ** 2 <= -DEPENDENT * matrix[slot, slot]
    for slot in range(1, size):
        term = owners[slot]
        if term != NO_TERM and goal.widths[term] == 1:
            cost = -(matrix[0, slot] ** 2) / matrix[slot, slot] if in_basis[slot] else 0.0
            scratch.costs[term], scratch.urgency[term] = cost * irreplaceable[slot], cost
            scratch.adds_rank[term] = tree.forward[d, slot, slot] > DEPENDENT
    free = tree.free[d]
    for place in range(tree.counts[d, FREE]):
        term = free[place]
        if goal.widths[term] > 1:
            count, replaceable, scratch.adds_rank[term] = np.intp(1), False, False
            for slot in range(1, size):
                if owners[slot] == term:
                    scratch.slots[count], count = slot, count + 1
                    replaceable |= not irreplaceable[slot]
                    scratch.adds_rank[term] |= tree.forward[d, slot, slot] > DEPENDENT
            cost = _joint_cost(matrix, scratch.slots, count, in_basis, scratch.block)
            scratch.urgency[term] = cost
            if replaceable:
                cost = _joint_cost(matrix, scratch.slots, count, irreplaceable, scratch.block)
            scratch.costs[term] = cost
        while place and scratch.costs[free[place - 1]] > scratch.costs[term]:
            free[place], place = free[place - 1], place - 1
        free[place] = term
    return int(dependent)


@routine
def _record(
    tree: Tree, d: int, goal: Goal, members: Array, added: int, rss: float, rank: int
) -> None:
    """Offer the included terms with the first few free ones. Ties go to the lower terms."""
    size = d + added
    if not goal.min_size <= size <= goal.max_size:
        return
    score = max(rss, goal.least_rss) * goal.rank_factors[rank] * goal.size_factors[size]
    if not score < goal.limits[size]:
        return
    for term in range(len(members)):
        members[term] = False
    for place in range(size):
        members[tree.counts[place, BRANCH] if place < d else tree.free[d, place - d]] = True
    first = 0
    while first < len(members) - 1 and members[first] == goal.subsets[size, first]:
        first += 1
    if score * goal.tie < goal.scores[size] or members[first]:
        goal.scores[size] = score
        for term in range(len(members)):
            goal.subsets[size, term] = members[term]
        for other in range(size if goal.every_size else 0, len(goal.limits)):
            goal.limits[other] = min(goal.limits[other], score * goal.tie)


@step
def _rss_limit(tree: Tree, d: int, goal: Goal, added: int, rank: int, dependent: int) -> float:
    """The RSS that a subset has to undercut, if it has so many more terms and at least this rank.

    A term that adds no rank is of use only to reach the least size.
    """
    size = d + added
    if not goal.min_size <= size <= goal.max_size:
        return -np.inf
    gained = max(added - dependent, 0) if size == goal.min_size else added
    rank = max(rank, tree.counts[d, INCLUDED_RANK] + gained)
    limit = goal.limits[size] / goal.rank_factors[rank] / goal.size_factors[size]
    return limit if limit > goal.least_rss else -np.inf


@step
def _may_win(tree: Tree, d: int, goal: Goal, costs: Array, least: int, dependent: int) -> bool:
    """Whether the bound allows a subset that has at least so many free terms, but not all."""
    count = tree.counts[d, FREE]
    rank = tree.counts[d, WHOLE_RANK]
    least = max(least, goal.min_size - d)
    for place in range(count if least < count else 0):
        term = tree.free[d, place]
        rank -= goal.widths[term]
        limit = _rss_limit(tree, d, goal, max(count - place - 1, least), rank, dependent)
        if tree.backward[d, 0, 0] + costs[term] < limit:
            return True
    return False


@routine
def _one_or_two_suffice(
    matrix: Array, size: int, diagonal: Array, limit_of_one: float, limit_of_two: float
) -> bool:
    """Whether adding one column, or two, brings the RSS in `forward` below its limit."""
    with_y = matrix[0]
    for i in range(1, size):
        row, diagonal[i] = matrix[i], matrix[i, i]
        inverse = 1 / row[i] if row[i] > DEPENDENT else 0.0
        rss = with_y[0] - with_y[i] ** 2 * inverse - _SLACK
        found = rss < max(limit_of_one, limit_of_two)
        lacking = rss - limit_of_two
        slope = with_y[i] * inverse
        for j in range(np.uint64(1), np.uint64(i)):
            squares, cross = diagonal[j] - row[j] ** 2 * inverse, with_y[j] - row[j] * slope
            found |= (cross * cross > lacking * squares) & (squares > DEPENDENT)
        if found:
            return True
    return False


@routine
def _choose_branch(tree: Tree, d: int, goal: Goal, scratch: Scratch) -> int:
    """Record what this depth settles, and give the next term to decide on, if there is need."""
    counts, rss = tree.counts[d], tree.forward[d, 0, 0]
    precise = rss > _PRECISE
    if precise:
        _record(tree, d, goal, scratch.members, np.intp(0), rss, counts[INCLUDED_RANK])
    _record(
        tree, d, goal, scratch.members, counts[FREE], tree.backward[d, 0, 0], counts[WHOLE_RANK]
    )
    if precise and d == goal.max_size:
        return NO_TERM
    dependent = _price_terms(tree, d, goal, scratch)
    if not _may_win(tree, d, goal, scratch.costs, np.intp(precise), dependent):
        return NO_TERM
    choice, single = tree.free[d, 0], True
    for term in tree.free[d, : counts[FREE]]:
        if d >= goal.min_size and not scratch.adds_rank[term]:
            return term
        single &= goal.widths[term] == 1
        choice = term if scratch.urgency[term] > scratch.urgency[choice] else choice
    if precise and single and not _may_win(tree, d, goal, scratch.costs, np.intp(3), dependent):
        rank = counts[INCLUDED_RANK]
        one = _rss_limit(tree, d, goal, np.intp(1), rank, dependent)
        two = _rss_limit(tree, d, goal, np.intp(2), rank, dependent)
        if not _one_or_two_suffice(tree.forward[d], counts[SLOTS], scratch.diagonal, one, two):
            return NO_TERM
    return choice


@kernel
def search(tree: Tree, goal: Goal, scratch: Scratch, cells: int) -> int:
    """Go on until about so many cells of the matrices have been updated.

    Gives the number of subsets whose RSS was computed, one for each free term at each branch.
    """
    d, subsets = tree.depth[0], 0
    while d >= 0 and cells > 0:
        counts, term = tree.counts[d], np.intp(NO_TERM)
        if d >= goal.fixed:
            if counts[BRANCH] != NO_TERM:
                _exclude(tree, d, counts[BRANCH])
            term = _choose_branch(tree, d, goal, scratch)
        elif counts[BRANCH] == NO_TERM:
            term = d
        cells -= (counts[SLOTS] + 16) ** 2
        subsets += counts[FREE] + 1
        if term == NO_TERM:
            d -= 1
            continue
        counts[BRANCH], counts[FREE], passed = term, counts[FREE] - 1, False
        for place in range(counts[FREE]):
            passed |= tree.free[d, place] == term
            tree.free[d, place] = tree.free[d, place + passed]
        if d < goal.max_size and (d < goal.min_size or scratch.adds_rank[term]):
            d += 1
            _include(tree, d, term)
    tree.depth[0] = d
    return subsets
