"""What a check on a prompt is given, and how one is written."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from explorer.core.findings import Finding, Severity
from explorer.core.tokens import without_surrogates


class Problem(NamedTuple):
    """What a code means in general, as an audit's summary states it."""

    # The highest that a finding with this code may have.
    severity: Severity
    meaning: str
    fix: str


class Fault(NamedTuple):
    """What a check found in one record. An empty field takes its code's general value."""

    message: str = ""
    fix: str = ""
    severity: Severity | None = None
    # In bytes of the prompt.
    span: tuple[int, int] | None = None


class Check(NamedTuple):
    code: str
    problem: Problem
    # It takes a subject, and raises ExplorerError if it cannot run.
    faults: Callable[[Any], Iterable[Fault]]

    def again(self, faults: Callable[[Any], Iterable[Fault]]) -> "Check":
        """A decorator: the same code, as it is checked on another kind of subject."""
        return self._replace(faults=faults)

    def finding(self, fault: Fault) -> Finding:
        severity, meaning, fix = self.problem
        message = without_surrogates(fault.message or meaning)[0]  # It may quote the record.
        spans = [fault.span] if fault.span else []
        return Finding(self.code, fault.severity or severity, message, fault.fix or fix, "", spans)


def check(
    severity: Severity, meaning: str, fix: str
) -> Callable[[Callable[[Any], Iterable[Fault]]], Check]:
    """Makes a `Check` of a function, whose name is the code."""
    problem = Problem(severity, meaning, fix)
    return lambda function: Check(function.__name__.replace("_", "-"), problem, function)
