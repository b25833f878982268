"""The `audit` command: checks a data set or token shards before training."""

import json
from argparse import Namespace
from dataclasses import fields
from os.path import realpath
from typing import TYPE_CHECKING

from explorer.cli.chat import add_record_flags, chosen_template
from explorer.cli.command import Commands
from explorer.cli.console import complain, report_skipped, say
from explorer.core.errors import ExplorerError
from explorer.core.wording import plural
from explorer.runtime import writing
from explorer.runtime.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

MOST_SKIPPED_SHOWN = 20
JSON_RECORDS_AT_ONCE = 10_000


def audit(args: Namespace) -> int:
    """Check a data set before fine-tuning, or token shards before pre-training."""
    from explorer.tools.audit import data_set  # It imports pandas.

    if args.plot:
        from explorer.tools import plot_files  # Plotly is slow to import.

        plot_files.require_target(args.plot, args.paths)
    if args.keep and (args.keep == "-" or realpath(args.keep) == realpath(args.plot or "-")):
        raise ExplorerError("--keep needs a file of its own. Name one, such as clean.jsonl.")
    args.template = chosen_template(args)
    flags = {field.name: getattr(args, field.name) for field in fields(data_set.Options)}
    with progress_bar(True):
        frame = data_set.audit_data(args.paths, args.name, data_set.Options(**flags))
    summary = frame.attrs["summary"]
    if args.json:
        _print_json(args.name, frame)
    data_set.require_records(frame)
    for entry in frame.attrs["skipped"][:MOST_SKIPPED_SHOWN]:
        report_skipped(f"{entry['file']}: {entry['reason']}")
    if frame.attrs["skipped"][MOST_SKIPPED_SHOWN:]:
        complain("More were skipped: --json lists them.")
    if not args.json:
        *lines, verdict = frame.report.lines()
        for path, rows in summary.get("kept_files", {}).items():
            lines.append(f"Wrote {plural(rows, 'row')} to {path}.")
        for line in (*lines, verdict):
            say(line)
    if args.plot:
        plot_files.require_target(args.plot, list(summary.get("kept_files", ())))
        writing.write_file(args.plot, plot_files.of_audit(frame))
    if why := summary.get("keep_error"):
        raise ExplorerError(why)
    return frame.report.status()


def _print_json(tokenizer: str, frame: "pd.DataFrame") -> None:
    """Print the report as JSON, a batch of records at a time, since there may be millions."""
    from explorer.tools.audit.report import severities

    head = json.dumps({"tokenizer": tokenizer, **frame.attrs}, indent=1)
    print(head.removesuffix("\n}") + ',\n "records": [')
    for start in range(0, len(frame), JSON_RECORDS_AT_ONCE):
        some = frame[start : start + JSON_RECORDS_AT_ONCE]
        some = some.assign(severities=some["problems"].map(severities))
        lines = some.to_json(orient="records", lines=True)
        print((",\n" if start else "") + ",\n".join(lines.splitlines()), end="")
    print("\n ]\n}")


def add_to(commands: Commands) -> None:
    example = "-t ./model train.jsonl --max-length 2048"
    flags = commands.add("audit", audit, example, "name records cores verdict")
    add_record_flags(flags)
    flags.add_argument(
        "--keep",
        metavar="FILE",
        help="copy the records that have no error here, a file for each split",
    )
    flags.add_argument("--dtype", help="of the ids in a shard with no header, such as uint16")
    flags.add_argument(
        "--all",
        action="store_true",
        dest="all_text",
        help="encode all of a shard's text again, and not a sample",
    )
    flags.add_argument("--plot", metavar="FILE.html", help="write the histogram to an offline file")
    flags.add_argument("--json", action="store_true", help="print JSON, with every record")
