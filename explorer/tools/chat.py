"""Makes a chat's `Prompt`: its tokens, each token's role, the loss mask, and notes on them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.checks.record.run import run_checks
from explorer.core.errors import ExplorerError, whole_number
from explorer.core.tokens import ROLES, Labelled, LabelledIds, Tokenization
from explorer.core.wording import plural
from explorer.engines.tokenizer import Tokenizer
from explorer.loading.build import TokenizerLike, load
from explorer.prompts.chat import bans
from explorer.prompts.chat.dropped import reasoning_dropped
from explorer.prompts.chat.messages import KNOWN_ROLES, numbered, reasoning_of, texts_of
from explorer.prompts.chat.rendered_chat import RenderedChat
from explorer.prompts.chat.request import Request, read_literal, request_of, tools_of
from explorer.prompts.prompt import Prompt, Settings, Span, flags_of, role_codes
from explorer.prompts.subjects import ChatSubject
from explorer.prompts.trainer import examples
from explorer.prompts.trainer.other_columns import column_notes
from explorer.tools.training_record import record_prompt


def chat(
    tok: TokenizerLike,
    messages: Any,
    tools: Any = None,
    add_generation_prompt: bool = False,
    template: examples.Template = None,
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
    tokenizer: Tokenizer, text: str, settings: Settings, template: examples.Template = None
) -> Prompt:
    """The prompt of a pasted chat. By default, one that awaits a reply gets a generation prompt."""
    value = read_literal(text)
    bos_eos, max_length = settings.bos_eos, settings.max_length
    if prompt := record_prompt(tokenizer, value, template, max_length, bos_eos, settings.generate):
        return prompt
    request = request_of(value)
    # A server gets the request as it was written.
    default = (
        None if tokenizer.facts.renders_requests else request.messages[-1]["role"] != "assistant"
    )
    choices = (settings.generate, request.add_generation_prompt, default)
    generate = next((choice for choice in choices if choice is not None), None)
    request = replace(request, add_generation_prompt=generate)
    return prompt_for(tokenizer, request, template, bos_eos, max_length)


def prompt_for(
    tokenizer: Tokenizer,
    request: Request,
    template: examples.Template = None,
    bos_eos: bool = False,
    max_length: int | None = None,
) -> Prompt:
    if tokenizer.facts.api and template is None and not tokenizer.facts.has_chat_format:
        return _content_prompt(tokenizer, request, max_length)
    rendered = examples.rendered(tokenizer, request, template)
    source_notes = list(_source_note(tokenizer, bos_eos))
    bos_eos = bos_eos and not tokenizer.facts.renders_requests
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
        _trained_note(tokens, rendered),
        _costs_note(rendered, len(tokens), frame, tools_cost),
        *_rebuilt_note(tokenizer, rendered),
        *_untrained_note(rendered),
        *_earlier_reasoning_note(rendered),
        *_bos_note(tokenizer, own, bos_eos),
        *column_notes(subject),
        *bans.notes(tokenizer, request.others),
        *rendered.rendering.notes,
        *source_notes,
    ]
    spans += rendered.trained()
    return Prompt.checked(tokens, run_checks(subject), notes, spans, rendered.mask_source)


def _content_prompt(tokenizer: Tokenizer, request: Request, max_length: int | None) -> Prompt:
    """A chat for an API whose format is not published: each message's text, encoded alone."""
    texts = [(text, one["role"]) for one in request.messages for text in texts_of(one) if text]
    parts, spans, start = [], [], 0
    for text, role in texts:
        parts.append(tokenizer.tokenize(text, "text"))
        end = start + len(parts[-1].source)
        spans.append(Span(start, end, "system" if role == "developer" else role))
        start = end + 1
    tokens = Tokenization.joined(parts or [tokenizer.tokenize("")], b"\n")
    note = (
        f"These are only the tokens of the text in {plural(len(request.messages), 'message')}. "
        f"{tokenizer.facts.api}'s API adds some for each message, and more for tools, calls and "
        "images, and its reply states the full count. Its format is not published, so nothing "
        "was checked."
    )
    labelled = LabelledIds.of(tokens, role_codes(tokens, spans), None, max_length)
    return Prompt(labelled, [note], spans=spans)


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


