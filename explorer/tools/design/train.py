"""Trains a byte-level BPE with `tokenizers`, measures it on unseen text, and replays merges."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from explorer import worker
from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import readable
from explorer.drawing import markup
from explorer.engines import byte_alphabet
from explorer.loading import catalogue
from explorer.loading.recipes import split_rules
from explorer.runtime import policy, progress
from explorer.tools.design.training_text import TrainingText, batches, in_parts, size_of
from explorer.worker import Task

SPECIALS = ("<|endoftext|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|pad|>")
# tiktoken's own gpt2 and cl100k patterns use syntax that this library reads differently.
PATTERNS = {
    "cl100k": catalogue.patterns()["llama3"],
    "o200k": catalogue.patterns()["o200k"],
    "gpt2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
}
# The separator in several special tokens that were given as one text: `<s>,</s>` or `[CLS] [SEP]`.
BETWEEN = re.compile(r"(?<=[>\]])[\s,;]+(?=[<\[]|\Z)")
CURVE_POINTS = 10
# How a command or the page writes the rule None, which leaves the splitting to the pattern.
NO_RULE = "none"


class TrainingOptions(NamedTuple):
    size: int
    pattern: str
    specials: list[str]
    # Choices of `split_rules`, such as {"digits": "single"}.
    rules: dict[str, str]


class Trained(NamedTuple):
    json: str
    size: int
    specials: list[str]
    # In the order learned.
    merges: list[tuple[str, str]]
    # Bytes per token on the held-out text, by vocabulary size.
    curve: dict[int, float]
    # For a text too small to hold any out: all its words, in the byte alphabet. Else none.
    words: list[str]

    def __repr__(self) -> str:
        return f"<Trained: {self.size:,} tokens, {len(self.merges):,} of them from merges>"

    def _repr_html_(self) -> str:
        measured = "the training text" if self.words else "held-out text"
        first = (left + right for left, right in self.merges[:20])
        rows = [
            ("Special tokens", markup.pieces(self.specials)),
            ("First merges", markup.pieces(first)),
            ("Vocabulary", f"Bytes per token, on {measured}"),
            *((f"{size:,}", f"{ratio:.2f}") for size, ratio in self.curve.items()),
        ]
        return markup.report(f"{self.size:,} tokens, {len(self.merges):,} from merges.", rows)


def settings(
    size: int,
    pattern: str = "cl100k",
    specials: str | Iterable[str] | None = None,
    digits: str | None = None,
    indentation: str | None = None,
) -> TrainingOptions:
    """The validated options for `train`. Call this before reading the text."""
    names = _special_names(SPECIALS if specials is None else specials)
    floor, ceiling = 256 + len(names), policy.current().train_vocabulary
    if not isinstance(size, int | np.integer) or not floor < size <= ceiling:
        raise ExplorerError(
            f"The size must be from {floor + 1} to {ceiling:,}: the 256 bytes and the special "
            "tokens come first. Choose a whole number in that range."
        )
    chosen = {"digits": digits, "indentation": indentation}
    rules = {key: str(c).lower() for key, c in chosen.items() if str(c).lower() != NO_RULE}
    for key in rules:
        split_rules.rule_for(key, chosen[key])
    # As a regular expression, a mistyped name would match nothing and so split nothing.
    name = pattern.strip().lower().removesuffix("_base") if isinstance(pattern, str) else ""
    if name not in PATTERNS and re.fullmatch(r"[\w-]*", name):
        raise ExplorerError(
            f"There is no split pattern named {pattern!r}. "
            f"Use {', '.join(PATTERNS)} or a regular expression."
        )
    return TrainingOptions(int(size), PATTERNS.get(name, pattern), names, rules)


def _special_names(given: str | Iterable[str]) -> list[str]:
    names: list[str] = []
    for item in [given] if isinstance(given, str) else given:
        if not isinstance(item, str) or len(item) < 2 or not item.isascii():
            raise ExplorerError(
                f"{item!r} cannot be a special token. Use two or more ASCII characters."
            )
        names += filter(None, BETWEEN.split(item))
    return list(dict.fromkeys(names))


def in_worker(corpus: TrainingText, chosen: TrainingOptions) -> Trained:
    return worker.run(Task.TRAIN, train, corpus, chosen)


def train(corpus: TrainingText, chosen: TrainingOptions) -> Trained:
    progress.report("Counting pairs and learning merges")
    tokenizer, _ = learn(corpus.seen, chosen)
    words: list[str] = []
    for text in [] if corpus.held_out else corpus.seen:
        for number, part in enumerate(_matching(chosen.specials).split(text)):
            cut = tokenizer.pre_tokenizer.pre_tokenize_str(part)
            words += [part] if number % 2 else [word for word, _ in cut]
    progress.report("Measuring the result")
    saved = tokenizer.to_str()
    model = json.loads(saved)["model"]
    curve = _curve(tokenizer, model, corpus.measured)
    merges = [(text_of_piece(a), text_of_piece(b)) for a, b in model["merges"]]
    return Trained(saved, tokenizer.get_vocab_size(), chosen.specials, merges, curve, words)


def learn(
    texts: list[str], chosen: TrainingOptions
) -> tuple[tokenizers.Tokenizer, trainers.BpeTrainer]:
    """The trained tokenizer, and its trainer, which holds the counts of the words."""
    tokenizer = _untrained(chosen)
    trainer = trainers.BpeTrainer(
        vocab_size=chosen.size,
        min_frequency=2,
        special_tokens=chosen.specials,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    # Specials in the text are matched whole later, so no merge should be spent on them.
    typed = _matching(chosen.specials)
    between = (part for text in texts for part in typed.split(text)[::2])
    with explained("The text could not be split", "Choose a simpler pattern."):
        tokenizer.train_from_iterator(in_parts(between), trainer)
    return tokenizer, trainer


def _matching(specials: list[str]) -> re.Pattern[str]:
    names = "|".join(map(re.escape, sorted(specials, key=len, reverse=True)))
    return re.compile(f"({names or '(?!)'})")


def text_of_piece(piece: str) -> str:
    return readable(byte_alphabet.spelling(piece))


def _untrained(chosen: TrainingOptions) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer(models.BPE())
    with explained(
        "The split pattern is not a regular expression", "Correct it, or choose a named one."
    ):
        split = pre_tokenizers.Split(tokenizers.Regex(chosen.pattern), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    description = json.loads(tokenizer.to_str())
    for key, choice in chosen.rules.items():
        description = split_rules.in_pipeline(description, key, choice)
    return tokenizers.Tokenizer.from_str(json.dumps(description))


def _curve(tokenizer: tokenizers.Tokenizer, model: Any, texts: list[str]) -> dict[int, float]:
    """Bytes per token by vocabulary size. A smaller vocabulary has only the first merges."""
    ids, halves, total = model["vocab"], halves_of(model), size_of(texts)
    lengths = lengths_by_merges(token_uses(tokenizer, texts), halves)
    floor = len(ids) - len(halves)
    sizes = np.unique(np.geomspace(floor, len(ids), CURVE_POINTS).round()).astype(int).tolist()
    return {size: total / lengths[size - floor] for size in sizes}


def halves_of(model: Any) -> dict[int, tuple[int, int]]:
    """For each learned token of a tokenizer.json's model, the two ids that it was merged from."""
    ids = model["vocab"]
    return {ids[a + b]: (ids[a], ids[b]) for a, b in model["merges"]}


