"""Continues a byte-level BPE's training, and reports what the new tokens save.

Each old token is written as one character, so to the trainer `get` `attr` is a word of two letters.
The new merges then come after all of the base's, and only join tokens that the base leaves apart.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import tokenizers
from tokenizers import models, pre_tokenizers, trainers

from explorer import worker
from explorer.core.errors import ExplorerError, explained, whole_number
from explorer.corpus import files
from explorer.corpus.reader import Reader
from explorer.drawing import markup
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.to_tokenizer_json import with_ids_pinned
from explorer.runtime import policy, progress
from explorer.runtime.collector import no_collections
from explorer.tools.design.conversion import Converted, convert, load_files, require_same_ids
from explorer.tools.design.save import EXPORT_FILE
from explorer.tools.design.train import lengths_by_merges, text_of_piece, token_uses
from explorer.tools.design.training_text import TrainingText
from explorer.worker import Task

# From here to the end of Unicode there is no space and no surrogate.
FIRST_LETTER = 0x10000
LETTERS = 0x110000 - FIRST_LETTER
BLOCKS_COUNTED_AT_ONCE = 10_000
LETTERS_AT_ONCE = 2000


class Base(NamedTuple):
    """The tokenizer that is to be extended."""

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
    """An extended tokenizer's files, and what its new tokens save."""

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

    def __repr__(self) -> str:
        return f"<Extension: {self.name}, from {self.curve[0]:,} tokens to {self.curve[-1]:,}>"

    def _repr_html_(self) -> str:
        best = [
            (markup.pieces([new.text]), str(new.id), markup.pieces(new.old_texts), f"{new.saves:,}")
            for new in self.tokens[:20]
        ]
        return markup.report(
            f"With {self.name}, the {'held-out' if self.held_out else 'training'} text goes from "
            f"{self.curve[0]:,} tokens to {self.curve[-1]:,}. These save the most:",
            [("new token", "id", "replaces", "saves"), *best],
        )


def require_count(add: int) -> None:
    whole_number("The number of tokens to add", add, most=policy.current().train_vocabulary)


@no_collections()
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
    merges = _new_merges(words, model["vocab"], add)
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


def lettered_words(base: tokenizers.Tokenizer, blocks: list[str]) -> Counter[str]:
    """Counts of the words that the base splits, each written with one letter for each token."""
    model, lettered = base.model, Counter[str]()
    added = {token.content.strip() for token in base.get_added_tokens_decoder().values()}
    unknown = base.token_to_id(model.unk_token) if model.unk_token else None
    counts = _word_counts(base, blocks)
    progress.report("Splitting the words with the base tokenizer")
    for word, count in counts.items():
        ids = [] if word.strip() in added else [token.id for token in model.tokenize(word)]
        if len(ids) > 1 and unknown not in ids:
            lettered["".join(chr(FIRST_LETTER + id_) for id_ in ids)] += count
    return lettered


def _word_counts(base: tokenizers.Tokenizer, blocks: list[str]) -> Counter[str]:
    """How often each word occurs. A trainer counts them in half the time that encoding takes."""
    counts: Counter[str] = Counter()
    for at in range(0, len(blocks), BLOCKS_COUNTED_AT_ONCE):
        progress.report("Counting words", at / len(blocks))
        counter = tokenizers.Tokenizer(models.WordLevel())
        counter.normalizer, counter.pre_tokenizer = base.normalizer, base.pre_tokenizer
        counter.add_tokens(list(base.get_added_tokens_decoder().values()))
        counter.encode_special_tokens = base.encode_special_tokens
        trainer = trainers.WordLevelTrainer(vocab_size=1, show_progress=False)
        counter.train_from_iterator(blocks[at : at + BLOCKS_COUNTED_AT_ONCE], trainer)
        counts.update(json.loads(trainer.__getstate__())["WordLevelTrainer"]["words"])
    return counts


def _new_merges(words: Mapping[str, int], ids: Mapping[str, int], add: int) -> list[list[str]]:
    """Up to `add` merges, as pairs of pieces. Each makes a piece that `ids` does not have."""
    progress.report("Counting pairs and learning merges")
    old = {chr(FIRST_LETTER + id_): piece for piece, id_ in ids.items()}
    alphabet = len(set().union(*words))
    wanted = add + 64
    while True:
        learned = _learn(words, alphabet + wanted)
        pieces, merges = dict(old), []
        for left, right in learned:
            # A merge may spell a token that the base has, but reaches only as a whole word.
            if left in pieces and right in pieces and pieces[left] + pieces[right] not in ids:
                pieces[left + right] = pieces[left] + pieces[right]
                merges.append([pieces[left], pieces[right]])
        if len(merges) >= add or len(learned) < wanted:
            return merges[:add]
        wanted *= 2


def _learn(words: Mapping[str, int], size: int) -> list[list[str]]:
    learner = tokenizers.Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=2, show_progress=False)
    learner.train_from_iterator(_repeated(words), trainer)
    merges: list[list[str]] = json.loads(learner.to_str())["model"]["merges"]
    return merges


def _repeated(words: Mapping[str, int]) -> Iterator[str]:
    """Each word, repeated by its count: the trainer takes text, and is fastest on short texts."""
    text = ""
    for word, count in words.items():
        most = LETTERS_AT_ONCE // len(word) + 1
        for left in range(count, 0, -most):
            text += f"{word} " * min(left, most)
            if len(text) > LETTERS_AT_ONCE:
                yield text
                text = ""
    yield text
