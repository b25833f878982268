"""The `vocab` command: searches a vocabulary, or lists the tokens that a model never learned."""

import json
import re
from argparse import Namespace
from typing import Any

from explorer import worker
from explorer.cli.command import Commands, each_spec, positive, status_of
from explorer.cli.console import say, table
from explorer.core.errors import ExplorerError
from explorer.core.wording import plural, quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.model.judge import NO_GROUP, Weights, seeds_of
from explorer.model.neighbours import id_of_token, nearest
from explorer.model.reading import judged, matrices_at
from explorer.model.tensors import Matrix
from explorer.tools import vocabulary_search
from explorer.worker import Task
from explorer.worker.description import describe

NEIGHBOURS = 10
EVIDENCE = "This is evidence from the model's weights, and not proof."
Token = dict[str, Any]


def vocab(args: Namespace) -> int:
    """Search a vocabulary, or ask a model's weights about its tokens."""
    found = each_spec(args.names, lambda spec: _search(spec, args))
    records = [{"tokenizer": name, **result} for name, result in found.items()]
    if args.json and records:
        print(json.dumps(records))
    for record in () if args.json else records:
        _show(**record)
    return status_of(args, found)


def _search(spec: Spec, args: Namespace) -> dict[str, Any]:
    task = Task.SEARCH_PATTERN if args.pattern else Task.COMMAND
    tokens = worker.run(task, vocabulary_search.listing, spec, args.text, args.pattern)
    if args.text:
        tokens.sort(key=lambda token: vocabulary_search.inexactness(token["text"], args.text))
    notes: list[str] = []
    if args.untrained or args.near is not None:
        tokens, notes = _by_weights(spec, args, {token["id"]: token for token in tokens})
    top = args.top or (None if args.near is None else NEIGHBOURS)
    return {"matches": len(tokens), "tokens": tokens[:top], "notes": notes}


def _by_weights(
    spec: Spec, args: Namespace, matches: dict[int, Token]
) -> tuple[list[Token], list[str]]:
    """The matches that are untrained, or in the order of their nearness to a token; and notes."""
    near = None if args.near is None else worker.run(Task.COMMAND, _id_meant, spec, args.near)
    weights = judged(fetch_embeddings(spec), worker.run(Task.COMMAND, seeds_of, spec))
    notes = []
    if args.untrained:
        matches = {
            id_: matches[id_] | {"state": weights.state_of(id_), "distance": _number(weights, id_)}
            for id_ in weights.least_trained("invalid", "never", "barely").tolist()
            if id_ in matches
        }
        notes.append(EVIDENCE if weights.group else NO_GROUP)
    if near is None:
        return list(matches.values()), notes
    found = nearest(weights, near, len(weights.ids))
    notes.append(f"The similarity is the cosine with token {near}, in the input embedding.")
    return [matches[id_] | {"similarity": round(s, 4)} for id_, s in found if id_ in matches], notes


def fetch_embeddings(spec: Spec) -> list[Matrix]:
    """A model's embeddings. A download is not made in a worker, as it may outlast any timeout."""
    facts = worker.run(Task.COMMAND, describe, spec).facts
    return matrices_at(facts.checkpoint, facts.size or 0, download=True)


def _number(weights: Weights, id_: int) -> float | None:
    return float(text) if (text := weights.distance_of(id_)) else None


def _id_meant(tokenizer: Tokenizer, token: str) -> int:
    """The id that --near means: a token's text, else `id:7` or a bare number."""
    try:
        return id_of_token(tokenizer, token)
    except ExplorerError:
        if not re.fullmatch(r"(id:)?[0-9]{1,12}", token):
            raise
        return id_of_token(tokenizer, int(token.removeprefix("id:")))


def _show(tokenizer: str, matches: int, tokens: list[Token], notes: list[str]) -> None:
    shown = f", of which the first {len(tokens):,}" if len(tokens) < matches else ""
    say(f"{tokenizer}: {plural(matches, 'token')}{shown}")
    if tokens:
        keys = [key for key in ("text", "piece", "kind", "state") if key in tokens[0]]
        numbers = [key for key in tokens[0] if key not in keys]
        columns = [[key, *_cells(key, tokens)] for key in keys + numbers]
        table(list(zip(*columns, strict=True)), left=len(keys))
    for note in notes:
        say(note)


def _cells(key: str, tokens: list[Token]) -> list[str]:
    values = [token[key] for token in tokens]
    if key in ("text", "piece"):
        return [quoted(value, 32) for value in values]
    return [f"{n:.4f}" if isinstance(n, float) else "" if n is None else str(n) for n in values]


def add_to(commands: Commands) -> None:
    flags = commands.add("vocab", vocab, "-t gpt2 magikarp", "names json")
    flags.add_argument("text", nargs="?", metavar="TEXT", help="part of a token, in either case")
    flags.add_argument("--pattern", metavar="P", help="a regular expression for a token's text")
    flags.add_argument("--untrained", action="store_true",
                       help="only tokens that the model never or barely learned")  # fmt: skip
    flags.add_argument("--near", metavar="TOKEN",
                       help="the nearest neighbours of a token's text, or of id:N")  # fmt: skip
    flags.add_argument("--top", type=positive, metavar="N", help="default: all, or 10 with --near")
