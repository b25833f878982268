"""Reads the paths that `compare` is given: data sets of chats as records, and the rest as text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.corpus import files, records
from explorer.corpus.reader import Reader
from explorer.corpus.rows import BadRow, Unreadable
from explorer.prompts.chat.request import is_chat_record, request_of
from explorer.tools.compare.records import Record

# A file is a data set of chats if one of its first rows is a chat.
ROWS_SNIFFED = 20


class TextsAndChats(NamedTuple):
    texts: Iterable[str] = ()
    chats: Iterable[Record] | None = None
    # Why each file or row was left out, and each binary file. They fill as the rest is read.
    unread: Sequence[str] = ()
    no_text: Sequence[str] = ()


def texts_and_chats(
    paths: files.Paths | None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    encoding: str = "utf-8",
    field: Sequence[str] | None = None,
) -> TextsAndChats:
    """The texts and chats in these paths, read lazily. Paths with neither are refused at once."""
    reader = Reader(encoding, field)
    if not paths:
        if include or exclude or field or reader.encoding != "utf-8":
            raise ExplorerError("include, exclude, encoding and field apply to paths. Give a path.")
        return TextsAndChats()
    found, unread, no_text = files.find(paths, include, exclude), list[str](), list[str]()
    data_sets = [] if field else [file for file in found if _holds_chats(file, reader)]
    others = (file for file in found if file not in data_sets)
    texts = reader.texts(others, unread.append, no_text.append)
    first = list(islice(texts, 1))
    if not (first or data_sets):
        why = next((f" {reason}." for reason in (*unread, *no_text)), "")
        raise ExplorerError(f"These paths hold no text that can be read.{why} Check them.")
    chats = _chats(data_sets, reader, unread) if data_sets else None
    return TextsAndChats(chain(first, texts), chats, unread, no_text)


def _holds_chats(file: files.File, reader: Reader) -> bool:
    with suppress(Unreadable):
        may_hold = file.is_piped or records.may_hold_records(file.name)
        rows = reader.rows(file) if may_hold else ()
        return any(is_chat_record(record) for _, record in islice(rows, ROWS_SNIFFED))
    return False


def _chats(data_sets: list[files.File], reader: Reader, unread: list[str]) -> Iterator[Record]:
    for file in data_sets:
        try:
            for row, record in reader.rows(file):
                try:
                    if isinstance(record, BadRow):
                        raise ExplorerError(record.reason)
                    yield Record(f"{file.name}, row {row}", request_of(record))
                except ExplorerError as error:
                    is_other = isinstance(record, dict) and not is_chat_record(record)
                    why = "it is no chat, as the file's other rows are" if is_other else error
                    unread.append(f"{file.name}: row {row}: {why}")
        except Unreadable as reason:
            unread.append(f"{file.name}: {reason}")
