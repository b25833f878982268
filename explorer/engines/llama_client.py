"""Calls llama.cpp in its own process. If that aborts, the call fails and the next starts anew."""

import importlib.util
import re
import tempfile
import threading
import weakref
from contextlib import suppress
from typing import Any

from explorer.core.errors import ExplorerError, how_to_install
from explorer.engines.llama_process import NOT_IMPORTED
from explorer.runtime.child_process import Child

INSTALL = how_to_install("gguf")
COMPLAINT = re.compile(
    r"(?:error loading model: |what\(\): +|GGML_ASSERT|gguf_init\w*: |Error: )(.*)"
)


def is_installed() -> bool:
    with suppress(ImportError):
        return importlib.util.find_spec("llama_cpp") is not None
    return False


def require_library() -> None:
    if not is_installed():
        raise ExplorerError(f"A GGUF file needs llama-cpp-python. {INSTALL}")


class LlamaClient:
    def __init__(self, data: bytes) -> None:
        """`data` is a whole GGUF file."""
        self._data, self._lock = data, threading.Lock()
        self._child: Child | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the client)
        weakref.finalize(self, self._log.close)

    def call(self, method: str, *args: Any) -> Any:
        with self._lock:
            if self._child is None or not self._child.alive:
                self._child = self._started()
            try:
                self._child.send((method, args))
                return self._child.receive()
            except EOFError:
                raise self._failure("vocabulary" if method == "describe" else "text") from None
            except BaseException:  # Ctrl-C or a cancel: the answer would go to the next call.
                self._child.stop()
                raise

    def _started(self) -> Child:
        self._log.seek(0)
        self._log.truncate()
        # Without this setting, an abort starts a debugger.
        settings = {"GGML_NO_BACKTRACE": "1"}
        child = Child("explorer.engines.llama_process", stderr=self._log, env=settings)
        child.send(self._data)
        return child

    def _failure(self, subject: str) -> ExplorerError:
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        if NOT_IMPORTED in log:
            why = _short(log.partition(NOT_IMPORTED)[2])
            return ExplorerError(f"{NOT_IMPORTED}: {why}. {INSTALL}")
        complaint = f": {_short(found[1])}" if (found := COMPLAINT.search(log)) else ""
        return ExplorerError(
            f"llama.cpp gave up on this {subject}{complaint}. "
            "Convert the model again, or update llama-cpp-python."
        )


def _short(text: str) -> str:
    return " ".join(text.split())[:160].rstrip(".")
