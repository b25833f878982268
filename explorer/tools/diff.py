"""Where tokenizers cut one text differently, and where and why two texts' ids diverge."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import regex

from explorer.core.sequences import first_difference
from explorer.core.tokens import (
    KINDS,
    Flags,
    Ints,
    Kind,
    Tokenization,
    character_start,
    readable,
    text_at,
)
from explorer.core.wording import INVISIBLE, character_name, plural, quoted, with_dots
from explorer.drawing import markup

SIDES = ("the first text", "the second text")
# How many bytes on each side of the first difference are looked at.
WINDOW = 400
# How many tokens on each side of it are shown.
CONTEXT = 5
CLUSTER = regex.compile(r"\X")
LINE_END = regex.compile(r"\r\n|\r|\n")
LINE_END_NAMES = {"\r\n": "CRLF", "\r": "CR", "\n": "LF"}
TRAILING_BLANKS = regex.compile(r"[ \t]+(?=[\r\n]|\Z)")
BLANK_NAMES = {" ": "space", "\t": "tab"}


@dataclass(frozen=True)
class Region:
    """Bytes `start` to `end`, which two tokenizers cut differently: into `a` and into `b`."""

    start: int
    end: int
    a: list[str]
    b: list[str]


class CutDifferences:
    """The regions in which any number of tokenizations of one text have different cuts."""

    def __init__(self, results: Sequence[Tokenization]) -> None:
        self._size = size = len(results[0].source)
        votes = np.zeros(size + 1, np.uint8)
        for result in results:
            cuts = np.zeros(size + 1, bool)
            cuts[result.starts] = cuts[result.ends] = cuts[0] = cuts[size] = True
            votes += cuts
        every_cut = np.flatnonzero(votes)
        shared = np.flatnonzero(votes[every_cut] == len(results))
        differs = np.diff(shared) > 1
        self.starts: Ints = every_cut[shared[:-1][differs]]
        self.ends: Ints = every_cut[shared[1:][differs]]
        inner = len(every_cut) - 2
        # Of the places inside the text where any of them cuts, the share where all do.
        self.agreement = (len(shared) - 2) / inner if inner > 0 else 1.0

    @cached_property
    def alike(self) -> Flags:
        """For each byte, whether it is outside every region that differs."""
        steps = np.zeros(self._size + 1, np.int8)
        steps[self.starts] += 1
        steps[self.ends] -= 1
        alike: Flags = np.cumsum(steps, dtype=np.int8) == 0
        return alike


def regions(a: Tokenization, b: Tokenization) -> list[Region]:
    comparison = CutDifferences([a, b])

    def texts(result: Tokenization) -> list[list[str]]:
        every = [readable(result.source[start:end]) for start, end in result.spans()]
        lows, highs = (result.starts.searchsorted(x) for x in (comparison.starts, comparison.ends))
        return [list(filter(None, every[low:high])) for low, high in zip(lows, highs, strict=True)]

    starts, ends = comparison.starts.tolist(), comparison.ends.tolist()
    return list(map(Region, starts, ends, texts(a), texts(b)))


class Regions(list[Region]):
    """The regions in which two named tokenizations differ. A notebook draws them."""

    def __init__(self, results: Mapping[str, Tokenization]) -> None:
        super().__init__(regions(*results.values()))
        self._results = results

    def _repr_html_(self) -> str:
        from explorer.drawing.view import View

        alike = CutDifferences(list(self._results.values())).alike
        note = f"The cuts differ in {plural(len(self), 'place')}."
        return View(self._results, [note], alike=alike)._repr_html_()


def renumbered(a: Tokenization, b: Tokenization) -> tuple[Ints, Ints]:
    """The indexes in `a` and in `b` of tokens that cover the same bytes under different ids."""

    def places(result: Tokenization) -> Ints:
        return (result.starts.astype(np.int64) << 32) + result.ends

    _, in_a, in_b = np.intersect1d(places(a), places(b), return_indices=True)
    differs = a.ids[in_a] != b.ids[in_b]
    return in_a[differs], in_b[differs]


@dataclass(frozen=True)
class FirstToken:
    """One text's first token that the other lacks. `id` is None if its tokens have ended."""

    id: int | None
    piece: str
    start: int
    end: int
    line: int


