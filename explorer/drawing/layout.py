"""Splits a text into rows, and each row into the segments to draw."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from explorer.core.sequences import common_prefix_length
from explorer.core.tokens import Flags, IdRows, Labelled, Tokenization, readable

ROW_BYTES = 240
# A long line is cut before a space if one is near, and never inside a character.
LONG_ROW = re.compile(rb".{1,240}\Z|.{180,240}(?= )|.{1,240}(?![\x80-\xbf\n])|.{1,240}", re.S)
# Only zero-width tokens can exceed this.
MAX_ROW_TOKENS = 320
PLAIN_TINTS, SPANNING_TINTS = 4, 3

# Matching takes quadratic time. Beyond this, only the common prefix and suffix are lined up.
MAX_ROWS_MATCHED = 1500


class Rows:
    """A text's rows: its lines, with long ones split. Row n is bytes bounds[n] to bounds[n + 1]."""

    def __init__(self, source: bytes) -> None:
        self.line_starts = np.append(0, np.flatnonzero(np.frombuffer(source, np.uint8) == 10) + 1)
        lines = np.append(self.line_starts, len(source))
        cuts = [
            match.start()
            for line in np.flatnonzero(np.diff(lines) > ROW_BYTES).tolist()
            for match in list(LONG_ROW.finditer(source, lines[line], lines[line + 1]))[1:]
        ]
        self.bounds = np.insert(lines, np.searchsorted(lines, cuts), cuts) if cuts else lines

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def row_at(self, offset: int) -> int:
        # numpy's searchsorted releases the GIL, which costs more than it saves for one offset.
        return min(bisect_right(self.bounds, offset), len(self)) - 1

    def line_numbers(self, first: int, stop: int) -> list[int | None]:
        """Each row's line number, or None for a row that continues a line."""
        starts = self.bounds[first : min(stop, len(self))]
        lines = self.line_starts.searchsorted(starts, "right")
        opens = self.line_starts[lines - 1] == starts
        return [n if new else None for n, new in zip(lines.tolist(), opens.tolist(), strict=True)]


class Segment(NamedTuple):
    """A token, or the part of it that lies in one row. A gap has no `token`."""

    token: int | None
    start: int
    end: int
    tint: int
    data: bytes


@dataclass(slots=True)
class Cell:
    """One row of one tokenization: bytes `start` to `end`, and tokens `low` to `high`."""

    result: Tokenization
    rows: Rows
    row: int
    start: int
    end: int
    low: int
    high: int
    # For each byte, whether all columns tokenize it alike. None unless differences are shown.
    alike: Flags | None
    # The tokens' ids, kinds, lengths and the gaps between them, for `fingerprint`.
    table_bytes: bytes
    # The pieces of zero-width tokens, such as BOS, which have no source text to draw.
    pieces: tuple[str, ...] = ()

    def fingerprint(self) -> int:
        """A hash of the cell's appearance, which does not depend on its place in the text."""
        result, start, end = self.result, self.start, self.end
        first, last = start, end
        if self.table_bytes:
            first, last = result.starts.item(self.low), result.ends.item(self.high - 1)
        indexes = range(self.low, self.high)
        remarks = map(result.remarks.get, indexes) if result.remarks else ()
        labels = map(result.label, indexes) if isinstance(result, Labelled) else ()
        return hash(
            (
                result.source[start:end],
                self.table_bytes,
                str(first - start),  # As numbers, -1 and -2 hash alike.
                self._spanning_tint(first) if first < start else -1,
                self.row % SPANNING_TINTS if last > end else -1,
                None if self.alike is None else self.alike[start:end].tobytes(),
                None if result.unaligned_from is None else self._unaligned(first),
                isinstance(result, IdRows),
                self.pieces,
                *remarks,
                *labels,
            )
        )

    def _unaligned(self, first: int) -> int:
        return max((self.result.unaligned_from or 0) - min(first, self.start), 0)

    def _spanning_tint(self, start: int) -> int:
        return PLAIN_TINTS + self.rows.row_at(start) % SPANNING_TINTS

    def segments(self) -> Iterator[Segment]:
        # Tints restart in each row, so an edit repaints one row. A token that spans rows takes
        # a tint that the others never get, from the row where it starts.
        source, position = self.result.source, self.start
        tokens = slice(self.low, min(self.high, self.low + MAX_ROW_TOKENS))
        starts, ends = self.result.starts[tokens].tolist(), self.result.ends[tokens].tolist()
        for place, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if start > position:
                yield Segment(None, position, start, 0, source[position:start])
            first, position, tint = start, end, place % PLAIN_TINTS
            if start < self.start or end > self.end:
                first, position = max(start, self.start), min(end, self.end)
                tint = self._spanning_tint(start)
            yield Segment(self.low + place, start, end, tint, source[first:position])
        if position < self.end and tokens.stop == self.high:
            yield Segment(None, position, self.end, 0, source[position : self.end])

    def stretches(self, segment: Segment) -> list[tuple[str, bool]]:
        """A token's text in parts, each with whether it is dropped. Empty if none is."""
        if not len(bridged := self.result.bridged):
            return []
        start = max(segment.start, self.start)
        low, high = bridged.searchsorted([start, start + len(segment.data)])
        dropped = set((bridged[low:high] - start).tolist())
        runs = groupby(enumerate(segment.data if dropped else b""), lambda p: p[0] in dropped)
        return [(readable(bytes(byte for _, byte in run)), lost) for lost, run in runs]

    def clusters(self) -> Iterator[list[Segment]]:
        """The segments, grouped so that those which share a character stay together."""
        cluster: list[Segment] = []
        for segment in self.segments():
            continues = segment.data and segment.data[0] & 0xC0 == 0x80
            # Among pasted ids, a stray byte may follow a whole character.
            if cluster and (not continues or whole_text(cluster)):
                yield cluster
                cluster = []
            cluster.append(segment)
        if cluster:
            yield cluster


