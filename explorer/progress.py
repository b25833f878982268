"""Progress reports and cancellation for slow work, passed through context variables."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from explorer.errors import Cancelled

# How soon code that waits notices a cancel.
POLL_SECONDS = 0.1

Listener = Callable[[str, float | None], object]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


def report(message: str, share: float | None = None) -> None:
    """`share` is how much is done, from 0 to 1. Cancelled work stops here."""
    checkpoint()
    if listener := _listener.get():
        listener(message, share)


def checkpoint() -> None:
    if (cancel := _cancel.get()) and cancel.is_set():
        raise Cancelled


@contextmanager
def listening(listener: Listener, cancel: threading.Event | None = None) -> Iterator[None]:
    listens, cancels = _listener.set(listener), _cancel.set(cancel or _cancel.get())
    try:
        yield
    finally:
        _listener.reset(listens)
        _cancel.reset(cancels)
