"""Runs work in a separate process, with a timeout and a memory cap, where its `Task` needs one.

A tokenizer file can make a library hang, panic or abort, so only the catalogue's tokenizers and
live objects are trusted to run in the caller's process. Cancelling the caller kills its worker.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from explorer.loading.build import is_loaded, spec_for, tokenizer_for
from explorer.loading.spec import Spec, through_transformers
from explorer.runtime import policy
from explorer.worker.pool import Call, Pool
from explorer.worker.tasks import BACKGROUND, MODELS, Task

__all__ = ["Task", "borrowed", "is_ready", "run", "stop"]

Result = TypeVar("Result")
_pool = Pool()
# Set inside a worker, which starts no workers itself: its parent's pool accounts for them all.
ask_parent: Callable[[Call], Any] | None = None


def run(task: Task, function: Callable[..., Result], *args: Any, size: int = 0) -> Result:
    """Returns `function(*args)`. A first argument that is a `Spec` arrives as its `Tokenizer`.

    `size` is the input's size in bytes, with which the timeout grows.
    """
    spec = args[0] if args and isinstance(args[0], Spec) else None
    result: Result = _dispatch(Call(task, function, spec, args[1:] if spec else args, size))
    return result


def _dispatch(call: Call) -> Any:
    task, spec, rules = call.task, call.spec, call.task.value
    source, is_live = (spec.source, spec.is_live) if spec else (None, False)
    # An edited template may hang, so it runs apart from those that everyone shares.
    edited = spec is not None and spec.template is not None and rules.renders
    lane = "edited template" if edited and (task is Task.CHAT or not task.isolated) else rules.lane
    in_process = not (task.isolated or edited) and (spec is None or spec.trusted)
    if ask_parent and (is_live or not in_process):
        return ask_parent(call)
    if in_process or is_live:
        return call.function(*([tokenizer_for(spec)] if spec else []), *call.args)
    # A user's class may take minutes to import, so its worker is kept.
    fresh = rules.fresh and source != "code"
    owner = object() if fresh else spec and spec.unedited
    patience = policy.current().timeout() if fresh else task.timeout(call.size)
    may_use_torch = source == "code" or lane == MODELS
    try:
        with _pool.worker((owner, lane), patience, may_use_torch, rules.parallel) as one:
            if fresh or rules.lane == BACKGROUND:
                one.lower_priority()
            return one.call(call, _dispatch)
    finally:
        if fresh:
            _pool.stop(owner)


def is_ready(spec: Spec) -> bool:
    """Whether a query would start at once, with the tokenizer loaded."""
    return is_loaded(spec) if spec.trusted else _pool.is_idle((spec.unedited, ""))


def stop(spec: Spec) -> None:
    """Ends this tokenizer's workers, and any call that they are in the middle of."""
    _pool.stop(spec.unedited)
    if spec.source != "code" and not spec.is_live:
        _pool.stop(through_transformers(spec.unedited))


@contextmanager
def borrowed(source: Any) -> Iterator[Spec]:
    """A `Spec` for anything that `load` takes. Its workers end with the `with` block."""
    spec = spec_for(source)
    if spec.source != "object":
        spec = replace(spec, edition=uuid.uuid4().hex)
    try:
        yield spec
    finally:
        stop(spec)
