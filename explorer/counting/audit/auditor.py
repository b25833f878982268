"""Audits a batch of records: each one's length, trained tokens and problems."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.chat.chat_prompt import text_record_tokens
from explorer.inputs.chat.messages import is_blank, reasoning_of, texts_of
from explorer.inputs.chat.rendered_chat import RenderedChat, format_for
from explorer.inputs.chat.request import plain_text_of, request_of
from explorer.inputs.prompt import flags_of
from explorer.tokens import CODE, Kind, Tokenization

ENCODED_AT_ONCE = 128


class Problem(NamedTuple):
    severity: Literal["error", "warning"]
    meaning: str
    fix: str


PROBLEMS = {
    "template-error": Problem(
        "error",
        "The template fails on this record, or refuses it.",
        "Open the record to see why, then correct it or the template.",
    ),
    "nothing-trained": Problem(
        "error",
        "No token is trained: there is no reply to train on, or the limit cuts all of it off.",
        "Drop the record, give it a reply, or raise the limit.",
    ),
    "end-cut-off": Problem(
        "error",
        "The limit cuts off the end of a reply, so the model is not taught to stop.",
        "Raise the limit, or drop or shorten the record.",
    ),
    "double-bos": Problem(
        "error",
        "It starts with BOS twice.",
        "Take BOS out of the record or the template, so that only one of them writes it.",
    ),
    "too-long": Problem(
        "warning", "It is longer than the limit.", "Raise the limit, or shorten the record."
    ),
    "special-in-content": Problem(
        "warning",
        "Its text spells a special token, which the model may take for a real marker.",
        "Remove the marker from the text.",
    ),
    "empty-message": Problem(
        "warning", "A message says nothing.", "Fill it in, or drop the record."
    ),
    "unknown-token": Problem(
        "warning",
        "The tokenizer cannot spell a part of it, so the model never sees that part.",
        "Clean the text, or use a tokenizer with byte fallback.",
    ),
}


class Audited(NamedTuple):
    """One record's counts before truncation. `cut` is the trained tokens past the limit."""

    tokens: int
    # None where the replies cannot be found.
    trained: int | None
    cut: int
    problems: tuple[str, ...]
    # Why the template failed.
    detail: str = ""


def audit_records(
    tokenizer: Tokenizer,
    records: Sequence[object],
    limit: int | None = None,
    template: str | None = None,
) -> list[Audited | str]:
    """One result for each record, or the reason that it cannot be read."""
    auditor = Auditor(tokenizer, limit, template)
    results: list[Audited | str] = []
    for start in range(0, len(records), ENCODED_AT_ONCE):
        chats = [auditor.rendered(record) for record in records[start : start + ENCODED_AT_ONCE]]
        encoded = auditor.encoded([chat for chat in chats if isinstance(chat, RenderedChat)])
        results += [
            auditor.audited(d, encoded) if isinstance(d, RenderedChat) else d for d in chats
        ]
    return results


class Auditor:
    def __init__(self, tokenizer: Tokenizer, limit: int | None, template: str | None) -> None:
        self.tokenizer, self.limit, self.template = tokenizer, limit, template
        self.bos = [*tokenizer.wrapping()[0], tokenizer.role_id("bos")][0]
        names = [name for name in tokenizer.facts.specials if name.strip()]
        self.special = re.compile("|".join(map(re.escape, names)) or "(?!)")

    def rendered(self, record: object) -> RenderedChat | Audited | str:
        """A chat as rendered, or the result for a record that needs no more."""
        try:
            if (text := plain_text_of(record)) is not None:
                return self._text(text, text_record_tokens(self.tokenizer, text))
            request = request_of(record)
        except ExplorerError as error:
            return str(error)
        # With no format at all, the fault is not this record's.
        format_ = format_for(self.tokenizer, self.template, request.tools is not None)
        try:
            return RenderedChat.of(format_, request)
        except ExplorerError as error:
            return Audited(0, 0, 0, ("template-error",), str(error))

    def encoded(self, readings: Sequence[RenderedChat]) -> dict[str, Tokenization]:
        """Each chat's tokens by its text, from one call. Empty if any text cannot be encoded."""
        texts = [one.rendering.text for one in readings if one.rendering.tokens is None]
        try:
            return dict(zip(texts, self.tokenizer.tokenize_many(texts, "parse"), strict=True))
        except ExplorerError:
            return {}

    def audited(self, reading: RenderedChat, encoded: Mapping[str, Tokenization]) -> Audited | str:
        rendering = reading.rendering
        try:
            tokens = encoded.get(rendering.text) or reading.format_.tokens(rendering)
        except ExplorerError as error:
            return str(error)
        return self._chat(reading, tokens)

    def _text(self, text: str, tokens: Tokenization) -> Audited:
        facts = self.tokenizer.facts
        cut = max(len(tokens) - self.limit, 0) if self.limit else 0
        inside = text.removeprefix(facts.roles.get("bos", ""))
        inside = inside.removesuffix(facts.roles.get("eos", ""))
        found = {
            "nothing-trained": not text,
            "end-cut-off": cut > 0 and tokens.ids[-1] == self.tokenizer.role_id("eos"),
            "special-in-content": self.special.search(inside),
            "empty-message": not text.strip(),
        }
        return Audited(len(tokens), len(tokens), cut, self._problems(tokens, found))

    def _chat(self, reading: RenderedChat, tokens: Tokenization) -> Audited:
        request, trained, cut = reading.request, None, 0
        if reading.mask_source:
            mask = flags_of(tokens, reading.trained())
            trained = int(mask.sum())
            cut = int(mask[self.limit :].sum()) if self.limit else 0
        said = [text for m in request.messages for text in (*texts_of(m), reasoning_of(m))]
        found = {
            "nothing-trained": trained == cut,
            "end-cut-off": cut > 0,
            "special-in-content": self.special.search("\n".join(said)),
            "empty-message": any(map(is_blank, request.messages)),
        }
        return Audited(len(tokens), trained, cut, self._problems(tokens, found))

    def _problems(self, tokens: Tokenization, own: Mapping[str, object]) -> tuple[str, ...]:
        found = dict(own)
        found["double-bos"] = tokens.ids[:2].tolist() == [self.bos, self.bos]
        found["too-long"] = self.limit and len(tokens) > self.limit
        found["unknown-token"] = CODE[Kind.UNKNOWN] in tokens.kind_codes or _drops_text(tokens)
        return tuple(code for code in PROBLEMS if found.get(code))


def _drops_text(tokens: Tokenization) -> bool:
    """Whether more than blanks is lost, as where a vocabulary lacks a byte."""
    gaps = tokens.gaps if tokens.dropped_bytes else ()
    return any(tokens.source[start:end].strip() for start, end in gaps)
