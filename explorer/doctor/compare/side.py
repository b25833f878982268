"""One of the two tokenizers that are compared, which may live in this process or in a worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from explorer import worker
from explorer.analysis.description import Description, describe
from explorer.doctor.refusals import skipping_refusal
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.spec import Spec
from explorer.tokens import Ints
from explorer.worker import Task

Item = TypeVar("Item")
Result = TypeVar("Result")


def on_both(work: Callable[[Item], Result], old: Item, new: Item) -> tuple[Result, Result]:
    """`work(old)` and `work(new)`, in two threads."""
    pool = ThreadPoolExecutor(1)
    try:
        later = pool.submit(copy_context().run, work, new)
        return work(old), later.result()
    finally:
        pool.shutdown(wait=False)


class Encoding(NamedTuple):
    ids: Ints
    # None if decoding was not asked for, or failed.
    decoded: str | None = None


class TokenSpans(NamedTuple):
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

    def encode(self, texts: Sequence[str], decode: bool = False) -> list[Encoding | None]:
        """Each text's ids, or None if the tokenizer refuses it."""
        encodings: list[Encoding | None] = self.run(_encode, texts, decode)
        return encodings

    def spans(self, text: str) -> TokenSpans:
        spans: TokenSpans = self.run(_spans, text)
        return spans

    def decode(self, ids: Ints) -> str | None:
        text: str | None = self.run(_decode, ids)
        return text

    def marked(self) -> dict[str, int]:
        """The ids of the special and added tokens, by name."""
        return {**self.facts.specials, **(self.vocabulary.added() if self.vocabulary else {})}


def _encode(tokenizer: Tokenizer, texts: Sequence[str], decode: bool) -> list[Encoding | None]:
    with skipping_refusal():
        rows = tokenizer.ids_of(texts)
        return [Encoding(ids, _decode(tokenizer, ids) if decode else None) for ids in rows]
    return [None] if len(texts) == 1 else [_encode(tokenizer, [one], decode)[0] for one in texts]


def _spans(tokenizer: Tokenizer, text: str) -> TokenSpans:
    tokens = tokenizer.tokenize(text)
    return TokenSpans(tokens.ids, tokens.starts, tokens.ends)


def _decode(tokenizer: Tokenizer, ids: Ints) -> str | None:
    with skipping_refusal():
        return tokenizer.decode(ids.tolist())
    return None
