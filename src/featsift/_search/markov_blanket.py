"""Backward elimination by approximate Markov blankets (Koller and Sahami 1996)."""

from typing import NamedTuple

import numpy as np

from .._kernels.jit import Array
from .discrete import TIE_DECIMALS, DiscreteData


class Dropped(NamedTuple):
    columns: Array  # in the order dropped
    losses: Array  # the information that each added to its blanket


def corrected_information(
    data: DiscreteData, columns: Array, given: Array | tuple[int, ...] = ()
) -> Array:
    """Information about the outcome, less the bias of a table of that size (Miller and Madow)."""
    information = data.information(columns, data.y, given)
    return np.asarray(information.nats - information.df / (2 * data.rows)).round(TIE_DECIMALS)


def drop_by_blankets(data: DiscreteData, candidates: Array, k: int, blanket_size: int) -> Dropped:
    """Drop all but k of the `candidates`, which come best first. Of tied ones the later goes."""
    if len(candidates) <= k:
        return Dropped(np.empty(0, np.intp), np.empty(0))
    # Entry [i, j] is the information of candidate i given candidate j.
    conditional = np.array([corrected_information(data, candidates, (j,)) for j in candidates]).T
    np.fill_diagonal(conditional, np.inf)
    nearest = conditional.argsort(axis=1, kind="stable")[:, :-1]
    kept, losses = np.ones(len(candidates), bool), np.empty(len(candidates))
    in_blanket = np.zeros(conditional.shape, bool)
    outdated, dropped = kept.copy(), []
    for _ in range(len(candidates) - k):
        for i in np.flatnonzero(outdated):
            blanket = nearest[i, kept[nearest[i]]][:blanket_size]
            in_blanket[i, blanket] = True
            if blanket_size == 1:
                losses[i] = conditional[i, blanket[0]]
            else:
                losses[i] = corrected_information(data, candidates[[i]], candidates[blanket]).item()
        last_first = np.flatnonzero(kept)[::-1]
        worst = last_first[losses[last_first].argmin()]
        kept[worst] = False
        dropped.append(worst)
        outdated = kept & in_blanket[:, worst]
    return Dropped(candidates[dropped], losses[dropped])
