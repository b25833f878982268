"""Locates each message in a rendered chat.

Usually a search finds each message once. But a search is fooled by a message that says "user",
occurs twice or is rewritten. Then the chat is rendered again with a numbered mark after
each message. If taking the marks out gives the same text, they show where the messages end.
"""

import json
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from explorer.core.sequences import common_prefix_length
from explorer.prompts.chat.format import ChatFormat
from explorer.prompts.chat.messages import Message, calls_of, is_blank, texts_of
from explorer.prompts.chat.request import Request

# Digits survive a change of case, JSON escapes and a tool's naming rules.
MARK = "90817263"
# After MARK come the message's index, and a slot: 0 for its content, and n for its nth tool call.
MARKS = re.compile(rf"{MARK}(\d{{4}})(\d{{3}})")
CONTENT, LAST_SLOT = 0, 999
# Each search reads the whole text, and a short message could be a word of the template's own.
MAX_SEARCHED_MESSAGES, MIN_LENGTH = 50, 10


class ContentPlace(NamedTuple):
    """The characters that hold a message. `whole` is False if the template changed them."""

    start: int
    end: int
    whole: bool


class Places(NamedTuple):
    # By the message's index.
    contents: dict[int, ContentPlace]
    # By the message's index: where the name of each of its tool calls ends, for those found.
    calls: dict[int, list[int]]
    # The messages whose text is known to be left out, and those with a tool call that is.
    dropped: set[int]
    dropped_calls: set[int]


def places_in(text: str, format_: ChatFormat, request: Request) -> Places:
    messages = request.messages
    if plain := _found_by_search(text, messages):
        return plain
    all_roles = {message["role"] for message in messages}
    # A template may skip what is blank, look at how a tool's result ends, or read it as JSON.
    tries = [(all_roles, True)] if any(map(is_blank, messages)) else []
    tries += [(roles, False) for roles in (all_roles, all_roles - {"tool"}, {"assistant"})]
    for roles, blanks in tries:
        if (marks := _mark_offsets(text, format_, request, roles, blanks)) is not None:
            break
    else:
        roles, marks = set(), {}
    places = Places({}, {}, set(), set())
    for index, message in enumerate(messages):
        texts = [part for part in texts_of(message) if part.strip()]
        names = _call_names(message)
        if ends := [marks[index, slot] for slot in names if (index, slot) in marks]:
            places.calls[index] = ends
        if len(ends) < len(names) and message["role"] in roles:
            places.dropped_calls.add(index)
        if (index, CONTENT) in marks:
            texts = texts or texts_of(message)
            places.contents[index] = _ending_at(marks[index, CONTENT], text, texts)
        elif not texts:
            continue
        elif message["role"] in roles:
            places.dropped.add(index)
        elif text.count(last := texts[-1].strip()) == 1:
            places.contents[index] = _ending_at(text.index(last) + len(last), text, texts)
    return places


def _found_by_search(text: str, messages: Sequence[Message]) -> Places | None:
    if len(messages) > MAX_SEARCHED_MESSAGES:
        return None
    contents, end = {}, 0
    for index, message in enumerate(messages):
        content = message.get("content")
        if not isinstance(content, str) or "tool_calls" in message:
            return None
        start = text.find(content)
        if len(content.strip()) < MIN_LENGTH or start < end or text.find(content, start + 1) >= 0:
            return None
        end = start + len(content)
        contents[index] = ContentPlace(start, end, True)
    return Places(contents, {}, set(), set())


def _mark_offsets(
    text: str, format_: ChatFormat, request: Request, roles: Collection[str], blanks: bool
) -> dict[tuple[int, int], int] | None:
    marked = [
        _marked(message, index)
        if message["role"] in roles and (blanks or not is_blank(message))
        else message
        for index, message in enumerate(request.messages)
    ]
    rendering = format_.variant(request, messages=marked)
    parts = MARKS.split(rendering.text) if rendering else []
    if not rendering or "".join(parts[::3]) != text:
        return None
    marks: dict[tuple[int, int], int] = {}
    offset = 0
    for before, index, slot in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        offset += len(before)
        marks.setdefault((int(index), int(slot)), offset)
    return marks


def _marked(message: Message, index: int) -> Message:
    def with_mark(text: str, slot: int = CONTENT) -> str:
        # Before any trailing whitespace, which the template may trim.
        kept = text.rstrip()
        return f"{kept}{MARK}{index:04}{slot:03}{text[len(kept) :]}"

    marked, content = dict(message), message.get("content")
    if isinstance(content, str) and (content.strip() or is_blank(message)):
        marked["content"] = with_mark(content)
    elif isinstance(content, list):
        marked["content"] = parts = list(content)
        for at in reversed(range(len(parts))):
            if isinstance(text := parts[at].get("text"), str) and text.strip():
                parts[at] = {**parts[at], "text": with_mark(text)}
                break
    if names := _call_names(message):
        marked["tool_calls"] = calls = list(message["tool_calls"])
        for slot, name in names.items():
            call = calls[slot - 1]
            named = {**(call.get("function") or call), "name": with_mark(name, slot)}
            calls[slot - 1] = {**call, "function": named} if call.get("function") else named
    return marked


def _call_names(message: Message) -> dict[int, str]:
    """The names of a message's tool calls, by the slot of their mark."""
    calls = enumerate(calls_of(message)[:LAST_SLOT], 1)
    return {slot: call["name"] for slot, call in calls if isinstance(call.get("name"), str)}


def _ending_at(end: int, text: str, texts: list[str]) -> ContentPlace:
    """The place of a message that ends at `end`, with any trailing whitespace that was kept."""
    last = texts[-1].rstrip()
    blanks = texts[-1][len(last) :]
    if text.endswith(last, 0, end):
        start, whole = end - len(last), True
    else:
        forms = (last, json.dumps(last, ensure_ascii=False)[1:-1], json.dumps(last)[1:-1])
        before = text[max(end - len(forms[-1]), 0) : end]
        length = max(common_prefix_length(form[::-1], before[::-1]) for form in forms)
        kept = before[len(before) - length :]
        start, whole = end - len(kept.lstrip()), kept.strip() in [form.strip() for form in forms]
    for part in reversed(texts[:-1]):
        found = text.rfind(part.strip(), 0, start)
        start, whole = (found, whole) if found >= 0 else (start, False)
    return ContentPlace(start, end + len(blanks) if text.startswith(blanks, end) else end, whole)
