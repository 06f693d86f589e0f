"""What `screen_each_class` is asked, and what it finds for one class."""

from typing import NamedTuple

from .._data.matrix import Matrix
from .._data.outcome import Outcome, Versus
from .._data.study import Study
from .._null.textbook import Alternative
from .choice import Request, read_request
from .driver import Findings, Options
from .plan import Plan, plan_for


class ClassCall(NamedTuple):
    matrix: Matrix
    outcome: Versus
    request: Request
    alternative: Alternative
    study: Study
    options: Options

    def plan(self, outcome: Outcome) -> Plan:
        return plan_for(self.matrix, outcome, self.request, self.alternative)

    def reading(self, outcome: Outcome) -> Plan:
        """For a job that only needs the blocks."""
        return plan_for(self.matrix, outcome, read_request("auto"), "two-sided")


class Comparison(NamedTuple):
    plan: Plan
    findings: Findings
    untestable: str | None = None
