"""The files saved beside a vocabulary: its configs, added tokens and chat templates."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from explorer.engines.engine import ROLES, AddedToken, Engine, Role, Stored
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading import file_names
from explorer.loading.bundle import Bundle
from explorer.loading.formats import json_of, text_of
from explorer.loading.schemas import (
    AddedTokens,
    SpecialTokens,
    Templates,
    Token,
    TokenizerConfig,
    validated,
)

CONFIG, SPECIAL_MAP = "tokenizer_config.json", "special_tokens_map.json"


class Companions:
    """The validated configs in the folder of the vocabulary file `main`."""

    def __init__(self, bundle: Bundle, main: str) -> None:
        self.bundle, self.main = bundle, main
        self.names = bundle.beside(main)
        self.settings = self.json(CONFIG)
        self.config = validated(CONFIG, TokenizerConfig, self.settings)
        special_map = self.json(SPECIAL_MAP)
        self._special_map = validated(SPECIAL_MAP, SpecialTokens, special_map)
        # As in transformers: the map overrules a config of the older kind, and no other.
        is_older = "added_tokens_decoder" not in self.settings
        self._stated = {**self.settings, **special_map} if is_older else self.settings
        self._specials = validated(CONFIG, SpecialTokens, self._stated)
        self._unreadable: dict[str, str] = {}
        self.model = self._model_json("config.json")
        self._generation = self._model_json("generation_config.json")

    def json(self, name: str) -> dict[str, Any]:
        if name not in self.names:
            return {}
        content = json_of(name, self.bundle.read(self.names[name]))
        if not isinstance(content, dict):
            raise ExplorerError(f"{name} does not hold a JSON object. Save it again.")
        return content

    def _model_json(self, name: str) -> dict[str, Any]:
        """A config of the model. The tokenizer works without it, so damage is only recorded."""
        try:
            return self.json(name)
        except ExplorerError as error:
            self._unreadable[name] = str(error)
            return {}

    def transformers_class(self) -> str | None:
        """The class that `AutoTokenizer` is told to use, or else the type of model."""
        stated = (self.model.get(key) for key in ("tokenizer_class", "model_type"))
        return self.config.tokenizer_class or next((s for s in stated if isinstance(s, str)), None)

    def named_tokens(self) -> dict[str, Token]:
        named = {}
        for key, value in self._stated.items():
            if key.endswith("_token") and isinstance(value, str):
                named[key] = Token(content=value)
        named |= {key: value for key, value in self._specials if isinstance(value, Token)}
        if isinstance(self._specials.extra_special_tokens, dict):
            named |= self._specials.extra_special_tokens
        return {key: token for key, token in named.items() if token.content}

    def roles(self) -> dict[Role, str]:
        return _roles_in(self._specials)

    def added_tokens(self, id_of: Callable[[str], int | None], size: int) -> list[AddedToken]:
        """The added tokens that the configs list, by id. `size` counts only the vocabulary."""
        extra = self._extra_tokens()
        specials = {token.content: token for token in [*self.named_tokens().values(), *extra]}
        tokens = {}
        for id_, token in sorted(self._numbered().items()):
            special = token.special or token.content in specials
            tokens[token.content] = _added(id_, token, special)
        free = max([size, *(token.id + 1 for token in tokens.values())])
        for name, token in specials.items():
            # A role that the vocabulary lacks is more often a mistake, which the doctor reports.
            if name not in tokens and (known := id_of(name)) is not None:
                tokens[name] = _added(known, token, special=True)
            elif name not in tokens and token in extra:
                tokens[name] = _added(free, token, special=True)
                free += 1
        return sorted(token for token in tokens.values() if token.content)

    def _extra_tokens(self) -> list[Token]:
        extra = self._specials.extra_special_tokens or []
        listed = extra.values() if isinstance(extra, dict) else extra
        return [*(self._specials.additional_special_tokens or ()), *listed]

    def _numbered(self) -> dict[int, Token]:
        older = validated("added_tokens.json", AddedTokens, self.json("added_tokens.json"))
        tokens = {id_: Token(content=name) for name, id_ in older.root.items()}
        return tokens | (self.config.added_tokens_decoder or {})

    def lists_tokens(self) -> bool:
        return bool(self._numbered() or self._extra_tokens())

    def template_files(self) -> Iterator[tuple[str, str]]:
        """Each template that has a file of its own: its name, and its text."""
        if name := self.names.get("chat_template.jinja"):
            yield "default", text_of(name, self.bundle.read(name))
        folder = PurePosixPath(self.main).parent
        for name in self.bundle.files:
            path = PurePosixPath(name)
            if path.parent.parent == folder and file_names.is_template("/".join(path.parts[-2:])):
                yield path.stem, text_of(name, self.bundle.read(name))

    def templates(self) -> dict[str, str]:
        # A processor's chat_template.json counts only where the tokenizer has none.
        processor = validated("chat_template.json", Templates, self.json("chat_template.json"))
        return dict(self.template_files()) or self.config.by_name() or processor.by_name()

    def model_facts(self) -> dict[str, Any]:
        """The model's vocabulary size and stop ids, as fields of `Facts`."""
        text_model = self.model.get("text_config")
        model = {**self.model, **text_model} if isinstance(text_model, dict) else self.model
        size = model.get("vocab_size")
        facts: dict[str, Any] = {"model_size": size if type(size) is int and size > 0 else None}
        source = "generation_config.json" if self._generation else "config.json"
        stated = (self._generation or model).get("eos_token_id")
        ids = [n for n in (stated if isinstance(stated, list) else [stated]) if type(n) is int]
        return facts | {"stop_ids": ids, "stop_source": source if ids else None}

    def stored(self) -> Stored:
        """What each config states, for the doctor to compare with the others."""
        switches: dict[Role, bool | None] = {
            "bos": self.config.add_bos_token,
            "eos": self.config.add_eos_token,
        }
        return {
            "config_roles": _roles_in(self.config),
            "map_roles": _roles_in(self._special_map),
            "config_tokens": {id_: token.content for id_, token in self._numbered().items()},
            "unreadable": self._unreadable,
            "config_adds": {role: adds for role, adds in switches.items() if adds is not None},
        }

    def applied_to(self, engine: Engine) -> Engine:
        is_whole = file_names.base_name(self.main) == "tokenizer.json" and self.settings
        default_class = "TokenizersBackend" if is_whole else None
        templates = self.templates()
        engine.facts = replace(
            engine.facts,
            roles={**engine.facts.roles, **self.roles()},
            named_tokens={key: token.content for key, token in self.named_tokens().items()},
            template=templates.get("default"),
            templates=templates,
            transformers_class=self.transformers_class() or default_class,
            stored={**engine.facts.stored, **self.stored()},
            **self.model_facts(),
        )
        if self.config.split_special_tokens:
            engine.facts = replace(engine.facts, parses_specials=False)
        if engine.facts.wrapping is None and (adds := engine.facts.stored["config_adds"]):
            bos, eos = Tokenizer("", engine).wrapping()
            wrapping = (bos if adds.get("bos") else [], eos if adds.get("eos") else [])
            engine.facts = replace(engine.facts, wrapping=wrapping)
        return engine


def _added(id_: int, token: Token, special: bool) -> AddedToken:
    normalized = not special if token.normalized is None else token.normalized
    return AddedToken(id_, **token.model_dump())._replace(special=special, normalized=normalized)


def _roles_in(specials: SpecialTokens) -> dict[Role, str]:
    tokens = {role: getattr(specials, f"{role}_token") for role in ROLES}
    return {role: token.content for role, token in tokens.items() if token and token.content}
