"""Runs batches of work on this machine's cores or a Dask cluster, and tracks the progress."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import copy_context
from functools import lru_cache, partial
from typing import IO, Any, NamedTuple, TypeVar

from explorer.core.errors import ExplorerError, explained, how_to_install, whole_number
from explorer.corpus.files import File
from explorer.loading.build import spec_for, tokenizer_for
from explorer.loading.spec import Spec
from explorer.runtime import policy, progress

Label = TypeVar("Label")
Result = TypeVar("Result")
TASKS_A_CORE = 4


class Cores(NamedTuple):
    """Threads or a cluster, on which tasks run."""

    executor: futures.Executor
    # How many tasks are handed out at once.
    ahead: int

    def in_order(
        self, tasks: Iterable[tuple[Label, Callable[[], Result]]]
    ) -> Iterator[tuple[Label, futures.Future[Result]]]:
        """Each task's label and finished future. Only a few tasks are ever in memory."""
        waiting: deque[tuple[Label, futures.Future[Result]]] = deque()

        def oldest() -> tuple[Label, futures.Future[Result]]:
            while not futures.wait([waiting[0][1]], progress.POLL_SECONDS).done:
                progress.checkpoint()
            return waiting.popleft()

        try:
            for label, task in tasks:
                waiting.append((label, self.executor.submit(task)))
                if len(waiting) >= self.ahead:
                    yield oldest()
            while waiting:
                yield oldest()
        finally:
            for _, future in waiting:
                future.cancel()


def cores(jobs: int | None = None, scheduler: str | None = None) -> AbstractContextManager[Cores]:
    """`jobs` cores, or else all. In public, one: the others are left for everyone who is typing."""
    jobs = None if jobs is None else whole_number("jobs", jobs)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    width = 1 if policy.current().public else usable or 1
    return _cluster(scheduler, jobs) if scheduler else _threads(jobs or width)


@contextmanager
def _threads(width: int) -> Iterator[Cores]:
    """Threads whose work, and its workers, end with the block, even after Ctrl-C or an error."""
    context, over, threads = copy_context(), threading.Event(), []

    def begin() -> None:
        threads.append(threading.current_thread())
        for variable, value in context.items():  # So the caller's cancel reaches the thread too.
            variable.set(value)
        progress.cancel_with(over)

    executor = futures.ThreadPoolExecutor(width, initializer=begin)
    try:
        yield Cores(executor, TASKS_A_CORE * width)
    finally:
        over.set()
        executor.shutdown(wait=False, cancel_futures=True)
        # A thread that is inside a library cannot be stopped, and is not waited for.
        give_up = time.monotonic() + 5 * progress.POLL_SECONDS
        for thread in threads:
            thread.join(give_up - time.monotonic())


@contextmanager
def _cluster(address: str, jobs: int | None) -> Iterator[Cores]:
    try:
        from distributed import Client
    except ImportError:
        raise ExplorerError(f"A cluster needs Dask. {how_to_install('dask')}") from None
    with explained(f"No Dask scheduler answers at {address}", "Check that it is running."):
        client = Client(address, timeout=10, set_as_default=False)
    with client, explained("The cluster failed", "Check that every worker has this package."):
        client.wait_for_workers(1, timeout=60)
        width = sum(client.nthreads().values()) or 1
        yield Cores(client.get_executor(pure=False), jobs or TASKS_A_CORE * width)


def spec_for_cluster(source: Any) -> Spec:
    spec = spec_for(source)
    if spec.is_live:
        raise ExplorerError(f"{spec.name} cannot go to a cluster. Give a tokenizer's name or path.")
    return spec


# The same object for each batch, so that what is cached for it is found again.
_cached_tokenizer = lru_cache(maxsize=8)(tokenizer_for)


def on_cluster(function: Callable[..., Result], spec: Spec, *args: Any) -> Result:
    """`function(tokenizer, *args)`, with the tokenizer loaded where this runs."""
    return function(_cached_tokenizer(spec), *args)


class Position:
    """Iterates over files, and tracks the share of their bytes that has been read."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files, self._total = files, sum(file.size for file in files)
        self._stream: IO[bytes] | None = None
        self._before = self.files_begun = 0

    def __iter__(self) -> Iterator[File]:
        for file in self._files:
            self.files_begun += 1
            yield file._replace(open=partial(self._open, file))
            self._stream, self._before = None, self._before + file.size

    def _open(self, file: File) -> IO[bytes]:
        self._stream = file.open()
        return self._stream

    @property
    def share(self) -> float:
        within = 0
        with suppress(ValueError, OSError):  # It has just been closed.
            within = self._stream.tell() if self._stream else 0
        return min((self._before + within) / (self._total or 1), 1)
