"""Two tokenizers, and the ways in which their ids for a text can differ."""

from collections.abc import Callable, Sequence
from enum import Enum, auto

import numpy as np

from explorer.core.tokens import Flags, Ints, Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.tools.compare.side import Encoding, Result, Side, decoded, on_both
from explorer.tools.compare.vocabulary_changes import Changes, changes

# From this many characters, a text is worth a second thread.
LONG_TEXT = 5000


class Difference(Enum):
    SAME = auto()
    # The same tokens, under other ids.
    RENUMBERED = auto()
    # NEW uses a token that was added.
    ADDED = auto()
    OTHER_TOKENS = auto()


class Pair:
    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        self.has_server = bool(old.facts.server or new.facts.server)
        self.notes = [note for side in (old, new) if side.facts.server for note in side.facts.notes]
        # None if either cannot list its vocabulary.
        self.changes: Changes | None = None
        if old.vocabulary and new.vocabulary:
            self.changes = changes(old.vocabulary, new.vocabulary)
            self._old_ids = np.full(new.vocabulary.size, -1)
            self._old_ids[list(self.changes.kept.values())] = list(self.changes.kept)
            self._added = self._old_ids < 0
            self._added[self._newly_matched()] = True

    def _newly_matched(self) -> list[int]:
        """Tokens that OLD has too, but that only NEW looks for in a text before it splits it."""
        before, now = self.old.marked(), self.new.marked()
        found = []
        for (name, id_), old in zip(now.items(), self.old.encode(list(now)), strict=True):
            if name not in before or (old and before[name] not in old.ids):
                found.append(id_)
        return found

    def marked_names(self) -> list[str]:
        """The special and added tokens of either tokenizer."""
        return list({**self.old.marked(), **self.new.marked()})

    @property
    def unrelated(self) -> bool:
        """Whether OLD and NEW are two vocabularies, and not two versions of one."""
        return bool(self.changes and self.changes.moved and self.changes.removed)

    @property
    def same_tokens(self) -> bool:
        """Whether OLD and NEW have the same tokens under the same ids."""
        found = self.changes
        return bool(found and not (found.moved or found.removed or found.added))

    def as_old(self, new_ids: Ints) -> Ints:
        """OLD's ids for the same tokens, or -1."""
        return self._old_ids[new_ids] if self.changes else new_ids

    def added(self, new_ids: Ints) -> Flags:
        return self._added[new_ids] if self.changes else np.zeros(len(new_ids), bool)

    def encode(
        self, texts: Sequence[str], decode: bool = False
    ) -> list[tuple[Encoding | None, Encoding | None]]:
        """OLD's and NEW's encoding of each text."""
        slow = sum(map(len, texts)) >= LONG_TEXT
        return list(zip(*self.each(lambda side: side.encode(texts, decode), slow), strict=True))

    def each(self, work: Callable[[Side], Result], slow: bool = True) -> tuple[Result, Result]:
        # A user's class may not be safe in threads.
        if slow and self.changes:
            return on_both(work, self.old, self.new)
        return work(self.old), work(self.new)

    def difference_on(self, text: str) -> Difference:
        return self.difference(*self.encode([text])[0])

    def difference(self, old: Encoding | None, new: Encoding | None) -> Difference:
        if old is None or new is None:
            return Difference.SAME if old is new else Difference.OTHER_TOKENS
        if np.array_equal(old.ids, new.ids):
            return Difference.SAME
        if np.array_equal(old.ids, self.as_old(new.ids)):
            return Difference.RENUMBERED
        return Difference.ADDED if self.added(new.ids).any() else Difference.OTHER_TOKENS

    def decodings(self, old: Encoding | None) -> tuple[str | None, str | None]:
        """The text that each side decodes from OLD's tokens, leaving out those that NEW lacks."""
        if old is None:
            return None, None
        old_ids = new_ids = old.ids
        if self.changes and (self.changes.moved or self.changes.removed):
            kept = self.changes.kept
            new_ids = np.array([kept.get(id_, -1) for id_ in old.ids.tolist()], np.int64)
            old_ids, new_ids = old_ids[new_ids >= 0], new_ids[new_ids >= 0]
        ids = {self.old: old_ids, self.new: new_ids}
        return self.each(lambda side: side.run(decoded, ids[side]), len(old_ids) >= LONG_TEXT // 2)

    def differing_spans(self, text: str) -> list[tuple[int, int, bool]]:
        """Each span of bytes whose tokens differ, and whether an added token is among them."""
        old, new = self.each(
            lambda side: side.run(Tokenizer.tokenize, text), len(text) >= LONG_TEXT
        )
        old_keys, new_keys = _keys(old, old.ids), _keys(new, self.as_old(new.ids))
        only_old, only_new = ~np.isin(old_keys, new_keys), ~np.isin(new_keys, old_keys)
        starts = np.concatenate([old.starts[only_old], new.starts[only_new]])
        ends = np.concatenate([old.ends[only_old], new.ends[only_new]])
        added = np.concatenate([np.zeros(only_old.sum(), bool), self.added(new.ids[only_new])])
        if not len(starts):
            return []
        order = np.argsort(starts, kind="stable")
        starts, ends, added = starts[order], np.maximum.accumulate(ends[order]), added[order]
        firsts = np.flatnonzero(np.append(True, starts[1:] > ends[:-1]))
        found = (
            starts[firsts],
            np.maximum.reduceat(ends, firsts),
            np.add.reduceat(added, firsts) > 0,
        )
        return list(zip(*(column.tolist() for column in found), strict=True))


def _keys(tokens: Tokenization, ids: Ints) -> Ints:
    """One number for each token, which holds its id and its offset."""
    return (tokens.starts.astype(np.int64) << 33) + ids + 1
