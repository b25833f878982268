"""The page's server, as a process of its own on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.machine import ROOT


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def no_network() -> dict[str, str]:
    """Settings that send every download to a closed port on loopback."""
    closed = f"http://127.0.0.1:{free_port()}"
    return {"HTTPS_PROXY": closed, "https_proxy": closed, "HF_ENDPOINT": closed}


class Server:
    def __init__(
        self,
        command: Sequence[str] = (sys.executable, "app.py"),
        env: Mapping[str, str] | None = None,
        cwd: Path = ROOT,
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self._folder = tempfile.TemporaryDirectory()
        self.temporary = Path(self._folder.name)
        own = {"GRADIO_SERVER_PORT": str(self.port), "TMPDIR": self._folder.name}
        self._command, self._cwd, self._env = command, cwd, {**os.environ, **own, **(env or {})}

    def start(self) -> Self:
        with (self.temporary / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self._cwd, env=self._env, stdout=log, stderr=log
            )
        give_up = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < give_up:
            try:
                urllib.request.urlopen(self.url + "theme.css", timeout=60).close()
                return self
            except OSError:
                time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"The server did not start:\n{self.log()}")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def log(self) -> str:
        return (self.temporary / "log").read_text()

    __enter__ = start

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()
