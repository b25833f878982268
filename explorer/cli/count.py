"""The command that counts files."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from math import isnan
from typing import TYPE_CHECKING

from explorer import writing
from explorer.analysis.measure import SPENT_ON
from explorer.cli.command import Commands
from explorer.cli.console import complain, report_skipped, say, table
from explorer.counting import count as counting
from explorer.counting import summary
from explorer.errors import ExplorerError
from explorer.invisible import on_one_line
from explorer.wording import listed

if TYPE_CHECKING:
    import pandas as pd

# The table's columns, with their headings and formats.
SHOWN = {
    "tokens": ("tokens", ","),
    "bytes": ("bytes", ","),
    "bytes_per_token": ("bytes/token", ".2f"),
    "tokens_per_line": ("tokens/line", ".1f"),
    "whitespace_share": ("whitespace", ".0%"),
    **{name: (name, ",") for name in ("special", "byte", "partial", "unknown", *SPENT_ON)},
    "tokens_per_identifier": ("tokens/identifier", ".2f"),
    "comment_share": ("in comments", ".0%"),
    "string_share": ("in strings", ".0%"),
    "name_share": ("in names", ".0%"),
    "indentation_share": ("in indentation", ".0%"),
    "inside_share": ("boundaries inside", ".0%"),
}


def count(args: Namespace) -> None:
    """Count tokens in files, folders and corpora."""
    if args.plot:
        writing.require_writable(args.plot)
    if args.window < 1:
        raise ExplorerError(f"--window is {args.window}. Give 1 or more tokens.")
    options = ("include", "exclude", "encoding", "field", "jobs", "scheduler", "fast", "syntax")
    frame = counting.count(
        args.paths,
        args.names,
        spent=args.spent or bool(args.plot),
        progress=True,
        **{option: getattr(args, option) for option in options},
    )
    skipped = frame.attrs.pop("skipped")
    reasons = [f"{entry['file']}: {entry['reason']}" for entry in skipped]
    if frame.empty:
        why = f"({reasons[0]})" if reasons else "(check --include, --exclude and .gitignore)"
        raise ExplorerError(f"There is no file to count {why}.")
    for reason in reasons:
        report_skipped(reason)
    if whole := frame.attrs.pop("counted_whole"):
        complain(f"counted whole, as there are no records for --field in them: {listed(whole)}")
    totals = summary.grouped(frame)
    rows = {"file": frame, "language": summary.grouped(frame, "language"), "total": totals}[args.by]
    if args.format == "csv":
        # A file's name must not steer the terminal. In a file or a pipe it stays exact.
        print(summary.as_csv(rows, on_one_line if sys.stdout.isatty() else str), end="")
    elif args.format == "json":
        print(summary.as_json(rows))
    else:
        shown = [column for column in SHOWN if column in frame]
        head = [args.by, "tokenizer", *(SHOWN[column][0] for column in shown), ""]
        body = [] if args.by == "total" else list(_lines(rows, args.by, shown, args.fast))
        table([head, *body, *_lines(totals, "total", shown, args.fast)], left=2)
        say()
        say(summary.verdict(frame, frame.attrs["bad_rows"]))
    # Last, so that the counts are not lost if the disk has filled up meanwhile.
    if args.plot:
        from explorer.counting.charts import plot_files

        writing.write_file(args.plot, plot_files.of_count(frame, args.window))


def _lines(frame: "pd.DataFrame", by: str, shown: list[str], fast: bool) -> Iterator[list[str]]:
    for row in frame.to_dict("records"):
        notes = {
            "loses text": row.get("lossy"),
            "cut: may be off": not row["exact"],
            row["encoder"]: fast,
        }
        figures = ("" if isnan(row[c]) else format(row[c], SHOWN[c][1]) for c in shown)
        yield [row.get(by, by), row["tokenizer"], *figures, ", ".join(filter(notes.get, notes))]


def add_to(commands: Commands) -> None:
    flags = commands.add("count", count, "-t gpt2 -t o200k_base src/", "names paths cores")
    flags.add_argument("--format", choices=["table", "csv", "json"], default="table")
    flags.add_argument("--by", choices=["file", "language", "total"], default="file", help="rows")
    flags.add_argument("--spent", action="store_true", help="add what the tokens are spent on")
    flags.add_argument("--syntax", action="store_true", help="add how tokens fit the syntax (slow)")
    flags.add_argument("--plot", metavar="FILE.html", help="write the charts to one offline file")
    flags.add_argument("--window", type=int, default=8192, help="context window, for --plot")
    flags.add_argument("--fast", action="store_true", help="totals only, by gigatoken")
