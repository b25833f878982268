"""The list of checks on a prompt, and the function that runs it."""

from collections.abc import Sequence
from functools import cache

from explorer.errors import ExplorerError
from explorer.findings import Report
from explorer.inputs.checks import chat_checks, request_checks, token_checks
from explorer.inputs.checks.chat_subject import ChatSubject
from explorer.inputs.checks.check import Check, Problem, Subject
from explorer.inputs.prompt import MaskSource, Prompt, Span
from explorer.labels import Labelled
from explorer.tokens import Ints

# A subject gets the checks of its class and of its base classes.
CHECKS: dict[type[Subject], list[Check]] = {
    Subject: [*token_checks.CHECKS],
    ChatSubject: [*chat_checks.CHECKS, *request_checks.CHECKS],
}
# A chat that cannot be rendered has no prompt to check, so its code has no check.
PROBLEMS = {
    "template-error": Problem(
        "error",
        "The template fails on this record, or refuses it.",
        "Open the record to see why, then mend it or the template.",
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
                report.append(check.finding(fault))
        except ExplorerError as error:
            report.could_not_run(check.code, str(error))
    if report:
        report.worst_first()
    return report


@cache
def _checks_for(kind: type) -> list[Check]:
    return [check for base, checks in CHECKS.items() if issubclass(kind, base) for check in checks]


def checked_prompt(
    subject: Subject,
    role_codes: Ints,
    notes: Sequence[str] = (),
    spans: Sequence[Span] = (),
    mask_source: MaskSource = None,
) -> Prompt:
    tokens = Labelled.of(subject.tokens, role_codes, subject.trained, subject.limit)
    return Prompt.checked(tokens, run_checks(subject), notes, spans, mask_source)
