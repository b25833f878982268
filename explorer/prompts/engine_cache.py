"""A cache that lives as long as a tokenizer's engine. A global one would keep engines alive."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from explorer.engines.tokenizer import Tokenizer

Function = TypeVar("Function", bound=Callable[..., Any])
# For one function. A plain dict holds them, as an audit asks several times for each record.
MOST_RESULTS = 16


def cached_on_engine(function: Function) -> Function:
    """Memoizes a function of a Tokenizer by its engine, as each `load` gives a new Tokenizer."""

    def call(tokenizer: Tokenizer, *args: Any) -> Any:
        results, key = tokenizer.engine.caches.setdefault(function, {}), (tokenizer.engine, *args)
        try:
            return results[key]
        except KeyError:
            if len(results) >= MOST_RESULTS:
                results.clear()
        return results.setdefault(key, function(tokenizer, *args))

    return cast(Function, call)
