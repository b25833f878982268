"""A cache that lives as long as a tokenizer's engine. A global one would keep engines alive."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cachetools import LRUCache, cached

from explorer.engines.tokenizer import Tokenizer

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_on_engine(function: Function) -> Function:
    """Memoizes a function of a Tokenizer by its engine, as each `load` gives a new Tokenizer."""

    def call(tokenizer: Tokenizer, *args: Any) -> Any:
        if (memoized := tokenizer.engine.caches.get(function)) is None:
            memoize = cached(LRUCache(16), lambda tok, *rest: (tok.engine, *rest), threading.Lock())
            memoized = tokenizer.engine.caches[function] = memoize(function)
        return memoized(tokenizer, *args)

    return cast(Function, call)
