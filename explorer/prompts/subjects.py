"""The subjects of the checks on a record: its tokens and loss mask, and what they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from explorer.core.errors import ExplorerError
from explorer.core.tokens import Flags, Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.prompts.chat.messages import Message, is_blank, reasoning_of, texts_of
from explorer.prompts.chat.rendered_chat import RenderedChat
from explorer.prompts.chat.turns import layout_in, parser_of
from explorer.prompts.layouts import layout_of
from explorer.prompts.prompt import flags_of

REPLIES_NOT_FOUND = "The replies were not found in the prompt."


@dataclass
class Subject:
    """One record's tokens and loss mask. It is lighter than a `Prompt`: an audit has millions."""

    tokenizer: Tokenizer
    tokens: Tokenization
    trained: Flags | None = None
    # The length at which a trainer truncates it.
    limit: int | None = None
    # The record's own texts, without what a template or a trainer adds.
    texts: Sequence[str] = ()
    # The record's columns that its tokens were not made from.
    others: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    def loss_mask(self) -> Flags | None:
        """The mask to check, or None if it has none. Raises ExplorerError if that is unknown."""
        return self.trained

    def has_end_marker(self) -> bool:
        """Whether the last trained token is meant to teach the model to stop."""
        last = self.tokens.ids[self.trained][-1]
        return last == self.tokenizer.role_id("eos") or last in self.tokenizer.facts.stop_ids

    def own_texts(self) -> Sequence[str] | None:
        """The texts to look for special tokens in. None if it has no messages or texts."""
        return self.texts or None

    def has_blank_message(self) -> bool:
        return not all(map(str.strip, self.texts))

    def model_length(self) -> int | None:
        return self.tokenizer.facts.max_length

    def within_limit(self) -> tuple[Tokenization, Flags | None]:
        """The tokens and the mask that are left after truncation."""
        tokens, limit = self.tokens, self.limit
        if not limit or len(tokens) <= limit:
            return tokens, self.trained
        kept = tokens.part(slice(limit), 0, tokens.ends.item(limit - 1))
        return kept, None if self.trained is None else self.trained[:limit]

    def layout(self) -> str:
        return layout_of(*self.within_limit())


@dataclass(kw_only=True)
class ChatSubject(Subject):
    """A rendered chat."""

    chat: RenderedChat
    # It is shown as a request for a reply, so it need not train anything. Never in an audit.
    is_request: bool = False

    @classmethod
    def of(
        cls, chat: RenderedChat, tokens: Tokenization | None = None, limit: int | None = None
    ) -> Self:
        """The subject of a rendered chat. Give `tokens` if it is encoded already, as in a batch."""
        tokens = chat.format_.tokens(chat.rendering) if tokens is None else tokens
        trained = flags_of(tokens, chat.trained()) if chat.mask_source else None
        texts = [text for m in chat.request.messages for text in (*texts_of(m), reasoning_of(m))]
        texts = [] if chat.rendering.escapes_specials else texts
        tokenizer = chat.format_.tokenizer
        return cls(tokenizer, tokens, trained, limit, texts, chat=chat)

    def loss_mask(self) -> Flags | None:
        if self.trained is None:
            fix = " Put {% generation %} tags around them in the template."
            raise ExplorerError(REPLIES_NOT_FOUND + ("" if self.tokenizer.facts.maker else fix))
        return None if self.is_request and not self.trained.any() else self.trained

    def has_end_marker(self) -> bool:
        return True

    def has_blank_message(self) -> bool:
        return any(map(is_blank, self.chat.request.messages))

    def model_length(self) -> int | None:
        return self.chat.rendering.context or super().model_length()

    def layout(self) -> str:
        return layout_in(parser_of(self.tokenizer, self.chat.format_), *self.within_limit())


@dataclass(kw_only=True)
class Continuation(Subject):
    """A prompt with one answer."""

    # The prompt as it is encoded alone, which is what the model gets in use.
    prompt: Tokenization | None
    # In a preference pair, the prompt with the other answer.
    other: Tokenization | None
    # The messages after the prompt, or those after the start that a pair's sides share.
    answer: Sequence[Message] = ()


@dataclass(kw_only=True)
class TaggedWords(Subject):
    """Words that each have a tag, as for named entities."""

    # Each word that no token covers: its index, and its bytes in the text.
    lost_words: Sequence[tuple[int, tuple[int, int]]]

    def layout(self) -> str:
        return layout_of(self.within_limit()[0])  # The mask would differ with every text.
