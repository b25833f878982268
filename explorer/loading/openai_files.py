"""OpenAI's vocabulary files, cached under the names that tiktoken's own cache uses."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from explorer.core.errors import ExplorerError, explained
from explorer.loading.timeout import with_timeout
from explorer.runtime import policy
from explorer.runtime.writing import write_file


def is_intact(data: bytes, sha256: str) -> bool:
    return hashlib.sha256(data).hexdigest() == sha256


def _path(url: str) -> Path:
    folder = os.environ.get("TIKTOKEN_CACHE_DIR") or policy.cache_folder() / "tiktoken"
    return Path(folder, hashlib.sha1(url.encode()).hexdigest())


def cached(url: str, sha256: str) -> bytes | None:
    with suppress(OSError):
        if is_intact(data := _path(url).read_bytes(), sha256):
            return data
    return None


def download(name: str, url: str, sha256: str) -> bytes:
    import requests

    limits, doing = policy.current(), f"Downloading {name}"
    try:
        response = with_timeout(
            doing,
            lambda: requests.get(url, stream=True, timeout=limits.connect_seconds),
            limits.connect_seconds,
        )
        response.raise_for_status()
        data = with_timeout(doing, lambda: response.content, limits.download_seconds)
    except OSError as error:
        raise ExplorerError(
            f"{name} could not be downloaded from {urlsplit(url).hostname}. "
            "Check the network, or set TIKTOKEN_CACHE_DIR to a folder that holds it."
        ) from error
    if not is_intact(data, sha256):
        raise ExplorerError(f"The download of {name} is damaged. Check any proxy, and try again.")
    store(name, url, data)
    return data


def store(name: str, url: str, data: bytes) -> None:
    path = _path(url)
    with explained(f"{name} could not be saved", "Set TIKTOKEN_CACHE_DIR to a writable folder."):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, data)
