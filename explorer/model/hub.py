"""Downloads a Hub model's embedding alone, by range requests, into a small safetensors file."""

import hashlib
import posixpath
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cachetools import LRUCache, cached

from explorer.core.errors import ExplorerError, explained
from explorer.loading.hub import client
from explorer.loading.hub.address import Address
from explorer.model.checkpoint import Checkpoint
from explorer.runtime import policy, progress, writing

# A download has no time limit, but fails when nothing has come for this long.
STALL_SECONDS = 30


class HubFolder:
    """A model's folder on the Hub, whose files are read by range requests.

    It is pinned to one commit, so that a push cannot come between a header and its tensor.
    """

    def __init__(self, address: Address) -> None:
        commit, listed = client.file_list(address)
        self._address, self.commit = address, commit or address.revision or "main"
        here = (path for path in listed if posixpath.dirname(path) == address.path)
        self._sizes = {posixpath.basename(path): listed[path] for path in here}
        self.names = list(self._sizes)

    def size(self, name: str) -> int:
        if (size := self._sizes[name]) is None:
            with self._requested(name, range(1)) as response:
                size = int(response.headers["Content-Range"].rpartition("/")[2])
        self._sizes[name] = size
        return size

    def read(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        return b"".join(self.chunks(name, range(start, self.size(name) if end is None else end)))

    def chunks(self, name: str, span: range) -> Iterator[bytes]:
        """A range of a file's bytes, a part at a time."""
        if not (left := len(span)):
            return
        with self._requested(name, span) as response:
            for chunk in response.iter_bytes(policy.MB):
                if (left := left - len(chunk)) < 0:
                    break
                yield chunk
            if left:
                raise OSError("the reply had another length than was asked for")

    @contextmanager
    def _requested(self, name: str, span: range) -> Iterator[Any]:
        file = Address(self._address.repo, posixpath.join(self._address.path, name), self.commit)
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}", "Accept-Encoding": "identity"}
        with client.streaming(file, STALL_SECONDS, headers) as response:
            if response.status_code != 206:
                raise OSError("the server does not answer range requests")
            yield response


class Download:
    """The embedding of a Hub model. Making one reads headers only, and `fetch` gets the rest."""

    def __init__(self, checkpoint: str, vocab_size: int) -> None:
        address = Address.of(checkpoint)
        # A sentence for the user, if an earlier download stands in.
        self.caveat: str | None = None
        try:
            self._source = source = HubFolder(address)
        except client.Unreachable as error:
            if (earlier := earlier_download(address)) is None:
                raise
            self.path, self.size, self.is_cached = earlier, earlier.stat().st_size, True
            self.caveat = client.warn_of_fallback(error, described(earlier))
            return
        self._excerpt = Checkpoint(source.names, source.size, source.read).excerpt(vocab_size)
        self.size = self._excerpt.size_to_transfer()
        version = _digest((source.commit, self._excerpt))
        self.path = _folder() / f"{_digest(address)}-{version}.safetensors"
        self.is_cached = self._is_whole()

    def _is_whole(self) -> bool:
        with suppress(OSError):
            return self.path.stat().st_size == len(self._excerpt.header()) + self.size
        return False

    # A whole class may ask at once. This keeps nothing, but lets in one caller for each file.
    @cached(LRUCache(0), key=lambda self: self.path, condition=threading.Condition())
    def fetch(self) -> Path:
        """The cached file. It is there whole or not at all."""
        fix = "Make room there, or make it writable."
        with explained(f"The weights cannot be kept in {_folder()}", fix):
            if not (self.is_cached or self._is_whole()):
                self._write()
        return self.path

    def _write(self) -> None:
        _make_room(self.size)
        doing, done = f"Downloading {policy.describe_size(self.size)}", 0
        progress.report(doing, 0)
        with writing.replacing(self.path) as file:
            file.truncate(self.size)  # Other downloads now count it at its full size.
            file.write(self._excerpt.header())
            for tensor in self._excerpt.tensors:
                for chunk in self._source.chunks(tensor.file, range(tensor.start, tensor.end)):
                    done += file.write(chunk)
                    progress.report(f"{doing}: {done / self.size:.0%}", done / self.size)


def earlier_download(address: Address) -> Path | None:
    """The newest embedding that was downloaded from this address, of whichever commit."""
    files = _folder().glob(f"{_digest(address)}-*.safetensors")
    return max(files, key=lambda path: path.stat().st_mtime, default=None)


def described(download: Path) -> str:
    day = time.localtime(download.stat().st_mtime)
    return time.strftime("the weights downloaded on %Y-%m-%d", day)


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
