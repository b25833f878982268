"""A tokenizer's files by name, wherever they are. A name is only ever a key, never a path."""

import io
import os
import posixpath
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self
from weakref import WeakKeyDictionary

from explorer.core.errors import ExplorerError, explained
from explorer.engines.engine import Engine
from explorer.loading import file_names, gguf_file
from explorer.loading.hub import hub_cache
from explorer.loading.hub.address import Address
from explorer.runtime import policy

MOST_FILES = 1000


class BundleFile(NamedTuple):
    """A file that is read on demand."""

    size: int
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Bundle:
    """The files of a folder, a zip or a Hub repo that may belong to a tokenizer."""

    files: Mapping[str, BundleFile]
    # The file that the user named. The others then only add to it, as configs do.
    main: str | None = None
    # Where a recipe's base may be looked for on disk. None for anything from the page.
    folder: Path | None = None
    # The Hub repo that the files are from.
    repo: str = ""
    revision: str | None = None

    @classmethod
    def of_paths(cls, paths: Mapping[str, Path]) -> Self:
        return cls({name: _on_disk(path) for name, path in paths.items()})

    @classmethod
    def at(cls, path: Path) -> "Bundle":
        with explained(f"{path} cannot be read", "Check the path and its permissions."):
            if path.is_dir():
                path = hub_cache.snapshot_in(path) or path
                entries = sorted(os.scandir(path), key=lambda entry: entry.name)
                inner = [entry.name for entry in entries if entry.is_dir()]
                return cls(_files_in(path, inner[:MOST_FILES]), folder=path)
            if not path.is_file():
                raise ExplorerError(f"{path} is not a file or folder. Check the path.")
            with path.open("rb") as file:
                start = file.read(4)
            if start == b"PK\3\4":
                return cls.of_zip(path)
            files = _files_in(path.parent, [file_names.TEMPLATE_FOLDER])
            files[path.name] = _on_disk(path, start == gguf_file.MAGIC)
            return cls(files, path.name, path.parent)

    @classmethod
    def of_zip(cls, source: Path | bytes) -> Self:
        with explained("The zip is damaged or cut short", "Zip it again."):
            archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
        members = [m for m in archive.infolist() if not m.is_dir()]
        members = [member for member in members if file_names.is_wanted(member.filename)]
        if len(members) > MOST_FILES:
            raise ExplorerError(f"The zip has over {MOST_FILES:,} files. Zip only the tokenizer.")
        files = {}
        for member in members:
            file = _file(member.filename, member.file_size, partial(archive.open, member))
            if file_names.is_wanted(member.filename, file.size):
                files[member.filename.replace("\\", "/")] = file
        total, limit = sum(file.size for file in files.values()), policy.current().tokenizer_bytes
        policy.require_size("The zip, extracted,", total, limit, "Zip only the tokenizer's files.")
        return cls(files)

    def read(self, name: str) -> bytes:
        file, limit = self.files[name], policy.current().tokenizer_file_bytes
        policy.require_size(name, file.size, limit, "Check that it is the tokenizer's file.")
        with explained(f"{name} cannot be read", "Save or zip it again."):
            return file.read()

    def checkpoint(self, name: str) -> Path | str | None:
        """Where the model's weights would be: this file's folder, on disk or on the Hub."""
        inner = posixpath.dirname(name)
        if self.repo:
            return str(Address(self.repo, inner, self.revision))
        return self.folder / inner if self.folder else None

    def beside(self, name: str) -> dict[str, str]:
        """The files in the same folder as this one, by their lower-case base name."""
        folder = PurePosixPath(name).parent
        paths = ((PurePosixPath(other), other) for other in self.files)
        return {path.name.lower(): other for path, other in paths if path.parent == folder}

    def narrowed(self, name: str) -> Self | None:
        """The bundle for one of its own files or folders. None if it has no such name."""
        if name in self.files:
            return replace(self, main=name)
        prefix = "" if name == "." else name + "/"
        files = {other: file for other, file in self.files.items() if other.startswith(prefix)}
        return replace(self, files=files, main=None) if files else None

    def without(self, name: str) -> Self:
        files = {other: file for other, file in self.files.items() if other != name}
        return replace(self, files=files, main=None)


# The files that each engine was read from, for another library to read. `main` is the vocabulary's.
# A recipe makes a new engine, which rightly has no origin.
ORIGINS: WeakKeyDictionary[Engine, Bundle] = WeakKeyDictionary()


def _file(
    name: str, size: int, open_: Callable[[], IO[bytes]], is_gguf: bool = False
) -> BundleFile:
    """A file to read on demand. Of a GGUF file, only the header is ever read."""
    is_gguf = is_gguf or file_names.is_gguf(name)
    if not is_gguf and size >= 2**16 and not PurePosixPath(name).suffix:  # As Ollama's blobs are.
        # If the file cannot be opened, `read` reports that, should the file ever be needed.
        with suppress(Exception), open_() as stream:
            is_gguf = stream.read(4) == gguf_file.MAGIC

    def read() -> bytes:
        with open_() as stream:
            chunks = iter(partial(stream.read, 2**18), b"")
            return gguf_file.header(name, chunks) if is_gguf else stream.read(size)

    return BundleFile(0 if is_gguf else size, read)


def _on_disk(path: Path, is_gguf: bool = False) -> BundleFile:
    return _file(path.name, path.stat().st_size, lambda: path.open("rb"), is_gguf)


def _files_in(folder: Path, inner: Iterable[str]) -> dict[str, BundleFile]:
    """The folder's own files, and those of the `inner` folders."""
    files: dict[str, BundleFile] = {}
    for prefix in ["", *(f"{name}/" for name in inner)]:
        if len(files) < MOST_FILES and file_names.is_wanted(prefix) and (folder / prefix).is_dir():
            for entry in sorted(os.scandir(folder / prefix), key=lambda entry: entry.name):
                if entry.is_file() and file_names.is_wanted(entry.name):
                    file = _on_disk(Path(entry))
                    if file_names.is_wanted(entry.name, file.size):
                        files[prefix + entry.name] = file
    return files


@contextmanager
def temporary_copies(files: Mapping[str, bytes]) -> Iterator[Path]:
    """A temporary folder that holds these files, for a library that reads only from disk."""
    with ExitStack() as stack:
        with explained("The tokenizer's files cannot be copied", "Set TMPDIR to another folder."):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for name, data in files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(data)
        yield folder
