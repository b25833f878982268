"""One of the two tokenizers, which may live here or in a worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from explorer import worker
from explorer.analysis.description import Description, describe
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.tokens import Ints
from explorer.worker import Task

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_both(work: Callable[[Item], Result], old: Item, new: Item) -> tuple[Result, Result]:
    """At the same time, which halves the wait where the work is a worker's or a library's."""
    pool = ThreadPoolExecutor(1)
    try:
        later = pool.submit(copy_context().run, work, new)
        return work(old), later.result()
    finally:
        pool.shutdown(wait=False)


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
    def of(cls, source: Tokenizer | Spec) -> Self:
        if isinstance(source, Tokenizer):
            return cls(source.name, lambda function, *args: function(source, *args))
        run = partial(worker.run, Task.COMPARE_STEP)
        return cls(source.name, lambda function, *args: run(function, source, *args))

    def encode(self, texts: Sequence[str]) -> list[Cut | None]:
        """None for a text that it refuses."""
        cuts: list[Cut | None] = self.run(_encode, texts)
        return cuts

    def decode(self, ids: Ints) -> str | None:
        text: str | None = self.run(_decode, ids)
        return text

    def marked(self) -> dict[str, int]:
        """Its special and added tokens."""
        return {**self.facts.specials, **(self.vocabulary.added() if self.vocabulary else {})}


def _encode(tokenizer: Tokenizer, texts: Sequence[str]) -> list[Cut | None]:
    cuts: list[Cut | None] = []
    for text in texts:
        try:
            tokens = tokenizer.tokenize(text)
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
