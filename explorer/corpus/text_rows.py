"""Streams the records of a text file: JSON Lines, an array's items, indented JSON, CSV or TSV.

People save any kind of JSON as .json or .jsonl, so the file's start decides which it is.
"""

import codecs
import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, count, islice
from typing import Any, TextIO

from explorer.core.wording import plural
from explorer.corpus.rows import BadRow, NumberedRows, Unreadable
from explorer.runtime.policy import MB

LONGEST_ROW = 128 * MB
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
WIDE_ENCODINGS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
NEVER_IN_TEXT = re.compile("[\0-\x06\ufffd]")
SEPARATORS = ",;\t|"
CHUNK = 1 * MB
NOT_BLANK = re.compile(r"[^\s\ufeff]")
# An object that goes on, indented or with a key, on the next line.
MULTILINE_OBJECT = re.compile(r'\{[^\n]*(?<![}\s])[ \t]*\n\s*["}]')
CUT_SHORT = "the file is cut short, so copy or download it again"
_decoder = json.JSONDecoder()


class Line(str):
    """A line of JSON Lines as the file has it, with its line break."""


class Unnamed(str):
    """The key of a CSV column with no name, such as pandas' index. pandas reads it as this too."""


def read_json(text: TextIO, named_json: bool, verbatim: bool) -> NumberedRows:
    start = text.read(CHUNK)
    _require_text(start)
    head = start.replace("\r", "\n").lstrip("\ufeff \t\n")
    if not named_json and not head.startswith(("{", "[")):
        raise Unreadable("not JSON Lines, JSON, Parquet or Arrow, nor named .csv or .tsv")
    first, _, rest = head.partition("\n")
    lists_on_lines = first.rstrip().endswith("]") and rest.lstrip().startswith(("[", "{"))
    if head.startswith("[") and not lists_on_lines:
        return _items(JsonStream(text, start))
    if MULTILINE_OBJECT.match(head):
        return _documents(JsonStream(text, start))
    if verbatim:
        return enumerate((Line(line.lstrip("\ufeff")) for line in _lines_of(text, start)), 1)
    return _json_lines(text, start)


def _json_lines(text: TextIO, start: str) -> NumberedRows:
    for row, line in enumerate(_lines_of(text, start), 1):
        line = line.lstrip("\ufeff").strip()
        if _badly_encoded(line):
            yield row, BadRow(f"not {text.encoding.upper()}")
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

    def __init__(self, text: TextIO, start: str) -> None:
        self._text, self._buffer, self._at = text, start, 0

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
        return BadRow(f"not {self._text.encoding.upper()}") if _badly_encoded(source) else value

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


def read_table(text: TextIO, usual_separator: str, verbatim: bool) -> NumberedRows:
    """The rows of a CSV or TSV, as dictionaries. Its header shows the separator."""
    lines, before, first = _lines_of(text), 0, ""
    for first in lines:
        first = first.lstrip("\ufeff")
        if first.strip(f"{SEPARATORS} \r\n"):
            break
        before += 1
    if declared := re.fullmatch(r"sep=(.)\r?\n", first):  # Excel's own way to name it.
        separator, before, first = declared[1], before + 1, next(lines, "")
    else:
        separator = max(usual_separator + SEPARATORS, key=re.sub(r'"[^"]*"', "", first).count)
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
        elif _badly_encoded("".join(cells)):
            yield row, BadRow(f"not {text.encoding.upper()}")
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


def _lines_of(text: TextIO, start: str = "") -> Iterator[str]:
    """The lines of a stream, each of bounded length. `start` is the part already read."""
    start += text.readline(LONGEST_ROW)
    _require_text(start)
    for line in chain(LINE.findall(start), iter(partial(text.readline, LONGEST_ROW), "")):
        if len(line) >= LONGEST_ROW:
            raise Unreadable(f"a line is over {LONGEST_ROW // MB} MB: split it")
        yield line


def _require_text(start: str) -> None:
    if start.startswith(("\udcff\udcfe", "\udcfe\udcff")) or "\0" in start[:16]:
        binary = is_binary(start.encode(errors="surrogateescape"))
        raise Unreadable("binary" if binary else "UTF-16: save it as UTF-8")


def is_binary(start: bytes) -> bool:
    """Whether a file's first bytes are not text. UTF-16 and UTF-32 are, though they hold NULs."""
    readings = (start[:8200].decode(wide, "replace")[:2048] for wide in WIDE_ENCODINGS)
    is_marked = start.startswith(UTF16_BOMS)
    return b"\0" in start and not is_marked and all(map(NEVER_IN_TEXT.search, readings))


def _badly_encoded(text: str) -> bool:
    """Whether the text holds bytes that could not be decoded, which are kept as surrogates."""
    try:
        return not (text.isascii() or text.encode())
    except UnicodeEncodeError:
        return True
