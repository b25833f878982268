"""One function for each file format, from its content to an engine."""

import re
from binascii import a2b_base64
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

from explorer.engines import byte_alphabet
from explorer.engines.engine import CONTROL, Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine, RankTable, check_pattern
from explorer.engines.spm import SentencePieceEngine
from explorer.engines.symbols import Granularity, SymbolEngine
from explorer.errors import ExplorerError, explained
from explorer.loading import catalogue
from explorer.loading.bundle import Bundle
from explorer.loading.companions import Companions
from explorer.loading.formats import Format, Found, survey

# Older Tekken files leave out their control tokens' names.
TEKKEN_CONTROLS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def read(found: Found, bundle: Bundle) -> Engine:
    companions = Companions(bundle, found.name)
    with explained(f"{found.name} is not valid as {found.format}", "Save or export it again."):
        return companions.applied_to(READERS[found.format](found, companions))


def _with_facts(engine: Engine, **facts: Any) -> Engine:
    engine.facts = replace(engine.facts, **facts)
    return engine


def ranks_from_vocab_json(found: Found) -> Engine:
    """GPT-2's `vocab.json` numbers its tokens in the order of their merges: they are ranks."""
    ordinary = (item for item in found.content.items() if not CONTROL.fullmatch(item[0]))
    ranks = {byte_alphabet.spelling(piece): id_ for piece, id_ in ordinary}
    return RankEngine(RankTable(ranks, catalogue.patterns()["gpt2"]))


def _ranks(found: Found, companions: Companions) -> Engine:
    ranks = {}
    for number, line in enumerate(found.content.split("\n"), 1):
        if line.strip():
            try:
                token, rank = line.split()
                ranks[a2b_base64(token, strict_mode=True)] = int(rank)
            except ValueError:
                raise ExplorerError(
                    f"{found.name}, line {number}: expected a base64 token and its rank. "
                    "The file may be cut short: save it again."
                ) from None
    # A rank file has no pattern. That of the OpenAI encoding nearest in size is a fair start.
    name = "gpt2" if len(ranks) < 75_000 else "cl100k" if len(ranks) < 150_000 else "o200k"
    engine = RankEngine(RankTable(ranks, catalogue.patterns()[name]))
    return _with_facts(engine, assumed={"pattern": name})


def _tekken(found: Found, companions: Companions) -> Engine:
    config = found.content["config"]
    shift = config["default_num_special_tokens"]
    kept = found.content["vocab"][: config["default_vocab_size"] - shift]
    ranks = {a2b_base64(entry["token_bytes"]): entry["rank"] for entry in kept}
    listed = {e["rank"]: e["token_str"] for e in found.content.get("special_tokens") or ()}
    names = listed or dict(enumerate(TEKKEN_CONTROLS.split()))
    specials = {names.get(id_, f"<SPECIAL_{id_}>"): id_ for id_ in range(shift)}
    check_pattern(config["pattern"])
    engine = RankEngine(RankTable(ranks, config["pattern"], specials, shift=shift))
    roles = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>"}
    return _with_facts(engine, parses_specials=False, roles=roles)


def _symbols(found: Found, companions: Companions) -> Engine:
    ids, config = found.content, companions.config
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
        raise ExplorerError(
            "tokenizer_config.json has a bad granularity or unk_id. "
            'Use "byte", "char" or "word", and a whole number.'
        )
    return _with_facts(SymbolEngine(ids, granularity, unk_id), assumed=assumed)  # type: ignore[arg-type]


def _assembled(description: dict[str, Any], companions: Companions) -> HuggingFaceEngine:
    """Older formats keep their added tokens in the companions, or only by convention."""
    ids = description["model"]["vocab"]
    usual = [
        {"content": p, "id": n, "special": True} for p, n in ids.items() if CONTROL.fullmatch(p)
    ]
    tokens = {token["content"]: token for token in [*usual, *companions.added_tokens(ids)]}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    added = [{**plain, **token} for token in sorted(tokens.values(), key=lambda t: t["id"])]
    return HuggingFaceEngine({**description, "added_tokens": added})


