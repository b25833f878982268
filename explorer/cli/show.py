"""The commands `show` and `explain`: a text's tokens, and the steps that lead to them."""

import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import complain, in_colour, read_text, say
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Kind, Tokenization
from explorer.core.wording import plural
from explorer.drawing import terminal
from explorer.engines.tokenizer import Tokenizer


def show(args: Namespace) -> int:
    """Show a text's tokens in the terminal, or write them as a figure or a page."""
    if args.ids and not args.output:
        raise ExplorerError("--ids is for a file. Add -o FILE, or use --json for the ids.")
    text = read_text(args.file, args.text)
    results = each(args.names, _tokens_and_notes, text, args.specials, args.bos_eos)
    if args.output and results:
        _save(results, args)
    if args.json and results:
        records = [{"tokenizer": name, **result.record()} for name, (result, _) in results.items()]
        print(json.dumps(records))
        for name, (result, _) in results.items():
            for warning in result.warnings:
                complain(f"{name}: {warning}")
    for name, (result, notes) in () if args.json or args.output else results.items():
        kinds = [(kind, n) for kind, n in result.kind_counts.items() if n and kind != Kind.TEXT]
        facts = [plural(len(result), "token"), *(f"{n:,} {kind}" for kind, n in kinds)]
        if result.lossy:
            facts.append("loses text")
        say(f"{name}: {', '.join(facts)}")
        print("\n".join([*terminal.lines(result, in_colour()), *result.warnings, *notes, ""]))
    return status_of(args, results)


def _save(results: dict[str, tuple[Tokenization, Sequence[str]]], args: Namespace) -> None:
    from explorer.drawing.view import View  # The terminal need not wait for it.

    if args.file and Path(args.file).resolve() == Path(args.output).resolve():
        raise ExplorerError(f"{args.output} is the input. Choose another name with -o.")
    failed = [f"{name} failed, and is left out." for name in args.names if name not in results]
    view = View({name: tokens for name, (tokens, _) in results.items()}, failed, ids=args.ids)
    view.save(args.output)
    if not args.json:
        say(f"Wrote {args.output}. {'; '.join(view.titles())}.")
        for name, (tokens, notes) in results.items():
            for note in (*tokens.warnings, *notes):
                say(f"{name}: {note}")


def _tokens_and_notes(tokenizer: Tokenizer, *args: Any) -> tuple[Tokenization, Sequence[str]]:
    return tokenizer.tokenize(*args), tokenizer.facts.notes


def explain(args: Namespace) -> int:
    """Show the steps from a text to its tokens."""
    from explorer.tools.explain import explain as explain_text  # `show` need not wait for it.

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
    flags = commands.add("show", show, "-t gpt2 -t mistral-v3 --text 'x = 1'", "names text")
    flags.add_argument("--specials", choices=["parse", "text"], help="how to read typed specials")
    flags.add_argument("--bos-eos", action="store_true", help="add BOS and EOS")
    flags.add_argument("-o", "--output", metavar="FILE", help="write the view as .svg or .html")
    flags.add_argument("--ids", action="store_true", help="with -o, put each id under its token")
