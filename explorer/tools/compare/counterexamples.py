"""The texts that two tokenizers encode or decode differently, each shrunk to a minimal example."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from explorer.checks.probe_texts import shrink
from explorer.checks.registry import REGISTRY, Fault
from explorer.core.errors import ExplorerError, ServerFailed
from explorer.core.findings import Finding, Severity
from explorer.core.tokens import whole_characters
from explorer.core.wording import quoted
from explorer.runtime import progress
from explorer.tools.compare.pair import IdChange, Pair, RoundTrip

# Short texts are joined in batches, since a call costs more than a word does.
BATCH = 2000
# A library may share the batches of one call among the cores.
BATCHES_A_CALL = 16
# Bytes kept on each side of a differing span, until it differs on its own.
MARGINS = (0, 1, 4, 16, 128)
# Each newline that is left out spares the libraries a word.
BETWEEN_WORDS = re.compile(r"\n(?= [^\W\d_]{4})(?<=\w\n)")
DECODES_DIFFERENTLY = REGISTRY["search"].state(
    "decodes-differently",
    "error",
    "The same tokens are decoded as a different text.",
    "Give both the same decoder.",
    details="Only a warning if two libraries differ only in removing spaces beside punctuation.",
)
# llama.cpp and transformers take these spaces out when they decode for some models.
TIDIED_SPACES = re.compile(r" +(?=[.,?!']|n't)|(?<=') +")


def shape(text: str) -> tuple[object, ...]:
    """A text's runs of Unicode categories: (Lu, Ll) for "Cat". One shape suggests one cause."""
    classes = (c if c.isspace() else (unicodedata.category(c), c.isascii()) for c in text)
    return tuple(name for name, _ in groupby(classes))


def _joined(batch: Sequence[str]) -> str:
    """A batch as one text, with newlines between its texts, except before a space and a word."""
    return batch[0] if len(batch) == 1 else BETWEEN_WORDS.sub("", "\n".join(batch))


