"""A cache that lives as long as a tokenizer's engine. A global one would keep engines alive."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from cachetools import LRUCache, cached

from explorer.engines.tokenizer import Tokenizer

Arguments, Result = ParamSpec("Arguments"), TypeVar("Result")
MAX_RESULTS = 16


def cached_on_engine(
    function: Callable[Concatenate[Tokenizer, Arguments], Result],
) -> Callable[Concatenate[Tokenizer, Arguments], Result]:
    """Each `load` gives a new Tokenizer around the same engine, so the engine is the key."""
    name = f"cache of {function.__module__}.{function.__name__}"

    def key(tokenizer: Tokenizer, *args: Any) -> tuple[Any, ...]:
        return tokenizer.engine, *args

    @wraps(function)
    def call(tokenizer: Tokenizer, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        attributes = vars(tokenizer.engine)
        if name not in attributes:
            attributes[name] = cached(LRUCache(MAX_RESULTS), key, threading.Lock())(function)
        result: Result = attributes[name](tokenizer, *args, **kwargs)
        return result

    return call