def cells(
    result: Tokenization, rows: Rows, first: int, stop: int, alike: Flags | None = None
) -> list[Cell]:
    stop = min(stop, len(rows))
    bounds = rows.bounds[first : stop + 1]
    opening = result.starts.searchsorted(bounds)
    lows = np.minimum(opening, result.ends.searchsorted(bounds, "right")).tolist()
    edges, highs = bounds.tolist(), opening[1:].tolist()
    if not highs:
        return []
    if stop == len(rows):
        highs[-1] = len(result)  # EOS sits at the very end.
    tokens = slice(lows[0], highs[-1])
    starts, ends = result.starts[tokens], result.ends[tokens]
    to_next = np.append(starts[1:], ends[-1:]) - ends
    columns = [result.ids[tokens], result.kind_codes[tokens], ends - starts, to_next]
    table = np.array(columns, np.int64)
    table_bytes, width = table.T.tobytes(), table.itemsize * len(table)
    found = []
    for n, (low, high) in enumerate(zip(lows, highs, strict=False)):
        part = table_bytes[width * (low - lows[0]) : width * (high - lows[0])]
        found.append(Cell(result, rows, first + n, edges[n], edges[n + 1], low, high, alike, part))
    if (starts == ends).any():
        for cell in found:
            own = slice(cell.low, min(cell.high, cell.low + MAX_ROW_TOKENS))
            empty = result.ids[own][result.starts[own] == result.ends[own]]
            cell.pieces = tuple(map(result.piece_of, empty.tolist()))
    return found


def whole_text(cluster: list[Segment]) -> str | None:
    """The cluster's text if it is one segment of whole characters."""
    try:
        return cluster[0].data.decode() if len(cluster) == 1 else None
    except UnicodeDecodeError:
        return None


def shared_text(cluster: list[Segment]) -> str:
    """The characters that the segments make together. Pasted ids may leave stray bytes."""
    return b"".join(segment.data for segment in cluster).decode(errors="ignore")


def paired_rows(first: bytes, second: bytes) -> list[Rows]:
    """The rows of both texts, with an empty filler across from each row that only one has.

    For "a", "b", "c" beside "a", "c", the second becomes "a", "", "c".
    """
    layouts = [Rows(first), Rows(second)]
    a, b = (
        [source[start:end] for start, end in pairwise(rows.bounds.tolist())]
        for source, rows in zip((first, second), layouts, strict=True)
    )
    repeats = [np.ones(len(a) + 1, np.int64), np.ones(len(b) + 1, np.int64)]
    shift = 0
    for in_a, in_b in _matches(a, b):
        lead = in_a - in_b - shift
        repeats[0][in_a] += max(-lead, 0)
        repeats[1][in_b] += max(lead, 0)
        shift += lead
    for rows, counts in zip(layouts, repeats, strict=True):
        rows.bounds = rows.bounds.repeat(counts)
    return layouts


def is_filler(rows: Rows, row: int) -> bool:
    """Whether `paired_rows` inserted this row. A text's only real empty row is its last."""
    return row < len(rows) - 1 and rows.bounds.item(row) == rows.bounds.item(row + 1)


def _matches(a: list[bytes], b: list[bytes]) -> list[tuple[int, int]]:
    """Where each run of equal rows starts, after the run that both texts start with."""
    head = common_prefix_length(a, b)
    tail = common_prefix_length(a[head:][::-1], b[head:][::-1])
    middles = a[head : len(a) - tail], b[head : len(b) - tail]
    found = []
    if max(map(len, middles)) <= MAX_ROWS_MATCHED:
        blocks = SequenceMatcher(None, *middles).get_matching_blocks()
        found = [(head + block.a, head + block.b) for block in blocks if block.size]
    return [*found, (len(a) - tail, len(b) - tail)] if tail else found
