"""Runs an analysis where it can do no harm.

A tokenizer file can make a library hang, panic or abort. So all but the catalogue's run in a
process of their own, with a deadline and a memory cap.
"""

import atexit
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, TypeVar

from explorer import policy
from explorer.backends.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading.build import tokenizer_for
from explorer.loading.spec import Spec
from explorer.worker.process import Worker

Result = TypeVar("Result")

_workers: OrderedDict[Hashable, Worker] = OrderedDict()
_busy: set[Hashable] = set()
_changed = threading.Condition()


def run(
    function: Callable[Concatenate[Tokenizer, ...], Result],
    spec: Spec,
    *args: Any,
    deadline: float | None = None,
    apart: bool = False,
) -> Result:
    """`function(tokenizer, *args)`. Set `apart` when the arguments could cause a hang."""
    if spec.source == "object" or (spec.trusted and not apart):
        return function(tokenizer_for(spec), *args)
    deadline = deadline or policy.current().deadline()
    with _worker(spec, deadline, users_code=spec.source == "code") as worker:
        result: Result = worker.call(spec.name, function, spec, args, deadline)
    return result


def run_apart(
    what: str, key: Hashable, function: Callable[..., Result], *args: Any, deadline: float
) -> Result:
    """`function(*args)`, in the worker that `key` names."""
    with _worker(key, policy.current().deadline()) as worker:
        result: Result = worker.call(what, function, None, args, deadline)
    return result


def stop(key: Hashable) -> None:
    """End this worker, and any call that it is in the middle of."""
    with _changed:
        if worker := _workers.pop(key, None):
            worker.stop()


@contextmanager
def _worker(key: Hashable, patience: float, users_code: bool = False) -> Iterator[Worker]:
    limit, give_up = policy.current().workers, time.monotonic() + patience
    with _changed:
        while key in _busy or len(_busy) >= limit:
            if not _changed.wait(give_up - time.monotonic()):
                raise ExplorerError("The server is busy with other work. Try again in a moment.")
        worker = _workers.pop(key, None)
        if worker is None or not worker.alive:
            while len(_workers) >= limit:
                stop(next(other for other in _workers if other not in _busy))
            worker = Worker(users_code)
        _workers[key] = worker
        _busy.add(key)
    try:
        yield worker
    finally:
        with _changed:
            _busy.discard(key)
            _changed.notify_all()


@atexit.register
def _stop_all() -> None:
    for key in list(_workers):
        stop(key)