def _vocab_json(found: Found, companions: Companions) -> Engine:
    ids, siblings = found.content, companions.bundle.beside(found.name)
    named = [path for name, path in siblings.items() if "merges" in name or name.endswith(".bpe")]
    others, problems = survey(companions.bundle, named or list(siblings.values()))
    candidates = [other for other in others if other.format == Format.MERGES]
    if not candidates:
        missing = ExplorerError(f"{found.name} needs its merges.txt. Give both files together.")
        raise problems.get(named[0], missing) if named else missing
    lines = (line.strip(" \t") for line in candidates[0].content.split("\n"))
    merges = [re.split("[ \t]+", line) for line in lines if line and line[:8] != "#version"]
    model = {"type": "BPE", "vocab": ids, "merges": merges}
    if "Ġ" not in ids and any(piece.endswith("</w>") for piece in ids):
        model |= {"end_of_word_suffix": "</w>", "unk_token": "<unk>" if "<unk>" in ids else None}
        pre_tokenizer: dict[str, Any] = {"type": "BertPreTokenizer"}
        decoder = {"type": "BPEDecoder", "suffix": "</w>"}
    else:
        space = bool(companions.config.get("add_prefix_space"))
        pre_tokenizer = {"type": "ByteLevel", "add_prefix_space": space, "trim_offsets": False}
        decoder = pre_tokenizer
    description = {"model": model, "pre_tokenizer": pre_tokenizer, "decoder": decoder}
    roles = {role: name for role, name in (("bos", "<s>"), ("eos", "</s>")) if name in ids}
    return _with_facts(_assembled(description, companions), roles=roles)


def _vocab_txt(found: Found, companions: Companions) -> Engine:
    pieces = [line.rstrip(" \t") for line in found.content.rstrip("\n \t").split("\n")]
    if "" in pieces:
        raise ExplorerError(
            f"{found.name}, line {pieces.index('') + 1}: it is blank, and a token's id is its "
            "line number. Remove the line, or put the missing token on it."
        )
    ids = {piece: id_ for id_, piece in enumerate(pieces)}
    cased = any(piece != piece.lower() for piece in pieces if not re.match(r"[\[<].+", piece))
    lowercase = companions.config.get("do_lower_case", not cased)
    model = {
        "type": "WordPiece",
        "vocab": ids,
        "unk_token": companions.roles().get("unk", "[UNK]"),
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    description = {
        "model": model,
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": companions.config.get("tokenize_chinese_chars", True),
            "strip_accents": companions.config.get("strip_accents"),
            "lowercase": lowercase,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
    }
    if "[CLS]" in ids and "[SEP]" in ids:
        marks = {"cls": ["[CLS]", ids["[CLS]"]], "sep": ["[SEP]", ids["[SEP]"]]}
        description["post_processor"] = {"type": "BertProcessing", **marks}
    assumed = {} if "do_lower_case" in companions.config else {"lowercase": lowercase}
    return _with_facts(_assembled(description, companions), assumed=assumed)


def _merges_alone(found: Found, companions: Companions) -> Engine:
    raise ExplorerError(
        f"{found.name} looks like merges without a vocabulary. "
        "Give the folder, with vocab.json or bpe_vocab.json in it."
    )


READERS: dict[Format, Callable[[Found, Companions], Engine]] = {
    Format.TOKENIZER_JSON: lambda found, _: HuggingFaceEngine(found.content),
    Format.SENTENCEPIECE: lambda found, _: SentencePieceEngine(found.content),
    Format.TEKKEN: _tekken,
    Format.SYMBOLS: _symbols,
    Format.RANKS: _ranks,
    Format.VOCAB_JSON: _vocab_json,
    Format.VOCAB_TXT: _vocab_txt,
    Format.MERGES: _merges_alone,
}
