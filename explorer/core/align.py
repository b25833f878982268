"""Computes byte spans that tile a text, from its tokens' bytes or a library's offsets."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import numpy as np

from explorer.core.tokens import CODE, NO_OFFSETS, Flags, Ints, Kind, Tokenization

SPACE = ord(" ")
WHITESPACE = np.isin(np.arange(256), list(b" \t\n\r\f\v"))
# How far to look past dropped bytes for the next byte of a token.
REACH = 4096


class Spans:
    """Tokens' offsets, which unpack as `starts, ends`. See `Tokenization` for `bridged`."""

    def __init__(self, starts: Ints, ends: Ints, bridged: Ints = NO_OFFSETS) -> None:
        self.starts, self.ends, self.bridged = starts, ends, bridged

    def __iter__(self) -> Iterator[Ints]:
        return iter((self.starts, self.ends))


def bridging(starts: Ints, ends: Ints, dropped: Ints) -> Spans:
    """Spans, with those of the `dropped` offsets that lie inside one."""
    is_inside = starts.searchsorted(dropped, "right") > ends.searchsorted(dropped, "right")
    return Spans(starts, ends, dropped[is_inside])


def end_to_end(lengths: Ints) -> Spans:
    """The spans of tokens of these lengths, with no gap between them."""
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return Spans(bounds[:-1], bounds[1:])


def over_kept(lengths: Ints, is_kept: Flags) -> Spans:
    """Spans of tokens that spell only those bytes of a text that were kept."""
    kept, (starts, ends) = np.flatnonzero(is_kept), end_to_end(lengths)
    return bridging(kept[starts], kept[ends - 1] + 1, np.flatnonzero(~is_kept))


def by_spelling(source: bytes, spelled: bytes, lengths: Ints, missing: bytes = b"") -> Spans | None:
    """Spans, if the tokens spell the source but for a prefix space or the `missing` bytes."""
    if spelled == source:
        return end_to_end(lengths)
    if len(lengths) and lengths[0] and spelled == b" " + source:
        return end_to_end(np.append(lengths[0] - 1, lengths[1:]))
    if missing and lengths.all() and spelled == source.translate(None, missing):
        return over_kept(lengths, ~np.isin(np.frombuffer(source, np.uint8), list(missing)))
    return None


def is_rewritten(source: bytes, spelled: bytes) -> bool:
    """Whether the tokens spell another text. Spaces that were added or lost do not count."""
    return spelled != source and spelled.replace(b" ", b"") != source.replace(b" ", b"")


def as_columns(offsets: Sequence[tuple[int, int]]) -> Spans:
    flat = np.fromiter(chain.from_iterable(offsets), np.int64, 2 * len(offsets))
    return Spans(flat[0::2], flat[1::2])


def in_bytes(source: bytes, characters: Spans) -> Spans:
    """Spans that count characters, as spans that count the bytes of UTF-8."""
    if source.isascii():
        return characters
    offsets = np.append(np.flatnonzero(~inside_character(source)[:-1]), len(source))
    return Spans(*(offsets.take(column, mode="clip") for column in characters))


def inside_character(source: bytes) -> Flags:
    """For each offset, the end included: whether it falls inside a character."""
    return np.frombuffer(source + b"\0", np.int8) < -64


def tokenization(
    source: bytes,
    ids: Ints,
    spans: Spans,
    codes: Ints,
    piece_of: Callable[[int], str],
    rewritten: bool = False,
) -> Tokenization:
    """The tokens with these ids, spans and kinds. TEXT becomes PARTIAL if it cuts a character."""
    if not source.isascii():
        inside = inside_character(source)
        broken = inside.take(spans.starts) | inside.take(spans.ends)
        codes[broken & (codes == CODE[Kind.TEXT])] = CODE[Kind.PARTIAL]
    return Tokenization(
        source, ids, spans.starts, spans.ends, codes, piece_of, rewritten, bridged=spans.bridged
    )


