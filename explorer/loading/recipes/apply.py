"""Applies a recipe to its base tokenizer, whichever library runs that."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

import tiktoken
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import SPACE_MARK
from explorer.engines.engine import ROLES, AddedToken, Engine, Facts, Role, Rules
from explorer.engines.huggingface import STAGES, HuggingFaceEngine, flattened
from explorer.engines.ranks import RankEngine, check_pattern
from explorer.engines.spm import PIECE, SentencePieceEngine
from explorer.engines.symbols import Granularity, SymbolEngine
from explorer.engines.vocabulary import Vocabulary
from explorer.loading import catalogue
from explorer.loading.recipes import split_rules
from explorer.loading.recipes.recipe import Recipe
from explorer.loading.to_tokenizer_json import description_of, split_into, with_ids_pinned

RANKS = "a rank-based base, such as gpt2 or a .tiktoken file"
# The keys that only some engines can obey.
NEEDS: list[tuple[str, set[Rules], str]] = [
    ("pattern", {"ranks", "pipeline"}, RANKS),
    ("pattern_prefix replace_specials shift reserved", {"ranks"}, RANKS),
    ("granularity unk_id", {"symbols"}, "a symbol BPE as its base"),
    ("lowercase", {"pipeline"}, "a WordPiece base, such as a vocab.txt"),
    ("prefix_space", {"pipeline"}, 'a vocab.json or tokenizer.json in "▁" style as its base'),
    ("indentation", {"ranks", "pipeline"}, f"a tokenizer.json, or {RANKS}"),
    (
        "specials added digits match_specials pad_to_multiple",
        {"ranks", "pipeline", "pieces"},
        f"a tokenizer.json, a SentencePiece model, or {RANKS}",
    ),
]


def applied(recipe: Recipe, base: Engine) -> Engine:
    """A new engine: the base, as the recipe changes it."""
    for keys, forms, needed in NEEDS:
        for key in keys.split():
            if key in recipe.values and base.editable_as not in forms:
                recipe.fail(key, f"{key} needs {needed}. Remove it, or change the base.")
    engine = copy.copy(EDITS[base.editable_as](base, recipe) if base.editable_as else base)
    engine.facts = _facts(recipe, base.facts, engine)
    return engine


def _facts(recipe: Recipe, before: Facts, engine: Engine) -> Facts:
    """The new engine's facts: the base's, except where the recipe changes them."""
    values, after = recipe.values, engine.facts
    keeps_specials = not values.get("replace_specials")
    keeps_ids = keeps_specials and not values.get("shift")
    stored = before.stored.copy()
    for key in (*STAGES, "added_tokens"):
        if key in after.stored:
            stored[key] = after.stored[key]
    # Some bases match no typed special token, but whoever adds one means to type it.
    parses = values.get("match_specials", "specials" in values or before.parses_specials)
    # A maker's library knows nothing of a recipe, so the folder's own templates take over.
    templates = before.templates or stored.get("unused_templates", {})
    return replace(
        after,
        size=after.size and _padded(recipe, after.size),
        parses_specials=parses,
        roles={
            **after.roles,
            **(before.roles if keeps_specials else {}),
            **_roles(recipe, engine),
        },
        wrapping=before.wrapping if keeps_ids else after.wrapping,
        template=values.get("chat_template", templates.get("default", before.template)),
        templates={} if "chat_template" in values else templates,
        named_tokens=before.named_tokens if keeps_specials else {},
        stop_ids=before.stop_ids if keeps_ids else (),
        stop_source=before.stop_source if keeps_ids else None,
        model_size=before.model_size if keeps_ids else None,
        checkpoint=before.checkpoint if keeps_ids else None,
        max_length=before.max_length,
        max_length_source=before.max_length_source,
        chat_specials="parse" if parses and not before.parses_specials else before.chat_specials,
        template_caveat=None,
        required=[*before.required, *map(str, values.get("required", ()))],
        stored=stored,
        assumed={key: value for key, value in before.assumed.items() if key not in values},
    )


def _roles(recipe: Recipe, engine: Engine) -> dict[Role, str]:
    named = {role: recipe.values[role] for role in ROLES if role in recipe.values}
    for role, name in named.items():
        vocabulary = None if name in engine.facts.specials else engine.vocabulary
        if vocabulary and vocabulary.id_of(name) is None:
            recipe.fail(role, f"{name!r} is not in the vocabulary. Add it under specials.")
    return named


def _padded(recipe: Recipe, size: int) -> int:
    multiple = recipe.values.get("pad_to_multiple") or 1
    padded: int = -(-size // multiple) * multiple
    recipe.require_id(padded - 1, "pad_to_multiple", "padding makes the last id")
    return padded


def _symbols(base: SymbolEngine, recipe: Recipe) -> Engine:
    granularity = recipe.values.get("granularity", base.granularity).lower()
    if granularity not in get_args(Granularity):
        recipe.fail("granularity", 'granularity must be "byte", "char" or "word".')
    recipe.require_id(recipe.values.get("unk_id", 0), "unk_id", "unk_id is")
    return SymbolEngine(base.ids, granularity, recipe.values.get("unk_id", base.unk_id))


def _ranks(base: RankEngine, recipe: Recipe) -> Engine:
    table, shift = base.table, recipe.values.get("shift", 0)
    inherited = {} if recipe.values.get("replace_specials") else table.specials

    def known(key: str, name: str) -> int | None:
        return (table.specials if key == "specials" else table.reserved).get(name)

    ids = recipe.assign_ids(("specials", "reserved"), base.facts.size or 0, known)
    table = replace(
        table,
        pattern=_pattern(recipe, table.pattern),
        specials={name: id_ + shift for name, id_ in inherited.items()} | ids["specials"],
        reserved={name: id_ + shift for name, id_ in table.reserved.items()} | ids["reserved"],
        shift=table.shift + shift,
    )
    if "added" not in recipe.values:
        return RankEngine(table)
    # tiktoken has no added tokens but specials.
    with recipe.errors_at("added"):
        converted = HuggingFaceEngine(description_of(RankEngine(table)))
    return _tokenizer_json(converted, recipe.only("added"))


def _pattern(recipe: Recipe, pattern: str) -> str:
    values = recipe.values
    if "pattern" in values:
        pattern = catalogue.pattern_for(values["pattern"])
        with recipe.errors_at("pattern"):
            _require_usable(pattern)
    if prefix := values.get("pattern_prefix"):
        pattern = prefix + ("" if prefix.endswith("|") else "|") + pattern
        with recipe.errors_at("pattern_prefix"):
            _require_usable(pattern)
    for key in split_rules.KINDS:
        if key in values:
            with recipe.errors_at(key):
                pattern = split_rules.in_pattern(pattern, key, values[key])
                check_pattern(pattern)
    return pattern


def _require_usable(pattern: str) -> None:
    check_pattern(pattern)
    # tiktoken panics at an empty match, unless it has a token for one.
    table = {bytes([byte]): byte for byte in range(256)} | {b"": 256}
    probe = tiktoken.Encoding("probe", pat_str=pattern, mergeable_ranks=table, special_tokens={})
    with explained("The pattern cannot split a short text", "Simplify it."):
        if 256 in probe.encode("if a == 12:\n    B"):
            raise ExplorerError("The pattern matches an empty text. Use + in place of * or ?.")


def _tokenizer_json(base: HuggingFaceEngine, recipe: Recipe) -> Engine:
    values = recipe.values
    changes = {"lowercase", "prefix_space", "pattern", "specials", "added", *split_rules.KINDS}
    if not values.keys() & changes:
        return base
    description = base.description()
    if "lowercase" in values:
        _require_stage(recipe, "lowercase", description["normalizer"], "BertNormalizer")
        description["normalizer"]["lowercase"] = values["lowercase"]
    if "prefix_space" in values:
        _require_stage(recipe, "prefix_space", description["pre_tokenizer"], "Metaspace")
        for stage in (description["pre_tokenizer"], description["decoder"]):
            if stage and stage["type"] == "Metaspace":
                stage["prepend_scheme"] = "always" if values["prefix_space"] else "never"
    if "pattern" in values:
        stages = flattened(description["pre_tokenizer"])
        splits = [stage for stage in stages if stage["type"] == "Split"]
        if len(splits) != 1:
            recipe.fail("pattern", f"pattern needs {RANKS}, or one with a single Split stage.")
        splits[0] |= split_into(_pattern(recipe.only("pattern"), ""))
    for key in split_rules.KINDS:
        if key in values:
            with recipe.errors_at(key):
                description = split_rules.in_pipeline(description, key, values[key])

    tokens = _added_tokens(recipe, base.vocabulary)
    listed = {token["content"]: token for token in description["added_tokens"]}
    for token in tokens:
        listed.setdefault(token.content, token._asdict())["special"] = token.special
    description["added_tokens"] = sorted(listed.values(), key=lambda token: token["id"])
    engine = HuggingFaceEngine(description)
    if all(engine.library.token_to_id(name) == token["id"] for name, token in listed.items()):
        return engine
    if isinstance(description["model"]["vocab"], list):
        key = "specials" if "specials" in values else "added"
        recipe.fail(key, "a Unigram's ids can have no gap. Leave them out, or number on.")
    return HuggingFaceEngine(with_ids_pinned(description))


def _require_stage(recipe: Recipe, key: str, stage: Any, kind: str) -> None:
    if not stage or stage["type"] != kind:
        recipe.fail(key, f"{key} needs a base with a {kind} stage. Remove it, or change the base.")


def _sentencepiece(base: SentencePieceEngine, recipe: Recipe) -> Engine:
    if not recipe.values.keys() & {"specials", "added", "digits"}:
        return base
    proto = ModelProto.FromString(base.data)
    if "digits" in recipe.values:
        _without_numbers(recipe, proto)
    outside = list(base.added)
    for token in _added_tokens(recipe, base.vocabulary, SPACE_MARK):
        kind = PIECE.CONTROL if token.special else PIECE.USER_DEFINED
        if token.id < len(proto.pieces) and proto.pieces[token.id].type == kind:
            continue
        if token.id < len(proto.pieces) and proto.pieces[token.id].type == PIECE.NORMAL:
            proto.pieces[token.id].type = kind
        elif token.id == len(proto.pieces) and not base.added:
            piece = token.content if token.special else token.content.replace(" ", SPACE_MARK)
            proto.pieces.add(piece=piece, type=kind)
        else:
            # The model's own ids can have no gap.
            outside.append(token._replace(normalized=False))
    with recipe.errors_at("specials" if "specials" in recipe.values else "added"):
        return SentencePieceEngine(proto.SerializeToString(), outside)


def _without_numbers(recipe: Recipe, proto: Any) -> None:
    with recipe.errors_at("digits"):
        if split_rules.rule_for("digits", recipe.values["digits"]).pattern != split_rules.DIGIT:
            raise ExplorerError(
                'SentencePiece has no split pattern, so digits can only be "single". '
                "For another rule, save it as a tokenizer.json, and build on that."
            )
    for piece in proto.pieces:
        if piece.type == PIECE.NORMAL and piece.piece[1:] and split_rules.has_digit(piece.piece):
            piece.type = PIECE.UNUSED


def _added_tokens(recipe: Recipe, vocabulary: Vocabulary, space: str = " ") -> list[AddedToken]:
    """The recipe's special and added tokens. No two may share an id in these libraries.

    `space` is how the vocabulary writes one in an added token.
    """

    def known(key: str, name: str) -> int | None:
        return vocabulary.id_of(name if key == "specials" else name.replace(" ", space))

    tokens: dict[int, AddedToken] = {}
    for key, ids in recipe.assign_ids(("specials", "added"), vocabulary.size, known).items():
        entries = recipe.tokens(key)
        for name, id_ in ids.items():
            own, clash = known(key, name), None
            if own is not None and own != id_:
                clash = f"{name} has id {own} already"
            elif id_ in tokens or (own is None and id_ in vocabulary.spellings):
                holder = tokens[id_].content if id_ in tokens else vocabulary.piece(id_)
                clash = f"id {id_} is taken by {holder}"
            if clash:
                fix = f'Write "next" in place of the id, or use one from {vocabulary.size} up.'
                recipe.fail(key, f"{clash}. {fix}", entries[name][1])
            is_special = key == "specials"
            # As `add_tokens` and `add_special_tokens` have it.
            tokens[id_] = AddedToken(id_, name, is_special, normalized=not is_special)
    return sorted(tokens.values())


# What gives an engine a recipe's tokens and split rules.
EDITS: dict[Rules, Callable[[Any, Recipe], Engine]] = {
    "ranks": _ranks,
    "pipeline": _tokenizer_json,
    "pieces": _sentencepiece,
    "symbols": _symbols,
}
