"""Reads a file of records as a stream: JSON Lines, JSON, CSV, TSV, Parquet or Arrow, maybe packed.

Each record comes with its row: the line on which it starts, or its position where lines mean
nothing. A row that cannot be read is a `BadRow`, and the rest go on.
"""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import IO, Any

from explorer.core.wording import plural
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

NAME = re.compile(r"\.(jsonl|ndjson|json|csv|tsv|parquet|arrow)(\.gz|\.bz2|\.xz)?$", re.I)
ARCHIVE = re.compile(r"\.(zip|7z|tar|tgz|gz|bz2|xz|zst)$", re.I)
UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
JSON_RECORD = rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"'
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# Each with the signature that its files start with.
ARROW_KINDS = {"parquet": b"PAR1", "arrow": rb"ARROW1|\xff{4}"}
TABLE_KINDS = ("csv", "tsv")
SEPARATORS = ",;\t|"


class Unnamed(str):
    """The key of a CSV column with no name, such as pandas' index. pandas reads it as this too."""


def kind_of(name: str) -> str | None:
    """The format that a file's name states, such as "jsonl" for a.JSONL.gz."""
    return match[1].lower() if (match := NAME.search(name)) else None


def may_hold_records(name: str) -> bool:
    return bool(kind_of(name))


def starts_as_records(start: bytes) -> bool:
    return any(re.match(sign, start) for sign in (*UNPACKERS, *ARROW_KINDS.values(), JSON_RECORD))


def always_holds_records(name: str) -> bool:
    """Whether the name can only be a data set's. A .json, .csv or .tsv may be a source file."""
    return may_hold_records(name) and not name.lower().endswith((".json", ".csv", ".tsv"))


def read(
    stream: Any,
    name: str,
    encoding: str = "utf-8",
    columns: ColumnChooser | None = None,
    verbatim: bool = False,
) -> NumberedRows:
    """The numbered records of a stream.

    `columns` picks the Parquet columns that are read. `verbatim` is for copying: it leaves
    JSON Lines unparsed, and keeps a table's unnamed columns.
    """
    try:
        if not stream.peek(1) and name.lower().endswith((".gz", ".bz2", ".xz")):
            raise Unreadable("0 bytes, which no compressed file is: copy it again")
        stream = unpacked(stream)
        signed = (kind for kind, sign in ARROW_KINDS.items() if re.match(sign, stream.peek(6)))
        kind = kind_of(name) or next(signed, None)
        if kind in ARROW_KINDS:
            from explorer.corpus import arrow_rows  # pyarrow is slow to import.

            yield from arrow_rows.read(stream, kind, columns)
            return
        # A bad byte spoils only its own row.
        text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        if kind in TABLE_KINDS:
            yield from _table(lines_of(text), "\t" if kind == "tsv" else ",", encoding, verbatim)
        else:
            yield from json_rows.read(text, encoding, kind is not None, verbatim)
    except UnicodeError:
        raise Unreadable(f"not {encoding.upper()}: save it as UTF-8") from None
    except READ_ERRORS as error:
        raise Unreadable.because_of(error) from None


def unpacker_of(stream: Any) -> Callable[[IO[bytes]], Any] | None:
    start = stream.peek(10)[:10]
    return next((unpack for sign, unpack in UNPACKERS.items() if re.match(sign, start)), None)


def unpacked(stream: Any) -> Any:
    """The stream itself, or its decompressed bytes if it is gzip, bzip2 or xz."""
    if stream.peek(4).startswith(b"\x28\xb5\x2f\xfd"):
        raise Unreadable("packed with Zstandard: unpack it first, with unzstd")
    if stream.peek(4).startswith(b"PK\3\4"):
        raise Unreadable("a zip: name it by itself, or unpack it first")
    unpack = unpacker_of(stream)
    return unpack(stream) if unpack else stream


def _table(
    lines: Iterator[str], default_separator: str, encoding: str, verbatim: bool
) -> NumberedRows:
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
    if verbatim:
        names = [name or Unnamed(f"Unnamed: {at}") for at, name in enumerate(names)]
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
