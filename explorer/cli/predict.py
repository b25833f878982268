"""The command `predict`: a model's odds for the next token, and a text's bits per byte."""

import json
from argparse import Namespace
from typing import Any

from explorer import worker
from explorer.cli.command import Commands, each_spec, positive, status_of
from explorer.cli.console import read_text, say, table
from explorer.core.tokens import readable
from explorer.core.wording import plural, quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.tools.odds import Choice, Odds, odds_of, percent
from explorer.worker import Task


def predict(args: Namespace) -> int:
    """Ask a model for the likeliest next tokens, and for the text's bits per byte.

    It needs PyTorch. A Hub model is downloaded, and runs on this machine's processor.
    """
    text = read_text(args.file, args.text)

    def ask(spec: Spec) -> Odds:
        reading = text, args.specials, args.bos_eos
        tokens = worker.run(Task.COMMAND, Tokenizer.tokenize, spec, *reading, size=len(text))
        return odds_of(spec, tokens, args.top, download=True)

    results = each_spec(args.names, ask)
    if args.json and results:
        print(json.dumps([{"tokenizer": name, **_record(odds)} for name, odds in results.items()]))
    for name, odds in () if args.json else results.items():
        _print(name, odds)
    return status_of(args, results)


def _print(name: str, odds: Odds) -> None:
    (bits, size), scored = odds.totals(), plural(len(odds.scores.bits), "token")
    if size:
        sums = f"{bits:,.1f} bits for {plural(size, 'byte')}, in the {scored} after the first"
        say(f"{name}: {bits / size:.3f} bits per byte ({sums})")
    else:
        say(f"{name}: no bits per byte, since only text after the first token is scored")
    if odds.notes:
        say(" ".join(odds.notes))
    _table("next token", odds.next)
    if odds.healing and odds.healing_changes_ending:
        _table(f"healed, in place of {quoted(readable(odds.healing.tail))}", odds.healed_next)
    say()


def _table(title: str, choices: list[Choice]) -> None:
    rows = [(quoted(c.text), str(c.id), percent(c.probability)) for c in choices]
    say()
    table([(title, "id", "probability"), *rows], left=1)


def _record(odds: Odds) -> dict[str, Any]:
    def listing(choices: list[Choice]) -> list[dict[str, Any]]:
        return [{"id": c.id, "piece": c.piece, "probability": c.probability} for c in choices]

    bits, size = odds.totals()
    return {
        "bits_per_byte": odds.bits_per_byte(),
        "bits": bits,
        "bytes": size,
        "scored": [odds.read.start + 1, odds.read.stop],
        "next": listing(odds.next),
        "tail": readable(odds.healing.tail) if odds.healing else "",
        "healed": listing(odds.healed_next),
        "notes": odds.notes,
    }


def add_to(commands: Commands) -> None:
    flags = commands.add("predict", predict, "-t gpt2 --text 'import numpy as'", "names text")
    flags.add_argument("--top", type=positive, default=10, help="tokens to list (default: 10)")
    flags.add_argument("--specials", choices=["parse", "text"], help="how to read typed specials")
    flags.add_argument("--bos-eos", action="store_true", help="add BOS and EOS")
