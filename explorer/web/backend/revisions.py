"""A revision: one version of a visitor's input, with the jobs that encode it for each column."""

import math
import threading
import time
from collections import deque
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from explorer import worker
from explorer.core.errors import Cancelled
from explorer.drawing.layout import Rows, paired_rows
from explorer.loading.build import is_loaded
from explorer.loading.spec import Spec
from explorer.prompts.prompt import Prompt
from explorer.runtime import policy
from explorer.tools.diff import CutDifferences
from explorer.tools.document import Document, prompt_of
from explorer.web.backend.jobs import Job
from explorer.web.backend.previews import Change, Previews
from explorer.worker import Task

# Up to this many bytes, encoding it all is no slower than encoding what is on screen.
SHORT = 1500
LARGE = 200_000
# A large text takes about 200 times its size in memory while it is encoded, and a whole core.
_large_in_public, _large_locally = threading.Semaphore(1), threading.Semaphore(2)
HEAVY_EDITS_PER_SECOND = 25
_recent_edits = deque([-math.inf] * HEAVY_EDITS_PER_SECOND, maxlen=HEAVY_EDITS_PER_SECOND)


def note_edit() -> None:
    _recent_edits.append(time.monotonic())


def is_traffic_heavy() -> bool:
    """Whether so many edits come, from all visitors, that each should get less work."""
    return _recent_edits[-1] - _recent_edits[0] < 1


class Column(NamedTuple):
    """A document under a tokenizer: all that decides a column's tokens."""

    document: Document
    spec: Spec


class Encodings:
    """The encoding jobs of one revision of the input. They outdate the `earlier` revision's."""

    def __init__(self, earlier: "Encodings | None") -> None:
        self._jobs: dict[Column, Job[Prompt]] = {}
        self._lock = threading.Lock()
        self.outdated = False
        # A library cannot be interrupted, so a tokenizer finishes its older text first.
        self._older: dict[Spec, Job[Prompt]] = {}
        if earlier:
            earlier.outdated = True
            jobs = earlier._older | {
                column.spec: job for column, job in earlier._jobs.copy().items()
            }
            self._older = {spec: job for spec, job in jobs.items() if not job.done}

    def started(self, column: Column) -> Job[Prompt] | None:
        return self._jobs.get(column)

    def start(self, column: Column) -> Job[Prompt]:
        """The job to wait for: this column's, started now if need be, or an older one."""
        document, spec = column
        with self._lock:
            if column not in self._jobs or self._jobs[column].is_due_again:
                if (older := self._older.get(spec)) and not older.done:
                    return older
                self._older.pop(spec, None)
                brief = len(document.source) <= SHORT and document.task == Task.ENCODE
                inline = brief and spec.source == "catalogue" and is_loaded(spec)
                self._jobs[column] = Job(lambda: self._encode(column), inline=inline)
            return self._jobs[column]

    def cancel(self) -> None:
        for job in (*self._jobs.copy().values(), *self._older.values()):
            job.cancel()

    def held_bytes(self) -> int:
        prompts = filter(None, (job.value for job in self._jobs.copy().values()))
        return sum(len(prompt.tokens.source) + 25 * len(prompt.tokens) for prompt in prompts)

    def _encode(self, column: Column) -> Prompt:
        document, spec = column
        size = len(document.source)
        is_elsewhere = not spec.trusted or spec.is_remote
        # Workers and servers have their own bounds, and one that hangs must not hold up the queue.
        if size < LARGE or document.task != Task.ENCODE or is_elsewhere:
            return worker.run(document.task, prompt_of, spec, document, size=size)
        with _large_in_public if policy.current().public else _large_locally:
            if self.outdated:
                raise Cancelled
            return worker.run(Task.ENCODE_LARGE, prompt_of, spec, document, size=size)


class Outdated(Exception):
    """The page asked about a revision that the server does not hold."""


class Revision:
    """One version of a page's input. Every edit, and every change of a setting, makes a new one."""

    def __init__(
        self,
        number: int,
        document: Document,
        sides: Mapping[str, Document],
        earlier: "Revision | None" = None,
        change: Change | None = None,
        sole_tokenizer: str | None = None,
    ) -> None:
        """For Two texts, `sides` has each column's document, and `sole_tokenizer` reads both.

        Otherwise every column shows `document`, and is named after its tokenizer.
        """
        self.number, self.document, self.sole_tokenizer = number, document, sole_tokenizer
        self._sides = sides
        # The text that every column shows, if they all show the same.
        self.shared_text = document.source if document.is_plain_text and not sides else None
        self.encodings: Encodings = Encodings(earlier.encodings if earlier else None)
        same = earlier if earlier and earlier.document.settings == document.settings else None
        self.previews: Previews = Previews(document, same.previews if same else None, change)
        # Cached here, so that the results are freed with the revision.
        self.rows, self.characters_and_words = cache(Rows), cache(_characters_and_words)
        self.paired_rows = lru_cache(1)(paired_rows)
        self.comparison = lru_cache(1)(CutDifferences)

    def document_for(self, name: str) -> Document:
        return self._sides.get(name, self.document)

    def held_bytes(self) -> int:
        return len(self.document.source) + self.encodings.held_bytes()


def _characters_and_words(source: bytes) -> tuple[int, int]:
    text = source.decode(errors="replace")
    return len(text), len(text.split())
