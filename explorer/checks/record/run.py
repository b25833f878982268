"""Runs the checks that apply to a record."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from explorer.checks.record import chat_checks, column_checks, id_checks, pair_checks, token_checks
from explorer.checks.registry import REGISTRY, Check
from explorer.core.errors import ExplorerError, ServerUnavailable
from explorer.core.findings import Finding, NotApplicable, Report
from explorer.prompts.chat.format import ASK_THE_SERVER
from explorer.prompts.subjects import ChatSubject, Continuation, Subject, TaggedWords
from explorer.prompts.trainer.id_subject import IdSubject

# A subject gets the checks of its class and of its base classes.
CHECKLISTS = {
    Subject: token_checks.CHECKS | column_checks.CHECKS,
    ChatSubject: chat_checks.CHECKS,
    IdSubject: id_checks.CHECKS,
    Continuation: pair_checks.CHECKS,
    TaggedWords: token_checks.WORD_CHECKS,
}
RECORD_CHECKS = {
    check.code: check
    for checks in (REGISTRY["unrendered"], *CHECKLISTS.values())
    for check in checks.values()
}
AVOIDED_BY_SERVERS = {"content-dropped", "content-garbled", "needs-conversion"}
DROPPED_BY_SERVER = (
    "Check that the server reads that key, that its context is long enough, and its template."
)


def run_checks(subject: Subject) -> Report:
    """The report on one sequence. It is `Checklist.run`, made lean for an audit's millions."""
    kind: type = type(subject)
    checks, passed = _checks_for(kind)
    report = Report()
    report.passed = passed.copy()
    for check in checks:
        try:
            for fault in check.faults(subject):
                report.append(_restated(subject, check.finding(fault)))
                report.passed.pop(check.code, None)
        except NotApplicable as why:
            report.skipped[check.code] = str(why)
            report.passed.pop(check.code, None)
        except ServerUnavailable:
            raise
        except ExplorerError as error:
            report.could_not_run(check.code, str(error))
    return report.worst_first() if len(report) > 1 else report


@cache
def _checks_for(kind: type) -> tuple[list[Check], dict[str, str]]:
    """The checks for a class of subject, and by code what each says when it passes."""
    lists = [checks for base, checks in CHECKLISTS.items() if issubclass(kind, base)]
    checks = [check for checks in lists for check in checks.values()]
    return checks, {check.code: check.passes for check in checks}


def _restated(subject: Subject, finding: Finding) -> Finding:
    """The finding with advice that suits a server, or a GGUF file, which a server will render."""
    facts = subject.tokenizer.facts
    if facts.servers_convert_requests and finding.code in AVOIDED_BY_SERVERS:
        severity = finding.severity if finding.code == "content-dropped" else "warning"
        return replace(finding, severity=severity, fix=ASK_THE_SERVER)
    if facts.server and finding.code == "content-dropped":
        return replace(finding, fix=DROPPED_BY_SERVER)
    return finding


def merged(reports: Sequence[Report]) -> Report:
    """The report of a record with several sequences: the first finding of each code."""
    if len(reports) == 1:
        return reports[0]
    whole, first = Report(), dict[str, Finding]()
    for report in reports:
        for finding in report:
            first.setdefault(finding.code, finding)
        whole.passed |= report.passed
        whole.skipped |= report.skipped
    whole.skipped = {code: why for code, why in whole.skipped.items() if code not in whole.passed}
    whole.passed = {code: said for code, said in whole.passed.items() if code not in first}
    for code, why in (item for report in reports for item in report.broken.items()):
        whole.could_not_run(code, why)
    whole += first.values()
    return whole.worst_first()
