"""The `split` command: a text in pieces of at most N tokens."""

import json
import sys
from argparse import Namespace
from itertools import islice

from explorer import worker
from explorer.cli.command import Commands, positive
from explorer.cli.console import read_text
from explorer.core.errors import ExplorerError
from explorer.core.wording import spelled_out
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import local_spec
from explorer.runtime import policy
from explorer.tools.split import Piece, pieces
from explorer.worker import Task


def split(args: Namespace) -> None:
    """Cut a text into pieces of at most N tokens, printed as JSON Lines."""
    if args.first and args.overlap:
        raise ExplorerError("--overlap has no effect on the first piece. Leave it or --first out.")
    text = read_text(args.file, args.text, policy.current().split_bytes)
    options = args.max_tokens, args.overlap, 1 if args.first else None
    spec = local_spec(args.name)
    found = worker.run(Task.COMMAND, _pieces, spec, text, *options, size=len(text))
    for piece in found:
        if args.first and not args.json:
            # A pipe gets the exact text. A terminal gets it with its control characters named.
            print(f"{spelled_out(piece.text)}\n" if sys.stdout.isatty() else piece.text, end="")
        else:
            print(json.dumps(piece._asdict()))


def _pieces(
    tokenizer: Tokenizer, text: str, max_tokens: int, overlap: int, most: int | None
) -> list[Piece]:
    return list(islice(pieces(tokenizer, text, max_tokens, overlap), most))


def add_to(commands: Commands) -> None:
    flags = commands.add("split", split, "-t o200k_base book.txt --max-tokens 512", "name text")
    add = flags.add_argument
    about = "the most in one piece, with any BOS and EOS that the tokenizer adds"
    add("--max-tokens", type=positive, required=True, metavar="N", help=about)
    add("--overlap", type=int, default=0, metavar="N", help="repeat up to N tokens of each piece")
    add("--first", action="store_true", help="print only the first piece, as plain text")
