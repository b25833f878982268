"""One function for each file format, from its content to an engine of the format's own library."""

import json
import operator
import re
from binascii import a2b_base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from pkgutil import resolve_name
from typing import Any, AnyStr, get_args

from pydantic import Field, RootModel
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from explorer.core.errors import ExplorerError
from explorer.core.tokens import SPACE_MARK
from explorer.engines.engine import AddedToken, Engine, Role
from explorer.engines.gguf import LlamaCppEngine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import NO_SPLITTING, RankEngine, RankTable, check_pattern
from explorer.engines.special_names import looks_special
from explorer.engines.spm import SentencePieceEngine
from explorer.engines.symbols import Granularity, SymbolEngine
from explorer.loading import catalogue, file_names, gguf_file
from explorer.loading.bundle import ORIGINS
from explorer.loading.config_files import Companions, Id, Schema, validated
from explorer.loading.formats import BadFile, FileFormat, Found, identify
from explorer.loading.rank_pattern import fitting_pattern
from explorer.loading.to_tokenizer_json import AS_BYTES, LETTERS, last_merges, split_into

# Older Tekken files leave out their control tokens' names.
TEKKEN_CONTROLS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def read(found: Found, companions: Companions) -> Engine:
    """The engine that a format's reader makes, with the facts that the configs add."""
    reader = found.format.value.reader
    try:
        engine: Engine = resolve_name(f"explorer.loading.{reader}")(found, companions)
        companions.applied_to(engine, found.format == FileFormat.TOKENIZER_JSON)
    except BadFile:
        raise
    except ExplorerError as error:
        raise BadFile(f"{found.name} is not valid as {found.format}. {error}") from error
    ORIGINS[engine] = replace(companions.bundle, main=found.name)
    return engine


def from_ranks(found: Found, companions: Companions) -> Engine:
    ranks = {}
    for number, line in enumerate(found.content.split("\n"), 1):
        if line.strip():
            try:
                token, rank = line.split()
                ranks[a2b_base64(token, strict_mode=True)] = int(rank)
            except ValueError:
                raise BadFile(
                    f"{found.name}, line {number}: expected a base64 token and its rank. "
                    "The file may be cut short: save it again."
                ) from None
    # With no pattern that fits, it is loaded only as the base of a recipe that states one.
    pattern = fitting_pattern(ranks)
    engine = RankEngine(RankTable(ranks, catalogue.pattern_for(pattern or "gpt2")))
    if added := _addable(engine, companions):
        engine = engine.with_added(added)
    return engine.update_facts(assumed={"pattern": pattern})


def _addable(engine: RankEngine | SentencePieceEngine, companions: Companions) -> list[AddedToken]:
    """The configs' added tokens, except those that claim another token's id."""
    vocabulary, tokens = engine.vocabulary, []
    if not companions.lists_tokens():
        return []
    for token in companions.added_tokens(vocabulary.id_of, vocabulary.size):
        if (known := vocabulary.id_of(token.content)) is not None:
            tokens.append(token._replace(id=known))
        elif token.id not in vocabulary.spellings:
            tokens.append(token)
    return tokens


def from_spm(found: Found, companions: Companions) -> Engine:
    engine = SentencePieceEngine(found.content)
    if file_names.MISTRAL_MODEL.fullmatch(found.name):
        return _as_mistral(engine, companions)
    added = _addable(engine, companions)
    return engine.with_added(added) if added else engine


def _as_mistral(engine: RankEngine | SentencePieceEngine, companions: Companions) -> Engine:
    """The engine as mistral-common runs it, unless the configs add tokens that it would lack."""
    added = _addable(engine, companions)
    if all(token.id in engine.vocabulary.spellings for token in added):
        return engine.update_facts(parses_specials=False, maker="mistral")
    return engine.with_added(added)


def from_tokenizer_json(found: Found, companions: Companions) -> Engine:
    engine = HuggingFaceEngine(found.content)
    own = {token.content for token in engine.library.get_added_tokens_decoder().values()}
    listed = companions.added_tokens(engine.library.token_to_id, engine.vocabulary.size)
    if not (added := [token._asdict() for token in listed if token.content not in own]):
        return engine
    added = [*found.content.get("added_tokens", ()), *added]
    return HuggingFaceEngine({**found.content, "added_tokens": added})


class TekkenConfig(Schema):
    pattern: str
    default_vocab_size: Id
    default_num_special_tokens: int = Field(ge=0, le=100_000)


class TekkenSpecial(Schema):
    rank: Id
    token_str: str


