"""Tries texts on two tokenizers, and shrinks each on which they disagree."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

from explorer import progress
from explorer.doctor.compare.decoding import Decodings
from explorer.doctor.compare.pair import Pair, Verdict
from explorer.doctor.compare.shrink import shrunk
from explorer.doctor.compare.side import Cut
from explorer.tokens import whole_characters

# Short texts are joined in batches, since a call costs more than a word does.
BATCH = 2000
# For each family of probes. More would only repeat the same causes.
MOST_EXAMPLES = 8
# Bytes kept on each side of a differing stretch, until it differs on its own.
MARGINS = (0, 1, 4, 16, 128)


def shape(text: str) -> tuple[str, ...]:
    """Texts of one shape likely differ for one reason: "Cat" and "Dog" are both (Lu, Ll)."""
    classes = (c if c.isspace() else unicodedata.category(c) + "+" * (c > "\x7f") for c in text)
    return tuple(name for name, _ in groupby(classes))


class Hunt:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        # The shrunk texts, by what is wrong with them.
        self.found: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
        self.decodings = Decodings(pair)
        # The ids that have come out of OLD or NEW.
        self.seen: tuple[set[int], set[int]] = (set(), set())
        self.tried = 0
        self._room = MOST_EXAMPLES
        self._shapes: set[tuple[str, ...]] = set()
        self._cleared: set[str] = set()

    def start_family(self) -> None:
        self.tried, self._room = 0, MOST_EXAMPLES

    def each(self, texts: Sequence[str]) -> None:
        for at in range(0, len(texts), BATCH):
            if self._room <= 0:
                return
            progress.checkpoint()
            batch = texts[at : at + BATCH]
            cuts = zip(self._pair.old.encode(batch), self._pair.new.encode(batch), strict=True)
            for text, (old, new) in zip(batch, cuts, strict=True):
                self._judge(text, old, new)
                self.tried += old is not None or new is not None

    def joined(self, texts: Sequence[str], decode: bool = True) -> None:
        for at in range(0, len(texts), BATCH):
            if self._room <= 0:
                return
            progress.checkpoint()
            batch = texts[at : at + BATCH]
            text = "\n".join(batch)
            old, new = self._pair.encode(text)
            if old is None and new is None:
                self.each(batch)
            else:
                self._judge(text, old, new, decode)
                self.tried += len(batch)

    def _judge(self, text: str, old: Cut | None, new: Cut | None, decode: bool = True) -> None:
        for seen, cut in zip(self.seen, (old, new), strict=True):
            seen.update(cut.ids.tolist() if cut else ())
        if decode:
            self.decodings.look_at(text, old)
        verdict = self._pair.verdict(old, new)
        if verdict == Verdict.SAME:
            return
        if verdict != Verdict.RENUMBERED and old and new:
            explained = self._look_closer(text.encode(), old, new)
            if explained and verdict == Verdict.OTHER_TOKENS and self.found[verdict]:
                return
        self._keep(text, verdict)

    def _look_closer(self, source: bytes, old: Cut, new: Cut) -> bool:
        """Each differing stretch alone, so that an added token cannot hide a fault beside it."""
        spans = self._pair.differing_spans(old, new)
        for start, end, added in spans:
            if self._room <= 0:
                break
            if added:
                continue
            windows = [whole_characters(source, start - margin, end + margin) for margin in MARGINS]
            if shape(windows[0]) in self._shapes or windows[1] in self._cleared:
                continue
            progress.checkpoint()
            for window in dict.fromkeys(windows):
                verdict = self._pair.verdict_on(window)
                if verdict == Verdict.OTHER_TOKENS:
                    self._keep(window, verdict)
                    self._shapes.add(shape(windows[0]))
                    break
                if verdict == Verdict.ADDED:
                    self._cleared.add(windows[1])
                    break
        return bool(spans)

    def _keep(self, text: str, verdict: Verdict) -> None:
        found = self.found[verdict]
        if verdict == Verdict.OTHER_TOKENS:
            if self._room <= 0:
                return
            self._room -= 1
        elif found:
            return  # One example shows it all: the vocabularies' findings list the rest.
        example = shrunk(text, lambda part: self._pair.verdict_on(part) == verdict)
        if example not in found:
            found.append(example)
