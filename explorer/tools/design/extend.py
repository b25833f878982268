"""Continues a byte-level BPE's training, and reports what the new tokens save."""

import json
from pathlib import PurePath
from typing import Any, NamedTuple

import tokenizers

from explorer import worker
from explorer.core.arguments import whole_number
from explorer.core.errors import ExplorerError, explained
from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.to_tokenizer_json import with_ids_pinned
from explorer.runtime import policy, progress
from explorer.tools.design.conversion import Converted, convert, load_files, require_same_ids
from explorer.tools.design.new_merges import LETTERS, lettered_words, new_merges
from explorer.tools.design.save import EXPORT_FILE
from explorer.tools.design.train import lengths_by_merges, text_of_piece, token_uses
from explorer.tools.design.training_text import TrainingText
from explorer.worker import Task


class Base(NamedTuple):
    name: str
    # The first new token gets this id.
    size: int
    converted: Converted


class NewToken(NamedTuple):
    id: int
    # As the vocabulary writes it, and as text.
    piece: str
    text: str
    # The base's tokens that it replaces.
    old_ids: list[int]
    old_texts: list[str]
    # How many tokens it saves on the measured text.
    saves: int


class Extension(NamedTuple):
    base: str
    files: dict[str, str]
    # Sorted by the tokens that each saves, most first.
    tokens: list[NewToken]
    # The length of the measured text in tokens, with 0, 1, 2… tokens added.
    curve: list[int]
    # Whether that text was held out. A small one is not.
    held_out: bool
    # Tokens before and after, for each sample file.
    samples: dict[str, tuple[int, int]]

    @property
    def name(self) -> str:
        return f"{PurePath(self.base).name}+{len(self.tokens)}"

    def export(self) -> str:
        """`new_tokens.json`: each new token's old ids, from which to initialise its embedding."""
        return self.files[EXPORT_FILE]


def require_count(add: int) -> None:
    whole_number("The number of tokens to add", add, most=policy.current().train_vocabulary)


def base_of(tokenizer: Tokenizer) -> Base:
    facts, fix = tokenizer.facts, "Start from one such as gpt2 or cl100k_base, or train afresh."
    refusal = f"{tokenizer.name} cannot be extended: only a byte-level BPE can, and"
    if facts.model != "BPE" or not facts.size:
        raise ExplorerError(f"{refusal} it is a {facts.model or 'Python class'}. {fix}")
    if facts.bytes_as != "alphabet":
        raise ExplorerError(f"{refusal} its merges are of characters, not of bytes. {fix}")
    if facts.size > LETTERS:
        raise ExplorerError(f"{refusal} only with ids below {LETTERS:,}. {fix}")
    saved = convert(tokenizer)
    model = saved.description["model"]
    if model.get("end_of_word_suffix") or model.get("continuing_subword_prefix"):
        raise ExplorerError(f"{refusal} it adds marks of its own to the bytes of a word. {fix}")
    pinned = saved._replace(description=with_ids_pinned(saved.description))
    require_same_ids(tokenizer, load_files("its tokenizer.json", pinned.files()))
    return Base(tokenizer.name, facts.size, saved)


def in_worker(base: Base, corpus: TrainingText, add: int) -> Extension:
    return worker.run(Task.TRAIN, extend, base, corpus, int(add))


def extend(base: Base, corpus: TrainingText, add: int) -> Extension:
    description = with_ids_pinned(base.converted.description)
    model = description["model"]
    old = _library(description, base.converted.config)
    with explained(f"{base.name} could not encode the text", "Check the tokenizer to see why."):
        words = lettered_words(old, corpus.seen)
    merges = new_merges(words, model["vocab"], add)
    if not merges:
        raise ExplorerError(
            f"There is nothing to add: no pair of {base.name}'s tokens occurs twice within a word "
            "of this text. Give more text."
        )
    ids = model["vocab"] | {a + b: base.size + n for n, (a, b) in enumerate(merges)}
    description["model"] = {**model, "vocab": ids, "merges": [*model["merges"], *merges]}
    new = _library(description, base.converted.config)

    progress.report("Measuring the result")
    uses = token_uses(new, corpus.measured)
    halves = {ids[a + b]: (ids[a], ids[b]) for a, b in merges}
    pieces = {id_: piece for piece, id_ in ids.items()}
    tokens: dict[int, NewToken] = {}
    for (id_, pair), merge in zip(halves.items(), merges, strict=True):
        old_ids = [n for half in pair for n in (tokens[half].old_ids if half in tokens else [half])]
        piece = "".join(merge)
        saves = uses[id_] * (len(old_ids) - 1)
        texts = [text_of_piece(pieces[old_id]) for old_id in old_ids]
        tokens[id_] = NewToken(id_, piece, text_of_piece(piece), old_ids, texts, saves)
    samples = {}
    for file in files.samples():
        texts = list(Reader().texts([file], progress.report))
        samples[file.name] = token_uses(old, texts).total(), token_uses(new, texts).total()
    export = {"version": 1, "base": base.name, "tokens": [t._asdict() for t in tokens.values()]}
    saved = base.converted._replace(description=description).files()
    return Extension(
        base.name,
        {**saved, EXPORT_FILE: json.dumps(export, ensure_ascii=False)},
        sorted(tokens.values(), key=lambda token: -token.saves),
        lengths_by_merges(uses, halves),
        bool(corpus.held_out),
        samples,
    )


def _library(description: dict[str, Any], config: dict[str, Any]) -> tokenizers.Tokenizer:
    library = tokenizers.Tokenizer.from_str(json.dumps(description))
    library.encode_special_tokens = bool(config.get("split_special_tokens"))
    return library
