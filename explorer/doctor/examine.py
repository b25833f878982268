"""Runs every check on a tokenizer. To add one, write a function and list it in its module."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from typing import Any, get_args

from explorer.doctor import special_checks, text_checks, vocabulary_checks
from explorer.doctor.findings import Finding, NotApplicable, Severity
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError

TOKENIZER_CHECKS = {**vocabulary_checks.CHECKS, **special_checks.CHECKS}
# Stands in when the user gives no text.
SAMPLE = 'def Greet(name):\n\tif name:\n        return {"Zoë": "你好 🙂"}\n'


class Report(list[Finding]):
    """The findings, worst first. `passed` and `skipped` map the other checks to a sentence."""

    def __init__(self) -> None:
        super().__init__()
        self.passed: dict[str, str] = {}
        self.skipped: dict[str, str] = {}

    def as_dict(self) -> dict[str, Any]:
        findings = [asdict(finding) for finding in self]
        return {"findings": findings, "passed": self.passed, "skipped": self.skipped}

    def _run(self, code: str, check: Callable[[], Iterable[Finding]], promise: str | None) -> None:
        try:
            findings = list(check())
        except (NotApplicable, ExplorerError) as reason:
            self.skipped[code] = str(reason)
        else:
            self.extend(findings)
            if not findings:
                self.passed[code] = promise or ""


def check(tokenizer: Tokenizer, text: str | None = None, bos_eos: bool = False) -> Report:
    report = Report()
    for code, probe in TOKENIZER_CHECKS.items():
        report._run(code, partial(probe, tokenizer), probe.__doc__)
    text = SAMPLE if text is None else text
    try:
        result = tokenizer.tokenize(text, bos_eos=bos_eos)
    except ExplorerError as error:
        message = f"The text cannot be encoded at all. {error}"
        fix = "Mend the other errors listed here, then check again."
        report.append(Finding("round-trip", "error", message, fix, text[:200]))
        report.skipped |= dict.fromkeys(text_checks.CHECKS, "The text cannot be encoded.")
        del report.skipped["round-trip"]
    else:
        for code, look in text_checks.CHECKS.items():
            report._run(code, partial(look, tokenizer, result), look.__doc__)
    report.sort(key=lambda finding: get_args(Severity).index(finding.severity))
    return report
