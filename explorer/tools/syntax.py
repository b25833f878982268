"""How well tokens fit the syntax of code: its names, strings and other lexemes, by Pygments."""

import codecs
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from pygments import lexers
from pygments.token import Comment, Name, Operator, String

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Flags, Ints, Tokenization

LINE_END = re.compile(r"\r\n?")

INDENTATION = re.compile(rb"^[ \t]+(?=\S)", re.M)
CACHED_BYTES = 4_000_000


class LexemeKind(IntEnum):
    NAME, STRING, COMMENT, OPERATOR, OTHER = range(5)


@dataclass(frozen=True)
class Lexemes:
    """Ordered byte spans, with only whitespace between them: `f(x) # hi` is f ( x ) and # hi."""

    starts: Ints
    ends: Ints
    kinds: Ints


@cache
def lexer_names() -> list[str]:
    """The languages to offer, such as "Python" and "C++"."""
    names = {name for name, _, files, _ in lexers.get_all_lexers(plugins=False) if files}
    return sorted(names - {"Text only"}, key=str.casefold)


def lexer_for(file_name: str) -> str | None:
    """The language of a file with this name, if Pygments knows one."""
    return _lexer_for(PurePath(file_name).name)


@lru_cache(maxsize=4096)
def _lexer_for(name: str) -> str | None:
    for spelling in dict.fromkeys([name, name.lower()]):
        found = lexers.find_lexer_class_for_filename(spelling)
        if found and found.name in lexer_names():
            return str(found.name)
    return None


def lexemes_of(source: bytes, language: str) -> Lexemes:
    """Lexes a text. A lexer can hang on odd input, so a visitor's text needs a worker."""
    lexer = lexers.find_lexer_class(language) if language in lexer_names() else None
    if lexer is None:
        raise ExplorerError(f"There is no lexer named {language[:40]!r}. Choose one from the list.")
    # Lexers expect no BOM, LF line ends and a last newline. `get_tokens` would see to that, but
    # not say where the characters came from.
    text = LINE_END.sub("\n", source.decode().removeprefix("\ufeff")) + "\n"
    with explained(f"The {language} lexer failed on this text", "Choose another language."):
        found = list(_merged(text, lexer().get_tokens_unprocessed(text)))
    starts, ends, kinds = np.array(found, np.int64).reshape(-1, 3).T
    offsets = _byte_offsets(source)
    return Lexemes(offsets[starts], offsets[ends], kinds)


def _merged(
    text: str, parts: Iterable[tuple[int, Any, str]]
) -> Iterator[tuple[int, int, LexemeKind]]:
    """Joins what Pygments splits: a string's quotes and escapes, and the signs of `==`."""
    start = position = 0
    sort = LexemeKind.OTHER
    for _, type_, value in parts:
        # Some lexers misreport their offsets, or leave a character out.
        at = text.find(value, position)
        if not value or at < 0:
            continue
        new = _kind_of(type_)
        joins = new == sort and new not in (LexemeKind.NAME, LexemeKind.OTHER) and at == position
        if not joins:
            yield from _trimmed(text, start, position, sort)
            start, sort = at, new
        position = at + len(value)
    yield from _trimmed(text, start, position, sort)


def _trimmed(
    text: str, start: int, end: int, sort: LexemeKind
) -> Iterator[tuple[int, int, LexemeKind]]:
    value = text[start:end]
    if bare := value.strip():
        start += value.index(bare)
        yield start, start + len(bare), sort


@cache
def _kind_of(type_: Any) -> LexemeKind:
    if type_ in Comment.Preproc or type_ in Comment.PreprocFile or type_ in Operator.Word:
        return LexemeKind.OTHER
    kinds = {
        Name: LexemeKind.NAME,
        String: LexemeKind.STRING,
        Comment: LexemeKind.COMMENT,
        Operator: LexemeKind.OPERATOR,
    }
    return next((sort for kind, sort in kinds.items() if type_ in kind), LexemeKind.OTHER)


