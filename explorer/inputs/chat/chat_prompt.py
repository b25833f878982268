"""Makes a chat's `Prompt`: its tokens, each token's role, and the loss mask."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from explorer.engines.engine import Encoded, controls, joined
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.chat import bans, chat_notes
from explorer.inputs.chat.messages import reasoning_of
from explorer.inputs.chat.rendered_chat import RenderedChat, format_for
from explorer.inputs.chat.request import Request, plain_text_of, request_of, tools_of
from explorer.inputs.checks.chat_subject import ChatSubject
from explorer.inputs.checks.check import Subject
from explorer.inputs.checks.run import checked_prompt, run_checks
from explorer.inputs.literals import read_literal
from explorer.inputs.prompt import Prompt, Span, flags_of, role_codes
from explorer.inputs.settings import Settings
from explorer.labels import ROLES, Labelled
from explorer.loading.build import load
from explorer.sequences import common_prefix_length
from explorer.tokens import Tokenization


def chat(
    tok: Any,
    messages: Any,
    tools: Any = None,
    add_generation_prompt: bool = False,
    template: str | None = None,
    variables: Mapping[str, Any] | None = None,
    max_length: int | None = None,
) -> Prompt:
    """A chat, request or record as the model sees it: `text`, `ids`, `mask` and `findings`."""
    tokenizer = load(tok)
    if not isinstance(template, str | None):
        raise ExplorerError("template is not text. Give the template itself, or its name.")
    if not isinstance(variables, Mapping | None):
        raise ExplorerError('variables is not a dict. Write {"enable_thinking": False}.')
    if max_length is not None:
        if isinstance(max_length, bool) or not isinstance(max_length, Integral) or max_length < 1:
            raise ExplorerError(f"max_length is {max_length!r}. Give a whole number, 1 or more.")
        max_length = int(max_length)
    value = read_literal(messages) if isinstance(messages, str) else messages
    if (text := plain_text_of(value)) is not None:
        return text_record_prompt(tokenizer, text, max_length=max_length)
    request = request_of(value)
    request = replace(
        request,
        tools=request.tools if tools is None else tools_of(tools),
        add_generation_prompt=add_generation_prompt or request.add_generation_prompt,
        variables={**request.variables, **(variables or {})},
    )
    return prompt_for(tokenizer, request, template, max_length=max_length)


def chat_prompt(tokenizer: Tokenizer, text: str, settings: Settings) -> Prompt:
    """The prompt of a pasted chat. By default, one that awaits a reply gets a generation prompt."""
    value = read_literal(text)
    if (plain := plain_text_of(value)) is not None:
        return text_record_prompt(tokenizer, plain, settings.bos_eos, settings.max_length)
    request = request_of(value)
    awaits_reply = request.messages[-1]["role"] != "assistant"
    choices = (settings.generate, request.add_generation_prompt, awaits_reply)
    generate = next(choice for choice in choices if choice is not None)
    request = replace(request, add_generation_prompt=generate)
    return prompt_for(tokenizer, request, settings.template, settings.bos_eos, settings.max_length)


def prompt_for(
    tokenizer: Tokenizer,
    request: Request,
    template: str | None = None,
    bos_eos: bool = False,
    max_length: int | None = None,
) -> Prompt:
    rendered = RenderedChat.of(format_for(tokenizer, template, request.tools is not None), request)
    subject = ChatSubject.of(rendered, limit=max_length)
    subject.is_request = request.messages[-1]["role"] != "assistant"
    own = subject.tokens
    tools, tools_cost = _tools_span_and_cost(rendered, own)
    contents = _message_spans(rendered)
    replies = [Span(reply.start, reply.end, "assistant") for reply in rendered.replies or ()]
    spans = [*tools, *contents, *rendered.in_bytes(replies)]

    before, after = tokenizer.wrapping() if bos_eos else ((), ())
    added, end = (len(before), len(after)), len(own.source)
    roles = np.pad(role_codes(own, spans), added, constant_values=ROLES.index("template"))
    middle = Encoded(own.ids, own.starts, own.ends, own.kind_codes)
    ids, starts, ends, codes, *_ = joined(
        [controls(before, 0, 0), middle, controls(after, end, end)]
    )
    subject.tokens = replace(own, ids=ids, starts=starts, ends=ends, kind_codes=codes)
    subject.trained = None if subject.trained is None else np.pad(subject.trained, added)
    tokens = Labelled.of(subject.tokens, roles, subject.trained, max_length)

    frame = len(tokens) - int(flags_of(own, contents).sum())
    notes = [
        chat_notes.trained(tokens, rendered),
        chat_notes.costs(rendered, len(tokens), frame, tools_cost),
        *chat_notes.untrained(rendered),
        *chat_notes.earlier_reasoning(rendered),
        *chat_notes.bos(tokenizer, own, bos_eos),
        *bans.notes(tokenizer, request.others),
        *rendered.rendering.notes,
    ]
    spans += rendered.trained()
    return Prompt.checked(tokens, run_checks(subject), notes, spans, rendered.mask_source)


def text_record_tokens(tokenizer: Tokenizer, text: str, bos_eos: bool = False) -> Tokenization:
    """A `text` record's tokens, with what the post-processor adds, as in `tokenizer(text)`."""
    return tokenizer.tokenize(text, "parse", bos_eos or tokenizer.facts.wrapping is not None)


def text_record_prompt(
    tokenizer: Tokenizer, text: str, bos_eos: bool = False, max_length: int | None = None
) -> Prompt:
    plain = text_record_tokens(tokenizer, text, bos_eos)
    subject = Subject(tokenizer, plain, np.ones(len(plain), bool), max_length)
    note = f"{len(plain):,} of {len(plain):,} trained: a plain text has no template and no mask."
    spans = [Span(0, len(plain.source), "trained")]
    return checked_prompt(subject, np.zeros(len(plain), np.uint8), [note], spans, "text")


def _message_spans(rendered: RenderedChat) -> list[Span]:
    """The bytes of the prompt that come from each message, labelled with its role."""
    messages, contents, spans = rendered.request.messages, rendered.places.contents, []
    for index, place in contents.items():
        role = messages[index]["role"]
        spans.append(Span(place.start, place.end, "system" if role == "developer" else role))
    for index, start, closing, _ in rendered.replies or ():
        message, own = messages[index], contents.get(index)
        if message.get("tool_calls") or reasoning_of(message) or (own and not own.whole):
            spans.append(Span(start, closing, "assistant"))
    return rendered.in_bytes(spans)


def _tools_span_and_cost(
    rendered: RenderedChat, tokens: Tokenization
) -> tuple[list[Span], int | None]:
    """The tools' span and their cost in tokens, found by rendering the chat without them."""
    bare = rendered.without_tools if rendered.request.tools else None
    if bare is None:
        return [], None
    text = rendered.rendering.text
    start = common_prefix_length(text, bare.text)
    end = len(text) - common_prefix_length(text[start:][::-1], bare.text[start:][::-1])
    cost = len(tokens) - len(rendered.format_.tokens(bare))
    # The tools may displace a longer default system prompt.
    spans = rendered.in_bytes([Span(start, end, "tools")]) if start < end else []
    return spans, cost if cost > 0 else int(flags_of(tokens, spans).sum())
