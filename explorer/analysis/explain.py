"""How a text became its tokens, step by step."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from explorer import policy
from explorer.engines.steps import Word
from explorer.engines.tokenizer import SpecialsMode, Tokenizer
from explorer.errors import ExplorerError
from explorer.tokens import character_start

UNKNOWABLE = "The steps happen inside your own class, where the explorer cannot see them."
UNFAITHFUL = "Replaying the steps does not give the library's ids here, so they are not shown."
# Bytes on each side of a token: first what is pleasant to read, then what should be enough.
CONTEXTS = (40, 1000)
MOST_SYMBOLS = 48


@dataclass(frozen=True)
class Explanation:
    """The stages: normalizer, pre-tokenizer and model (`words`), and post-processor."""

    text: str
    normalized: str | None
    words: list[Word]
    # What the post-processor would put before and after, as pieces. They are not in `ids`.
    before: list[str]
    after: list[str]
    # What replaying the steps gives. Where there are no steps, the tokenizer's own ids.
    ids: list[int]
    # Why there are no steps, if there are none.
    unknowable: str | None = None


class Story(NamedTuple):
    """One token's explanation: the `word` that it came from, of which it is id number `place`."""

    explanation: Explanation
    word_index: int
    word: Word
    place: int
    pieces: list[str]


def explain(tokenizer: Tokenizer, text: str, specials: SpecialsMode = None) -> Explanation:
    result, limit = tokenizer.tokenize(text, specials), policy.current().explain_bytes
    policy.require_size("The text to explain", len(result.source), limit, "Give a line or two.")
    ids = result.ids.tolist()
    before, after = ([tokenizer.engine.piece(n) for n in part] for part in tokenizer.wrapping())
    trace = tokenizer.trace(text, specials)
    if trace is None:
        return Explanation(text, None, [], before, after, ids, UNKNOWABLE)
    replayed = [id_ for word in trace.words for id_ in word.ids]
    if replayed != ids:
        return Explanation(text, trace.normalized, [], before, after, ids, UNFAITHFUL)
    return Explanation(text, trace.normalized, trace.words, before, after, replayed)


def story(
    tokenizer: Tokenizer, source: bytes, span: tuple[int, int], id_: int, specials: SpecialsMode
) -> Story:
    """Explain the token at `span`, from as little of the text around it as gives that token."""
    if tokenizer.vocabulary is None:
        raise ExplorerError(UNKNOWABLE)
    for reach in CONTEXTS:
        low = character_start(source, span[0] - reach)
        high = character_start(source, span[1] + reach)
        if reach == CONTEXTS[0]:
            low = max(low, source.rfind(b"\n", 0, span[0]) + 1)
            high = source.find(b"\n", span[1], high) + 1 or high
        text = source[low:high].decode(errors="ignore")
        near = tokenizer.tokenize(text, specials)
        same = (near.starts == span[0] - low) & (near.ends == span[1] - low) & (near.ids == id_)
        if same.any():
            return _story_of(tokenizer, explain(tokenizer, text, specials), int(same.argmax()))
    raise ExplorerError("This token depends on text far from it, so its steps cannot be shown.")


def _story_of(tokenizer: Tokenizer, explanation: Explanation, index: int) -> Story:
    if explanation.unknowable:
        raise ExplorerError(explanation.unknowable)
    ends = np.cumsum([len(word.ids) for word in explanation.words])
    at = int(ends.searchsorted(index, "right"))
    word = explanation.words[at]
    word, place = _narrowed(word, index - int(ends[at]) + len(word.ids))
    return Story(explanation, at, word, place, [tokenizer.engine.piece(id_) for id_ in word.ids])


def _narrowed(word: Word, place: int) -> tuple[Word, int]:
    """Of a long word, only the merges of one token: no merge crosses a token's edge."""
    if len(word.symbols) <= MOST_SYMBOLS and word.method != "sweeps":
        return word, place
    joined = {merge.middle for merge in word.merges}
    edges = [edge for edge in range(len(word.symbols) + 1) if edge not in joined]
    if len(edges) != len(word.ids) + 1:  # Bytes replaced a symbol after merging.
        return word, place
    low, high = edges[place], edges[place + 1]
    merges = [
        merge._replace(start=merge.start - low, middle=merge.middle - low, end=merge.end - low)
        for merge in word.merges
        if low <= merge.start < high
    ]
    symbols = word.symbols[low:high]
    fallbacks = {old: new for old, new in word.fallbacks.items() if set(new) & set(symbols)}
    return replace(
        word, ids=[word.ids[place]], symbols=symbols, merges=merges, fallbacks=fallbacks
    ), 0
