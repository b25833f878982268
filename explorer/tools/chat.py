"""Makes a chat's `Prompt`: its tokens, each token's role, and the loss mask."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.checks.record.run import run_checks
from explorer.core.arguments import whole_number
from explorer.core.errors import ExplorerError
from explorer.core.findings import Report
from explorer.core.labels import ROLES, Labelled
from explorer.core.tokens import Tokenization
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.build import load
from explorer.loading.tokenizer_like import TokenizerLike
from explorer.prompts.chat import bans, chat_notes
from explorer.prompts.chat.messages import KNOWN_ROLES, reasoning_of
from explorer.prompts.chat.rendered_chat import RenderedChat
from explorer.prompts.chat.request import Request, request_of, tools_of
from explorer.prompts.literals import read_literal
from explorer.prompts.prompt import Prompt, Span, flags_of, role_codes
from explorer.prompts.settings import Settings
from explorer.prompts.subjects import ChatSubject
from explorer.prompts.trainer import examples
from explorer.prompts.trainer.examples import Template
from explorer.tools.training_record import record_prompt


def chat(
    tok: TokenizerLike,
    messages: Any,
    tools: Any = None,
    add_generation_prompt: bool = False,
    template: Template = None,
    variables: Mapping[str, Any] | None = None,
    max_length: int | None = None,
) -> Prompt:
    """A chat, request or record as the model sees it: `text`, `ids`, `mask` and `findings`."""
    tokenizer = load(tok)
    if not (template is False or isinstance(template, str | None)):
        raise ExplorerError("template is not text. Give the template itself, its name, or False.")
    if not isinstance(variables, Mapping | None):
        raise ExplorerError('variables is not a dict. Write {"enable_thinking": False}.')
    max_length = None if max_length is None else whole_number("max_length", max_length)
    value = read_literal(messages) if isinstance(messages, str) else messages
    # A preference pair takes these arguments too.
    given = {"tools": tools, "variables": variables} if isinstance(value, Mapping) else {}
    record = {**value, **{key: item for key, item in given.items() if item}} if given else value
    if prompt := record_prompt(
        tokenizer, record, template, max_length, False, add_generation_prompt
    ):
        return prompt
    request = request_of(value)
    request = replace(
        request,
        tools=request.tools if tools is None else tools_of(tools),
        add_generation_prompt=add_generation_prompt or request.add_generation_prompt,
        variables={**request.variables, **(variables or {})},
    )
    return prompt_for(tokenizer, request, template, max_length=max_length)


def chat_prompt(
    tokenizer: Tokenizer, text: str, settings: Settings, template: Template = None
) -> Prompt:
    """The prompt of a pasted chat. By default, one that awaits a reply gets a generation prompt."""
    value = read_literal(text)
    bos_eos, max_length = settings.bos_eos, settings.max_length
    if prompt := record_prompt(tokenizer, value, template, max_length, bos_eos, settings.generate):
        return prompt
    request = request_of(value)
    # A server gets the request as it was written.
    default = None if tokenizer.facts.server else request.messages[-1]["role"] != "assistant"
    choices = (settings.generate, request.add_generation_prompt, default)
    generate = next((choice for choice in choices if choice is not None), None)
    request = replace(request, add_generation_prompt=generate)
    return prompt_for(tokenizer, request, template, bos_eos, max_length)


def prompt_for(
    tokenizer: Tokenizer,
    request: Request,
    template: Template = None,
    bos_eos: bool = False,
    max_length: int | None = None,
) -> Prompt:
    rendered = examples.rendered(tokenizer, request, template)
    given = rendered.rendering.tokens
    if given is not None and not given.is_counted:
        return _text_alone(given, tokenizer.facts.notes)
    source_notes = list(chat_notes.source(tokenizer, bos_eos))
    bos_eos = bos_eos and not tokenizer.facts.server
    subject = ChatSubject.of(rendered, limit=max_length)
    subject.is_request = request.messages[-1]["role"] in KNOWN_ROLES - {"assistant"}
    own = subject.tokens
    tools, tools_cost = _tools_span_and_cost(rendered, own)
    contents = _message_spans(rendered)
    replies = [Span(reply.start, reply.end, "assistant") for reply in rendered.replies or ()]
    spans = [*tools, *contents, *rendered.in_bytes(replies)]

    before, after = tokenizer.wrapping() if bos_eos else ((), ())
    added = len(before), len(after)
    roles = np.pad(role_codes(own, spans), added, constant_values=ROLES.index("template"))
    subject.tokens = tokenizer.wrapped(own) if bos_eos else own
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
        *chat_notes.rebuilt(tokenizer, rendered),
        *source_notes,
    ]
    spans += rendered.trained()
    return Prompt.checked(tokens, run_checks(subject), notes, spans, rendered.mask_source)


def _text_alone(tokens: Tokenization, notes: Sequence[str]) -> Prompt:
    """The prompt of a server that gives no ids, on which no check can run."""
    report = Report()
    report.could_not_run("all", "The server gives no ids.")
    return Prompt.checked(tokens, report, notes)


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
    if (bare := rendered.without_tools) is None:
        return [], None
    start, end = rendered.tools_range
    cost = len(tokens) - len(rendered.format_.tokens(bare))
    # The tools may displace a longer default system prompt.
    spans = rendered.in_bytes([Span(start, end, "tools")]) if start < end else []
    return spans, cost if cost > 0 else int(flags_of(tokens, spans).sum())
