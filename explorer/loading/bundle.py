"""A tokenizer's files by name, wherever they are. A name is only ever a key, never a path."""

import io
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from explorer import policy
from explorer.errors import ExplorerError, explained

# A checkpoint folder holds these beside its tokenizer.
WEIGHTS = {".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".onnx", ".gguf", ".h5", ".msgpack"}
MOST_FILES = 1000


class File(NamedTuple):
    size: int
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Bundle:
    files: Mapping[str, File]
    # The file that the user named. The others are then only its companions.
    main: str | None = None
    # Where a recipe's base may be looked for on disk. None for anything from the page.
    folder: Path | None = None

    @classmethod
    def of_files(cls, paths: Iterable[Path]) -> Self:
        return cls({path.name: _on_disk(path) for path in paths})

    @classmethod
    def at(cls, path: Path) -> "Bundle":
        with explained(f"{path} cannot be read", "Check the path and its permissions."):
            if path.is_dir():
                names = _files_in(path)
                for inner in sorted(os.scandir(path), key=lambda entry: entry.name)[:MOST_FILES]:
                    if inner.is_dir() and not inner.name.startswith("."):
                        names += [f"{inner.name}/{name}" for name in _files_in(Path(inner))]
                return cls({n: _on_disk(path / n) for n in names[:MOST_FILES]}, folder=path)
            if not path.is_file():
                raise ExplorerError(f"{path} is not a file or folder. Check the path.")
            with path.open("rb") as file:
                if file.read(4) == b"PK\3\4":
                    return cls.of_zip(path)
            names = [*_files_in(path.parent), path.name]
            return cls({n: _on_disk(path.parent / n) for n in names}, path.name, path.parent)

    @classmethod
    def of_zip(cls, source: Path | bytes) -> Self:
        with explained("The zip is damaged or cut short", "Pack it again."):
            archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
        members = [m for m in archive.infolist() if not m.is_dir() and _wanted(m.filename)]
        if len(members) > MOST_FILES:
            raise ExplorerError(f"The zip has over {MOST_FILES:,} files. Pack only the tokenizer.")
        total, limit = sum(m.file_size for m in members), policy.current().tokenizer_bytes
        policy.require_size("The zip, unpacked,", total, limit, "Pack only the tokenizer's files.")

        def read(member: zipfile.ZipInfo) -> bytes:
            with archive.open(member) as file:
                return file.read(member.file_size)

        names = [member.filename.replace("\\", "/") for member in members]
        files = (File(member.file_size, partial(read, member)) for member in members)
        return cls(dict(zip(names, files, strict=True)))

    def read(self, name: str) -> bytes:
        file, limit = self.files[name], policy.current().tokenizer_file_bytes
        policy.require_size(name, file.size, limit, "Check that it is the tokenizer's file.")
        with explained(f"{name} cannot be read", "Save or pack it again."):
            return file.read()

    def beside(self, name: str) -> dict[str, str]:
        """The files in the same folder as this one, by their lower-case base name."""
        folder = PurePosixPath(name).parent
        paths = ((PurePosixPath(other), other) for other in self.files)
        return {path.name.lower(): other for path, other in paths if path.parent == folder}

    def narrowed(self, name: str) -> Self | None:
        """The file or the folder of this name, if the bundle has it."""
        if name in self.files:
            return replace(self, main=name)
        prefix = "" if name == "." else name + "/"
        files = {other: file for other, file in self.files.items() if other.startswith(prefix)}
        return replace(self, files=files, main=None) if files else None

    def without(self, name: str) -> Self:
        files = {other: file for other, file in self.files.items() if other != name}
        return replace(self, files=files, main=None)


def _wanted(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix not in WEIGHTS and not name.startswith("__MACOSX") and path.name[:1] != "."


def _files_in(folder: Path) -> list[str]:
    return sorted(
        entry.name for entry in os.scandir(folder) if entry.is_file() and _wanted(entry.name)
    )


def _on_disk(path: Path) -> File:
    return File(path.stat().st_size, path.read_bytes)
