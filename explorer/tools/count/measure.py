"""Counts the tokens of one text, or of one part of a huge text, by kind and by content."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from explorer.core.errors import ExplorerError, ServerUnavailable
from explorer.core.tokens import CODE, KINDS, Ints, Kind
from explorer.corpus.reader import Part
from explorer.engines.tokenizer import Tokenizer
from explorer.engines.vocabulary import Vocabulary
from explorer.runtime import progress

SPENT_ON = (
    *("indentation", "spacing", "names", "numbers", "punctuation"),
    *("non_ascii", "control", "encoded_data"),
)
FIGURES = ("tokens", "whitespace", "dropped_bytes", "lossy", *map(str, KINDS), *SPENT_ON)
# Two parts must agree on the tokens this near to the cut between them, in bytes.
SEAM = 512
# Up to this many characters are measured sooner than a table of the vocabulary is built.
SMALL_BATCH = 200_000
TEXT_CODE = bytes([CODE[Kind.TEXT]])
BLANK_CODE = len(KINDS)

# A byte's class is a bit. A token is filed under the highest bit among its bytes.
BLANK, INDENT, MARK, DIGIT, LETTER, NON_ASCII, DATA = (1 << bit for bit in range(7))
BYTE_CLASSES = bytes(
    NON_ASCII if byte > 127
    else LETTER if chr(byte).isalpha() or chr(byte) == "_"
    else DIGIT if chr(byte).isdigit()
    else BLANK if chr(byte) in " \t\n\r\f\v"
    else MARK
    for byte in range(256)
)  # fmt: skip
BY_HIGHEST_BIT = (
    *("control", "spacing", "indentation", "punctuation"),
    *("numbers", "names", "non_ascii", "encoded_data"),
)
CATEGORY = np.array([SPENT_ON.index(BY_HIGHEST_BIT[bits.bit_length()]) for bits in range(128)])
# Base64 or hex is a long run in which a letter often follows a digit, unlike a name or a path.
LONG_RUN = re.compile(rb"(?<![\w+/-])[\w+/-]{40,}=*")
LIKE_DATA = re.compile(rb"(?>.*?\d[A-Za-z]){4}")


class Measured(NamedTuple):
    """The `FIGURES` of one part, or the first of them, and the library that encoded it."""

    figures: Sequence[int]
    encoder: str
    # The tokens around the cut at each end, if there is one.
    left_seam: bytes = b""
    right_seam: bytes = b""
    syntax: Mapping[str, int] = {}


def measure_all(tokenizer: Tokenizer, parts: Sequence[Part], spent: bool) -> list[Measured | str]:
    """Measures each part. For a part that the tokenizer fails on, the result is the reason."""
    results: list[Measured | str] = []
    by_id = sum(len(part.text) for part in parts) > SMALL_BATCH and not spent
    for part in parts:
        progress.checkpoint()
        try:
            quick = _from_ids(tokenizer, part) if by_id else None
            results.append(quick or _measure(tokenizer, part, spent, by_id))
        except ServerUnavailable:
            raise
        except ExplorerError as error:
            results.append(str(error))
    return results


def _from_ids(tokenizer: Tokenizer, part: Part) -> Measured | None:
    """A whole text's figures with no spans computed. None if its ids alone cannot give them."""
    if part.before or part.after or part.lexed_as or not tokenizer.facts.is_verbatim:
        return None
    if (vocabulary := tokenizer.required_vocabulary()).shadowed:
        return None
    ids = tokenizer.ids_of([part.text])[0]
    if vocabulary.lengths.take(ids).sum() != len(part.own()):  # The split pattern skips some text.
        return None
    codes = _codes_by_id(vocabulary).take(ids).tobytes().translate(None, TEXT_CODE)
    *kinds, whitespace = map(codes.count, range(BLANK_CODE + 1))
    kinds[CODE[Kind.TEXT]] = len(ids) - sum(kinds)
    return Measured([len(ids), whitespace, 0, False, *kinds], tokenizer.facts.library)


