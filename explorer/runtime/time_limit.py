"""A timeout for one step of Python code, such as rendering a chat template."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from explorer.core.errors import Stopped


class _TimedOut(BaseException):
    """Not an Exception, so that the code which it interrupts cannot catch it by mistake."""


def _interrupt(*_: object) -> None:
    raise _TimedOut


@contextmanager
def time_limit(what: str, seconds: float) -> Iterator[None]:
    """Raises `Stopped` after that much processor time, however busy the machine is.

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
