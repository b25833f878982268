"""Step-by-step BPE, WordPiece and Unigram, used only for explanations and never for ids."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple, Self, TypeVar

Symbol = TypeVar("Symbol", str, bytes)
RUNNERS_UP = 3
# Both libraries score an unknown character this far below their rarest piece.
UNKNOWN_PENALTY = 10


class Merge(NamedTuple):
    """Joins symbols [start, middle) with [middle, end). For symbol BPE, `rank` is the sweep."""

    start: int
    middle: int
    end: int
    rank: int
    piece: str


class Match(NamedTuple):
    """One WordPiece step: the longer candidates that failed, then the piece found, if any."""

    tried: list[str]
    piece: str | None


class Split(NamedTuple):
    """One way in which Unigram could split a word."""

    pieces: list[str]
    score: float
    # The characters among them that the vocabulary lacks.
    lacking: Sequence[str] = ()


@dataclass(frozen=True)
class Word:
    """One piece from the pre-tokenizer, and what the model did with it."""

    text: str
    method: Literal["added", "lookup", "merges", "sweeps", "longest", "likeliest"]
    ids: list[int]
    symbols: list[str] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    # The winner first.
    splits: list[Split] = field(default_factory=list)
    # Symbols that the vocabulary lacks, with what replaced each.
    fallbacks: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def added(cls, text: str, id_: int) -> Self:
        return cls(text, "added", [id_])


class Trace(NamedTuple):
    """The normalized text, and the steps for each of its words."""

    normalized: str
    words: list[Word]

    @classmethod
    def joined(cls, traces: Iterable["Trace"]) -> "Trace":
        parts = list(traces)
        return cls("".join(t.normalized for t in parts), [w for t in parts for w in t.words])


def merge_by_rank(
    symbols: Sequence[Symbol],
    join: Callable[[Symbol, Symbol], tuple[int, Symbol] | None],
    show: Callable[[Symbol], str],
) -> tuple[list[Symbol], list[Merge]]:
    """BPE: join the neighbours of lowest rank, leftmost first, until no pair has a rank.

    With ranks ("l", "o") 0 and ("lo", "w") 1: l o w -> lo w -> low.
    """
    parts, bounds, merges = list(symbols), list(range(len(symbols) + 1)), []

    def rank_at(index: int) -> float:
        pair = join(parts[index], parts[index + 1]) if index + 1 < len(parts) else None
        return pair[0] if pair else inf

    ranks = [rank_at(index) for index in range(len(parts))]
    while ranks and min(ranks) < inf:
        at = ranks.index(min(ranks))
        rank, merged = join(parts[at], parts[at + 1]) or (0, parts[at])
        merges.append(Merge(bounds[at], bounds[at + 1], bounds[at + 2], rank, show(merged)))
        parts[at : at + 2] = [merged]
        del bounds[at + 1], ranks[at + 1]
        for index in range(max(at - 1, 0), at + 1):
            ranks[index] = rank_at(index)
    return parts, merges


def longest_matches(word: str, pieces: Mapping[str, int], prefix: str) -> list[Match]:
    """WordPiece: take the longest piece that starts the rest: "unfit" -> un ##fit."""
    matches, start = [], 0
    while start < len(word):
        tried: list[str] = []
        for end in range(len(word), start, -1):
            candidate = (prefix if start else "") + word[start:end]
            if candidate in pieces:
                matches.append(Match(tried, candidate))
                start = end
                break
            tried.append(candidate)
        else:
            return [*matches, Match(tried, None)]
    return matches


class Unigram:
    """Scores a split as the sum of its pieces' log probabilities."""

    def __init__(self, scores: Mapping[str, float]) -> None:
        self._scores = scores
        self._unknown = min(scores.values()) - UNKNOWN_PENALTY
        self._longest = max(map(len, scores))

    def splits(self, word: str, chosen: Sequence[str]) -> list[Split]:
        """The library's split and the best others. Scores often tie, and the library decides."""
        pieces = [p for piece in chosen for p in ([piece] if piece in self._scores else piece)]
        score = sum(self._scores.get(piece, self._unknown) for piece in pieces)
        lacking = [piece for piece in dict.fromkeys(pieces) if piece not in self._scores]
        winner = Split(pieces, score, lacking)
        others = [split for split in self._best(word) if split.pieces != pieces]
        return [winner, *others[:RUNNERS_UP]]

    def _best(self, word: str) -> list[Split]:
        # best[end] holds (score, start of the last piece, which of best[start] it extends).
        best: list[list[tuple[float, int, int]]] = [[(0, 0, 0)]]
        for end in range(1, len(word) + 1):
            options = [
                (before[0] + self._scores.get(word[start:end], self._unknown), start, place)
                for start in range(max(0, end - self._longest), end)
                if word[start:end] in self._scores or start == end - 1
                for place, before in enumerate(best[start])
            ]
            best.append(sorted(options, reverse=True)[: RUNNERS_UP + 1])
        splits = []
        for place, (score, _, _) in enumerate(best[-1]):
            pieces, end = [], len(word)
            while end:
                _, start, place = best[end][place]
                pieces.append(word[start:end])
                end = start
            splits.append(Split(pieces[::-1], score))
        return splits
