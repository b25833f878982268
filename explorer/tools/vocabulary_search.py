"""Searches a vocabulary, and counts the matches by length and by script."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import regex
from numpy.typing import NDArray

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import BROKEN, Flags, Ints, Kind, readable
from explorer.engines import byte_alphabet
from explorer.engines.engine import Facts
from explorer.engines.tokenizer import Tokenizer
from explorer.engines.vocabulary import Entry, Vocabulary

PAGE = 100
# The first word of a letter's Unicode name, and what people call that script.
ALPHABETS = "Latin Cyrillic Greek Arabic Hebrew Devanagari Bengali Tamil Thai Hangul"
SCRIPTS = {name.upper(): name for name in ALPHABETS.split()}
SCRIPTS |= {"CJK": "Han", "HIRAGANA": "Kana", "KATAKANA": "Kana"}
OTHER, DIGITS, SYMBOLS, BLANK, BYTES = "Other scripts", "Digits", "Symbols", "Whitespace", "Bytes"
SCRIPT_NAMES = [*dict.fromkeys(SCRIPTS.values()), OTHER, DIGITS, SYMBOLS, BLANK, BYTES]
LETTER = re.compile(r"[^\W\d_]")
# What two vocabularies are compared by: a token's bytes, and how many before it have the same.
# So `A` and `<0x41>` are two tokens, and at most one is shared with a vocabulary that has one `A`.
Key = tuple[bytes, int]
# "text" and "pattern" search what a token means (` the`), and "piece" how it is stored (`Ġthe`).
SearchBy = Literal["text", "pattern", "piece", "id"]


@dataclass(frozen=True)
class Query:
    needle: str = ""
    by: SearchBy = "text"
    kind: str | None = None
    script: str | None = None
    shortest: int = 0
    longest: int | None = None
    longest_first: bool = False
    # Keep the tokens that another vocabulary has (`shared`) or lacks.
    other: frozenset[Key] | None = None
    shared: bool = True
    # Keep only these ids. With `in_that_order`, they are listed as they come here.
    ids: Ints | None = None
    in_that_order: bool = False
    page: int = 0


class Row(NamedTuple):
    entry: Entry
    script: str
    # A text that gives just this token. There is none for `##ing` or half a character.
    text: str | None


class SearchResults(NamedTuple):
    """One page of the tokens that match a query, and the totals of all matches."""

    size: int
    matches: int
    page: int
    rows: list[Row]
    # Of the matches: how many have each length in bytes, and each script.
    lengths: dict[int, int]
    scripts: dict[str, int]

    @property
    def pages(self) -> int:
        return max(-(-self.matches // PAGE), 1)


@cache
def _script_of_letter(letter: str) -> str:
    return SCRIPTS.get(unicodedata.name(letter, "?").split()[0], OTHER)


def _script(text: str) -> str:
    if letter := LETTER.search(text):
        return _script_of_letter(letter[0])
    return BLANK if text.isspace() else DIGITS if text.strip().isdigit() else SYMBOLS


class _Table:
    def __init__(self, vocabulary: Vocabulary, facts: Facts) -> None:
        self._implies_spaces = facts.model in ("WordPiece", "WordLevel")
        self._is_byte_level = facts.bytes_as == "alphabet"
        self._id_of = vocabulary.id_of
        self.entries = entries = list(vocabulary.entries())
        self.ids = np.array([entry.id for entry in entries])
        # Each token's text. Part of a character is U+FFFD, which no letter of a search finds.
        self._meanings = [entry.spelling.decode(errors="replace") for entry in entries]
        self._broken = [
            at
            for at, text in enumerate(self._meanings)
            if BROKEN in text and text.encode() != entries[at].spelling
        ]
        for at in self._broken:
            if entries[at].kind == Kind.TEXT:
                entries[at] = entries[at]._replace(kind=Kind.PARTIAL)

    @cached_property
    def kinds(self) -> NDArray[Any]:
        return np.array([entry.kind for entry in self.entries], object)

    @cached_property
    def lengths(self) -> Ints:
        return np.array([len(entry.spelling) for entry in self.entries])

    @cached_property
    def scripts(self) -> NDArray[Any]:
        scripts = np.array(list(map(_script, self._meanings)), object)
        scripts[self._broken] = BYTES
        return scripts

    @cached_property
    def keys(self) -> list[Key]:
        seen: Counter[bytes] = Counter()
        keys = {}
        for at in np.argsort(self.kinds == Kind.BYTE, kind="stable").tolist():
            _, piece, spelling, kind = self.entries[at]
            # WordPiece's `ing` starts a word, as another's ` ing` does. Its `##ing` is their `ing`.
            if self._implies_spaces and kind == Kind.TEXT and piece.encode() == spelling:
                spelling = b" " + spelling
            keys[at] = (spelling, seen[spelling])
            seen[spelling] += 1
        return [keys[at] for at in range(len(keys))]

    def matching(self, needle: str, by: SearchBy) -> Flags:
        if by == "id":
            found = re.fullmatch(r"\s*(\d{1,12})(?:\s*(?:-|to|\.\.)\s*(\d{1,12}))?\s*", needle)
            if not found:
                raise ExplorerError("That is not an id. Type a number, or a range such as 100-200.")
            return (self.ids >= int(found[1])) & (self.ids <= int(found[2] or found[1]))
        if by == "pattern":
            with explained("That is not a regular expression", "Correct it, or search by text."):
                find = regex.compile(needle).search
            return np.array([bool(find(text)) for text in self._meanings])
        if by == "piece":
            holds = np.array([needle in entry.piece for entry in self.entries])
            if self._is_byte_level:  # A rank file stores no `Ġthe`, but people know it as that.
                spelled = byte_alphabet.spelling(needle)
                holds |= np.array([spelled in entry.spelling for entry in self.entries])
            return holds
        # A search box takes no line break or tab, so their marks stand for them too.
        typed = needle.lower()
        meant = typed.replace("↵", "\n").replace("→", "\t")
        holds = np.array([typed in t or meant in t for t in map(str.lower, self._meanings)])
        # A whole piece is found too, as `##ing` or `Ġthe`. Not `Ã`, which is then half of `é`.
        if not self._is_byte_level:
            holds[self.ids == self._id_of(needle)] = True
        elif needle[1:] and not needle.isascii():
            spelled = byte_alphabet.spelling(needle)
            holds |= np.array([entry.spelling == spelled for entry in self.entries])
        return holds


_tables: WeakKeyDictionary[Vocabulary, _Table] = WeakKeyDictionary()


def _table(tokenizer: Tokenizer) -> _Table:
    vocabulary = tokenizer.required_vocabulary()
    if vocabulary not in _tables:
        _tables[vocabulary] = _Table(vocabulary, tokenizer.facts)
    return _tables[vocabulary]


def keys(tokenizer: Tokenizer) -> frozenset[Key]:
    """A key for each token, by which two vocabularies are compared."""
    return frozenset(_table(tokenizer).keys)


def listing(tokenizer: Tokenizer, text: str | None, pattern: str | None) -> list[dict[str, Any]]:
    """Every token that holds this text and matches this pattern: its id, piece, text and kind."""
    table = _table(tokenizer)
    keep = np.ones(len(table.entries), bool)
    if not isinstance(text, str | None) or not isinstance(pattern, str | None):
        raise ExplorerError("A search or a pattern must be text. Give a str.")
    if text:
        keep &= table.matching(text, "text")
    if pattern:
        keep &= table.matching(pattern, "pattern")
    return [
        {"id": id_, "piece": piece, "text": readable(spelling), "kind": str(kind)}
        for id_, piece, spelling, kind in compress(table.entries, keep.tolist())
    ]


def inexactness(text: str, needle: str) -> tuple[bool, bool]:
    """A sort key that puts `king` first, then ` King` and the like, then `making`."""
    return text != needle, text.strip().lower() != needle.strip().lower()


def _text_of(tokenizer: Tokenizer, entry: Entry) -> str | None:
    spelled = readable(entry.spelling)
    # Some tokenizers put the space there themselves.
    for text in (spelled, spelled.removeprefix(" ")):
        with suppress(ExplorerError):
            if tokenizer.tokenize(text).ids.tolist() == [entry.id]:
                return text
    return None


def search(tokenizer: Tokenizer, query: Query) -> SearchResults:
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
        keep &= np.array([key in query.other for key in table.keys]) == query.shared
    if query.ids is not None:
        keep &= np.isin(table.ids, query.ids)
    found = np.flatnonzero(keep)
    if query.ids is not None and query.in_that_order:
        order = np.argsort(query.ids)
        found = found[np.argsort(order[np.searchsorted(query.ids, table.ids[found], sorter=order)])]
    elif query.longest_first:
        found = found[np.argsort(-table.lengths[found], kind="stable")]
    elif query.needle and query.by == "text":
        texts = {at: readable(table.entries[at].spelling) for at in found.tolist()}
        found = np.array(sorted(texts, key=lambda at: inexactness(texts[at], query.needle)), int)
    page = max(min(query.page, (len(found) - 1) // PAGE), 0)
    rows = [
        Row(table.entries[at], table.scripts[at], _text_of(tokenizer, table.entries[at]))
        for at in found[page * PAGE :][:PAGE]
    ]
    lengths = dict(sorted(Counter(table.lengths[found].tolist()).items()))
    scripts = dict(Counter(table.scripts[found].tolist()).most_common())
    return SearchResults(len(table.entries), len(found), page, rows, lengths, scripts)
