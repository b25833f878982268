"""A Python child process, and the pipe of pickles between it and its parent."""

import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

FOLDER_VARIABLE = "EXPLORER_CHILD_FOLDER"


class Child:
    """Runs `python -m module`, which talks back through a `Parent`.

    The child gets a temporary folder of its own, which is removed even if the child is killed.
    """

    def __init__(
        self,
        module: str,
        *args: str,
        stderr: IO[bytes] | int | None = subprocess.DEVNULL,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.folder = tempfile.mkdtemp(prefix="explorer-")
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        ours = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "OPENBLAS_NUM_THREADS": "1"}
        # Not multiprocessing, whose `spawn` would run the caller's script again.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**os.environ, **ours, FOLDER_VARIABLE: self.folder, **(env or {})},
        )
        self._parent_pid = os.getpid()
        self._finalizer = weakref.finalize(self, _stop, self.process, self.folder, os.getpid())
        self._messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=[self.process, self._messages], daemon=True).start()

    @property
    def alive(self) -> bool:
        """Whether the child runs. False after a fork, since the pipes are then another's."""
        return self._parent_pid == os.getpid() and self.process.poll() is None

    def send(self, message: object) -> None:
        assert self.process.stdin
        data = pickle.dumps(message)
        with suppress(OSError, ValueError):  # If the child has died, `receive` says so.
            _write(self.process.stdin, data)

    def receive(self, timeout: float | None = None) -> Any:
        """The next message. Raises `queue.Empty` on a timeout, and `EOFError` if the child died."""
        if (data := self._messages.get(timeout=timeout)) is None:
            self.stop()
            raise EOFError
        return pickle.loads(data)

    def stop(self) -> None:
        self._finalizer()


class Parent:
    """The child's end of the pipe. The child exits as soon as its parent does."""

    def __init__(self) -> None:
        # A library or a user's class may print or read, so the pipes move out of its way.
        source, self._sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self.folder = os.environ[FOLDER_VARIABLE]
        self._sending = threading.Lock()
        self._messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[source], daemon=True).start()

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        with self._sending:
            _write(self._sink, data)

    def receive(self) -> Any:
        return pickle.loads(self._messages.get() or b"")

    def _listen(self, source: IO[bytes]) -> None:
        _read_all(source, self._messages)
        shutil.rmtree(self.folder, ignore_errors=True)
        os._exit(0)


def _write(stream: IO[bytes], data: bytes) -> None:
    """Sends a pickle inside another, so that a bad one does not end the reading thread."""
    pickle.dump(data, stream)
    stream.flush()


def _read_all(stream: IO[bytes], messages: queue.SimpleQueue[bytes | None]) -> None:
    with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(stream))


def _listen(process: subprocess.Popen[bytes], messages: queue.SimpleQueue[bytes | None]) -> None:
    assert process.stdout
    with suppress(OSError), process:
        _read_all(process.stdout, messages)
        messages.put(None)


def _stop(process: subprocess.Popen[bytes], folder: str, parent_pid: int) -> None:
    if parent_pid == os.getpid():
        process.kill()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)
