"""Recipes: a few lines of TOML that derive a tokenizer from a base. See docs/your-own.md."""

import copy
import difflib
import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self, get_args

from explorer import policy
from explorer.engines.engine import ROLES, Engine
from explorer.engines.huggingface import HuggingFaceEngine
from explorer.engines.ranks import RankEngine, check_pattern
from explorer.engines.symbols import Granularity, SymbolEngine
from explorer.errors import ExplorerError, explained
from explorer.loading import catalogue

VERSION = 1
RANK_KEYS: dict[str, type] = {
    "pattern": str,
    "pattern_prefix": str,
    "specials": dict,
    "replace_specials": bool,
    "match_specials": bool,
    "shift": int,
    "reserved": dict,
    "pad_to_multiple": int,
}
SYMBOL_KEYS: dict[str, type] = {"granularity": str, "unk_id": int}
KEYS: dict[str, type] = {
    "version": int,
    "base": str,
    "name": str,
    "required": list,
    "lowercase": bool,
    **{str(role): str for role in ROLES},
    **RANK_KEYS,
    **SYMBOL_KEYS,
}
EXPECTED = {
    str: "text in quotes",
    int: "a whole number, 0 or more",
    bool: "true or false",
    list: 'a list such as ["<s>"]',
    dict: 'a table of lines such as "<s>" = 1',
}
RANGE = re.compile(r"\{(\d{1,7})\.\.(\d{1,7})\}")
MOST_SPECIALS = 20_000


@dataclass(frozen=True)
class Recipe:
    values: Mapping[str, Any]
    file: str = "recipe"
    text: str = ""

    @classmethod
    def parse(cls, file: str, text: str) -> Self:
        policy.require_size(file, len(text), policy.current().recipe_bytes, "Use ranges in it.")
        with explained(f"{file} is not valid TOML", "Correct it; patterns go in single quotes."):
            recipe = cls(tomllib.loads(text), file, text)
        for key, value in recipe.values.items():
            if key not in KEYS:
                near = difflib.get_close_matches(key.lower(), KEYS, n=1)
                fix = f"Did you mean {near[0]}?" if near else f"Use: {', '.join(KEYS)}."
                recipe.fail(key, f"{key} is not a recipe key. {fix}")
            if type(value) is not KEYS[key] or (isinstance(value, int) and value < 0):
                recipe.fail(key, f"{key} must be {EXPECTED[KEYS[key]]}.")
        if recipe.values.get("version") != VERSION:
            recipe.fail("version", f"a recipe for this release must say version = {VERSION}.")
        if "base" not in recipe.values:
            recipe.fail("base", 'there is no base. Add one, such as base = "gpt2".')
        return recipe

    def fail(self, key: str, message: str) -> NoReturn:
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}[\"' \t]*[=\]]", self.text, re.M)
        line = self.text.count("\n", 0, found.start()) + 1 if found else 1
        raise ExplorerError(f"{self.file}, line {line}: {message}")

    def applied_to(self, base: Engine) -> Engine:
        values = self.values
        for keys, needed, kind in (
            (RANK_KEYS, RankEngine, "a rank-based base, such as gpt2 or a .tiktoken file"),
            (SYMBOL_KEYS, SymbolEngine, "a symbol BPE as its base"),
        ):
            for key in keys:
                if key in values and not isinstance(base, needed):
                    self.fail(key, f"{key} needs {kind}. Remove it, or change the base.")
        if "lowercase" in values:
            engine = self._recased(base)
        elif isinstance(base, RankEngine):
            engine = self._reranked(base)
        elif isinstance(base, SymbolEngine):
            granularity = values.get("granularity", base.granularity).lower()
            if granularity not in get_args(Granularity):
                self.fail("granularity", 'granularity must be "byte", "char" or "word".')
            engine = SymbolEngine(base.ids, granularity, values.get("unk_id", base.unk_id))
        else:
            engine = copy.copy(base)

        before, after = base.facts, engine.facts
        inherited = {} if values.get("replace_specials") else before.roles
        named = {role: values[role] for role in ROLES if role in values}
        for role, name in named.items():
            if (
                engine.vocabulary
                and name not in after.specials
                and engine.vocabulary.id_of(name) is None
            ):
                self.fail(
                    role, f"{name!r} is not in the vocabulary. Check it, or add it as a special."
                )
        multiple = values.get("pad_to_multiple") or 1
        engine.facts = replace(
            after,
            size=after.size and -(-after.size // multiple) * multiple,
            parses_specials=values.get("match_specials", before.parses_specials),
            roles={**after.roles, **inherited, **named},
            template=before.template,
            required=[*before.required, *map(str, values.get("required", ()))],
            stored=before.stored,
            assumed={key: value for key, value in before.assumed.items() if key not in values},
        )
        return engine

    def _recased(self, base: Engine) -> Engine:
        if isinstance(base, HuggingFaceEngine):
            description = base.description()
            if (description["normalizer"] or {}).get("type") == "BertNormalizer":
                description["normalizer"]["lowercase"] = self.values["lowercase"]
                return HuggingFaceEngine(description)
        self.fail("lowercase", "lowercase needs a WordPiece base, such as a vocab.txt. Remove it.")

    def _reranked(self, base: RankEngine) -> Engine:
        values, table = self.values, base.table
        pattern = values.get("pattern", table.pattern)
        pattern = catalogue.patterns().get(pattern, pattern)
        if prefix := values.get("pattern_prefix"):
            pattern = prefix + ("" if prefix.endswith("|") else "|") + pattern
        try:
            check_pattern(pattern)
        except ExplorerError as error:
            self.fail("pattern_prefix" if prefix else "pattern", str(error))
        shift = values.get("shift", 0)
        specials = {**({} if values.get("replace_specials") else table.specials)}
        specials |= self._tokens("specials")
        reserved = {name: id_ + shift for name, id_ in table.reserved.items()}
        return RankEngine(
            replace(
                table,
                pattern=pattern,
                specials={name: id_ + shift for name, id_ in specials.items()},
                reserved=reserved | self._tokens("reserved"),
                shift=table.shift + shift,
            )
        )

    def _tokens(self, key: str) -> dict[str, int]:
        """A table of names and ids. `"<x{0..2}>" = 7` is short for three lines."""
        tokens: dict[str, int] = {}
        for name, id_ in self.values.get(key, {}).items():
            if name in KEYS:
                self.fail(name, f"{name} is inside the [{key}] table. Move it above that line.")
            if not name or type(id_) is not int or not 0 <= id_ <= policy.current().highest_id:
                self.fail(name, 'each token needs a name and an id, as in "<s>" = 1.')
            found = RANGE.search(name)
            numbers = range(int(found[1]), int(found[2]) + 1) if found else range(1)
            if not numbers or len(tokens) + len(numbers) > MOST_SPECIALS:
                self.fail(name, f"a range must count up, to {MOST_SPECIALS:,} tokens in all.")
            tokens |= {RANGE.sub(str(n), name, 1): id_ + at for at, n in enumerate(numbers)}
        return tokens


def restating(base: str, assumed: Mapping[str, Any]) -> str:
    """A recipe that says aloud what loading assumed, for the user to change."""
    values = {"version": VERSION, "base": base, **assumed}
    return "".join(f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in values.items())
