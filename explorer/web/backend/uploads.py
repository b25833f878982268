"""Stores a visitor's files as one zip, so that none of their names ever becomes a path."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, TypeVar

from pydantic import BaseModel

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import without_surrogates
from explorer.corpus.git import GitIgnores
from explorer.runtime import policy
from explorer.web.backend.visitors import Visitor

GITIGNORE_BYTES = 100_000
About = TypeVar("About", bound=BaseModel)


class Upload(NamedTuple):
    name: str
    stream: IO[bytes]


def about(uploads: Sequence[Upload], model: type[About]) -> tuple[About, Sequence[Upload]]:
    """Splits an upload into its description, which is its first file, in JSON, and the rest."""
    first = uploads[0].stream.read(policy.MB) if uploads else b""
    return model.model_validate_json(first), uploads[1:]


def gitignores_of(contents: Mapping[str, bytes]) -> GitIgnores:
    """The rules of these .gitignore files, given by path."""
    ignores = GitIgnores()
    for path, content in contents.items():
        ignores.add(path.removesuffix(".gitignore"), content[:GITIGNORE_BYTES])
    return ignores


def store(
    visitor: Visitor, uploads: Sequence[Upload], limit: int, ignored: list[str] | None = None
) -> Path:
    """Stores uploads, and returns the path. Zips are extracted, up to `limit` bytes.

    If `ignored` is given, what a zip's .gitignore excludes is named there, and is not stored.
    """
    path = visitor.new_file()
    try:
        with explained("The upload is damaged or cut short", "Zip it and send it again."):
            _write(path, _unzipped(uploads, limit, ignored))
    except ExplorerError:
        visitor.delete(path)
        raise
    return path


def _is_zip(upload: Upload) -> bool:
    start = upload.stream.read(4)
    upload.stream.seek(0)
    return start == b"PK\3\4"


def _members(archive: zipfile.ZipFile, ignored: list[str] | None) -> list[zipfile.ZipInfo]:
    members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    if ignored is not None:
        names = [name for name in members if f"/{name}".endswith("/.gitignore")]
        ignores = gitignores_of({name: archive.open(name).read(GITIGNORE_BYTES) for name in names})
        # What reads the stored zip applies each .gitignore again, so those stay.
        for name in filter(ignores.ignored, sorted(members.keys() - names)):
            ignored.append(members.pop(name).filename)
    return list(members.values())


def _unzipped(uploads: Sequence[Upload], limit: int, ignored: list[str] | None) -> Iterator[Upload]:
    """The uploads, with each zip's files in its place: under its name, unless it came alone."""
    is_alone, size, count = len(uploads) == 1, 0, 0
    for upload in uploads:
        is_archive = "/" not in upload.name and upload.name.lower().endswith(".zip")
        if not ((is_alone or is_archive) and _is_zip(upload)):
            yield upload
            continue
        archive, folder = zipfile.ZipFile(upload.stream), "" if is_alone else f"{upload.name}/"
        members = _members(archive, ignored)
        size, count = size + sum(member.file_size for member in members), count + len(members)
        policy.require_size(f"{upload.name}, extracted,", size, limit, "Zip fewer files.")
        if count > (most := policy.current().upload_files):
            raise ExplorerError(f"{upload.name} has over {most:,} files. Zip fewer.")
        for member in members:
            with archive.open(member) as stream:
                yield Upload(folder + member.filename, stream)


def _write(path: Path, uploads: Iterable[Upload]) -> None:
    written = set()
    # "r+" creates nothing, so a file that was deleted with its visitor stays deleted.
    with path.open("r+b") as target, zipfile.ZipFile(target, "w") as archive:
        for upload in uploads:
            parts = PurePosixPath(without_surrogates(upload.name)[0].replace("\\", "/")).parts
            name = "/".join(part for part in parts if part.strip("./"))[-500:] or "unnamed"
            if name not in written:
                written.add(name)
                with archive.open(name, "w") as file:
                    shutil.copyfileobj(upload.stream, file)
