"""One function for each file format, from its content to an engine of the format's own library."""

import operator
import re
from binascii import a2b_base64
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, get_args

from pydantic import Field

from explorer.core.errors import ExplorerError
from explorer.engines.engine import AddedToken, Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine, RankTable, check_pattern
from explorer.engines.spm import SentencePieceEngine
from explorer.engines.symbols import Granularity, SymbolEngine
from explorer.loading import catalogue, file_names
from explorer.loading.config_files import Companions, Id, Schema, validated
from explorer.loading.formats import BadFile, FileFormat, Found
from explorer.loading.rank_pattern import fitting_pattern
from explorer.loading.source_files import ORIGINS

# Older Tekken files leave out their control tokens' names.
TEKKEN_CONTROLS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def read(found: Found, companions: Companions) -> Engine:
    """The engine that a format's reader makes, with the facts that the configs add."""
    reader = resolve_name(f"explorer.loading.{found.format.value.reader}")
    try:
        engine: Engine = reader(found, companions)
        companions.applied_to(engine, found.format == FileFormat.TOKENIZER_JSON)
    except BadFile:
        raise
    except ExplorerError as error:
        raise BadFile(f"{found.name} is not valid as {found.format}. {error}") from error
    ORIGINS[engine] = replace(companions.bundle, main=found.name)
    return engine


def _with_facts(engine: Engine, **facts: Any) -> Engine:
    engine.facts = replace(engine.facts, **facts)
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
    return _with_facts(engine, assumed={"pattern": pattern})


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
        return _with_facts(engine, parses_specials=False, maker="mistral")
    return engine.with_added(added)


def from_json(found: Found, companions: Companions) -> Engine:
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
    return _with_facts(_as_mistral(engine, companions), roles=roles)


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
    return _with_facts(SymbolEngine(ids, granularity, unk_id), assumed=assumed)  # type: ignore[arg-type]
