"""A row of ids and labels, as the checks are given it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.core.findings import NotApplicable
from explorer.core.tokens import CODE, Flags, Ints, Kind, readable
from explorer.core.wording import quoted
from explorer.engines.tokenizer import Tokenizer, cached_on_engine
from explorer.prompts.chat.departures import Departure, departure_of
from explorer.prompts.chat.rendered_chat import format_for
from explorer.prompts.chat.reply_style import style_of
from explorer.prompts.chat.request import Request
from explorer.prompts.chat.turns import Parser, Turns, layout_in, parser_of
from explorer.prompts.layouts import folded, layout_of, mask_edges
from explorer.prompts.subjects import Subject
from explorer.prompts.trainer.columns import IGNORED, IN_PADDED_BATCH, KEEPS_LAST, RAW
from explorer.prompts.trainer.id_row import IdRow, as_array, laid_out
from explorer.prompts.trainer.mask_rule import Account, Rule, account_for

CAUSAL_CLASS = re.compile("ForCausalLM|LMHeadModel")
MOST_OUTLINES = 5000


class TurnMarkers(NamedTuple):
    """What marks the turns in a model's ids."""

    # The ids that end a text or a turn.
    stops: frozenset[int]
    # Parses the turns of the model's chat format, if it has one.
    parser: Parser | None
    # Why that is unknown, for a model that does have a chat format.
    why_unknown: str = ""


