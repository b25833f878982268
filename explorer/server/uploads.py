"""Stores a visitor's files as one zip, so that none of their names ever becomes a path."""

import io
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from explorer import policy
from explorer.errors import ExplorerError, explained
from explorer.loading import file_names
from explorer.loading.bundle import gguf_header
from explorer.server.visitors import Visitor
from explorer.tokens import without_surrogates


class Upload(NamedTuple):
    name: str
    stream: IO[bytes]


def store(
    visitor: Visitor, uploads: Sequence[Upload], limit: int, for_tokenizer: bool = False
) -> Path:
    """Stores uploads, and returns the path. A lone zip is unpacked, up to `limit` bytes."""
    path = visitor.new_file()
    try:
        with explained("The upload is damaged or cut short", "Pack and send it again."):
            if len(uploads) == 1 and _is_zip(uploads[0]):
                _write(path, _members(uploads[0], limit, for_tokenizer))
            else:
                _write(path, uploads)
    except ExplorerError:
        visitor.delete(path)
        raise
    return path


def _is_zip(upload: Upload) -> bool:
    start = upload.stream.read(4)
    upload.stream.seek(0)
    return start == b"PK\3\4"


def _members(upload: Upload, limit: int, for_tokenizer: bool) -> Iterator[Upload]:
    archive = zipfile.ZipFile(upload.stream)
    members = [member for member in archive.infolist() if not member.is_dir()]
    models = []
    if for_tokenizer:
        members = [m for m in members if file_names.is_wanted(m.filename, m.file_size)]
        models = [member for member in members if file_names.is_gguf(member.filename)]
        members = [member for member in members if not file_names.is_gguf(member.filename)]
    size, most = sum(member.file_size for member in members), policy.current().upload_files
    policy.require_size(f"{upload.name}, unpacked,", size, limit, "Pack fewer files.")
    if len(members) + len(models) > most:
        raise ExplorerError(f"{upload.name} has over {most:,} files. Pack fewer.")
    for member in members:
        with archive.open(member) as stream:
            yield Upload(member.filename, stream)
    for member in models:
        with archive.open(member) as stream:
            header = gguf_header(member.filename, stream)
        size += len(header)
        policy.require_size(f"{upload.name}, unpacked,", size, limit, "Pack fewer models.")
        yield Upload(member.filename, io.BytesIO(header))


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
