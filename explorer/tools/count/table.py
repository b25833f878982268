"""Counts files in batches, with each tokenizer, and adds their parts up into a table."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Ints
from explorer.corpus.files import File
from explorer.corpus.reader import Part, Reader
from explorer.corpus.rows import NoText, Skipped, Unreadable
from explorer.runtime import progress
from explorer.tools.count import summary
from explorer.tools.count.measure import FIGURES, SPENT_ON, Measured
from explorer.tools.parallel import Cores, Position

BATCH_CHARACTERS = 256 * 1024
BATCH_PARTS = 1000
MOST_BAD_ROWS = 100
LANGUAGES = {
    suffix: language
    for language, suffixes in {
        "Python": "py pyi pyx",
        "JavaScript": "js mjs cjs jsx",
        "TypeScript": "ts tsx",
        "Java": "java",
        "Kotlin": "kt kts",
        "Scala": "scala",
        "C": "c h",
        "C++": "cpp cc cxx hpp hh cu",
        "C#": "cs",
        "Go": "go",
        "Rust": "rs",
        "Swift": "swift",
        "Ruby": "rb",
        "PHP": "php",
        "R": "r",
        "Julia": "jl",
        "Lua": "lua",
        "Haskell": "hs",
        "SQL": "sql",
        "Shell": "sh bash zsh",
        "HTML": "html htm",
        "CSS": "css scss",
        "XML": "xml svg",
        "JSON": "json jsonl ipynb",
        "YAML": "yaml yml",
        "TOML": "toml",
        "CSV": "csv tsv",
        "Markdown": "md",
        "Text": "txt rst tex",
    }.items()
    for suffix in suffixes.split()
}
COLUMNS = [
    *("file", "tokenizer", "tokens", "bytes", "language", "lines", "documents"),
    *("bytes_per_token", "tokens_per_line", "whitespace_share", "whitespace"),
    *("special", "added", "byte", "partial", "unknown"),
    *("dropped_bytes", "lossy", "exact", "encoder"),
]
TOTALS_ONLY = [*COLUMNS[:9], "exact", "encoder"]
TEXTS = ("file", "tokenizer", "language", "encoder")
# Measures a batch with one tokenizer. It must pickle, to run on a cluster.
Measure = Callable[[Sequence[Part]], list[Measured | str]]


@dataclass
class Sums:
    """The running totals of one file under one tokenizer."""

    figures: Ints = field(default_factory=lambda: np.zeros(len(FIGURES), np.int64))
    encoders: set[str] = field(default_factory=set)
    seam: bytes = b""
    exact: bool = True
    failure: str | None = None
    syntax: Mapping[str, int] = field(default_factory=dict)

    def add(self, measured: Measured | str) -> None:
        if isinstance(measured, str):
            self.failure = self.failure or measured
            return
        self.figures[: len(measured.figures)] += measured.figures
        self.encoders.add(measured.encoder)
        self.syntax = measured.syntax
        self.exact &= measured.left_seam == self.seam
        self.seam = measured.right_seam


@dataclass
class Tally:
    """The running totals of one file: its own, and its `sums` under each tokenizer."""

    name: str
    corpus: bool
    sums: dict[str, Sums] = field(default_factory=lambda: defaultdict(Sums))
    size: int = 0
    lines: int = 0
    documents: int = 0

    def add(self, part: Part) -> None:
        own = part.own()
        self.size += len(own)
        self.lines += own.count(b"\n")
        if not part.after:
            self.documents += 1
            self.lines += bool(own) and not own.endswith(b"\n")

    def row(self, tokenizer: str) -> dict[str, Any]:
        sums = self.sums[tokenizer]
        _, dot, suffix = self.name.lower().rpartition(".")
        language = LANGUAGES.get(suffix, "Other") if dot else "Other"
        figures = dict(zip(FIGURES, sums.figures.tolist(), strict=True))
        return {
            **figures,
            **sums.syntax,
            "file": self.name,
            "tokenizer": tokenizer,
            "language": "Corpus" if self.corpus else language,
            "bytes": self.size,
            "lines": self.lines,
            "documents": self.documents,
            "lossy": bool(figures["lossy"]),
            "exact": sums.exact,
            "encoder": "+".join(sorted(sums.encoders)),
        }


def columns(spent: bool, syntax: bool) -> list[str]:
    return [*COLUMNS, *(SPENT_ON if spent else ()), *(summary.SYNTAX_SUMS if syntax else ())]


def count_files(
    files: Sequence[File],
    measures: Mapping[str, Measure],
    reader: Reader,
    cores: Cores,
    columns: list[str],
) -> summary.Counts:
    syntax = summary.SYNTAX_SUMS[0] in columns
    position, skipped = Position(files), Skipped(MOST_BAD_ROWS)
    read_whole: list[Tally] = []
    # For each tokenizer whose worker hung or crashed, why. Every batch would take as long.
    broken: dict[str, str] = {}

    def parts() -> Iterator[tuple[Tally, Part]]:
        for file in position:
            progress.checkpoint()
            tally = Tally(file.name, reader.is_corpus(file))
            try:
                for part in reader.parts(file, partial(skipped.row, file.name)):
                    tally.add(part)
                    lexed = syntax and not tally.corpus
                    yield tally, part._replace(lexed_as=file.name) if lexed else part
            except Unreadable as reason:
                skipped.file(file.name, reason)
                continue
            if tally.documents:
                read_whole.append(tally)
            elif first := skipped.first_bad_row(file.name):
                skipped.file(file.name, Unreadable(f"no row could be read; {first}"))
            else:
                skipped.file(file.name, NoText("it holds no record"))

    def tasks() -> Iterator[tuple[tuple[str, list[Tally], str, float], Callable[[], Any]]]:
        for tallies, batch in _batches(parts()):
            status = f"Counting: {position.files_begun:,} of {len(files):,} files"
            for name, measure in measures.items():
                failed = ([broken[name]] * len(batch)).copy if name in broken else None
                yield (name, tallies, status, position.share), failed or partial(measure, batch)

    progress.report("Counting…", 0)
    for (name, tallies, status, share), future in cores.in_order(tasks()):
        progress.report(status, share)
        try:
            results = future.result()
        except ExplorerError as error:
            broken[name] = str(error)
            results = [str(error)] * len(tallies)
        for tally, measured in zip(tallies, results, strict=True):
            tally.sums[name].add(measured)
    return _counts(read_whole, skipped, columns)


def _batches(parts: Iterator[tuple[Tally, Part]]) -> Iterator[tuple[list[Tally], list[Part]]]:
    tallies, batch, size = [], [], 0
    for tally, part in parts:
        tallies.append(tally)
        batch.append(part)
        size += len(part.text)
        if size >= BATCH_CHARACTERS or len(batch) >= BATCH_PARTS:
            yield tallies, batch
            tallies, batch, size = [], [], 0
    if batch:
        yield tallies, batch


def _counts(tallies: list[Tally], skipped: Skipped, columns: list[str]) -> summary.Counts:
    rows, entries, uncounted = [], skipped.entries(), skipped.files_with_text()
    for tally in tallies:
        for name, sums in tally.sums.items():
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
    return summary.Counts(summary.with_ratios(table), notes, sorted(uncounted))
