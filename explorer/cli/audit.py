"""The `audit` command: checks a data set before fine-tuning."""

import json
from argparse import Namespace
from typing import TYPE_CHECKING

from explorer import writing
from explorer.cli.chat import template_from
from explorer.cli.command import Commands
from explorer.cli.console import complain, report_skipped, say
from explorer.counting.audit import audit_summary
from explorer.counting.audit import data_set as auditing
from explorer.errors import ExplorerError
from explorer.wording import plural

if TYPE_CHECKING:
    import pandas as pd

MOST_SKIPPED_SHOWN = 20
JSON_RECORDS_AT_ONCE = 10_000


def audit(args: Namespace) -> int:
    """Check a data set before fine-tuning: lengths, trained tokens and problems."""
    if len(args.names) > 1:
        raise ExplorerError("audit takes one tokenizer: that of the model. Give -t once.")
    if args.plot:
        writing.require_writable(args.plot)
    options = ("max_length", "include", "exclude", "encoding", "jobs", "scheduler")
    frame = auditing.audit(
        args.paths,
        args.names[0],
        template=template_from(args.template),
        progress=True,
        **{option: getattr(args, option) for option in options},
    )
    summary = frame.attrs["summary"]
    reasons = [f"{entry['file']}: {entry['reason']}" for entry in frame.attrs["skipped"]]
    if frame.empty:
        why = reasons[0].rstrip(".") if reasons else "the files are empty, or were all left out"
        raise ExplorerError(f"There is no record to audit ({why}).")
    for reason in reasons[:MOST_SKIPPED_SHOWN]:
        report_skipped(reason)
    if len(reasons) > MOST_SKIPPED_SHOWN:
        complain("More were skipped: --json lists them.")
    if args.json:
        _print_json(args.names[0], frame)
    else:
        _print_report(summary)
    if args.plot:
        from explorer.counting.charts import plot_files

        writing.write_file(args.plot, plot_files.of_audit(frame))
    return 2 if summary["damaged_files"] else int(summary["records_with_errors"] > 0)


def _print_report(summary: audit_summary.Summary) -> None:
    for line in (audit_summary.verdict(summary), *audit_summary.sentences(summary)):
        say(line)
    for problem in summary["problems"]:
        places = [f"{place['file']}:{place['row']}" for place in problem["examples"]]
        more = " and more" if problem["records"] > len(places) else ""
        say()
        say(f"{problem['severity']} {problem['code']}, in {plural(problem['records'], 'record')}")
        say(f"  {problem['meaning']}")
        say(f"  Fix: {problem['fix']}")
        say(f"  At: {', '.join(places)}{more}")


def _print_json(tokenizer: str, frame: "pd.DataFrame") -> None:
    """Print the report as JSON, a batch of records at a time, since there may be millions."""
    head = json.dumps({"tokenizer": tokenizer, **frame.attrs}, indent=1)
    print(head.removesuffix("\n}") + ',\n "records": [')
    for start in range(0, len(frame), JSON_RECORDS_AT_ONCE):
        lines = frame[start : start + JSON_RECORDS_AT_ONCE].to_json(orient="records", lines=True)
        print((",\n" if start else "") + ",\n".join(lines.splitlines()), end="")
    print("\n ]\n}")


def add_to(commands: Commands) -> None:
    example = "-t ./model train.jsonl --max-length 2048"
    flags = commands.add("audit", audit, example, "names records cores")
    flags.add_argument("--max-length", type=int, metavar="N", help="where the trainer truncates")
    flags.add_argument("--template", help="a chat template's file or name, in place of its own")
    flags.add_argument("--plot", metavar="FILE.html", help="write the histogram to an offline file")
    flags.add_argument("--json", action="store_true", help="print JSON, with every record")
