"""The `explain` command: the steps from a text to its tokens."""

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict

from explorer.analysis.explain import Explanation
from explorer.analysis.explain import explain as explain_text
from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import read_text, say
from explorer.invisible import quoted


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
    commands.add("explain", explain, "-t gpt2 --text ' unbelievably'", "names text")
