"""The commands for pasted ids and chats."""

import json
import os
import sys
from argparse import BooleanOptionalAction, Namespace
from typing import Any

from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import complain, in_colour, read_text, say
from explorer.drawing import terminal
from explorer.drawing.invisible import spelled_out
from explorer.errors import ExplorerError
from explorer.inputs.chat import chat_prompt
from explorer.inputs.ids import decode_rows
from explorer.inputs.literals import read_literal
from explorer.inputs.prompt import Prompt
from explorer.inputs.settings import Settings
from explorer.wording import plural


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


def chat(args: Namespace) -> int:
    """Show a request or record as the model sees it, and what is trained."""
    text = read_text(args.file, args.text)
    read_literal(text)  # A mistake in it is said once, and not for each tokenizer.
    if args.max_length is not None and args.max_length < 1:
        raise ExplorerError("--max-length is below 1. Give the trainer's limit, in tokens.")
    settings = Settings(
        mode="chat",
        template=template_from(args.template),
        generate=args.generation_prompt,
        max_length=args.max_length,
    )
    prompts = each(args.names, chat_prompt, text, settings)
    if args.json:
        print(json.dumps({name: _record(prompt) for name, prompt in prompts.items()}))
        return status_of(args, prompts)
    for name, prompt in prompts.items():
        say(f"{name}: {plural(len(prompt.tokens), 'token')}")
        for line in terminal.lines(prompt.tokens, in_colour()):
            print(line)
        for sentence in (*prompt.notes, *(f"Warning: {warning}" for warning in prompt.warnings)):
            say(sentence)
        print()
    if any(any(prompt.mask or ()) for prompt in prompts.values()):
        say("Trained tokens are in ⟦ ⟧.")
    return status_of(args, prompts)


def template_from(given: str | None) -> str | None:
    """`--template` is a file, or else a template's name or text."""
    if given and (os.path.isfile(given) or given.endswith((".jinja", ".j2"))):  # noqa: PTH113
        return read_text(given).removeprefix("\ufeff")
    return given


def _record(prompt: Prompt) -> dict[str, Any]:
    return {
        "text": prompt.text,
        **prompt.tokens.record(),
        "roles": prompt.roles,
        "mask": prompt.mask,
        "mask_source": prompt.mask_source,
        "notes": list(prompt.notes),
        "warnings": list(prompt.warnings),
    }


def add_to(commands: Commands) -> None:
    flags = commands.add("decode", decode, "-t gpt2 '[15496, 995]'", "names")
    flags.add_argument(
        "ids", nargs="*", metavar="IDS", help="as any log prints them, or - for stdin"
    )
    flags.add_argument("--skip-special", action="store_true", help="leave out special tokens")
    flags = commands.add("chat", chat, "-t smollm2 request.json", "names text")
    flags.add_argument("--template", help="a Jinja file, or the name of one of the tokenizer's own")
    flags.add_argument("--max-length", type=int, metavar="N", help="show where this limit cuts")
    flags.add_argument(
        "--generation-prompt",
        action=BooleanOptionalAction,
        help="end on the start of a reply (default: unless the last message is a reply)",
    )
