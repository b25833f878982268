"""What every reader of records yields, and what it raises when it cannot read."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

NumberedRows = Iterator[tuple[int, Any]]
# From a table's column names, those to read. None reads them all.
ColumnChooser = Callable[[list[str]], list[str] | None]


class Unreadable(Exception):
    """The file, or the rest of it, cannot be read. The message is the reason."""


class NoText(Unreadable):
    """The file is binary, or has no record. A count that leaves it out is still whole."""


class BadRow(NamedTuple):
    reason: str
