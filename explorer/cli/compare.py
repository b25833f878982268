"""The commands that say how two tokenizers differ."""

import json
from argparse import Namespace
from dataclasses import asdict

from explorer.analysis.diff import Comparison, regions
from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import read_text, say, table
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.wording import plural


def diff(args: Namespace) -> int:
    """List where two tokenizers cut a text differently."""
    if len(args.names) != 2:
        raise ExplorerError("diff compares two tokenizers. Give -t twice.")
    results = each(args.names, Tokenizer.tokenize, read_text(args.file, args.text))
    if status := status_of(args, results):
        return status
    a, b = (results[name] for name in args.names)
    found = regions(a, b)
    if args.json:
        print(json.dumps(list(map(asdict, found))))
        return 0
    agreement = Comparison([a, b]).agreement
    say(f"{agreement:.0%} of boundaries agree; {plural(len(found), 'difference')}")
    rows = [(f"{r.start}-{r.end}", "│".join(r.a), "│".join(r.b)) for r in found]
    if rows:
        table([("bytes", *args.names), *rows], left=3)
    return 0


def add_to(commands: Commands) -> None:
    commands.add("diff", diff, "-t gpt2 -t gpt2-digits --text 'x=1234567'", "names text")
