"""Searching and summing up a vocabulary."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import regex

from explorer.engines.tokenizer import Tokenizer
from explorer.engines.vocabulary import Entry, Vocabulary
from explorer.errors import ExplorerError, explained
from explorer.tokens import Flags, Kind, readable

PAGE = 100
# The first word of a letter's Unicode name, and what people call that script.
ALPHABETS = (
    "Latin",
    "Cyrillic",
    "Greek",
    "Arabic",
    "Hebrew",
    "Devanagari",
    "Bengali",
    "Tamil",
    "Thai",
    "Hangul",
)
SCRIPTS = {name.upper(): name for name in ALPHABETS} | {
    "CJK": "Han",
    "HIRAGANA": "Kana",
    "KATAKANA": "Kana",
}
OTHER, DIGITS, SYMBOLS, BLANK, BYTES = "Other scripts", "Digits", "Symbols", "Whitespace", "Bytes"
SCRIPT_NAMES = [*dict.fromkeys(SCRIPTS.values()), OTHER, DIGITS, SYMBOLS, BLANK, BYTES]
LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Query:
    needle: str = ""
    by: Literal["text", "pattern", "id"] = "text"
    kind: str | None = None
    script: str | None = None
    shortest: int = 0
    longest: int | None = None
    longest_first: bool = False
    # Keep the tokens that another vocabulary has (`shared`) or lacks.
    other: frozenset[bytes] | None = None
    shared: bool = True
    page: int = 0


class Results(NamedTuple):
    size: int
    matches: int
    page: int
    rows: list[tuple[Entry, str]]
    # Of the matches: how many have each length in bytes, and each script.
    lengths: dict[int, int]
    scripts: dict[str, int]


@cache
def _script_of_letter(letter: str) -> str:
    return SCRIPTS.get(unicodedata.name(letter, "?").split()[0], OTHER)


def _script(text: str, whole: bool) -> str:
    if not whole:
        return BYTES
    if letter := LETTER.search(text):
        return _script_of_letter(letter[0])
    return BLANK if text.isspace() else DIGITS if text.strip().isdigit() else SYMBOLS


class _Table:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.entries = entries = list(vocabulary.entries())
        self.texts = [readable(entry.spelling) for entry in entries]
        whole = [
            len(t.encode()) == len(e.spelling) for t, e in zip(self.texts, entries, strict=True)
        ]
        for at in np.flatnonzero(np.logical_not(whole)).tolist():
            if entries[at].kind == Kind.TEXT:
                entries[at] = entries[at]._replace(kind=Kind.PARTIAL)
        self.ids = np.array([entry.id for entry in entries])
        self.kinds = np.array([entry.kind for entry in entries], object)
        self.lengths = np.array([len(entry.spelling) for entry in entries])
        self.scripts = np.array(list(map(_script, self.texts, whole)), object)

    @cached_property
    def spellings(self) -> frozenset[bytes]:
        return frozenset(entry.spelling for entry in self.entries)

    def matching(self, needle: str, by: str) -> Flags:
        if by == "id":
            found = re.fullmatch(r"\s*(\d{1,12})(?:\s*(?:-|to|\.\.)\s*(\d{1,12}))?\s*", needle)
            if not found:
                raise ExplorerError("That is not an id. Type a number, or a range such as 100-200.")
            return (self.ids >= int(found[1])) & (self.ids <= int(found[2] or found[1]))
        if by == "pattern":
            with explained("That is not a regular expression", "Correct it, or search by text."):
                find = regex.compile(needle).search
            return np.array([find(text) is not None for text in self.texts])
        needle, pairs = needle.lower(), zip(self.texts, self.entries, strict=True)
        return np.array([needle in text.lower() or needle == e.piece.lower() for text, e in pairs])


_tables: WeakKeyDictionary[Vocabulary, _Table] = WeakKeyDictionary()


def _table(tokenizer: Tokenizer) -> _Table:
    vocabulary = tokenizer.vocabulary
    if vocabulary is None:
        raise ExplorerError(
            f"{tokenizer.name} is a class, with no vocabulary to list. Load its files."
        )
    if vocabulary not in _tables:
        _tables[vocabulary] = _Table(vocabulary)
    return _tables[vocabulary]


def spellings(tokenizer: Tokenizer) -> frozenset[bytes]:
    return _table(tokenizer).spellings


def search(tokenizer: Tokenizer, query: Query) -> Results:
    table = _table(tokenizer)
    keep = table.lengths >= query.shortest
    if query.longest:
        keep &= table.lengths <= query.longest
    if query.kind:
        keep &= table.kinds == query.kind
    if query.script:
        keep &= table.scripts == query.script
    if query.needle:
        keep &= table.matching(query.needle, query.by)
    if query.other is not None:
        keep &= np.array([entry.spelling in query.other for entry in table.entries]) == query.shared
    found = np.flatnonzero(keep)
    if query.longest_first:
        found = found[np.argsort(-table.lengths[found], kind="stable")]
    page = max(min(query.page, (len(found) - 1) // PAGE), 0)
    rows = [(table.entries[at], table.scripts[at]) for at in found[page * PAGE :][:PAGE]]
    lengths = dict(sorted(Counter(table.lengths[found].tolist()).items()))
    scripts = dict(Counter(table.scripts[found].tolist()).most_common())
    return Results(len(table.entries), len(found), page, rows, lengths, scripts)