def _measure(tokenizer: Tokenizer, part: Part, spent: bool, by_id: bool) -> Measured:
    if tokenizer.facts.restarts_every and (part.before or part.after):
        part = Part(part.own().decode())
    result = tokenizer.tokenize(part.text)
    source, end = result.source, len(result.source) - part.after
    own = slice(
        result.starts.searchsorted(part.before) if part.before else None,
        result.starts.searchsorted(end) if part.after else None,
    )
    starts, ends, codes = result.starts[own], result.ends[own], result.kind_codes[own]
    dropped = result.dropped_bytes
    if dropped and (part.before or part.after):
        lows, highs = (edge.clip(part.before, end) for edge in result.dropped_spans())
        dropped = int((highs - lows).sum())
    # Nearly all are text, and to drop those first is much quicker than to count each kind.
    unusual = codes.astype(np.uint8, copy=False).tobytes().translate(None, TEXT_CODE)
    kinds = list(map(unusual.count, range(len(KINDS))))
    kinds[CODE[Kind.TEXT]] = len(codes) - len(unusual)
    lossy = bool(result.rewritten or dropped or kinds[CODE[Kind.UNKNOWN]])

    categories = [0] * len(SPENT_ON)
    if by_id and not lossy and tokenizer.facts.bytes_as and tokenizer.vocabulary:
        # These tokens spell the text that they cover, and an id is quicker to look at than bytes.
        is_blank = _codes_by_id(tokenizer.vocabulary).take(result.ids[own]) == BLANK_CODE
        blank = is_blank & (starts < ends)
    else:
        gaps = bool(result.dropped_bytes) or part.after > 0
        classes = _token_classes(source, starts, ends, gaps, spent)
        classes[codes == CODE[Kind.SPECIAL]] = 0
        blank = classes | INDENT == BLANK | INDENT
        if spent:
            categories = np.bincount(CATEGORY[classes], minlength=len(SPENT_ON)).tolist()
    whitespace = int(np.count_nonzero(blank))

    def seam(at: int) -> bytes:
        near = slice(*result.starts.searchsorted([at - SEAM, at + SEAM]))
        # An engine that is not local could differ from the whole even where two parts agree.
        unsure = b"" if tokenizer.facts.local else b"%d" % (at == end)
        return result.ids[near].tobytes() + (result.starts[near] - at).tobytes() + unsure

    figures = [len(starts), whitespace, dropped, lossy, *kinds, *categories]
    left, right = seam(part.before) if part.before else b"", seam(end) if part.after else b""
    measured = Measured(figures, tokenizer.facts.library, left, right)
    if part.lexed_as and not (part.before or part.after):
        from explorer.tools.syntax import sums_of_file  # Plain counting does not load Pygments.

        return measured._replace(syntax=sums_of_file(part.lexed_as, result))
    return measured


@cached(WeakKeyDictionary(), key=lambda vocabulary: vocabulary)
def _codes_by_id(vocabulary: Vocabulary) -> Ints:
    """Each token's kind as it stands alone, or BLANK_CODE for whitespace."""
    codes = vocabulary.kind_codes.copy()
    for id_, spelling in vocabulary.spellings.items():
        if spelling.isspace() and vocabulary.kinds.get(id_) != Kind.SPECIAL:
            codes[id_] = BLANK_CODE
        elif not spelling.isascii() and spelling.decode(errors="ignore").encode() != spelling:
            codes[id_] = CODE[Kind.PARTIAL]
    return codes


def _token_classes(source: bytes, starts: Ints, ends: Ints, gaps: bool, spent: bool) -> Ints:
    classes = np.frombuffer(source.translate(BYTE_CLASSES) + b"\0", np.uint8)
    if spent:
        data = np.frombuffer(b"\n" + source + b"\0", np.uint8)
        blank = (data == ord(" ")) | (data == ord("\t"))
        last_other = np.maximum.accumulate(np.where(blank, 0, np.arange(len(data), dtype=np.int32)))
        classes = classes | (blank & (data[last_other] == ord("\n")))[1:] * np.uint8(INDENT)
        for run in LONG_RUN.finditer(source):
            if LIKE_DATA.match(run[0]):
                classes[slice(*run.span())] = DATA
    if gaps:
        found: Ints = np.bitwise_or.reduceat(classes, np.column_stack([starts, ends]).ravel())[::2]
    else:
        found = np.bitwise_or.reduceat(classes, starts)
    found[starts == ends] = 0
    return found