@dataclass(frozen=True)
class Divergence:
    """Where two texts' ids diverge: after a common prefix of `shared` ids come `a` and `b`."""

    shared: int
    # Both are None if the ids are the same throughout.
    a: FirstToken | None
    b: FirstToken | None
    # A sentence, or "" if the texts plainly differ there, or not at all.
    cause: str
    # For each text, a few of the last shared tokens, and a few of those after them.
    around: Sequence[tuple[list[str], list[str]]] = field(default=(), repr=False, compare=False)

    @property
    def summary(self) -> str:
        if self.a is None or self.b is None:
            return f"Both give the same {plural(self.shared, 'token')}."
        return with_dots(
            f"Shared prefix: {plural(self.shared, 'token')}. "
            f"Then {SIDES[0]} {_has(self.a)}, and the second {_has(self.b)}."
        )

    def _repr_html_(self) -> str:
        rows = [
            (side, markup.pieces(shared, markup.GREY), markup.pieces(own))
            for side, (shared, own) in zip(SIDES, self.around, strict=False)
        ]
        heads = [("", "shared", "then")] if rows else []
        return markup.report(f"{self.summary} {self.cause}", heads + rows)


def find_divergence(a: Tokenization, b: Tokenization) -> Divergence:
    shared = first_difference(a.ids, b.ids)
    if shared is None:
        cause = ""
        if a.source != b.source:
            cause = f"The texts differ, but the ids do not. {_hidden_cause(a.source, b.source)}"
        return Divergence(len(a), None, None, cause.strip())
    places = _first_token(a, shared), _first_token(b, shared)
    return Divergence(shared, *places, _cause(a, b, shared), [_around(t, shared) for t in (a, b)])


def _around(tokens: Tokenization, shared: int) -> tuple[list[str], list[str]]:
    before, after = range(len(tokens))[:shared][-CONTEXT:], range(len(tokens))[shared:][:CONTEXT]
    return [text_at(tokens, at) for at in before], [text_at(tokens, at) for at in after]


def _has(place: FirstToken) -> str:
    if place.id is None:
        return "ends"
    return f"has {quoted(place.piece)} (id {place.id}, line {place.line:,})"


def _first_token(tokens: Tokenization, index: int) -> FirstToken:
    if index == len(tokens):
        end = len(tokens.source)
        return FirstToken(None, "", end, end, tokens.source.count(b"\n") + 1)
    id_, start, end = int(tokens.ids[index]), int(tokens.starts[index]), int(tokens.ends[index])
    line = tokens.source.count(b"\n", 0, start) + 1
    return FirstToken(id_, text_at(tokens, index), start, end, line)


def _cause(a: Tokenization, b: Tokenization, shared: int) -> str:
    sides = list(zip(SIDES, (a, b), strict=True))
    special = [
        (name, tokens.piece_of(int(tokens.ids[shared])))
        for name, tokens in sides
        if shared < len(tokens) and KINDS[tokens.kind_codes[shared]] == Kind.SPECIAL
    ]
    # The texts' own difference explains nothing unless it is near: a longer token needs context.
    rests = [t.source[int(t.ends[shared - 1]) if shared else 0 :] for t in (a, b)]
    first, second = (rest[: _lookahead(t, shared)] for rest, t in zip(rests, (a, b), strict=True))
    same_text = rests[0].startswith(second) and rests[1].startswith(first)
    if not same_text and (cause := _hidden_cause(rests[0], rests[1], at_start=shared == 0)):
        return cause
    if len(special) == 1:
        name, piece = special[0]
        return f"Only {name} has the special token {piece} there."
    if rests[0] == rests[1] or same_text:
        return "The characters there are the same, but they are encoded as other tokens."
    for name, short, long in zip(SIDES, rests, reversed(rests), strict=True):
        if short and long.startswith(short):
            return f"The end of {name} falls inside a token of the other, so it is cut differently."
    return ""


