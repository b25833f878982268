"""The `diff` command: where two tokenizers cut a text differently, or two texts' ids diverge."""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from explorer import worker
from explorer.cli.command import Commands, each, status_of
from explorer.cli.console import complain, read_text, say, table
from explorer.core.errors import ExplorerError
from explorer.core.sequences import common_prefix_length, first_difference
from explorer.core.tokens import Tokenization, text_at
from explorer.core.wording import on_one_line, plural, quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import local_spec
from explorer.prompts.prompt import Settings
from explorer.tools.diff import CutDifferences, find_divergence, regions, renumbered
from explorer.tools.document import Document, prompt_of
from explorer.worker import Task

KINDS = ("text", "chat", "ids")
WIDEST_CELL = 60
# Characters shown before the place where two decoded texts differ.
LEAD = 12


def diff(args: Namespace) -> int:
    """List where two tokenizers cut a text differently, or where two texts' ids diverge."""
    if len(args.names) == 1 and args.second is not None and args.text is None:
        return _two_texts(args)
    if len(args.names) != 2 or args.second is not None:
        raise ExplorerError(
            "diff compares two tokenizers, or two texts. Give -t twice, or -t once and two files."
        )
    if args.kinds or args.bos_eos:
        raise ExplorerError("--as and --bos-eos are for two texts. Give -t once and two files.")
    return _two_tokenizers(args)


def _encoded_and_decoded(
    tokenizer: Tokenizer, text: str
) -> tuple[Tokenization, str | None, Sequence[str]]:
    """The tokens, their decoded text if there is one, and the tokenizer's notes."""
    tokens, decoded = tokenizer.tokenize(text), None
    with suppress(ExplorerError):
        decoded = tokenizer.decode(tokens.ids.tolist())
    return tokens, decoded, tokenizer.facts.notes


def _two_tokenizers(args: Namespace) -> int:
    results = each(args.names, _encoded_and_decoded, read_text(args.file, args.text))
    if status := status_of(args, results):
        return status
    (a, a_decoded, a_notes), (b, b_decoded, b_notes) = (results[name] for name in args.names)
    found = regions(a, b)
    notes = [
        *(f"{name}: {warning}" for name in args.names for warning in results[name][0].warnings),
        *_other_ids(a, b, args.names, bool(found)),
        *_other_text(a_decoded, b_decoded, args.names),
    ]
    for note in dict.fromkeys([*a_notes, *b_notes]):
        complain(note)
    if args.json:
        print(json.dumps(list(map(asdict, found))))
        for note in notes:
            complain(note)
        return 0
    agreement = CutDifferences([a, b]).agreement
    where = " in the cuts" if notes and not found else ""
    say(f"{agreement:.0%} of boundaries agree; {plural(len(found), 'difference')}{where}")
    for note in notes:
        say(note)
    if found:
        rows = [(f"{r.start}-{r.end}", _cell(r.a), _cell(r.b)) for r in found]
        table([("bytes", *args.names), *rows], left=3)
    else:
        say("That is for this text alone. `compare` looks for one on which they differ.")
    return 0


def _other_ids(a: Tokenization, b: Tokenization, names: list[str], cuts: bool) -> Iterator[str]:
    in_a, in_b = renumbered(a, b)
    if len(in_a):
        text = quoted(text_at(a, in_a[0]))
        yield (
            f"The cuts agree but the ids differ for {plural(len(in_a), 'token')}: {text} is "
            f"{a.ids[in_a[0]]} in {names[0]}, and {b.ids[in_b[0]]} in {names[1]}."
        )
    elif not cuts and (at := first_difference(a.ids, b.ids)) is not None:
        yield f"The cuts agree but the ids differ, after {plural(at, 'token')}."


def _other_text(a: str | None, b: str | None, names: list[str]) -> Iterator[str]:
    if a is not None and b is not None and a != b:
        start = max(common_prefix_length(a, b) - LEAD, 0)
        a, b = quoted(a[start:]), quoted(b[start:])
        yield f"The decoded text differs: {a} in {names[0]}, and {b} in {names[1]}."


def _cell(texts: list[str]) -> str:
    cell = on_one_line("│".join(texts)[: WIDEST_CELL + 1]).replace(" ", "·")
    return cell if len(cell) <= WIDEST_CELL else cell[: WIDEST_CELL - 1] + "…"


def _two_texts(args: Namespace) -> int:
    files = [args.file, args.second]
    if files == ["-", "-"]:
        raise ExplorerError("Only one of the two texts can be standard input. Give a file.")
    kinds = (args.kinds or "text").split(",")
    if len(kinds) > 2 or not set(kinds) <= set(KINDS):
        raise ExplorerError(f"--as is {args.kinds}. Give text, chat or ids, or two, as chat,ids.")
    if args.bos_eos and "text" not in kinds:
        raise ExplorerError("--bos-eos is for a text, and neither side is one. Leave it out.")
    spec, sides = local_spec(args.names[0]), []
    for file, kind in zip(files, [kinds[0], kinds[-1]], strict=True):
        settings: dict[str, Any] = {"mode": kind, "bos_eos": args.bos_eos and kind == "text"}
        document = Document(read_text(file).encode(), Settings(**settings))
        try:
            prompt = worker.run(Task.COMMAND, prompt_of, spec, document, size=len(document.source))
        except ExplorerError as error:
            raise ExplorerError(f"{file}: {error}") from None
        for warning in (*prompt.warnings, *prompt.unchecked):
            complain(f"{file}: {warning}")
        sides.append(prompt.tokens)
    found = find_divergence(*sides)
    if args.json:
        record = {key: value for key, value in asdict(found).items() if key != "around"}
        print(json.dumps({**record, "tokens": [len(tokens) for tokens in sides]}))
        return 0
    say(found.summary)
    if found.cause:
        say(found.cause)
    if found.a:
        rows = [
            (file, f"{len(tokens):,}", *map(_cell, around))
            for file, tokens, around in zip(files, sides, found.around, strict=True)
        ]
        table([("file", "tokens", "shared", "then"), *rows], left=4)
    return 0


def add_to(commands: Commands) -> None:
    example = "-t gpt2 -t gpt2-digits --text 'x=1234567', or diff -t gpt2 train.txt serve.txt"
    flags = commands.add("diff", diff, example, "names text")
    flags.add_argument("second", nargs="?", metavar="FILE", help="a second text, with one -t")
    about = "how to read two files: text (the default), chat or ids; or one for each, as chat,ids"
    flags.add_argument("--as", dest="kinds", metavar="KIND", help=about)
    flags.add_argument("--bos-eos", action="store_true", help="add BOS and EOS to two texts")
