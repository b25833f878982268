"""Judges each token by its rows in the embeddings, as trained, barely, never or invalid.

Rows that no training text touched lie close together, in the model's untrained group. The method is
Land and Bartolo's ("Fishing for Magikarp", 2024). The search starts from tokens that text cannot
hold, since the tightest rows of all may well be trained: XLM-R's percentages are.
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.core.tokens import NEVER_IN_UTF8, Flags, Ints, Kind
from explorer.core.wording import listed, quoted
from explorer.engines.tokenizer import Tokenizer
from explorer.model.checkpoint import NoWeights
from explorer.model.tensors import Floats, Matrix, are_equal
from explorer.runtime import progress

TAG = re.compile(rb"<[^<>\s]{3,}>|\[[^][\s]{3,}\]")
SMALLEST_GROUP, MOST_SEEDS, SAMPLE_ROWS = 4, 256, 1000
# A group's spread, as a share of the median row's distance from it. gpt2's is 0.003, and BERT's
# 0.014. Special tokens may be alike and yet trained: FLAN-T5's sentinels are, at 0.05.
TIGHT, TIGHT_FOR_SPECIALS, LOOSE = 0.1, 0.003, 0.4


class Seeds(NamedTuple):
    """Tokens that training most likely never saw. The search for untrained rows starts there."""

    vocab_size: int
    # The ids below `vocab_size` that no token has.
    unused: tuple[int, ...]
    # Tokens that no text gives: bytes that UTF-8 never uses, and placeholders such as [unused7].
    unreachable: tuple[int, ...]
    # Special and added tokens, of which many may be spare.
    marked: tuple[int, ...]


class UntrainedGroup(NamedTuple):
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


def find_group(matrix: Matrix, seeds: Seeds) -> UntrainedGroup | None:
    """The cluster of untrained rows. None if no `Seeds` lie close enough together to show one."""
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


def _tightest(matrix: Matrix, ids: Ints, sample: Floats) -> UntrainedGroup | None:
    """The densest cluster among the rows of `ids`. `sample` has typical rows, to measure it by."""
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
        UntrainedGroup(ids[members], direction, max(float(spread), 0), typical)
        if typical > 1e-4
        else None
    )


# Each is a share of the median row's value. RoBERTa's row nearest to the mean is at 0.12.
ZERO_NORM, SMALL_NORM, AT_MEAN = 0.01, 0.15, 0.02
# SmolLM2's chat markers are at 0.019 from a group with no spread, and work.
LEAST_RADIUS, MOST_MARGIN, NEAR = 0.002, 0.02, 0.4


class Evidence(IntEnum):
    """The sign in a token's embedding by which it is judged. The worst come first."""

    NO_ROW, NOT_FINITE, ZEROS, MEAN, GROUP, NEAR, OUTPUT_ONLY, SMALL, NOTHING = range(9)


# For each: the token's state, and the reason.
MEANINGS = {
    Evidence.NO_ROW: ("invalid", "the embedding has no row for it"),
    Evidence.NOT_FINITE: ("invalid", "its row holds NaN or infinity"),
    Evidence.ZEROS: ("never", "its row is all zeros, or nearly"),
    Evidence.MEAN: ("never", "its row is still at the mean of the others, where a new row starts"),
    Evidence.GROUP: ("never", "its row is among those that training never touched"),
    Evidence.NEAR: ("barely", "its row is near those that training never touched"),
    Evidence.OUTPUT_ONLY: ("barely", "its input row is trained, but its output row is not"),
    Evidence.SMALL: ("barely", "its input row is far smaller than most"),
    Evidence.NOTHING: ("trained", "its row shows no sign of a lack of training"),
}
STATES = ("trained", "barely", "never", "invalid")
TRAIN_THE_ROWS = (
    "Set the token's rows, in the input and the output embedding, to the mean of the tokens that "
    "used to spell it. Then train them: with LoRA, by trainable_token_indices or "
    'modules_to_save=["embed_tokens", "lm_head"].'
)
NO_GROUP = (
    "This model has no group of untrained rows to judge by, so only rows of zeros, rows at the "
    "mean and invalid rows can be found."
)


