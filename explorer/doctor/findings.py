"""What a check reports."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Opening:
    """How Explore must be set for a finding's example to show the fault."""

    bos_eos: bool = False
    specials: Literal["parse", "text"] | None = None
    # The columns, where "{}" is the tokenizer's name: ("{}", "transformers:{}").
    # If there are none, the user's own stay.
    columns: Sequence[str] = ()
    # A chat to open in place of the text, and whether it ends with the generation prompt.
    messages: Sequence[Mapping[str, Any]] = ()
    generate: bool = False


@dataclass(frozen=True)
class Finding:
    """`error`: ids or text come out wrong. `warning`: a known trap. `info`: by design."""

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
    opens: Opening = Opening()


class NotApplicable(Exception):
    """Raised by a check that cannot run on this tokenizer. The message says why."""


Check = TypeVar("Check", bound=Callable[..., Iterable[Finding]])


def by_code(*checks: Check) -> dict[str, Check]:
    """A check's code is its name, and its docstring says what passing means."""
    return {check.__name__.replace("_", "-"): check for check in checks}
