"""The files saved beside a vocabulary: its configs, added tokens and chat templates."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeGuard, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, RootModel, ValidationError

from explorer.core.errors import ExplorerError
from explorer.engines.engine import ROLES, AddedToken, Engine, Role, Stored
from explorer.engines.tokenizer import Tokenizer
from explorer.loading import file_names
from explorer.loading.bundle import Bundle
from explorer.loading.formats import BOM, BadFile, json_of, text_of

CONFIG, SPECIAL_MAP = "tokenizer_config.json", "special_tokens_map.json"
SENTENCE_BERT, POSITIONS = "sentence_bert_config.json", ("max_position_embeddings", "n_positions")
# By type of model: rows of the input embedding that its vocab_size leaves out. They are for tokens
# that it reads and never writes, such as Llama 3.2 Vision's <|image|>.
INPUT_ONLY_ROWS = {"mllama": 8, "mllama_text_model": 8}
# Settings of tokenizer_config.json that have fields of their own in `Facts`.
BULKY = ("added_tokens_decoder", "chat_template")
Id = Annotated[int, Field(ge=0, lt=2**32)]


class Schema(BaseModel):
    """The keys of a JSON file that we use. The others may hold anything."""

    model_config = ConfigDict(defer_build=True)


Validated = TypeVar("Validated", bound=BaseModel)


class Token(Schema):
    content: str
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool | None = None


NamedToken = Annotated[Token, BeforeValidator(lambda t: {"content": t} if type(t) is str else t)]


class NamedTemplate(Schema):
    name: str
    template: str


class Templates(Schema):
    chat_template: str | list[NamedTemplate] | dict[str, str] | None = None

    def by_name(self) -> dict[str, str]:
        if isinstance(self.chat_template, list):
            return {entry.name: entry.template for entry in self.chat_template}
        if isinstance(self.chat_template, str):
            return {"default": self.chat_template}
        return self.chat_template or {}


class SpecialTokens(Schema):
    bos_token: NamedToken | None = None
    eos_token: NamedToken | None = None
    unk_token: NamedToken | None = None
    sep_token: NamedToken | None = None
    pad_token: NamedToken | None = None
    cls_token: NamedToken | None = None
    mask_token: NamedToken | None = None
    additional_special_tokens: list[NamedToken] | None = None
    extra_special_tokens: list[NamedToken] | dict[str, NamedToken] | None = None


class TokenizerConfig(SpecialTokens, Templates):
    tokenizer_class: str | None = None
    added_tokens_decoder: dict[Id, Token] | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool | None = None
    split_special_tokens: bool | None = None
    sanitize_control_tokens: bool | None = None
    add_prefix_space: bool | None = None
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool = True


AddedTokens = RootModel[dict[str, Id]]


def validated(name: str, schema: type[Validated], content: Any) -> Validated:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
        keys = [str(key) for key in problem["loc"] if "[" not in str(key)]
        place = " ".join(".".join(keys).split())[:80]
        cause = "it is of the wrong kind" if problem["type"] == "model_type" else problem["msg"]
        raise BadFile(
            f"{name} has a bad {place}: {cause[0].lower()}{cause[1:]}. "
            "Correct it, or save it again."
        ) from None


class Companions:
    """The validated configs in the folder of the vocabulary file `main`."""

    def __init__(self, bundle: Bundle, main: str) -> None:
        self.bundle, self.main = bundle, main
        self.names = bundle.beside(main)
        self._with_bom: set[str] = set()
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

    def read(self, path: str) -> bytes:
        data = self.bundle.read(path)
        if data.startswith(BOM):
            self._with_bom.add(file_names.base_name(path))
        return data

    def json(self, name: str) -> dict[str, Any]:
        if name not in self.names:
            return {}
        content = json_of(name, self.read(self.names[name]))
        if not isinstance(content, dict):
            raise BadFile(f"{name} does not hold a JSON object. Save it again.")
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
            # A role that the vocabulary lacks is more often a mistake, which `check` reports.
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
        """The name and text of each template file. As in transformers, a BOM is part of it."""
        if name := self.names.get("chat_template.jinja"):
            yield "default", text_of(name, self.read(name), keep_bom=True)
        folder = PurePosixPath(self.main).parent
        for name in self.bundle.files:
            path = PurePosixPath(name)
            if path.parent.parent == folder and file_names.is_template("/".join(path.parts[-2:])):
                yield path.stem, text_of(name, self.read(name), keep_bom=True)

    def template_facts(self) -> dict[str, Any]:
        """The chat templates, as fields of `Facts`."""
        processor = validated("chat_template.json", Templates, self.json("chat_template.json"))
        templates = dict(self.template_files()) or self.config.by_name() or processor.by_name()
        default, caveat = templates.get("default"), None
        if processor.by_name().get("default", default) != default:
            caveat = (
                "chat_template.json holds another template, which AutoProcessor takes first. "
                "This is AutoTokenizer's. Delete the file that is out of date."
            )
        return {"template": default, "templates": templates, "template_caveat": caveat}

    def model_facts(self) -> dict[str, Any]:
        """The size, stop ids, context length and weights of the model, as fields of `Facts`."""
        inner = self.model.get("text_config")
        inner = inner if isinstance(inner, dict) else {}
        model = {**self.model, **inner}
        # As in transformers, the top level's stop ids overrule the text model's.
        stop_file = "generation_config.json" if self._generation else "config.json"
        stated = (self._generation or self.model).get("eos_token_id")
        if stated is None and not self._generation:
            stated = inner.get("eos_token_id")
        ids = [n for n in (stated if isinstance(stated, list) else [stated]) if type(n) is int]
        if self._generation and stated not in (None, ids, *ids):
            self._unreadable[stop_file] = f"{stop_file} has a bad eos_token_id. Give whole numbers."
        max_length, length_file = self._max_length(model)
        size = model.get("vocab_size")
        extra = INPUT_ONLY_ROWS.get(str(self.model.get("model_type")), 0)
        return {
            "model_size": size + extra if _is_count(size) else None,
            "stop_ids": ids,
            "stop_source": stop_file if ids else None,
            "max_length": max_length,
            "max_length_source": length_file,
            "checkpoint": self.bundle.checkpoint(self.main),
        }

    def _max_length(self, model: dict[str, Any]) -> tuple[int, str] | tuple[None, None]:
        """The most tokens that the model is used with, and the file that states it."""
        if _is_count(length := self._model_json(SENTENCE_BERT).get("max_seq_length")):
            return length, SENTENCE_BERT
        stated = [(self.settings.get("model_max_length"), CONFIG)]
        stated += [(model.get(key), "config.json") for key in POSITIONS]
        lengths = [(length, file) for length, file in stated if _is_count(length)]
        return min(lengths, key=lambda pair: pair[0]) if lengths else (None, None)

    def stored(self) -> Stored:
        """What each config states, for `check` to compare with the others."""
        adds = {role: getattr(self.config, f"add_{role}_token", None) for role in ROLES}
        self.read(self.main)  # For its BOM.
        model_type, classes = self.model.get("model_type"), self.model.get("architectures")
        return {
            "with_bom": sorted(self._with_bom),
            "model_type": model_type if isinstance(model_type, str) else None,
            "architectures": list(map(str, classes)) if isinstance(classes, list) else [],
            "tokenizer_config": {k: v for k, v in self.settings.items() if k not in BULKY},
            "config_roles": _roles_in(self.config),
            "map_roles": _roles_in(self._special_map),
            "config_tokens": {id_: token.content for id_, token in self._numbered().items()},
            "unreadable": self._unreadable,
            "config_adds": {role: stated for role, stated in adds.items() if stated is not None},
        }

    def applied_to(self, engine: Engine, is_tokenizer_json: bool) -> Engine:
        """The engine, with the facts that these files add."""
        is_whole = file_names.base_name(self.main) == "tokenizer.json" and self.settings
        default_class = "TokenizersBackend" if is_whole else None
        engine.update_facts(
            roles={**engine.facts.roles, **self.roles()},
            named_tokens={key: token.content for key, token in self.named_tokens().items()},
            transformers_class=self.transformers_class() or default_class,
            **self.template_facts(),
            **self.model_facts(),
            stored={**engine.facts.stored, **self.stored()},
        )
        if self.config.split_special_tokens:
            engine.update_facts(parses_specials=False, chat_specials="text")
        elif self.config.sanitize_control_tokens:
            engine.update_facts(chat_specials="sanitize")
        if engine.facts.wrapping is None and (adds := engine.facts.stored["config_adds"]):
            # transformers ignores add_bos_token and add_eos_token beside a tokenizer.json.
            bos, eos = ([], []) if is_tokenizer_json else Tokenizer("", engine).wrapping()
            wrapping = (bos if adds.get("bos") else [], eos if adds.get("eos") else [])
            engine.update_facts(wrapping=wrapping)
        return engine


def _is_count(value: object) -> TypeGuard[int]:
    """Whether a config's value is a real count. transformers writes "no limit" as a huge one."""
    return type(value) is int and 0 < value < 10**9


def _added(id_: int, token: Token, special: bool) -> AddedToken:
    normalized = not special if token.normalized is None else token.normalized
    return AddedToken(id_, **token.model_dump())._replace(special=special, normalized=normalized)


def _roles_in(specials: SpecialTokens) -> dict[Role, str]:
    tokens = {role: getattr(specials, f"{role}_token") for role in ROLES}
    return {role: token.content for role, token in tokens.items() if token and token.content}
