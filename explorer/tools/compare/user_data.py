"""The user's own files in a comparison: reads their texts and chats, and compares the chats."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from explorer.checks.registry import REGISTRY
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding
from explorer.core.wording import plural
from explorer.corpus import files, records
from explorer.corpus.reader import Reader
from explorer.corpus.rows import BadRow, Unreadable
from explorer.prompts.chat.request import Request, is_chat_record, request_of
from explorer.runtime import progress
from explorer.tools.compare.pair import Pair
from explorer.tools.compare.prompts import FIX, Cause, Mismatch, Refusal, mismatches, render_all

# A file is a data set of chats if one of its first rows is a chat.
ROWS_SNIFFED = 20

RECORDS_DIFFER = REGISTRY["search"].state(
    "records-differ", "error", "Your own chats get different prompts.", FIX
)
BATCH = 20
# Rarer causes are only counted.
MOST_CAUSES = 10


class Record(NamedTuple):
    """A chat, and its place in a data set, as in "train.jsonl, row 7"."""

    place: str
    chat: Request


class TextsAndChats(NamedTuple):
    """What the paths given to `compare` hold: data sets of chats, and the rest as text."""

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


class RecordComparison:
    """Compares the prompts that the two tokenizers make of each chat, and groups the causes."""

    def __init__(self, pair: Pair) -> None:
        self._pair, self._compared = pair, 0
        self._counts: Counter[Cause] = Counter()
        # For each cause, its shortest record: the size, the place and the mismatch.
        self._shortest: dict[Cause, tuple[int, str, Mismatch]] = {}

    @property
    def passes(self) -> str:
        return f"Both made the same ids of {plural(self._compared, 'record')} from your files."

    def run(self, records: Iterable[Record]) -> None:
        left_out, first_reason, records = 0, "", iter(records)
        while batch := list(islice(records, BATCH)):
            progress.report(f"Comparing your records: {self._compared:,}", 0.95)
            for reason in self._compare(batch):
                left_out, first_reason = left_out + 1, first_reason or reason
        if left_out:
            raise ExplorerError(
                f"{plural(left_out, 'record')} could not be compared. {first_reason}"
            )

    def _compare(self, batch: list[Record]) -> Iterator[str]:
        """Yields why each record that could not be compared was left out."""
        pair = self._pair
        chats = [_last_request(chat) if pair.takes_requests else chat for _, chat in batch]
        olds, news = pair.each(lambda side: side.run(render_all, chats))
        for (place, _), chat, old, new in zip(batch, chats, olds, news, strict=True):
            if isinstance(old, Refusal):
                yield f"{place}: {old.reason}"
            elif isinstance(new, Refusal) and new.unanswered:
                yield f"{place}: {new.reason}"
            else:
                self._compared += 1
                if first := next(mismatches(pair, chat, old, new), None):
                    self._counts[first.cause] += 1
                    found = len(old.source), place, first
                    shortest = self._shortest.get(first.cause, found)
                    self._shortest[first.cause] = found if found[0] < shortest[0] else shortest

    def findings(self, causes: Mapping[Cause, str]) -> Iterator[Finding]:
        """A finding for each cause, commonest first. `causes` names those that probes showed."""
        share = f"{self._counts.total():,} of {plural(self._compared, 'record')}"
        for number, (cause, count) in enumerate(self._counts.most_common(MOST_CAUSES), 1):
            _, place, mismatch = self._shortest[cause]
            like = f", as in {causes[cause]}" if cause in causes else ""
            subject = (
                f"{share} would reach the model differently. "
                f"Cause {number} of {len(self._counts)}, in {plural(count, 'record')}{like}. "
                f"The shortest is {place}"
            )
            yield mismatch.finding(RECORDS_DIFFER, "error", subject, self._pair)


def _last_request(chat: Request) -> Request:
    """The request that a client would send to a server to get the chat's last reply."""
    messages = list(chat.messages)
    while len(messages) > 1 and messages[-1]["role"] == "assistant":
        messages.pop()
    return replace(chat, messages=messages, add_generation_prompt=True, source=None)
