"""The pass over every id of a shard: its counts, its documents and their markers.

The ids are read a part at a time, and all work for an id or a document is numpy's.
"""

from collections.abc import Callable, Iterator
from itertools import groupby, pairwise, repeat
from typing import Literal, NamedTuple

import numpy as np

from explorer.checks.shard.markers import Markers
from explorer.core.tokens import Flags, Ints
from explorer.prompts import layouts
from explorer.runtime import progress

PART = 1 << 19
# In an outline, a run of ids that are no markers.
TEXT = -1
# More separators in a row than this are padding, and not empty documents.
MOST_EMPTY = 8
# Ids of another tokenizer may give each document a layout of its own, and folding is slow.
LONGEST_OUTLINE, MOST_FOLDED = 600, 500_000
# The hash of an outline is its dot product with these.
WEIGHTS = np.random.default_rng(0).integers(1, 2**63, 4096)


class Form(NamedTuple):
    """What the documents with the same markers, and text in the same places, have in common."""

    layout: str
    # As `markers.LETTERS` describes.
    shape: str
    first_document: int

    @property
    def is_filled(self) -> bool:
        """Whether it is arranged to fill in the middle."""
        return not set("PSM").isdisjoint(self.shape)


class Documents:
    """A shard's ids, cut into documents by its index or else at its separators."""

    def __init__(self, ids: Ints, markers: Markers, ends: Ints | None, is_whole: bool) -> None:
        """A file that is cut short is not `is_whole`."""
        self.ids, self.markers, self.is_indexed = ids, markers, ends is not None
        self.counts = np.zeros(markers.size + 1, np.int64)
        for _, part in self._parts():
            self.counts += np.bincount(self._slots(part), minlength=markers.size + 1)
        self.separator = markers.separator(self.counts)
        self.lacks_separator = bool(markers.separators) and self.separator is None
        self.used_markers = [id_ for id_ in markers.names if self.counts[id_]]
        starts_with, ends_with = (bool(ids[at] == self.separator) for at in (0, -1))
        is_bos = self.separator is not None and markers.begins(self.separator)
        self.separator_leads = is_bos or (starts_with and not ends_with)
        # Without an index, the shard may have been cut from a longer stream.
        self.lacks_start = not (self.is_indexed or starts_with)
        self.lacks_end = not ((self.is_indexed and is_whole) or ends_with)
        # Where each document starts, and where the last one ends.
        self.bounds = self._bounds(self._cuts() if ends is None else iter([ends]))
        self.forms: list[Form] = []
        # For each document, its place in `forms`.
        self.form_of = np.empty(len(self), np.int32)
        self._find_forms()

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def number_at(self, position: int) -> int:
        """The document, counted from 0, that has the token at this position."""
        return int(self.bounds.searchsorted(self.bounds.dtype.type(position), "right")) - 1

    def having(self, test: Callable[[str], object]) -> Flags:
        """For each document, whether its shape passes a test."""
        return np.array([bool(test(form.shape)) for form in self.forms])[self.form_of]

    def outside_vocabulary(self) -> tuple[Flags, int]:
        """Which documents have an id that is no token, and the position of the first such id."""
        found, first = np.zeros(len(self), bool), len(self.ids)
        for start, part in self._parts():
            is_outside = ~self.markers.is_token.take(self._slots(part))
            if is_outside.any():
                low, high = self.number_at(start), self.number_at(start + len(part) - 1) + 1
                starts = (self.bounds[low:high] - start).clip(0)
                found[low:high] |= np.logical_or.reduceat(is_outside, starts)
                first = min(first, start + int(is_outside.argmax()))
        return found, first

    def is_marker(self, part: Ints) -> Flags:
        slots = self._slots(part)
        # For a few markers, "sort" only compares with each, which is faster than a table.
        kind: Literal["sort"] | None = "sort" if len(self.used_markers) < 16 else None
        return np.isin(slots, np.array(self.used_markers, slots.dtype), kind=kind)

    def _parts(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Ints]]:
        ids = self.ids[:stop]
        for at in range(start, len(ids), PART):
            progress.checkpoint()
            yield at, ids[at : at + PART]

    def _slots(self, part: Ints) -> Ints:
        """The ids as places in a table by id, whose last is for all that are beyond it."""
        slots = part.view(part.dtype.str.replace("i", "u"))  # A negative id is a huge one.
        slots = slots if slots.max() < self.markers.size else np.minimum(slots, self.markers.size)
        return slots.astype(np.int64) if slots.itemsize == 8 else slots

    def _cuts(self) -> Iterator[Ints]:
        for start, part in self._parts() if self.separator is not None else ():
            at = np.flatnonzero(part == self.separator)
            is_last = np.diff(at, append=-1) != 1
            if not is_last.all():
                run = is_last.cumsum() - is_last
                at = at[is_last | (np.bincount(run)[run] <= MOST_EMPTY)]
            yield at + start + (not self.separator_leads)

    def _bounds(self, cuts: Iterator[Ints]) -> Ints:
        total = len(self.ids)
        dtype = np.int32 if total < 2**31 else np.int64
        inner = [some[(some > 0) & (some < total)].astype(dtype) for some in cuts]
        bounds = np.concatenate([np.zeros(1, dtype), *inner, np.full(1, total, dtype)])
        return np.unique(bounds) if (bounds[1:] <= bounds[:-1]).any() else bounds

    def _find_forms(self) -> None:
        """Hashes each document's outline, a batch at a time, and works out each new one's form."""
        known: dict[int, int] = {}
        lows = [self.number_at(at) for at in range(0, len(self.ids), PART // 2)]
        budget = MOST_FOLDED
        for low, high in pairwise(dict.fromkeys([*lows, len(self)])):
            symbols, firsts = self._outlines(self.bounds[low : high + 1])
            ranks = np.arange(len(symbols)) - firsts[:-1].repeat(np.diff(firsts))
            terms = (symbols + 2) * WEIGHTS.take(ranks & (len(WEIGHTS) - 1))
            hashes = np.add.reduceat(terms, firsts[:-1])
            distinct, examples, which = np.unique(hashes, return_index=True, return_inverse=True)
            for at, key in sorted(zip(examples.tolist(), distinct.tolist(), strict=True)):
                if key not in known:
                    known[key], outline = len(self.forms), symbols[firsts[at] : firsts[at + 1]]
                    budget -= min(len(outline), LONGEST_OUTLINE)
                    self.forms.append(self._form(outline.tolist(), low + at, budget > 0))
            self.form_of[low:high] = np.array([known[key] for key in distinct.tolist()])[which]

    def _outlines(self, bounds: Ints) -> tuple[Ints, Ints]:
        """These documents as markers and `TEXT`, end to end, and where each starts among those."""
        symbols, starts = [], []
        for start, part in self._parts(int(bounds[0]), int(bounds[-1])):
            is_marker, is_start = self.is_marker(part), np.zeros(len(part), bool)
            is_start[bounds[(bounds >= start) & (bounds < start + len(part))] - start] = True
            is_kept = is_marker | is_start
            is_kept[1:] |= is_marker[:-1]
            is_kept[0] = True
            # A layout shows four of one marker as it does a million, as in padding.
            is_repeat = is_marker[1:] & (part[1:] == part[:-1]) & ~is_start[1:]
            is_kept[4:] &= ~(is_repeat[3:] & is_repeat[2:-1] & is_repeat[1:-2] & is_repeat[:-3])
            at = np.flatnonzero(is_kept)
            symbols.append(np.where(is_marker[at], self._slots(part[at]).astype(np.int64), TEXT))
            starts.append(is_start[at])
        return np.concatenate(symbols), np.flatnonzero(np.concatenate([*starts, [True]]))

    def _form(self, outline: list[int], number: int, is_folded: bool) -> Form:
        markers, layout = self.markers, "(other layouts)"
        if is_folded:
            names = [markers.names.get(symbol, "…") for symbol in outline]
            names[LONGEST_OUTLINE:-2] = ["⋯"] * bool(names[LONGEST_OUTLINE:-2])
            runs = (name if name == "…" else "".join(run) for name, run in groupby(names))
            layout = layouts.folded("".join(runs).encode())
        letters = markers.letters | {markers.unknown_id: "U", self.separator: "E", TEXT: "."}
        return Form(layout, "".join(map(letters.get, outline, repeat("X"))), number)
