"""OpenAI's vocabulary files, kept under the names that tiktoken's own cache uses."""

import hashlib
import os
from pathlib import Path
from urllib.parse import urlsplit

from explorer import policy
from explorer.errors import ExplorerError, explained
from explorer.loading.timeout import with_timeout
from explorer.writing import write_file


def _path(url: str) -> Path:
    folder = os.environ.get("TIKTOKEN_CACHE_DIR") or policy.cache_folder() / "tiktoken"
    return Path(folder, hashlib.sha1(url.encode()).hexdigest())


def cached(url: str, sha256: str) -> Path | None:
    path = _path(url)
    intact = path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256
    return path if intact else None


def download(name: str, url: str, sha256: str) -> Path:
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
    if hashlib.sha256(data).hexdigest() != sha256:
        raise ExplorerError(f"The download of {name} is damaged. Check any proxy, and try again.")
    path = _path(url)
    with explained(f"{name} could not be saved", "Set TIKTOKEN_CACHE_DIR to a writable folder."):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, data)
    return path