@dataclass(frozen=True, eq=False)
class Weights:
    """A model's embeddings, judged. Each array is by id, and covers padding rows too."""

    # The input embedding, then the output embedding if it is another.
    matrices: list[Matrix]
    # The ids that have a token.
    ids: Ints
    group: UntrainedGroup | None
    # The cosine distance from the group, in the output embedding. NaN where there is none.
    distances: Floats
    # Up to this distance, a row counts as one of the group.
    radius: float
    evidence: Ints
    # The evidence of the output row alone, which says whether the model can write the token.
    output_evidence: Ints

    @property
    def states(self) -> NDArray[np.object_]:
        return np.array([state for state, _ in MEANINGS.values()], object).take(self.evidence)

    def least_trained(self, *states: str) -> Ints:
        """The ids of the tokens in these states, the worst first."""
        wanted = [seen for seen, (state, _) in MEANINGS.items() if state in states]
        ids = self.ids[np.isin(self.evidence[self.ids], wanted)]
        ordered: Ints = ids[np.lexsort((self.distances[ids], self.evidence[ids]))]
        return ordered

    def state_of(self, id_: int) -> str:
        return MEANINGS[Evidence(self.evidence[id_])][0]

    def reason(self, id_: int, as_output: bool = False) -> str:
        evidence = self.output_evidence if as_output else self.evidence
        return MEANINGS[Evidence(evidence[id_])][1]

    def distance_of(self, id_: int) -> str:
        """The distance as text, which is empty if there is none."""
        return "" if np.isnan(distance := self.distances[id_]) else f"{distance:.4f}"

    def never(self, ids: Ints, as_output: bool = False) -> Flags:
        evidence = self.output_evidence if as_output else self.evidence
        return np.isin(evidence[ids], [Evidence.ZEROS, Evidence.MEAN, Evidence.GROUP])


class _Rows(NamedTuple):
    """The statistics of a matrix's rows, from one pass over it."""

    norms: Floats
    distances: Floats
    evidence: Ints


@np.errstate(all="ignore")  # NaN and zeros are what is looked for.
def judge(matrices: list[Matrix], seeds: Seeds) -> Weights:
    if are_equal(matrices[0], matrices[-1]):
        matrices = matrices[:1]
    size = max(seeds.vocab_size, *(matrix.rows for matrix in matrices))
    group = find_group(matrices[-1], seeds)
    outputs, radius = _scan(matrices[-1], size, group), _radius(group)
    if group:
        _note(outputs.evidence, outputs.distances < NEAR * group.typical, Evidence.NEAR)
        if radius:
            _note(outputs.evidence, outputs.distances <= radius, Evidence.GROUP)
    evidence = outputs.evidence.copy()
    if len(matrices) > 1:
        evidence = _with_inputs(evidence, _scan(matrices[0], size, None), group)
    ids = np.delete(np.arange(seeds.vocab_size), list(seeds.unused))
    return Weights(matrices, ids, group, outputs.distances, radius, evidence, outputs.evidence)


def _radius(group: UntrainedGroup | None) -> float:
    """The distance within which a row is untrained. 0 if the cluster is too loose to tell."""
    if group is None or group.looseness > TIGHT:
        return 0
    wide = min(3 * group.spread, group.spread + MOST_MARGIN * group.typical)
    return max(wide, LEAST_RADIUS * group.typical)


def _note(evidence: Ints, where: Flags, seen: Evidence) -> None:
    evidence[where] = np.minimum(evidence[where], seen)


def _median(values: Floats) -> float:
    positive = values[np.isfinite(values) & (values > 0)]
    return float(np.median(positive)) if len(positive) else 0


