"""Test every class within subjects, from one summary of a block."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.blocks import Block
from .._data.outcome import Outcome
from .._data.pseudobulk import VersusBySubject
from .._data.study import Study, complete_pairs, with_study
from .._data.subject_blocks import SubjectMeans, averaged
from .._data.subjects import Averages
from .._kernels.jit import Array
from .._lazy import lazy
from .._linear.versus import paired_off
from ..statistics import Statistic
from .collectors import Job, Summary
from .executor import Worker
from .job import ScreeningJob, describe_sides
from .plan import Plan


@dataclass(frozen=True)
class PairedClassesJob(Job):
    """Classes that the same subjects have are screened together, as the columns of one block."""

    outcome: VersusBySubject
    study: Study
    plan: Plan  # of any one class
    refined: bool

    @property
    def results(self) -> tuple[int, ...]:  # type: ignore[override]
        return (self.outcome.contrasts,)

    @property
    def reuses_blocks(self) -> bool:
        return True

    @lazy
    def _alike(self) -> list[tuple[list[int], Outcome]]:
        alike = defaultdict(list)
        for place, subjects in enumerate(self.outcome.paired.T):
            alike[subjects.tobytes()].append(place)
        return [(places, self.outcome.pairs(places[0])) for places in alike.values()]

    @lazy
    def _each(self) -> list[Outcome]:
        alone = (self.outcome.alone(k) for k in self.outcome.wanted)
        return [with_study(complete_pairs(outcome, self.study), self.study) for outcome in alone]

    def __call__(self, reading: Statistic, block: Block, worker: Worker) -> Summary:
        statistic = next(chosen for chosen, part in self.plan.groups if part.kind == block.kind)
        fields: dict[str, Array] = defaultdict(lambda: np.empty((*self.results, block.width)))
        numbers = block.kind != "categorical" and not statistic.reads_levels
        complete = block.moments(self.outcome).n.sum() == block.width * len(self.outcome.values)
        batches = self._together(block) if complete and numbers else self._in_turn(statistic, block)
        for places, outcome, means in batches:
            job = ScreeningJob(outcome, self.plan.alternative, self.refined)
            for name, values in job(statistic, means, worker).fields.items():
                if values is not None:
                    fields[name][places] = values.reshape(-1, block.width)
        return Summary({**fields, **describe_sides(block, self.outcome)}, [])

    def _together(self, block: Block) -> Iterator[tuple[list[int], Outcome, Block]]:
        outcome, (cut, weights) = self.outcome, self.outcome.cuts
        whole = Averages.of(paired_off(block.moments(outcome), outcome))
        means, counts, sizes = (a.reshape(-1, block.width) for a in whole)
        balanced = means.copy()
        balanced[cut] = np.where(sizes[cut] > 0, block.combine_rows(weights), means[cut])
        units = np.arange(len(means)).reshape(outcome.sizes.shape)
        for places, pairs in self._alike:
            rows = units[outcome.paired[:, places[0]]][:, :, places].ravel()
            shape = len(pairs.values), -1
            both = [
                Averages(*(a[rows].reshape(shape) for a in (values, counts, sizes))).tied_means()
                for values in (means, balanced)[: 1 + np.isin(rows, cut).any()]
            ]
            header = block.header.take(np.tile(np.arange(block.width), len(places)))
            yield places, pairs, SubjectMeans(both[0], both[1] if both[1:] else None, header)

    def _in_turn(
        self, statistic: Statistic, block: Block
    ) -> Iterator[tuple[list[int], Outcome, Block]]:
        """Gaps give each column its own balanced means."""
        kept = self.outcome.kept
        for place, outcome in enumerate(self._each):
            assert outcome.kept is not None and outcome.design.subjects is not None
            rows = block.take_rows(
                outcome.kept if kept is None else kept.searchsorted(outcome.kept)
            )
            means = averaged(rows, outcome.design.subjects, statistic.reads_levels)
            yield [place], outcome, means.as_levels() if block.kind == "categorical" else means
