"""Compares the prompts that two tokenizers make of a data set's chats, and groups the causes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from explorer import progress
from explorer.doctor.chat_probes import before_last_reply
from explorer.doctor.compare.pair import Pair
from explorer.doctor.compare.prompts import Mismatch, Prompts, render_all
from explorer.errors import ExplorerError
from explorer.findings import Finding
from explorer.inputs.chat.request import Request, request_of
from explorer.wording import plural

CODE = "records-differ"
BATCH = 20
# Rarer causes are only counted.
MOST_CAUSES = 10


class Record(NamedTuple):
    # As in "train.jsonl, row 7".
    place: str
    content: Any


@dataclass
class Group:
    """The records whose prompts first differ in one way, and the shortest of them."""

    place: str
    prompts: Prompts
    mismatch: Mismatch
    count: int = 0


class RecordComparison:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._groups: dict[tuple[str, ...], Group] = {}
        self._compared = self._left_out = 0
        self._first_reason = ""

    @property
    def promise(self) -> str:
        return f"Both made the same ids of {plural(self._compared, 'record')} from your files."

    def run(self, records: Iterable[Record]) -> None:
        chats = self._chats(records)
        while batch := list(islice(chats, BATCH)):
            progress.report(f"Comparing your records: {self._compared:,}", 0.95)
            self._compare(*zip(*batch, strict=True))
        if self._left_out:
            count = plural(self._left_out, "record")
            raise ExplorerError(f"{count} could not be compared. {self._first_reason}")

    def _chats(self, records: Iterable[Record]) -> Iterator[tuple[str, Request]]:
        for place, content in records:
            try:
                chat = request_of(content)
            except ExplorerError as error:
                self._leave_out(place, str(error))
            else:
                yield place, before_last_reply(chat) if self._pair.has_server else chat

    def _compare(self, places: tuple[str, ...], chats: tuple[Request, ...]) -> None:
        outcomes = self._pair.each(lambda side: side.run(render_all, chats))
        for place, prompts in zip(places, map(Prompts, chats, *outcomes), strict=True):
            old, new = prompts.old, prompts.new
            mismatch = next(prompts.mismatches(), None)
            if old.text is None or new.unsent:
                self._leave_out(place, old.refusal or new.refusal)
            elif mismatch:
                self._count(Group(place, prompts, mismatch))
            elif old.tokens and new.tokens:
                self._compared += 1
            else:
                self._leave_out(place, old.refusal or new.refusal or "The server gives no ids.")

    def _count(self, found: Group) -> None:
        self._compared += 1
        group = self._groups.setdefault(found.mismatch.cause, found)
        found.count = group.count = group.count + 1
        if len(str(found.prompts.old.text)) < len(str(group.prompts.old.text)):
            self._groups[found.mismatch.cause] = found

    def _leave_out(self, place: str, reason: str) -> None:
        self._left_out += 1
        self._first_reason = self._first_reason or f"{place}: {reason}"

    def findings(self, causes: Mapping[tuple[str, ...], str]) -> Iterator[Finding]:
        """One for each cause, the commonest first. `causes` names those that the probes showed."""
        groups = sorted(self._groups.items(), key=lambda item: -item[1].count)
        total, compared = sum(group.count for _, group in groups), plural(self._compared, "record")
        for number, (cause, group) in enumerate(groups[:MOST_CAUSES], 1):
            like = f", as in {causes[cause]}" if cause in causes else ""
            subject = (
                f"{total:,} of {compared} would reach the model otherwise. Cause {number} of "
                f"{len(groups)}, in {plural(group.count, 'record')}{like}. The shortest is "
                f"{group.place}"
            )
            yield group.prompts.finding(CODE, "error", subject, group.mismatch, self._pair)