def _trained_note(tokens: Labelled, chat: RenderedChat) -> str:
    if tokens.trained is None:
        return "The loss mask is unknown."
    share = f"{int(tokens.trained.sum()):,} of {len(tokens):,} trained"
    if all(message["role"] != "assistant" for message in chat.request.messages):
        return share if tokens.trained.any() else f"{share}: there is no reply yet."
    if chat.mask_source == "template":
        return f"{share}, by the template's generation tags."
    return f"{share} (inferred)."


def _untrained_note(chat: RenderedChat) -> Iterator[str]:
    indices = chat.request.untrained()
    if not (indices and chat.mask_source):
        return
    which = f"{numbered(indices)} (a weight of 0, or in the prompt)"
    if chat.replies is None:
        yield f"Still in the mask, as the replies were not found: {which}."
    else:
        yield f"Not trained: {which}. Check that your trainer obeys that."


def _costs_note(chat: RenderedChat, total: int, frame: int, tools: int | None) -> str:
    """How the tokens divide between template, tools and messages. `frame` is the first two."""
    name, places = chat.format_.name, chat.places
    who = "The template" if chat.format_.template else f"The format, by {name},"
    if not (places.contents or places.calls or places.dropped) and chat.replies is None:
        return f"{who} changes the messages, so its own cost is unknown."
    tools = min(tools or 0, frame)
    for_tools = f", the tools {tools:,}" if tools else ""
    own = plural(frame - tools, "token")
    return f"{who} costs {own}{for_tools}, and the messages {total - frame:,}."


def _bos_note(tokenizer: Tokenizer, own: Tokenization, bos_eos: bool) -> Iterator[str]:
    """Advice for a format that writes BOS. `own` has no BOS or EOS that `bos_eos` added."""
    before, facts = list(tokenizer.wrapping()[0]), tokenizer.facts
    if not before or own.ids[:1].tolist() != before[-1:]:
        return
    if bos_eos:
        yield "The template writes BOS, and the BOS/EOS switch adds another."
    elif facts.wrapping and not facts.manages_specials:
        yield "The template writes BOS itself. Encode its text with add_special_tokens=False."


def _source_note(tokenizer: Tokenizer, bos_eos: bool) -> Iterator[str]:
    """Notes on how a GGUF file, a server or a maker's library treats a chat."""
    facts = tokenizer.facts
    if facts.servers_convert_requests:
        yield "A server may render this request differently. To see its prompt, use server:URL."
    if facts.renders_requests and bos_eos:
        yield "The server decides on BOS and EOS in a chat, so the switch adds nothing."
    if facts.template_caveat and facts.maker:  # With a template, it is a finding.
        yield facts.template_caveat
    yield from facts.notes


def _rebuilt_note(tokenizer: Tokenizer, chat: RenderedChat) -> Iterator[str]:
    """A note where transformers, whose ids a chat has, has another pipeline than the file."""
    own, used = tokenizer.facts.stored, chat.format_.tokenizer.facts.stored
    if any(own.get(stage) != used.get(stage) for stage in ("normalizer", "pre_tokenizer")):
        yield "The ids are those of apply_chat_template. As plain text, the ids may differ."


def _earlier_reasoning_note(chat: RenderedChat) -> Iterator[str]:
    """A note on earlier replies that lost their reasoning, which most templates do by design."""
    indexes = [n for n in reasoning_dropped(chat) if n + 1 < len(chat.request.messages)]
    if indexes:
        yield f"Left out by {chat.format_.name}: the reasoning of {numbered(indexes)}, as history."
