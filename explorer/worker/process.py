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

from explorer import policy, progress
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec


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
        assert self._process.stdin
        deadline, self._grace = deadline + self._grace, 0
        end = time.monotonic() + deadline
        with suppress(OSError, ValueError):  # If it has died, the listener says so.
            pickle.dump((function, spec, args, deadline), self._process.stdin)
            self._process.stdin.flush()
        while True:
            try:
                kind, value = self._messages.get(timeout=max(end - time.monotonic(), 0))
            except queue.Empty:
                self.stop()
                raise ExplorerError(
                    f"{what} did not finish in {deadline:.0f} seconds and was stopped. "
                    "Look for a pattern or loop that never ends, or try a smaller input."
                ) from None
            if kind == "result":
                return value
            if kind == "error":
                raise ExplorerError(value)
            if kind == "died":
                self.stop()
                cap = f", or needed over {policy.describe_size(self._cap)}" if self._cap else ""
                raise ExplorerError(
                    f"{what} crashed{cap}. Check its settings and the input's size."
                )
            if kind == "downloading":  # Downloads have time limits of their own.
                end = time.monotonic() + deadline
            progress.report(value)
