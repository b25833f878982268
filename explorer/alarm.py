"""A short limit on one step of Python code, such as a template, inside a worker's longer one."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from explorer.errors import ExplorerError

_armed = False


class _Rang(BaseException):
    """Not an Exception, so that the code which it interrupts cannot catch it by mistake."""


def arm() -> None:
    """Only a worker calls this: a program that imports the package keeps its own signals."""
    global _armed

    def ring(*_: object) -> None:
        raise _Rang

    signal.signal(signal.SIGPROF, ring)
    _armed = True


@contextmanager
def time_limit(what: str, seconds: float) -> Iterator[None]:
    """It counts processor time, so a busy machine does not set it off. Put `explained` outside."""
    if not _armed:
        yield
        return
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    except _Rang:
        raise ExplorerError(
            f"{what} did not finish in {seconds:g} seconds. Look for a loop that never ends."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
