"""A text's names, strings, comments and other lexemes, as Pygments' lexers find them."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
from pygments import lexers
from pygments.token import Comment, Name, Operator, String

from explorer.core.errors import ExplorerError, explained
from explorer.core.tokens import Ints

LINE_END = re.compile(r"\r\n?")


class LexemeKind(IntEnum):
    NAME = 0
    STRING = 1
    COMMENT = 2
    OPERATOR = 3
    OTHER = 4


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
