"""Audits a data set for fine-tuning: each record's length, trained tokens and problems."""

from __future__ import annotations

import pickle
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from explorer import policy, progress, worker
from explorer.corpus import files, records
from explorer.corpus.files import File, Paths
from explorer.corpus.reader import Reader
from explorer.corpus.rows import BadRow, Unreadable
from explorer.corpus.skipped import Skipped
from explorer.counting import runner
from explorer.counting.audit import audit_summary
from explorer.counting.audit.auditor import Audited, audit_records
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.loading.spec import Spec
from explorer.worker import Task

if TYPE_CHECKING:
    import pandas as pd

BATCH_BYTES = 256 * 1024
BATCH_RECORDS = 500
MOST_BAD_ROWS = 1000
Results = list[Audited | str]
# Runs `function(tokenizer, packed records, *more)` somewhere.
Examiner = Callable[..., Results]


class Batch(NamedTuple):
    file: str
    rows: list[int]
    # Each is pickled as it is read, which tells its size.
    packed: list[bytes]


def audit(
    paths: Paths,
    tok: Any,
    max_length: int | None = None,
    template: str | None = None,
    *,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    encoding: str = "utf-8",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """One row for each record. `frame.attrs` has the "summary", and the rows "skipped"."""
    reader = Reader(encoding)
    found = files.find(paths, include, exclude)
    with ExitStack() as stack:
        stack.enter_context(runner.progress_bar(progress))
        cores = stack.enter_context(runner.cores(jobs, scheduler))
        if scheduler:
            examiner: Examiner = partial(runner.on_cluster, examine, runner.spec_for_cluster(tok))
        else:
            examiner = in_workers(stack.enter_context(worker.borrowed(tok)))
        return audit_files(found, examiner, reader, cores, max_length, template)


def examine(tokenizer: Tokenizer, packed: list[bytes], *options: Any) -> Results:
    try:
        return audit_records(tokenizer, list(map(pickle.loads, packed)), *options)
    except ExplorerError as error:
        raise ExplorerError(f"{tokenizer.name}: {error}") from None


def in_workers(spec: Spec) -> Examiner:
    def examiner(packed: list[bytes], *options: Any) -> Results:
        return worker.run(Task.AUDIT, examine, spec, packed, *options, size=sum(map(len, packed)))

    return examiner


def audit_files(
    found: Sequence[File],
    examiner: Examiner,
    reader: Reader,
    cores: runner.Cores,
    max_length: int | None,
    template: str | None = None,
) -> pd.DataFrame:
    max_length = _checked(max_length)
    position, skipped, table = runner.Position(found), Skipped(MOST_BAD_ROWS), Table()
    damaged: list[str] = []
    tasks = (
        ((batch, position.share), partial(examiner, batch.packed, max_length, template))
        for file in position
        for batch in _batches(file, reader, skipped, damaged)
    )
    progress.report("Auditing…", 0)
    for (batch, share), future in cores.in_order(tasks):
        for row, result in zip(batch.rows, future.result(), strict=True):
            if isinstance(result, str):
                skipped.row(batch.file, row, result)
            else:
                table.add(batch.file, row, result)
        progress.report(f"Auditing: {len(table.files):,} records", share)
    frame = table.frame()
    summary = audit_summary.summarize(frame, max_length, table.cut, table.details)
    summary |= {"bad_rows": skipped.bad_rows, "damaged_files": damaged}
    frame.attrs = {"skipped": skipped.entries(), "summary": summary}
    return frame


def _checked(max_length: object) -> int | None:
    if max_length is None:
        return None
    if isinstance(max_length, bool) or not isinstance(max_length, Integral) or int(max_length) < 1:
        raise ExplorerError(f"The limit is {max_length!r} tokens. Give a whole number, 1 or more.")
    return int(max_length)


def _batches(file: File, reader: Reader, skipped: Skipped, damaged: list[str]) -> Iterator[Batch]:
    batch, size = Batch(file.name, [], []), 0
    try:
        for row, record in reader.rows(file):
            packed = _packed(record)
            if isinstance(packed, BadRow):
                progress.checkpoint()
                skipped.row(file.name, row, packed.reason)
                continue
            batch.rows.append(row)
            batch.packed.append(packed)
            size += len(packed)
            if size >= BATCH_BYTES or len(batch.rows) >= BATCH_RECORDS:
                yield batch
                batch, size = Batch(file.name, [], []), 0
    except Unreadable as reason:
        skipped.rest_of(file.name, str(reason))
        if records.may_hold_records(file.name):
            damaged.append(file.name)
    if batch.rows:
        yield batch


def _packed(record: Any) -> bytes | BadRow:
    if isinstance(record, BadRow):
        return record
    try:
        packed = pickle.dumps(record)
    except RecursionError:
        return BadRow("nested too deeply")
    if len(packed) > (limit := policy.current().text_bytes):
        return BadRow(f"over the limit of {policy.describe_size(limit)} for one record")
    return packed


class Table:
    """The results so far, as compact columns: there may be millions."""

    def __init__(self) -> None:
        self.files: list[str] = []
        self._numbers = array("q")
        self._problems: list[list[str]] = []
        # Trained tokens past the limit, and the first words of a template that failed.
        self.cut = 0
        self.details: dict[str, str] = {}

    def add(self, file: str, row: int, record: Audited) -> None:
        self.files.append(file)
        self._numbers.extend((row, record.tokens, -1 if record.trained is None else record.trained))
        self._problems.append(list(record.problems))
        self.cut += record.cut
        if record.detail:
            self.details.setdefault("template-error", record.detail)

    def frame(self) -> pd.DataFrame:
        import pandas as pd  # It is slow to import, and `import explorer` comes through here.

        rows, tokens, trained = np.array(self._numbers, np.int64).reshape(-1, 3).T
        unknown = trained < 0
        return pd.DataFrame(
            {
                "file": pd.Series(self.files, dtype=str),
                "row": rows,
                "tokens": tokens,
                "trained": pd.arrays.IntegerArray(trained, unknown) if unknown.any() else trained,
                "problems": pd.Series(self._problems, dtype=object),
            }
        )
