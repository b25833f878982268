"""Adds up a file's parts into its rows of the table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.core.tokens import Ints
from explorer.corpus.reader import Part
from explorer.tools.count import summary
from explorer.tools.count.measure import FIGURES, SPENT_ON, Measured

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


@dataclass
class Sums:
    """The running totals of one file under one tokenizer."""

    figures: Ints = field(default_factory=lambda: np.zeros(len(FIGURES), np.int64))
    encoders: set[str] = field(default_factory=set)
    seam: bytes = b""
    exact: bool = True
    failure: str | None = None
    syntax: Sequence[int] | None = None

    def add(self, measured: Measured | str, encoder: str) -> None:
        if isinstance(measured, str):
            self.failure = self.failure or measured
            return
        self.figures[: len(measured.figures)] += measured.figures
        self.encoders.add(encoder)
        self.syntax = measured.syntax
        self.exact &= measured.left_seam == self.seam
        self.seam = measured.right_seam


@dataclass
class Tally:
    name: str
    corpus: bool
    sums: dict[str, Sums]
    size: int = 0
    lines: int = 0
    documents: int = 0
    skipped: bool = False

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
            **dict(zip(summary.SYNTAX_SUMS, sums.syntax or (), strict=False)),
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


def columns(spent: bool, syntax: bool, fast: bool = False) -> list[str]:
    if fast:
        return TOTALS_ONLY
    return [*COLUMNS, *(SPENT_ON if spent else ()), *(summary.SYNTAX_SUMS if syntax else ())]
