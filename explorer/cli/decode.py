"""The `decode` command: token ids to text."""

import sys
from argparse import Namespace

from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import complain, read_text, say
from explorer.inputs.ids import decode_rows
from explorer.invisible import spelled_out


def decode(args: Namespace) -> int:
    """Turn ids into text."""
    text = read_text("-") if args.ids in ([], ["-"]) else " ".join(args.ids)
    results = each(args.names, decode_rows, text, args.skip_special)
    for name, (rows, absent) in results.items():
        if len(args.names) > 1:
            say(f"{name}:")
        # A pipe gets the exact text. A terminal gets it with its control characters named.
        print(*(map(spelled_out, rows) if sys.stdout.isatty() else rows), sep="\n")
        if absent:
            complain(f"{name} has no token with id {absent[0]}. Check that the ids came from it.")
    return 2 if any(absent for _, absent in results.values()) else status_of(args, results)


def add_to(commands: Commands) -> None:
    flags = commands.add("decode", decode, "-t gpt2 '[15496, 995]'", "names")
    flags.add_argument(
        "ids", nargs="*", metavar="IDS", help="as any log prints them, or - for stdin"
    )
    flags.add_argument("--skip-special", action="store_true", help="leave out special tokens")
