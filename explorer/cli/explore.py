"""The commands that open the page, or show one text."""

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict

from explorer import api
from explorer.analysis.explain import Explanation
from explorer.analysis.explain import explain as explain_text
from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import in_colour, read_text, say, table
from explorer.drawing import terminal
from explorer.engines.tokenizer import Tokenizer
from explorer.invisible import quoted
from explorer.loading import catalogue
from explorer.tokens import Kind
from explorer.wording import plural


def serve(args: Namespace) -> None:
    """Open the page."""
    api.launch(args.names, port=args.port, block=True)


def list_catalogue(args: Namespace) -> None:
    """List the catalogue, and what is on disk already."""
    rows = [
        (
            name,
            "on disk" if entry.on_disk() else "to install" if entry.extra else "to download",
            entry.about,
        )
        for name, entry in catalogue.listings().items()
    ]
    table(rows, left=3)
    say("Also: OpenAI model names (gpt-4o), Hub repos (owner/name), files, and ./file.py:Class.")


def show(args: Namespace) -> int:
    """Show a text's tokens in the terminal."""
    text = read_text(args.file, args.text)
    results = each(args.names, Tokenizer.tokenize, text, args.specials, args.bos_eos)
    if args.json and results:
        records = [{"tokenizer": name, **result.record()} for name, result in results.items()]
        print(json.dumps(records))
    for name, result in () if args.json else results.items():
        unusual = [
            f"{n:,} {kind}" for kind, n in result.kind_counts.items() if n and kind != Kind.TEXT
        ]
        say(
            ", ".join(
                [
                    f"{name}: {plural(len(result), 'token')}",
                    *unusual,
                    *["loses text"] * result.lossy,
                ]
            )
        )
        print(*terminal.lines(result, in_colour()), "", sep="\n")
    return status_of(args, results)


def explain(args: Namespace) -> int:
    """Show the steps from a text to its tokens."""
    results = each(args.names, explain_text, read_text(args.file, args.text))
    if args.json and results:
        print(json.dumps([{"tokenizer": name, **asdict(found)} for name, found in results.items()]))
    for name, explanation in () if args.json else results.items():
        say(name)
        for line in _steps(explanation):
            say(f"  {line}")
    return status_of(args, results)


def _steps(explanation: Explanation) -> Iterator[str]:
    if explanation.unknowable:
        yield explanation.unknowable
    else:
        changed = explanation.normalized != explanation.text
        yield f"normalizer: {quoted(explanation.normalized or '', 200) if changed else 'no change'}"
        yield f"pre-tokenizer: {'│'.join(word.text for word in explanation.words)}"
    for word in explanation.words:
        yield f"model: {quoted(word.text)} gives {' '.join(map(str, word.ids))}"
        if word.method in ("added", "lookup"):
            yield "  matched whole"
        yield from (
            f"  {quoted(old)} falls back to {' '.join(new)}" for old, new in word.fallbacks.items()
        )
        unit = "sweep" if word.method == "sweeps" else "rank"
        for merge in word.merges:
            yield f"  {unit} {merge.rank}: {quoted(merge.piece)}"
        for match in word.matches:
            yield f"  longest match: {match.piece or 'none'}, after {len(match.tried)} longer tries"
        yield from (f"  score {split.score:.2f}: {'│'.join(split.pieces)}" for split in word.splits)
    wrapped = " ".join([*explanation.before, "…", *explanation.after])
    effect = "adds nothing" if wrapped == "…" else f"{wrapped}, with BOS and EOS on"
    yield f"post-processor: {effect}"
    yield f"ids: {' '.join(map(str, explanation.ids))}"


def add_to(commands: Commands) -> None:
    flags = commands.add("serve", serve, "-t gpt2 -t ./wrapper.py:Tokenizer", "names")
    flags.add_argument("--port", type=int, help="default: GRADIO_SERVER_PORT, or from 7860 up")

    commands.add("list", list_catalogue, "")

    flags = commands.add("show", show, "-t gpt2 -t mistral-v3 --text 'x = 1'", "names text")
    flags.add_argument("--specials", choices=["parse", "text"], help="how to read typed specials")
    flags.add_argument("--bos-eos", action="store_true", help="add BOS and EOS")

    commands.add("explain", explain, "-t gpt2 --text ' unbelievably'", "names text")
