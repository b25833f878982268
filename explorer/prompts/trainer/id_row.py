"""One sequence of ids, with its attention mask and labels, and how ids are laid out as text."""

from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from explorer.core import align
from explorer.core.errors import ExplorerError
from explorer.core.tokens import CODE, IdRows, Ints, Kind
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.prompts.trainer.columns import IGNORED, LOSS_MASKS


class IdRow(NamedTuple):
    ids: list[int]
    mask: list[int] | None = None
    labels: list[int] | None = None
    # Labels that do not line up with the ids, as in translation, are a row of their own.
    is_target: bool = False

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        """A record's validated row. With no `labels`, they are the ids under its loss masks."""
        ids = whole_numbers(record, "input_ids")
        columns = {key: record[key] for key in ("attention_mask", *LOSS_MASKS) if key in record}
        for key, flags in columns.items():
            if not isinstance(flags, list) or not {*map(type, flags)} <= {int, bool, float}:
                raise ExplorerError(f"{key} is not a list of numbers. Give 0 or 1 for each id.")
        if "labels" in record:
            columns["labels"] = whole_numbers(record, "labels")
        for key, column in columns.items():
            if len(column) != len(ids):
                lengths = f"{key} has a length of {len(column):,}, and input_ids of {len(ids):,}"
                raise ExplorerError(f"{lengths}. Give one for each id.")
        labels, masks = columns.get("labels"), [columns[k] for k in LOSS_MASKS if k in columns]
        if labels is None and masks:
            labels = np.where(np.all(masks, axis=0), ids, IGNORED).tolist()
        return cls(ids, columns.get("attention_mask"), labels)

    def unpadded(self, tokenizer: Tokenizer) -> slice:
        """The ids between the padding, by the attention mask or else by the pad token."""
        if self.mask is not None:
            seen = np.flatnonzero(self.mask) if 0 in self.mask else range(len(self.mask))
            return slice(int(seen[0]), int(seen[-1]) + 1) if len(seen) else slice(0, 0)
        pad = _pad_id(tokenizer)
        if pad not in self.ids[:1] + self.ids[-1:]:
            return slice(0, len(self.ids))
        if not len(real := np.flatnonzero(np.not_equal(self.ids, pad))):
            return slice(0, 0)
        start, stop = int(real[0]), int(real[-1]) + 1
        if pad == tokenizer.role_id("eos"):
            # One EOS at either end is real, unless the text has just ended, as in "<|im_end|>\n".
            last = spelling_of(tokenizer, self.ids[stop - 1])[0]
            has_ended = self.ids[stop - 2 : stop - 1] == [pad] and last.isspace()
            return slice(start if start > 1 else 0, min(stop + (not has_ended), len(self.ids)))
        return slice(start, stop)


def whole_numbers(record: Mapping[str, Any], key: str) -> list[int]:
    numbers = record.get(key)
    if not isinstance(numbers, list):
        raise ExplorerError(f"{key} is not a list. Give a list of whole numbers.")
    if not (numbers and isinstance(numbers[0], bool)):
        with suppress(TypeError, OverflowError):
            array("q", numbers)  # It takes only whole numbers of 64 bits.
            return numbers
    odd = next(n for n in numbers if type(n) is not int or abs(n) >= 2**63)
    raise ExplorerError(f"{key} holds {repr(odd)[:30]}, which is no id. Give whole numbers.")


def _pad_id(tokenizer: Tokenizer) -> int | None:
    """The id of padding. BERT's and RoBERTa's files leave it to their class, so it is sought."""
    specials, named = tokenizer.facts.specials, tokenizer.role_id("pad")
    return specials.get("[PAD]", specials.get("<pad>")) if named is None else named


class Spellings:
    """A table of ids' bytes, lengths and kinds. A length of -1 marks a slot not yet filled."""

    def __init__(self, size: int) -> None:
        self.bytes, self.lengths = np.empty(size, object), np.full(size, -1, np.int32)
        self.kind_codes = np.zeros(size, np.uint8)


@cached_on_engine
def _spellings(tokenizer: Tokenizer) -> Spellings:
    return Spellings(tokenizer.vocabulary.size if tokenizer.vocabulary else 0)


def as_array(numbers: Sequence[int]) -> Ints:
    return np.frombuffer(array("q", numbers), np.int64)  # Twice as fast as np.array.


def laid_out(tokenizer: Tokenizer, numbers: Sequence[int]) -> IdRows:
    """The ids' own bytes, end to end. An id outside the vocabulary is spelled as its number."""
    table, slots = _spellings(tokenizer), (ids := as_array(numbers))
    if ids.view(np.uint64).max(initial=0) >= len(table.lengths):  # A negative id is a huge one.
        distinct, slots = np.unique(ids, return_inverse=True)
        table = Spellings(len(distinct))
    new = table.lengths[slots] < 0
    for slot, id_ in set(zip(slots[new].tolist(), ids[new].tolist(), strict=True)):
        spelling, kind = spelling_of(tokenizer, id_)
        table.bytes[slot], table.kind_codes[slot] = spelling, CODE[kind]
        table.lengths[slot] = len(spelling)
    source, spans = b"".join(table.bytes[slots].tolist()), align.end_to_end(table.lengths[slots])

    def piece(id_: int) -> str:
        return tokenizer.engine.piece(id_) if tokenizer.has(id_) else ""

    return IdRows(source, ids, spans.starts, spans.ends, table.kind_codes[slots], piece)


def spelling_of(tokenizer: Tokenizer, id_: int) -> tuple[bytes, Kind]:
    if not tokenizer.has(id_):
        return str(id_).encode(), Kind.SPECIAL if id_ == IGNORED else Kind.UNKNOWN
    vocabulary, piece = tokenizer.vocabulary, tokenizer.engine.piece(id_)
    if vocabulary is None:
        return piece.encode(), Kind.SPECIAL if tokenizer.is_special(id_) else Kind.TEXT
    spelling, kind = vocabulary.spellings[id_], vocabulary.kinds.get(id_, Kind.TEXT)
    if kind == Kind.TEXT and spelling.decode(errors="ignore").encode() != spelling:
        return spelling, Kind.PARTIAL
    starts_word = tokenizer.facts.model in ("WordPiece", "WordLevel") and piece.encode() == spelling
    return (b" " + spelling if starts_word else spelling), kind