def token_uses(library: tokenizers.Tokenizer, texts: list[str]) -> Counter[int]:
    """How often each id occurs in the texts."""
    uses: Counter[int] = Counter()
    for batch in batches(in_parts(texts)):
        for encoding in library.encode_batch_fast(batch, add_special_tokens=False):
            uses.update(encoding.ids)
    return uses


def undo(uses: Counter[int], id_: int, halves: Mapping[int, tuple[int, int]]) -> int:
    """Undoes the last merge, whose uses go to its two halves. Returns the tokens that this adds."""
    for half in halves[id_]:
        uses[half] += uses[id_]
    return uses[id_]


def lengths_by_merges(uses: Counter[int], halves: Mapping[int, tuple[int, int]]) -> list[int]:
    """The text's length with 0, 1, 2… merges."""
    left = uses.copy()
    added = (undo(left, id_, halves) for id_ in sorted(halves, reverse=True))
    return list(accumulate(added, initial=uses.total()))[::-1]


class MergeStep(NamedTuple):
    """The state of a small training text between two merges."""

    # How many merges have been made.
    number: int
    # The text's words, each as the tokens that it is now split into.
    words: list[list[str]]
    # The token that the last merge made.
    newest: str | None
    # How often each pair of neighbours occurs within a word, the commonest first.
    pairs: list[tuple[tuple[str, str], int]]
    # The pair that is merged next, if training continues. It is first in `pairs`.
    winner: tuple[str, str] | None


def merge_step(trained: Trained, number: int) -> MergeStep:
    number = min(max(number, 0), len(trained.merges))
    saved = json.loads(trained.json)["model"]
    merges = [(left, right) for left, right in saved["merges"]]
    model = models.BPE(saved["vocab"], merges[:number])
    words = [
        [word] if word in trained.specials else [token.value for token in model.tokenize(word)]
        for word in trained.words
    ]
    counts = Counter(pair for word in words for pair in pairwise(word))
    winner = merges[number] if number < len(merges) else None
    ranked = sorted(counts, key=lambda pair: (-counts[pair], pair != winner))
    return MergeStep(
        number,
        [list(map(text_of_piece, word)) for word in words],
        text_of_piece("".join(merges[number - 1])) if number else None,
        [
            ((text_of_piece(left), text_of_piece(right)), counts[left, right])
            for left, right in ranked
        ],
        trained.merges[number] if winner else None,
    )
