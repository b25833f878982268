"""The `decode` command: token ids to text."""

import json
import re
import sys
from argparse import Namespace
from typing import Any

from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import complain, read_text, say
from explorer.core.invisible import spelled_out
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.id_parser import parse_ids
from explorer.prompts.settings import Settings
from explorer.tools.decode import decode_rows, decoded, ids_prompt


def decode(args: Namespace) -> int:
    """Turn ids into text. What their labels say goes to stderr."""
    text = read_text("-") if args.ids in ([], ["-"]) else " ".join(args.ids)
    results = each(args.names, _decoded, text, args.skip_special)
    if args.json:
        print(json.dumps(results))
    for name, result in results.items():
        if len(args.names) > 1 and not args.json:
            say(f"{name}:")
        if not args.json:
            # A pipe gets the exact text. A terminal gets it with its control characters named.
            rows = result["texts"]
            print(*(map(spelled_out, rows) if sys.stdout.isatty() else rows), sep="\n", flush=True)
            for line in (*(f"labels: {row}" for row in result["labels"]), *result["notes"]):
                complain(line)
        if absent := result["absent"]:
            complain(f"{name} has no token with id {absent[0]}. Check that the ids came from it.")
    return 2 if any(result["absent"] for result in results.values()) else status_of(args, results)


def _decoded(tokenizer: Tokenizer, text: str, skip_special: bool) -> dict[str, Any]:
    texts, absent = decode_rows(tokenizer, text, skip_special)
    labels = [row.labels for row in parse_ids(text) if row.labels is not None]
    prompt = ids_prompt(tokenizer, text, Settings()) if labels else None
    return {
        "texts": texts,
        # A run of -100 is marked once.
        "labels": [re.sub("(⟨-100⟩)+", "⟨-100⟩", decoded(tokenizer, row, False)) for row in labels],
        "notes": [*prompt.notes, *prompt.warnings, *prompt.unchecked] if prompt else [],
        "absent": absent,
    }


def add_to(commands: Commands) -> None:
    flags = commands.add("decode", decode, "-t gpt2 '[15496, 995]'", "names json")
    flags.add_argument(
        "ids", nargs="*", metavar="IDS", help="as any log prints them, or - for stdin"
    )
    flags.add_argument("--skip-special", action="store_true", help="leave out special tokens")
