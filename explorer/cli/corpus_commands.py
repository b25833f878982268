"""The commands that read many files. Each docstring is the command's help."""

from argparse import Namespace
from collections.abc import Iterator
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING

from explorer import api, policy, worker
from explorer.analysis import train as training
from explorer.analysis.measure import SPENT_ON
from explorer.cli.console import complain, say, table, write_file
from explorer.drawing.invisible import quoted
from explorer.errors import ExplorerError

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
}


def count(args: Namespace) -> None:
    """Count tokens in files, folders and corpora."""
    from explorer.counting import summary

    options = ("include", "exclude", "encoding", "field", "jobs", "scheduler", "fast")
    frame = api.count(
        args.paths,
        args.names,
        spent=args.spent or bool(args.plot),
        progress=True,
        **{option: getattr(args, option) for option in options},
    )
    skipped = frame.attrs.pop("skipped")
    reasons = [f"{entry['file']}: {entry['reason']}" for entry in skipped]
    if frame.empty:
        why = f"({reasons[0]})" if skipped else "(check --include, --exclude and .gitignore)"
        raise ExplorerError(f"There is no file to count {why}.")
    for reason in reasons:
        complain(f"skipped {reason}")
    if args.plot:
        from explorer.counting import charts

        write_file(args.plot, charts.page(frame, args.window))
    totals = summary.grouped(frame)
    rows = {"file": frame, "language": summary.grouped(frame, "language"), "total": totals}[args.by]
    if args.format == "csv":
        print(summary.as_csv(rows), end="")
    elif args.format == "json":
        print(summary.as_json(rows))
    else:
        shown = [column for column in SHOWN if column in frame]
        head = [args.by, "tokenizer", *(SHOWN[column][0] for column in shown), ""]
        body = [] if args.by == "total" else list(_lines(rows, args.by, shown, args.fast))
        table([head, *body, *_lines(totals, "total", shown, args.fast)], left=2)
        say()
        say(summary.verdict(frame))


def _lines(frame: "pd.DataFrame", by: str, shown: list[str], fast: bool) -> Iterator[list[str]]:
    for row in frame.to_dict("records"):
        notes = ["loses text"] * bool(row.get("lossy")) + ["cut: may be off"] * (not row["exact"])
        figures = ("" if isnan(row[c]) else format(row[c], SHOWN[c][1]) for c in shown)
        yield [
            row.get(by, by),
            row["tokenizer"],
            *figures,
            ", ".join(notes + [row["encoder"]] * fast),
        ]


def train(args: Namespace) -> None:
    """Train a byte-level BPE, on the samples if no PATH is given."""
    from explorer.counting import files, reading

    if Path(args.output).exists() and not args.force:
        raise ExplorerError(f"{args.output} exists. Choose another with -o, or add --force.")
    found = files.find(args.paths, args.include, args.exclude) if args.paths else files.samples()
    texts = reading.Reader(args.encoding, args.field).texts(
        found, lambda why: complain(f"skipped {why}")
    )
    specials = args.specials or training.SPECIALS
    trained = worker.run_apart(
        "Training",
        "train",
        training.train,
        *(training.blocks_of(texts), args.size, args.pattern, specials),
        deadline=policy.current().train_seconds,
    )
    write_file(args.output, trained.json)
    short = " (no other pair occurs twice)" * (trained.size < args.size)
    say(f"Wrote {args.output}: {trained.size:,} tokens{short}.")
    say(f"First merges: {', '.join(quoted(left + right) for left, right in trained.merges[:12])}")
    curve = [(f"{size:,}", f"{ratio:.2f}") for size, ratio in trained.curve.items()]
    table([("vocabulary", "bytes/token, held out"), *curve], left=0)
