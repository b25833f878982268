"""Streams the values of a JSON file: JSON Lines, an array's items, or indented documents.

People save each of these as .json or .jsonl, so the format is detected from the file's start.
"""

import json
import re
from itertools import count
from typing import IO, Any

from explorer.corpus.rows import (
    LONGEST_ROW,
    BadRow,
    NumberedRows,
    Unreadable,
    badly_encoded,
    lines_of,
    require_text,
)
from explorer.runtime.policy import MB

CHUNK = 1 * MB
NOT_BLANK = re.compile(r"[^\s\ufeff]")
# An object that goes on, indented or with a key, on the next line.
MULTILINE_OBJECT = re.compile(r'\{[^\n]*(?<![}\s])[ \t]*\n\s*["}]')
CUT_SHORT = "the file is cut short, so copy or download it again"
_decoder = json.JSONDecoder()


class Line(str):
    """A line of JSON Lines as the file has it, with its line break."""


def read(text: IO[str], encoding: str, named_json: bool, verbatim: bool) -> NumberedRows:
    start = text.read(CHUNK)
    require_text(start)
    head = start.replace("\r", "\n").lstrip("\ufeff \t\n")
    if not named_json and not head.startswith(("{", "[")):
        raise Unreadable("not JSON Lines, JSON, Parquet or Arrow, nor named .csv or .tsv")
    first, _, rest = head.partition("\n")
    lists_on_lines = first.rstrip().endswith("]") and rest.lstrip().startswith(("[", "{"))
    if head.startswith("[") and not lists_on_lines:
        return _items(JsonStream(text, start, encoding))
    if MULTILINE_OBJECT.match(head):
        return _documents(JsonStream(text, start, encoding))
    if verbatim:
        return enumerate((Line(line.lstrip("\ufeff")) for line in lines_of(text, start)), 1)
    return _lines(text, start, encoding)


def _lines(text: IO[str], start: str, encoding: str) -> NumberedRows:
    for row, line in enumerate(lines_of(text, start), 1):
        line = line.lstrip("\ufeff").strip()
        if badly_encoded(line):
            yield row, BadRow(f"not {encoding.upper()}")
        elif line:
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                value = BadRow("not valid JSON")
            yield row, value


def _items(values: "JsonStream") -> NumberedRows:
    row = 0
    while values.take("["):
        while not values.take("]"):
            row += 1
            yield row, values.next(row)
            if not values.take(",") and values.peek() != "]":
                why = "a comma or ] is missing" if values.peek() else CUT_SHORT
                raise Unreadable(f"not valid JSON after item {row:,}: {why}")
    if values.peek():
        raise Unreadable("not valid JSON: something follows the closing ]")


def _documents(values: "JsonStream") -> NumberedRows:
    for row in count(1):
        if not values.peek():
            return
        yield row, values.next(row)


class JsonStream:
    """Parses JSON values from a stream, and holds little more than one value in memory."""

    def __init__(self, text: IO[str], start: str, encoding: str) -> None:
        self._text, self._buffer, self._at, self._encoding = text, start, 0, encoding

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while not (found := NOT_BLANK.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, mark: str) -> bool:
        there = self.peek() == mark
        self._at += there
        return there

    def next(self, row: int) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decoder.raw_decode(self._buffer, self._at)
            except (ValueError, RecursionError) as error:
                if len(self._buffer) - self._at > LONGEST_ROW:
                    size = f"{LONGEST_ROW // MB} MB"
                    raise Unreadable(f"item {row:,} is not valid JSON, or over {size}") from None
                if not self._read_more():
                    why = self._why_invalid(error)
                    raise Unreadable(f"not valid JSON at item {row:,}: {why}") from None
                continue
            # A number may go on in what has not been read yet.
            if end + 2 < len(self._buffer) or not self._read_more():
                break
        source, self._at = self._buffer[self._at : end], end
        return BadRow(f"not {self._encoding.upper()}") if badly_encoded(source) else value

    def _why_invalid(self, error: Exception) -> str:
        if not isinstance(error, json.JSONDecodeError):
            return "it is too deep or too long"
        # What is left may be the start of a word, a number or an escape.
        is_last = re.fullmatch(r"[\w.+\\-]{0,9}\s*", self._buffer[error.pos :])
        return CUT_SHORT if is_last or error.msg.startswith("Unterminated") else error.msg

    def _read_more(self) -> bool:
        # Doubling keeps the time linear, though a long value is parsed anew each time.
        more = self._text.read(max(CHUNK, len(self._buffer) - self._at))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
