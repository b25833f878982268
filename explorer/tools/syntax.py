"""How well tokens fit the syntax of the code that they spell."""

import re
from typing import NamedTuple

import numpy as np

from explorer.core.tokens import Flags, Ints, Tokenization
from explorer.tools.lexemes import LexemeKind, Lexemes

INDENTATION = re.compile(rb"^[ \t]+(?=\S)", re.M)


class SyntaxSums(NamedTuple):
    """How tokens fit one text's syntax, as counts that can be added up over files."""

    lexed_tokens: int
    identifiers: int
    # Each identifier counts every token that holds some of it.
    identifier_tokens: int
    # A token counts for at most one of these four.
    comment_tokens: int
    string_tokens: int
    name_tokens: int
    indentation_tokens: int
    # The places where one lexeme follows another, and those where one token holds some of both.
    boundaries: int
    boundaries_inside: int


def sums(lexemes: Lexemes, tokens: Tokenization) -> SyntaxSums:
    names = lexemes.kinds == LexemeKind.NAME
    first = tokens.ends.searchsorted(lexemes.starts[names], "right")
    last = tokens.starts.searchsorted(lexemes.ends[names], "left")
    kinds, bridging = _kinds(lexemes, tokens), _bridging(lexemes, tokens)
    return SyntaxSums(
        lexed_tokens=len(tokens),
        identifiers=int(names.sum()),
        identifier_tokens=int((last - first).sum()),
        comment_tokens=int((kinds == LexemeKind.COMMENT).sum()),
        string_tokens=int((kinds == LexemeKind.STRING).sum()),
        name_tokens=int((kinds == LexemeKind.NAME).sum()),
        indentation_tokens=int(((kinds < 0) & _holds_indentation(tokens)).sum()),
        boundaries=len(bridging),
        boundaries_inside=int((bridging >= 0).sum()),
    )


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
    shares = np.array(
        [
            _bytes_in(lexemes.starts[lexemes.kinds == s], lexemes.ends[lexemes.kinds == s], tokens)
            for s in LexemeKind
        ]
    )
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
