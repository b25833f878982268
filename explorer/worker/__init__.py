"""Runs an analysis where it can do no harm.

A tokenizer file can make a library hang, panic or abort. So all but the catalogue's run in a
process of their own, with a deadline and a memory cap. Cancelling the job that waits ends it.
"""

import atexit
from collections.abc import Callable
from typing import Any, Concatenate, TypeVar

from explorer import policy
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.build import is_loaded, tokenizer_for
from explorer.loading.spec import Spec, through_transformers
from explorer.worker.pool import Pool

Result = TypeVar("Result")
# The lane for long work, which gives way to everyone who is typing.
BACKGROUND = "background"

_pool = Pool()
atexit.register(_pool.stop_all)


def run(
    function: Callable[Concatenate[Tokenizer, ...], Result],
    spec: Spec,
    *args: Any,
    deadline: float | None = None,
    lane: str = "",
) -> Result:
    """`function(tokenizer, *args)`.

    Name a `lane` for arguments that could hang or take long. The call then has a worker of that
    lane's own, even for a catalogue entry, and holds up no other lane.
    """
    if spec.source == "object" or (spec.trusted and not lane):
        return function(tokenizer_for(spec), *args)
    deadline = deadline or policy.current().deadline()
    with _pool.worker((spec, lane), deadline, users_code=spec.source == "code") as worker:
        if lane == BACKGROUND:
            worker.give_way()
        result: Result = worker.call(spec.name, function, spec, args, deadline)
    return result


def run_in_lane(
    lane: str, what: str, function: Callable[..., Result], *args: Any, deadline: float
) -> Result:
    """`function(*args)`, which needs no tokenizer, in the worker that everyone shares for this."""
    with _pool.worker((None, lane), deadline) as worker:
        result: Result = worker.call(what, function, None, args, deadline)
    return result


def run_once(what: str, function: Callable[..., Result], *args: Any, deadline: float) -> Result:
    """`function(*args)`, in a new worker that ends with the call."""
    owner = object()
    try:
        with _pool.worker((owner, ""), policy.current().deadline()) as worker:
            worker.give_way()
            result: Result = worker.call(what, function, None, args, deadline)
    finally:
        _pool.stop(owner)
    return result


def is_ready(spec: Spec) -> bool:
    """Whether `run` would start at once, with the tokenizer loaded."""
    return is_loaded(spec) if spec.trusted else _pool.is_idle((spec, ""))


def stop(spec: Spec) -> None:
    """End this tokenizer's workers, and any call that they are in the middle of."""
    _pool.stop(spec)
    if spec.source not in ("code", "object"):
        _pool.stop(through_transformers(spec))
