"""Converts a tokenizer of any library to a `tokenizer.json` that gives the same ids."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import singledispatch
from itertools import pairwise
from math import inf
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import pre_tokenizers

from explorer.core.errors import ExplorerError
from explorer.core.tokens import SPACE_MARK
from explorer.engines import byte_alphabet
from explorer.engines.engine import AddedToken, Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine, RankTable
from explorer.engines.spm import PIECE, SentencePieceEngine
from explorer.loading.recipes.split_rules import DIGIT, has_digit, split_by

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
    "left-to-right BPE": "This BPE merges left to right, which no tokenizer.json can do. "
    "Train a byte-level BPE on the same text instead.",
    "characters": "The ids are code points, of which a model would use very few. "
    "Start from bytes, or train a BPE.",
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
def _from_ranks(engine: RankEngine, merges: list[list[str]] | None = None) -> dict[str, Any]:
    table, vocabulary = engine.table, engine.vocabulary
    for entry in vocabulary.shadowed[:1]:
        raise ExplorerError(
            f"{entry.piece} and {vocabulary.piece(entry.id)} share id {entry.id}, and a "
            "tokenizer.json has one token for each id. Give one of them a free id."
        )
    ids = _ids_by_piece(table)
    for id_ in vocabulary.kinds:
        if (name := vocabulary.piece(id_)) in ids:
            raise ExplorerError(
                f"{name} has the ids {ids[name]} and {id_}, and a tokenizer.json has one id for "
                "each token. Give the added one another name."
            )
    halves = last_merges(ids) if merges is None else {}
    model = {
        "type": "BPE",
        "vocab": ids | dict(table.reserved),
        "merges": merges or list(map(list, halves.values())),
        # tiktoken looks a whole word up first, which finds the tokens that no merge leads to.
        "ignore_merges": merges is None and any(token[1:] and token not in halves for token in ids),
    }
    added = [
        AddedToken(id_, vocabulary.piece(id_), special=True)._asdict()
        for id_ in sorted(vocabulary.kinds)
        if vocabulary.piece(id_) not in table.reserved
    ]
    description = {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": None,
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [split_into(table.pattern), AS_BYTES],
        },
        "post_processor": None,
        "decoder": AS_BYTES,
        "model": model,
    }
    return with_ids_pinned(description)


def _piece(token: bytes) -> str:
    return token.decode("latin-1").translate(LETTERS)


def _ids_by_piece(table: RankTable) -> dict[str, int]:
    ranks = sorted(table.ranks.items(), key=lambda item: item[1])
    return {_piece(token): rank + table.shift for token, rank in ranks}


def with_merges(engine: RankEngine, merges: Sequence[tuple[bytes, bytes]]) -> Engine:
    """An engine that applies just these merges: this faster one, if its ranks imply the same."""
    ids, listed = _ids_by_piece(engine.table), [(_piece(a), _piece(b)) for a, b in merges]
    # Finding a token's halves takes the square of its length.
    is_quick = sum(len(piece) ** 2 for piece in ids) < 10**8
    is_complete = sum(len(piece) > 1 for piece in ids) == len(listed)
    if is_quick and is_complete and list(last_merges(ids).values()) == listed:
        return engine
    return HuggingFaceEngine(_from_ranks(engine, list(map(list, listed))))


def split_into(pattern: str) -> dict[str, Any]:
    """A pre-tokenizer that works as tiktoken's: the words are the matches, and the rest is lost."""
    return {**split_by(_for_oniguruma(pattern)), "behavior": "Removed", "invert": True}


def _for_oniguruma(pattern: str) -> str:
    r"""A tiktoken pattern for Oniguruma, in which `$`, `x{1,3}+`, `\w` and `(?s)` differ."""

    def rewritten(match: re.Match[str]) -> str:
        atom, count = match.groups()
        if count and atom != ")":
            return f"(?>{atom}{count})"
        return ANCHORS.get(match[0], match[0])

    pattern = re.sub(r"^\(\?s\)", "(?m)", pattern)
    return re.sub(r"\\.", lambda m: ESCAPES.get(m[0], m[0]), ATOM.sub(rewritten, pattern))


