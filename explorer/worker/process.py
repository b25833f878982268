"""One worker process, as its parent sees it."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from explorer import policy, progress
from explorer.errors import ExplorerError, log
from explorer.loading.spec import Spec

# How soon a cancel is noticed.
POLL_SECONDS = 0.1


class Worker:
    def __init__(self, users_code: bool) -> None:
        limits = policy.current()
        # A user's own class may import PyTorch, which is slow and large.
        self._grace = limits.import_seconds if users_code else 0
        self._cap = 0 if users_code else limits.worker_bytes
        package = str(Path(__file__).parents[2])
        path = os.pathsep.join(filter(None, [package, os.environ.get("PYTHONPATH")]))
        # Not multiprocessing, whose `spawn` would run the caller's script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "explorer.worker", str(self._cap)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # A panic's message may quote the visitor's text.
            stderr=None if users_code else subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        )
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def memory(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:
            return 0

    def give_way(self) -> None:
        """Lets every other process have the processor first, when the server is shared."""
        if policy.current().public and psutil.POSIX:
            with suppress(psutil.Error):
                psutil.Process(self._process.pid).nice(19)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _listen(self) -> None:
        assert self._process.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._process:
            while True:
                self._messages.put(pickle.load(self._process.stdout))
        self._messages.put(("died", None))

    def call(
        self,
        what: str,
        function: Callable[..., Any],
        spec: Spec | None,
        args: tuple[Any, ...],
        deadline: float,
    ) -> Any:
        """The deadline starts once the tokenizer is loaded. Loading has one of its own."""
        assert self._process.stdin
        loading_deadline = policy.current().load_seconds + self._grace
        call = pickle.dumps((function, spec, args, deadline, loading_deadline))
        with suppress(OSError, ValueError):  # If it has died, the listener says so.
            pickle.dump(call, self._process.stdin)
            self._process.stdin.flush()
        try:
            kind, value = self._outcome(what, loading_deadline, deadline)
        except BaseException:  # Also a cancel or Ctrl-C: it cannot be left half way.
            self.stop()
            raise
        if kind == "error":
            raise value
        return value

    def _outcome(self, what: str, allowed: float, deadline: float) -> tuple[str, Any]:
        since = time.monotonic()
        while time.monotonic() < since + allowed:
            try:
                kind, value = self._messages.get(timeout=POLL_SECONDS)
            except queue.Empty:
                progress.checkpoint()
                continue
            if kind in ("result", "error"):
                return kind, value
            if kind == "died":
                cap = f", or needed over {policy.describe_size(self._cap)}" if self._cap else ""
                raise ExplorerError(
                    f"{what} crashed{cap}. Check its settings and the input's size."
                )
            if kind == "log":
                log.error("%s", value)
            elif kind == "started":
                since, allowed = time.monotonic(), deadline
            else:
                progress.report(*value)
            if kind == "loading":  # Downloads have time limits of their own.
                since = time.monotonic()
        raise ExplorerError(
            f"{what} did not finish in {allowed:.0f} seconds and was stopped. "
            "Look for a pattern or loop that never ends, or try a smaller input."
        )
