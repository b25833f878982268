"""Runs every check of a tokenizer, its folder, a text, its chat template and its weights."""

from contextlib import suppress
from dataclasses import replace

from explorer.checks.probe_texts import ids_or_none
from explorer.checks.registry import OUTAGES, REGISTRY, Checklist, Fault
from explorer.checks.text import text_checks
from explorer.checks.tokenizer import (
    chat_template,
    embeddings,
    in_transformers,
    model,
    own_class,
    special_tokens,
    vocabulary,
)
from explorer.core.errors import ExplorerError
from explorer.core.findings import ExploreSettings, Report
from explorer.engines.tokenizer import Tokenizer
from explorer.model.judge import Weights

TOKENIZER_CHECKS = Checklist(
    vocabulary.CHECKS | special_tokens.CHECKS | own_class.CHECKS | model.CHECKS
)
SERVER_NOTE = REGISTRY["server"].state("server-note", "info", "What a server cannot tell.", "")
OTHERS = (in_transformers, text_checks, chat_template, embeddings)
CODES = {*TOKENIZER_CHECKS, SERVER_NOTE.code, *(code for part in OTHERS for code in part.CHECKS)}
ON_SERVER = "Change the server's template: --chat-template-file, or a Modelfile's TEMPLATE."
# Stands in when the user gives no text.
SAMPLE = 'def Greet(name):\n\tif name:\n        return {"Zoë": "你好 🙂"}\n'


def check(
    tokenizer: Tokenizer,
    text: str | None = None,
    bos_eos: bool = False,
    weights: Weights | bool | None = None,
) -> Report:
    """Checks the tokenizer and the text. `weights` is as in `embeddings.run`."""
    if not isinstance(text, str | None):
        raise ExplorerError(
            f"text is {type(text).__name__}, and check takes a str. For ids, give it "
            'tok.decode(ids), or check them with explorer.audit([{"input_ids": ids}], tok).'
        )
    if not isinstance(weights, Weights | bool | None):
        raise ExplorerError(f"weights is {weights!r}. Use True, False or None.")
    report = Report()
    report.title, report.codes, report.stated = tokenizer.name, CODES, ["untrained-token"]
    in_transformers.CHECKS.run(report, in_transformers.ModelFolder(tokenizer))
    TOKENIZER_CHECKS.run(report, tokenizer)
    _check_text(report, tokenizer, SAMPLE if text is None else text, bos_eos)
    if text is None:
        for code in text_checks.CHECKS.keys() & report.passed.keys():
            report.passed[code] += " That is for a built-in sample."
    chat_template.CHECKS.run(report, tokenizer)
    if tokenizer.facts.renders_requests:
        report[:] = [replace(one, fix=ON_SERVER) if one.opens.messages else one for one in report]
        report += [SERVER_NOTE.finding(Fault(note)) for note in tokenizer.facts.notes]
    embeddings.run(report, tokenizer, text, weights)
    return report.worst_first()


def _check_text(report: Report, tokenizer: Tokenizer, text: str, bos_eos: bool) -> None:
    if not text:
        report.skipped |= dict.fromkeys(text_checks.CHECKS, "The text is empty.")
        return
    try:
        result = tokenizer.tokenize(text, bos_eos=bos_eos)
    except ExplorerError as error:
        codes = list(text_checks.CHECKS)
        if not isinstance(error, OUTAGES):
            message = f"The text cannot be encoded at all. {error}"
            fix = "Fix the other errors listed here, then check again."
            fault = Fault(message, fix, example=_refused_part(tokenizer, text))
            report.append(text_checks.round_trip.finding(fault))
            codes.remove("round-trip")
        for code in codes:
            report.could_not_run(code, str(error))
        return
    first = len(report)
    text_checks.CHECKS.run(report, tokenizer, result)
    report[first:] = [
        replace(found, opens=ExploreSettings(bos_eos=bos_eos)) for found in report[first:]
    ]


def _refused_part(tokenizer: Tokenizer, text: str) -> str:
    """The first 200 characters that the tokenizer refuses by themselves, if there are any."""
    parts = (text[at : at + 200] for at in range(0, len(text), 200))
    with suppress(*OUTAGES):
        return next((part for part in parts if ids_or_none(tokenizer, part) is None), "")
    return ""
