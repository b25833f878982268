"""Probes for a change in the order of merges, or in scores.

No token's own text shows one. It takes a text where two tokens compete: `ab` and `bc` in `abc`.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, islice

import numpy as np

from explorer.checks import probe_texts
from explorer.engines.tokenizer import Tokenizer
from explorer.tools.compare.pair import Pair

MOST_TEXTS = 150_000
# The earliest changed tokens are taken, as they are the commonest.
MOST_CHANGED = 200
# Scores are stored with 32 bits in one format, and printed in another.
SCORE_TOLERANCE = 1e-4


def competing_texts(pair: Pair) -> list[str]:
    comparable = pair.old.facts.model == pair.new.facts.model and not pair.unrelated
    if not (comparable and pair.changes and pair.old.vocabulary):
        return []
    kept = pair.changes.kept
    old, theirs = pair.each(lambda side: side.run(_priorities))
    new = {id_: theirs[kept[id_]] for id_ in old if kept.get(id_) in theirs}
    ids, was, now = (np.array(list(one)) for one in (new, map(old.get, new), new.values()))
    places, by_score = np.lexsort((-now, -was)), pair.old.facts.model == "Unigram"
    order = ids[places].tolist()
    if by_score:
        changed = [id_ for id_ in order if abs(old[id_] - new[id_]) > SCORE_TOLERANCE]
    else:
        changed = _out_of_order(order, new) if (np.diff(now[places]) > 0).any() else []
    if not changed:
        return []
    spellings = pair.old.vocabulary.spellings
    overlaps = Overlaps({id_: spellings[id_] for id_ in order})

    def compete(a: int, b: int) -> bool:
        return by_score or (old[a] > old[b]) != (new[a] > new[b]) or old[a] == old[b]

    def overlapping() -> Iterator[bytes]:
        for id_ in changed[:MOST_CHANGED]:
            yield from (text for other, text in overlaps.of(spellings[id_]) if compete(id_, other))

    def neighbouring() -> Iterator[bytes]:
        # A merge that comes later also delays the merges that build on it.
        for other in order:
            for id_ in changed[:20]:
                if compete(id_, other):
                    yield spellings[id_] + spellings[other]
                    yield spellings[other] + spellings[id_]

    texts: list[str] = []
    for data in islice(chain(overlapping(), neighbouring()), MOST_TEXTS):
        try:
            texts.append(data.decode())
        except UnicodeDecodeError:
            texts += probe_texts.completed(data, 2)
    return texts if by_score else texts + list(map(probe_texts.lengthened, texts[:10_000]))


def _priorities(tokenizer: Tokenizer) -> dict[int, float]:
    return tokenizer.engine.priorities()


def _out_of_order(order: list[int], new: Mapping[int, float]) -> list[int]:
    """The fewest tokens without which the rest keep their order (patience sorting)."""
    tops: list[float] = []
    top_ids: list[int] = []
    before: dict[int, int | None] = {}
    for id_ in order:
        pile = bisect_right(tops, -new[id_])
        before[id_] = top_ids[pile - 1] if pile else None
        tops[pile : pile + 1] = [-new[id_]]
        top_ids[pile : pile + 1] = [id_]
    steady = set()
    last = top_ids[-1] if top_ids else None
    while last is not None:
        steady.add(last)
        last = before[last]
    return [id_ for id_ in order if id_ not in steady]


class Overlaps:
    def __init__(self, spellings: Mapping[int, bytes]) -> None:
        self._spellings = spellings
        self._by_first: dict[bytes, list[int]] = defaultdict(list)
        self._by_last: dict[bytes, list[int]] = defaultdict(list)
        for id_, spelling in spellings.items():
            self._by_first[spelling[:1]].append(id_)
            self._by_last[spelling[-1:]].append(id_)

    def of(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Each token that shares some bytes with an end of `data`, and the two run together."""
        for cut in range(1, len(data) + 1):
            head, tail = data[:cut], data[-cut:]
            for id_ in self._by_first[tail[:1]]:
                if self._spellings[id_].startswith(tail):
                    yield id_, data + self._spellings[id_][cut:]
            for id_ in self._by_last[head[-1:]]:
                if self._spellings[id_].endswith(head):
                    yield id_, self._spellings[id_] + data[cut:]