class Tekken(Schema):
    config: TekkenConfig
    special_tokens: list[TekkenSpecial] | None = None


def from_tekken(found: Found, companions: Companions) -> Engine:
    tekken = validated(found.name, Tekken, found.content)
    shift, ranks = tekken.config.default_num_special_tokens, {}
    kept = found.content["vocab"][: max(tekken.config.default_vocab_size - shift, 0)]
    for place, entry in enumerate(kept):
        try:
            ranks[a2b_base64(entry["token_bytes"])] = operator.index(entry["rank"])
        except (KeyError, TypeError, ValueError):
            raise BadFile(
                f"{found.name} has no rank or no base64 token_bytes in entry {place:,} of its "
                "vocab. Save or download it again."
            ) from None
    listed = {special.rank: special.token_str for special in tekken.special_tokens or ()}
    known = listed or dict(enumerate(TEKKEN_CONTROLS.split()))
    specials = {known.get(id_, f"<SPECIAL_{id_}>"): id_ for id_ in range(shift)}
    check_pattern(tekken.config.pattern)
    engine = RankEngine(RankTable(ranks, tekken.config.pattern, specials, shift=shift))
    roles = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>"}
    return _as_mistral(engine, companions).update_facts(roles=roles)


def from_symbols(found: Found, companions: Companions) -> Engine:
    ids, config = found.content, companions.settings
    assumed: dict[str, Any] = {}
    if "granularity" not in config:
        words = [piece for piece in ids if re.fullmatch(r"\w+", piece)]
        built = (any(w[:n] in ids and w[n:] in ids for n in range(len(w))) for w in words if w[1:])
        assumed["granularity"] = "byte" if not words else "char" if all(built) else "word"
    unknown = ids.get("<UNK>", ids.get("<unk>"))
    if "unk_id" not in config and unknown is not None:
        assumed["unk_id"] = unknown
    stated = {**config, **assumed}
    granularity, unk_id = str(stated["granularity"]).strip().lower(), stated.get("unk_id")
    if granularity not in get_args(Granularity) or not isinstance(unk_id, int | None):
        raise BadFile(
            "tokenizer_config.json has a bad granularity or unk_id. "
            'Use "byte", "char" or "word", and a whole number.'
        )
    return SymbolEngine(ids, granularity, unk_id).update_facts(assumed=assumed)  # type: ignore[arg-type]


def from_gguf(found: Found) -> Engine:
    settings = gguf_file.settings(found.name, found.content)
    metadata = {key: setting.value for key, setting in settings.items()}
    try:
        engine = LlamaCppEngine(gguf_file.without_weights(settings), metadata)
    except ExplorerError as error:
        raise ExplorerError(f"{found.name} cannot be loaded. {error}") from error
    lengths = (value for key, value in metadata.items() if key.endswith(".context_length"))
    if type(length := next(lengths, None)) is int and length > 0:
        engine.update_facts(max_length=length, max_length_source=found.name)
    return engine


def from_vocab_json(found: Found, companions: Companions) -> Engine:
    ids, assumed = found.content, dict[str, Any]()
    merges = _merges(found, companions)
    model = {"type": "BPE", "vocab": ids, "merges": merges}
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
    elif _is_raw(ids):
        # With every byte and no other character, these are bytes that were decoded as Latin-1.
        is_bytes = set("".join(ids)) == set(map(chr, range(256)))
        learned = ("".join(pair).encode("latin-1" if is_bytes else "utf-8") for pair in merges)
        assumed = {"pattern": fitting_pattern(list(learned)) or NO_SPLITTING}
        pre_tokenizer = split_into(catalogue.pattern_for(assumed["pattern"]))
        decoder, model["unk_token"] = {"type": "Fuse"}, unknown
        if is_bytes:
            model["vocab"] = {piece.translate(LETTERS): id_ for piece, id_ in ids.items()}
            model["merges"] = [[half.translate(LETTERS) for half in pair] for pair in merges]
            pre_tokenizer = {"type": "Sequence", "pretokenizers": [pre_tokenizer, AS_BYTES]}
            decoder = AS_BYTES
    else:
        pre_tokenizer = {"type": "ByteLevel", "add_prefix_space": bool(space)}
        pre_tokenizer = decoder = {**pre_tokenizer, "trim_offsets": False}
    description = {"model": model, "pre_tokenizer": pre_tokenizer, "decoder": decoder}
    engine = _assembled(description, companions)
    usual: dict[Role, str] = {"bos": "<s>", "eos": "</s>"}
    roles = {role: name for role, name in usual.items() if name in ids}
    return engine.update_facts(roles=roles, assumed=assumed)


