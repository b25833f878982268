"""Schemas of the JSON files beside a vocabulary. Keys that we do not use may hold anything."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, RootModel, ValidationError

from explorer.core.errors import ExplorerError

Id = Annotated[int, Field(ge=0, lt=2**32)]


class Schema(BaseModel):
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


def validated(name: str, schema: type[Validated], content: Any) -> Validated:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        problem = max(error.errors(), key=lambda problem: len(problem["loc"]))
        keys = [str(key) for key in problem["loc"] if "[" not in str(key)]
        place = " ".join(".".join(keys).split())[:80]
        cause = "it is of the wrong kind" if problem["type"] == "model_type" else problem["msg"]
        raise ExplorerError(
            f"{name} has a bad {place}: {cause[0].lower()}{cause[1:]}. "
            "Correct it, or save it again."
        ) from None
