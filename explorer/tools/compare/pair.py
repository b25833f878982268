"""The two tokenizers that are compared, OLD and NEW: how their vocabularies and ids differ."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

import numpy as np

from explorer import worker
from explorer.checks.registry import skipping_refusal
from explorer.core.tokens import Flags, Ints, Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.engines.vocabulary import Vocabulary
from explorer.loading.build import tokenizer_for
from explorer.loading.spec import Spec
from explorer.worker import Task
from explorer.worker.description import describe

Item = TypeVar("Item")
Result = TypeVar("Result")
# From this many characters, a text is worth a second thread.
LONG_TEXT = 5000


def on_both(work: Callable[[Item], Result], old: Item, new: Item) -> tuple[Result, Result]:
    """`work(old)` and `work(new)`, in two threads."""
    pool = ThreadPoolExecutor(1)
    try:
        later = pool.submit(copy_context().run, work, new)
        return work(old), later.result()
    finally:
        pool.shutdown(wait=False)


class RoundTrip(NamedTuple):
    """One tokenizer's ids for a text, and the text that it decodes them as."""

    ids: Ints
    # None if decoding was not asked for, or failed.
    decoded: str | None = None


class Side:
    """One of the two tokenizers, which may live in this process or in a worker."""

    def __init__(self, source: Tokenizer | Spec) -> None:
        # A server is asked once whether it has changed, and not at each step.
        if isinstance(source, Spec) and source.is_remote:
            source = tokenizer_for(source)
        self.name, self._source = source.name, source
        description = self.run(describe, True)
        self.facts, self.vocabulary = description.facts, description.vocabulary

    def run(self, function: Callable[..., Result], *args: Any) -> Result:
        """`function(tokenizer, *args)`, wherever the tokenizer lives."""
        if isinstance(self._source, Tokenizer):
            return function(self._source, *args)
        return worker.run(Task.COMPARE_STEP, function, self._source, *args)

    def encode(self, texts: Sequence[str], decode: bool = False) -> list[RoundTrip | None]:
        """Each text's ids, or None if the tokenizer refuses it."""
        return self.run(_encode, texts, decode)

    def marked(self) -> dict[str, int]:
        return self.facts.marked(self.vocabulary)


def _encode(tokenizer: Tokenizer, texts: Sequence[str], decode: bool) -> list[RoundTrip | None]:
    with skipping_refusal():
        rows = tokenizer.ids_of(texts)
        return [RoundTrip(ids, decoded(tokenizer, ids) if decode else None) for ids in rows]
    return [None] if len(texts) == 1 else [_encode(tokenizer, [one], decode)[0] for one in texts]


def decoded(tokenizer: Tokenizer, ids: Ints) -> str | None:
    with skipping_refusal():
        return tokenizer.decode(ids.tolist())
    return None


class Changes(NamedTuple):
    """The tokens kept, moved, removed and added, matched by their bytes."""

    # Old id to new id, for every token that both have.
    kept: dict[int, int]
    # Old ids.
    moved: list[int]
    removed: list[int]
    # New ids.
    added: list[int]


def changes(old: Vocabulary, new: Vocabulary) -> Changes:
    same_pieces = old.pieces == new.pieces or not (old.pieces and new.pieces)
    if same_pieces and old.spellings == new.spellings:  # The usual case, found quickly.
        return Changes(dict(zip(old.spellings, old.spellings, strict=True)), [], [], [])
    kept = {id_: id_ for id_ in old.spellings if _stayed(old, new, id_)}
    unclaimed = defaultdict(list)
    for id_ in sorted(new.spellings.keys() - kept.keys()):
        unclaimed[new.spellings[id_]].append(id_)
    moved, removed = [], []
    for id_ in sorted(old.spellings.keys() - kept.keys()):
        same_bytes = unclaimed.get(old.spellings[id_])
        if not same_bytes:
            removed.append(id_)
            continue
        kept[id_] = min(same_bytes, key=lambda n: (new.piece(n) != old.piece(id_), n != id_))
        same_bytes.remove(kept[id_])
        if kept[id_] != id_:
            moved.append(id_)
    return Changes(kept, moved, removed, sorted(n for ids in unclaimed.values() for n in ids))


