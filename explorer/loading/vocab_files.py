"""Reads `vocab.json` with `merges.txt`, and `vocab.txt`: the formats before `tokenizer.json`."""

import json
import re
from dataclasses import replace
from typing import Any

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from explorer.core.tokens import SPACE_MARK
from explorer.engines.engine import AddedToken, Engine, Role
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.special_names import looks_special
from explorer.loading.config_files import Companions
from explorer.loading.file_names import base_name
from explorer.loading.formats import BadFile, FileFormat, Found, identify


def from_json(found: Found, companions: Companions) -> Engine:
    ids, assumed = found.content, {}
    model = {"type": "BPE", "vocab": ids, "merges": _merges(found, companions)}
    unknown = next((p for p in (companions.roles().get("unk"), "<unk>", "[UNK]") if p in ids), None)
    space = companions.config.add_prefix_space
    pre_tokenizer: dict[str, Any]
    decoder: dict[str, Any]
    # A vocabulary of either kind may hold the other's mark as an ordinary letter.
    if sum(piece[:1] == SPACE_MARK for piece in ids) > sum(piece[:1] == "Ġ" for piece in ids):
        model |= {"unk_token": unknown, "byte_fallback": "<0x0A>" in ids}
        pre_tokenizer = decoder = {
            "type": "Metaspace",
            "replacement": SPACE_MARK,
            "prepend_scheme": "never" if space is False else "always",
            "split": not any(SPACE_MARK in piece[1:] for piece in ids),
        }
        if model["byte_fallback"]:
            decoder = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, decoder]}
        assumed = {"prefix_space": True} if space is None else {}
    elif "Ġ" not in ids and any(piece.endswith("</w>") for piece in ids):
        model |= {"end_of_word_suffix": "</w>", "unk_token": unknown}
        pre_tokenizer = {"type": "BertPreTokenizer"}
        decoder = {"type": "BPEDecoder", "suffix": "</w>"}
    else:
        pre_tokenizer = {"type": "ByteLevel", "add_prefix_space": bool(space)}
        pre_tokenizer = decoder = {**pre_tokenizer, "trim_offsets": False}
    description = {"model": model, "pre_tokenizer": pre_tokenizer, "decoder": decoder}
    engine = _assembled(description, companions)
    usual: dict[Role, str] = {"bos": "<s>", "eos": "</s>"}
    roles = {role: name for role, name in usual.items() if name in ids}
    engine.facts = replace(engine.facts, roles=roles, assumed=assumed)
    return engine


def _merges(found: Found, companions: Companions) -> list[list[str]]:
    """The merges of this vocabulary, where a folder may hold those of several."""
    siblings, ids = companions.names, found.content
    named = [path for name, path in siblings.items() if "merges" in name or name.endswith(".bpe")]
    twin = base_name(found.name).lower().replace("vocab", "merges").replace(".json", ".txt")
    if twin in siblings:
        named = [siblings[twin]]
    others = [identify(companions.bundle, name) for name in named or siblings.values()]
    candidates = [other for other in others if other.format == FileFormat.MERGES]
    if not candidates and named and others[0].format == FileFormat.UNREADABLE:
        raise others[0].content
    if not candidates:
        raise BadFile(f"{found.name} needs its merges.txt. Give both files together.")
    parsed = {file.name: _parsed_merges(file) for file in candidates}
    made = {name: set(map("".join, merges)) for name, merges in parsed.items()}
    best = min(parsed, key=lambda name: len(made[name] ^ ids.keys()))
    unmade = [
        piece
        for piece in ids.keys() - made[best]
        if any(piece[:n] in ids and piece[n:] in ids for n in range(1, min(len(piece), 100)))
    ]
    # A few may have been added by hand, which `check` reports.
    if len(unmade) > max(10, len(ids) / 50):
        raise BadFile(
            f"{best} is cut short, or belongs to another vocabulary: it has no merge for "
            f"{len(unmade):,} tokens of {found.name}. Give that file's own merges."
        )
    return parsed[best]


def _parsed_merges(file: Found) -> list[list[str]]:
    merges = []
    for number, line in enumerate(file.content.split("\n"), 1):
        if line.strip(" \t") and not line.startswith("#version"):
            merges.append(re.split("[ \t]+", line.strip(" \t")))
            if len(merges[-1]) != 2:
                raise BadFile(
                    f"{file.name}, line {number}: expected the two pieces of a merge. "
                    "The file may be cut short: save it again."
                )
    return merges


def from_txt(found: Found, companions: Companions) -> Engine:
    pieces = [line.rstrip(" \t") for line in found.content.rstrip("\n \t").split("\n")]
    if "" in pieces:
        raise BadFile(
            f"{found.name}, line {pieces.index('') + 1}: it is blank, and a token's id is its "
            "line number. Remove the line, or put the missing token on it."
        )
    ids, config = {piece: id_ for id_, piece in enumerate(pieces)}, companions.config
    cased = any(piece != piece.lower() for piece in pieces if not re.match(r"[\[<].+", piece))
    lowercase = not cased if config.do_lower_case is None else config.do_lower_case
    library = Tokenizer(models.WordPiece({}, unk_token=companions.roles().get("unk", "[UNK]")))
    cuts_chinese, strips_accents = config.tokenize_chinese_chars, config.strip_accents
    library.normalizer = normalizers.BertNormalizer(True, cuts_chinese, strips_accents, lowercase)
    library.pre_tokenizer, library.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    if "[CLS]" in ids and "[SEP]" in ids:
        marks = ("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"])
        library.post_processor = processors.BertProcessing(*marks)
    description = json.loads(library.to_str())
    description["model"]["vocab"] = ids
    engine = _assembled(description, companions)
    if config.do_lower_case is None:
        engine.facts = replace(engine.facts, assumed={"lowercase": lowercase})
    return engine


def _assembled(description: dict[str, Any], companions: Companions) -> HuggingFaceEngine:
    """An engine with the added tokens that the configs list, and those that look special."""
    ids = description["model"]["vocab"]
    usual = [AddedToken(id_, piece, True) for piece, id_ in ids.items() if looks_special(piece)]
    listed = companions.added_tokens(ids.get, max(ids.values()) + 1)
    tokens = {token.content: token for token in [*usual, *listed]}
    added = [token._asdict() for token in sorted(tokens.values())]
    return HuggingFaceEngine({**description, "added_tokens": added})
