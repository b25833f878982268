"""Copies chosen records of a data set into one new file, unchanged and in order."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

from explorer.core.errors import ExplorerError, explained
from explorer.corpus import records
from explorer.corpus.files import STDIN, File
from explorer.corpus.json_rows import Line
from explorer.corpus.rows import Unreadable
from explorer.runtime import progress, writing

PACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
Rows = Mapping[str, Container[int]]


def require_target(path: writing.Place, files: Sequence[File]) -> None:
    """Refuse, before any work, a file to which the records of `files` cannot be copied."""
    writing.require_writable(path)
    # The name of a file in a zip starts with the zip's own path.
    names = [Path("/dev/stdin" if file.name == STDIN else file.name) for file in files]
    sources = {place for name in names for place in (name, *name.parents)}
    if Path(path).is_file() and any(map(Path(path).samefile, filter(Path.is_file, sources))):
        raise ExplorerError(f"{path} is an input, which is never overwritten. Choose another name.")
    kinds = {records.kind_of(file.name) for file in files} - {None}
    kind = records.kind_of(os.fspath(path))
    for family in (records.ARROW_KINDS, records.TABLE_KINDS):
        if kind in family and not (kinds and kinds <= set(family)):
            inputs = " or ".join(f".{name}" for name in family)
            raise ExplorerError(f"Only {inputs} files are copied to .{kind}. Name a .jsonl file.")


def write(out: IO[bytes], name: str, files: Sequence[File], rows: Rows, encoding: str) -> None:
    """Write the `rows` of each file in the format that `name` says, JSON Lines by default."""
    kind, pack = records.kind_of(name), PACKERS.get(Path(name).suffix.lower())
    files = [file for file in files if file.name in rows]
    with pack(out, "wb") if pack else nullcontext(out) as stream:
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
    with file.open() as stream, suppress(Unreadable):
        for row, record in records.read(stream, file.name, encoding, verbatim=True):
            progress.checkpoint()
            if row in rows:
                yield record


def _line(record: Any) -> bytes:
    if not isinstance(record, Line):
        with explained("A record cannot be written as JSON", "Name a .parquet file."):
            record = json.dumps(record, ensure_ascii=False)
    ended: str = record if record.endswith("\n") else record + "\n"
    return ended.encode(errors="backslashreplace")  # A lone surrogate is JSON's own escape.


def _write_table(stream: IO[bytes], separator: str, chosen: Iterator[dict[str, str]]) -> None:
    if (first := next(chosen, None)) is None:
        return
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    writer = csv.DictWriter(text, list(first), delimiter=separator)
    writer.writeheader()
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
    with file.open() as stream, suppress(Unreadable):
        for batch in arrow_rows.batches(records.unpacked(stream), kind):
            progress.checkpoint()
            yield batch.filter([next(numbers) in rows for _ in range(len(batch))])
