"""Converts a tokenizer of any library to a `tokenizer.json` that gives the same ids."""

import re
from functools import singledispatch
from typing import Any

from tokenizers import pre_tokenizers

from explorer.core.errors import ExplorerError
from explorer.engines import byte_alphabet
from explorer.engines.engine import AddedToken, Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine
from explorer.engines.spm import SentencePieceEngine
from explorer.loading.convert import from_sentencepiece
from explorer.loading.convert.merges import last_merges
from explorer.loading.recipes.split_rules import split_by

AS_BYTES = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": False,
    "use_regex": False,
}
LETTERS = {byte_alphabet.spelling(c)[0]: c for c in pre_tokenizers.ByteLevel.alphabet()}
# One step of a pattern, and a possessive count after it.
ATOM = re.compile(r"(\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]])*\]|.)(?:(\{[\d,]+\})\+)?", re.S)
ANCHORS = {"^": r"\A", "$": r"\z"}
WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}"
ESCAPES = {r"\w": f"[{WORD}]", r"\W": f"[^{WORD}]"}
REFUSALS = {
    "symbol BPE": "A symbol BPE merges in sweeps, which no tokenizer.json can do. "
    "Train a byte-level BPE on the same text instead.",
    None: "A Python class is code, and a tokenizer.json can hold none. "
    "Start from the files that the class loads, and put its changes in a recipe.",
}


@singledispatch
def description_of(engine: Engine) -> dict[str, Any]:
    """An engine's parsed `tokenizer.json`, which holds neither roles nor chat templates."""
    other = (
        f"{engine.facts.library} does not expose the rules that a tokenizer.json needs. "
        "Start from the model's original tokenizer files."
    )
    raise ExplorerError(REFUSALS.get(engine.facts.model, other))


def with_ids_pinned(description: dict[str, Any]) -> dict[str, Any]:
    """A copy with the added tokens in the model's vocabulary, or `tokenizers` renumbers them."""
    added = {token["content"]: token["id"] for token in description["added_tokens"]}
    model = description["model"]
    return {**description, "model": {**model, "vocab": model["vocab"] | added}}


@description_of.register
def _from_json(engine: HuggingFaceEngine) -> dict[str, Any]:
    return engine.description()


@description_of.register
def _from_sentencepiece(engine: SentencePieceEngine) -> dict[str, Any]:
    return with_ids_pinned(from_sentencepiece.description_of(engine))


@description_of.register
def _from_ranks(engine: RankEngine) -> dict[str, Any]:
    table, vocabulary = engine.table, engine.vocabulary
    for entry in vocabulary.shadowed[:1]:
        raise ExplorerError(
            f"{entry.piece} and {vocabulary.piece(entry.id)} share id {entry.id}, and a "
            "tokenizer.json has one token for each id. Give one of them a free id."
        )
    ids = {
        token.decode("latin-1").translate(LETTERS): rank + table.shift
        for token, rank in sorted(table.ranks.items(), key=lambda item: item[1])
    }
    for id_ in vocabulary.kinds:
        if (name := vocabulary.piece(id_)) in ids:
            raise ExplorerError(
                f"{name} has the ids {ids[name]} and {id_}, and a tokenizer.json has one id for "
                "each token. Give the added one another name."
            )
    halves = last_merges(ids)
    model = {
        "type": "BPE",
        "vocab": ids | dict(table.reserved),
        "merges": list(map(list, halves.values())),
        # tiktoken looks a whole word up first, which finds the tokens that no merge leads to.
        "ignore_merges": any(len(token) > 1 and token not in halves for token in ids),
    }
    # As in tiktoken, the words are the matches, and what lies between them is lost.
    split = {**split_by(_for_oniguruma(table.pattern)), "behavior": "Removed", "invert": True}
    added = [
        AddedToken(id_, vocabulary.piece(id_), special=True)._asdict()
        for id_ in sorted(vocabulary.kinds)
        if vocabulary.piece(id_) not in table.reserved
    ]
    description = {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, AS_BYTES]},
        "post_processor": None,
        "decoder": AS_BYTES,
        "model": model,
    }
    return with_ids_pinned(description)


def _for_oniguruma(pattern: str) -> str:
    r"""A tiktoken pattern, for a regex library that reads `$`, `x{1,3}+` and `\w` otherwise."""

    def rewritten(match: re.Match[str]) -> str:
        atom, count = match.groups()
        if count and atom != ")":
            return f"(?>{atom}{count})"
        return ANCHORS.get(match[0], match[0])

    return re.sub(r"\\.", lambda m: ESCAPES.get(m[0], m[0]), ATOM.sub(rewritten, pattern))
