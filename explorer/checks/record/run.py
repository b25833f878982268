"""The list of checks on a prompt, and the function that runs it."""

from functools import cache

from explorer.checks.record import (
    chat_checks,
    id_checks,
    record_checks,
    request_checks,
    token_checks,
    weights,
)
from explorer.checks.record.chat_subject import ChatSubject
from explorer.checks.record.check import Check, Problem, Subject
from explorer.core.errors import ExplorerError
from explorer.core.findings import Report
from explorer.engines.engine import ServerUnavailable
from explorer.prompts.trainer.id_subject import IdSubject

# A subject gets the checks of its class and of its base classes.
CHECKS: dict[type[Subject], list[Check]] = {
    Subject: [*token_checks.CHECKS, record_checks.beyond_model_length, *weights.CHECKS],
    ChatSubject: [*chat_checks.CHECKS, *request_checks.CHECKS],
    IdSubject: id_checks.CHECKS,
    record_checks.Continuation: record_checks.CONTINUATION_CHECKS,
    record_checks.TaggedWords: [record_checks.word_without_token],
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


def run_checks(subject: Subject) -> Report:
    """The findings, worst first. `broken` has the checks that could not run."""
    report = Report()
    kind: type = type(subject)
    for check in _checks_for(kind):
        try:
            for fault in check.faults(subject):
                report.append(subject.restated(check.finding(fault)))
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