def _scan(matrix: Matrix, size: int, group: UntrainedGroup | None) -> _Rows:
    squares, along = np.full(size, np.nan, np.float32), np.full(size, np.nan, np.float32)
    total, reported = np.zeros(matrix.tensor.shape[1]), -1
    for rows, block in matrix.blocks():
        if reported < (percent := 100 * rows.start // matrix.rows):
            progress.report("Reading the weights", (reported := percent) / 100)
        squares[rows] = squared_norms(block)
        if group:
            along[rows] = block @ group.direction
        finite = np.isfinite(squares[rows])
        total += (block if finite.all() else block[finite]).sum(0)
    norms, evidence = np.sqrt(squares), np.full(size, Evidence.NOTHING, np.uint8)
    usable = np.isfinite(norms) & (norms > ZERO_NORM * _median(norms))
    evidence[~usable] = Evidence.ZEROS
    if usable.any():  # In a model that is not yet trained, the mean too is nearly zeros.
        mean = (total / usable.sum()).astype(np.float32)
        evidence[_at_mean(matrix, mean, norms)] = Evidence.MEAN
    evidence[~np.isfinite(norms)] = Evidence.NOT_FINITE
    evidence[matrix.rows :] = Evidence.NO_ROW
    return _Rows(norms, np.where(usable, np.maximum(1 - along / norms, 0), np.nan), evidence)


def _at_mean(matrix: Matrix, mean: Floats, norms: Floats) -> Flags:
    """Which rows lie on the mean. Only those of about its length are read again."""
    length, direction = float(np.linalg.norm(mean)), unit(mean)
    typical = np.sqrt(max(_median(norms) ** 2 - length**2, 0))
    found = np.zeros(len(norms), bool)
    # The mean of the old rows is a little longer or shorter than this one, if some rows are zeros.
    for rows, block in matrix.blocks(np.flatnonzero(abs(norms - length) < 0.2 * length)):
        along = np.maximum(block @ direction, 0)
        found[rows] = norms[rows] ** 2 - along**2 < (AT_MEAN * typical) ** 2
    return found


def _with_inputs(evidence: Ints, inputs: _Rows, group: UntrainedGroup | None) -> Ints:
    """Judges the input rows too: a token that is only read, as BOS, has an untrained output row."""
    typical = _median(inputs.norms)
    evidence[evidence == Evidence.NO_ROW] = Evidence.NOTHING  # A model may read such a token.
    untouched = inputs.norms[group.ids[group.ids < len(inputs.norms)]] if group else np.empty(0)
    if len(untouched := untouched[np.isfinite(untouched)]):
        # The input rows that training never touched all have about one length.
        middle = np.median(untouched)
        leeway = max(8 * np.median(abs(untouched - middle)), 0.05 * typical)
        is_read = abs(inputs.norms - middle) > leeway
        evidence[is_read & (evidence == Evidence.GROUP)] = Evidence.OUTPUT_ONLY
    _note(evidence, inputs.norms < SMALL_NORM * typical, Evidence.SMALL)
    return np.minimum(evidence, inputs.evidence)


def named(tokenizer: Tokenizer, ids: Ints | list[int]) -> str:
    """Tokens as a message lists them: “<tool>” (id 900), id 1023 and 5 more."""
    names = [
        f"{quoted(tokenizer.engine.piece(id_))} (id {id_})" if tokenizer.has(id_) else f"id {id_}"
        for id_ in map(int, ids[:4])
    ]
    return listed([*names, *ids[4:]])


def with_evidence(
    tokenizer: Tokenizer, weights: Weights, ids: Ints, as_output: bool = False
) -> str:
    """The end of a sentence that names untrained tokens, and says what was seen of the first."""
    which = "" if len(ids) == 1 else " for the first,"
    reason = weights.reason(int(ids[0]), as_output)
    return f"{named(tokenizer, ids)}, which the model seems never to have learned:{which} {reason}."


def squared_norms(rows: Floats) -> Floats:
    """Each row's dot product with itself. It is as fast as `np.vecdot`, which numpy 1 lacks."""
    products: Floats = rows[:, None, :] @ rows[:, :, None]
    return products.ravel()
