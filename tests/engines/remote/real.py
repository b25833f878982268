"""Runs a real llama-server or Ollama on loopback. `make servers` installs both."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests import machine
from tests.engines.remote import tiny_models

PREFIXES = Path(os.environ.get("EXPLORER_TEST_SERVERS", machine.ROOT / ".cache/servers"))


@contextmanager
def llama_server(model: Path, *options: str) -> Iterator[str]:
    port = _free_port()
    command = [PREFIXES / "llama.cpp/bin/llama-server", "--offline", "--no-webui", "-t", "1"]
    command += ["--models-dir" if model.is_dir() else "-m", model]
    command += ["--host", "127.0.0.1", "--port", str(port), *options]
    with _running(command, {}, f"http://127.0.0.1:{port}", "/health") as url:
        yield url


@contextmanager
def ollama(folder: Path, **more: str) -> Iterator[str]:
    """An Ollama that has each of the tiny models, and keeps its files in `folder`."""
    program, host = PREFIXES / "ollama/bin/ollama", f"127.0.0.1:{_free_port()}"
    settings = {"HOME": str(folder), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", **more}
    with _running([program, "serve"], settings, f"http://{host}", "/api/version") as url:
        for name in tiny_models.MODELS:
            modelfile = folder / "Modelfile"
            model, rest = tiny_models.write_gguf(name, folder), tiny_models.MODELFILES[name]
            modelfile.write_text(f"FROM {model}\n{rest}\n")
            command = [program, "create", name, "-f", modelfile]
            subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)
        yield url


@contextmanager
def _running(
    command: list[str | Path], settings: dict[str, str], url: str, health: str
) -> Iterator[str]:
    assert Path(command[0]).exists(), f"{command[0]} is missing. Run: make servers"
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | settings, stdout=quiet, stderr=quiet) as server:
        try:
            deadline = time.monotonic() + 60
            while not _is_up(url + health):
                assert server.poll() is None and time.monotonic() < deadline, "It did not start."
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()


def _is_up(url: str) -> bool:
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=30).ok
    return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
