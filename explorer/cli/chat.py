"""The `chat` command: one request or record, as the model sees it."""

import json
import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from explorer.cli.command import Commands, each, positive, status_of
from explorer.cli.console import in_colour, read_text, say
from explorer.core.wording import plural
from explorer.drawing import terminal
from explorer.prompts.chat.request import read_literal
from explorer.prompts.prompt import Prompt, Settings
from explorer.prompts.trainer.examples import Template
from explorer.tools.chat import chat_prompt


def chat(args: Namespace) -> int:
    """Show a request or record as the model sees it, what is trained, and what is wrong."""
    text = read_text(args.file, args.text)
    read_literal(text)  # A mistake in it is reported once, not for each tokenizer.
    settings = Settings(mode="chat", generate=args.generation_prompt, max_length=args.max_length)
    prompts = each(args.names, chat_prompt, text, settings, chosen_template(args))
    if args.json:
        print(json.dumps({name: _record(prompt) for name, prompt in prompts.items()}))
        return status_of(args, prompts)
    for name, prompt in prompts.items():
        say(f"{name}: {plural(len(prompt.tokens), 'token')}")
        for line in terminal.lines(prompt.tokens, in_colour()):
            print(line)
        for note in prompt.notes:
            say(note)
        for found in prompt.findings:
            if found.severity != "info":  # Those are among the notes.
                say(f"{found.severity.capitalize()} [{found.code}]: {found.message} {found.fix}")
        for sentence in prompt.unchecked:
            say(sentence)
        print()
    if any(any(prompt.mask or ()) for prompt in prompts.values()):
        say("Trained tokens are in ⟦ ⟧.")
    return status_of(args, prompts)


def chosen_template(args: Namespace) -> Template:
    """The text of the file that `--template` names, or else its value. False for none."""
    given: str = args.template or ""
    if os.path.exists(given) or given.endswith((".jinja", ".j2", "Modelfile")):  # noqa: PTH110
        return read_text(given).removeprefix("\ufeff")
    return False if args.no_template else args.template


def _record(prompt: Prompt) -> dict[str, Any]:
    return {
        "text": prompt.text,
        **prompt.tokens.record(),
        "count": len(prompt.tokens),
        "roles": prompt.roles,
        "mask": prompt.mask,
        "mask_source": prompt.mask_source,
        "notes": list(prompt.notes),
        "warnings": list(prompt.warnings),
        "findings": prompt.findings.as_dict()["findings"],
        "broken": prompt.findings.broken,
    }


def add_record_flags(flags: ArgumentParser) -> None:
    """The flags that say how a trainer reads a record, which `audit` has too."""
    choice = flags.add_mutually_exclusive_group()
    choice.add_argument("--template", help="a Jinja file, or the name of one of the model's own")
    about = "join a prompt and its completion as plain text, and add EOS"
    choice.add_argument("--no-template", action="store_true", help=about)
    flags.add_argument("--max-length", type=positive, metavar="N", help="where a trainer truncates")


def add_to(commands: Commands) -> None:
    flags = commands.add("chat", chat, "-t smollm2 request.json", "names text")
    add_record_flags(flags)
    flags.add_argument(
        "--generation-prompt",
        action=BooleanOptionalAction,
        help="end on the start of a reply (default: unless the last message is a reply)",
    )
