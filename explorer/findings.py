"""Findings, and the report that collects them from a list of checks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeVar, get_args

from explorer.errors import ExplorerError

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class ExploreSettings:
    """How Explore must be set for a finding's example to show the fault."""

    bos_eos: bool = False
    specials: Literal["parse", "text"] | None = None
    show_ids: bool = False
    # The columns, where "{}" is the tokenizer's name: ("{}", "transformers:{}").
    # If there are none, the user's own stay.
    columns: Sequence[str] = ()
    # A chat to open in place of the text, and whether it ends with the generation prompt.
    # The example is then the whole request, as JSON.
    messages: Sequence[Mapping[str, Any]] = ()
    generate: bool = False


@dataclass(frozen=True)
class Finding:
    """A fault that a check found: an `error`, a `warning` of a known trap, or `info` by design."""

    code: str
    severity: Severity
    message: str
    fix: str
    # A short text that shows the fault.
    example: str
    # For a finding about a text: the first places that it concerns, as byte offsets.
    spans: Sequence[tuple[int, int]] = ()
    # For a failed round trip: the input and the decoded text, around their first difference.
    versus: tuple[str, str] | None = None
    opens: ExploreSettings = ExploreSettings()
    # For two tokenizers that encode differently: the first stage that differs, if known.
    stage: str | None = None


class NotApplicable(Exception):
    """Raised by a check that cannot run on this tokenizer. The message says why."""


class Report(list[Finding]):
    """The findings, worst first. `passed` and `skipped` map the other checks to a sentence."""

    def __init__(self) -> None:
        super().__init__()
        self.passed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        # Those of the skipped that do apply, but met an error.
        self.broken: set[str] = set()

    def as_dict(self) -> dict[str, Any]:
        findings = [asdict(finding) for finding in self]
        return {"findings": findings, "passed": self.passed, "skipped": self.skipped}

    def run(self, code: str, check: Callable[[], Iterable[Finding]], promise: str | None) -> None:
        try:
            findings = list(check())
        except (NotApplicable, ExplorerError) as reason:
            self.skipped[code] = str(reason)
            if isinstance(reason, ExplorerError):
                self.broken.add(code)
        else:
            self.extend(findings)
            if not findings:
                self.passed[code] = promise or ""

    def worst_first(self) -> None:
        self.sort(key=lambda finding: get_args(Severity).index(finding.severity))

    @property
    def failed(self) -> bool:
        return any(finding.severity == "error" for finding in self)


Check = TypeVar("Check", bound=Callable[..., Iterable[Finding]])


def by_code(*checks: Check) -> dict[str, Check]:
    """The checks by code: each one's name, with hyphens. Its docstring says what passing means."""
    return {check.__name__.replace("_", "-"): check for check in checks}
