"""Reads, counts and audits a visitor's uploaded files: one zip, or None for the samples."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

import pandas as pd

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.corpus import files, records, shards, subset
from explorer.corpus.files import File
from explorer.corpus.reader import Reader
from explorer.corpus.rows import Unreadable
from explorer.loading.spec import Spec
from explorer.prompts.chat.request import is_chat_record
from explorer.prompts.trainer.batches import split
from explorer.prompts.trainer.columns import NUMBER_LISTS, completion_of, is_for_training
from explorer.runtime import policy
from explorer.tools import parallel
from explorer.tools.audit import data_set, sources
from explorer.tools.count.count import count_specs
from explorer.worker import Task

Source = Path | None
RecordKind = Literal["chats", "completions", "shards", "other"]
# Enough to tell what an upload is.
FILES_LOOKED_AT, ROWS_LOOKED_AT = 20, 10
# A download travels as one JSON string, which a browser must hold.
KEPT_BYTES = 200 * policy.MB


def files_in(source: Source, left_out: Callable[[str], object] = lambda name: None) -> list[File]:
    return list(files.in_zip(source, files.Filter(), left_out)) if source else files.samples()


def require_decompressed_size(source: Source) -> None:
    """In public, refuses an upload that is too large once its .gz, .bz2 and .xz are expanded."""
    if source and policy.current().public and any(map(_is_compressed, files_in(source))):
        worker.run(Task.READ_DATA_SET, _require_decompressed_size, source)


def _is_compressed(file: File) -> bool:
    with file.open() as stream:
        return records.decompressor_of(stream) is not None


def _require_decompressed_size(source: Path) -> None:
    size, limit = 0, policy.current().upload_bytes
    for file in files_in(source):
        # Reading a damaged file will say what is wrong with it.
        with suppress(Unreadable), records.opened(file) as stored:
            stream = records.decompressed(stored)
            while chunk := stream.read(policy.MB):
                size += len(chunk)
                what = f"With {file.name} decompressed, the upload"
                policy.require_size(what, size, limit, "Give less.")


def shards_in(source: Source) -> list[shards.ShardFile]:
    """An upload's token shards. A repository that has a few small binary files has none."""
    found = files_in(source)
    mapped = shards.among(found)
    # Beside shards may lie their text, which is larger, and their tokenizer.
    total = sum(file.size for file in found if not file.name.endswith((".json", ".pkl", ".model")))
    return mapped if 5 * sum(one.file.size for one in mapped) >= total else []


def kind_of_records(source: Source) -> RecordKind:
    """The kind of fine-tuning data in an upload, or "other", as for a code repository.

    "completions" are prompts and completions as strings, which need no chat template.
    """
    if shards_in(source):
        return "shards"
    found, chat_bytes, has_completions = files_in(source), 0, False
    candidates = [file for file in found if records.may_hold_records(file.name)]
    largest = sorted(candidates, key=lambda file: -file.size)[:FILES_LOOKED_AT]
    for file in largest:
        with suppress(Unreadable):
            rows = [record for _, record in islice(Reader().rows(file), ROWS_LOOKED_AT)]
            if any(is_chat_record(record) or is_for_training(record) for record in rows):
                chat_bytes += file.size
            has_completions |= any(map(completion_of, rows))
    others = sum(file.size for file in found) - sum(file.size for file in candidates)
    if chat_bytes > 0 and (2 * len(candidates) >= len(found) or chat_bytes > others):
        return "completions" if has_completions else "chats"
    return "other"


def count(source: Source, specs: Mapping[str, Spec], reader: Reader, syntax: bool) -> pd.DataFrame:
    return count_specs(files_in(source), specs, reader, syntax)


def audit(source: Source, spec: Spec, options: data_set.Options) -> pd.DataFrame:
    if mapped := shards_in(source):
        return data_set.audit_shards(mapped, spec, options)
    position = parallel.Position(files_in(source))
    found = (sources.of_file(file, Reader(on_page=True)) for file in position)
    return data_set.audit_sources(found, position, spec, options)


def ids_in(source: Source, name: str, dtype: str, start: int, stop: int) -> list[int]:
    """The ids from `start` to `stop` of an uploaded shard."""
    named(source, name)
    [shard] = (one for one in shards_in(source) if one.name == name)
    ids: list[int] = shard.required(0, dtype).ids[start:stop].tolist()
    return ids


def kept_file(source: Source, rows: subset.Rows) -> tuple[str, bytes]:
    """The name and content of a file with only these rows, in a format that suits the upload.

    Several splits stay apart, as the files of a zip.
    """
    found = [file for file in files_in(source) if file.name in rows]
    is_arrow = all(records.kind_of(file.name) in records.ARROW_KINDS for file in found)
    name = "kept.parquet" if is_arrow else "kept.jsonl"
    splits = subset.by_split(name, found)
    with tempfile.TemporaryFile() as out:
        if len(splits) == 1:
            subset.write(out, name, found, rows, "utf-8")
        else:
            with zipfile.ZipFile(out, "w") as archive:
                for path, some in splits.items():
                    with archive.open(path.name, "w") as member:
                        subset.write(member, name, some, rows, "utf-8")
            name = "kept.zip"
        policy.require_size("The download", out.tell(), KEPT_BYTES, "Use `audit --keep` instead.")
        out.seek(0)
        return name, out.read()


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


def record_of(
    source: Source, name: str, row: int, sequence: int = 0, no_template: bool = False
) -> str:
    """One record of an uploaded file, as JSON for Chat. `sequence` picks from a packed row."""
    with suppress(Unreadable, StopIteration, IndexError):
        record = next(
            value for number, value in Reader().rows(named(source, name)) if number == row
        )
        record = split(record)[sequence - 1] if sequence else record
        if no_template and isinstance(record, dict):
            record["chat_template"] = False
        # A list of ids would take a line for each id.
        indent = None if isinstance(record, dict) and NUMBER_LISTS & record.keys() else 1
        text = json.dumps(record, ensure_ascii=False, indent=indent, default=str)
        limit = policy.current().prompt_bytes
        policy.require_size(f"Row {row:,}", len(text), limit, "Open a shorter record.")
        return text
    raise ExplorerError(f"{name} has no row {row:,} any more. Drop the files again.")
