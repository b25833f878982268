"""Reads, counts and audits a visitor's uploaded files: one zip, or None for the samples."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from explorer import policy, worker
from explorer.corpus import files, records
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.corpus.rows import Unreadable
from explorer.counting import runner
from explorer.counting.audit import data_set as auditing
from explorer.counting.count import count_specs
from explorer.errors import ExplorerError
from explorer.inputs.chat.request import is_chat_record
from explorer.loading.spec import Spec
from explorer.worker import Task

Source = Path | None
# Enough to tell what an upload is.
FILES_LOOKED_AT, ROWS_LOOKED_AT = 20, 10


def files_in(source: Source, left_out: Callable[[str], object] = lambda name: None) -> list[File]:
    return list(files.in_zip(source, files.Filter(), left_out)) if source else files.samples()


def require_unpacked_size(source: Path) -> None:
    """In public, the limit on an upload's size holds after its .gz, .bz2 and .xz are unpacked."""
    if policy.current().public and any(map(_is_packed, files_in(source))):
        worker.run(Task.READ_DATA_SET, _require_unpacked_size, source)


def _is_packed(file: File) -> bool:
    with file.open() as stream:
        return records.unpacker_of(stream) is not None


def _require_unpacked_size(source: Path) -> None:
    size, limit = 0, policy.current().upload_bytes
    for file in files_in(source):
        # Reading a damaged file will say what is wrong with it.
        with suppress(Unreadable, *records.READ_ERRORS), file.open() as packed:
            stream = records.unpacked(packed)
            while chunk := stream.read(policy.MB):
                size += len(chunk)
                policy.require_size(
                    f"With {file.name} unpacked, the upload", size, limit, "Give less."
                )


def holds_chats(source: Source) -> bool:
    """Whether an upload is mostly a data set of chats, and not a repository that has one."""
    found, chat_bytes = files_in(source), 0
    candidates = [file for file in found if records.may_hold_records(file.name)]
    largest = sorted(candidates, key=lambda file: -file.size)[:FILES_LOOKED_AT]
    for file in largest:
        with suppress(Unreadable):
            rows = islice(Reader().rows(file), ROWS_LOOKED_AT)
            chat_bytes += file.size * any(is_chat_record(record) for _, record in rows)
    others = sum(file.size for file in found) - sum(file.size for file in candidates)
    return chat_bytes > 0 and (2 * len(candidates) >= len(found) or chat_bytes > others)


def count(
    source: Source, tokenizers: Mapping[str, tuple[Spec, str]], reader: Reader, syntax: bool
) -> pd.DataFrame:
    return count_specs(files_in(source), tokenizers, reader, syntax)


def audit(source: Source, spec: Spec, max_length: int | None) -> pd.DataFrame:
    with runner.cores() as cores:
        examiner = auditing.in_workers(spec)
        return auditing.audit_files(files_in(source), examiner, Reader(), cores, max_length)


def named(source: Source, name: str) -> File:
    """The uploaded file of this name. The name is looked up, and is never used as a path."""
    for file in files_in(source) if source is None or source.exists() else ():
        if file.name == name:
            return file
    raise ExplorerError("That file is no longer on the server. Drop the files again.")


def text_of(source: Source, name: str, reader: Reader) -> str:
    """A file's text, or a corpus's first document."""
    file, limit = named(source, name), policy.current().text_bytes
    if not reader.is_corpus(file):
        policy.require_size(name, file.size, limit, "Open a smaller file.")
    data = b""
    try:
        for part in reader.parts(file, lambda row, reason: None):
            data += part.own()
            policy.require_size(f"The text of {name}", len(data), limit, "Open a smaller one.")
            if data and not part.after:
                break
    except Unreadable as reason:
        raise ExplorerError(f"{name} cannot be opened ({reason}).") from None
    return data.decode()


def record_of(source: Source, name: str, row: int) -> str:
    """One record of an uploaded file, as JSON."""
    with suppress(Unreadable):
        for number, record in Reader().rows(named(source, name)):
            if number == row:
                text = json.dumps(record, ensure_ascii=False, indent=1, default=str)
                limit = policy.current().prompt_bytes
                policy.require_size(f"Row {row:,}", len(text), limit, "Open a shorter record.")
                return text
    raise ExplorerError(f"{name} has no row {row:,} any more. Drop the files again.")
