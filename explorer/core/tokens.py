"""`Tokenization`: a text's ids, spans and kinds. `Labelled` adds roles and a loss mask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
NO_OFFSETS: Ints = np.zeros(0, np.int64)

# "template" is whatever comes from no message: markers, headers and a default system prompt.
ROLES = (
    "",
    "template",
    "system",
    "user",
    "assistant",
    "tool",
    "tools",
    "other",
    "prefix",
    "suffix",
    "padding",
    "chosen",
    "rejected",
)


class Kind(StrEnum):
    """What a token is. PARTIAL starts or ends inside a character; BYTE is a byte fallback."""

    TEXT = "text"
    SPECIAL = "special"
    ADDED = "added"
    BYTE = "byte"
    PARTIAL = "partial"
    UNKNOWN = "unknown"


class Remark(StrEnum):
    """The label of a pasted id that is no ordinary token."""

    PADDING = "padding"
    IGNORED_LABEL = "ignored label"
    NOT_IN_VOCABULARY = "not in vocabulary"


# SentencePiece writes this for a space, and a decoder this for half a character.
SPACE_MARK, BROKEN = "▁", "\N{REPLACEMENT CHARACTER}"
# The bytes that no UTF-8 text holds.
NEVER_IN_UTF8 = frozenset([0xC0, 0xC1, *range(0xF5, 0x100)])
KINDS = tuple(Kind)
CODE = {kind: code for code, kind in enumerate(KINDS)}


@dataclass(frozen=True, eq=False, repr=False)
class Tokenization:
    """Tokens as columns. `starts` and `ends` are offsets into `source`, the text in UTF-8.

    "Hi you!" might be ids [17, 345, 0] with starts [0, 2, 6] and ends [2, 6, 7].

    Spans are ordered and never overlap. An inserted token has zero width. Spans and `gaps`
    together cover the source exactly once. A span runs from its token's first byte to its last.
    """

    source: bytes
    ids: Ints
    starts: Ints
    ends: Ints
    kind_codes: Ints
    piece_of: Callable[[int], str]
    # The tokens spell something other than the text they cover, as after lower-casing.
    rewritten: bool = False
    # From this offset on, a user's class decodes to other text, so boundaries are unknown.
    unaligned_from: int | None = None
    # By token index.
    remarks: Mapping[int, Remark] = field(default_factory=dict)
    # The offsets of the bytes that are dropped inside a span: where a tokenizer lacks `ï`, the one
    # token `cat` covers all of "caït", and bridges bytes 2 and 3.
    bridged: Ints = field(default_factory=lambda: NO_OFFSETS)

    @classmethod
    def joined(cls, parts: Sequence["Tokenization"], between: bytes = b"") -> Self:
        """The tokens of one or more texts, end to end. No token covers what is `between` two."""
        lengths = [len(part.ids) for part in parts]
        offsets = [0, *accumulate(len(part.source) + len(between) for part in parts[:-1])]
        shifts = np.repeat(offsets, lengths)
        bridged, remarks = [NO_OFFSETS], dict[int, Remark]()
        for part, offset, first in zip(parts, offsets, accumulate([0, *lengths]), strict=False):
            bridged += [part.bridged + offset] if len(part.bridged) else []
            remarks |= {first + index: remark for index, remark in part.remarks.items()}
        return cls(
            between.join([part.source for part in parts]),
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.starts for part in parts]) + shifts,
            np.concatenate([part.ends for part in parts]) + shifts,
            np.concatenate([part.kind_codes for part in parts]),
            parts[0].piece_of,
            any(part.rewritten for part in parts),
            remarks=remarks,
            bridged=np.concatenate(bridged),
        )

    def part(self, which: slice | Flags, start: int, end: int) -> "Tokenization":
        """Some of the tokens, over bytes `start` to `end` of the text."""
        starts, ends = (self.starts[which] - start).clip(0), self.ends[which] - start
        bridged = self.bridged[(start <= self.bridged) & (self.bridged < end)] - start
        columns = self.ids[which], starts, ends, self.kind_codes[which]
        return Tokenization(self.source[start:end], *columns, self.piece_of, bridged=bridged)

    def __len__(self) -> int:
        return len(self.ids)

    def spans(self, which: slice | Ints = slice(None)) -> list[tuple[int, int]]:
        """The (start, end) pairs of these tokens, or of all."""
        return _pairs(self.starts[which], self.ends[which])

    def gap_spans(self) -> tuple[Ints, Ints]:
        starts, ends = np.append(0, self.ends), np.append(self.starts, len(self.source))
        wide = ends > starts
        return starts[wide], ends[wide]

    @property
    def gaps(self) -> list[tuple[int, int]]:
        """The (start, end) pairs that no token covers."""
        return _pairs(*self.gap_spans())

    def dropped_spans(self) -> tuple[Ints, Ints]:
        """The starts and ends of all dropped text: the gaps, and the runs of `bridged` bytes."""
        starts, ends = self.gap_spans()
        if not len(self.bridged):
            return starts, ends
        inner = self.bridged
        firsts, lasts = np.setdiff1d(inner, inner + 1), np.setdiff1d(inner + 1, inner)
        return np.union1d(starts, firsts), np.union1d(ends, lasts)

    @property
    def dropped(self) -> list[tuple[int, int]]:
        """The (start, end) pairs of the text that no token spells, inside a span or between two."""
        return _pairs(*self.dropped_spans())

    @cached_property
    def dropped_bytes(self) -> int:
        return len(self.source) - int(self.ends.sum() - self.starts.sum()) + len(self.bridged)

    @cached_property
    def kind_counts(self) -> dict[Kind, int]:
        counts = np.bincount(self.kind_codes, minlength=len(KINDS))
        return dict(zip(KINDS, counts.tolist(), strict=True))

    @property
    def lossy(self) -> bool:
        """Whether any text is dropped, unknown or spelled differently. No decoder runs."""
        return bool(self.rewritten or self.dropped_bytes or self.kind_counts[Kind.UNKNOWN])

    @property
    def warnings(self) -> list[str]:
        """What must be said wherever these spans are shown."""
        if self.unaligned_from is None:
            return []
        line = self.source.count(b"\n", 0, self.unaligned_from) + 1
        return [f"From line {line}, decoding fails or gives other text, so boundaries are unknown."]

    @cached_property
    def inserted(self) -> Ints:
        """The indexes of the tokens that stand for no text."""
        empty = np.flatnonzero(self.starts == self.ends)
        if self.unaligned_from is not None:
            empty = empty[self.starts[empty] < self.unaligned_from]
        return empty.compress(self.kind_codes[empty] != CODE[Kind.PARTIAL])

    def of_kind(self, kind: Kind) -> Ints:
        return np.flatnonzero(self.kind_codes == CODE[kind])

    def columns(self) -> dict[str, list[Any]]:
        ids = self.ids.tolist()
        return {
            "id": ids,
            "piece": list(map(self._used_pieces().__getitem__, ids)),
            "start": self.starts.tolist(),
            "end": self.ends.tolist(),
            "kind": [KINDS[code].value for code in self.kind_codes.tolist()],
        }

    def record(self) -> dict[str, Any]:
        """A dictionary for JSON: the count, what was lost, and a list for each column."""
        lists = {f"{name}s": values for name, values in self.columns().items()}
        lost = {"lossy": self.lossy, "gaps": self.gaps, "dropped": self.dropped}
        return {"count": len(self), **lost, **lists}

    def to_frame(self) -> "pd.DataFrame":
        """A DataFrame with a row for each token: id, piece, start, end, kind."""
        from explorer.core.frames import Frame

        types = {"id": int, "piece": str, "start": int, "end": int, "kind": str}
        return Frame(self.columns()).astype(types)

    def _used_pieces(self) -> dict[int, str]:
        return {id_: self.piece_of(id_) for id_ in np.unique(self.ids).tolist()}

    def __getstate__(self) -> dict[str, Any]:
        # The vocabulary stays behind when a result leaves its worker.
        return {**self.__dict__, "piece_of": self._used_pieces().__getitem__}

    def __repr__(self) -> str:
        return f"<Tokenization: {len(self):,} tokens over {len(self.source):,} bytes>"

    def _repr_html_(self) -> str:
        from explorer.drawing.view import View

        return View({"": self})._repr_html_()


class IdRows(Tokenization):
    """Pasted ids laid out as text. A gap is the line break between two rows, and no loss."""

    dropped_bytes = 0
    lossy = False


def _pairs(starts: Ints, ends: Ints) -> list[tuple[int, int]]:
    return list(zip(starts.tolist(), ends.tolist(), strict=True))


def without_surrogates(text: str) -> tuple[str, bytes]:
    """The text with any lone surrogate replaced by U+FFFD, as tiktoken does, and its UTF-8."""
    try:
        return text, text.encode()
    except UnicodeEncodeError:
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text, text.encode()


def readable(data: bytes) -> str:
    r"""Bytes as text, with a broken character spelled `\xf0\x9f` and never U+FFFD."""
    return data.decode("utf-8", "backslashreplace")


def character_start(source: bytes, offset: int) -> int:
    """The nearest offset, at or before this one, that is not inside a character."""
    offset = min(max(offset, 0), len(source))
    while 0 < offset < len(source) and source[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset


def whole_characters(source: bytes, start: int, end: int) -> str:
    """The text of these bytes, and of the rest of any character that they cut."""
    while start < end < len(source) and source[end] & 0xC0 == 0x80:
        end += 1
    return source[character_start(source, start) : end].decode(errors="ignore")


def text_at(tokens: Tokenization, index: int) -> str:
    """The text that a token covers, or its piece if it covers none."""
    covered = tokens.source[tokens.starts[index] : tokens.ends[index]]
    return readable(covered) or tokens.piece_of(int(tokens.ids[index]))


class Label(NamedTuple):
    role: str
    trained: bool | None
    cut: bool
    # What to write before the token, where a role or the cut begins.
    heading: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Labelled(Tokenization):
    # By token: an index into ROLES.
    role_codes: Ints
    trained: Flags | None = None
    # A length limit. The tokens from this index on never reach the model.
    limit: int | None = None

    @classmethod
    def of(
        cls, tokens: Tokenization, role_codes: Ints, trained: Flags | None, limit: int | None = None
    ) -> Self:
        plain = {field.name: getattr(tokens, field.name) for field in fields(Tokenization)}
        return cls(**plain, role_codes=role_codes, trained=trained, limit=limit)

    def label(self, index: int) -> Label:
        code = self.role_codes.item(index)
        role = ROLES[code]
        begins = index == 0 or self.role_codes.item(index - 1) != code
        heading = role if begins and role not in ("template", "padding") else ""
        if index == self.limit:
            heading = "cut"
        trained = None if self.trained is None else self.trained.item(index)
        return Label(role, trained, self.limit is not None and index >= self.limit, heading)


class LabelledIds(Labelled, IdRows):
    """Pasted ids that came with labels."""


def label_in_words(tokens: Tokenization, index: int) -> str:
    """A token's label in words, such as "assistant, trained". It is "" in a plain text."""
    if not isinstance(tokens, Labelled):
        return ""
    label = tokens.label(index)
    trained = {True: "trained", False: "not trained", None: ""}[label.trained]
    return ", ".join(filter(None, [label.role, trained, "cut off" if label.cut else ""]))