def _stayed(old: Vocabulary, new: Vocabulary, id_: int) -> bool:
    if id_ not in new.spellings:
        return False
    was, now = old.pieces.get(id_), new.pieces.get(id_)
    # `ing` and `##ing`, or `A` and `<0x41>`, have the same bytes, and only their pieces differ.
    if was and now:
        return was == now
    return old.spellings[id_] == new.spellings[id_]


class IdChange(Enum):
    """How NEW's ids for a text differ from OLD's."""

    SAME = auto()
    # The same tokens, under other ids.
    RENUMBERED = auto()
    # NEW uses a token that was added.
    ADDED = auto()
    OTHER_TOKENS = auto()


class Pair:
    """The two sides of a comparison, and the map from NEW's ids to OLD's."""

    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        # Whether either side takes only requests that a client could send.
        self.takes_requests = old.facts.renders_requests or new.facts.renders_requests
        # None if either cannot list its vocabulary.
        self.changes: Changes | None = None
        if old.vocabulary and new.vocabulary:
            self.changes = changes(old.vocabulary, new.vocabulary)
            # The last place is for any id that a class gives and did not list.
            self._old_ids = np.full(new.vocabulary.size + 1, -1)
            self._old_ids[list(self.changes.kept.values())] = list(self.changes.kept)
            self._added = np.append(self._old_ids[:-1] < 0, False)
            self._added[self._newly_matched()] = True

    def _newly_matched(self) -> list[int]:
        """Tokens that OLD has too, but that only NEW looks for in a text before it splits it."""
        before, now = self.old.marked(), self.new.marked()
        encoded = zip(now.items(), self.old.encode(list(now)), strict=True)
        return [
            id_
            for (name, id_), old in encoded
            if name not in before or (old and before[name] not in old.ids)
        ]

    @property
    def unrelated(self) -> bool:
        """Whether OLD and NEW are two vocabularies, and not two versions of one."""
        return bool(self.changes and self.changes.moved and self.changes.removed)

    def as_old(self, new_ids: Ints) -> Ints:
        """OLD's ids for the same tokens, or -1."""
        return self._old_ids.take(new_ids, mode="clip") if self.changes else new_ids

    def added(self, new_ids: Ints) -> Flags:
        if not self.changes:
            return np.zeros(len(new_ids), bool)
        return self._added.take(new_ids, mode="clip")

    def encode(
        self, texts: Sequence[str], decode: bool = False
    ) -> list[tuple[RoundTrip | None, RoundTrip | None]]:
        """OLD's and NEW's encoding of each text."""
        slow = sum(map(len, texts)) >= LONG_TEXT
        return list(zip(*self.each(lambda side: side.encode(texts, decode), slow), strict=True))

    def each(self, work: Callable[[Side], Result], slow: bool = True) -> tuple[Result, Result]:
        # A user's class may not be safe in threads.
        if slow and self.changes and not any(s.facts.is_users_class for s in (self.old, self.new)):
            return on_both(work, self.old, self.new)
        return work(self.old), work(self.new)

    def difference_on(self, text: str) -> IdChange:
        return self.difference(*self.encode([text])[0])

    def difference(self, old: RoundTrip | None, new: RoundTrip | None) -> IdChange:
        if old is None or new is None:
            return IdChange.SAME if old is new else IdChange.OTHER_TOKENS
        if np.array_equal(old.ids, new.ids):
            return IdChange.SAME
        if np.array_equal(old.ids, self.as_old(new.ids)):
            return IdChange.RENUMBERED
        return IdChange.ADDED if self.added(new.ids).any() else IdChange.OTHER_TOKENS

    def decodings(self, old: RoundTrip | None) -> tuple[str | None, str | None]:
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
        is_long = len(text) >= LONG_TEXT
        old, new = self.each(lambda side: side.run(Tokenizer.tokenize, text), is_long)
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
        ends, added = np.maximum.reduceat(ends, firsts), np.logical_or.reduceat(added, firsts)
        return list(zip(starts[firsts].tolist(), ends.tolist(), added.tolist(), strict=True))


def _keys(tokens: Tokenization, ids: Ints) -> Ints:
    """A number for each token, equal for two tokens with the same id at the same offset."""
    return (tokens.starts.astype(np.int64) << 33) + ids + 1
