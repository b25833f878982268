"""Streams a file of records: JSON Lines, JSON, CSV, TSV, Parquet or Arrow, compressed or not.

Each record comes with its row: the line on which it starts, or its position where lines mean
nothing. A row that cannot be read is a `BadRow`, and the rest go on.
"""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any
from zipfile import BadZipFile

from explorer.core.errors import one_line
from explorer.corpus import text_rows
from explorer.corpus.files import File
from explorer.corpus.rows import ColumnChooser, NumberedRows, Unreadable

NAME = re.compile(r"\.(jsonl|ndjson|json|csv|tsv|parquet|arrow)(\.gz|\.bz2|\.xz)?$", re.I)
ARCHIVE = re.compile(r"\.(zip|7z|tar|tgz|gz|bz2|xz|zst)$", re.I)
DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
JSON_RECORD = rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"'
# Each with the signature that its files start with.
ARROW_KINDS = {"parquet": b"PAR1", "arrow": rb"ARROW1|\xff{4}"}
TABLE_KINDS = ("csv", "tsv")


def kind_of(name: str) -> str | None:
    """The format that a file's name states, such as "jsonl" for a.JSONL.gz."""
    return match[1].lower() if (match := NAME.search(name)) else None


def may_hold_records(name: str) -> bool:
    return bool(kind_of(name))


def starts_as_records(file: File) -> bool:
    signs = *DECOMPRESSORS, *ARROW_KINDS.values(), JSON_RECORD
    with suppress(Unreadable), opened(file) as stream:
        start = stream.read(1024)
        return any(re.match(sign, start) for sign in signs)
    return False  # Reading it says why.


@contextmanager
def opened(file: File) -> Iterator[Any]:
    """The file's bytes as a stream. Any failure to read them is raised as `Unreadable`."""
    try:
        with file.open() as stream:
            yield stream
    # A zip with a password raises RuntimeError.
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, BadZipFile) as error:
        reason = getattr(error, "strerror", "") or one_line(error)
        raise Unreadable(f"unreadable: {reason}") from None


def read(
    file: File,
    encoding: str = "utf-8",
    columns: ColumnChooser | None = None,
    verbatim: bool = False,
) -> NumberedRows:
    """The numbered records of a file.

    `columns` picks the Parquet columns that are read. `verbatim` is for copying: it leaves
    JSON Lines unparsed, and keeps a table's unnamed columns.
    """
    with opened(file) as stream:
        if not stream.peek(1) and file.name.lower().endswith((".gz", ".bz2", ".xz")):
            raise Unreadable("0 bytes, which no compressed file is: copy it again")
        stream = decompressed(stream)
        signed = (kind for kind, sign in ARROW_KINDS.items() if re.match(sign, stream.peek(6)))
        kind = kind_of(file.name) or next(signed, None)
        if kind in ARROW_KINDS:
            from explorer.corpus import arrow_rows  # pyarrow is slow to import.

            yield from arrow_rows.read(stream, kind, columns)
            return
        # A bad byte spoils only its own row.
        text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
        try:
            if kind in TABLE_KINDS:
                yield from text_rows.read_table(text, "\t" if kind == "tsv" else ",", verbatim)
            else:
                yield from text_rows.read_json(text, kind is not None, verbatim)
        except UnicodeError:
            raise Unreadable(f"not {encoding.upper()}: save it as UTF-8") from None


def decompressor_of(stream: Any) -> Callable[[IO[bytes]], Any] | None:
    start = stream.peek(10)[:10]
    return next(
        (decompress for sign, decompress in DECOMPRESSORS.items() if re.match(sign, start)), None
    )


def decompressed(stream: Any) -> Any:
    """The stream itself, or its decompressed bytes if it is gzip, bzip2 or xz."""
    if stream.peek(4).startswith(b"\x28\xb5\x2f\xfd"):
        raise Unreadable("compressed with Zstandard: decompress it first, with unzstd")
    if stream.peek(4).startswith(b"PK\3\4"):
        raise Unreadable("a zip: name it by itself, or extract it first")
    decompress = decompressor_of(stream)
    return decompress(stream) if decompress else stream
