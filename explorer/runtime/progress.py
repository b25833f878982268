"""Slow work's progress reports, cancellation and time limits."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from explorer.core.errors import Cancelled, Stopped

# How soon code that waits notices a cancel.
POLL_SECONDS = 0.1

Listener = Callable[[str, float | None], object]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_cancels: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancels", default=())


def report(message: str, share: float | None = None) -> None:
    """Reports progress, with the `share` that is done from 0 to 1. Cancelled work stops here."""
    checkpoint()
    if listener := _listener.get():
        listener(message, share)


def checkpoint() -> None:
    """Raises `Cancelled` if this work, or any work that it is a part of, has been cancelled."""
    for cancel in _cancels.get():
        if cancel.is_set():
            raise Cancelled


def cancel_with(cancel: threading.Event) -> None:
    """From now on, this thread's work also stops once `cancel` is set."""
    _cancels.set((*_cancels.get(), cancel))


@contextmanager
def listening(listener: Listener, cancel: threading.Event | None = None) -> Iterator[None]:
    listens, outer = _listener.set(listener), _cancels.get()
    if cancel:
        cancel_with(cancel)
    try:
        yield
    finally:
        _listener.reset(listens)
        _cancels.set(outer)


@contextmanager
def progress_bar(wanted: bool) -> Iterator[None]:
    """Shows the progress that is reported inside the block as a bar, where one is seen."""
    if not (wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1, bar_format=layout, delay=1, miniters=0, leave=False) as bar:

        def show(message: str, share: float | None) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(0 if share is None else share - bar.n)

        with listening(show):
            yield


class _TimedOut(BaseException):
    """Ends a step at its time limit. It is no Exception, so the step cannot catch it."""


def _interrupt(*_: object) -> None:
    raise _TimedOut


@contextmanager
def time_limit(what: str, seconds: float) -> Iterator[None]:
    """Stops a step of Python, such as a chat template, after that much processor time.

    Signals reach only the main thread, and Windows has no such timer. There, only a worker's
    timeout holds.
    """
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "SIGPROF"):
        yield
        return
    handler = signal.signal(signal.SIGPROF, _interrupt)
    timer = signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    except _TimedOut:
        raise Stopped(
            f"{what} did not finish in {seconds:g} seconds. Look for a loop that never ends."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, *timer)
        signal.signal(signal.SIGPROF, signal.SIG_DFL if handler is None else handler)
