"""Explains a request's `logit_bias` and `bad_words`, which ban token ids, and not words."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, permutations
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.tokens import readable
from explorer.core.wording import listed, quoted
from explorer.engines.tokenizer import Tokenizer, cached_on_engine

Ids = tuple[int, ...]
MAX_ENTRIES = 300
# Harmed words are only examples, so the search for them is short.
MAX_HARMFUL, MAX_TRIED, MAX_HARMED = 8, 60, 3


class Ban(NamedTuple):
    # Sentences on what the ids spell and harm, and on the spellings that are left.
    summary: str
    escapes: str


def bans_in(tokenizer: Tokenizer, options: Mapping[str, Any]) -> Iterator[Ban]:
    """A `Ban` for each of the request's options that bans or favours tokens."""
    if given := options.get("logit_bias"):
        biases = _biases(tokenizer, _entries("logit_bias", given))
        banned: list[Ids] = [(id_,) for id_, bias in biases.items() if bias < 0]
        spelled = [f"{shown(tokenizer, [id_])} by {bias:g}" for id_, bias in biases.items()]
        summary = f"logit_bias moves {listed(spelled, 12)}."
        yield _ban(tokenizer, summary, banned, _words(tokenizer, [id_ for (id_,) in banned]))
    if given := options.get("bad_words"):
        words = _entries("bad_words", given)
        if not all(isinstance(word, str) and word for word in words):
            raise ExplorerError("bad_words is not a list of texts.")
        banned = [_ids(tokenizer, word) for word in words]
        spelled = [f"{quoted(word)} ({listed(_ids(tokenizer, word), 8)})" for word in words]
        summary = f"bad_words are {listed(spelled, 12)}."
        yield _ban(tokenizer, summary, banned, words)


def notes(tokenizer: Tokenizer, options: Mapping[str, Any]) -> Iterator[str]:
    """What the bans without a fault do. The check `ban-incomplete` reports the others."""
    with suppress(ExplorerError):
        yield from (ban.summary for ban in bans_in(tokenizer, options) if not ban.escapes)


def shown(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    """The ids' text and the ids, for a message: “ cat” (2644)."""
    return f"{quoted(_spelling(tokenizer, ids))} ({listed(ids, 8)})"


@cached_on_engine
def tokens_around(tokenizer: Tokenizer, text: str) -> list[int]:
    """The ordinary tokens that hold this text and more."""
    vocabulary, data = tokenizer.required_vocabulary(), text.encode(errors="replace")
    ids = (id_ for id_, whole in vocabulary.spellings.items() if data in whole and data != whole)
    return sorted(id_ for id_ in ids if id_ not in vocabulary.kinds)


def _spelling(tokenizer: Tokenizer, ids: Sequence[int]) -> str:
    if tokenizer.vocabulary is None:
        return tokenizer.decode(ids)
    return readable(b"".join(tokenizer.vocabulary.spellings[id_] for id_ in ids))


def _ids(tokenizer: Tokenizer, text: str) -> Ids:
    """A text's ids inside a reply. At the very start, SentencePiece would add a space to it."""
    tokens = tokenizer.tokenize(f"\n{text}", "text")
    return tuple(tokens.ids[tokens.ends > 1].tolist())


def _entries(option: str, given: object) -> list[Any]:
    entries = list(given.items()) if isinstance(given, dict) else given
    if not isinstance(entries, list) or len(entries) > MAX_ENTRIES:
        raise ExplorerError(f"{option} is not a list or object of at most {MAX_ENTRIES} entries.")
    return entries


def _biases(tokenizer: Tokenizer, entries: list[Any]) -> dict[int, float]:
    """Each id's bias. llama-server also takes a text in place of an id, and false for a ban."""
    biases: dict[int, float] = {}
    try:
        for key, bias in entries:
            ids = [int(key)] if str(key).lstrip("-").isdecimal() else _ids(tokenizer, str(key))
            biases |= dict.fromkeys(ids, float("-inf" if bias is False else bias))
    except (TypeError, ValueError, OverflowError):
        raise ExplorerError('logit_bias is not pairs of id and number, as {"42": -100}.') from None
    if absent := [id_ for id_ in biases if not tokenizer.has(id_)]:
        raise ExplorerError(f"logit_bias has ids that this vocabulary lacks: {listed(absent)}.")
    return biases


def _words(tokenizer: Tokenizer, ids: list[int]) -> list[str]:
    """The words that these ids were meant to ban. Two may be one word's halves, in any order."""
    texts = {id_: _spelling(tokenizer, [id_]) for id_ in ids}
    whole = set(tokenizer.required_vocabulary().spellings.values()) if ids[1:] else set()
    joined = {
        (a, b): word
        for a, b in permutations(ids, 2)
        if f" {(word := texts[a] + texts[b]).strip().lower()}".encode() in whole
        and _ids(tokenizer, word) == (a, b)
    }
    halves = {id_ for pair in joined for id_ in pair}
    return [*joined.values(), *(text for id_, text in texts.items() if id_ not in halves)]


def _ban(tokenizer: Tokenizer, summary: str, banned: list[Ids], words: list[str]) -> Ban:
    words = [word.strip() for word in words if word.strip()[:1].isalpha()]
    cases = (case for word in words for case in (word, word.lower(), word[0].upper() + word[1:]))
    spellings = dict.fromkeys(space + case for case in cases for space in (" ", ""))
    encodings = dict.fromkeys(_ids(tokenizer, spelling) for spelling in spellings)
    free = [ids for ids in encodings if not any(_holds(ids, some) for some in banned)]
    for ids in banned[:MAX_HARMFUL] if tokenizer.vocabulary else ():
        harmed = (word for word in _words_through(tokenizer, ids) if word not in spellings)
        if examples := [quoted(word) for word in islice(harmed, MAX_HARMED)]:
            summary += f" {quoted(_spelling(tokenizer, ids))} is also a part of {listed(examples)}."
    left = listed([shown(tokenizer, ids) for ids in free], 12)
    return Ban(summary, f"The model can still write {left}." if free else "")


def _words_through(tokenizer: Tokenizer, ids: Ids) -> Iterator[str]:
    """Words of the vocabulary that need these ids, in a spelling that has no token of its own."""
    text = _spelling(tokenizer, ids)
    if not text.strip().isalpha():
        return
    for id_ in tokens_around(tokenizer, text.strip())[:MAX_TRIED]:
        word = _spelling(tokenizer, [id_])
        if word[0] == " " and word[1:] != text and _holds(_ids(tokenizer, word[1:]), ids):
            yield word[1:]


def _holds(ids: Ids, part: Ids) -> bool:
    return any(ids[at : at + len(part)] == part for at in range(len(ids)))
