"""The registry of checks. A check states its code, severity, meaning and fix once:

    @CHECKS.add("warning", "Give padding a token of its own.", passes="Pad and EOS differ.")
    def pad_is_eos(tokenizer: Tokenizer) -> Iterator[Fault]:
        '''Padding and the end of a sequence have one id.'''

The function's name is the code, and its docstring's first paragraph is the meaning. It yields a
`Fault` for each thing that it finds. To return with none is to pass, so a check that has not
looked raises `NotApplicable`, `NotChecked`, or `ExplorerError` if it could not run.
docs/tables.py writes the manual's tables of codes from `REGISTRY`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError, ServerUnavailable, Stopped
from explorer.core.findings import ExploreSettings, Finding, Report, Severity
from explorer.core.tokens import without_surrogates
from explorer.prompts.chat.request import Request

OUTAGES = (Stopped, ServerUnavailable)
# For an example that spells a special token.
PARSED = ExploreSettings(specials="parse")


class Fault(NamedTuple):
    """A `Finding` without its code. An empty message, fix or severity is taken from the check."""

    message: str = ""
    fix: str = ""
    severity: Severity | None = None
    example: str = ""
    spans: Sequence[tuple[int, int]] = ()
    versus: tuple[str, str] | None = None
    opens: ExploreSettings = ExploreSettings()
    stage: str | None = None


def chat_fault(chat: Request, message: str, fix: str = "") -> Fault:
    """A fault whose example is a chat."""
    opens = ExploreSettings(messages=chat.messages, generate=bool(chat.add_generation_prompt))
    return Fault(message, fix, example=chat.as_json(), opens=opens)


Finder = Callable[..., Iterable[Fault]]


@dataclass(frozen=True)
class Check:
    """A code, what it means, and the function that looks for it. Call it to get its findings."""

    code: str
    # The highest that a finding with this code may have.
    severity: Severity
    meaning: str
    fix: str
    # What a report says of the check when it has found nothing.
    passes: str = "The check found nothing."
    # More for the manual.
    details: str = ""
    faults: Finder = lambda *subject: ()

    def __call__(self, *subject: Any) -> Iterator[Finding]:
        return map(self.finding, self.faults(*subject))

    def finding(self, fault: Fault) -> Finding:
        message, fix, severity, *evidence = fault
        message = without_surrogates(message or self.meaning)[0]  # It may quote a record.
        return Finding(self.code, severity or self.severity, message, fix or self.fix, *evidence)  # type: ignore[arg-type]


class Checklist(dict[str, Check]):
    """The checks that take one kind of subject, by code, in the order in which they run."""

    def add(self, severity: Severity, fix: str, **more: Any) -> Callable[[Finder], Check]:
        """A decorator that makes a check of a function."""

        def register(function: Finder) -> Check:
            meaning, details = _paragraphs(function)
            code = function.__name__.replace("_", "-")
            return self.state(
                code, severity, meaning, fix, details=details, faults=function, **more
            )

        return register

    def again(self, check: Check, **changes: Any) -> Callable[[Finder], Check]:
        """A decorator for a function that looks for a known code in another kind of subject."""

        def register(function: Finder) -> Check:
            details = " ".join(_paragraphs(function)).strip()
            self[check.code] = replace(check, details=details, faults=function, **changes)
            return self[check.code]

        return register

    def state(self, code: str, severity: Severity, meaning: str, fix: str, **more: Any) -> Check:
        """Registers a code directly, as for one that is found in the course of other work."""
        self[code] = Check(code, severity, meaning, fix, **more)
        return self[code]

    def run(self, report: Report, *subject: Any) -> Report:
        """Runs each check on the subject, and adds what becomes of it to the report."""
        for code, check in self.items():
            report.run(code, partial(check, *subject), check.passes)
        return report


# By topic, as the manual's tables name them.
REGISTRY: defaultdict[str, Checklist] = defaultdict(Checklist)


def _paragraphs(function: Finder) -> tuple[str, str]:
    """The docstring's first paragraph and the rest, each on one line."""
    first, _, rest = (function.__doc__ or "").partition("\n\n")
    return " ".join(first.split()), " ".join(rest.split())


@contextmanager
def skipping_refusal() -> Iterator[None]:
    """Passes over a probe that a tokenizer refuses. A timeout or an outage still stops a check."""
    try:
        yield
    except OUTAGES:
        raise
    except ExplorerError:
        pass
