"""The list of checks on a prompt, and the function that runs it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from explorer.checks.record import (
    chat_checks,
    id_checks,
    record_checks,
    request_checks,
    token_checks,
    weights,
)
from explorer.checks.record.check import Check, Problem
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding, Report
from explorer.engines.engine import ServerUnavailable
from explorer.prompts.chat.format import ASK_THE_SERVER
from explorer.prompts.subjects import ChatSubject, Continuation, Subject, TaggedWords
from explorer.prompts.trainer.id_subject import IdSubject

# A subject gets the checks of its class and of its base classes.
CHECKS: dict[type[Subject], list[Check]] = {
    Subject: [*token_checks.CHECKS, record_checks.beyond_model_length, *weights.CHECKS],
    ChatSubject: [*chat_checks.CHECKS, *request_checks.CHECKS],
    IdSubject: id_checks.CHECKS,
    Continuation: record_checks.CONTINUATION_CHECKS,
    TaggedWords: [record_checks.word_without_token],
}
# A chat that cannot be rendered has no prompt to check, so its code has no check.
PROBLEMS = {
    "template-error": Problem(
        "error",
        "The template fails on this record, or refuses it.",
        "Open the record to see why, then fix it or the template.",
    ),
    **{check.code: check.problem for checks in CHECKS.values() for check in checks},
}
AVOIDED_BY_SERVERS = {"content-dropped", "content-garbled", "needs-conversion"}
DROPPED_BY_SERVER = (
    "Check that the server reads that key, that its context is long enough, and its template."
)


def run_checks(subject: Subject) -> Report:
    """The findings, worst first. `broken` has the checks that could not run."""
    report = Report()
    kind: type = type(subject)
    for check in _checks_for(kind):
        try:
            for fault in check.faults(subject):
                report.append(_restated(subject, check.finding(fault)))
        except ServerUnavailable:
            raise
        except ExplorerError as error:
            report.could_not_run(check.code, str(error))
    if report:
        report.worst_first()
    return report


@cache
def _checks_for(kind: type) -> list[Check]:
    return [check for base, checks in CHECKS.items() if issubclass(kind, base) for check in checks]


def _restated(subject: Subject, finding: Finding) -> Finding:
    """The finding with advice that suits a server, or a GGUF file, which a server will render."""
    facts = subject.tokenizer.facts
    if facts.is_gguf_file and finding.code in AVOIDED_BY_SERVERS:
        severity = finding.severity if finding.code == "content-dropped" else "warning"
        return replace(finding, severity=severity, fix=ASK_THE_SERVER)
    if facts.server and finding.code == "content-dropped":
        return replace(finding, fix=DROPPED_BY_SERVER)
    return finding


def merged(reports: Sequence[Report]) -> Report:
    """The report of a record with several sequences: the first finding of each code."""
    if len(reports) == 1:
        return reports[0]
    whole, codes = Report(), set()
    for report in reports:
        for finding in report:
            if finding.code not in codes:
                codes.add(finding.code)
                whole.append(finding)
        for code, why in report.broken.items():
            whole.could_not_run(code, why)
    whole.worst_first()
    return whole
