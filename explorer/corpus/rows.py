"""The errors and line reading that the JSON, CSV and Parquet readers share."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from explorer.core.errors import one_line
from explorer.runtime.policy import MB

LONGEST_ROW = 128 * MB
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
WIDE_ENCODINGS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
NEVER_IN_TEXT = re.compile("[\0-\x06\ufffd]")
NumberedRows = Iterator[tuple[int, Any]]
# From a table's column names, those to read. None reads them all.
ColumnChooser = Callable[[list[str]], list[str] | None]


class Unreadable(Exception):
    """The file, or the rest of it, cannot be read. The message is the reason."""

    @classmethod
    def because_of(cls, error: Exception) -> "Unreadable":
        return cls(f"unreadable: {getattr(error, 'strerror', '') or one_line(error)}")


class NoText(Unreadable):
    """The file is binary, or has no record. A count that leaves it out is still whole."""


class BadRow(NamedTuple):
    reason: str


def lines_of(text: IO[str], start: str = "") -> Iterator[str]:
    """The lines of a stream, each of bounded length. `start` is the part already read."""
    start += text.readline(LONGEST_ROW)
    require_text(start)
    for line in chain(LINE.findall(start), iter(partial(text.readline, LONGEST_ROW), "")):
        if len(line) >= LONGEST_ROW:
            raise Unreadable(f"a line is over {LONGEST_ROW // MB} MB: split it")
        yield line


def require_text(start: str) -> None:
    if start.startswith(("\udcff\udcfe", "\udcfe\udcff")) or "\0" in start[:16]:
        binary = is_binary(start.encode(errors="surrogateescape"))
        raise Unreadable("binary" if binary else "UTF-16: save it as UTF-8")


def is_binary(start: bytes) -> bool:
    """Whether a file's first bytes are not text. UTF-16 and UTF-32 are, though they hold NULs."""
    readings = (start[:8200].decode(wide, "replace")[:2048] for wide in WIDE_ENCODINGS)
    is_marked = start.startswith(UTF16_BOMS)
    return b"\0" in start and not is_marked and all(map(NEVER_IN_TEXT.search, readings))


def badly_encoded(text: str) -> bool:
    """Whether the text holds bytes that could not be decoded, which are kept as surrogates."""
    try:
        return not (text.isascii() or text.encode())
    except UnicodeEncodeError:
        return True
