"""Jobs: cancellable work in a thread, which outlives the request that started it."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import Any, Generic, TypeVar

from explorer.core.errors import ExplorerError, ServerUnavailable, reporting_bugs
from explorer.runtime import progress

Result = TypeVar("Result")
MOST_AT_ONCE = 200
# How long a model server's outage is reported before the server is asked again.
RETRY_SECONDS = 2
_running = threading.BoundedSemaphore(MOST_AT_ONCE)


class Job(Generic[Result]):
    """Runs `work` in a thread. Its `progress.report` sets `status` and `share`.

    `cancel()` ends the job at once for all who wait. The work itself stops at its next report or
    checkpoint, and a worker that it waits for is killed.
    """

    def __init__(self, work: Callable[[], Result], status: str = "", inline: bool = False) -> None:
        self.status = status
        self.share: float | None = None
        self.value: Result | None = None
        self.error: ExplorerError | None = None
        self.cancelled = False
        self._started = self._ended_at = time.monotonic()
        self._ended: futures.Future[None] = futures.Future()
        self._ending, self._cancel = threading.Lock(), threading.Event()
        if inline:
            self._run(work)
        elif _running.acquire(blocking=False):
            threading.Thread(target=self._run, args=[work, _running], daemon=True).start()
        else:
            self._end(error=ExplorerError("The server is busy. Try again in a moment."))

    @property
    def age(self) -> float:
        return time.monotonic() - self._started

    @property
    def done(self) -> bool:
        return self._ended.done()

    @property
    def is_due_again(self) -> bool:
        """Whether the job should run again: a model server was unavailable, a while ago."""
        rested = time.monotonic() - self._ended_at > RETRY_SECONDS
        return isinstance(self.error, ServerUnavailable) and rested

    def wait(self, seconds: float | None = None) -> bool:
        """Waits at most that long, and returns whether the job is done."""
        return bool(futures.wait([self._ended], seconds).done)

    def result(self) -> Result:
        self.wait()
        if self.error:
            raise type(self.error)(*self.error.args)
        return self.value  # type: ignore[return-value]

    def cancel(self) -> None:
        self._cancel.set()
        self._end(error=ExplorerError("Cancelled."))

    def _run(self, work: Callable[[], Result], slot: threading.Semaphore | None = None) -> None:
        try:
            with progress.listening(self._note, self._cancel), reporting_bugs():
                progress.checkpoint()
                self._end(work())
        except ExplorerError as error:
            # A fresh one, which keeps neither the traceback nor the text in it alive.
            self._end(error=type(error)(*error.args))
        except BaseException:  # A cancel or another interruption. Whoever waits must not hang.
            self.cancel()
        finally:
            if slot:
                slot.release()

    def _note(self, status: str, share: float | None) -> None:
        self.status, self.share = status, share

    def _end(self, value: Result | None = None, error: ExplorerError | None = None) -> None:
        with self._ending:
            if not self.done:
                self._ended_at, self.value, self.error = time.monotonic(), value, error
                self.cancelled = error is not None and self._cancel.is_set()
                self._ended.set_result(None)


def wait_for_any(jobs: Iterable[Job[Any]], seconds: float) -> None:
    futures.wait([job._ended for job in jobs], seconds, futures.FIRST_COMPLETED)


def wait_for_all(jobs: Iterable[Job[Any]], seconds: float) -> None:
    futures.wait([job._ended for job in jobs], seconds)
