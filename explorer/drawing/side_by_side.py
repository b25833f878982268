"""Lays two texts out so that their equal rows are side by side."""

from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np

from explorer.core.sequences import common_prefix_length
from explorer.drawing.layout import Rows

# Matching takes quadratic time. Beyond this, only the common prefix and suffix are lined up.
MAX_ROWS_MATCHED = 1500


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