def by_offsets(source: bytes, hints: Spans, spellings: Sequence[bytes], heads: Ints) -> Spans:
    """Spans from a library's offsets, for text that a normalizer changed.

    Offsets overlap, come out of order and take in whitespace that no token spells, so they are
    only hints. `heads` holds each token's first two bytes as one number.
    """
    data = np.frombuffer(source + b"\0", np.uint8)
    ends = np.maximum.accumulate(hints.ends.clip(0, len(source)))
    starts = np.minimum(hints.starts, ends)
    first, second = heads >> 8, heads & 0xFF
    marked = (first == SPACE) & ~WHITESPACE[second]

    # A lone word-start marker borrows the next token's first character.
    is_marker = marked & (second == 0)
    lone = is_marker & np.append(ends[:-1] > starts[1:], False)
    ends[lone] = starts[lone]
    # Whitespace in front of a token is not part of it, until its marker claims a space below.
    loose = np.flatnonzero(WHITESPACE[data[starts]] & (marked | ~WHITESPACE[first]))
    visible = np.flatnonzero(~WHITESPACE[data])
    starts[loose] = np.minimum(visible[np.searchsorted(visible, starts[loose])], ends[loose])

    shared = np.flatnonzero((ends[:-1] > starts[1:]) | (starts[:-1] == ends[:-1]) & ~is_marker[:-1])
    for index in np.union1d(shared, shared + 1).tolist():
        start = max(starts[index], ends[index - 1] if index else 0)
        end = _end_of(spellings[index], source, int(start))
        starts[index], ends[index] = start, max(start, ends[index]) if end is None else end

    ends = np.maximum.accumulate(ends)
    before = np.append(0, ends)[:-1]
    starts = np.maximum(starts, before)
    starts -= (first == SPACE) & (starts > before) & (data[starts - 1] == SPACE) & marked
    return Spans(starts, ends)


def by_search(
    source: bytes, hints: Spans, spellings: Sequence[bytes], missing: bytes, prefix: bytes = b" "
) -> Spans:
    """Spans for a tokenizer that drops what it cannot spell, which shifts its later offsets.

    `prefix` is what it may put before a word, and so what a token may spell but not cover.
    """
    spans, bridged, position = [], list[int](), 0
    for spelling, hint, hint_end in zip(spellings, *(h.tolist() for h in hints), strict=True):
        start = max(position, hint)
        if hint > position and spelling[:1] == b" " and source[hint - 1] == SPACE:
            start -= 1
        while start < len(source) and source[start] in missing:
            start += 1
        end = _end_of(spelling, source, start, prefix)
        if end is not None:
            position = end
        elif found := _scattered(spelling, source, start, prefix, by_bytes=bool(missing)):
            start, end = found[0], (position := found[-1] + 1)
            bridged += sorted(set(range(start, end)).difference(found))
        else:
            position = end = max(start, hint_end)
        spans.append((start, end))
    starts, ends = as_columns(spans)
    return Spans(starts, ends, np.array(bridged, np.int64))


def by_search_alone(source: bytes, spellings: Sequence[bytes]) -> Spans:
    """Spans for a library that gives no offsets, found by searching for each token's bytes."""
    return by_search(source, end_to_end(np.zeros(len(spellings), np.int64)), spellings, b"")


def _end_of(spelling: bytes, source: bytes, start: int, prefix: bytes = b" ") -> int | None:
    for candidate in (spelling, spelling.removeprefix(prefix)):
        if spelling and source.startswith(candidate, start):
            return start + len(candidate)
    return None


def _scattered(
    spelling: bytes, source: bytes, start: int, prefix: bytes, by_bytes: bool
) -> list[int]:
    """Where a token's bytes or characters come next, with dropped ones between them."""
    bare, position = spelling.removeprefix(prefix), start
    found: list[int] = []
    codec = "latin-1" if by_bytes else "utf-8"
    for character in bare.decode(codec, "surrogateescape"):
        unit = character.encode(codec, "surrogateescape")
        if (at := source.find(unit, position, position + REACH)) < 0:
            return []
        found += range(at, position := at + len(unit))
    # A leading space may be the text's own after all.
    space = source.rfind(b" ", start, found[0]) if found and bare != spelling else -1
    return found if space < 0 else [space, *found]
