"""One run of counting: streams batches of text to an executor, and collects what comes back."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

import pandas as pd

from explorer import policy, worker
from explorer.analysis.measure import Measured, Part, measure_all
from explorer.counting import summary
from explorer.counting.files import File
from explorer.counting.reading import Reader
from explorer.counting.tally import Sums, Tally
from explorer.errors import ExplorerError
from explorer.inputs.rows import Unreadable
from explorer.loading.spec import Spec

BATCH_CHARACTERS = 256 * 1024
BATCH_PARTS = 1000
MOST_BAD_ROWS = 100
Batch = list[tuple[Tally, Part]]


class Counter(NamedTuple):
    """Measures a batch with one tokenizer. It must pickle, to run on a cluster."""

    measure: Callable[[Sequence[Part]], list[Measured | str]]
    # The name of the encoder for whole documents, and for the parts of a huge one.
    encoder: str
    part_encoder: str


def guarded_counter(spec: Spec, library: str) -> Counter:
    """For the page, where a tokenizer may hang."""

    def measure(parts: Sequence[Part]) -> list[Measured | str]:
        deadline = policy.current().deadline(sum(len(part.text) for part in parts))
        return worker.run(measure_all, spec, parts, True, deadline=deadline)

    return Counter(measure, library, library)


class Progress(NamedTuple):
    files: int
    bytes: int


class Job:
    def __init__(self, files: Sequence[File], counters: Mapping[str, Counter], reader: Reader):
        self._files, self._counters, self._reader = files, counters, reader
        self._tallies: list[Tally] = []
        self._skipped: list[dict[str, object]] = []
        self._broken: dict[str, str] = {}
        self._bytes = 0

    def steps(self, executor: Executor, width: int) -> Generator[Progress]:
        """Does the work as it is iterated, so to stop iterating is to cancel."""
        waiting: deque[tuple[str, Batch, Future[list[Measured | str]]]] = deque()
        try:
            for batch in self._batches():
                for name, counter in self._counters.items():
                    if name in self._broken:
                        self._record(name, batch, [self._broken[name]] * len(batch))
                        continue
                    parts = [part for _, part in batch]
                    waiting.append((name, batch, executor.submit(counter.measure, parts)))
                    # Only so much text is ever in memory.
                    while len(waiting) > 4 * width:
                        self._collect(*waiting.popleft())
                yield Progress(len(self._tallies), self._bytes)
            while waiting:
                self._collect(*waiting.popleft())
                yield Progress(len(self._tallies), self._bytes)
        finally:
            for _, _, future in waiting:
                future.cancel()

    def _batches(self) -> Iterator[Batch]:
        batch: Batch = []
        size = 0
        for file in self._files:
            sums = {name: Sums() for name in self._counters}
            tally = Tally(file.name, self._reader.is_corpus(file), sums)
            self._tallies.append(tally)
            for part in self._parts(file, tally):
                self._bytes += tally.add(part)
                batch.append((tally, part))
                size += len(part.text)
                if size >= BATCH_CHARACTERS or len(batch) >= BATCH_PARTS:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def _parts(self, file: File, tally: Tally) -> Iterator[Part]:
        bad_rows: list[dict[str, object]] = []
        bad = 0

        def bad_row(row: int, reason: str) -> None:
            nonlocal bad
            bad += 1
            if bad <= MOST_BAD_ROWS:
                bad_rows.append({"file": file.name, "row": row, "reason": f"row {row}: {reason}"})

        try:
            yield from self._reader.parts(file, bad_row)
        except Unreadable as reason:
            tally.skipped = True
            self._skipped.append({"file": file.name, "reason": str(reason)})
            return
        if bad and not tally.documents:
            tally.skipped, first = True, bad_rows[0]["reason"]
            bad_rows = [{"file": file.name, "reason": f"no row could be read; {first}"}]
        elif bad > MOST_BAD_ROWS:
            bad_rows.append({"file": file.name, "reason": f"{bad - MOST_BAD_ROWS:,} more bad rows"})
        self._skipped += bad_rows

    def _collect(self, name: str, batch: Batch, future: Future[list[Measured | str]]) -> None:
        try:
            results = future.result()
        except ExplorerError as error:
            # Its worker hung or crashed. Trying every other batch would take as long each time.
            self._broken[name] = str(error)
            results = [str(error)] * len(batch)
        self._record(name, batch, results)

    def _record(self, name: str, batch: Batch, results: Sequence[Measured | str]) -> None:
        counter = self._counters[name]
        for (tally, part), measured in zip(batch, results, strict=True):
            cut = part.before or part.after
            tally.sums[name].add(measured, counter.part_encoder if cut else counter.encoder)

    def table(self, columns: list[str]) -> pd.DataFrame:
        rows, skipped = [], list(self._skipped)
        for tally in self._tallies:
            for name, sums in () if tally.skipped else tally.sums.items():
                if sums.failure:
                    skipped.append({"file": tally.name, "tokenizer": name, "reason": sums.failure})
                else:
                    rows.append(tally.row(name))
        frame = summary.with_ratios(pd.DataFrame(rows, columns=columns))
        frame.attrs["skipped"] = skipped
        return frame
