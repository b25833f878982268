"""Downloads a Hub model's embedding alone, by range requests, into a small safetensors file."""

import hashlib
import posixpath
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import huggingface_hub as client
from cachetools import LRUCache, cached

from explorer.core.errors import ExplorerError, explained
from explorer.loading.hub.address import Address
from explorer.loading.hub.hub_errors import explaining_hub_errors
from explorer.loading.timeout import with_timeout
from explorer.model.checkpoint import Checkpoint, size_to_transfer
from explorer.model.tensors import header_for
from explorer.runtime import policy, progress, writing

# A download has no time limit, but fails when nothing has come for this long.
STALL_SECONDS = 30


class Download:
    """The embedding of a Hub model. Making one reads headers only, and `fetch` gets the rest."""

    def __init__(self, checkpoint: str, vocab_size: int) -> None:
        address = Address.parse(checkpoint)
        assert address
        self._address = address
        self._token = False if policy.current().public else client.get_token()
        try:
            files = self._checkpoint()
        except ExplorerError:
            # Without the Hub, what was downloaded before will do.
            earlier = list(_folder().glob(f"{_digest(address)}-*.safetensors"))
            if not earlier:
                raise
            self.path = max(earlier, key=lambda path: path.stat().st_mtime)
            self.size = self.path.stat().st_size
            return
        self._tensors = files.embeddings(vocab_size)
        self.size = size_to_transfer(self._tensors)
        version = _digest((self._revision, self._tensors))
        self.path = _folder() / f"{_digest(address)}-{version}.safetensors"

    def _checkpoint(self) -> Checkpoint:
        address, limits = self._address, policy.current()
        ask = partial(
            client.HfApi().model_info, address.repo, revision=address.revision, token=self._token
        )
        with explaining_hub_errors(address):
            info = with_timeout(f"Looking for {address.repo}", ask, limits.connect_seconds)
        # Pinned to one commit, so that a push cannot come between a header and its tensor.
        self._revision = info.sha or address.revision
        paths = map(posixpath.split, (file.rfilename for file in info.siblings or ()))
        names = [name for folder, name in paths if folder == address.path]
        return Checkpoint(names, cache(self._size), self._read)

    # A whole class may ask at once. This keeps nothing, but lets in one caller for each file.
    @cached(LRUCache(0), key=lambda self: self.path, condition=threading.Condition())
    def fetch(self) -> Path:
        """The cached file. It is there whole or not at all."""
        with explained(f"The weights cannot be kept in {_folder()}", "Make room there."):
            if not self.path.exists():
                self._write()
        return self.path

    def _write(self) -> None:
        _make_room(self.size)
        doing, done = f"Downloading {policy.describe_size(self.size)}", 0
        progress.report(doing, 0)
        with writing.replacing(self.path) as file:
            file.truncate(self.size)  # Other downloads now count it at its full size.
            file.write(header_for(self._tensors))
            for tensor in self._tensors:
                for chunk in self._chunks(tensor.file, tensor.start, tensor.end):
                    done += file.write(chunk)
                    progress.report(f"{doing}: {done / self.size:.0%}", done / self.size)

    def _size(self, name: str) -> int:
        with self._range(name, 0, 1) as response:
            return int(response.headers["Content-Range"].rpartition("/")[2])

    def _read(self, name: str, start: int, end: int) -> bytes:
        return b"".join(self._chunks(name, start, end)) if start < end else b""

    def _chunks(self, name: str, start: int, end: int) -> Iterator[bytes]:
        left = end - start
        with self._range(name, start, end) as response:
            for chunk in response.iter_bytes(policy.MB):
                if (left := left - len(chunk)) < 0:
                    break
                yield chunk
            if left:
                raise OSError("the reply had another length than was asked for")

    @contextmanager
    def _range(self, name: str, start: int, end: int) -> Iterator[Any]:
        repo, folder, _ = self._address
        url = client.hf_hub_url(repo, name, subfolder=folder, revision=self._revision)
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        stream = partial(client.get_session().stream, "GET", url, headers=headers)
        with explaining_hub_errors(self._address), stream(timeout=STALL_SECONDS) as response:
            client.hf_raise_for_status(response)
            if response.status_code != 206:
                raise OSError("the server does not answer range requests")
            yield response


def _folder() -> Path:
    # Never the owner's cache in public: it may hold private models.
    return policy.cache_folder() / ("visitors-weights" if policy.current().public else "weights")


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _make_room(size: int) -> None:
    """Deletes the oldest downloads, until one of this size fits the cache's limit."""
    _folder().mkdir(parents=True, exist_ok=True)
    files = {}
    for path in _folder().iterdir():
        with suppress(FileNotFoundError):  # Another download has just ended.
            files[path] = path.stat()
    excess = size + sum(s.st_size for s in files.values()) - policy.current().weights_cache_bytes
    for path, stat in sorted(files.items(), key=lambda item: item[1].st_mtime):
        is_draft = path.suffix == ".part"
        is_under_way = is_draft and time.time() - stat.st_mtime < 2 * STALL_SECONDS
        if (excess > 0 or is_draft) and not is_under_way:
            path.unlink(missing_ok=True)
            excess -= stat.st_size
    if excess > 0:
        raise ExplorerError("Too many weights are being downloaded now. Try again in a minute.")
