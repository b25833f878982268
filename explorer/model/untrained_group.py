"""Finds a model's untrained group: rows that no training text touched, which lie close together.

The method is Land and Bartolo's ("Fishing for Magikarp", 2024). The search starts from tokens that
text cannot hold, since the tightest rows of all may well be trained: XLM-R's percentages are.
"""

import re
from typing import NamedTuple

import numpy as np

from explorer.core.tokens import NEVER_IN_UTF8, Ints, Kind
from explorer.engines.tokenizer import Tokenizer
from explorer.model.checkpoint import NoWeights
from explorer.model.tensors import Floats, Matrix

TAG = re.compile(rb"<[^<>\s]{3,}>|\[[^][\s]{3,}\]")
SMALLEST_GROUP, MOST_SEEDS, SAMPLE_ROWS = 4, 256, 1000
# A group's spread, as a share of the median row's distance from it. gpt2's is 0.003, and BERT's
# 0.014. Special tokens may be alike and yet trained: FLAN-T5's sentinels are, at 0.05.
TIGHT, TIGHT_FOR_SPECIALS, LOOSE = 0.1, 0.003, 0.4


class Seeds(NamedTuple):
    """The tokens that training most likely never saw, where the search for the group starts."""

    vocab_size: int
    # The ids below `vocab_size` that no token has.
    unused: tuple[int, ...]
    # Tokens that no text gives: bytes that UTF-8 never uses, and placeholders such as [unused7].
    unreachable: tuple[int, ...]
    # Special and added tokens, of which many may be spare.
    marked: tuple[int, ...]


class Group(NamedTuple):
    """The rows of an embedding that training never touched."""

    ids: Ints
    # The unit vector of its mean, and the median cosine distances of its rows and of all rows.
    direction: Floats
    spread: float
    typical: float

    @property
    def looseness(self) -> float:
        return self.spread / self.typical


def seeds_of(tokenizer: Tokenizer) -> Seeds:
    vocabulary = tokenizer.required_vocabulary(NoWeights)
    impossible = {bytes([byte]) for byte in NEVER_IN_UTF8}
    unreachable = [id_ for id_, data in vocabulary.spellings.items() if data in impossible]
    tags = [(id_, data) for id_, data in vocabulary.ordinary().items() if TAG.fullmatch(data)]
    for id_, data in tags[:MOST_SEEDS]:
        if id_ not in tokenizer.tokenize(data.decode(errors="replace")).ids:
            unreachable.append(id_)
    marked = [id_ for id_, kind in vocabulary.kinds.items() if kind in (Kind.SPECIAL, Kind.ADDED)]
    unused = set(range(vocabulary.size)).difference(vocabulary.spellings)
    return Seeds(vocabulary.size, *(tuple(sorted(ids)) for ids in (unused, unreachable, marked)))


def find_group(matrix: Matrix, seeds: Seeds) -> Group | None:
    """The untrained group, or None if no seeds lie close enough together to judge by."""
    sample = unit(_usable_rows(matrix, np.arange(matrix.rows), SAMPLE_ROWS)[1])
    padding = [*seeds.unused, *range(seeds.vocab_size, matrix.rows)]
    unreachable, padded, marked = (
        _tightest(matrix, np.array(ids, np.int64), sample)
        for ids in (seeds.unreachable, padding, seeds.marked)
    )
    # Padding comes last, as it may have been added after the training.
    choices = (
        (unreachable, TIGHT),
        (marked, TIGHT_FOR_SPECIALS),
        (padded, TIGHT),
        (unreachable, LOOSE),
    )
    return next((group for group, most in choices if group and group.looseness <= most), None)


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / np.linalg.norm(rows, axis=-1, keepdims=True)
    return scaled


def _usable_rows(matrix: Matrix, ids: Ints, most: int) -> tuple[Ints, Floats]:
    """An even sample of these ids, with their rows. Zeros and NaN have no direction, and go."""
    ids = ids[ids < matrix.rows]
    ids = ids[:: len(ids) // most + 1]
    rows = matrix.take(ids)
    norms = np.linalg.norm(rows, axis=1)
    usable = np.isfinite(norms) & (norms > 0)
    return ids[usable], rows[usable]


def _tightest(matrix: Matrix, ids: Ints, sample: Floats) -> Group | None:
    """The seed whose few neighbours are nearest, with all the seeds that are about as near."""
    ids, rows = _usable_rows(matrix, ids, MOST_SEEDS)
    if len(ids) < SMALLEST_GROUP or not len(sample):
        return None
    rows = unit(rows)
    # Rounding must not decide between two groups of equal rows. The older tokens win.
    between = np.maximum(1 - rows @ rows.T, 1e-6)
    reaches = np.sort(between)[:, SMALLEST_GROUP - 1]
    centre = reaches.argmin()
    members = between[centre] <= 3 * reaches[centre]
    direction = unit(rows[members].mean(0))
    # A few rows are nearer to their own mean than the rest of their group is.
    spread = np.median(1 - rows[members] @ direction) * (members.sum() + 1) / (members.sum() - 1)
    typical = float(np.median(1 - sample @ direction))
    return (
        Group(ids[members], direction, max(float(spread), 0), typical) if typical > 1e-4 else None
    )
