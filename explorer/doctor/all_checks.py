"""Runs every check on a tokenizer. To add one, write a function and list it in its module."""

from dataclasses import replace
from functools import partial

from explorer.doctor import (
    model_checks,
    special_checks,
    template_checks,
    text_checks,
    vocabulary_checks,
)
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.findings import ExploreSettings, Finding, Report

TOKENIZER_CHECKS = {
    **vocabulary_checks.CHECKS,
    **special_checks.CHECKS,
    **model_checks.CHECKS,
    **template_checks.CHECKS,
}
# Stands in when the user gives no text.
SAMPLE = 'def Greet(name):\n\tif name:\n        return {"Zoë": "你好 🙂"}\n'


def check(tokenizer: Tokenizer, text: str | None = None, bos_eos: bool = False) -> Report:
    report = Report()
    for code, run in TOKENIZER_CHECKS.items():
        report.run(code, partial(run, tokenizer), run.__doc__)
    _check_text(report, tokenizer, SAMPLE if text is None else text, bos_eos)
    report.worst_first()
    return report


def _check_text(report: Report, tokenizer: Tokenizer, text: str, bos_eos: bool) -> None:
    try:
        result = tokenizer.tokenize(text, bos_eos=bos_eos)
    except ExplorerError as error:
        message = f"The text cannot be encoded at all. {error}"
        fix = "Fix the other errors listed here, then check again."
        report.append(Finding("round-trip", "error", message, fix, text[:200]))
        for code in text_checks.CHECKS:
            if code != "round-trip":
                report.could_not_run(code, "The text cannot be encoded.")
        return
    first = len(report)
    for code, run in text_checks.CHECKS.items():
        report.run(code, partial(run, tokenizer, result), run.__doc__)
    report[first:] = [
        replace(found, opens=ExploreSettings(bos_eos=bos_eos)) for found in report[first:]
    ]
