"""The tokens kept, moved, removed and added between two vocabularies, matched by their bytes."""

from collections import defaultdict
from dataclasses import dataclass

from explorer.engines.vocabulary import Vocabulary


@dataclass(frozen=True)
class Changes:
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
