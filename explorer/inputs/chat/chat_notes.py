"""The notes and warnings that are shown with a chat: its mask, its cost, and what it lost."""

import json
from collections.abc import Iterator
from itertools import chain

from explorer.engines.tokenizer import Tokenizer
from explorer.inputs.chat.messages import calls_of, reasoning_of
from explorer.inputs.chat.rendered_chat import RenderedChat
from explorer.labels import Labelled
from explorer.tokens import Tokenization
from explorer.wording import listed, plural

# Keys that some servers turn into a part of the prompt, and transformers does not.
UNAPPLIED = {"chat_template", "functions", "function_call"}


def trained(tokens: Labelled, chat: RenderedChat) -> str:
    if tokens.trained is None:
        return (
            "The loss mask is unknown: the replies were not found in the prompt. "
            "Put {% generation %} tags around them in the template."
        )
    share = f"{int(tokens.trained.sum()):,} of {len(tokens):,} trained"
    if all(message["role"] != "assistant" for message in chat.request.messages):
        return share if tokens.trained.any() else f"{share}: there is no reply yet."
    if chat.mask_source == "template":
        return f"{share}, by the template's generation tags."
    return f"{share} (inferred)."


def untrained(chat: RenderedChat) -> Iterator[str]:
    indices = chat.request.untrained()
    if not (indices and chat.mask_source):
        return
    which = f"{listed([f'message {n + 1}' for n in indices])} (a weight of 0, or in the prompt)"
    if chat.replies is None:
        yield f"Still in the mask, as the replies were not found: {which}."
    else:
        yield f"Not trained: {which}. Check that your trainer obeys that."


def costs(chat: RenderedChat, total: int, frame: int, tools: int | None) -> str:
    """How the tokens divide between template, tools and messages. `frame` is the first two."""
    name, places = chat.format_.name, chat.places
    who = "The template" if name == "the template" else f"The format, by {name},"
    if not (places.contents or places.calls or places.dropped) and chat.replies is None:
        return f"{who} changes the messages, so its own cost is unknown."
    tools = min(tools or 0, frame)
    for_tools = f", the tools {tools:,}" if tools else ""
    own = plural(frame - tools, "token")
    return f"{who} costs {own}{for_tools}, and the messages {total - frame:,}."


def cut(tokens: Labelled) -> Iterator[str]:
    limit = tokens.limit
    if limit is not None and len(tokens) > limit:
        lost = "" if tokens.trained is None else f", {int(tokens.trained[limit:].sum()):,} trained"
        yield f"The limit of {limit:,} cuts off {plural(len(tokens) - limit, 'token')}{lost}."


def doubled_bos(tokenizer: Tokenizer, own: Tokenization, bos_eos: bool) -> Iterator[str]:
    before, first = list(tokenizer.wrapping()[0]), own.ids[:2].tolist()
    if not before or first[:1] != before[-1:]:
        return
    if bos_eos:
        yield "BOS is doubled: the template writes one, and the BOS/EOS switch adds another."
    elif first == before[-1:] * 2:
        yield "BOS is doubled: the prompt starts with two."
    elif tokenizer.facts.wrapping:
        yield "The template writes BOS itself. Encode its text with add_special_tokens=False."


def left_out(chat: RenderedChat, tools_cost: int | None) -> Iterator[str]:
    request, text, places = chat.request, chat.rendering.text, chat.places
    missing = [f"message {n + 1} ({request.messages[n]['role'][:20]})" for n in places.dropped]
    for index, message in enumerate(request.messages):
        calls, place = calls_of(message), places.contents.get(index)
        if calls and index not in places.calls and str(calls[-1].get("name")) not in text:
            missing.append(f"the tool calls of message {index + 1}")
        reasoning = reasoning_of(message).strip()
        if reasoning and reasoning not in text:
            missing.append(f"the reasoning of message {index + 1}")
        elif place and not place.whole and _is_shortened(chat, index):
            missing.append(f"a part of message {index + 1}")
    if tools_cost == 0:
        missing.append("the tools")
    if missing:
        yield f"Left out by {chat.format_.name}: {listed(missing)}."
    given = {*request.variables, *UNAPPLIED.intersection(chain(request.others, *request.messages))}
    if unread := given - chat.format_.reads:
        yield f"Not read by {chat.format_.name}: {listed(sorted(map(str, unread)))}."


def _is_shortened(chat: RenderedChat, index: int) -> bool:
    content = chat.request.messages[index].get("content")
    reply = next((r for r in chat.replies or () if r.message == index), None)
    if not (reply and isinstance(content, str)):
        return False
    kept = chat.rendering.text[reply.start : reply.closing]
    return len("".join(kept.split())) < len("".join(content.split()))


def garbled(chat: RenderedChat) -> Iterator[str]:
    """What a template writes without complaint, but not as the model expects it."""
    messages, text = chat.request.messages, chat.rendering.text
    parts = [m["content"] for m in messages if isinstance(m.get("content"), list) and m["content"]]
    if any(str(some) in text for some in parts):
        yield "The template prints content parts as a Python list. Give each content as one text."
    arguments = [call.get("arguments") for message in messages for call in calls_of(message)]
    as_text = [some for some in arguments if isinstance(some, str) and '"' in some]
    if any(json.dumps(some, ensure_ascii=False) in text for some in as_text):
        yield "A tool call's arguments are quoted twice. Give them as an object, not as JSON text."
