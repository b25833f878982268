"""Findings, and the report that collects them from a list of checks."""

import html
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import Any, Literal, Self, get_args

from explorer.core.errors import ExplorerError
from explorer.core.sequences import as_list
from explorer.core.wording import listed, on_one_line, plural, quoted

Severity = Literal["error", "warning", "info"]
SEVERITIES = get_args(Severity)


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
    """Raised by a check that does not apply to its subject. The message says why."""


class NotChecked(NotApplicable):
    """Raised by a check that applies, but was not given what it looks at, such as a vocabulary."""


class Report(list[Finding]):
    """The findings of a list of checks, worst first, and what became of the other checks.

    `passed` and `skipped` map a check's code to a sentence. Two kinds of the skipped do apply: the
    `broken` could not run, which makes the status 2, and the `unchecked` were not given what they
    look at. A report is true if it has a finding, or a check could not run.
    """

    title = "Report"
    # The verdict if all is well, and how it starts after an error.
    all_clear, on_error = "No problem was found.", ""
    # The labels of a finding's `versus`.
    sides = ("input", "decoded")
    # The checks whose outcome is printed even when they find nothing.
    stated: Collection[str] = ()
    # If there are any, no other code may be ignored.
    codes: Collection[str] = ()
    # The terms that the report was asked for with. Those given to `status` or `verdict` are added.
    strict = False
    ignore: Collection[str] = ()

    def __init__(self) -> None:
        self.passed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self.broken: dict[str, str] = {}
        self.unchecked: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(len(self) or self.broken)

    def run(
        self, code: str, check: Callable[[], Iterable[Finding] | None], passes: str = ""
    ) -> None:
        """Runs a check, or one of its steps. `passes` says what it means to find nothing."""
        try:
            self.extend(check() or ())  # What it yields before an error is kept.
        except NotApplicable as why:
            self.skip(code, str(why), applies=isinstance(why, NotChecked))
        except ExplorerError as error:
            self.could_not_run(code, str(error))
        else:
            if code not in self.skipped:
                self.passed[code] = f"{self.passed.get(code, '')} {passes}".strip()
        for found in self:
            self.passed.pop(found.code, None)
            self.unchecked.pop(found.code, None)
            if found.code not in self.broken:
                self.skipped.pop(found.code, None)

    def skip(self, code: str, why: str, applies: bool = False) -> None:
        """Notes that a check did not look. One step that does not apply undoes no other."""
        if applies and code not in self.broken:
            self.passed.pop(code, None)
            self.skipped[code] = self.unchecked[code] = why
        elif code not in self.passed:
            self.skipped.setdefault(code, why)

    def could_not_run(self, code: str, why: str) -> None:
        self.passed.pop(code, None)
        self.unchecked.pop(code, None)
        self.skipped[code] = self.broken[code] = why

    def broken_by_reason(self) -> dict[str, str]:
        """For each reason that checks could not run, their codes: "pad-is-eos, id-gap"."""
        return _by_reason(self.broken)

    def unchecked_by_reason(self) -> dict[str, str]:
        return _by_reason(self.unchecked)

    @property
    def not_applicable(self) -> list[str]:
        return [code for code in self.skipped if code not in self.broken | self.unchecked]

    def worst_first(self) -> Self:
        self.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        return self

    @property
    def ok(self) -> bool:
        """Whether the status is 0."""
        return self.status() == 0

    def status(self, strict: bool = False, ignore: Collection[str] = ()) -> int:
        """1 if an error was found, else 2 if a check could not run, else 0.

        With `strict` a warning counts as an error. The codes in `ignore` count for nothing.
        """
        ignore = self._ignored(ignore)
        counts = self._severities(ignore)
        if counts["error"] or (counts["warning"] and (strict or self.strict)):
            return 1
        return 2 if self.broken.keys() - ignore else 0

    def verdict(self, strict: bool = False, ignore: Collection[str] = ()) -> str:
        """The closing sentence, which says why `status` is what it is."""
        ignore = self._ignored(ignore)
        broken = [code for code in self.broken if code not in ignore]
        ignored = sorted({*self._found(), *self.broken} & ignore)
        sentences = [self._findings_sentence(strict or self.strict, ignore, bool(broken))]
        if broken:
            sentences.append(f"Incomplete: {self._gaps(broken)}.")
        if ignored:
            rest = "" if any(sentences) else " Nothing else was found."
            sentences.append(f"Ignored: {', '.join(ignored)}.{rest}")
        verdict = " ".join(filter(None, sentences)) or self.all_clear
        unchecked = [code for code in self.unchecked if code not in ignore]
        return f"{verdict} Not checked: {listed(unchecked, 3)}." if unchecked else verdict

    def _ignored(self, ignore: Collection[str]) -> set[str]:
        codes = as_list(ignore)
        if self.codes:
            require_known_codes(codes, self.codes)
        return {*codes, *self.ignore}

    def _found(self) -> set[str]:
        return {found.code for found in self}

    def _severities(self, ignore: set[str]) -> Counter[str]:
        return Counter(found.severity for found in self if found.code not in ignore)

    def _findings_sentence(self, strict: bool, ignore: set[str], has_gaps: bool) -> str:
        counts = self._severities(ignore)
        errors, warnings = plural(counts["error"], "error"), plural(counts["warning"], "warning")
        if counts["error"]:
            return f"{self.on_error} {errors}, {warnings}.".lstrip()
        if not counts["warning"]:
            return ""
        if strict:
            return f"{warnings}, which a strict check does not allow."
        return f"{warnings}." if has_gaps else f"No errors, {warnings}."

    def _gaps(self, broken: list[str]) -> str:
        return f"{plural(len(broken), 'check')} could not run ({listed(broken, 8)})"

    def as_dict(self) -> dict[str, Any]:
        others = {key: getattr(self, key) for key in ("passed", "skipped", "broken", "unchecked")}
        return {"findings": [asdict(finding) for finding in self], **others}

    def lines(self) -> list[str]:
        """The report as the command prints it, with the verdict last."""
        return list(map(on_one_line, [*self._body(), self.verdict()]))

    def _body(self) -> Iterator[str]:
        yield f"{self.title}: {plural(len(self), 'finding')}"
        for found in self:
            severity = "ignored" if found.code in self.ignore else found.severity
            yield f"  {severity} {found.code}: {found.message}"
            for side, text in zip(self.sides, found.versus or (), strict=False):
                yield f"    {side:{max(map(len, self.sides))}}  {text.replace(' ', '·')}"
            if found.fix:
                yield f"    Fix: {found.fix}"
            if found.example:
                example = quoted(found.example, 400 if found.opens.messages else 80)
                yield f"    Example: {example}{' with BOS and EOS' if found.opens.bos_eos else ''}"
        for outcome, reasons in {
            "could not run": self.broken,
            "not checked": self.unchecked,
            "passed": {code: self.passed[code] for code in self.stated if code in self.passed},
            "does not apply": {c: self.skipped[c] for c in self.not_applicable if c in self.stated},
        }.items():
            yield from (
                f"  {outcome}, {codes}: {why}" for why, codes in _by_reason(reasons).items()
            )
        idle = len(self.not_applicable)
        yield f"  {plural(len(self.passed), 'check')} passed, and {idle} did not apply."

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        *body, verdict = map(html.escape, self.lines())
        # The classes keep a notebook from reading a token's dollar signs as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">'
        return opening + "\n".join([*body, f"<b>{verdict}</b></div>"])


def _by_reason(reasons: Mapping[str, str]) -> dict[str, str]:
    return {
        reason: ", ".join(code for code, why in reasons.items() if why == reason)
        for reason in reasons.values()
    }


def require_known_codes(ignore: Iterable[str], known: Collection[str]) -> None:
    """Refuses a code that no check has, as ignoring it would do nothing."""
    for code in map(str, ignore):
        if code not in known:
            near = get_close_matches(code.lower(), known, 1)
            fix = f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(sorted(known))}."
            raise ExplorerError(f"No check here has the code {quoted(code)} to ignore. {fix}")
