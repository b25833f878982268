"""One of the two tokenizers, which may live here or in a worker."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from explorer.analysis.description import Description, describe
from explorer.engines.preferences import preferences
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.tokens import Ints, Kind


class Cut(NamedTuple):
    ids: Ints
    starts: Ints
    ends: Ints


class Side:
    def __init__(self, name: str, run: Callable[..., Any]) -> None:
        """`run(function, *args)` gives `function(tokenizer, *args)`."""
        self.name = name
        self.run = run
        description: Description = run(describe, True)
        self.facts = description.facts
        self.vocabulary = description.vocabulary

    @classmethod
    def here(cls, tokenizer: Tokenizer) -> Self:
        return cls(tokenizer.name, lambda function, *args: function(tokenizer, *args))

    @classmethod
    def through(cls, run: Callable[..., Any], spec: Spec) -> Self:
        """`run` is `worker.run`, or works like it."""
        return cls(spec.name, lambda function, *args: run(function, spec, *args))

    def encode(self, texts: Sequence[str], bos_eos: bool = False) -> list[Cut | None]:
        """None for a text that it refuses."""
        cuts: list[Cut | None] = self.run(_encode, texts, bos_eos)
        return cuts

    def decode(self, ids: Ints) -> str | None:
        text: str | None = self.run(_decode, ids)
        return text

    def preferences(self) -> dict[int, float]:
        found: dict[int, float] = self.run(_preferences)
        return found

    def marked(self) -> dict[str, int]:
        """Its special and added tokens."""
        marked = dict(self.facts.specials)
        if vocabulary := self.vocabulary:
            added = (id_ for id_, kind in vocabulary.kinds.items() if kind == Kind.ADDED)
            marked |= {vocabulary.spellings[id_].decode(errors="replace"): id_ for id_ in added}
        return marked


def _encode(tokenizer: Tokenizer, texts: Sequence[str], bos_eos: bool) -> list[Cut | None]:
    cuts: list[Cut | None] = []
    for text in texts:
        try:
            tokens = tokenizer.tokenize(text, bos_eos=bos_eos)
        except ExplorerError:
            cuts.append(None)
        else:
            cuts.append(Cut(tokens.ids, tokens.starts, tokens.ends))
    return cuts


def _decode(tokenizer: Tokenizer, ids: Ints) -> str | None:
    try:
        return tokenizer.decode(ids.tolist())
    except ExplorerError:
        return None


def _preferences(tokenizer: Tokenizer) -> dict[int, float]:
    return preferences(tokenizer.engine)
