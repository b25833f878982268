"""Replays the training on a small text, one of the trainer's merges at a time."""

import json
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from tokenizers import models

from explorer.tools.design.train import Trained, text_of_piece


class Step(NamedTuple):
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


def step(trained: Trained, number: int) -> Step:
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
    return Step(
        number,
        [list(map(text_of_piece, word)) for word in words],
        text_of_piece("".join(merges[number - 1])) if number else None,
        [
            ((text_of_piece(left), text_of_piece(right)), counts[left, right])
            for left, right in ranked
        ],
        trained.merges[number] if winner else None,
    )