def _lookahead(tokens: Tokenization, shared: int) -> int:
    """The number of bytes in the next few tokens."""
    ends = tokens.ends[shared : shared + 8]
    return int(ends[-1] - tokens.starts[shared]) if len(ends) else 0


def _hidden_cause(a: bytes, b: bytes, at_start: bool = True) -> str:
    """A sentence on an invisible difference where two texts first differ, or else ""."""
    at = first_difference(a, b)
    if at is None:
        return ""
    at = min(character_start(a, at), character_start(b, at))
    before = readable(a[character_start(a, at - WINDOW) : at])
    one, two = (readable(x[at : character_start(x, at + WINDOW)]) for x in (a, b))
    if cause := _line_ends(one, two) or _unicode_form(before, one, two):
        return cause
    for check in (_invisible, _blanks):
        for name, own, other in ((SIDES[0], one, two), (SIDES[1], two, one)):
            if thing := check(before, own, other):
                where = "starts with" if at_start and not before else "has"
                return f"{name.capitalize()} {where} {thing}."
    return _lookalike(one[:1], two[:1])


def _line_ends(one: str, two: str) -> str:
    first, second = LINE_END.match(one), LINE_END.match(two)
    if first and second:
        names = LINE_END_NAMES[first[0]], LINE_END_NAMES[second[0]]
        return f"The line ends differ: {names[0]} in {SIDES[0]}, {names[1]} in the second."
    return ""


def _unicode_form(before: str, one: str, two: str) -> str:
    # A combining mark belongs to the letter before it, which both texts share.
    for shared in ("", before[-1:]):
        first, second = ((CLUSTER.findall(shared + rest) or [""])[0] for rest in (one, two))
        composed = unicodedata.normalize("NFC", first)
        if first != second and composed == unicodedata.normalize("NFC", second):
            return (
                f"The Unicode forms differ: {quoted(composed)} is {_form(first)} in {SIDES[0]}, "
                f"and {_form(second)} in the second."
            )
    return ""


def _form(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return "composed (NFC)"
    return "decomposed (NFD)" if unicodedata.is_normalized("NFD", text) else "not normalized"


def _invisible(before: str, own: str, other: str) -> str:
    if not INVISIBLE.match(own) or own.startswith("\r\n"):
        return ""
    names = {"\ufeff": "byte order mark", "\r": "carriage return"}
    name = names.get(own[0]) or unicodedata.name(own[0], "control character").lower()
    instead = " where the other has an ordinary space" if other.startswith(" ") else ""
    return f"a {name} ({character_name(own[0])}){instead if own[0].isspace() else ''}"


def _blanks(before: str, own: str, other: str) -> str:
    ends_line = not other or LINE_END.match(other)
    if ends_line and TRAILING_BLANKS.match(own):
        return f"a trailing {BLANK_NAMES[own[0]]} that the other lacks"
    if own and not other and not own.strip():
        return "a trailing newline that the other lacks"
    if own.startswith("\t") and other.startswith(" "):
        return "a tab where the other has a space"
    if own[:1].isspace() and other.strip() and own.split()[:1] == other.split()[:1]:
        extra = BLANK_NAMES.get(own[0], "newline")
        if not other[0].isspace():
            count = len(own) - len(own.lstrip(own[0]))
            return f"an extra {extra}" if count == 1 else f"{count:,} extra {extra}s"
        if extra == "newline" and not TRAILING_BLANKS.match(other):
            return "a newline where the other has a space"
    return ""


def _lookalike(one: str, two: str) -> str:
    """Names two characters that may look alike, such as a curly quote and a straight one."""
    if not one or not two or one.isascii() == two.isascii():
        return ""
    first, second = (f"U+{ord(c):04X} {unicodedata.name(c, '')}".strip() for c in (one, two))
    return f"{SIDES[0].capitalize()} has {first} where the second has {second}."