def _byte_offsets(source: bytes) -> Ints:
    """Where each character that the lexer saw starts in the source, and then its end."""
    data = np.frombuffer(source, np.uint8)
    starts = data & 0xC0 != 0x80
    starts[1:] &= ~((data[1:] == ord("\n")) & (data[:-1] == ord("\r")))
    if source.startswith(codecs.BOM_UTF8):
        starts[0] = False
    return np.append(np.flatnonzero(starts), len(source))


def sums(lexemes: Lexemes, tokens: Tokenization) -> dict[str, int]:
    """How tokens fit one text's syntax, as counts that can be added up over files."""
    names = lexemes.kinds == LexemeKind.NAME
    first = tokens.ends.searchsorted(lexemes.starts[names], "right")
    last = tokens.starts.searchsorted(lexemes.ends[names], "left")
    kinds, bridging = _kinds(lexemes, tokens), _bridging(lexemes, tokens)
    return {
        "lexed_tokens": len(tokens),
        "identifiers": int(names.sum()),
        # Each identifier counts every token that holds some of it.
        "identifier_tokens": int((last - first).sum()),
        # A token counts for at most one of these four.
        "comment_tokens": int((kinds == LexemeKind.COMMENT).sum()),
        "string_tokens": int((kinds == LexemeKind.STRING).sum()),
        "name_tokens": int((kinds == LexemeKind.NAME).sum()),
        "indentation_tokens": int(((kinds < 0) & _holds_indentation(tokens)).sum()),
        # The places where one lexeme follows another, and those where one token holds some of both.
        "boundaries": len(bridging),
        "boundaries_inside": int((bridging >= 0).sum()),
    }


def sums_of_file(name: str, tokens: Tokenization) -> dict[str, int]:
    """The `sums` of a file's tokens. Empty if Pygments has no lexer for a file of this name."""
    language = lexer_for(name)
    return sums(_lexed(tokens.source, language)[0], tokens) if language else {}


# Lexing is slower than encoding, so the tokenizers that count a file share it.
@cached(LRUCache(CACHED_BYTES, lambda found: found[1]), condition=threading.Condition())
def _lexed(source: bytes, language: str) -> tuple[Lexemes, int]:
    return lexemes_of(source, language), len(source) + 100


def straddling(lexemes: Lexemes, tokens: Tokenization) -> Ints:
    """The indexes of the tokens that hold parts of two lexemes, as `.append` and `):` do."""
    bridging = _bridging(lexemes, tokens)
    return np.unique(bridging[bridging >= 0])


def _bridging(lexemes: Lexemes, tokens: Tokenization) -> Ints:
    """For each lexeme but the first, the token that it shares with the one before it, or -1."""
    if not len(tokens):
        return np.full(len(lexemes.starts[1:]), -1)
    at = tokens.starts.searchsorted(lexemes.ends[:-1], "left") - 1
    return np.where((at >= 0) & (tokens.ends[at] > lexemes.starts[1:]), at, -1)


def _kinds(lexemes: Lexemes, tokens: Tokenization) -> Ints:
    """For each token, the kind of lexeme that has most of its bytes, or -1 if none has any."""
    chosen = (lexemes.kinds == kind for kind in LexemeKind)
    shares = np.array([_bytes_in(lexemes.starts[one], lexemes.ends[one], tokens) for one in chosen])
    return np.where(shares.any(axis=0), shares.argmax(axis=0), -1)


def _holds_indentation(tokens: Tokenization) -> Flags:
    spans = [match.span() for match in INDENTATION.finditer(tokens.source)]
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return _bytes_in(starts, ends, tokens) > 0


def _bytes_in(starts: Ints, ends: Ints, tokens: Tokenization) -> Ints:
    """How many bytes of each token lie in these spans."""
    # Shifted by one, so that `before[n]` leaves out byte n itself.
    steps = np.zeros(len(tokens.source) + 2, np.int8)
    steps[starts + 1] += 1
    steps[ends + 1] -= 1
    before = np.cumsum(np.cumsum(steps, dtype=np.int8), dtype=np.int32)
    counts: Ints = before[tokens.ends] - before[tokens.starts]
    return counts
