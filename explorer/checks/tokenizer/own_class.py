"""Checks of a tokenizer that is written by hand, for the bugs that no library has."""

import random
from collections.abc import Iterator

from explorer.checks import probe_texts
from explorer.checks.registry import REGISTRY, Fault, skipping_refusal
from explorer.core.findings import ExploreSettings, NotApplicable, NotChecked
from explorer.core.tokens import readable
from explorer.core.wording import quoted
from explorer.engines.steps import merge_by_rank
from explorer.engines.tokenizer import Tokenizer

CHECKS = REGISTRY["class"]
WORDS_TRIED = 500


def _require_class(tokenizer: Tokenizer) -> None:
    if not tokenizer.facts.is_users_class:
        raise NotApplicable("This applies to a Python class.")


@CHECKS.add(
    "warning",
    "In each step, merge the pair that was learned first, wherever in the word it is.",
    passes="In each word that was tried, the merges are applied in the order of learning.",
)
def merge_order(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A BPE does not apply its merges in the order in which they were learned."""
    if not tokenizer.engine.merge_order:
        _require_class(tokenizer)
        raise NotChecked("It shows no merges or ranks.")
    if word := misordered_word(tokenizer):
        got, due = ("│".join(map(readable, cut)) for cut in cuts_of(tokenizer, word))
        yield Fault(
            f"{quoted(word)} is cut {got}, but its merges, in the order of learning, give {due}. "
            "The usual cause is merging from left to right. Decoding still works, but training "
            "counted other pairs, and any library would give other ids.",
            example=word,
            stage="merges",
        )


def cuts_of(tokenizer: Tokenizer, word: str) -> tuple[list[bytes], list[bytes]]:
    """A word's tokens as the tokenizer gives them, and as its merges do when applied in order."""
    vocabulary, order = tokenizer.required_vocabulary, tokenizer.engine.merge_order or {}

    def join(left: bytes, right: bytes) -> tuple[int, bytes] | None:
        rank = order.get((left, right), order.get(left + right))
        return None if rank is None else (int(rank), left + right)

    ids = tokenizer.encode(word)
    got = [vocabulary().spellings[id_] for id_ in ids if id_ not in vocabulary().kinds]
    spelled = b"".join(got)
    # tiktoken looks a whole word up first. Tokens that spell another text prove nothing.
    if len(got) == 1 or spelled.lstrip() != word.lstrip().encode() or not word.isascii():
        return got, got
    return got, merge_by_rank([bytes([byte]) for byte in spelled], join, readable)[0]


def misordered_word(tokenizer: Tokenizer) -> str | None:
    """A short word whose merges are applied out of order. No split pattern cuts these words."""

    def is_misordered(word: str) -> bool:
        with skipping_refusal():
            got, due = cuts_of(tokenizer, word)
            return got != due
        return False

    tokens = tokenizer.required_vocabulary(NotChecked).ordinary().values()
    letters = [token.decode() for token in tokens if token.isalpha() and token.islower()][:2000]
    longer = [token for token in letters if token[1:]]
    if not longer:
        raise NotChecked("It has no merges of letters to try.")
    chance = random.Random(0)
    pairs = (
        chance.sample([chance.choice(letters), chance.choice(longer)], 2)
        for _ in range(WORDS_TRIED)
    )
    word = next(filter(is_misordered, map("".join, pairs)), None)
    return word and probe_texts.shrink(word, is_misordered)


@CHECKS.add(
    "error",
    "Make vocab_size one more than the highest id, special tokens included.",
    passes="Each id that was seen is below the class's vocab_size.",
)
def id_beyond_size(tokenizer: Tokenizer) -> Iterator[Fault]:
    """A class gives an id that is not below its own `vocab_size`."""
    _require_class(tokenizer)
    if (size := tokenizer.vocab_size) is None:
        raise NotApplicable("It states no vocab_size.")
    last = sorted(tokenizer.vocabulary.ordinary().items())[-20:] if tokenizer.vocabulary else []
    texts = [*tokenizer.facts.specials, *probe_texts.PHRASES, *(readable(data) for _, data in last)]
    beyond = {tokenizer.role_id(role) or 0: "" for role in tokenizer.facts.roles}
    for text in texts:
        beyond |= dict.fromkeys(probe_texts.ids_or_none(tokenizer, text, "parse", True) or (), text)
    if (highest := max(beyond, default=0)) >= size:
        yield Fault(
            f"vocab_size is {size:,}, but {quoted(tokenizer.engine.piece(highest))} has id "
            f"{highest:,}. A model with that many embeddings fails on it with an index error.",
            f"Make vocab_size at least {highest + 1:,}: count the special tokens too.",
            example=beyond[highest] or tokenizer.engine.piece(highest),
            opens=ExploreSettings(specials="parse", bos_eos=True, show_ids=True),
        )
