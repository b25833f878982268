"""Trains a byte-level BPE with `tokenizers`, and measures it on text that it did not see."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from explorer import policy, progress
from explorer.engines import byte_alphabet
from explorer.errors import ExplorerError, explained
from explorer.loading import catalogue
from explorer.tokens import readable

SPECIALS = ("<|endoftext|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|pad|>")
# tiktoken's own gpt2 and cl100k patterns use syntax that this library reads differently.
PATTERNS = {
    "cl100k": catalogue.patterns()["llama3"],
    "o200k": catalogue.patterns()["o200k"],
    "gpt2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
}
# Texts are cut into blocks, at the start of a line if possible, and each tenth is held out.
BLOCK = re.compile(r".{1,600}(?:\Z|\n(?=\S))|.{1,600}\n|.{1,600}", re.S)
HELD_OUT_BLOCKS = 400
CURVE_POINTS = 10


class Trained(NamedTuple):
    json: str
    size: int
    # In the order learned.
    merges: list[tuple[str, str]]
    # Bytes per token on the held-out text, by vocabulary size.
    curve: dict[int, float]


def blocks_of(texts: Iterable[str]) -> list[str]:
    blocks: list[str] = []
    size, limit = 0, policy.current().train_bytes
    for text in texts:
        size += len(text.encode())
        policy.require_size("The training text", size, limit, "Train on a sample of it.")
        blocks += BLOCK.findall(text)
    if len(blocks) < 2:
        raise ExplorerError("There is too little text to train on. Give at least a few kilobytes.")
    return blocks


def train(blocks: list[str], size: int, pattern: str, specials: Sequence[str]) -> Trained:
    specials = list(dict.fromkeys(specials))
    floor, ceiling = 256 + len(specials), policy.current().train_vocabulary
    if not floor < size <= ceiling:
        raise ExplorerError(
            f"The size must be from {floor + 1} to {ceiling:,}: the 256 bytes and the special "
            "tokens come first. Choose one in that range."
        )
    for name in specials:
        if len(name) < 2 or not name.isascii():
            raise ExplorerError(
                f"{name!r} cannot be a special token. Use two or more ASCII characters."
            )
    tokenizer = tokenizers.Tokenizer(models.BPE())
    with explained(
        "The split pattern is not a regular expression", "Correct it, or choose a named one."
    ):
        split = pre_tokenizers.Split(tokenizers.Regex(PATTERNS.get(pattern, pattern)), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=specials,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    progress.report("Counting pairs and learning merges")
    # Specials in the text are matched whole later, so no merge should be spent on them.
    typed = re.compile("|".join(map(re.escape, specials)) or "(?!)")
    seen = (part for n, block in enumerate(blocks) if n % 10 != 1 for part in typed.split(block))
    tokenizer.train_from_iterator(seen, trainer)

    saved, held_out = tokenizer.to_str(), blocks[1::10]
    merges = json.loads(saved)["model"]["merges"]
    curve = _curve(saved, floor, held_out[:: len(held_out) // HELD_OUT_BLOCKS + 1])
    pairs = [
        (readable(byte_alphabet.spelling(a)), readable(byte_alphabet.spelling(b)))
        for a, b in merges
    ]
    return Trained(saved, tokenizer.get_vocab_size(), pairs, curve)


def _curve(saved: str, floor: int, held_out: list[str]) -> dict[int, float]:
    """A smaller vocabulary is the same tokenizer with only its first merges."""
    description, curve = json.loads(saved), {}
    ids, merges = description["model"]["vocab"], description["model"]["merges"]
    total = sum(len(block.encode()) for block in held_out)
    for size in np.unique(np.geomspace(floor, len(ids), CURVE_POINTS).round()).astype(int).tolist():
        progress.report(f"Measuring a vocabulary of {size:,} on held-out text")
        description["model"]["merges"] = [[a, b] for a, b in merges if ids[a + b] < size]
        smaller = tokenizers.Tokenizer.from_str(json.dumps(description))
        curve[size] = total / sum(map(len, smaller.encode_batch_fast(held_out)))
    return curve
