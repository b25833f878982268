"""Audits a data set: each record's length, trained tokens and problems. Shards are passed on."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from explorer import worker
from explorer.core.errors import ExplorerError, Stopped, whole_number
from explorer.core.findings import require_known_codes
from explorer.corpus import files, shards, subset
from explorer.corpus.reader import Reader
from explorer.corpus.rows import Skipped
from explorer.loading.build import TokenizerLike, load, spec_for
from explorer.loading.spec import Spec
from explorer.prompts.trainer.examples import Template
from explorer.runtime import progress, writing
from explorer.runtime.untouched import keeping_random_state
from explorer.tools import parallel
from explorer.tools.audit import sources
from explorer.tools.audit.auditor import Audited, examine
from explorer.tools.audit.live_trainer import LiveTrainer, is_trainer
from explorer.tools.audit.report import (
    UNREADABLE_FILES,
    UNUSABLE_ROWS,
    AuditReport,
    Summary,
    is_error,
)
from explorer.tools.audit.results import AuditFrame, Results, totals
from explorer.tools.audit.shards import ShardAudit, ShardReport
from explorer.worker import Task

MOST_BAD_ROWS = 1000
MOST_STOPS = 3


@dataclass(frozen=True)
class Options:
    """The arguments of `audit` after the data and the tokenizer."""

    max_length: int | None = None
    template: Template = None
    strict: bool = False
    ignore: Sequence[str] = ()
    keep: writing.Place | None = None
    include: str | Sequence[str] = ()
    exclude: str | Sequence[str] = ()
    encoding: str = "utf-8"
    jobs: int | None = None
    scheduler: str | None = None
    dtype: Any = None
    all_text: bool = False

    def __post_init__(self) -> None:
        if self.max_length is not None:
            whole_number("max_length", self.max_length)
        if not (self.template is False or isinstance(self.template, str | None)):
            raise ExplorerError("template is not text. Give a template, its name, or False.")


def audit_data(data: Any, tok: TokenizerLike | None, options: Options) -> AuditFrame:
    """Audits paths, objects or a trainer. Unlike `explorer.audit`, it may return an empty frame."""
    if is_trainer(data):
        with keeping_random_state(data.data_collator, data.train_dataset):
            trainer = LiveTrainer(data)
            return audit_data(trainer.source(), trainer.tokenizer(tok), options)
    if tok is None:
        raise ExplorerError("Only a trainer brings its tokenizer. Call audit(data, tokenizer).")
    keep, include, exclude = options.keep, options.include, options.exclude
    dtype = shards.dtype_name(options.dtype)
    array = shards.of_array(data, dtype)
    paths, objects = ([], []) if array else sources.paths_or_sources(data)
    if (array or objects) and (keep or include or exclude):
        raise ExplorerError("keep, include and exclude are for files. Filter by the frame's rows.")
    if found_shards := [array] if array else shards.find(paths, include, exclude, dtype):
        if keep or options.template is not None or options.encoding != "utf-8":
            raise ExplorerError(
                "A template, --keep and --encoding are for records, not token shards."
            )
        require_known_codes(options.ignore, ShardReport.codes)
        with _spec_for(tok, options) as spec:
            return audit_shards(found_shards, spec, options)
    if dtype or options.all_text:
        raise ExplorerError("--dtype and --all are for token shards, and these are records.")
    require_known_codes(options.ignore, AuditReport.codes)
    found, reader = files.find(paths, include, exclude), Reader(options.encoding)
    if keep:
        subset.require_target(keep, found)
    position, named = parallel.Position(found), {os.path.normpath(path) for path in paths}
    of_files = (sources.of_file(file, reader, file.name in named) for file in position)
    is_one_batch = (
        isinstance(data, list) and len(data) <= sources.BATCH_RECORDS
        if objects
        else sum(file.size for file in found) <= sources.BATCH_BYTES
    )
    with _spec_for(tok, options, is_one_batch) as spec:
        frame = audit_sources(objects or of_files, position, spec, options)
    if keep and len(frame):
        summary = frame.attrs["summary"]
        try:
            kept = subset.copy(keep, found, kept_rows(frame, summary), options.encoding)
        except ExplorerError as error:
            summary["keep_error"] = str(error)  # Raised later, so that the report is not lost.
        else:
            summary |= {"kept_files": kept, "kept_rows": sum(kept.values())}
    return frame


def _spec_for(
    tok: TokenizerLike, options: Options, is_small: bool = False
) -> AbstractContextManager[Spec]:
    """The tokenizer for a cluster or for workers, or else in place where that is safe and quick."""
    if options.scheduler:
        return nullcontext(parallel.spec_for_cluster(tok))
    is_listed = isinstance(tok, str) and spec_for(tok).source == "catalogue"
    return worker.borrowed(load(tok) if is_small and is_listed and not options.template else tok)


def audit_shards(found: Sequence[Any], spec: Spec, options: Options) -> AuditFrame:
    """Audits shards, or their files, into a frame."""
    run = parallel.on_cluster if options.scheduler else partial(worker.run, Task.COMMAND)
    with parallel.cores(options.jobs, options.scheduler) as cores:
        audit = ShardAudit(lambda work, *args: run(work, spec, *args), cores, options.all_text)
        audit.add_all(found, shards.dtype_name(options.dtype))
    return audit.frame(options.max_length, options.strict, options.ignore)


def require_records(frame: pd.DataFrame) -> None:
    if frame.empty:
        reasons = (f"{entry['file']}: {entry['reason']}" for entry in frame.attrs["skipped"])
        why = next(reasons, "there are no files, or all were left out").rstrip(".")
        raise ExplorerError(f"There is no record to audit ({why}).")


def in_worker(spec: Spec, pickled: list[bytes], *options: Any) -> list[Audited | str]:
    """Audits a batch in a worker. If that hangs or crashes, each record is tried alone."""

    def run(some: list[bytes]) -> list[Audited | str]:
        return worker.run(Task.AUDIT, examine, spec, some, *options, size=sum(map(len, some)))

    with suppress(Stopped):
        return run(pickled)
    run([])  # Fails if the tokenizer does not even load.
    results, stops = [], 0
    for record in pickled:
        try:
            results += run([record])
            stops = 0
        except Stopped as error:
            results.append(str(error))
            if (stops := stops + 1) == MOST_STOPS:  # So many in a row are the tokenizer's fault.
                raise
    return results


def audit_sources(
    found: Iterable[sources.Source], position: parallel.Position, spec: Spec, options: Options
) -> AuditFrame:
    """Audits the sources into a frame. `position` says how much of any files has been read."""
    limit, template = options.max_length and int(options.max_length), options.template
    skipped, results = Skipped(MOST_BAD_ROWS), Results(frozenset(options.ignore))
    damaged: dict[str, str] = {}
    partly_unusable: dict[tuple[str, int], None] = {}
    examiner = partial(parallel.on_cluster, examine) if options.scheduler else in_worker
    tasks = (
        (
            (batch.places, source.share() or position.share),
            partial(examiner, spec, batch.pickled, limit, template),
        )
        for source in found
        for batch in sources.batches(source, skipped, damaged)
    )
    progress.report("Auditing…", 0)
    with parallel.cores(options.jobs, options.scheduler) as cores:
        for (places, share), future in cores.in_order(tasks):
            for place, result in zip(places, future.result(), strict=True):
                if not isinstance(result, str):
                    results.add(place, result)
                elif place.sequence:
                    partly_unusable[place[:2]] = None
                    skipped.row(place.file, place.row, f"sequence {place.sequence}: {result}")
                else:
                    skipped.row(place.file, place.row, result)
            progress.report(f"Auditing: {len(results.files):,} records", share)
    frame, entries = results.frame(), skipped.entries()
    figures = totals(frame, limit, results.trained_cut) | {
        "bad_rows": skipped.bad_rows,
        "partly_unusable_rows": list(partly_unusable),
        "damaged_files": list(damaged),
        "assumed": results.assumptions(bool(template), limit),
        "no_template": template is False,
    }
    frame.report = report = results.report(figures)
    report.strict, report.ignore = options.strict, options.ignore
    if row := next((entry for entry in entries if "row" in entry), None):
        report.could_not_run(UNUSABLE_ROWS, f"{row['file']}: {row['reason']}")
    if damaged:
        report.could_not_run(UNREADABLE_FILES, ": ".join(next(iter(damaged.items()))))
    frame.attrs = {"skipped": entries, "broken": report.broken, "summary": report.summary()}
    return frame


def kept_rows(frame: pd.DataFrame, summary: Summary) -> dict[str, set[int]]:
    """By file, the rows in which no record fails. A batch or a packed row is kept only whole."""
    ignore, strict = set(summary["ignore"]), summary["strict"]
    kept, failed = defaultdict[str, set[int]](set), list(summary["partly_unusable_rows"])
    for file, row, codes in zip(frame["file"], frame["row"], frame["problems"], strict=True):
        kept[file].add(row)
        if any((strict or is_error(code)) and code not in ignore for code in codes):
            failed.append((file, row))
    for file, row in failed:
        kept[file].discard(row)
    return dict(kept)
