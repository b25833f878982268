"""Applies a recipe to its base tokenizer. See docs/recipes.md."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import tomlkit

from explorer.engines.engine import ROLES, Engine, Facts, Role
from explorer.engines.huggingface import STAGES, HuggingFaceEngine
from explorer.engines.ranks import RankEngine
from explorer.engines.spm import SentencePieceEngine
from explorer.engines.symbols import SymbolEngine
from explorer.loading.recipes import recipe_engines
from explorer.loading.recipes.recipe_text import VERSION, RecipeText

RANKS = "a rank-based base, such as gpt2 or a .tiktoken file"
# The keys that only some engines can obey.
NEEDS: list[tuple[str, Any, str]] = [
    ("pattern pattern_prefix replace_specials shift reserved", RankEngine, RANKS),
    ("granularity unk_id", SymbolEngine, "a symbol BPE as its base"),
    ("lowercase", HuggingFaceEngine, "a WordPiece base, such as a vocab.txt"),
    ("prefix_space", HuggingFaceEngine, 'a vocab.json or tokenizer.json in "▁" style as its base'),
    ("indentation", RankEngine | HuggingFaceEngine, f"a tokenizer.json, or {RANKS}"),
    (
        "specials added digits match_specials pad_to_multiple",
        RankEngine | HuggingFaceEngine | SentencePieceEngine,
        f"a tokenizer.json, a SentencePiece model, or {RANKS}",
    ),
]


class Recipe(RecipeText):
    def applied_to(self, base: Engine) -> Engine:
        for keys, engines, needed in NEEDS:
            for key in keys.split():
                if key in self.values and not isinstance(base, engines):
                    self.fail(key, f"{key} needs {needed}. Remove it, or change the base.")
        engine = copy.copy(recipe_engines.changed(base, self))
        engine.facts = self._facts(base.facts, engine)
        return engine

    def _facts(self, before: Facts, engine: Engine) -> Facts:
        """The new engine's facts: the base's, except where the recipe changes them."""
        values, after = self.values, engine.facts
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
            size=after.size and self._padded(after.size),
            parses_specials=parses,
            roles={
                **after.roles,
                **(before.roles if keeps_specials else {}),
                **self._roles(engine),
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
            chat_specials="parse"
            if parses and not before.parses_specials
            else before.chat_specials,
            template_caveat=None,
            required=[*before.required, *map(str, values.get("required", ()))],
            stored=stored,
            assumed={key: value for key, value in before.assumed.items() if key not in values},
        )

    def _roles(self, engine: Engine) -> dict[Role, str]:
        named = {role: self.values[role] for role in ROLES if role in self.values}
        for role, name in named.items():
            vocabulary = None if name in engine.facts.specials else engine.vocabulary
            if vocabulary and vocabulary.id_of(name) is None:
                self.fail(role, f"{name!r} is not in the vocabulary. Add it under specials.")
        return named

    def _padded(self, size: int) -> int:
        multiple = self.values.get("pad_to_multiple") or 1
        padded: int = -(-size // multiple) * multiple
        self.require_id(padded - 1, "pad_to_multiple", "padding makes the last id")
        return padded


def recipe_stating(base: str, values: Mapping[str, Any]) -> str:
    """The text of a recipe with these values, for the user to edit."""
    return tomlkit.dumps({"version": VERSION, "base": base, **values})
