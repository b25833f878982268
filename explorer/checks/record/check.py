"""What a check on a prompt is given, and how one is written."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from explorer.core.findings import Finding, Severity
from explorer.core.tokens import Flags, Tokenization, without_surrogates
from explorer.engines.tokenizer import Tokenizer


@dataclass
class Subject:
    """One record's tokens and loss mask. It is lighter than a `Prompt`: an audit has millions."""

    tokenizer: Tokenizer
    tokens: Tokenization
    trained: Flags | None = None
    # The length at which a trainer truncates it.
    limit: int | None = None
    # The record's own texts, without what a template or a trainer adds.
    texts: Sequence[str] = ()

    def loss_mask(self) -> Flags | None:
        """The mask to check, or None if it has none. Raises ExplorerError if that is unknown."""
        return self.trained

    def restated(self, finding: Finding) -> Finding:
        """The finding with the advice that suits this kind of subject."""
        return finding

    def has_end_marker(self) -> bool:
        """Whether the last trained token is meant to teach the model to stop."""
        last = self.tokens.ids[self.trained][-1]
        return last == self.tokenizer.role_id("eos") or last in self.tokenizer.facts.stop_ids

    def has_blank_message(self) -> bool:
        return not all(map(str.strip, self.texts))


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
