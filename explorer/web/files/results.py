"""Computes the Files tab's result: a count of the visitor's files, or an audit of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from explorer import worker
from explorer.core.errors import ExplorerError
from explorer.corpus import records
from explorer.corpus.reader import Reader
from explorer.corpus.rows import SkippedEntry
from explorer.loading.spec import Spec
from explorer.runtime import progress
from explorer.tools.audit.data_set import Options
from explorer.web.backend import uploaded_files
from explorer.web.backend.uploaded_files import Source
from explorer.web.backend.visitors import Corpus, Kept, Visitor, edition_of
from explorer.worker import Task

MOST_IDS_OPENED = 50_000


@dataclass(frozen=True)
class FilesResult:
    """A count or an audit, and the inputs that it was made from. Only an audit has a `summary`."""

    corpus: Corpus
    editions: list[str]
    frame: pd.DataFrame
    # What was in `frame.attrs`, which pandas would copy at each step.
    skipped: list[SkippedEntry]
    summary: dict[str, Any] | None
    bad_rows: int
    tokenizers: list[str]
    reader: Reader
    # The files that were counted by their records' usual field, as no field was named.
    by_usual_field: Sequence[str] = ()

    @property
    def inputs(self) -> str:
        return f"{self.corpus.words}, under {', '.join(self.tokenizers)}"


RESULT = Kept[FilesResult](lambda result: (120 if result.summary else 400) * len(result.frame))


def records_in(source: Source) -> uploaded_files.RecordKind | None:
    files = uploaded_files.files_in(source) if source else []
    if not (
        any(records.may_hold_records(f.name) for f in files) or uploaded_files.shards_in(source)
    ):
        return None
    return worker.run(Task.READ_DATA_SET, uploaded_files.kind_of_records, source)


def count(visitor: Visitor, names: list[str], field: str = "", syntax: bool = False) -> FilesResult:
    """Counts the visitor's files. `field` may name several fields, separated by commas."""
    corpus, chosen, failures = visitor.corpora["files"], {}, []
    source = corpus.path
    reader = Reader(field=[f.strip() for f in field.split(",") if f.strip()], on_page=True)
    for name in names:
        try:
            progress.report(f"Loading {name}…")
            spec = visitor.spec(name)
            visitor.loading(spec).result()
            chosen[name] = spec
        except ExplorerError as error:
            failures.append({"file": "every file", "tokenizer": name, "reason": str(error)})
    corpora = [file.name for file in uploaded_files.files_in(source) if reader.is_corpus(file)]
    task = Task.READ_DATA_SET if corpora else Task.COUNT
    frame = worker.run(task, uploaded_files.count, source, chosen, reader, syntax)
    frame.attrs["skipped"][:0] = failures
    unasked = [] if field.strip(", ") else sorted(set(corpora) & set(frame["file"]))
    specs = list(chosen.values())
    return replace(_result(corpus, specs, frame, names, reader), by_usual_field=unasked)


def audit(
    visitor: Visitor,
    name: str,
    max_length: int | None = None,
    no_template: bool = False,
    dtype: str | None = None,
) -> FilesResult:
    corpus, spec = visitor.corpora["files"], visitor.spec(name)
    options = Options(max_length, False if no_template else None, dtype=dtype)
    frame = worker.run(Task.READ_DATA_SET, uploaded_files.audit, corpus.path, spec, options)
    return _result(corpus, [spec], frame, [name], Reader(on_page=True))


def document(result: FilesResult, name: str, row: int) -> dict[str, str]:
    """The ids of a document in an audited shard, and a note if there are too many to open."""
    frame, read = result.frame, (result.summary or {})["shards"]
    found = frame[(frame["file"] == name) & (frame["row"] == row)]
    if found.empty:
        raise ExplorerError(f"{name} has no document {row:,} any more. Drop the files again.")
    start, tokens = int(found["start"].iloc[0]), int(found["tokens"].iloc[0])
    dtype = next(shard["dtype"] for shard in read if shard["file"] == name)
    window = name, dtype, start, start + min(tokens, MOST_IDS_OPENED)
    ids = worker.run(Task.READ_DATA_SET, uploaded_files.ids_in, result.corpus.path, *window)
    note = f"These are the first {len(ids):,} of the document's {tokens:,} tokens."
    opened = {"ids": " ".join(map(str, ids)), "model": result.tokenizers[0]}
    return opened | {"note": note if len(ids) < tokens else ""}


def parse_limit(typed: str) -> int | None:
    digits = re.sub(r"[,_\s]", "", typed)
    if digits and not (digits.isdecimal() and len(digits) < 10):
        raise ExplorerError("The limit is not a whole number. Type one such as 2048, or clear it.")
    return int(digits) if digits else None


def _result(
    corpus: Corpus, specs: list[Spec], frame: pd.DataFrame, names: list[str], reader: Reader
) -> FilesResult:
    attrs, frame.attrs = frame.attrs, {}
    editions = [corpus.edition, *map(edition_of, specs)]
    about = attrs["skipped"], attrs.get("summary"), attrs.get("bad_rows", 0)
    return FilesResult(corpus, editions, frame, *about, names, reader)
