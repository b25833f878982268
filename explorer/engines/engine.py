"""`Engine`, the base class of each adapter to a library, and its facts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypedDict

import numpy as np

from explorer.core.tokens import CODE, Ints, Kind, Tokenization
from explorer.engines.steps import Trace
from explorer.engines.vocabulary import Vocabulary

Role = Literal["bos", "eos", "pad", "unk"]
ROLES: tuple[Role, ...] = ("bos", "eos", "pad", "unk")
Maker = Literal["mistral", "harmony", "llama3", "llama4", "server"]
# Each merge's rank, by its two halves, or by the token that any two halves may make.
MergeOrder = Mapping[Any, float]
Rules = Literal["ranks", "pipeline", "pieces", "symbols"]
BYTE_PIECE = re.compile(r"<0x[0-9A-F]{2}>")


class Stored(TypedDict, total=False):
    """Settings as the tokenizer's files had them. A key is absent if no file has room for it."""

    # From tokenizer.json, as parsed JSON. Loading clears the first three.
    truncation: dict[str, Any] | None
    padding: dict[str, Any] | None
    dropout: float | None
    ignore_merges: bool
    added_tokens: list[dict[str, Any]] | None
    normalizer: dict[str, Any] | None
    pre_tokenizer: dict[str, Any] | None
    decoder: dict[str, Any] | None
    post_processor_tokens: list[tuple[int, str]]
    # From tokenizer_config.json: bos_token and the like, added tokens, and add_bos_token.
    config_roles: dict[Role, str]
    config_tokens: dict[int, str]
    config_adds: dict[Role, bool]
    # tokenizer_config.json's other settings, of which `save` keeps those that still hold.
    tokenizer_config: dict[str, Any]
    # From config.json.
    model_type: str | None
    architectures: list[str]
    # The chat templates that transformers passes over for mistral-common, by name.
    unused_templates: dict[str, str]
    # From special_tokens_map.json.
    map_roles: dict[Role, str]
    # The model's config files that could not be parsed, each with its error message.
    unreadable: dict[str, str]
    # The files that start with a byte order mark.
    with_bom: list[str]


@dataclass(frozen=True)
class Facts:
    """A tokenizer's properties besides its vocabulary: special tokens, templates, and more."""

    # The library's name, for display.
    library: str
    # BPE, WordPiece, Unigram, WordLevel or symbol BPE. None for a user's own class.
    model: str | None
    size: int | None
    # Special tokens by name, and whether typing one gives that token by default.
    specials: Mapping[str, int] = field(default_factory=dict)
    parses_specials: bool | None = True
    roles: Mapping[Role, str] = field(default_factory=dict)
    # The ids that the post-processor puts before and after a text, if there is one.
    wrapping: tuple[Sequence[int], Sequence[int]] | None = None
    # Where `wrapping` is None: whether callers of this library add BOS and EOS themselves.
    roles_imply_wrapping: bool = True
    # Whether a normalizer may change the text before it is split.
    normalizes: bool = False
    # Whether its tokens only ever spell the text's own bytes, with no space or mark added.
    is_verbatim: bool = False
    # "alphabet": every token is made of bytes. "fallback": bytes stand in for rare characters.
    bytes_as: Literal["alphabet", "fallback"] | None = None
    # The id that the model itself gives to text it cannot spell.
    unknown_id: int | None = None
    # The default chat template, and all of them by name.
    template: str | None = None
    templates: Mapping[str, str] = field(default_factory=dict)
    # The tokens that its config names, as {"bos_token": "<s>", "image_token": "<image>"}.
    named_tokens: Mapping[str, str] = field(default_factory=dict)
    # The ids at which generation stops, and the file that says so.
    stop_ids: Sequence[int] = ()
    stop_source: str | None = None
    # How many ids the model has embeddings for, by its config.json.
    model_size: int | None = None
    # The most tokens that the model is used with, and the file that states it.
    max_length: int | None = None
    max_length_source: str | None = None
    # How `apply_chat_template` reads special tokens, by the config's split_special_tokens
    # ("text") and sanitize_control_tokens.
    chat_specials: Literal["parse", "text", "sanitize"] = "parse"
    # A sentence that says which other chat template among the files some library would use.
    template_caveat: str | None = None
    # Where the model's weights would be: a local folder, or a Hub address.
    checkpoint: Path | str | None = None
    # For display: the address of the server that texts are sent to.
    server: str | None = None
    # Whether the engine makes a chat's prompt itself, from the request as a client would send it.
    renders_requests: bool = False
    # Whether each text that is encoded costs a call over the network.
    has_slow_calls: bool = False
    # Whether its runtime sees to a chat's BOS and adds stop tokens itself, as llama.cpp does.
    manages_specials: bool = False
    # Whether it shows the rules that `save` writes to a tokenizer.json.
    is_savable: bool = True
    # Whether it is a Python class of the user's, whose rules are hidden in its code.
    is_users_class: bool = False
    # Whether the server leaves a last assistant message open, for the model to continue.
    leaves_last_reply_open: bool = False
    # Whether it is made for servers, as a GGUF is, which change a request before the template runs.
    servers_convert_requests: bool = False
    # Sentences to show beside every result.
    notes: Sequence[str] = ()
    # Whose library defines its chat format, where no template does.
    maker: Maker | None = None
    # Whose API renders its chats, in a format that is not published.
    api: str | None = None
    # What the configs tell `AutoTokenizer` to build: a class, or else a type of model.
    transformers_class: str | None = None
    by_transformers: bool = False
    # The strings that a recipe requires to be single tokens.
    required: Sequence[str] = ()
    stored: Stored = field(default_factory=Stored)
    # Recipe keys that the files left open, with the values assumed.
    assumed: Mapping[str, Any] = field(default_factory=dict)
    # Whether an edit changes only the tokens near it, so a part of a text can be previewed.
    local: bool = True
    # The library encodes each stretch of this many characters separately.
    restarts_every: int | None = None

    @property
    def stated_wrapping(self) -> tuple[Sequence[int], Sequence[int]] | None:
        """The ids that the library itself adds around a text. None where callers choose."""
        return self.wrapping or (None if self.roles_imply_wrapping else ((), ()))

    def marked(self, vocabulary: Vocabulary | None) -> dict[str, int]:
        """The ids of the special tokens and of this vocabulary's added ones, by name."""
        return {**self.specials, **(vocabulary.added() if vocabulary else {})}

    @property
    def has_chat_format(self) -> bool:
        return self.template is not None or bool(self.templates or self.maker)

    @property
    def template_source(self) -> str:
        """The Jinja of all its chat templates, in one text."""
        return "\n".join([self.template or "", *self.templates.values()]).strip()

    @property
    def template_variables(self) -> dict[str, str]:
        """The special tokens, under the names that transformers gives a chat template."""
        roles = {f"{role}_token": name for role, name in self.roles.items()}
        if self.named_tokens and "unk_token" not in self.named_tokens:
            roles.pop("unk_token", None)  # The model's own, of which transformers knows nothing.
        return {**self.named_tokens, **roles}


