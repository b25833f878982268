"""`Tokenizer`: the interface through which the rest of the program uses any engine."""

import operator
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal, TypeVar, cast

from explorer.core import align
from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Ints, Kind, Tokenization, without_surrogates
from explorer.engines.engine import Engine, Facts, Role
from explorer.engines.special_names import looks_special
from explorer.engines.steps import Trace
from explorer.engines.vocabulary import Vocabulary

SpecialsMode = Literal["parse", "text"] | None

Function = TypeVar("Function", bound=Callable[..., Any])
# Results of one `cached_on_engine` function. A plain dict is quick, and an audit asks very often.
MOST_CACHED = 16


class Tokenizer:
    """A loaded tokenizer. Get one from `explorer.load`."""

    def __init__(self, name: str, engine: Engine, facts: Facts | None = None) -> None:
        """`facts` replace the engine's, as when a chat template was edited."""
        self.name = name
        self.engine = engine
        self._facts = facts

    @property
    def vocab_size(self) -> int | None:
        """One more than the highest id. None for a class that does not say."""
        return self.facts.size

    @property
    def facts(self) -> Facts:
        return self._facts or self.engine.facts

    @property
    def vocabulary(self) -> Vocabulary | None:
        return self.engine.vocabulary

    def with_template(self, choice: str) -> "Tokenizer":
        """A copy whose chats all use this template, or its own of this name. The others stay."""
        named = self.facts.templates
        template = named.get(choice, choice)
        in_use = ["default", "tool_use"] if "tool_use" in named else ["default"]
        named = {**named, **dict.fromkeys(in_use, template)} if template else {}
        facts = replace(self.facts, template=template, templates=named, template_caveat=None)
        return Tokenizer(self.name, self.engine, facts)

    def required_vocabulary(self, error: type[Exception] = ExplorerError) -> Vocabulary:
        if self.vocabulary is None:
            raise error(f"{self.name} cannot list its vocabulary. Load its files.")
        return self.vocabulary

    def tokenize(
        self, text: str, specials: SpecialsMode = None, bos_eos: bool = False
    ) -> Tokenization:
        """Cut a text into tokens.

        `specials` says how to read a special token typed in the text: "parse", "text", or None
        for this tokenizer's default. `bos_eos` adds what the tokenizer puts around a text.
        """
        text = _checked(text, bos_eos)
        with self._encoding():
            tokens = self.engine.encode(text, self._parses(specials), bos_eos)
        return self.wrapped(tokens) if bos_eos else tokens

    def wrapped(self, tokens: Tokenization) -> Tokenization:
        """The tokens with BOS and EOS, or whatever else `wrapping` gives, put around them."""
        before, after = self.wrapping()
        if not (before or after):
            return tokens
        markers = self.engine.markers
        return Tokenization.joined([markers(before), tokens, markers(after)])

    def encode(self, text: str, specials: SpecialsMode = None, bos_eos: bool = False) -> list[int]:
        """The ids that `tokenize` gives, without the cost of their spans."""
        text = _checked(text, bos_eos)
        with self._encoding():
            ids = self.engine.encode_ids([text], self._parses(specials), bos_eos)[0].tolist()
        before, after = self.wrapping() if bos_eos else ((), ())
        return [*before, *ids, *after] if before or after else ids

    def ids_of(self, texts: Sequence[str], specials: SpecialsMode = None) -> list[Ints]:
        """The ids of several texts, as arrays."""
        cleaned = [without_surrogates(text)[0] for text in texts]
        with self._encoding():
            return self.engine.encode_ids(cleaned, self._parses(specials), False)

    def tokenize_many(
        self, texts: Sequence[str], specials: SpecialsMode = None
    ) -> list[Tokenization]:
        """Tokenize several texts, in one batch where the library is faster that way."""
        cleaned = [without_surrogates(text)[0] for text in texts]
        with self._encoding():
            return self.engine.encode_many(cleaned, self._parses(specials))

    def lost_spans(self, tokens: Tokenization) -> list[tuple[int, int]]:
        """The byte ranges that are dropped, unknown or spelled differently, in order.

        bert on "a Cat" gives [(1, 2), (2, 5)]: it drops the space, and spells "Cat" as "cat".
        """
        lost = {*tokens.dropped, *tokens.spans(tokens.of_kind(Kind.UNKNOWN))}
        if tokens.rewritten and self.vocabulary:
            spellings = self.vocabulary.spell(tokens.ids)
            for (start, end), spelled in zip(tokens.spans(), spellings, strict=True):
                if start < end and align.is_rewritten(tokens.source[start:end], spelled):
                    lost.add((start, end))
        return sorted(lost)

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        """The text of these ids, as the tokenizer's own decoder gives it."""
        if isinstance(ids, str | bytes):
            raise ExplorerError("ids is a text. Give a list of whole numbers, or call encode.")
        try:
            numbers = list(map(operator.index, ids))
        except TypeError as error:
            raise ExplorerError(
                f"These are not ids: {error}. Give a flat list of whole numbers."
            ) from None
        if self.vocabulary and (absent := set(numbers).difference(self.vocabulary.spellings)):
            raise ExplorerError(
                f"{self.name} has no token with id {min(absent)} (its ids are below "
                f"{self.vocabulary.size:,}). Check that the ids came from this tokenizer."
            )
        if skip_special:
            specials = set(filter(self.is_special, set(numbers)))
            numbers = [number for number in numbers if number not in specials]
        with explained(f"{self.name} could not decode these ids"):
            return self.engine.decode(numbers)

    def has(self, id_: int) -> bool:
        if self.vocabulary:
            return id_ in self.vocabulary.spellings
        return 0 <= id_ < (self.vocab_size or 2**32)

    def is_special(self, id_: int) -> bool:
        piece = self.engine.piece(id_)
        return piece in self.facts.specials or (not self.vocabulary and looks_special(piece))

    def role_id(self, role: Role) -> int | None:
        name = self.facts.roles.get(role)
        if name is None or name in self.facts.specials:
            return self.facts.specials.get(name or "")
        return self.vocabulary.id_of(name) if self.vocabulary else None

    def wrapping(self) -> tuple[Sequence[int], Sequence[int]]:
        """The ids that `bos_eos=True` puts before and after a text."""
        if self.facts.wrapping is not None:
            return self.facts.wrapping
        bos, eos = self.role_id("bos"), self.role_id("eos")
        return [] if bos is None else [bos], [] if eos is None else [eos]

    def trace(self, text: str, specials: SpecialsMode = None) -> Trace | None:
        with explained(f"{self.name} could not trace this text"):
            return self.engine.trace(without_surrogates(text)[0], self._parses(specials))

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> list[str]:
        """Write a folder that `AutoTokenizer` loads with the same ids. Returns notes on its use."""
        from explorer.tools.design.save import save  # It imports nearly every layer.

        return save(self, folder, force)

    def _encoding(self) -> AbstractContextManager[None]:
        return explained(
            f"{self.name} could not encode this text", "The command `check` may say why."
        )

    def _parses(self, specials: SpecialsMode) -> bool | None:
        if specials not in (None, "parse", "text"):
            raise ExplorerError(f'specials is {specials!r}. Use "parse", "text" or None.')
        return self.facts.parses_specials if specials is None else specials == "parse"

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name}>"


def _checked(text: object, bos_eos: object) -> str:
    """The text without lone surrogates. Raises if either argument has the wrong type."""
    if not isinstance(text, str):
        is_bytes = isinstance(text, bytes | bytearray)
        fix = "Decode it to a str first." if is_bytes else "Give one str at a time."
        raise ExplorerError(f"The text is {type(text).__name__}. {fix}")
    if bos_eos not in (True, False, None):
        raise ExplorerError(f"bos_eos is {bos_eos!r}. Use True or False.")
    return without_surrogates(text)[0]


def cached_on_engine(function: Function) -> Function:
    """Memoizes a function of a Tokenizer by its engine, as each `load` gives a new Tokenizer."""

    def call(tokenizer: Tokenizer, *args: Any) -> Any:
        results, key = tokenizer.engine.caches.setdefault(function, {}), (tokenizer.engine, *args)
        try:
            return results[key]
        except KeyError:
            if len(results) >= MOST_CACHED:
                results.clear()
        return results.setdefault(key, function(tokenizer, *args))

    return cast(Function, call)
