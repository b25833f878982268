"""Decodes a sample of a shard: its text, and whether that encodes to the same ids again.

Sound ids differ in a few tokens wherever a text was cut: at the edge of a window or a shard,
beside a marker of fill in the middle, and where SPM joins the prefix to the middle.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from explorer.checks.shard.documents import Documents
from explorer.core.tokens import Ints
from explorer.core.wording import quoted
from explorer.engines import special_names
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.prompts.trainer.id_row import laid_out
from explorer.prompts.trainer.reencoding import marks_the_start

# In tokens. Windows overlap, so that what one cuts in two is whole in the next.
WINDOW, OVERLAP = 1024, 32
# Differences this near have one cause, and a cut changes no more tokens than that.
NEAR, MOST_BY_A_CUT = 4, 16
# Before a marker's name, this shows source code or prose that only speaks of it.
MENTION = re.compile(r"""(?: |["'`<].{0,24})\Z""")
# How a document may end if its ids were truncated: inside a character, or a run of spaces.
TRUNCATED = re.compile(r"[\s\ufffd]\Z")


class Run(NamedTuple):
    """Ids between two markers, or between a marker and the edge of a window."""

    position: int
    ids: list[int]
    document: int
    starts_document: bool
    # Whether its text may have been cut before it, after it, and once inside it.
    cuts: tuple[bool, bool, bool]


class Difference(NamedTuple):
    """The tokens of a run that its text does not encode to."""

    document: int
    # Not counting those beside a line break, which differ if lines were encoded one by one.
    tokens: int
    run_length: int
    # The first of them, in words.
    example: str


class Spelled(NamedTuple):
    """A marker's name, in ordinary tokens."""

    document: int
    name: str
    starts_document: bool
    is_mention: bool


def windows(tokens: int, most: int | None) -> list[int]:
    """Where each window starts: evenly spread from the first token to the last, or everywhere."""
    if most is None or most * WINDOW >= tokens:
        return list(range(0, tokens, WINDOW))
    return [(tokens - WINDOW) * number // (most - 1) for number in range(most)]


def runs_in(documents: Documents, start: int) -> Iterator[Run]:
    """The runs of the window that starts here. They end at an id that is no token, too."""
    window, markers = documents.ids[start : start + WINDOW + OVERLAP], documents.markers
    slots = window.astype(np.int64).clip(-1, markers.size)
    breaks = np.flatnonzero(documents.is_marker(window) | ~markers.is_token[slots])
    first = documents.number_at(start)
    bounds = documents.bounds[first : documents.number_at(start + len(window) - 1) + 2] - start
    edges = np.unique([0, *breaks, *breaks + 1, *bounds.clip(0, len(window))])
    numbers = bounds.searchsorted(edges, "right") - 1 + first
    ids, skipped, starts = window.tolist(), set(breaks.tolist()), set(bounds.tolist())

    def is_cut(edge: int, outside: int) -> bool:
        is_inside = 0 <= outside < len(ids)
        return not (is_inside and (edge in starts or ids[outside] == documents.separator))

    for (low, high), number in zip(pairwise(edges.tolist()), numbers.tolist(), strict=False):
        if low not in skipped:
            is_filled = documents.forms[documents.form_of[number]].is_filled
            has_join = is_filled or (not number and documents.lacks_start and bool(markers.letters))
            is_first = low in starts or (low > 0 and ids[low - 1] == documents.separator)
            cuts = is_cut(low, low - 1), is_cut(high, high), has_join
            yield Run(start + low, ids[low:high], number, is_first, cuts)


def examine(tokenizer: Tokenizer, runs: list[Run]) -> tuple[list[Difference], list[Spelled]]:
    texts = [tokenizer.decode(run.ids) for run in runs]
    differences, spelled = [], []
    for run, text, again in zip(runs, texts, tokenizer.ids_of(texts, "text"), strict=True):
        if again.tolist() != run.ids and (found := _difference(tokenizer, run)):
            differences.append(found)
        for name in _marker_names(tokenizer).finditer(text):
            at = name.start()
            is_first = run.starts_document and not text[:at].strip(" ")
            is_quoted = text.startswith(tuple("\"'`"), name.end())
            is_mention = is_quoted or bool(MENTION.search(text, max(at - 25, 0), at))
            spelled.append(Spelled(run.document, name[0], is_first, is_mention and not is_first))
    return differences, spelled


@cached_on_engine
def _marker_names(tokenizer: Tokenizer) -> re.Pattern[str]:
    """The tokenizer's own, and those that it would need to have."""
    own = filter(special_names.POSSIBLE.fullmatch, tokenizer.facts.specials)
    usual = special_names.CERTAIN.pattern, r"<fim[_-]\w+>"
    return re.compile("(?=[<[])(?:" + "|".join([*usual, *map(re.escape, own)]) + ")")


def _difference(tokenizer: Tokenizer, run: Run) -> Difference | None:
    stored = laid_out(tokenizer, run.ids)
    # A byte that is not UTF-8 becomes one "?", so that all spans stay where they are.
    text = stored.source.decode(errors="surrogateescape").encode(errors="replace").decode()
    again = tokenizer.tokenize(text, "text")
    differing = np.flatnonzero(
        ~np.isin(stored.ends << 32 | stored.ids, again.ends << 32 | again.ids)
    )
    # Digits are grouped from wherever they start, so a whole number is one place.
    spans = zip(stored.starts.tolist(), stored.ends.tolist(), strict=True)
    places = np.cumsum([not stored.source[start:end].isdigit() for start, end in spans])
    clusters = np.split(differing, np.flatnonzero(np.diff(places[differing]) > NEAR) + 1)
    cut_before, cut_after, has_join = run.cuts

    def is_by_a_cut(cluster: Ints) -> bool:
        nonlocal has_join
        word = stored.source[stored.starts[cluster[0]] : stored.ends[cluster[-1]]]
        alone = (tokenizer.decode([id_]) for id_ in stored.ids[cluster[:NEAR]])
        if tokenizer.vocabulary is None and "\ufffd" in "".join(alone):
            return True  # A class does not show the bytes of a token that is part of a character.
        # A repeated sign is merged from wherever it starts.
        is_shifted = len(set(word)) <= 3 and len(run.ids) - len(again) <= NEAR
        if len(set(places[cluster])) > MOST_BY_A_CUT and not is_shifted:
            return False
        at_start = places[cluster[0]] <= NEAR and (cut_before or marks_the_start(tokenizer))
        may_be_cut = cut_after or TRUNCATED.search(word.decode(errors="replace"))
        if at_start or (may_be_cut and places[-1] - places[cluster[-1]] < NEAR):
            return True
        is_the_join, has_join = has_join, False
        return is_the_join

    left = [cluster for cluster in clusters if len(cluster) and not is_by_a_cut(cluster)]
    if not left:
        return None
    at = int(left[0][0])
    other = int(again.ends.searchsorted(stored.starts[at], "right"))
    held, expected = (
        " ".join(f"{id_} {quoted(stored.piece_of(id_))}" for id_ in ids[:3].tolist()) or "nothing"
        for ids in (stored.ids[at:], again.ids[other:])
    )
    example = f"At token {run.position + at:,} it has {held}, whose text encodes to {expected}."
    around = (stored.source[stored.starts[max(c[0] - 1, 0)] : stored.ends[c[-1]]] for c in left)
    inside = (c for c, text in zip(left, around, strict=True) if b"\n" not in text or len(c) > NEAR)
    return Difference(run.document, sum(map(len, inside)), len(run.ids), example)
