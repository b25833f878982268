"""The first stage at which two tokenizers treat a text differently."""

from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.tokens import SPACE_MARK
from explorer.engines import byte_alphabet
from explorer.engines.engine import Facts
from explorer.engines.tokenizer import Tokenizer
from explorer.tools.compare.pair import Pair


class Stages(NamedTuple):
    """A trace, in terms that are the same for every library."""

    added: list[int]
    normalized: str
    words: list[bytes]


def stage_of(pair: Pair, text: str) -> str | None:
    """The first stage that differs on the text. None unless both tokenizers can be traced."""
    last = "merges" if "BPE" in (pair.old.facts.model or "") else "model"
    if _same_until_model(pair.old.facts, pair.new.facts):
        return last  # The first trace reads all the merges, which takes long.
    try:
        old, new = pair.each(lambda side: side.run(_stages, text))
    except ExplorerError:  # Even after a timeout, the difference itself stands.
        return None
    if old is None or new is None:
        return None
    kept = pair.changes.kept if pair.changes else {}
    if [kept.get(id_) for id_ in old.added] != new.added:
        return "added tokens"
    if pair.old.facts.library == pair.new.facts.library:
        normalized = old.normalized, new.normalized
    else:  # One library's normalizer adds the space that another's pre-tokenizer does.
        normalized = old.normalized.removeprefix(" "), new.normalized.removeprefix(" ")
    if normalized[0] != normalized[1]:
        return "normalizer"
    if old.words != new.words:
        swallows = old.added and b"".join(old.words) != b"".join(new.words)
        return "added tokens" if swallows and _strips(pair) else "split"
    return last


def _same_until_model(old: Facts, new: Facts) -> bool:
    """Whether two tokenizer.json files have the same settings for every stage before the model."""
    if "pre_tokenizer" not in old.stored or old.by_transformers or new.by_transformers:
        return False
    stages = ("added_tokens", "normalizer", "pre_tokenizer")
    same_stages = all(old.stored.get(stage) == new.stored.get(stage, False) for stage in stages)
    return same_stages and old.parses_specials == new.parses_specials


def _strips(pair: Pair) -> bool:
    """Whether an added token takes the whitespace beside it in only one of the two."""
    old, new = (
        {
            (token["content"], key)
            for token in side.facts.stored.get("added_tokens") or ()
            for key in ("lstrip", "rstrip")
            if token.get(key)
        }
        for side in (pair.old, pair.new)
    )
    return old != new


def _stages(tokenizer: Tokenizer, text: str) -> Stages | None:
    trace = tokenizer.trace(text)
    if trace is None:
        return None
    vocabulary = tokenizer.vocabulary
    in_alphabet = tokenizer.facts.bytes_as == "alphabet" and vocabulary and vocabulary.pieces
    words = [
        byte_alphabet.spelling(word.text)
        if in_alphabet
        else word.text.replace(SPACE_MARK, " ").encode()
        for word in trace.words
        if word.method != "added"
    ]
    added = [word.ids[0] for word in trace.words if word.method == "added"]
    return Stages(added, trace.normalized.replace(SPACE_MARK, " "), words)
