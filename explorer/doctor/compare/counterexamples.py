"""The texts on which two tokenizers disagree, each shrunk to a minimal example."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

from explorer import progress
from explorer.doctor.compare.decoding import Decodings
from explorer.doctor.compare.pair import Difference, Pair
from explorer.doctor.compare.shrink import shrink
from explorer.doctor.compare.side import Cut
from explorer.tokens import whole_characters

# Short texts are joined in batches, since a call costs more than a word does.
BATCH = 2000
# For each family of probes. More would only repeat the same causes.
MOST_EXAMPLES = 8
# Bytes kept on each side of a differing span, until it differs on its own.
MARGINS = (0, 1, 4, 16, 128)


def shape(text: str) -> tuple[object, ...]:
    """A text's runs of Unicode categories: (Lu, Ll) for "Cat". One shape suggests one cause."""
    classes = (c if c.isspace() else (unicodedata.category(c), c.isascii()) for c in text)
    return tuple(name for name, _ in groupby(classes))


class Counterexamples:
    def __init__(self, pair: Pair, most: int = MOST_EXAMPLES) -> None:
        self._pair = pair
        # The shrunk texts, by the kind of difference.
        self.found: dict[Difference, list[str]] = {difference: [] for difference in Difference}
        self.decodings = Decodings(pair)
        # The ids that have come out of OLD or NEW.
        self.seen: tuple[set[int], set[int]] = (set(), set())
        self.tried = 0
        self._room = self._most = most
        self._shapes: set[tuple[object, ...]] = set()
        self._due_to_added: set[str] = set()

    def start_family(self) -> None:
        self.tried, self._room = 0, self._most

    def try_alone(self, texts: Sequence[str], decode: bool = True) -> None:
        for at in range(0, len(texts), BATCH):
            if self._room <= 0:
                return
            progress.checkpoint()
            batch = texts[at : at + BATCH]
            cuts = zip(self._pair.old.encode(batch), self._pair.new.encode(batch), strict=True)
            for text, (old, new) in zip(batch, cuts, strict=True):
                self._judge(text, old, new, decode)
                self.tried += old is not None or new is not None

    def try_joined(self, texts: Sequence[str], decode: bool = True) -> None:
        for at in range(0, len(texts), BATCH):
            if self._room <= 0:
                return
            progress.checkpoint()
            batch = texts[at : at + BATCH]
            text = "\n".join(batch)
            old, new = self._pair.encode(text)
            if old is None and new is None:
                self.try_alone(batch, decode)
            else:
                self._judge(text, old, new, decode)
                self.tried += len(batch)

    def _judge(self, text: str, old: Cut | None, new: Cut | None, decode: bool) -> None:
        for seen, cut in zip(self.seen, (old, new), strict=True):
            seen.update(cut.ids.tolist() if cut else ())
        if decode:
            self.decodings.try_text(text, old)
        difference = self._pair.difference(old, new)
        if difference == Difference.SAME:
            return
        if difference != Difference.RENUMBERED and old and new:
            explained = self._try_each_span(text.encode(), old, new)
            if explained and difference == Difference.OTHER_TOKENS and self.found[difference]:
                return
        self._keep(text, difference)

    def _try_each_span(self, source: bytes, old: Cut, new: Cut) -> bool:
        """Tries each differing span alone, so that an added token cannot hide a fault beside it."""
        spans = self._pair.differing_spans(old, new)
        for start, end, added in spans:
            if self._room <= 0:
                break
            if added:
                continue
            windows = [whole_characters(source, start - margin, end + margin) for margin in MARGINS]
            if shape(windows[0]) in self._shapes or windows[1] in self._due_to_added:
                continue
            progress.checkpoint()
            for window in dict.fromkeys(windows):
                difference = self._pair.difference_on(window)
                if difference == Difference.OTHER_TOKENS:
                    self._keep(window, difference)
                    self._shapes.add(shape(windows[0]))
                    break
                if difference == Difference.ADDED:
                    self._due_to_added.add(windows[1])
                    break
        return bool(spans)

    def _keep(self, text: str, difference: Difference) -> None:
        found = self.found[difference]
        if difference == Difference.OTHER_TOKENS:
            if self._room <= 0:
                return
            self._room -= 1
        elif found:
            return  # One example shows it all: the vocabularies' findings list the rest.
        example = shrink(text, lambda part: self._pair.difference_on(part) == difference)
        if example not in found:
            found.append(example)