class AddedToken(NamedTuple):
    """A token that is cut out of the text before the model sees it, as `tokenizer.json` has it."""

    id: int
    content: str
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False


class ServedPrompt(NamedTuple):
    """The tokens that a server feeds its model, BOS included."""

    tokens: Tokenization
    # How many tokens the server has room for, in this request.
    context: int | None
    notes: Sequence[str] = ()


class Engine(ABC):
    """An adapter to one library. A subclass sets `facts` and `vocabulary`, and writes `encode`.

    `parse` says whether a special token that is typed in the text becomes that token.
    """

    facts: Facts
    # None for an engine that cannot list its tokens, which must override `piece` and `decode`.
    vocabulary: Vocabulary | None = None
    # The form in which it holds rules that a recipe can edit. None if it holds none.
    editable_as: Rules | None = None
    # The tokenizer that transformers built, if this engine runs one.
    transformers_object: Any = None
    # The merges of a BPE that no library runs, and so may apply them in another order.
    merge_order: MergeOrder | None = None

    @abstractmethod
    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Tokenization:
        """The text's tokens. Ignore `bos_eos`, unless `facts.wrapping` cannot say what it adds."""

    def encode_ids(self, texts: list[str], parse: bool | None, bos_eos: bool) -> list[Ints]:
        """Each text's ids alone. Override it where the library is faster without spans."""
        return [self.encode(text, parse, bos_eos).ids for text in texts]

    def encode_many(self, texts: list[str], parse: bool | None) -> list[Tokenization]:
        return [self.encode(text, parse, False) for text in texts]

    def update_facts(self, **changes: Any) -> Self:
        """Changes some of this engine's facts, and returns the engine."""
        self.facts = replace(self.facts, **changes)
        return self

    def markers(
        self, ids: Sequence[int], typed: bytes = b"", kind: Kind = Kind.SPECIAL
    ) -> Tokenization:
        """Tokens that share a span: one that was `typed`, or any number of inserted ones."""
        starts, ends = np.zeros(len(ids), np.int64), np.full(len(ids), len(typed))
        codes = np.full(len(ids), CODE[kind], np.uint8)
        return Tokenization(typed, np.array(ids, np.int64), starts, ends, codes, self.piece)

    def piece(self, id_: int) -> str:
        assert self.vocabulary
        return self.vocabulary.piece(id_)

    def decode(self, ids: list[int]) -> str:
        assert self.vocabulary
        return b"".join(map(self.vocabulary.spellings.__getitem__, ids)).decode(errors="replace")

    def trace(self, text: str, parse: bool | None) -> Trace | None:
        """The steps from text to ids, or None if the library hides them."""
        return None

    def priorities(self) -> dict[int, float]:
        """By id, higher first: a Unigram score, or how early a BPE merges. Empty if unknown."""
        return {}

    def with_meta_cuts(self) -> "Engine":
        """An engine that first cuts a long text as Meta's wrapper of tiktoken does, if this can."""
        return self

    def refresh(self) -> None:
        """Read `facts` and `vocabulary` again if they can change, as a server's do at a restart."""
        return

    @cached_property
    def caches(self) -> dict[object, Any]:
        """The results that `cached_on_engine` keeps. They are dropped when `facts` change."""
        return {}

    def render(self, request: dict[str, Any]) -> ServedPrompt:
        """A server's own prompt for a chat request, which is given as its JSON body."""
        raise NotImplementedError


def wrapping_of(encode: Callable[[str, bool], list[int]]) -> tuple[list[int], list[int]]:
    """The ids that `encode(text, True)` adds before and after those of `encode(text, False)`."""
    if not encode("", True):
        return [], []
    plain, wrapped = encode("a", False), encode("a", True)
    at = next((n for n in range(len(wrapped)) if wrapped[n : n + len(plain)] == plain), 0)
    return wrapped[:at], wrapped[at + len(plain) :]
