"""The `count` command: tokens in a text, files or corpora, and a budget for them."""

import os
import stat
import sys
from argparse import SUPPRESS, Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from math import isnan
from pathlib import PurePath

import numpy as np

from explorer.cli.command import Commands, positive
from explorer.cli.console import complain, report_skipped, say, table
from explorer.core.errors import ExplorerError
from explorer.core.wording import listed, on_one_line, plural
from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.runtime import progress, writing
from explorer.tools.count import summary
from explorer.tools.count.count import count_found
from explorer.tools.count.measure import SPENT_ON
from explorer.tools.count.summary import Columns, Counts

PLOT_WINDOW = 8192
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


def count(args: Namespace) -> int:
    """Count tokens in a text, a pipe, files, folders and corpora."""
    reader = Reader(args.encoding, args.field)
    _refuse_conflicts(args, reader)
    if args.plot:
        from explorer.tools import plot_files  # Plotly is slow to import.

        plot_files.require_target(args.plot, args.paths)
    if not args.as_hook:
        return _count(_files(args), reader, args)
    from explorer.cli.budget_hook import budgets  # It imports a YAML parser.

    each = budgets(args.typed[args.typed.index("--as-hook") + 1 :], args.paths)
    return max(_count(files.find(one, args.include, args.exclude), reader, args) for one in each)


def _count(found: list[files.File], reader: Reader, args: Namespace) -> int:
    spent = args.spent or bool(args.plot)
    options = spent, args.syntax, args.fast, args.jobs, args.scheduler
    with progress.progress_bar(True):
        counts = count_found(found, args.names, reader, *options)
    _report_skipped(counts)
    # JSON and CSV have standard output to themselves.
    remark = say if _print(counts, args) == "table" else complain
    for line in _against_window(counts, args.window) if args.window else ():
        remark(line)
    # Last, so that the counts are not lost if the disk has filled up meanwhile.
    if args.plot:
        from explorer.tools import plot_files

        page = plot_files.of_count(counts.frame(), args.window or PLOT_WINDOW)
        writing.write_file(args.plot, page)
    if not args.max_tokens:
        return 2 if any("tokenizer" in entry for entry in counts.notes["skipped"]) else 0
    status, sentence = _against_budget(counts, args.max_tokens)
    remark(sentence)
    return status


def _refuse_conflicts(args: Namespace, reader: Reader) -> None:
    if args.as_hook and not args.max_tokens:
        raise ExplorerError("The hook has no budget to keep. Add --max-tokens N to its args.")
    if args.json and args.format not in (None, "json"):
        raise ExplorerError(f"--json and --format {args.format} conflict. Give one of them.")
    if args.top and args.by == "total":
        raise ExplorerError("--top has no rows to choose from with --by total. Leave one out.")
    if not (args.paths or args.as_hook) and (args.include or args.exclude):
        raise ExplorerError("--include and --exclude choose from a PATH. Give one.")
    if args.text is not None and reader.encoding != "utf-8":
        raise ExplorerError("--encoding is for files. Count them and --text separately.")


def _files(args: Namespace) -> list[files.File]:
    found = files.find(args.paths, args.include, args.exclude)
    if args.text is not None:
        data = os.fsencode(args.text)
        return [files.File("(text)", len(data), partial(BytesIO, data)), *found]
    if args.paths:
        return found
    if _is_nothing_piped():
        raise ExplorerError("There is nothing to count. Give a PATH, --text or a pipe.")
    return files.find(files.STDIN)


def _is_nothing_piped() -> bool:
    """Whether standard input is a terminal, /dev/null or closed. An empty pipe is 0 tokens."""
    with suppress(OSError):
        return sys.stdin is None or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)
    return False


def _report_skipped(counts: Counts) -> None:
    names = defaultdict(list)
    for entry in counts.notes["skipped"]:
        # A tokenizer that fails on many files, as when its server is down, is reported once.
        names[entry.get("tokenizer") or entry["file"], entry["reason"]].append(entry["file"])
    reasons = [f"{listed(some)}: {reason}" for (_, reason), some in names.items()]
    if not len(counts.table["file"]):
        why = f"({reasons[0]})" if reasons else "(check --include, --exclude and .gitignore)"
        raise ExplorerError(f"There is no file to count {why}.")
    for reason in reasons:
        report_skipped(reason)
    if whole := counts.notes["counted_whole"]:
        complain(f"counted whole, as there are no records for --field in them: {listed(whole)}")


