"""Counts files in batches, with each tokenizer, and gathers the results in a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.corpus.files import File
from explorer.corpus.reader import Part, Reader
from explorer.corpus.rows import NoText, Unreadable
from explorer.corpus.skipped import Skipped
from explorer.runtime import progress
from explorer.tools.count import summary
from explorer.tools.count.measure import Measured
from explorer.tools.count.tally import Sums, Tally
from explorer.tools.runner import Cores, Position

if TYPE_CHECKING:
    import pandas as pd

BATCH_CHARACTERS = 256 * 1024
BATCH_PARTS = 1000
MOST_BAD_ROWS = 100
TEXTS = ("file", "tokenizer", "language", "encoder")
Batch = list[tuple[Tally, Part]]
Step = tuple[str, float]
Results = list[Measured | str]


class Counter(NamedTuple):
    """Measures a batch with one tokenizer. It must pickle, to run on a cluster."""

    measure: Callable[[Sequence[Part]], Results]
    # The name of the encoder for whole documents, and for the parts of a huge one.
    encoder: str
    part_encoder: str


class Counts(NamedTuple):
    """The result of a count: a row for each file and tokenizer, and what was left out."""

    table: summary.Columns
    # The frame's `attrs`: "skipped" and "bad_rows".
    notes: dict[str, Any]
    # The files with text that was not counted.
    uncounted: list[str]

    def frame(self) -> pd.DataFrame:
        frame = summary.frame_of(self.table)
        frame.attrs.update(self.notes.items())
        return frame


def count_files(
    files: Sequence[File],
    counters: Mapping[str, Counter],
    reader: Reader,
    cores: Cores,
    columns: list[str],
) -> Counts:
    syntax = summary.SYNTAX_SUMS[0] in columns
    position, skipped = Position(files), Skipped(MOST_BAD_ROWS)
    tallies: list[Tally] = []
    broken: dict[str, str] = {}

    def parts() -> Iterator[tuple[Tally, Part]]:
        for file in position:
            progress.checkpoint()
            tally = Tally(file.name, reader.is_corpus(file), {name: Sums() for name in counters})
            tallies.append(tally)
            lexed = syntax and not tally.corpus
            for part in _parts_of(file, reader, tally, skipped):
                yield tally, part._replace(lexed_as=file.name) if lexed else part

    def tasks() -> Iterator[tuple[tuple[str, Batch, Step], Callable[[], Results]]]:
        for batch in _batches(parts()):
            step = f"Counting: {position.files_begun:,} of {len(files):,} files", position.share
            for name, counter in counters.items():
                progress.checkpoint()
                if name in broken:
                    _record(name, counter, batch, [broken[name]] * len(batch))
                else:
                    own = [part for _, part in batch]
                    yield (name, batch, step), partial(counter.measure, own)

    progress.report("Counting…", 0)
    for (name, batch, step), future in cores.in_order(tasks()):
        progress.report(*step)
        try:
            results = future.result()
        except ExplorerError as error:
            # Its worker hung or crashed. Trying every other batch would take as long each time.
            broken[name] = str(error)
            results = [str(error)] * len(batch)
        _record(name, counters[name], batch, results)
    return _counts(tallies, skipped, columns)


def _parts_of(file: File, reader: Reader, tally: Tally, skipped: Skipped) -> Iterator[Part]:
    def bad_row(row: int, reason: str) -> None:
        progress.checkpoint()
        skipped.row(file.name, row, reason)

    try:
        for part in reader.parts(file, bad_row):
            tally.add(part)
            yield part
        if not tally.documents:
            if first := skipped.first_bad_row(file.name):
                raise Unreadable(f"no row could be read; {first}")
            raise NoText("it holds no record")
    except Unreadable as reason:
        tally.skipped = True
        skipped.file(file.name, reason)


def _batches(parts: Iterator[tuple[Tally, Part]]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for tally, part in parts:
        batch.append((tally, part))
        size += len(part.text)
        if size >= BATCH_CHARACTERS or len(batch) >= BATCH_PARTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _record(name: str, counter: Counter, batch: Batch, results: Results) -> None:
    for (tally, part), measured in zip(batch, results, strict=True):
        cut = part.before or part.after
        tally.sums[name].add(measured, counter.part_encoder if cut else counter.encoder)


def _counts(tallies: list[Tally], skipped: Skipped, columns: list[str]) -> Counts:
    rows, entries, uncounted = [], skipped.entries(), skipped.files_with_text()
    for tally in tallies:
        for name, sums in () if tally.skipped else tally.sums.items():
            if sums.failure:
                uncounted.add(tally.name)
                entries.append({"file": tally.name, "tokenizer": name, "reason": sums.failure})
            else:
                rows.append(tally.row(name))
    table = {
        name: np.array([row.get(name, np.nan) for row in rows], object if name in TEXTS else None)
        for name in columns
    }
    notes = {"skipped": entries, "bad_rows": skipped.bad_rows}
    return Counts(summary.with_ratios(table), notes, sorted(uncounted))
