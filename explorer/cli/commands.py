"""The commands that work on one text. Each docstring is the command's help."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, TypeVar

from explorer import api, policy, worker
from explorer.analysis import doctor
from explorer.analysis.diff import Comparison, regions
from explorer.analysis.explain import Explanation
from explorer.analysis.explain import explain as explain_text
from explorer.analysis.findings import plural
from explorer.analysis.ids import decode_rows
from explorer.backends.tokenizer import Tokenizer
from explorer.cli.console import complain, in_colour, read_text, say, table
from explorer.drawing import terminal
from explorer.drawing.invisible import quoted, spelled_out
from explorer.errors import ExplorerError
from explorer.loading import catalogue
from explorer.loading.spec import local
from explorer.tokens import Kind

Result = TypeVar("Result")


def _each(
    names: list[str], function: Callable[..., Result], text: str | None, *args: Any
) -> dict[str, Result]:
    """The result for each tokenizer that works. One that fails is reported, and the rest go on."""
    results, deadline = {}, 3 * policy.current().deadline(len(text or ""))
    for name in dict.fromkeys(names):
        try:
            results[name] = worker.run(function, local(name), text, *args, deadline=deadline)
        except ExplorerError as error:
            complain(str(error))
    return results


def _status(args: Namespace, results: dict[str, Any]) -> int:
    return 0 if set(results) == set(args.names) else 2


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
    results = _each(args.names, Tokenizer.tokenize, text, args.specials, args.bos_eos)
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
    return _status(args, results)


def decode(args: Namespace) -> int:
    """Turn ids into text."""
    text = read_text("-") if args.ids in ([], ["-"]) else " ".join(args.ids)
    results = _each(args.names, decode_rows, text, args.skip_special)
    for name, (rows, absent) in results.items():
        if len(args.names) > 1:
            say(f"{name}:")
        # A pipe gets the exact text. A terminal gets it with its control characters named.
        print(*(map(spelled_out, rows) if sys.stdout.isatty() else rows), sep="\n")
        if absent:
            complain(f"{name} has no token with id {absent[0]}. Check that the ids came from it.")
    return 2 if any(absent for _, absent in results.values()) else _status(args, results)


def check(args: Namespace) -> int:
    """Find what is wrong with a tokenizer, and with a text if one is given."""
    # Standard input is read only for `-`: in CI it may be open and never end.
    text = None if args.file is None and args.text is None else read_text(args.file, args.text)
    reports = _each(args.names, doctor.check, text, args.bos_eos)
    if args.json and reports:
        records = [{"tokenizer": name, **report.as_dict()} for name, report in reports.items()]
        print(json.dumps(records, indent=1))
    for name, report in () if args.json else reports.items():
        say(f"{name}: {plural(len(report), 'finding')}")
        for finding in report:
            say(f"  {finding.severity} {finding.code}: {finding.message}")
            say(f"    Fix: {finding.fix}")
            say(f"    Example: {quoted(finding.example, 80)}")
        say(f"  passed: {', '.join(report.passed) or 'none'}")
        for code, reason in report.skipped.items():
            say(f"  not run, {code}: {reason}")
    failed = any(finding.severity == "error" for report in reports.values() for finding in report)
    return _status(args, reports) or int(failed)


def diff(args: Namespace) -> int:
    """List where two tokenizers cut a text differently."""
    if len(args.names) != 2:
        raise ExplorerError("diff compares two tokenizers. Give -t twice.")
    results = _each(args.names, Tokenizer.tokenize, read_text(args.file, args.text))
    if status := _status(args, results):
        return status
    a, b = (results[name] for name in args.names)
    found = regions(a, b)
    if args.json:
        print(json.dumps(list(map(asdict, found))))
        return 0
    agreement = Comparison([a, b]).agreement
    say(f"{agreement:.0%} of boundaries agree; {plural(len(found), 'difference')}")
    rows = [(f"{r.start}-{r.end}", "│".join(r.a), "│".join(r.b)) for r in found]
    if rows:
        table([("bytes", *args.names), *rows], left=3)
    return 0


def explain(args: Namespace) -> int:
    """Show the steps from a text to its tokens."""
    results = _each(args.names, explain_text, read_text(args.file, args.text))
    if args.json and results:
        print(json.dumps([{"tokenizer": name, **asdict(found)} for name, found in results.items()]))
    for name, explanation in () if args.json else results.items():
        say(name)
        for line in _steps(explanation):
            say(f"  {line}")
    return _status(args, results)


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
