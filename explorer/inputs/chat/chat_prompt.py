"""Makes a chat's `Prompt`: its tokens, each token's role, and the loss mask."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.engines.engine import Encoded, controls, joined
from explorer.engines.tokenizer import Tokenizer
from explorer.errors import ExplorerError
from explorer.inputs.chat import chat_notes
from explorer.inputs.chat.messages import reasoning_of
from explorer.inputs.chat.rendered_chat import RenderedChat, format_for
from explorer.inputs.chat.request import Request, plain_text_of, request_of, tools_of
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
) -> Prompt:
    """A chat, request or record as the model sees it: `text`, `tokens`, `mask`, `mask_source`."""
    tokenizer = load(tok)
    if not isinstance(template, str | None):
        raise ExplorerError("template is not text. Give the template itself, or its name.")
    if not isinstance(variables, Mapping | None):
        raise ExplorerError('variables is not a dict. Write {"enable_thinking": False}.')
    value = read_literal(messages) if isinstance(messages, str) else messages
    if (text := plain_text_of(value)) is not None:
        return text_record_prompt(tokenizer, text)
    request = request_of(value)
    request = replace(
        request,
        tools=request.tools if tools is None else tools_of(tools),
        add_generation_prompt=add_generation_prompt or request.add_generation_prompt,
        variables={**request.variables, **(variables or {})},
    )
    return prompt_for(tokenizer, request, template)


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
    format_ = format_for(tokenizer, template, request.tools is not None)
    rendered = RenderedChat.of(format_, request)
    own = format_.tokens(rendered.rendering)
    tools, tools_cost = _tools_span_and_cost(rendered, own)
    contents, trained = _message_spans(rendered), rendered.trained()
    replies = [Span(reply.start, reply.end, "assistant") for reply in rendered.replies or ()]
    spans = [*tools, *contents, *rendered.in_bytes(replies)]

    before, after = tokenizer.wrapping() if bos_eos else ((), ())
    added = len(before), len(after)
    roles = np.pad(role_codes(own, spans), added, constant_values=ROLES.index("template"))
    mask = np.pad(flags_of(own, trained), added) if rendered.mask_source else None
    end = len(own.source)
    middle = Encoded(own.ids, own.starts, own.ends, own.kind_codes)
    ids, starts, ends, codes, *_ = joined(
        [controls(before, 0, 0), middle, controls(after, end, end)]
    )
    wrapped = replace(own, ids=ids, starts=starts, ends=ends, kind_codes=codes)
    tokens = Labelled.of(wrapped, roles, mask, max_length)

    frame = len(tokens) - int(flags_of(own, contents).sum())
    notes = [
        chat_notes.trained(tokens, rendered),
        chat_notes.costs(rendered, len(tokens), frame, tools_cost),
        *chat_notes.untrained(rendered),
        *rendered.rendering.notes,
    ]
    warnings = [
        *chat_notes.cut(tokens),
        *chat_notes.doubled_bos(tokenizer, own, bos_eos),
        *chat_notes.left_out(rendered, tools_cost),
        *chat_notes.garbled(rendered),
    ]
    return Prompt(tokens, notes, warnings, [*spans, *trained], rendered.mask_source)


def text_record_tokens(tokenizer: Tokenizer, text: str, bos_eos: bool = False) -> Tokenization:
    """A `text` record's tokens, with what the post-processor adds, as in `tokenizer(text)`."""
    return tokenizer.tokenize(text, "parse", bos_eos or tokenizer.facts.wrapping is not None)


def text_record_prompt(
    tokenizer: Tokenizer, text: str, bos_eos: bool = False, max_length: int | None = None
) -> Prompt:
    plain = text_record_tokens(tokenizer, text, bos_eos)
    everything = np.ones(len(plain), bool)
    tokens = Labelled.of(plain, np.zeros(len(plain), np.uint8), everything, max_length)
    note = f"{len(plain):,} of {len(plain):,} trained: a plain text has no template and no mask."
    spans = [Span(0, len(plain.source), "trained")]
    return Prompt(tokens, [note], list(chat_notes.cut(tokens)), spans, "text")


def _message_spans(rendered: RenderedChat) -> list[Span]:
    """The bytes of the prompt that come from each message, labelled with its role."""
    messages, spans = rendered.request.messages, {}
    for index, place in rendered.places.contents.items():
        role = messages[index]["role"]
        spans[index] = Span(place.start, place.end, "system" if role == "developer" else role)
    for index, start, closing, _ in rendered.replies or ():
        message, own = messages[index], rendered.places.contents.get(index)
        if message.get("tool_calls") or reasoning_of(message) or (own and not own.whole):
            spans[index] = Span(start, closing, "assistant")
    return rendered.in_bytes(spans.values())


def _tools_span_and_cost(
    rendered: RenderedChat, tokens: Tokenization
) -> tuple[list[Span], int | None]:
    """The tools' span and their cost in tokens, found by rendering the chat without them."""
    request, text = rendered.request, rendered.rendering.text
    bare = rendered.format_.variant(request, tools=None) if request.tools else None
    if bare is None:
        return [], None
    if text == bare.text:
        return [], 0
    start = common_prefix_length(text, bare.text)
    end = len(text) - common_prefix_length(text[start:][::-1], bare.text[start:][::-1])
    cost = len(tokens) - len(rendered.format_.tokens(bare))
    # The tools may displace a longer default system prompt.
    spans = rendered.in_bytes([Span(start, end, "tools")])
    return spans, cost if cost > 0 else int(flags_of(tokens, spans).sum())
