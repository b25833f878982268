"""Reads a file of records as a stream: JSON Lines, JSON, CSV, TSV or Parquet, maybe compressed.

Each record comes with its row: the line on which it starts, or its position where lines mean
nothing. A row that cannot be read is a `BadRow`, and the rest go on.
"""

import bz2
import csv
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import IO, Any

from explorer.corpus import json_rows
from explorer.corpus.rows import (
    LONGEST_ROW,
    BadRow,
    ColumnChooser,
    NumberedRows,
    Unreadable,
    badly_encoded,
    lines_of,
)
from explorer.errors import one_line
from explorer.policy import MB
from explorer.wording import plural

NAME = re.compile(r"\.(jsonl|ndjson|json|csv|tsv|parquet)(\.gz|\.bz2|\.xz)?$", re.I)
UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
JSON_RECORD = rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"'
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
SEPARATORS = ",;\t|"


def may_hold_records(name: str) -> bool:
    return bool(NAME.search(name))


def starts_as_records(start: bytes) -> bool:
    return any(re.match(sign, start) for sign in (*UNPACKERS, b"PAR1", JSON_RECORD))


def always_holds_records(name: str) -> bool:
    """Whether the name can only be a data set's. A .json, .csv or .tsv may be a source file."""
    return may_hold_records(name) and not name.lower().endswith((".json", ".csv", ".tsv"))


def read(
    stream: Any, name: str, encoding: str = "utf-8", columns: ColumnChooser | None = None
) -> NumberedRows:
    """The numbered records of a stream. `columns` picks the Parquet columns that are read."""
    kind = match[1].lower() if (match := NAME.search(name)) else None
    try:
        stream = _unpacked(stream)
        if kind == "parquet" or (kind is None and stream.peek(4).startswith(b"PAR1")):
            yield from _parquet(stream, columns)
            return
        # A bad byte spoils only its own row.
        newline = "" if kind in ("csv", "tsv") else None
        text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline)
        if kind in ("csv", "tsv"):
            yield from _table(lines_of(text), "\t" if kind == "tsv" else ",", encoding)
        else:
            yield from json_rows.read(text, encoding, named_json=kind is not None)
    except UnicodeError:
        raise Unreadable(f"not {encoding.upper()}: save it as UTF-8") from None
    except READ_ERRORS as error:
        reason = getattr(error, "strerror", "") or one_line(error)
        raise Unreadable(f"unreadable: {reason}") from None


def _unpacked(stream: Any) -> Any:
    start = stream.peek(10)[:10]
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        raise Unreadable("packed with Zstandard: unpack it first, with unzstd")
    for magic, unpack in UNPACKERS.items():
        if re.match(magic, start):
            return unpack(stream)
    return stream


def _table(lines: Iterator[str], default_separator: str, encoding: str) -> NumberedRows:
    before, first = 0, ""
    for first in lines:
        first = first.lstrip("\ufeff")
        if first.strip(f"{SEPARATORS} \r\n"):
            break
        before += 1
    if declared := re.fullmatch(r"sep=(.)\r?\n", first):  # Excel's own way to name it.
        separator, before, first = declared[1], before + 1, next(lines, "")
    else:
        separator = max(default_separator + SEPARATORS, key=re.sub(r'"[^"]*"', "", first).count)
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    # A space that follows each separator of the header is no part of the cells either.
    spaced = 0 < first.count(separator) == first.count(f"{separator} ")
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced, "strict": True}
    rows = _cells(csv.reader(chain([first], lines), **dialect), before)
    _, header = next(rows, (0, []))
    if isinstance(header, BadRow):
        raise Unreadable(f"its header is {header.reason}")
    names = [name.strip() for name in header]
    if twice := [name for name, times in Counter(names).items() if name and times > 1]:
        raise Unreadable(f"two columns are named {twice[0][:80]!r}: rename one")
    second = list(islice(rows, 1))
    if any(_is_a_title(names, cells) for _, cells in second):
        raise Unreadable(
            f"its first row names only the column {names[0][:80]!r}: "
            "remove any title above the columns' names"
        )
    for row, cells in chain(second, rows):
        if isinstance(cells, BadRow):
            yield row, cells
        elif badly_encoded("".join(cells)):
            yield row, BadRow(f"not {encoding.upper()}")
        elif len(cells) < len(names) or any(cells[len(names) :]):
            shape = f"the first row names {plural(len(names), 'column')}, and this has {len(cells)}"
            yield row, BadRow(f"{shape}: quote text that holds {separator!r} or a line break")
        elif len(names) == 1 or cells != header:  # Files that were joined repeat it.
            yield row, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def _is_a_title(names: list[str], below: list[str] | BadRow) -> bool:
    """Whether the first row is a title, which a spreadsheet pads with empty cells."""
    is_padded = len(names) > 1 and not any(names[1:])
    return is_padded and not isinstance(below, BadRow) and all(below)


def _cells(reader: Any, lines_before: int) -> Iterator[tuple[int, list[str] | BadRow]]:
    while True:
        row = lines_before + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            last = lines_before + reader.line_num
            yield row, BadRow(f"wrongly quoted, up to line {last}: double each quote in a cell")
            continue
        if any(cells) and (len(cells) > 1 or cells[0].strip()):
            yield row, cells


def _parquet(stream: IO[bytes], columns: ColumnChooser | None) -> NumberedRows:
    import pyarrow.parquet

    if isinstance(stream, zipfile.ZipExtFile):
        # Parquet is read back and forth, and each step back in a zip starts again from the top.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield from _parquet(copy, columns)
        return
    try:
        table = pyarrow.parquet.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
        chosen = columns(table.schema_arrow.names) if columns else None
        batches = table.iter_batches(64, columns=chosen, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy"))
        yield from enumerate(rows, 1)
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise Unreadable(f"not valid Parquet: {one_line(error, 80)}") from None
