"""Converts a SentencePiece BPE to a `tokenizer.json`.

transformers' own conversions differ from `sentencepiece` around spaces and user-defined pieces.
"""

import re
from base64 import b64encode
from typing import Any

from sentencepiece.sentencepiece_model_pb2 import ModelProto

from explorer.core.errors import ExplorerError
from explorer.core.tokens import SPACE_MARK
from explorer.engines.engine import AddedToken
from explorer.engines.spm import PIECE, SentencePieceEngine
from explorer.loading.convert.merges import last_merges
from explorer.loading.recipes.split_rules import DIGIT, has_digit, split_by


def description_of(engine: SentencePieceEngine) -> dict[str, Any]:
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
    return {
        "version": "1.0",
        "added_tokens": [added[id_]._asdict() for id_ in sorted(added)],
        "normalizer": {"type": "Sequence", "normalizers": _normalizers(proto.normalizer_spec)},
        "pre_tokenizer": _pre_tokenizer(proto),
        "post_processor": None,
        "decoder": {"type": "Sequence", "decoders": _decoders(proto.normalizer_spec, matched)},
        "model": _bpe(proto, engine.library.unk_id()),
    }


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
