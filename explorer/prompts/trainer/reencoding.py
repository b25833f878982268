"""Finds ids that their own text does not encode to, as " world" cut into " " and "world"."""

import re
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from explorer.core.sequences import first_difference
from explorer.core.tokens import CODE, Kind, Tokenization
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.prompts.as_in_transformers import as_in_transformers
from explorer.prompts.trainer.id_row import laid_out, spelling_of

MOST_WORDS = 300_000
# In tokens.
LONGEST_WORD = 32
# Above the surrogates, which no text may hold, there is room for a million ids.
FIRST_LETTER = 0xE000
FRAGMENTS = (Kind.PARTIAL, Kind.BYTE)


class Reencoded(NamedTuple):
    """Where encoding a row's text again gives different ids."""

    at: int
    # The ids that encoding gives, from that index on.
    expected: list[int]


def difference_of(tokenizer: Tokenizer, tokens: Tokenization) -> Reencoded | None:
    """The first place where encoding the tokens' text gives different ids.

    The file's own library or transformers may have made them, so to agree with one is enough.
    """
    maker = _likely_maker(tokenizer)
    is_known = CODE[Kind.UNKNOWN] not in tokens.kind_codes.tobytes()
    if is_known and tokens.ids.min(initial=0) >= 0 and _new_words_agree(maker[0], tokens):
        return None
    found = _first_difference(tokenizer, tokens)
    if found and (rebuilt := as_in_transformers(tokenizer)) is not tokenizer:
        found = _first_difference(rebuilt, tokens)
        maker[0] = maker[0] if found else rebuilt
    return found


@cached_on_engine
def _likely_maker(tokenizer: Tokenizer) -> list[Tokenizer]:
    """Holds the tokenizer to try first. transformers is loaded only once a row needs it."""
    return [tokenizer]


def _first_difference(tokenizer: Tokenizer, tokens: Tokenization) -> Reencoded | None:
    ids = tokens.ids.tolist()
    # A marker may be written apart from the text around it, and a -100 hides a token.
    breaks = np.flatnonzero(np.isin(tokens.kind_codes, [CODE[Kind.SPECIAL], CODE[Kind.UNKNOWN]]))
    for before, stop in pairwise([-1, *breaks.tolist(), len(ids)]):
        if found := _difference_in_run(tokenizer, ids, before + 1, stop):
            return found
    return None


def _encoded(tokenizer: Tokenizer, ids: list[int]) -> list[int]:
    return tokenizer.encode(tokenizer.decode(ids), "parse")


def _new_words_agree(tokenizer: Tokenizer, tokens: Tokenization) -> bool:
    """Whether a row's text encodes to its ids. Words that earlier rows proved are skipped."""
    known = _known_words(tokenizer)
    if known is None:
        return bool(_encoded(tokenizer, tokens.ids.tolist()) == tokens.ids.tolist())
    # A word starts at a space after a visible character, with plain text on both sides.
    source, joins = np.frombuffer(tokens.source + b"\0", np.uint8), tokens.ends[:-1]
    is_text = tokens.kind_codes == CODE[Kind.TEXT]
    is_start = (source[joins] == 32) & (source[joins - 1] - 33 < 94) & is_text[1:] & is_text[:-1]
    # Each id as one character, and each word after a separator, so that one split finds them all.
    places = np.arange(len(tokens))
    places[1:] += is_start.cumsum()
    letters = np.zeros(len(tokens) + int(is_start.sum()), "<u4")
    letters[places] = tokens.ids + FIRST_LETTER
    first, *words = letters.tobytes().decode("utf-32-le").split("\0")
    new = set(words[:-1]) - known
    kept = "".join([first, *new, *words[-1:]]).encode("utf-32-le")
    rest = (np.frombuffer(kept, "<u4") - FIRST_LETTER).tolist()
    if marks_the_start(tokenizer) or tokenizer.vocabulary is None:
        text = tokenizer.decode(rest)
    else:  # Any text that encodes to them will do, and this is quicker than a decoder.
        spellings = map(tokenizer.vocabulary.spellings.get, rest, repeat(b""))
        text = b"".join(spellings).decode(errors="replace")
    if tokenizer.encode(text, "parse") != rest:
        return False
    if len(known) < MOST_WORDS:
        known.update(word for word in new if len(word) <= LONGEST_WORD)
    return True


@cached_on_engine
def _known_words(tokenizer: Tokenizer) -> set[str] | None:
    """The ids of the words found right so far. None if a token may span two words."""
    if tokenizer.vocabulary is None or tokenizer.vocabulary.size > 1_000_000:
        return None
    spellings = b"\0".join(tokenizer.vocabulary.spellings.values())
    return None if re.search(rb"[!-~] ", spellings) else set()


def _difference_in_run(
    tokenizer: Tokenizer, ids: list[int], start: int, stop: int
) -> Reencoded | None:
    def is_fragment(index: int) -> bool:
        spelling, kind = spelling_of(tokenizer, ids[index])
        return kind in FRAGMENTS or not spelling.strip()

    # Truncation may cut a character or a run of spaces in two, and so may a masked label.
    # A word-start mark alone before a marker decodes to nothing.
    if stop == len(ids) or ids[stop] < 0 or marks_the_start(tokenizer):
        while stop > start and is_fragment(stop - 1):
            stop -= 1
    if start == 0 or ids[start - 1] < 0:
        while start < stop and is_fragment(start):
            start += 1
    run = ids[start:stop]
    again = _encoded(tokenizer, run) if run else []
    at = first_difference(run, again)
    if at is not None and at < 2 and marks_the_start(tokenizer):
        # Inside a text, a run lacks the word-start mark that it gets alone.
        lead = tokenizer.tokenize("a\n").ids.tolist()
        if (
            not tokenizer.decode(lead).endswith("\n")
            or _encoded(tokenizer, lead + run) == lead + run
        ):
            return None
    return None if at is None else Reencoded(start + min(at, len(run) - 1), again[at:])


@cached_on_engine
def marks_the_start(tokenizer: Tokenizer) -> bool:
    """Whether the tokenizer puts a word-start mark before a text, as SentencePiece does."""
    return laid_out(tokenizer, tokenizer.tokenize("a").ids.tolist()).source != b"a"
