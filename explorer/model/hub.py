"""Downloads a Hub model's embedding alone, by range requests, into a small safetensors file."""

import hashlib
import posixpath
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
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
FIX_CACHE = "Make room there, or make it writable."


class Download:
    """The embedding of a Hub model. Making one reads headers only, and `fetch` gets the rest."""

    def __init__(self, checkpoint: str, vocab_size: int) -> None:
        self._address = address = Address.of(checkpoint)
        # A sentence for the user, if an earlier download stands in.
        self.caveat: str | None = None
        try:
            commit, sizes = client.file_list(address)
        except client.Unreachable as error:
            if (earlier := earlier_download(address)) is None:
                raise
            self.path, self.size, self.is_cached = earlier, earlier.stat().st_size, True
            self.caveat = client.warn_of_fallback(error, described(earlier))
            return
        # Pinned to one commit, so that a push cannot come between a header and its tensor.
        self._revision = commit or address.revision
        names = [name for folder, name in map(posixpath.split, sizes) if folder == address.path]
        self._excerpt = Checkpoint(names, cache(self._size), self._read).excerpt(vocab_size)
        self.size = self._excerpt.size_to_transfer()
        version = _digest((self._revision, self._excerpt))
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
        with explained(f"The weights cannot be kept in {_folder()}", FIX_CACHE):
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
                for chunk in chunks(self._file(tensor.file), range(tensor.start, tensor.end)):
                    done += file.write(chunk)
                    progress.report(f"{doing}: {done / self.size:.0%}", done / self.size)

    def _size(self, name: str) -> int:
        return size_of(self._file(name))

    def _read(self, name: str, start: int, end: int) -> bytes:
        return b"".join(chunks(self._file(name), range(start, end)))

    def _file(self, name: str) -> Address:
        repo, folder, _ = self._address
        return Address(repo, posixpath.join(folder, name), self._revision)


def size_of(file: Address) -> int:
    with _requested(file, range(1)) as response:
        return int(response.headers["Content-Range"].rpartition("/")[2])


def chunks(file: Address, span: range) -> Iterator[bytes]:
    """These bytes of a file on the Hub, a part at a time."""
    if not (left := len(span)):
        return
    with _requested(file, span) as response:
        for chunk in response.iter_bytes(policy.MB):
            if (left := left - len(chunk)) < 0:
                break
            yield chunk
        if left:
            raise OSError("the reply had another length than was asked for")


@contextmanager
def _requested(file: Address, span: range) -> Iterator[Any]:
    headers = {"Range": f"bytes={span.start}-{span.stop - 1}", "Accept-Encoding": "identity"}
    with client.streaming(file, STALL_SECONDS, headers) as response:
        if response.status_code != 206:
            raise OSError("the server does not answer range requests")
        yield response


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
