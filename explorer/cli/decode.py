"""The `decode` command: token ids to text."""

import json
import re
import sys
from argparse import Namespace
from typing import Any

from explorer.cli.command import Commands, each, positive, status_of
from explorer.cli.console import complain, read_text, say
from explorer.core.errors import ExplorerError, whole_number
from explorer.core.wording import spelled_out
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.id_parser import parse_ids
from explorer.prompts.prompt import Settings
from explorer.tools.decode import absent_ids, decode_rows, decoded, ids_prompt

USUAL_LENGTH = 200


def decode(args: Namespace) -> int:
    """Turn ids into text. What their labels say goes to stderr."""
    window = args.at, args.length, args.dtype
    if window != (None,) * 3 or re.search(r"\.(bin|idx|npy|ds)$", " ".join(args.ids)):
        results = each(args.names, _of_shard, None, args)
    else:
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
    rows = parse_ids(text)
    texts, absent = decode_rows(tokenizer, rows, skip_special)
    labels = [row.labels for row in rows if row.labels is not None]
    prompt = ids_prompt(tokenizer, text, Settings()) if labels else None
    return {
        "texts": texts,
        # A run of -100 is marked once.
        "labels": [re.sub("(⟨-100⟩)+", "⟨-100⟩", decoded(tokenizer, row, False)) for row in labels],
        "notes": [*prompt.notes, *prompt.warnings, *prompt.unchecked] if prompt else [],
        "absent": absent,
    }


def _of_shard(tokenizer: Tokenizer, _: None, args: Namespace) -> dict[str, Any]:
    from explorer.corpus import shards  # Pasted ids need none of the readers of files.

    found = shards.find(args.ids, (), (), dtype := shards.dtype_name(args.dtype))
    if len(found) != 1:
        raise ExplorerError("--at, --length and --dtype are for one shard. Name one, as train.bin.")
    shard = found[0].required(tokenizer.vocab_size or shards.PLAUSIBLE_IDS, dtype)
    total = len(shard.ids)
    start = whole_number("--at", args.at or 0, -total, total - 1) % total
    ids = shard.ids[start : start + (args.length or USUAL_LENGTH)].tolist()
    window = f"Tokens {start:,} to {start + len(ids) - 1:,} of {total:,}"
    notes = [f"{window}. The ids are {shard.reading}.", f"{shard.name}: {shard.damage}"]
    return {
        "texts": [decoded(tokenizer, ids, args.skip_special)],
        "labels": [],
        "notes": notes if shard.damage else notes[:1],
        "absent": [id_ for _, id_ in absent_ids(tokenizer, ids)],
    }


def add_to(commands: Commands) -> None:
    flags = commands.add("decode", decode, "-t gpt2 '[15496, 995]'", "names json")
    flags.add_argument(
        "ids", nargs="*", metavar="IDS", help="as any log prints them, a shard, or - for stdin"
    )
    flags.add_argument("--at", type=int, metavar="N", help="in a shard, the first token, from 0")
    flags.add_argument(
        "--length", type=positive, metavar="N", help=f"how many tokens (default: {USUAL_LENGTH})"
    )
    flags.add_argument("--dtype", help="of the ids in a shard with no header, such as uint16")
    flags.add_argument("--skip-special", action="store_true", help="leave out special tokens")
