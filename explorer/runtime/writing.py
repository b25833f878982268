"""Writes the user's files atomically, and checks before slow work that they can be written."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from explorer.core.errors import ExplorerError, one_line

Place = str | os.PathLike[str]


def require_writable(path: Place) -> None:
    """Raises if `write_file` could not write this path. It changes nothing."""
    with _writing(path):
        target = Path(path)
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise OSError("it is a folder, and this needs a file's name")
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if not is_stream(target):
            _probe(_real(target).parent)


def require_writable_folder(folder: Place) -> None:
    """Raises if `write_folder` could not write there. The folder need not exist yet."""
    with _writing(folder):
        target = _real(Path(folder))
        _probe(next(above for above in (target, *target.parents) if above.exists()))


def write_file(path: Place, content: str | bytes) -> None:
    with replacing(path) as stream:
        stream.write(_as_bytes(content))


@contextmanager
def replacing(path: Place) -> Iterator[IO[bytes]]:
    """A stream to write a file. If the block fails, a file that was there is left as it was."""
    require_writable(path)
    target = Path(path)
    with _writing(path), target.open("wb") if is_stream(target) else _draft(_real(target)) as out:
        yield out


def write_folder(folder: Place, files: Mapping[str, str | bytes]) -> None:
    """Writes several files, and replaces none until all are on the disk. Other files stay."""
    with _writing(folder), ExitStack() as drafts:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            require_writable(Path(folder, name))
            # A link is replaced, not followed: in the Hub's cache it leads to a shared file.
            stream = drafts.enter_context(_draft(Path(folder, name)))
            stream.write(_as_bytes(content))
            _sync(stream)


@contextmanager
def _draft(path: Path) -> Iterator[IO[bytes]]:
    """A new file beside `path`, which takes its place when the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            yield stream
            _sync(stream)
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _sync(stream: IO[bytes]) -> None:
    stream.flush()
    os.fsync(stream.fileno())


def _probe(folder: Path) -> None:
    # A byte is written, because a full disk still has room for an empty file.
    with tempfile.TemporaryFile(dir=folder, buffering=0) as stream:
        stream.write(b"\0")


def is_stream(path: Path) -> bool:
    """Whether a path is a pipe or a device, such as /dev/stdout, which is never replaced."""
    return path.exists() and not path.is_file()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


@contextmanager
def _writing(path: Place) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or one_line(error)
        if isinstance(error, FileNotFoundError):
            reason = "its folder does not exist"
        raise ExplorerError(f"{path} cannot be written: {reason}. Choose another place.") from None
