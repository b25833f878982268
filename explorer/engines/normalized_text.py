"""`NormalizedText`: a text as a normalizer leaves it, with the way back to the original bytes.

Tokens spell the normalized text, so they are located there. A library's offsets alone would leave
a composed accent outside its token, and would not say which bytes inside a token were removed.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from string import whitespace

import numpy as np
import regex

from explorer.core import align
from explorer.core.tokens import Ints

# The marks and Hangul letters that may be composed into the character before them.
MARK = r"[\p{M}\p{Grapheme_Extend}\u1160-\u11ff]"
COMPOSABLE = rf"\S{MARK}+"
ASCII = bytes(range(128))


class Rewrites:
    """A normalizer's replacement for each character, as in the middle of a word.

    `phrases` are the longer strings that it replaces as a whole, as ALBERT's does "``".
    """

    def __init__(self, normalize: Callable[[str], str], phrases: Iterable[str] = ()) -> None:
        @lru_cache(maxsize=50_000)
        def of(part: str) -> str:
            # The digits keep off the rules for a text's ends, such as a prefix or a strip.
            framed = normalize(f"0{part}0")
            if framed.count("0") < 2:
                return part
            inner = framed[framed.index("0") + 1 : framed.rindex("0")]
            return inner.strip() or inner  # BERT pads a Chinese character with spaces.

        self.of = of
        self._phrases = [phrase for phrase in phrases if len(phrase.strip()) > 1]

    def pattern(self, text: str, spelled: bytes, exact: bool) -> str:
        """A regular expression for the parts of this text that change. It is "" if none does."""
        choices = [regex.escape(phrase) for phrase in self._phrases if phrase in text]
        data = text.encode()
        rare = set(data.translate(None, ASCII).decode())
        if regex.search(MARK, "".join(rare)):
            clusters = set(regex.findall(COMPOSABLE, text))
            if any(self.of(cluster) != "".join(map(self.of, cluster)) for cluster in clusters):
                choices.append(COMPOSABLE)
        changed = ""
        for character in [*rare, *map(chr, ASCII)]:
            new = self.of(character)
            # An added token is matched before the normalizer, and may hold what that removes.
            if new == character or (not new and character.encode() in spelled):
                continue
            resizes = len(new.encode()) != len(character.encode()) and character not in whitespace
            if (exact or resizes) and character in text:
                changed += regex.escape(character)
        return "|".join([*choices, f"[{changed}]"] if changed else choices)


class NormalizedText:
    """A normalized text. `data` is its UTF-8: under BERT, that of "É\\x04a" is b"ea".

    `spelled` is the tokens' bytes. Unless it must be `exact`, to be searched, the changes that move
    no byte are left out. That is quicker, and a line break that becomes a space is shown as lost.
    """

    def __init__(self, text: str, rewrites: Rewrites | None, spelled: bytes, exact: bool) -> None:
        self.source = self.data = text.encode()
        pattern = rewrites.pattern(text, spelled, exact) if rewrites else ""
        self._is_changed = bool(pattern)
        if not (rewrites and pattern):
            return
        # Unchanged stretches and matches alternate.
        parts = regex.split(f"({pattern})", text)
        old = list(map(str.encode, parts))
        new = old.copy()
        new[1::2] = map(str.encode, map(rewrites.of, parts[1::2]))
        self.data = b"".join(new)
        old_lengths, new_lengths = (_lengths(some) for some in (old, new))
        was, now = align.end_to_end(old_lengths), align.end_to_end(new_lengths)
        differs = np.fromiter(map(bytes.__ne__, old, new), bool, len(old)).repeat(new_lengths)
        # For each byte of `data`, the span of the source that it came from.
        same = np.arange(len(self.data)) + (was.starts - now.starts).repeat(new_lengths)
        self._firsts = np.where(differs, was.starts.repeat(new_lengths), same)
        self._lasts = np.where(differs, was.ends.repeat(new_lengths), same + 1)
        self._removed = np.flatnonzero((new_lengths == 0).repeat(old_lengths))

    def forward(self, spans: align.Spans) -> align.Spans:
        """Spans in the source, as spans in `data`."""
        if not self._is_changed:
            return spans
        starts = self._lasts.searchsorted(spans.starts, "right")
        ends = self._firsts.searchsorted(spans.ends)
        return align.Spans(starts, np.where(spans.starts < spans.ends, ends, starts))

    def back(self, spans: align.Spans) -> align.Spans:
        """Spans in `data`, as spans in the source. Of the tokens for one `½`, the first has it."""
        if not self._is_changed:
            return spans
        starts = np.append(self._firsts, len(self.source))[spans.starts]
        ends = np.where(spans.starts < spans.ends, np.append(0, self._lasts)[spans.ends], starts)
        ends = np.maximum.accumulate(ends)
        starts = np.maximum(starts, np.append(0, ends)[:-1])
        skipped = map(np.arange, self._firsts[spans.bridged], self._lasts[spans.bridged])
        return align.bridging(starts, ends, np.unique(np.concatenate([self._removed, *skipped])))


def _lengths(parts: list[bytes]) -> Ints:
    return np.fromiter(map(len, parts), np.int64, len(parts))
