"""The BPE of the book "Build a Large Language Model (From Scratch)", which has no library.

It works on characters, with `Ġ` for a space. A word that is a token is taken whole. Any other is
swept from left to right, joining each pair that has a merge, whenever that merge was learned.
"""

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise

import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError
from explorer.core.tokens import Kind, Tokenization
from explorer.core.wording import quoted
from explorer.engines.engine import Facts
from explorer.engines.specials import PlainTextEngine, Specials
from explorer.engines.steps import Merge, Trace, Word
from explorer.engines.vocabulary import Vocabulary

# Whitespace other than spaces and line breaks ends a word, and is lost.
LOST = re.compile(r"[^\S \r\n]")
WORD = re.compile(rf"(?: {LOST.pattern}*)?\S+|[ \r\n]")


class LeftToRightEngine(PlainTextEngine):
    vocabulary: Vocabulary

    def __init__(self, pieces: Mapping[int, str], merges: Mapping[tuple[int, int], int]) -> None:
        self._merges, made = merges, set(merges.values())
        specials = {piece: id_ for id_, piece in pieces.items() if piece[1:] and id_ not in made}
        self._specials = Specials(specials)
        self._ids = {piece: id_ for id_, piece in pieces.items() if piece not in specials}
        spelled = {id_: piece.replace("Ġ", " ").encode() for id_, piece in pieces.items()}
        kinds = dict.fromkeys(specials.values(), Kind.SPECIAL)
        self.vocabulary = Vocabulary(spelled, kinds, pieces)
        self.facts = Facts("built in", "left-to-right BPE", self.vocabulary.size, specials)
        self.merge_order = {(spelled[a], spelled[b]): rank for rank, (a, b) in enumerate(merges)}

    def _word(self, text: str) -> Word:
        word = text.replace(" ", "Ġ")
        if word in self._ids:
            return Word(text, "lookup", [self._ids[word]])
        if absent := set(word).difference(self._ids):
            raise ExplorerError(
                f"The vocabulary lacks {quoted(min(absent))}, and has no unknown token. "
                "Train it on text that has this character."
            )
        ids, starts = [self._ids[character] for character in word], list(range(len(word) + 1))
        merges, sweep = [], 0
        while any(pair in self._merges for pair in pairwise(ids)):
            sweep, at, swept, kept = sweep + 1, 0, [], []
            while at < len(ids):
                joined = self._merges.get(tuple(ids[at : at + 2]))  # type: ignore[arg-type]
                swept.append(ids[at] if joined is None else joined)
                kept.append(starts[at])
                if joined is not None:
                    start, middle, end = starts[at : at + 3]
                    merges.append(Merge(start, middle, end, sweep, word[start:end]))
                at += 1 if joined is None else 2
            ids, starts = swept, [*kept, len(word)]
        return Word(text, "sweeps", ids, list(word), merges)

    def _words(self, text: str) -> list[Word]:
        found = WORD.findall(text)
        distinct = {word: self._word(LOST.sub("", word)) for word in dict.fromkeys(found)}
        return [distinct[word] for word in found]

    def _encode_plain(self, text: str) -> Tokenization:
        ids = [id_ for word in self._words(text) for id_ in word.ids]
        # Pieces are counted in characters, as a typed Ġ has two bytes and a space has one.
        bounds = [0, *accumulate(len(self.vocabulary.pieces[id_]) for id_ in ids)]
        offsets = np.flatnonzero(~align.inside_character(LOST.sub("", text).encode()))
        marked = LOST.sub(lambda lost: "\t" * len(lost[0].encode()), text).encode()
        spans = align.over_kept(np.diff(offsets[bounds]), np.frombuffer(marked, np.uint8) != 9)
        numbers = np.array(ids, np.int64)
        return self.vocabulary.tokenization(text.encode(), numbers, spans, rewritten="Ġ" in text)

    def _trace_plain(self, text: str) -> Trace:
        return Trace(text, self._words(text))
