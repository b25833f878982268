"""The files saved beside a vocabulary: its config, special-token map and chat template."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from explorer.engines.engine import ROLES, Engine, Role
from explorer.errors import ExplorerError
from explorer.loading.bundle import Bundle
from explorer.loading.formats import json_of, text_of


class Companions:
    def __init__(self, bundle: Bundle, main: str) -> None:
        self.bundle = bundle
        self._names = bundle.beside(main)
        self.config = self._json("tokenizer_config.json")
        self._special_map = self._json("special_tokens_map.json")

    def _json(self, name: str) -> dict[str, Any]:
        if name not in self._names:
            return {}
        content = json_of(name, self.bundle.read(self._names[name]))
        if not isinstance(content, dict):
            raise ExplorerError(f"{name} does not hold a JSON object. Save it again.")
        return content

    def roles(self) -> dict[Role, str]:
        return {**roles_in(self._special_map), **roles_in(self.config)}

    def added_tokens(self, ids: Mapping[str, int]) -> list[dict[str, Any]]:
        """As `tokenizer.json` would list them. A later one overrides an earlier."""
        listed = self._json("added_tokens.json")
        ids = {**ids, **listed}
        specials = [*self.roles().values(), *self.config.get("additional_special_tokens", ())]
        return [
            *({"content": piece, "id": id_} for piece, id_ in listed.items()),
            *(
                {"content": p, "id": ids[p], "special": True}
                for p in map(_name, specials)
                if p in ids
            ),
            *({**t, "id": int(n)} for n, t in self.config.get("added_tokens_decoder", {}).items()),
        ]

    def applied_to(self, engine: Engine) -> Engine:
        template = template_in(self.config.get("chat_template"))
        if name := self._names.get("chat_template.jinja"):
            template = text_of(name, self.bundle.read(name))
        stored = {
            **engine.facts.stored,
            "config_roles": roles_in(self.config),
            "map_roles": roles_in(self._special_map),
            "config_tokens": self.config.get("added_tokens_decoder") or {},
        }
        roles = {**engine.facts.roles, **self.roles()}
        engine.facts = replace(engine.facts, roles=roles, template=template, stored=stored)
        return engine


def _name(token: str | dict[str, str]) -> str:
    return str(token["content"] if isinstance(token, dict) else token)


def roles_in(config: Mapping[str, Any]) -> dict[Role, str]:
    return {role: _name(config[f"{role}_token"]) for role in ROLES if config.get(f"{role}_token")}


def template_in(stored: object) -> str | None:
    """A config holds one template, or several by name."""
    if isinstance(stored, list):
        stored = {entry["name"]: entry["template"] for entry in stored}
    if isinstance(stored, dict):
        stored = stored.get("default")
    return stored if isinstance(stored, str) else None
