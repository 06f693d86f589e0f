"""Permute each column for as long as it stays promising (Besag and Clifford 1991).

Permutations come in rounds that double. A column stops at the end of the round in which enough
have exceeded it. Whatever p-value it then has is at least what a fixed number would give at that
level, so the p-values stay valid.
"""

from dataclasses import replace

import numpy as np

from .._kernels.jit import Array
from .._null.adjustment import adjust
from .._null.permutation.arrangements import count_arrangements
from .._null.permutation.draws import Draws
from .._progress import Progress, reporting
from .._threads import Threads
from .collectors import collect
from .counter import Permuting
from .job import ScreeningJob
from .plan import Plan

_ENOUGH = 20  # permutations that exceed a column; its p-value is then known to about a fifth
_SETTLED = 0.005  # the run ends once every column left has this false discovery rate
_FIRST = 64  # permutations in the first round, after which most useless columns stop
_LEAST = 4000  # permutations before the run may end; 20 of them are then a p-value of 0.005
_ENUMERATED = 10_000  # arrangements so few that one round lists them all
_ROUND_CELLS = 2**25  # permutations times rows, beyond which rounds stop doubling


def permute_adaptively(
    plan: Plan,
    job: ScreeningJob,
    fields: dict[str, Array],
    seed: int,
    threads: Threads,
    progress: Progress,
) -> None:
    """Add permutation p-values to the fields of a run without permutations."""
    width, outcome = plan.matrix.shape[1], plan.outcome
    active = ~np.isnan(fields.get("statistic", np.full(width, np.nan)))
    counts, drawn, pvalues = np.zeros(width), np.zeros(width), np.full(width, np.nan)
    total, done = count_arrangements(outcome, _ENUMERATED), 0
    with reporting(progress, int(active.sum()), "columns") as advance:
        while active.any():
            size = total or min(max(done, _FIRST), max(_ROUND_CELLS // len(outcome.values), _FIRST))
            key = int(np.random.SeedSequence([seed, done]).generate_state(1, np.uint64)[0])
            draws = Draws(size, outcome, key)
            counting = replace(
                job, permuting=Permuting(draws, False, _SETTLED if job.refined else None)
            )
            found = collect(plan.only(active), counting, threads)["pvalue_permutation"]
            done, before = done + size, int(active.sum())
            drawn[active] = done
            if draws.enumerated:
                pvalues[active], active[:] = found[active], False
            else:
                counts[active] += np.rint(found[active] * (size + 1)) - 1
                pvalues[active] = (counts[active] + 1) / (done + 1)
                active &= counts < _ENOUGH
                if done >= _LEAST and (adjust(pvalues)[active] <= _SETTLED).all():
                    active[:] = False
            advance(before - int(active.sum()))
    fields.update(pvalue_permutation=pvalues, relabellings=drawn)
