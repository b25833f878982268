"""`Vocabulary`: the bytes, piece and kind of each of a tokenizer's ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.core import align
from explorer.core.errors import ExplorerError
from explorer.core.tokens import CODE, Ints, Kind, Tokenization, readable
from explorer.runtime import policy


def checked_size(lowest: int, highest: int | None) -> int:
    """The size of a vocabulary whose ids span this range. `highest` is None if it has none."""
    limit = policy.current().highest_id
    if highest is None:
        raise ExplorerError("The vocabulary is empty. Check that training finished.")
    if lowest < 0 or highest >= limit:
        raise ExplorerError(f"An id is outside 0 to {limit:,}. Check the vocabulary's ids.")
    return highest + 1


class Entry(NamedTuple):
    """One token of a vocabulary."""

    id: int
    piece: str
    spelling: bytes
    kind: Kind


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """All tokens by id. A piece is as the file writes it (`Ġthe`); a spelling is bytes (` the`)."""

    spellings: Mapping[int, bytes]
    # Only the ids that are not plain text.
    kinds: Mapping[int, Kind]
    # Where absent, the piece is the spelling.
    pieces: Mapping[int, str]
    # Entries whose id another entry also has.
    shadowed: Sequence[Entry] = field(default_factory=list)

    def __post_init__(self) -> None:
        assert self.size  # Computing it validates the ids.

    @cached_property
    def size(self) -> int:
        return checked_size(min(self.spellings, default=0), max(self.spellings, default=None))

    def piece(self, id_: int) -> str:
        return self.pieces.get(id_) or readable(self.spellings.get(id_, b""))

    def entries(self) -> Iterator[Entry]:
        for id_ in sorted(self.spellings):
            yield Entry(id_, self.piece(id_), self.spellings[id_], self.kinds.get(id_, Kind.TEXT))
        yield from self.shadowed

    def ordinary(self) -> dict[int, bytes]:
        """The spellings of the tokens that are plain text."""
        return {id_: data for id_, data in self.spellings.items() if id_ not in self.kinds}

    def added(self) -> dict[str, int]:
        """The tokens that are matched whole, but are not special."""
        ids = (id_ for id_, kind in self.kinds.items() if kind == Kind.ADDED)
        return {self.spellings[id_].decode(errors="replace"): id_ for id_ in ids}

    def id_of(self, piece: str) -> int | None:
        return self._ids.get(piece)

    @cached_property
    def _ids(self) -> dict[str, int]:
        ids = {self.piece(id_): id_ for id_ in sorted(self.spellings)}
        return ids | {entry.piece: entry.id for entry in self.shadowed}

    @cached_property
    def missing_bytes(self) -> bytes:
        """The single bytes that have no token."""
        single = (s[0] for id_, s in self.spellings.items() if len(s) == 1)
        return bytes(sorted(set(range(256)).difference(single)))

    # Tables by id, so that a whole text is looked up at once.

    @cached_property
    def lengths(self) -> Ints:
        return self._table(list(map(len, self.spellings.values())), np.int64)

    @cached_property
    def heads(self) -> Ints:
        """The first two bytes of each token, as one number."""
        heads = [int.from_bytes(s[:2].ljust(2, b"\0")) for s in self.spellings.values()]
        return self._table(heads, np.int32)

    @cached_property
    def kind_codes(self) -> Ints:
        table = np.zeros(self.size, np.uint8)
        table[list(self.kinds)] = [CODE[kind] for kind in self.kinds.values()]
        return table

    @cached_property
    def _spellings(self) -> NDArray[Any]:
        return self._table(list(self.spellings.values()), object)

    def spell(self, ids: Ints) -> list[bytes]:
        spellings: list[bytes] = self._spellings[ids].tolist()
        return spellings

    def tokenization(
        self, source: bytes, ids: Ints, spans: align.Spans, rewritten: bool = False
    ) -> Tokenization:
        """A text's tokens, from their ids and spans."""
        codes = self.kind_codes.take(ids)
        return align.tokenization(source, ids, spans, codes, self.piece, rewritten)

    def mark_typed_unknowns(self, tokens: Tokenization) -> None:
        """Marks as special an unknown token that was typed out in full, since no text is lost."""
        for at in tokens.of_kind(Kind.UNKNOWN).tolist():
            typed = tokens.source[tokens.starts[at] : tokens.ends[at]]
            if typed == self.spellings[tokens.ids.item(at)]:
                tokens.kind_codes[at] = CODE[Kind.SPECIAL]

    def _table(self, values: Sequence[object], dtype: type) -> NDArray[Any]:
        table: NDArray[Any] = np.zeros(self.size, dtype)
        table[np.fromiter(self.spellings, np.int64)] = np.array(values, dtype)
        return table
