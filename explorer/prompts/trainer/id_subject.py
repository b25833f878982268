"""A row of ids and labels, as the checks are given it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.tokens import CODE, Ints, Kind
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.rendered_chat import format_for
from explorer.prompts.chat.request import Request
from explorer.prompts.chat.style import style_of
from explorer.prompts.engine_cache import cached_on_engine
from explorer.prompts.subjects import Subject
from explorer.prompts.trainer.columns import IGNORED, IN_PADDED_BATCH, RAW
from explorer.prompts.trainer.id_row import IdRow, as_array, laid_out

CAUSAL_CLASS = re.compile("ForCausalLM|LMHeadModel")


class Markers(NamedTuple):
    # The ids that end a text or a turn.
    stops: frozenset[int]
    # What the chat format writes before a reply, if there is one.
    header: re.Pattern[bytes] | None
    # Why that is unknown, for a model that does have a chat format.
    why_unknown: str = ""


@cached_on_engine
def markers_of(tokenizer: Tokenizer, template: str | None, may_render: bool) -> Markers:
    facts, style, why_unknown = tokenizer.facts, None, ""
    if may_render and facts.renders_requests:
        why_unknown = "A server's chat format is not used for ids. Name the checkpoint."
    elif may_render and (template or facts.maker):
        try:
            style = style_of(format_for(tokenizer, template), Request([]))
            why_unknown = "" if style else "The chat template renders no plain chat. Run `check`."
        except ExplorerError as error:
            why_unknown = str(error)
    stops = {*facts.stop_ids, tokenizer.role_id("eos"), facts.specials.get("<|endoftext|>")}
    stops |= {id_ for name, id_ in facts.specials.items() if style and style.ending.fullmatch(name)}
    headers = [re.escape(text.strip().encode()) for text in style.headers] if style else []
    header = re.compile(b"|".join(filter(None, headers))) if any(headers) else None
    return Markers(frozenset(id_ for id_ in stops if id_ is not None), header, why_unknown)


def is_encoder(tokenizer: Tokenizer) -> bool:
    """Whether it serves a model such as BERT or T5, whose labels are not its ids.

    Those close each text with a marker. A causal model that does so is known by its config or its
    template, or because it has a BOS and no mask token.
    """
    facts = tokenizer.facts
    before, after = facts.wrapping or ((), ())
    if not after or facts.template or (before and not has_mask(tokenizer)):
        return False
    return not any(map(CAUSAL_CLASS.search, facts.stored.get("architectures", ())))


def has_mask(tokenizer: Tokenizer) -> bool:
    return "[MASK]" in tokenizer.facts.specials or "<mask>" in tokenizer.facts.specials


@dataclass(kw_only=True)
class IdSubject(Subject):
    """A row to check. `tokens` and `labels` have no padding, and start at the row's `offset`."""

    row: IdRow
    # The ids themselves, if the row has no labels.
    labels: Ints
    offset: int
    # The record's other columns. None for pasted ids, which may be any part of a record.
    columns: Mapping[str, Any] | None
    # As in " of row 2".
    place: str = ""

    @classmethod
    def of(
        cls,
        tokenizer: Tokenizer,
        row: IdRow,
        limit: int | None = None,
        columns: Mapping[str, Any] | None = None,
        place: str = "",
    ) -> Self:
        real = row.unpadded(tokenizer)
        tokens = laid_out(tokenizer, row.ids[real])
        labels = tokens.ids if row.labels is None else as_array(row.labels[real])
        has_mask = row.labels is not None or (columns is not None and not is_encoder(tokenizer))
        trained = labels != IGNORED if has_mask else None
        return cls(
            tokenizer,
            tokens,
            trained,
            limit,
            row=row,
            labels=labels,
            offset=real.start,
            columns=columns,
            place=place,
        )

    @property
    def is_padded(self) -> bool:
        return len(self.tokens) < len(self.row.ids)

    @property
    def trained_padding(self) -> list[int]:
        """The indexes in the row of the padding that has a label."""
        labels, stop = self.row.labels or [], self.offset + len(self.tokens)
        padding = (*range(self.offset), *range(stop, len(labels))) if labels else ()
        return [index for index in padding if labels[index] != IGNORED]

    def has_end_marker(self) -> bool:
        """Whether the limit cuts off more of a whole example than the blank after its end."""
        is_open_piece = self.open_end is not None and self.may_go_on
        last = self.last_word(int(np.flatnonzero(self.labels != IGNORED)[-1]) + 1)
        return self.is_causal and not is_open_piece and last >= (self.limit or 0)

    @cached_property
    def markers(self) -> Markers:
        # Pasted ids are not checked in a chat's worker, so no template, which may hang, is run.
        return markers_of(self.tokenizer, self.tokenizer.facts.template, self.columns is not None)

    def reply_headers(self) -> Iterable[re.Match[bytes]]:
        """Each place where a chat's reply is opened. Raises ExplorerError if that is unknown."""
        if why := self.markers.why_unknown:
            raise ExplorerError(f"The replies among the ids cannot be found. {why}")
        return self.markers.header.finditer(self.tokens.source) if self.markers.header else ()

    @cached_property
    def mislabelled(self) -> Ints:
        """The indexes at which a trained label is not the id, in a model that needs them equal."""
        if self.trained is None or is_encoder(self.tokenizer):
            return np.zeros(0, int)
        return np.flatnonzero(self.trained & (self.labels != self.tokens.ids))

    @cached_property
    def is_causal(self) -> bool:
        """Whether the mask says which of these very tokens the model learns to write."""
        is_own = not (is_encoder(self.tokenizer) or len(self.mislabelled))
        return is_own and self.trained is not None and bool(self.trained.any())

    @property
    def is_masked_lm(self) -> bool:
        """Whether a collator may have put masks and random tokens in place of some ids."""
        return bool(self.row.labels) and is_encoder(self.tokenizer) and has_mask(self.tokenizer)

    @cached_property
    def specials(self) -> list[int]:
        """The indexes of the special tokens."""
        return list((self.tokens.kind_codes == CODE[Kind.SPECIAL]).nonzero()[0].tolist())

    @cached_property
    def stops(self) -> list[int]:
        """The indexes of the tokens that end a text or a turn."""
        return [at for at in self.specials if self.tokens.ids.item(at) in self.markers.stops]

    def last_word(self, before: int) -> int:
        """The index of the last token before this one that is not whitespace, or -1."""
        source, starts, ends = self.tokens.source, self.tokens.starts, self.tokens.ends
        for at in range(before - 1, -1, -1):
            if source[starts.item(at) : ends.item(at)].strip():
                return at
        return -1

    @cached_property
    def is_one_example(self) -> bool:
        """Whether the record says that it is whole, and no piece of a stream of examples."""
        return self.is_padded or any(key in (self.columns or ()) for key in (*RAW, "seq_lengths"))

    @cached_property
    def open_end(self) -> int | None:
        """The index of the row's last word, if it is trained and no marker follows it."""
        last = self.last_word(len(self.tokens))
        if last < 0 or last in self.specials or self.labels[last] == IGNORED:
            return None
        is_fragment = self.columns is None and not self.is_padded  # A paste may be any part.
        is_checkable = self.is_causal and self.markers.stops and not self.has_unmarked_joins
        return last if is_checkable and not is_fragment else None

    @property
    def may_go_on(self) -> bool:
        """Whether the row may be one piece of a long text, which is cut on purpose."""
        is_whole = self.is_one_example or IN_PADDED_BATCH in (self.columns or ())
        return not (is_whole or self.stops) and bool((self.labels[1:] != IGNORED).all())

    @cached_property
    def has_unmarked_joins(self) -> bool:
        """Whether several examples are packed into the row, with nothing to mark where."""
        if self.columns is None or self.is_one_example or is_encoder(self.tokenizer):
            return False
        tokens, last = self.tokens, self.last_word(len(self.tokens))
        if not (inner := [at for at in self.stops if 0 < at < last]):
            return False
        # One chat starts with a marker or ends with one, and says its first turn once.
        has_replies = self.markers.header and self.markers.header.search(tokens.source)
        is_chat = self.specials[0] == 0 or (has_replies and last in self.stops)
        bos = (self.tokenizer.facts.wrapping or [()])[0]
        first_turn = tokens.source[: tokens.ends.item(inner[0])]
        restarts = tokens.ids.item(inner[0] + 1) in bos or tokens.source.count(first_turn) > 1
        return restarts or not is_chat
