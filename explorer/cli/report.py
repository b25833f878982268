"""Prints the report of `check` or `compare`."""

from argparse import Namespace
from collections.abc import Sequence

from explorer.cli.console import say, table
from explorer.core.findings import Report
from explorer.core.invisible import quoted
from explorer.core.wording import plural


def say_report(
    title: str,
    report: Report,
    args: Namespace,
    sides: Sequence[str],
    tried: Sequence[str],
) -> None:
    """Prints the findings, the checks that could not run, and the verdict.

    `sides` label a finding's two texts. The checks in `tried` also say what they looked at.
    """
    say(f"{title}: {plural(len(report), 'finding')}")
    for finding in report:
        severity = "ignored" if finding.code in args.ignore else finding.severity
        say(f"  {severity} {finding.code}: {finding.message}")
        if finding.versus:
            rows = zip(sides, finding.versus, strict=True)
            table([("  ", side, text.replace(" ", "·")) for side, text in rows], left=3)
        if finding.fix:
            say(f"    Fix: {finding.fix}")
        if finding.example:
            switches = " with --bos-eos" if finding.opens.bos_eos else ""
            limit = 400 if finding.opens.messages else 80
            say(f"    Example: {quoted(finding.example, limit)}{switches}")
    for reason, codes in report.broken_by_reason().items():
        say(f"  could not run, {codes}: {reason}")
    for code in tried:
        if code in report.passed:
            say(f"  passed, {code}: {report.passed[code]}")
        elif code in report.skipped.keys() - report.broken.keys():
            say(f"  does not apply, {code}: {report.skipped[code]}")
    idle = len(report.skipped) - len(report.broken)
    passed = plural(len(report.passed), "check")
    say(f"  {passed} passed, and {idle} did not apply. --json lists them.")
    say(report.verdict(args.strict, args.ignore))
