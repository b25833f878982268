"""Calls llama.cpp in its own process. If that aborts, the call fails and the next starts anew."""

import importlib.util
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from explorer.engines.llama_process import NOT_IMPORTED
from explorer.errors import ExplorerError

PROGRAM = Path(__file__).with_name("llama_process.py")
INSTALL = 'Run: pip install ".[gguf]" in the project\'s folder.'
COMPLAINT = re.compile(
    r"(?:error loading model: |what\(\): +|GGML_ASSERT|gguf_init\w*: |Error: )(.*)"
)


def require_library() -> None:
    with suppress(ImportError):
        if importlib.util.find_spec("llama_cpp"):
            return
    raise ExplorerError(f"A GGUF file needs llama-cpp-python. {INSTALL}")


class LlamaClient:
    def __init__(self, data: bytes) -> None:
        """`data` is a whole GGUF file."""
        self._data, self._lock = data, threading.Lock()
        self._child: _Child | None = None

    def call(self, method: str, *args: Any) -> Any:
        with self._lock:
            child, self._child = self._child, None
            # After a fork, the pipes are the parent's.
            if child is None or child.parent != os.getpid():
                answer, child = self._first_call(method, args)
            else:
                answer = child.call(method, args)
            self._child = child
        return answer

    def _first_call(self, method: str, args: tuple[Any, ...]) -> tuple[Any, "_Child"]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "vocabulary.gguf")
            path.write_bytes(self._data)
            child = _Child(path)
            return child.call(method, args), child


class _Child:
    def __init__(self, path: Path) -> None:
        self.parent = os.getpid()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(PROGRAM), str(path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # Without the first, an abort starts a debugger.
            env={**os.environ, "GGML_NO_BACKTRACE": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        self._stop = weakref.finalize(self, _stop, self._process, self._log, self.parent)

    def call(self, method: str, args: tuple[Any, ...]) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((method, args), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            said = self._said()
            self._stop()
            if NOT_IMPORTED in said:
                why = said.partition(NOT_IMPORTED)[2]
                raise ExplorerError(f"{NOT_IMPORTED}: {_short(why)}. {INSTALL}") from None
            complaint = f": {_short(found[1])}" if (found := COMPLAINT.search(said)) else ""
            raise ExplorerError(
                f"llama.cpp gave up on this {'vocabulary' if method == 'describe' else 'text'}"
                f"{complaint}. Convert the model again, or update llama-cpp-python."
            ) from None
        except BaseException:  # Ctrl-C or a cancel: it cannot be left half way.
            self._stop()
            raise

    def _said(self) -> str:
        self._log.seek(0)
        return self._log.read().decode(errors="replace")


def _short(text: str) -> str:
    return " ".join(text.split())[:160].rstrip(".")


def _stop(process: subprocess.Popen[bytes], log: Any, parent: int) -> None:
    if parent == os.getpid():
        with suppress(OSError), log, process:
            process.kill()
