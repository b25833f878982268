"""The rows and errors that the readers of records give, and the list of what was skipped."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from explorer.runtime import progress

SkippedEntry = dict[str, Any]
NumberedRows = Iterator[tuple[int, Any]]
# From a table's column names, those to read. None reads them all.
ColumnChooser = Callable[[list[str]], list[str] | None]


class Unreadable(Exception):
    """The file, or the rest of it, cannot be read. The message is the reason."""


class NoText(Unreadable):
    """The file is binary, or has no record. A count that leaves it out is still whole."""


class BadRow(NamedTuple):
    reason: str


class Skipped:
    """The files and rows left out, and why. Past a file's `most_rows`, rows are only counted."""

    def __init__(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self._entries: dict[str, list[SkippedEntry]] = {}
        self._bad_rows: Counter[str] = Counter()
        self._without_text: set[str] = set()

    def row(self, file: str, row: int, reason: str) -> None:
        progress.checkpoint()  # A file may be nothing but bad rows.
        self._bad_rows[file] += 1
        if self._bad_rows[file] <= self._most_rows:
            entry: SkippedEntry = {"file": file, "row": row, "reason": f"row {row}: {reason}"}
            self._entries.setdefault(file, []).append(entry)

    def file(self, file: str, reason: Unreadable) -> None:
        """List a whole file as skipped, in place of its bad rows."""
        del self._bad_rows[file]
        self._entries[file] = [{"file": file, "reason": str(reason)}]
        if isinstance(reason, NoText):
            self._without_text.add(file)

    def rest_of(self, file: str, reason: str) -> None:
        self._entries.setdefault(file, []).append({"file": file, "reason": reason})

    def first_bad_row(self, file: str) -> str | None:
        return str(self._entries[file][0]["reason"]) if self._bad_rows[file] else None

    def files_with_text(self) -> set[str]:
        """The files in which something was skipped that is text, or may be."""
        return self._entries.keys() - self._without_text

    @property
    def bad_rows(self) -> int:
        return self._bad_rows.total()

    def entries(self) -> list[SkippedEntry]:
        listed = []
        for file, entries in self._entries.items():
            listed += sorted(entries, key=lambda entry: entry.get("row", math.inf))
            if (more := self._bad_rows[file] - self._most_rows) > 0:
                listed.append({"file": file, "reason": f"{more:,} more bad rows"})
        return listed
