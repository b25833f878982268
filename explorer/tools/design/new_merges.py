"""Learns merges over a byte-level BPE's own tokens, with the trainer of `tokenizers`.

Each old token is written as one character, so to the trainer `get` `attr` is a word of two letters.
The new merges then come after all of the base's, and only join tokens that the base leaves apart.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

import tokenizers
from tokenizers import models, pre_tokenizers, trainers

from explorer.runtime import progress

# From here to the end of Unicode there is no space and no surrogate.
FIRST_LETTER = 0x10000
LETTERS = 0x110000 - FIRST_LETTER
BLOCKS_AT_ONCE = 10_000
LETTERS_AT_ONCE = 2000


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
    for at in range(0, len(blocks), BLOCKS_AT_ONCE):
        progress.report("Counting words", at / len(blocks))
        counter = tokenizers.Tokenizer(models.WordLevel())
        counter.normalizer, counter.pre_tokenizer = base.normalizer, base.pre_tokenizer
        counter.add_tokens(list(base.get_added_tokens_decoder().values()))
        counter.encode_special_tokens = base.encode_special_tokens
        trainer = trainers.WordLevelTrainer(vocab_size=1, show_progress=False)
        counter.train_from_iterator(blocks[at : at + BLOCKS_AT_ONCE], trainer)
        counts.update(json.loads(trainer.__getstate__())["WordLevelTrainer"]["words"])
    return counts


def new_merges(words: Mapping[str, int], ids: Mapping[str, int], add: int) -> list[list[str]]:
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
