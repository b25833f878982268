"""What a check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]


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


class NotApplicable(Exception):
    """Raised by a check that cannot run on this tokenizer. The message says why."""
