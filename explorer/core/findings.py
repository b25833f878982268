"""Findings, and the report that collects them from a list of checks."""

import html
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args

from explorer.core.errors import ExplorerError
from explorer.core.invisible import on_one_line, quoted
from explorer.core.wording import listed, plural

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
    """Raised by a check that does not apply to this tokenizer. The message says why."""


class Report(list[Finding]):
    """The verdict of a list of checks: their findings, worst first, and what became of the rest.

    `passed` and `skipped` map a check's code to a sentence. `broken` has those of the skipped
    that do apply but could not run, so that a report with no findings may still be no pass.
    """

    def __init__(
        self,
        all_clear: str = "No problem was found.",
        on_error: str = "",
        codes: Collection[str] = (),
    ) -> None:
        """The verdict is `all_clear` if all is well, and starts with `on_error` after an error.

        Given `codes`, no other may be ignored.
        """
        super().__init__()
        self.all_clear, self.on_error, self._codes = all_clear, on_error, codes
        self.passed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self.broken: dict[str, str] = {}

    def run(
        self, code: str, check: Callable[[], Iterable[Finding] | None], promise: str | None = ""
    ) -> None:
        """Runs a check, or one of its steps. `promise` says what passing means."""
        outcome, sentence = self.passed, promise or ""
        try:
            self.extend(check() or ())  # What it yields before an error is kept.
        except NotApplicable as reason:
            outcome, sentence = self.skipped, str(reason)
        except ExplorerError as error:
            self.could_not_run(code, str(error))
        if code not in self.skipped:
            outcome[code] = sentence
        for found in self:
            self.passed.pop(found.code, None)
            if found.code not in self.broken:
                self.skipped.pop(found.code, None)

    def could_not_run(self, code: str, why: str) -> None:
        self.passed.pop(code, None)
        self.skipped[code] = self.broken[code] = why

    def broken_by_reason(self) -> dict[str, str]:
        """For each reason that checks could not run, their codes: "pad-is-eos, id-gap"."""
        return {
            reason: ", ".join(code for code, why in self.broken.items() if why == reason)
            for reason in self.broken.values()
        }

    def without_weights(self) -> str:
        """Why the model's weights were not judged, though nothing failed. Empty if they were."""
        return "" if "untrained-token" in self.broken else self.skipped.get("untrained-token", "")

    def worst_first(self) -> None:
        self.sort(key=lambda finding: get_args(Severity).index(finding.severity))

    @property
    def failed(self) -> bool:
        """Whether an error was found. A gate wants `status`, which also knows what did not run."""
        return self.status() == 1

    def status(self, strict: bool = False, ignore: Collection[str] = ()) -> int:
        """1 if an error was found, else 2 if a check could not run, else 0.

        With `strict` a warning counts as an error. The codes in `ignore` count for nothing.
        """
        ignore = self._to_ignore(ignore)
        failing = ("error", "warning") if strict else ("error",)
        if any(found.severity in failing and found.code not in ignore for found in self):
            return 1
        return 2 if any(code not in ignore for code in self.broken) else 0

    def verdict(self, strict: bool = False, ignore: Collection[str] = ()) -> str:
        """The closing sentence, which says why `status` is what it is."""
        ignore = self._to_ignore(ignore)
        counts = Counter(found.severity for found in self if found.code not in ignore)
        broken = [code for code in self.broken if code not in ignore]
        ignored = sorted({*(found.code for found in self), *self.broken}.intersection(ignore))
        errors, warnings = plural(counts["error"], "error"), plural(counts["warning"], "warning")
        sentences = []
        if counts["error"]:
            sentences.append(f"{self.on_error} {errors}, {warnings}.".lstrip())
        elif counts["warning"] and strict:
            sentences.append(f"{warnings}, which a strict check does not allow.")
        elif counts["warning"]:
            sentences.append(f"{warnings}." if broken else f"No errors, {warnings}.")
        if broken:
            count = plural(len(broken), "check")
            sentences.append(f"Incomplete: {count} could not run ({listed(broken, 8)}).")
        if ignored:
            rest = "" if sentences else " Nothing else was found."
            sentences.append(f"Ignored: {', '.join(ignored)}.{rest}")
        return " ".join(sentences) or self.all_clear

    def _to_ignore(self, ignore: Collection[str]) -> list[str]:
        codes = [ignore] if isinstance(ignore, str) else list(ignore)
        if self._codes:
            require_known_codes(codes, self._codes)
        return codes

    def as_dict(self) -> dict[str, Any]:
        others = {"passed": self.passed, "skipped": self.skipped, "broken": self.broken}
        return {"findings": [asdict(finding) for finding in self], **others}

    def _repr_html_(self) -> str:
        rows = [(f"{f.severity} {f.code}", f"{f.message} Fix: {f.fix}") for f in self]
        rows += [(f"could not run {code}", why) for code, why in self.broken.items()]
        if why := self.without_weights():
            rows.append(("weights not judged", why))
        items = "".join(f"<li><b>{_html(title)}</b>: {_html(text)}</li>" for title, text in rows)
        closing = f"<b>{_html(self.verdict())}</b>"
        if self.passed:
            closing += f" {plural(len(self.passed), 'check')} passed."
        # The classes keep a notebook from reading a token's dollar signs as mathematics.
        classes = "tex2jax_ignore mathjax_ignore"
        return (
            f'<div class="{classes}"><ul style="white-space:pre-wrap">{items}</ul>{closing}</div>'
        )


def _html(text: str) -> str:
    return html.escape(on_one_line(text))


def require_known_codes(ignore: Iterable[str], known: Collection[str]) -> None:
    """Refuses a code that no check has, as ignoring it would do nothing."""
    for code in ignore:
        if code not in known:
            near = get_close_matches(code.lower(), known, 1)
            fix = f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(sorted(known))}."
            raise ExplorerError(f"No check here has the code {quoted(code)} to ignore. {fix}")


Check = TypeVar("Check", bound=Callable[..., Iterable[Finding]])


def by_code(*checks: Check) -> dict[str, Check]:
    """The checks by code: each one's name, with hyphens. Its docstring says what passing means."""
    return {check.__name__.replace("_", "-"): check for check in checks}