def _print(counts: Counts, args: Namespace) -> str:
    """Prints the counts, and returns the format in which it did."""
    format_ = args.format or ("json" if args.json else "table")
    rows, by = _grouped(counts.table, args.by), "folder" if args.by == "tree" else args.by
    if by != "total" and (args.top or format_ == "table"):
        rows = summary.largest_first(rows, by, args.top)
    if format_ == "csv":
        # A file's name must not steer the terminal. In a file or a pipe it stays exact.
        shown = on_one_line if sys.stdout.isatty() else str
        print(summary.as_csv(summary.frame_of(rows), shown), end="")
    elif format_ == "json":
        print(summary.as_json(summary.frame_of(rows)))
    else:
        columns = [column for column in SHOWN if column in rows]
        rows = _indented(rows) if args.by == "tree" else rows
        head = [by, "tokenizer", *(SHOWN[column][0] for column in columns), ""]
        body = [] if by == "total" else list(_lines(rows, by, columns, args.fast))
        totals = _lines(summary.totals(counts.table), "total", columns, args.fast)
        table([head, *body, *totals], left=2)
        say()
        say(summary.verdict(counts.table, counts.notes["bad_rows"]))
    return format_


def _grouped(rows: Columns, by: str) -> Columns:
    if by == "folder":
        folders = [os.path.dirname(name) or "." for name in rows["file"]]  # noqa: PTH120 (is quick)
        rows = rows | {"folder": np.array(folders, object)}
    if by == "tree":
        return summary.tree(rows)
    if by == "total":
        return summary.totals(rows)
    return rows if by == "file" else summary.totals(rows, by)


def _indented(rows: Columns) -> Columns:
    """Folders as a tree: each is indented under its parent, and siblings keep their order."""
    folders = list(map(PurePath, rows["folder"]))
    rank = {folder: at for at, folder in enumerate(folders)}
    places = [[rank[up] for up in (*one.parents[::-1], one) if up in rank] for one in folders]
    names = [
        "  " * (len(place) - 1) + (folder.name if place[1:] else str(folder))
        for folder, place in zip(folders, places, strict=True)
    ]
    order = sorted(range(len(folders)), key=places.__getitem__)
    return {name: column[order] for name, column in (rows | {"folder": np.array(names)}).items()}


def _lines(rows: Columns, by: str, columns: list[str], fast: bool) -> Iterator[list[str]]:
    for row in summary.rows_of(rows):
        notes = {
            "loses text": row.get("lossy"),
            "cut: may be off": not row["exact"],
            row["encoder"]: fast,
        }
        figures = ("" if isnan(row[c]) else format(row[c], SHOWN[c][1]) for c in columns)
        yield [row.get(by, by), row["tokenizer"], *figures, ", ".join(filter(notes.get, notes))]


def _against_window(counts: Counts, window: int) -> Iterator[str]:
    rows, uncounted = counts.table, listed(counts.uncounted)
    for total in summary.rows_of(summary.totals(rows)):
        name, tokens = total["tokenizer"], total["tokens"]
        fit = "fits" if tokens <= window else f"is {tokens - window:,} over"
        sentence = f"{name}: the total {fit} a window of {window:,} ({tokens / window:.0%} of it)."
        if uncounted:
            sentence += f" That leaves out text in {uncounted}."
        too_long = rows["file"][(rows["tokenizer"] == name) & (rows["tokens"] > window)]
        if total["files"] > 1 and len(too_long):
            sentence += f" Too long by itself: {listed(too_long.tolist())}."
        yield sentence


def _against_budget(counts: Counts, budget: int) -> tuple[int, str]:
    """The exit status and its reason. A total that leaves text out cannot pass."""
    totals = summary.rows_of(summary.totals(counts.table))
    over = [
        f"{row['tokenizer']} by {row['tokens'] - budget:,}"
        for row in totals
        if row["tokens"] > budget
    ]
    limit = f"the budget of {plural(budget, 'token')}"
    if over:
        return 1, f"Over {limit}: {listed(over, 6)}."
    if uncounted := listed(counts.uncounted):
        return 2, f"Not checked against {limit}: text in {uncounted} was skipped."
    return 0, f"Within {limit}."


def add_to(commands: Commands) -> None:
    example = "-t gpt2 -t o200k_base src/ --top 10 --max-tokens 128000"
    flags = commands.add("count", count, example, "names paths cores json")
    add = flags.add_argument
    add("--text", help="count this text")
    add("--format", choices=["table", "csv", "json"], help="default: table")
    add("--by", choices=["file", "folder", "tree", "language", "total"], default="file",
        help="the rows; in a tree, each folder includes its subfolders")  # fmt: skip
    add("--top", type=positive, metavar="N", help="list only the N largest; totals are of all")
    add("--max-tokens", type=positive, metavar="N", help="exit with 1 if the total is over N")
    add("--as-hook", action="store_true", help=SUPPRESS)
    add("--window", type=positive, metavar="N", help="say what fits a context window of N tokens")
    add("--spent", action="store_true", help="add what the tokens are spent on")
    add("--syntax", action="store_true", help="add how tokens fit the code's syntax (slower)")
    add("--plot", metavar="FILE.html", help="write the charts to one offline file")
    add("--fast", action="store_true", help="totals only, by gigatoken where it agrees")
