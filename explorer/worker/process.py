"""One worker process, as its parent sees it."""

import os
import queue
import subprocess
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from explorer.core.errors import ExplorerError, LoadingWarning, Stopped, log
from explorer.loading.spec import Spec
from explorer.runtime import policy, progress
from explorer.runtime.child_process import Child
from explorer.runtime.progress import POLL_SECONDS
from explorer.worker.tasks import Task


class Call(NamedTuple):
    """A function to run, with the tokenizer of `spec`, if there is one, before its `args`."""

    task: Task
    function: Callable[..., Any]
    spec: Spec | None
    args: tuple[Any, ...]
    size: int


class Worker(Child):
    def __init__(self, users_code: bool) -> None:
        limits = policy.current()
        # A user's own class may import PyTorch, which is slow and large.
        self._load_timeout = limits.load_seconds + (limits.import_seconds if users_code else 0)
        self._cap = 0 if users_code else limits.worker_bytes
        # A panic's message may quote the visitor's text.
        stderr = None if users_code else subprocess.DEVNULL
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
        """The task's timeout starts once the tokenizer is loaded. Loading has one of its own."""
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
                kind, value = self.receive(POLL_SECONDS)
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
