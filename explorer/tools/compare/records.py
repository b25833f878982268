"""Compares the prompts that two tokenizers make of a data set's chats, and groups the causes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from explorer.checks.registry import REGISTRY
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding
from explorer.core.wording import plural
from explorer.prompts.chat.request import Request
from explorer.runtime import progress
from explorer.tools.compare.pair import Pair
from explorer.tools.compare.prompts import FIX, Cause, Mismatch, Refusal, mismatches, render_all

RECORDS_DIFFER = REGISTRY["search"].state(
    "records-differ", "error", "Your own chats get different prompts.", FIX
)
BATCH = 20
# Rarer causes are only counted.
MOST_CAUSES = 10


class Record(NamedTuple):
    # As in "train.jsonl, row 7".
    place: str
    chat: Request


class RecordComparison:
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
