"""One of the two tokenizers that are compared, which may live in this process or in a worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple, TypeVar

from explorer import worker
from explorer.checks.registry import skipping_refusal
from explorer.core.tokens import Ints
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.build import tokenizer_for
from explorer.loading.spec import Spec
from explorer.worker import Task
from explorer.worker.description import describe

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


class Side:
    def __init__(self, source: Tokenizer | Spec) -> None:
        # A server is asked once whether it has changed, and not at each step.
        if isinstance(source, Spec) and source.is_live:
            source = tokenizer_for(source)
        self.name, self._source = source.name, source
        description = self.run(describe, True)
        self.facts, self.vocabulary = description.facts, description.vocabulary

    def run(self, function: Callable[..., Result], *args: Any) -> Result:
        """`function(tokenizer, *args)`, wherever the tokenizer lives."""
        if isinstance(self._source, Tokenizer):
            return function(self._source, *args)
        return worker.run(Task.COMPARE_STEP, function, self._source, *args)

    def encode(self, texts: Sequence[str], decode: bool = False) -> list[Encoding | None]:
        """Each text's ids, or None if the tokenizer refuses it."""
        return self.run(_encode, texts, decode)

    def marked(self) -> dict[str, int]:
        return self.facts.marked(self.vocabulary)


def _encode(tokenizer: Tokenizer, texts: Sequence[str], decode: bool) -> list[Encoding | None]:
    with skipping_refusal():
        rows = tokenizer.ids_of(texts)
        return [Encoding(ids, decoded(tokenizer, ids) if decode else None) for ids in rows]
    return [None] if len(texts) == 1 else [_encode(tokenizer, [one], decode)[0] for one in texts]


def decoded(tokenizer: Tokenizer, ids: Ints) -> str | None:
    with skipping_refusal():
        return tokenizer.decode(ids.tolist())
    return None
