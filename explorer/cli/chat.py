"""The `chat` command: one request or record, as the model sees it."""

import json
import os
from argparse import BooleanOptionalAction, Namespace
from typing import Any

from explorer.cli.command import Commands, each, positive, status_of
from explorer.cli.console import in_colour, read_text, say
from explorer.drawing import terminal
from explorer.inputs.chat.chat_prompt import chat_prompt
from explorer.inputs.literals import read_literal
from explorer.inputs.prompt import Prompt
from explorer.inputs.settings import Settings
from explorer.wording import plural


def chat(args: Namespace) -> int:
    """Show a request or record as the model sees it, what is trained, and what is wrong."""
    text = read_text(args.file, args.text)
    read_literal(text)  # A mistake in it is reported once, not for each tokenizer.
    settings = Settings(
        mode="chat",
        template=False if args.no_template else template_from(args.template),
        generate=args.generation_prompt,
        max_length=args.max_length,
    )
    prompts = each(args.names, chat_prompt, text, settings)
    if args.json:
        print(json.dumps({name: _record(prompt) for name, prompt in prompts.items()}))
        return status_of(args, prompts)
    for name, prompt in prompts.items():
        if prompt.tokens.is_counted:
            say(f"{name}: {plural(len(prompt.tokens), 'token')}")
            for line in terminal.lines(prompt.tokens, in_colour()):
                print(line)
        else:
            for line in (f"{name}: no count", *prompt.text.split("\n")):
                say(line)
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


def template_from(given: str | None) -> str | None:
    """The value of `--template`: a file's text, or else a template's name or text as given."""
    if given and (os.path.isfile(given) or given.endswith((".jinja", ".j2", "Modelfile"))):  # noqa: PTH113
        return read_text(given).removeprefix("\ufeff")
    return given


def _record(prompt: Prompt) -> dict[str, Any]:
    return {
        "text": prompt.text,
        **prompt.tokens.record(),
        "count": len(prompt.tokens) if prompt.tokens.is_counted else None,
        "roles": prompt.roles,
        "mask": prompt.mask,
        "mask_source": prompt.mask_source,
        "notes": list(prompt.notes),
        "warnings": list(prompt.warnings),
        "findings": prompt.findings.as_dict()["findings"],
        "broken": prompt.findings.broken,
    }


def add_to(commands: Commands) -> None:
    flags = commands.add("chat", chat, "-t smollm2 request.json", "names text")
    template = flags.add_mutually_exclusive_group()
    template.add_argument("--template", help="a Jinja file, or the name of one of the model's own")
    template.add_argument(
        "--no-template", action="store_true", help="join a prompt and completion, and add EOS"
    )
    flags.add_argument(
        "--max-length", type=positive, metavar="N", help="show where this limit cuts"
    )
    flags.add_argument(
        "--generation-prompt",
        action=BooleanOptionalAction,
        help="end on the start of a reply (default: unless the last message is a reply)",
    )
