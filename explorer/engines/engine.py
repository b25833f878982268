"""What an engine must provide, and the parts that several engines share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from explorer import align
from explorer.engines.steps import Trace
from explorer.engines.vocabulary import Vocabulary
from explorer.tokens import CODE, Ints, Kind

Role = Literal["bos", "eos", "pad", "unk"]
ROLES: tuple[Role, ...] = ("bos", "eos", "pad", "unk")
Maker = Literal["mistral", "harmony", "llama3", "llama4"]
# What a special token looks like, for sources that do not say which of their tokens are special.
CONTROL = re.compile(
    r"<\|[^|]+\|>|</?s>|<(pad|unk|mask|fim_\w+|[A-Z_]{3,})>|\[(PAD|UNK|CLS|SEP|MASK|BOS|EOS)\]"
)


@dataclass(frozen=True)
class Facts:
    """What is known about a tokenizer besides its vocabulary."""

    library: str
    # BPE, WordPiece, Unigram, WordLevel or symbol BPE. None for a user's own class.
    model: str | None
    size: int | None
    # Control tokens by name, and whether typing one gives that token by default.
    specials: Mapping[str, int] = field(default_factory=dict)
    parses_specials: bool | None = True
    roles: Mapping[Role, str] = field(default_factory=dict)
    # The ids that the post-processor puts before and after a text, if there is one.
    wrapping: tuple[Sequence[int], Sequence[int]] | None = None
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
    # Whose library defines its chat format, where no template does.
    maker: Maker | None = None
    # What its configs tell `AutoTokenizer` to build: a class, or else a type of model.
    transformers_class: str | None = None
    required: Sequence[str] = ()
    # Settings as the files had them, before loading cleared any.
    stored: Mapping[str, Any] = field(default_factory=dict)
    # Recipe keys that the files left open, with the values assumed.
    assumed: Mapping[str, Any] = field(default_factory=dict)
    # Whether an edit changes only the tokens near it, so a part of a text can be previewed.
    local: bool = True
    # It encodes each stretch of this many characters alone.
    restarts_every: int | None = None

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


class Encoded(NamedTuple):
    ids: Ints
    starts: Ints
    ends: Ints
    kind_codes: Ints
    rewritten: bool = False
    unaligned_from: int | None = None

    def moved(self, offset: int) -> "Encoded":
        return self._replace(starts=self.starts + offset, ends=self.ends + offset)


class Engine(Protocol):
    facts: Facts

    @property
    def vocabulary(self) -> Vocabulary | None: ...

    def piece(self, id_: int) -> str: ...

    def encode(self, text: str, parse: bool | None, bos_eos: bool) -> Encoded:
        """`bos_eos` is for an engine with no vocabulary; `Tokenizer` wraps the others."""

    def decode(self, ids: list[int]) -> str: ...

    def trace(self, text: str, parse: bool | None) -> Trace | None:
        """The steps from text to ids, or None where they are unknowable."""


def classified(
    vocabulary: Vocabulary, source: bytes, ids: Ints, spans: align.Spans, rewritten: bool = False
) -> Encoded:
    codes = vocabulary.kind_codes.take(ids)
    if not source.isascii():
        inside = align.inside_character(source)
        broken = inside.take(spans.starts) | inside.take(spans.ends)
        codes[broken & (codes == CODE[Kind.TEXT])] = CODE[Kind.PARTIAL]
    return Encoded(ids, *spans, codes, rewritten)


def spare_typed_unknowns(encoded: Encoded, source: bytes, spellings: Sequence[bytes]) -> None:
    """The unknown token typed out in full loses nothing, so it counts as special."""
    for at in np.flatnonzero(encoded.kind_codes == CODE[Kind.UNKNOWN]).tolist():
        if source[encoded.starts[at] : encoded.ends[at]] == spellings[at]:
            encoded.kind_codes[at] = CODE[Kind.SPECIAL]


def is_rewritten(source: bytes, spelled: bytes) -> bool:
    """Whether the tokens spell another text. Spaces that were added or lost do not count."""
    return spelled != source and spelled.replace(b" ", b"") != source.replace(b" ", b"")


def controls(ids: Sequence[int], start: int, end: int) -> Encoded:
    """One typed special token, or any number of inserted ones."""
    starts, ends = np.full(len(ids), start), np.full(len(ids), end)
    codes = np.full(len(ids), CODE[Kind.SPECIAL], np.uint8)
    return Encoded(np.array(ids, np.int64), starts, ends, codes)


def joined(parts: Sequence[Encoded]) -> Encoded:
    ids, starts, ends, codes = (np.concatenate([part[n] for part in parts]) for n in range(4))
    return Encoded(ids, starts, ends, codes, any(part.rewritten for part in parts))
