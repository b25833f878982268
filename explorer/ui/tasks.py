"""Work that goes on between requests."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from explorer import progress
from explorer.errors import ExplorerError, explained

Result = TypeVar("Result")
MOST_AT_ONCE = 200
_running = threading.BoundedSemaphore(MOST_AT_ONCE)


class Task(Generic[Result]):
    """`future` gives the result or an ExplorerError, and `status` the latest progress."""

    def __init__(self, work: Callable[[], Result], status: str = "", inline: bool = False) -> None:
        self.future: Future[Result] = Future()
        self.status = status
        self._started = time.monotonic()
        if inline:
            self._run(work)
        elif _running.acquire(blocking=False):
            threading.Thread(target=self._run_in_thread, args=[work], daemon=True).start()
        else:
            self.future.set_exception(ExplorerError("The server is busy. Try again in a moment."))

    def _run_in_thread(self, work: Callable[[], Result]) -> None:
        try:
            self._run(work)
        finally:
            _running.release()

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            with progress.listening(self._note), explained("This could not be done"):
                self.future.set_result(work())
        except ExplorerError as error:
            # A fresh one, which keeps neither the traceback nor the text in it alive.
            self.future.set_exception(ExplorerError(str(error)))

    def _note(self, status: str) -> None:
        self.status = status

    @property
    def age(self) -> float:
        return time.monotonic() - self._started

    @property
    def done(self) -> bool:
        return self.future.done()

    @property
    def value(self) -> Result | None:
        return self.future.result() if self.done and not self.error else None

    @property
    def error(self) -> str | None:
        return str(self.future.exception()) if self.done and self.future.exception() else None