@cached_on_engine
def markers_of(tokenizer: Tokenizer, template: str | None, may_render: bool) -> TurnMarkers:
    facts, style, parser, why_unknown = tokenizer.facts, None, None, ""
    if may_render and facts.renders_requests:
        why_unknown = "A server's chat format is not used for ids. Name the checkpoint."
    elif may_render and (template or facts.maker):
        try:
            style = style_of(format_ := format_for(tokenizer, template), Request([]))
            parser = parser_of(tokenizer, format_) if style else None
            why_unknown = "" if parser else "The chat template renders no plain chat. Run `check`."
        except ExplorerError as error:
            why_unknown = str(error)
    stops = {*facts.stop_ids, tokenizer.role_id("eos"), facts.specials.get("<|endoftext|>")}
    stops |= {id_ for name, id_ in facts.specials.items() if style and style.ending.fullmatch(name)}
    return TurnMarkers(frozenset(id_ for id_ in stops if id_ is not None), parser, why_unknown)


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
    # The indexes at which a trained label is not the id, in a model that needs them equal.
    mislabelled: list[int] = field(default_factory=list)
    # The chat in the record's raw columns, if it renders to these ids, which settles any doubt.
    origin: Subject | None = None

    @classmethod
    def of(
        cls,
        tokenizer: Tokenizer,
        row: IdRow,
        limit: int | None = None,
        columns: Mapping[str, Any] | None = None,
    ) -> Self:
        real = row.unpadded(tokenizer)
        tokens = laid_out(tokenizer, row.ids[real])
        labels = tokens.ids if row.labels is None else as_array(row.labels[real])
        one = cls(tokenizer, tokens, row=row, labels=labels, offset=real.start, columns=columns)
        one.limit, trained = limit, labels != IGNORED
        if row.labels is not None or (columns is not None and not is_encoder(tokenizer)):
            one.trained = trained
        if not is_encoder(tokenizer):
            one.mislabelled = (trained & (labels != tokens.ids)).nonzero()[0].tolist()
        if one.mislabelled and all(map(one._is_borrowed_stop, one.mislabelled)):
            one.labels, one.mislabelled = np.where(labels == tokens.ids, labels, IGNORED), []
        return one

    def _is_borrowed_stop(self, at: int) -> bool:
        """Whether a turn's first id has EOS as its label, as by LLaMA-Factory's `efficient_eos`."""
        labels, stops = self.labels, self.markers.stops
        is_at_join = (at == 0 or labels[at - 1] != IGNORED) and IGNORED in labels[at + 1 : at + 2]
        return is_at_join and labels[at] in stops and self.tokens.ids[at] not in stops

    @property
    def own_mask(self) -> Flags | None:
        """Where the model learns to write the id itself."""
        return None if self.trained is None or self.is_masked_lm else self.labels != IGNORED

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
        last = self.last_word(int(np.flatnonzero(self.labels != IGNORED)[-1]) + 1)
        return self.is_causal and self.ending != "goes on" and last >= (self.limit or 0)

    @cached_property
    def markers(self) -> TurnMarkers:
        # Pasted ids are not checked in a chat's worker, so no template, which may hang, is run.
        return markers_of(self.tokenizer, self.tokenizer.facts.template, self.columns is not None)

    @cached_property
    def turns(self) -> Turns | None:
        """The row as a chat. None if it is no chat, or if the model's format is not known."""
        parser = None if is_encoder(self.tokenizer) else self.markers.parser
        turns = parser and parser.parse(self.tokens, self.trained)
        return turns if turns and (turns.is_chat or "messages" in (self.columns or ())) else None

    def chat_turns(self) -> Turns:
        """`turns`, for a check that needs them."""
        if why := self.markers.why_unknown:
            raise ExplorerError(f"The replies among the ids cannot be found. {why}")
        if self.turns is None:
            raise NotApplicable("The ids are no chat in the model's format.")
        if part := self._unparsed:
            raise ExplorerError(f"The template has {quoted(part)} in a form that cannot be parsed.")
        return self.turns

    @property
    def departure(self) -> Departure | None:
        """The first place at which a chat's ids are not what its format writes."""
        return None if self.origin else self._departure

    @cached_property
    def _departure(self) -> Departure | None:
        limit = self.limit or (self.columns or {}).get(KEEPS_LAST)
        was_truncated = len(self.tokens) == limit if limit else None
        found = departure_of(self.turns, was_truncated) if self.turns else None
        if self.turns and not (found or self.turns.is_chat):
            start = self.turns.parser.first.joints[-1].text
            return Departure(0, readable(self.tokens.source[:100]), readable(start))
        return found

    @cached_property
    def _unparsed(self) -> str:
        """A marker that the template writes, but did not write in this way for any probe chat."""
        assert self.turns
        parser, strays = self.turns.parser, self.turns.strays.values()
        if self.origin:
            texts = "\n".join(self.origin.texts)
            return next((name for name in map(readable, strays) if name not in texts), "")
        new = (readable(one) for one in strays if one not in {*parser.markers, *parser.stops})
        return next((name for name in new if name in parser.format_.template), "")

    def own_texts(self) -> Sequence[str] | None:
        """Of a chat's texts, only the special tokens in them."""
        if not self.turns or self.departure or self.has_unmarked_joins or self._unparsed:
            return None
        # Truncation from the left may leave a part of a header.
        low = 0 if self.turns.has_start else [*self.turns.bounds, len(self.tokens.source)][0]
        return [readable(name) for at, name in self.turns.strays.items() if at >= low]

    def has_blank_message(self) -> bool:
        assert self.turns
        source, bounds = self.tokens.source, self.turns.bounds
        joints = zip(pairwise(self.turns.joints), bounds[1::2], bounds[2::2], strict=False)
        return any(
            one.plain_kind in ("user", "system") or (one.opens and other.closes)
            for (one, other), start, end in joints
            if end < len(source) and not source[start:end].strip()
        )

    @cached_property
    def outline(self) -> bytes:
        assert self.turns
        return self.turns.outline(self.own_mask)

    def layout(self) -> str:
        if self.limit and len(self.tokens) > self.limit:
            return layout_in(self.turns.parser if self.turns else None, *self.within_limit())
        return folded(self.outline) if self.turns else layout_of(self.tokens, self.own_mask)

    @cached_property
    def account(self) -> Account:
        """What the mask of a chat trains. A sound one is worked out once for each outline."""
        turns, context = self.chat_turns(), _context(self.columns or {})
        known, key = turns.parser.sound_masks, (self.outline, context)
        if (account := known.get(key)) is None:
            edges = mask_edges(self.tokens, self.own_mask, turns.bounds)
            account = account_for(turns, edges, context)
            # An outline does not show where in a text training starts, as after its reasoning.
            is_told = "…⟦…".encode() not in self.outline
            if is_told and account == Account(account.rule) and len(known) < MOST_OUTLINES:
                known[key] = account
        return account

    def known_rule(self) -> Rule:
        """The mask's rule, if a check has worked it out and the turns are to be trusted."""
        is_known = "account" in vars(self) and not (self.departure or self.has_unmarked_joins)
        return self.account.rule if is_known else Rule()

    @cached_property
    def is_causal(self) -> bool:
        """Whether the mask says which of these very tokens the model learns to write."""
        is_own = not (is_encoder(self.tokenizer) or self.mislabelled)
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
    def masked_stop(self) -> int | None:
        """The index of the first end marker that is masked after trained text."""
        labels = self.labels
        for at in (at for at in self.stops if labels[at] == IGNORED and self.is_causal):
            word = self.last_word(at)
            if word >= 0 and labels[word] == self.tokens.ids[word] and word not in self.stops:
                return at
        return None

    @cached_property
    def is_one_example(self) -> bool:
        """Whether the record says that it is whole, and no piece of a stream of examples."""
        return self.is_padded or any(key in (self.columns or ()) for key in (*RAW, "seq_lengths"))

    @cached_property
    def ending(self) -> Literal["goes on", "cut", "lacks EOS"] | None:
        """Why the row ends in trained text with no marker after it. None if it does not."""
        last, columns = self.last_word(len(self.tokens)), self.columns or {}
        markers = self.stops if self.turns else self.specials
        if last < 0 or last in markers or self.labels[last] == IGNORED:
            return None
        if self.turns and (joint := self.turns.last_joint) and joint.closes and joint.text.strip():
            return None  # Its format's end marker is plain text.
        is_fragment = self.columns is None and not self.is_padded  # A paste may be any part.
        if is_fragment or not (self.is_causal and self.markers.stops) or self.has_unmarked_joins:
            return None
        is_whole = self.is_one_example or IN_PADDED_BATCH in columns or self.stops
        if not is_whole and IGNORED not in self.labels[1:]:
            return "goes on"  # It may be one piece of a long text, which is cut on purpose.
        text = columns.get("completion", columns.get("text"))
        has_all_text = isinstance(text, str) and readable(self.tokens.source).endswith(text)
        is_short = self.is_padded or len(self.tokens) < (self.limit or 0)
        return "lacks EOS" if is_short or has_all_text else "cut"

    @cached_property
    def has_unmarked_joins(self) -> bool:
        """Whether several examples are packed into the row, with nothing to mark where."""
        if self.columns is None or self.is_one_example or is_encoder(self.tokenizer):
            return False
        tokens, last = self.tokens, self.last_word(len(self.tokens))
        if not (inner := [at for at in self.stops if 0 < at < last]):
            return False
        if self.turns:
            is_piece = not self.turns.has_start and self.specials[0] > 0 and last not in self.stops
            return (
                is_piece and not (self.departure and self.departure.byte == 0)
            ) or self.turns.starts_again()
        # One text starts with a marker, and says its start once.
        bos = (self.tokenizer.facts.wrapping or [()])[0]
        first_turn = tokens.source[: tokens.ends.item(inner[0])]
        restarts = tokens.ids.item(inner[0] + 1) in bos or tokens.source.count(first_turn) > 1
        return restarts or self.specials[0] != 0


def _context(columns: Mapping[str, Any]) -> tuple[str, ...]:
    """For each reply in a row's raw columns, why it is not to be trained: "prompt" or "weight"."""
    return tuple(
        "weight" if message.get("weight") == 0 else "prompt" if key == "prompt" else ""
        for key in (
            ["prompt", "completion"]
            if "prompt" in columns and "completion" in columns
            else ["messages"]
        )
        if isinstance(columns.get(key), list)
        for message in columns[key]
        if isinstance(message, dict) and message.get("role") == "assistant"
    )
