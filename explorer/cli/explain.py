"""The `explain` command: the steps from a text to its tokens."""

import json
from argparse import Namespace
from dataclasses import asdict

from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import read_text, say
from explorer.tools.explain import explain as explain_text


def explain(args: Namespace) -> int:
    """Show the steps from a text to its tokens."""
    results = each(args.names, explain_text, read_text(args.file, args.text))
    if args.json and results:
        print(json.dumps([{"tokenizer": name, **asdict(found)} for name, found in results.items()]))
    for name, explanation in () if args.json else results.items():
        say(name)
        for line in explanation.lines():
            say(f"  {line}")
    return status_of(args, results)


def add_to(commands: Commands) -> None:
    commands.add("explain", explain, "-t gpt2 --text ' unbelievably'", "names text")
