"""A rendered chat, as the checks are given it."""

from dataclasses import dataclass, replace
from typing import Self

from explorer.checks.record.check import Subject
from explorer.core.errors import ExplorerError
from explorer.core.findings import Finding
from explorer.core.tokens import Flags, Tokenization
from explorer.prompts.chat.format import ASK_THE_SERVER
from explorer.prompts.chat.messages import is_blank, reasoning_of, texts_of
from explorer.prompts.chat.rendered_chat import RenderedChat
from explorer.prompts.prompt import flags_of

REPLIES_NOT_FOUND = "The replies were not found in the prompt."
AVOIDED_BY_SERVERS = {"content-dropped", "content-garbled", "needs-conversion"}
DROPPED_BY_SERVER = (
    "Check that the server reads that key, that its context is long enough, and its template."
)


@dataclass(kw_only=True)
class ChatSubject(Subject):
    chat: RenderedChat
    # The format's own tokens. The page's BOS/EOS switch may add to `tokens`.
    own_tokens: Tokenization
    # It is shown as a request for a reply, so it need not train anything. Never in an audit.
    is_request: bool = False

    @classmethod
    def of(
        cls, chat: RenderedChat, tokens: Tokenization | None = None, limit: int | None = None
    ) -> Self:
        """Give `tokens` if the rendering is encoded already, as in a batch."""
        tokens = chat.format_.tokens(chat.rendering) if tokens is None else tokens
        trained = flags_of(tokens, chat.trained()) if chat.mask_source else None
        texts = [text for m in chat.request.messages for text in (*texts_of(m), reasoning_of(m))]
        texts = [] if chat.rendering.escapes_specials else texts
        tokenizer = chat.format_.tokenizer
        return cls(tokenizer, tokens, trained, limit, texts, chat=chat, own_tokens=tokens)

    def loss_mask(self) -> Flags | None:
        if self.trained is None:
            fix = " Put {% generation %} tags around them in the template."
            raise ExplorerError(REPLIES_NOT_FOUND + ("" if self.tokenizer.facts.maker else fix))
        return None if self.is_request and not self.trained.any() else self.trained

    def restated(self, finding: Finding) -> Finding:
        if self.tokenizer.facts.is_gguf_file and finding.code in AVOIDED_BY_SERVERS:
            severity = finding.severity if finding.code == "content-dropped" else "warning"
            return replace(finding, severity=severity, fix=ASK_THE_SERVER)
        if self.tokenizer.facts.server and finding.code == "content-dropped":
            return replace(finding, fix=DROPPED_BY_SERVER)
        return finding

    def has_end_marker(self) -> bool:
        return True

    def has_blank_message(self) -> bool:
        return any(map(is_blank, self.chat.request.messages))
