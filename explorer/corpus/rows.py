"""The errors and line reading that the JSON, CSV and Parquet readers share."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from explorer.core.errors import one_line
from explorer.runtime.policy import MB

LONGEST_ROW = 128 * MB
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
NumberedRows = Iterator[tuple[int, Any]]
# From a table's column names, those to read. None reads them all.
ColumnChooser = Callable[[list[str]], list[str] | None]


class Unreadable(Exception):
    """The file, or the rest of it, cannot be read. The message is the reason."""

    @classmethod
    def because_of(cls, error: Exception) -> "Unreadable":
        return cls(f"unreadable: {getattr(error, 'strerror', '') or one_line(error)}")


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
    if start.startswith(("\udcff\udcfe", "\udcfe\udcff")):
        raise Unreadable("UTF-16: save it as UTF-8")
    if "\0" in start[:16]:
        raise Unreadable("binary")


def badly_encoded(text: str) -> bool:
    """Whether the text holds bytes that could not be decoded, which are kept as surrogates."""
    try:
        return not (text.isascii() or text.encode())
    except UnicodeEncodeError:
        return True
