"""Streams the records of a Parquet or Arrow file, as the `datasets` library writes them."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from explorer.core.errors import one_line
from explorer.corpus.rows import BadRow, ColumnChooser, NumberedRows, Unreadable
from explorer.runtime.policy import MB

ROWS_AT_ONCE = 64


def batches(stream: IO[bytes], kind: str, columns: ColumnChooser | None = None) -> Iterator[Any]:
    """The file as small record batches. `kind` is "parquet" or "arrow"."""
    if isinstance(stream, zipfile.ZipExtFile) and kind == "parquet":
        # Parquet is read back and forth, and each step back in a zip starts again from the top.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield from batches(copy, kind, columns)
        return
    try:
        if kind == "parquet":
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
            chosen = columns(table.schema_arrow.names) if columns else None
            yield from table.iter_batches(ROWS_AT_ONCE, columns=chosen, use_threads=False)
            return
        for batch in _stored_batches(stream):
            batch.validate(full=True)  # Arrow trusts a file's offsets, and crashes on bad ones.
            yield from (batch[at : at + ROWS_AT_ONCE] for at in range(0, len(batch), ROWS_AT_ONCE))
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise Unreadable(f"not valid {kind.title()}: {one_line(error, 80)}") from None


def _stored_batches(stream: Any) -> Any:
    if not stream.peek(6).startswith(b"ARROW1"):
        return pa.ipc.open_stream(stream)
    file = pa.ipc.open_file(stream)
    return map(file.get_batch, range(file.num_record_batches))


def read(stream: IO[bytes], kind: str, columns: ColumnChooser | None) -> NumberedRows:
    rows = (row for batch in batches(stream, kind, columns) for row in _records(batch))
    return enumerate(rows, 1)


def _records(batch: Any) -> list[Any]:
    try:
        rows: list[Any] = batch.to_pylist(maps_as_pydicts="lossy")
        for column in batch.schema:
            if "arrow.json" in str(column.type):
                for row in rows:
                    row[column.name] = _with_json_parsed(row[column.name], column.type)
    except (ValueError, OverflowError, RecursionError) as error:
        if len(batch) == 1:
            return [BadRow(f"a column cannot be read: {one_line(error, 80)}")]
        return [row for at in range(len(batch)) for row in _records(batch[at : at + 1])]
    return rows


def _with_json_parsed(value: Any, type_: Any) -> Any:
    """The value with its JSON text parsed. `datasets` stores objects whose keys differ so."""
    if isinstance(value, str) and isinstance(type_, pa.JsonType):
        return json.loads(value)
    if isinstance(value, list):
        return [_with_json_parsed(item, type_.value_type) for item in value]
    if isinstance(value, dict) and pa.types.is_struct(type_):
        return {key: _with_json_parsed(item, type_.field(key).type) for key, item in value.items()}
    return value