@description_of.register
def _from_sentencepiece(engine: SentencePieceEngine) -> dict[str, Any]:
    """Converts a BPE here, as transformers' conversion changes spaces and user-defined pieces."""
    proto = ModelProto.FromString(engine.data)
    if engine.facts.model == "Unigram":
        raise ExplorerError(
            "In a Unigram, sentencepiece and tokenizers choose differently between equally likely "
            "splits. If transformers' ids will do, start from transformers:NAME."
        )
    if engine.facts.model != "BPE" or proto.trainer_spec.treat_whitespace_as_suffix:
        raise ExplorerError(
            "Of SentencePiece's models, only a BPE with the space before the word is the same as "
            "a tokenizer.json. Use the .model file with sentencepiece itself."
        )
    controls = {
        id_: AddedToken(id_, piece.piece, special=True)
        for id_, piece in enumerate(proto.pieces)
        if piece.type == PIECE.CONTROL
    }
    added = controls | {token.id: token for token in engine.added}
    matched = [t.content for t in added.values() if engine.facts.parses_specials or not t.special]
    description = {
        "version": "1.0",
        "added_tokens": [added[id_]._asdict() for id_ in sorted(added)],
        "normalizer": {"type": "Sequence", "normalizers": _normalizers(proto.normalizer_spec)},
        "pre_tokenizer": _pre_tokenizer(proto),
        "post_processor": None,
        "decoder": {"type": "Sequence", "decoders": _decoders(proto.normalizer_spec, matched)},
        "model": _bpe(proto, engine.library.unk_id()),
    }
    return with_ids_pinned(description)


def _bpe(proto: Any, unknown: int) -> dict[str, Any]:
    ranks = {piece.piece: -piece.score for piece in proto.pieces if piece.type == PIECE.NORMAL}
    halves = last_merges(ranks)
    # Runs of spaces share one score, and the leftmost wins: the one that has begun to grow.
    order = sorted(halves, key=lambda piece: (ranks[piece], -len(piece)))
    return {
        "type": "BPE",
        "vocab": {piece.piece: id_ for id_, piece in enumerate(proto.pieces)},
        "merges": [list(halves[piece]) for piece in order],
        "unk_token": proto.pieces[unknown].piece,
        "fuse_unk": True,
        "byte_fallback": proto.trainer_spec.byte_fallback,
        "ignore_merges": any(piece.type == PIECE.USER_DEFINED for piece in proto.pieces),
    }


def _pre_tokenizer(proto: Any) -> dict[str, Any] | None:
    """Splits off each user-defined piece as a word. An added token would bring a prefix space."""
    whole = [piece.piece for piece in proto.pieces if piece.type == PIECE.USER_DEFINED]
    if not whole:
        return None
    # Words are then looked up whole, which must not find a number that is out of use.
    numbers = {p.type for p in proto.pieces if p.piece[1:] and has_digit(p.piece)}
    single_digits = PIECE.UNUSED in numbers and PIECE.NORMAL not in numbers
    return split_by(f"{_any_of(whole)}|{DIGIT}" if single_digits else _any_of(whole))


def _normalizers(spec: Any) -> list[dict[str, Any]]:
    stages: list[dict[str, Any]] = []
    if spec.precompiled_charsmap:
        charsmap = b64encode(spec.precompiled_charsmap).decode()
        stages.append({"type": "Precompiled", "precompiled_charsmap": charsmap})
    if spec.remove_extra_whitespaces:
        stages.append(_replace({"Regex": " {2,}"}, " "))
        stages.append(_replace({"Regex": r"\A "}, ""))
    if spec.add_dummy_prefix:
        stages.append({"type": "Prepend", "prepend": SPACE_MARK})
    stages.append(_replace({"String": " "}, SPACE_MARK))
    if spec.remove_extra_whitespaces:
        # sentencepiece also strips a ▁ that is typed at the end.
        stages.append(_replace({"Regex": rf"(?<!{SPACE_MARK}){SPACE_MARK}+\z"}, ""))
    return stages


def _decoders(spec: Any, matched: list[str]) -> list[dict[str, Any]]:
    """The decoder's stages. They remove the prefix space at the start and after added tokens."""
    stages = [_replace({"String": SPACE_MARK}, " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    start = rf"(?:\A|(?<={_any_of(matched)}))" if matched else r"\A"
    if spec.remove_extra_whitespaces:
        stages.append(_replace({"Regex": f"{start} +"}, ""))
    elif spec.add_dummy_prefix:
        stages.append(_replace({"Regex": f"{start} "}, ""))
    return stages


def _any_of(names: list[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


def _replace(pattern: dict[str, str], content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": pattern, "content": content}


def last_merges(ranks: Mapping[str, float]) -> dict[str, tuple[str, str]]:
    """For each token that merging can reach, its two halves: `low` is `lo` and `w`.

    tiktoken and SentencePiece join any two neighbours that make a token, the lowest rank first.
    Wherever a token forms, its characters merge as they would alone, so one merge is enough.
    """
    halves = {}
    for token in ranks:
        parts = list(token)
        joins = [ranks.get(left + right, inf) for left, right in pairwise(parts)]
        while len(parts) > 2 and (best := min(joins)) < inf:
            at = joins.index(best)
            parts[at] += parts.pop(at + 1)
            del joins[at]
            if at > 0:
                joins[at - 1] = ranks.get(parts[at - 1] + parts[at], inf)
            if at < len(joins):
                joins[at] = ranks.get(parts[at] + parts[at + 1], inf)
        if len(parts) == 2 and parts[0] in ranks and parts[1] in ranks:
            halves[token] = parts[0], parts[1]
    return halves
