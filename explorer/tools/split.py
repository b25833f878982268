"""Splits a text into pieces of at most N tokens, each counted as it encodes on its own.

The text's tokens, a block at a time, suggest where each piece ends. The piece is then encoded,
since a text may cost more or fewer tokens alone than in its context. Room is left for the special
tokens that are added around each piece, such as BERT's [CLS] and [SEP].
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import regex

from explorer.core import align
from explorer.core.errors import ExplorerError, whole_number
from explorer.core.tokens import BROKEN
from explorer.core.wording import plural, quoted
from explorer.engines.tokenizer import Tokenizer

# Characters that are tokenized at once. A library may need 200 bytes of memory for each.
BLOCK = 1_000_000
# Where a piece may end, best first, and the share of its room that may go unused for that.
BREAKS = [
    (regex.compile(r"(?r)\n[ \t]*\r?\n()"), 0.25),
    (regex.compile(r"(?r)\n()"), 0.25),
    (regex.compile(r"(?r)\S()(?=[ \t])"), 0.5),
]
# A character as a reader sees it, such as a letter with its accents, or a flag.
GRAPHEME, LONGEST_GRAPHEME = regex.compile(r"\X"), 32
SURROGATE = re.compile("[\ud800-\udfff]")
WORD_START = re.compile(r"(?<=\n)|(?<=\S)[ \t]")


class Piece(NamedTuple):
    """A part of the text. `tokens` counts no BOS or EOS. `start` and `end` count characters."""

    text: str
    tokens: int
    start: int
    end: int


def pieces(tokenizer: Tokenizer, text: str, max_tokens: int, overlap: int = 0) -> Iterator[Piece]:
    """The pieces in order. Each repeats at most `overlap` tokens of the one before."""
    max_tokens = whole_number("max_tokens", max_tokens)
    overlap = whole_number("overlap", overlap, 0)
    if not isinstance(text, str):
        raise ExplorerError(f"The text is {type(text).__name__}. Give a str.")
    added = _added_around(tokenizer, text[:20])
    room = max_tokens - added
    why = f" {tokenizer.name} adds {plural(added, 'special token')} to each piece." if added else ""
    if room < 1:
        raise ExplorerError(f"A limit of {max_tokens:,} leaves no room for text.{why} Allow more.")
    if overlap >= room:
        raise ExplorerError(f"An overlap of {overlap:,} leaves no room.{why} Give under {room:,}.")
    splitter, start, done = Splitter(tokenizer, text, room), 0, 0
    while done < len(text):
        # The overlap gives way if it leaves no room for anything new.
        piece = splitter.piece(start, done) or splitter.piece(done, done)
        if piece is None:
            raise ExplorerError(
                f"{plural(max_tokens, 'token')} cannot hold {quoted(text[done])}, which "
                f"{tokenizer.name} spells with {splitter.count(done, done + 1)}.{why} Allow more."
            )
        yield piece
        start, done = splitter.overlap_start(piece, overlap) if overlap else piece.end, piece.end


def _added_around(tokenizer: Tokenizer, text: str) -> int:
    """How many special tokens the model's input has besides the text's own."""
    if tokenizer.facts.wrapping is None and tokenizer.facts.stated_wrapping:
        return 0  # It has a BOS or an EOS, but its library adds neither.
    return len(tokenizer.encode(text, bos_eos=True)) - len(tokenizer.encode(text))


class Splitter:
    def __init__(self, tokenizer: Tokenizer, text: str, max_tokens: int) -> None:
        self.tokenizer, self.text, self.max_tokens = tokenizer, text, max_tokens
        # The character in which each token starts, up to the character `self.read`.
        self.starts, self.read = array("q"), 0

    def _read_block(self) -> None:
        block = SURROGATE.sub(BROKEN, self.text[self.read : self.read + BLOCK])
        tokens = self.tokenizer.tokenize(block)
        starts = tokens.starts
        if not block.isascii():
            starts = (np.cumsum(~align.inside_character(tokens.source)) - 1)[starts]
        self.starts.extend((starts + self.read).tolist())
        self.read += len(block)

    def count(self, start: int, end: int) -> int:
        return len(self.tokenizer.encode(self.text[start:end]))

    def piece(self, start: int, done: int) -> Piece | None:
        """The piece from `start` that goes beyond `done`, or None if none fits."""
        while self.read < len(self.text) and (
            len(self.starts) - bisect_right(self.starts, start) <= self.max_tokens
        ):
            self._read_block()
        first = max(min(bisect_left(self.starts, start), bisect_right(self.starts, start) - 1), 0)
        room = self.max_tokens
        while room > 0:
            limit = self.starts[first + room] if first + room < len(self.starts) else len(self.text)
            if limit <= done:
                break
            piece = self._ending_at(start, self._best_end(done, limit))
            if piece.tokens > self.max_tokens:
                room -= piece.tokens - self.max_tokens
            elif piece.end == len(self.text) or 2 * piece.tokens >= self.max_tokens:
                return piece
            else:
                break
        return self._searched(start, done)

    def overlap_start(self, piece: Piece, overlap: int) -> int:
        """Where the next piece starts, at a word if the overlap holds the start of one."""

        def fits(length: int) -> bool:
            return self.count(piece.end - length, piece.end) <= overlap

        start = piece.end - _longest(fits, len(piece.text) - 1, 4 * overlap)
        word = WORD_START.search(self.text, start, piece.end - 1)
        return word.start() if word and fits(piece.end - word.start()) else start

    def _searched(self, start: int, done: int) -> Piece | None:
        """A piece found by encoding alone, where the whole text's tokens were no guide."""

        def fits(length: int) -> bool:
            return self.count(start, done + length) <= self.max_tokens

        limit = done + _longest(fits, len(self.text) - done, 1)
        if limit == done:
            return None
        piece = self._ending_at(start, self._best_end(done, limit))
        return piece if piece.tokens <= self.max_tokens else self._ending_at(start, limit)

    def _ending_at(self, start: int, end: int) -> Piece:
        return Piece(self.text[start:end], self.count(start, end), start, end)

    def _best_end(self, low: int, limit: int) -> int:
        """The end of a paragraph, line, word or character, after `low` and at most at `limit`."""
        if limit == len(self.text):
            return limit
        for pattern, waste in BREAKS:
            floor = limit - int(waste * (limit - low))
            # The search sees one character more, in case that is the space after a word.
            for found in pattern.finditer(self.text, max(floor - 2, low), limit + 1):
                if found.start(1) <= limit:
                    return found.start(1)
        nearby = GRAPHEME.finditer(self.text, max(limit - LONGEST_GRAPHEME, low), limit + 1)
        return max((found.end() for found in nearby if found.end() <= limit), default=limit)


def _longest(fits: Callable[[int], bool], most: int, guess: int) -> int:
    """A length up to `most` that fits while the next does not: by doubling, then bisection."""
    low, high = 0, min(guess, most)
    while low < high and fits(high):
        low, high = high, min(2 * high, most)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
