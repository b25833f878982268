"""Runs every check on a tokenizer. To add one, write a function and list it in its module."""

from dataclasses import replace
from functools import partial

from explorer.checks.refusals import OUTAGES
from explorer.checks.text import text_checks
from explorer.checks.tokenizer import (
    model_checks,
    special_checks,
    template_checks,
    transformers_checks,
    vocabulary_checks,
    weight_checks,
)
from explorer.core.errors import ExplorerError
from explorer.core.findings import ExploreSettings, Finding, Report
from explorer.engines.tokenizer import Tokenizer
from explorer.model.judge import Weights

TOKENIZER_CHECKS = {
    **vocabulary_checks.CHECKS,
    **special_checks.CHECKS,
    **model_checks.CHECKS,
    **template_checks.CHECKS,
}
CODES = {*TOKENIZER_CHECKS, *transformers_checks.CHECKS, *text_checks.CHECKS, *weight_checks.CHECKS}
ONE_BOS = "The text starts with at most one BOS token, and so does a chat's prompt."
ON_SERVER = "Change the server's template: --chat-template-file, or a Modelfile's TEMPLATE."
# Stands in when the user gives no text.
SAMPLE = 'def Greet(name):\n\tif name:\n        return {"Zoë": "你好 🙂"}\n'


def check(
    tokenizer: Tokenizer,
    text: str | None = None,
    bos_eos: bool = False,
    weights: Weights | bool | None = None,
) -> Report:
    """Checks the tokenizer and the text. `weights` is as in `weight_checks.run`."""
    if not isinstance(text, str | None):
        raise ExplorerError(
            f"text is {type(text).__name__}, and check takes a str. For ids, give it "
            'tok.decode(ids), or check them with explorer.audit([{"input_ids": ids}], tok).'
        )
    if not isinstance(weights, Weights | bool | None):
        raise ExplorerError(f"weights is {weights!r}. Use True, False or None.")
    report, folder = Report(codes=CODES), transformers_checks.Folder(tokenizer)
    for code, of_folder in transformers_checks.CHECKS.items():
        report.run(code, partial(of_folder, folder), of_folder.__doc__)
    for code, of_tokenizer in TOKENIZER_CHECKS.items():
        report.run(code, partial(of_tokenizer, tokenizer), of_tokenizer.__doc__)
    _check_text(report, tokenizer, SAMPLE if text is None else text, bos_eos)
    if text is None:
        for code in text_checks.CHECKS.keys() & report.passed.keys():
            report.passed[code] += " That is for a built-in sample."
    report.run("double-bos", partial(template_checks.double_bos, tokenizer), ONE_BOS)
    if tokenizer.facts.server:
        report[:] = [replace(one, fix=ON_SERVER) if one.opens.messages else one for one in report]
        report += [Finding("server-note", "info", note, "", "") for note in tokenizer.facts.notes]
    weight_checks.run(report, tokenizer, text, weights)
    report.worst_first()
    return report


def _check_text(report: Report, tokenizer: Tokenizer, text: str, bos_eos: bool) -> None:
    if not text:
        report.skipped |= dict.fromkeys(text_checks.CHECKS, "The text is empty.")
        return
    try:
        result = tokenizer.tokenize(text, bos_eos=bos_eos)
    except ExplorerError as error:
        codes = list(text_checks.CHECKS)
        if not (isinstance(error, OUTAGES) or tokenizer.facts.server):
            message = f"The text cannot be encoded at all. {error}"
            fix = "Fix the other errors listed here, then check again."
            report.append(Finding("round-trip", "error", message, fix, text[:200]))
            codes.remove("round-trip")
        for code in codes:
            report.could_not_run(code, str(error))
        return
    first = len(report)
    for code, run in text_checks.CHECKS.items():
        report.run(code, partial(run, tokenizer, result), run.__doc__)
    report[first:] = [
        replace(found, opens=ExploreSettings(bos_eos=bos_eos)) for found in report[first:]
    ]
