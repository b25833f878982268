"""The worker processes, as their parent sees them, and their pool.

Each keeps its tokenizer loaded until its memory is needed.
"""

import itertools
import os
import queue
import subprocess
import threading
import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError, LoadingWarning, Stopped, log
from explorer.loading.spec import Spec
from explorer.runtime import policy, progress
from explorer.runtime.child_process import Child
from explorer.worker.tasks import MODELS, Task

# The tokenizer that a worker holds, its lane, and its number if the lane has several.
Key = tuple[Hashable, ...]


class Call(NamedTuple):
    """A function to run, with the tokenizer of `spec`, if there is one, before its `args`."""

    task: Task
    function: Callable[..., Any]
    spec: Spec | None
    args: tuple[Any, ...]
    size: int


class Worker(Child):
    def __init__(self, may_use_torch: bool) -> None:
        limits = policy.current()
        # A model, or a user's own class, imports PyTorch, which is slow and large.
        self._load_timeout = limits.load_seconds + (limits.import_seconds if may_use_torch else 0)
        self._cap = 0 if may_use_torch else limits.worker_bytes
        # A panic's message may quote the visitor's text.
        stderr = None if may_use_torch else subprocess.DEVNULL
        super().__init__("explorer.worker", str(self._cap), stderr=stderr)

    def memory(self) -> int:
        import psutil  # Most commands start no worker.

        try:
            return psutil.Process(self.process.pid).memory_info().rss
        except psutil.Error:
            return 0

    def lower_priority(self) -> None:
        """Lets every other process have the processor first, when the server is public."""
        if policy.current().public and os.name == "posix":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.process.pid, 19)

    def call(self, call: Call, run_nested: Callable[[Call], Any]) -> Any:
        """Runs a call. Its timeout starts once the tokenizer is loaded, which has its own."""
        timeout = call.task.timeout(call.size)
        subject = call.spec.name if call.spec else call.task.value.subject
        try:
            self.send((call, timeout, self._load_timeout))
            kind, value = self._outcome(subject, timeout, run_nested)
        except EOFError:
            cap = f", or needed over {policy.describe_size(self._cap)}" if self._cap else ""
            fix = "Check its settings and the input's size."
            raise Stopped(f"{subject} crashed{cap}. {fix}") from None
        except BaseException:  # Also a cancel or Ctrl-C: a worker cannot be left half way.
            self.stop()
            raise
        if kind == "error":
            raise value
        return value

    def _outcome(
        self, subject: str, timeout: float, run_nested: Callable[[Call], Any]
    ) -> tuple[str, Any]:
        since, allowed = time.monotonic(), self._load_timeout
        while time.monotonic() < since + allowed:
            try:
                kind, value = self.receive(progress.POLL_SECONDS)
            except queue.Empty:
                progress.checkpoint()
                continue
            if kind in ("result", "error"):
                return kind, value
            if kind == "log":
                log.error("%s", value)
            elif kind == "warning":
                if not policy.current().public:  # It names what a visitor has loaded.
                    warnings.warn(value, LoadingWarning, stacklevel=1)
            elif kind == "started":
                since, allowed = time.monotonic(), timeout
            elif kind == "call":
                try:
                    self.send(("result", run_nested(value)))
                except ExplorerError as error:
                    self.send(("error", error))
            else:
                progress.report(*value)
            if kind == "loading":  # Downloads have timeouts of their own.
                since = time.monotonic()
        raise Stopped(
            f"{subject} did not finish in {allowed:.0f} seconds and was stopped. "
            "Look for a pattern or loop that never ends, or try a smaller input."
        )


class Pool:
    def __init__(self) -> None:
        # The least recently used first.
        self._workers: OrderedDict[Key, Worker] = OrderedDict()
        self._busy: set[Key] = set()
        self._changed = threading.Condition()
        self._measured = 0.0

    @contextmanager
    def worker(
        self, key: Key, patience: float, may_use_torch: bool = False, parallel: bool = False
    ) -> Iterator[Worker]:
        """This key's worker, once it is free. With `parallel`, another if that one is busy."""
        progress.checkpoint()  # Cancelled work starts no worker.
        give_up = time.monotonic() + patience
        with self._changed:
            if parallel and key in self._busy:
                key = next((*key, n) for n in itertools.count() if (*key, n) not in self._busy)
            while key in self._busy or len(self._busy) >= policy.current().workers:
                self._changed.wait(progress.POLL_SECONDS)
                progress.checkpoint()
                if time.monotonic() > give_up:
                    raise ExplorerError(
                        "The server is busy with other work. Try again in a moment."
                    )
            self._busy.add(key)
            worker = self._workers.get(key)
        try:
            if worker is None or not worker.alive:
                worker = Worker(may_use_torch)
            with self._changed:
                self._workers[key] = worker
                self._workers.move_to_end(key)
            yield worker
        finally:
            self._make_room()
            with self._changed:
                self._busy.discard(key)
                self._changed.notify_all()

    def is_idle(self, key: Key) -> bool:
        worker = self._workers.get(key)
        return worker is not None and key not in self._busy and worker.alive

    def _make_room(self) -> None:
        """Stops the least recently used workers, mostly by memory: thirty small ones all stay."""
        limits, surplus = policy.current(), []
        with self._changed:
            if len(self._workers) <= limits.workers and time.monotonic() < self._measured + 1:
                return
            self._measured, memory = time.monotonic(), 0
            for count, (key, worker) in enumerate(list(reversed(self._workers.items())), 1):
                if MODELS in key:
                    continue
                memory += worker.memory()
                over = count > limits.workers or memory > limits.all_workers_bytes
                if over and key not in self._busy:
                    surplus.append(self._workers.pop(key))
        for worker in surplus:
            worker.stop()

    def stop(self, owner: Hashable) -> None:
        with self._changed:
            workers = [self._workers.pop(key) for key in list(self._workers) if key[0] == owner]
        for worker in workers:
            worker.stop()
