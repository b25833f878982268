"""Copies chosen records of a data set, unchanged and in order, into a new file for each split."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, count
from pathlib import Path
from typing import IO, Any
from uuid import UUID

from explorer.core.errors import ExplorerError, explained
from explorer.corpus import records, saved_datasets
from explorer.corpus.files import File, inode_of
from explorer.corpus.rows import Unreadable
from explorer.corpus.text_rows import Line, Unnamed
from explorer.runtime import progress, writing

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# A whole word, also in camelCase.
SPLIT_WORD = re.compile(
    r"((?<![A-Za-z])|(?<![A-Z])(?=[A-Z]))"
    r"(?i:((train|test)(ing)?|val(id(ation)?)?|dev|eval(uation)?)(set|data)?)(?![a-z])"
)
SHARD_OF = re.compile(r"[-_.]\d+-of-\d+.*")
Rows = Mapping[str, Container[int]]


def by_split(path: writing.Place, files: Sequence[File]) -> dict[Path, list[File]]:
    """Each file to write, with its sources: `path`, or clean-train.jsonl and so on for splits."""
    paths = [Path(os.path.normpath(file.name)).parts for file in files]
    shared = len(os.path.commonprefix([parts[:-1] for parts in paths]))  # noqa: RUF071
    splits = defaultdict(list)
    for file, parts in zip(files, paths, strict=True):
        splits[_split_of(*parts[shared:]).lower()].append(file)
    target = Path(path)
    if len(splits) < 2:
        return {target: list(files)}
    if writing.is_stream(target):
        raise ExplorerError(f"{path} cannot hold several splits. Name a file, or audit one split.")
    stem, suffix = _stem_and_suffix(target.name)
    return {target.with_name(f"{stem}-{split}{suffix}"): some for split, some in splits.items()}


def _split_of(*parts: str) -> str:
    """A file's split by its path: "test" for test_2.csv, test/a.jsonl or test-0-of-4.parquet."""
    *folders, last = parts
    stem, is_shard = SHARD_OF.subn("", _stem_and_suffix(last)[0])
    names = [name.rstrip("-_. 0123456789") for name in (*folders, stem) if SPLIT_WORD.search(name)]
    if saved_datasets.SHARD.search(last) and folders:
        stem = folders[-1]
    return "-".join(dict.fromkeys(names)) or (stem if is_shard else "other")


def _stem_and_suffix(name: str) -> tuple[str, str]:
    """A name's parts, such as ("a", ".jsonl.gz")."""
    stem = Path(Path(name).stem if Path(name).suffix.lower() in COMPRESSORS else name).stem
    return stem, name[len(stem) :]


def require_target(path: writing.Place, files: Sequence[File]) -> None:
    """Refuses, before any work, a path to which the records of `files` cannot be copied."""
    writing.require_writable(path)
    kind, suffix = records.kind_of(os.fspath(path)), _stem_and_suffix(Path(path).name)[1]
    if not kind and suffix.lower() not in ("", *COMPRESSORS):
        raise ExplorerError(
            f"Records cannot be written as {suffix}. Name a .jsonl or .jsonl.gz file."
        )
    kinds = {records.kind_of(file.name) for file in files} - {None}
    for family in (records.ARROW_KINDS, records.TABLE_KINDS):
        if kind in family and not (kinds and kinds <= set(family)):
            inputs = " or ".join(f".{name}" for name in family)
            raise ExplorerError(f"Only {inputs} files are copied to .{kind}. Name a .jsonl file.")
    for target in by_split(path, [file for file in files if records.kind_of(file.name)]):
        _require_no_input(target, files)


def _require_no_input(path: Path, files: Sequence[File]) -> None:
    if path.is_file() and inode_of(path) in {file.inode for file in files}:
        raise ExplorerError(f"{path} is an input, which is never overwritten. Choose another name.")


def copy(
    path: writing.Place, files: Sequence[File], rows: Mapping[str, set[int]], encoding: str
) -> dict[str, int]:
    """Writes every split's file, or else none. Returns the number of rows in each."""
    written = {}
    with ExitStack() as drafts:
        for target, some in by_split(path, [one for one in files if one.name in rows]).items():
            _require_no_input(target, files)
            write(
                drafts.enter_context(writing.replacing(target)), target.name, some, rows, encoding
            )
            written[str(target)] = sum(len(rows[file.name]) for file in some)
    return written


def write(out: IO[bytes], name: str, files: Sequence[File], rows: Rows, encoding: str) -> None:
    """Writes the `rows` of each file in the format that `name` says, JSON Lines by default."""
    kind, compress = records.kind_of(name), COMPRESSORS.get(Path(name).suffix.lower())
    with compress(out, "wb") if compress else nullcontext(out) as stream:
        if kind in records.ARROW_KINDS:
            _write_arrow(stream, kind, files, rows)
            return
        chosen = (one for file in files for one in _chosen(file, rows[file.name], encoding))
        if kind in records.TABLE_KINDS:
            _write_table(stream, "\t" if kind == "tsv" else ",", chosen)
        elif kind == "json":
            items = (b"," + line if at else line for at, line in enumerate(map(_line, chosen)))
            stream.writelines(chain([b"[\n"], items, [b"]\n"]))
        else:
            stream.writelines(map(_line, chosen))


def _chosen(file: File, rows: Container[int], encoding: str) -> Iterator[Any]:
    # The audit has reported any damage. The records before it are still copied.
    with suppress(Unreadable):
        for row, record in records.read(file, encoding, verbatim=True):
            progress.checkpoint()
            if row in rows:
                yield record


def _line(record: Any) -> bytes:
    if not isinstance(record, Line):
        with explained("A record cannot be written as JSON", "Name a .parquet file."):
            record = json.dumps(record, ensure_ascii=False, default=_as_text)
    ended: str = record if record.endswith("\n") else record + "\n"
    return ended.encode(errors="backslashreplace")  # A lone surrogate is JSON's own escape.


def _as_text(value: object) -> str:
    """A Parquet value for which JSON has no type."""
    if not isinstance(value, date | time | timedelta | Decimal | UUID):
        raise ValueError(f"it holds {type(value).__name__}")
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _write_table(stream: IO[bytes], separator: str, chosen: Iterator[dict[str, str]]) -> None:
    if (first := next(chosen, None)) is None:
        return
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    writer = csv.DictWriter(text, list(first), delimiter=separator)
    writer.writerow({name: "" if isinstance(name, Unnamed) else name for name in first})
    with explained("The files have different columns", "Name a .jsonl file."):
        writer.writerows(chain([first], chosen))
    text.detach()


def _write_arrow(stream: IO[bytes], kind: str, files: Sequence[File], rows: Rows) -> None:
    import pyarrow.parquet

    batches = (batch for file in files for batch in _chosen_batches(file, rows[file.name]))
    if (first := next(batches, None)) is None:
        return
    new = pyarrow.parquet.ParquetWriter if kind == "parquet" else pyarrow.ipc.new_stream
    with new(stream, first.schema) as writer:
        for batch in chain([first], batches):
            if batch.schema != first.schema:
                raise ExplorerError("The files have different columns. Name a .jsonl file.")
            writer.write_batch(batch)


def _chosen_batches(file: File, rows: Container[int]) -> Iterator[Any]:
    from explorer.corpus import arrow_rows

    numbers, kind = count(1), records.kind_of(file.name) or "parquet"
    with suppress(Unreadable), records.opened(file) as stream:
        for batch in arrow_rows.batches(records.decompressed(stream), kind):
            progress.checkpoint()
            yield batch.filter([next(numbers) in rows for _ in range(len(batch))])