class Counterexamples:
    def __init__(self, pair: Pair, most: int, decode: bool = False) -> None:
        """Collects up to `most` examples for each family of texts. `decode` compares decoders."""
        self._pair, self._decode = pair, decode
        # The shrunk texts, by the kind of difference.
        self.found: dict[IdChange, list[str]] = {difference: [] for difference in IdChange}
        self.decodings = Decodings(pair)
        # For OLD and for NEW, by id: whether that token has come out of some text.
        self.seen = [
            np.zeros(side.vocabulary.size if side.vocabulary else 0, bool)
            for side in (pair.old, pair.new)
        ]
        self.tried, self._batch = 0, BATCH
        self._room = self._most = most
        self._shapes: set[tuple[object, ...]] = set()
        self._due_to_added: set[str] = set()

    def start_family(self) -> None:
        self.tried, self._room = 0, self._most

    @property
    def has_enough(self) -> bool:
        """Whether this family has given all the examples that are wanted, and tries no more."""
        return self._room <= 0

    def try_alone(self, texts: Sequence[str]) -> None:
        self._try([[text] for text in texts], BATCH, self._decode)

    def try_joined(self, texts: Sequence[str], decode: bool = True) -> None:
        batches = [texts[at : at + self._batch] for at in range(0, len(texts), self._batch)]
        self._try(batches, BATCHES_A_CALL, decode and self._decode)

    def _try(self, batches: Sequence[Sequence[str]], a_call: int, decode: bool) -> None:
        """Tries each batch as one text."""
        for at in range(0, len(batches), a_call):
            if self.has_enough:
                return
            progress.checkpoint()
            some = batches[at : at + a_call]
            texts = [_joined(batch) for batch in some]
            try:
                encodings = self._pair.encode(texts, decode)
            except ServerFailed:  # A server may limit the length of a text.
                if (longest := max(map(len, some))) == 1:
                    raise
                self._batch = longest // 2
                self.try_joined([text for batch in batches[at:] for text in batch], decode)
                return
            for batch, text, (old, new) in zip(some, texts, encodings, strict=True):
                if (old or new) and not self.has_enough:
                    self._judge(text, old, new, decode)
                    self.tried += len(batch)
                elif len(batch) > 1:
                    self.try_alone(batch)

    def _judge(self, text: str, old: RoundTrip | None, new: RoundTrip | None, decode: bool) -> None:
        for seen, encoding in zip(self.seen, (old, new), strict=True):
            if encoding and len(seen):
                seen.put(encoding.ids, True, mode="clip")
        if decode and old:
            self.decodings.try_text(text, old, new)
        difference = self._pair.difference(old, new)
        if difference == IdChange.SAME:
            return
        if difference != IdChange.RENUMBERED and old and new:
            explained = self._try_each_span(text)
            if explained and difference == IdChange.OTHER_TOKENS and self.found[difference]:
                return
        self._keep(text, difference)

    def _try_each_span(self, text: str) -> bool:
        """Tries each differing span alone, so that an added token cannot hide a fault beside it."""
        source, spans = text.encode(), self._pair.differing_spans(text)
        for start, end, added in spans:
            if self.has_enough:
                break
            if added:
                continue
            windows = [whole_characters(source, start - margin, end + margin) for margin in MARGINS]
            if shape(windows[0]) in self._shapes or windows[1] in self._due_to_added:
                continue
            progress.checkpoint()
            for window in dict.fromkeys(windows):
                difference = self._pair.difference_on(window)
                if difference == IdChange.OTHER_TOKENS:
                    self._keep(window, difference)
                    self._shapes.add(shape(windows[0]))
                    break
                if difference == IdChange.ADDED:
                    self._due_to_added.add(windows[1])
                    break
        return bool(spans)

    def _keep(self, text: str, difference: IdChange) -> None:
        found = self.found[difference]
        if difference == IdChange.OTHER_TOKENS:
            if self.has_enough:
                return
            self._room -= 1
        elif found:
            return  # One example shows it all: the vocabularies' findings list the rest.
        example = shrink(text, lambda part: self._pair.difference_on(part) == difference)
        if example not in found:
            found.append(example)


class Decodings:
    """Finds tokens that two tokenizers decode as different text."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._examples: dict[Severity, str] = {}
        self._decoded_any = False

    def try_text(self, text: str, old: RoundTrip, new: RoundTrip | None) -> None:
        self._decoded_any |= old.decoded is not None
        alike = new and old.decoded == new.decoded and np.array_equal(old.ids, new.ids)
        if alike or "error" in self._examples:
            return
        severity = self._difference(old)
        if severity and severity not in self._examples:
            self._examples[severity] = shrink(
                text, lambda part: self._difference(self._pair.old.encode([part])[0]) == severity
            )

    def _difference(self, old: RoundTrip | None) -> Severity | None:
        first, second = self._pair.decodings(old)
        if first == second:
            return None
        one_library = self._pair.old.facts.library == self._pair.new.facts.library
        if one_library or first is None or second is None:
            return "error"
        is_tidied = TIDIED_SPACES.sub("", first) == TIDIED_SPACES.sub("", second)
        return "warning" if is_tidied else "error"

    def findings(self) -> Iterator[Finding]:
        pair = self._pair
        if not (self._decoded_any or self._examples):
            raise ExplorerError(f"{pair.old.name} decoded none of the texts.")
        for severity, text in self._examples.items():
            decoded = pair.decodings(pair.old.encode([text])[0])
            old, new = ("an error" if one is None else quoted(one) for one in decoded)
            message = (
                f"The tokens of {quoted(text)} are decoded as {old} by {pair.old.name}, but as "
                f"{new} by {pair.new.name}."
            )
            fix = ""
            if severity == "warning":
                message += " One library removes spaces beside punctuation."
                fix = "Decode token by token, or with clean_up_tokenization_spaces=False."
            yield DECODES_DIFFERENTLY.finding(Fault(message, fix, severity, text))
