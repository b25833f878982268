"""The `check` command."""

import json
from argparse import Namespace

from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import read_text, say
from explorer.doctor import all_checks
from explorer.findings import Finding, Report
from explorer.invisible import quoted
from explorer.wording import plural


def check(args: Namespace) -> int:
    """Find what is wrong with a tokenizer, and with a text if one is given."""
    # Standard input is read only for `-`: in CI it may be open and never end.
    text = None if args.file is None and args.text is None else read_text(args.file, args.text)
    reports = each(args.names, all_checks.check, text, args.bos_eos)
    if args.json and reports:
        records = [{"tokenizer": name, **report.as_dict()} for name, report in reports.items()]
        print(json.dumps(records, indent=1))
    for name, report in () if args.json else reports.items():
        say(f"{name}: {plural(len(report), 'finding')}")
        for finding in report:
            say_finding(finding)
        say(f"  passed: {', '.join(report.passed) or 'none'}")
        say_skipped(report)
    return status_of(args, reports) or int(any(report.failed for report in reports.values()))


def say_finding(finding: Finding) -> None:
    switches = " with --bos-eos" if finding.opens.bos_eos else ""
    say(f"  {finding.severity} {finding.code}: {finding.message}")
    say(f"    Fix: {finding.fix}")
    say(f"    Example: {quoted(finding.example, 80)}{switches}")


def say_skipped(report: Report) -> None:
    for reason in dict.fromkeys(report.skipped.values()):
        codes = [code for code in report.skipped if report.skipped[code] == reason]
        why = "could not run" if codes[0] in report.broken else "does not apply"
        say(f"  {why}, {', '.join(codes)}: {reason}")


def add_to(commands: Commands) -> None:
    flags = commands.add("check", check, "-t ./tokenizer.json --json", "names text")
    flags.add_argument("--bos-eos", action="store_true", help="add BOS and EOS to the text")