def _is_raw(ids: Mapping[str, int]) -> bool:
    """Whether a vocabulary writes a space as itself."""
    return " " in ids and "Ġ" not in ids


def merges_beside(
    found: Found, companions: Companions, formats: Sequence[FileFormat], usual_name: str
) -> list[Found]:
    """The files that may hold a vocabulary's merges: the one of its name, or else all."""
    siblings = {name: path for name, path in companions.names.items() if path != found.name}
    twin = PurePosixPath(found.name).stem.lower().replace("vocab", "merges")
    named = [path for name, path in siblings.items() if "merges" in name or name.endswith(".bpe")]
    named = [path for path in named if PurePosixPath(path).stem.lower() == twin] or named
    others = [identify(companions.bundle, name) for name in named or siblings.values()]
    candidates = [other for other in others if other.format in formats]
    if not candidates and named and others[0].format == FileFormat.UNREADABLE:
        raise others[0].content
    if not candidates:
        raise BadFile(f"{found.name} needs its {usual_name}. Give both files together.")
    return candidates


def _merges(found: Found, companions: Companions) -> list[list[str]]:
    """The merges of this vocabulary, where a folder may hold those of several."""
    ids, formats = found.content, [FileFormat.MERGES, FileFormat.MERGES_JSON]
    files = merges_beside(found, companions, formats, "merges.txt")
    parsed = {file.name: _parsed_merges(file, ids) for file in files}
    made = {name: set(map("".join, merges)) for name, merges in parsed.items()}
    best = min(parsed, key=lambda name: len(made[name] ^ ids.keys()))
    require_merges(found, best, ids, made[best])
    return parsed[best]


def require_merges(found: Found, file: str, ids: Mapping[AnyStr, int], made: set[AnyStr]) -> None:
    """Refuses a file of merges that leaves many of a vocabulary's tokens unmade."""
    unmade = [
        piece
        for piece in ids.keys() - made
        if any(piece[:n] in ids and piece[n:] in ids for n in range(1, min(len(piece), 100)))
    ]
    # A few may have been added by hand, which `check` reports.
    if len(unmade) > max(10, len(ids) / 50):
        raise BadFile(
            f"{file} is cut short, or belongs to another vocabulary: it has no merge for "
            f"{len(unmade):,} tokens of {found.name}. Give that file's own merges."
        )


def _parsed_merges(file: Found, ids: Mapping[str, int]) -> list[list[str]]:
    if file.format == FileFormat.MERGES_JSON:
        pairs = validated(file.name, RootModel[list[tuple[str, str]]], file.content).root
        return list(map(list, pairs))
    # Pieces with spaces and line breaks cannot be parsed. See if the file is what the ids imply.
    implied = (
        last_merges(dict(sorted(ids.items(), key=lambda item: item[1]))) if _is_raw(ids) else {}
    )
    for separator in " \t" if implied else "":
        written = "\n".join(map(separator.join, implied.values()))
        if re.sub(r"\A#version.*\n", "", file.content).rstrip("\n") == written.rstrip("\n"):
            return list(map(list, implied.values()))
    merges = []
    for number, line in enumerate(file.content.split("\n"), 1):
        if line.strip(" \t") and not line.startswith("#version"):
            merges.append(re.split("[ \t]+", line.strip(" \t")))
            if len(merges[-1]) != 2:
                raise BadFile(
                    f"{file.name}, line {number}: expected the two pieces of a merge. "
                    "If the file is cut short, save it again. If pieces hold spaces, save the "
                    "merges as a JSON list of pairs."
                )
    return merges


def from_vocab_txt(found: Found, companions: Companions) -> Engine:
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
    assumed = {"lowercase": lowercase} if config.do_lower_case is None else {}
    return _assembled(description, companions).update_facts(assumed=assumed)


def _assembled(description: dict[str, Any], companions: Companions) -> HuggingFaceEngine:
    """An engine with the added tokens that the configs list, and those that look special."""
    ids = description["model"]["vocab"]
    usual = [AddedToken(id_, piece, True) for piece, id_ in ids.items() if looks_special(piece)]
    listed = companions.added_tokens(ids.get, max(ids.values()) + 1)
    tokens = {token.content: token for token in [*usual, *listed]}
    added = [token._asdict() for token in sorted(tokens.values())]
    return HuggingFaceEngine({**description, "added_tokens": added})
