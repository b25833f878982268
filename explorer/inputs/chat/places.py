"""Where each message stands in a rendered chat.

Mostly each is there once, and is simply found. But a search is fooled by a message that says
"user", is said twice or is rewritten. Then the chat is rendered again with a numbered mark after
each message. If taking the marks out gives the same text, they show where the messages end.
"""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from explorer.errors import ExplorerError
from explorer.inputs.chat.format import ChatFormat
from explorer.inputs.chat.messages import Message, calls_of, is_blank, texts_of
from explorer.inputs.chat.request import Request

# Digits come through a change of case, JSON escapes and a tool's naming rules.
MARK = "90817263"
MARKS = re.compile(rf"{MARK}([01])(\d{{4}})")
CONTENT, CALL = 0, 1
# Each search reads the whole text, and a short message could be a word of the template's own.
MOST_SEARCHED, SHORTEST = 50, 10


class Place(NamedTuple):
    """Characters `start` to `end`. `whole` is False if the template changed or shortened them."""

    start: int
    end: int
    whole: bool


class Places(NamedTuple):
    # By the message's index.
    contents: dict[int, Place]
    # The end of the name of a message's last tool call.
    calls: dict[int, int]
    # The messages that are known to be left out.
    dropped: list[int]


def places_in(text: str, format_: ChatFormat, request: Request) -> Places:
    messages = request.messages
    if plain := _found_plainly(text, messages):
        return plain
    everyone = {message["role"] for message in messages}
    # A template may skip what is blank, look at how a tool's result ends, or read it as JSON.
    tries = [(everyone, True)] if any(map(is_blank, messages)) else []
    tries += [(roles, False) for roles in (everyone, everyone - {"tool"}, {"assistant"})]
    for roles, blanks in tries:
        if (marks := _marks(text, format_, request, roles, blanks)) is not None:
            break
    else:
        roles, marks = set(), {}
    places = Places({}, {}, [])
    for index, message in enumerate(messages):
        said = [part for part in texts_of(message) if part.strip()]
        if (CALL, index) in marks:
            places.calls[index] = marks[CALL, index]
        if (CONTENT, index) in marks:
            said = said or texts_of(message)
            places.contents[index] = _ending_at(marks[CONTENT, index], text, said)
        elif not said:
            continue
        elif message["role"] in roles:
            places.dropped.append(index)
        elif text.count(last := said[-1].strip()) == 1:
            places.contents[index] = _ending_at(text.index(last) + len(last), text, said)
    return places


def _found_plainly(text: str, messages: Sequence[Message]) -> Places | None:
    if len(messages) > MOST_SEARCHED:
        return None
    contents, end = {}, 0
    for index, message in enumerate(messages):
        said = message.get("content")
        if not isinstance(said, str) or "tool_calls" in message or len(said.strip()) < SHORTEST:
            return None
        start = text.find(said)
        if start < end or text.find(said, start + 1) >= 0:
            return None
        end = start + len(said)
        contents[index] = Place(start, end, True)
    return Places(contents, {}, [])


def _marks(
    text: str, format_: ChatFormat, request: Request, roles: Collection[str], blanks: bool
) -> dict[tuple[int, int], int] | None:
    marked = [
        _marked(message, index)
        if message["role"] in roles and (blanks or not is_blank(message))
        else message
        for index, message in enumerate(request.messages)
    ]
    try:
        parts = MARKS.split(format_.render(replace(request, messages=marked)).text)
    except ExplorerError:
        return None
    if "".join(parts[::3]) != text:
        return None
    marks: dict[tuple[int, int], int] = {}
    offset = 0
    for before, kind, index in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        offset += len(before)
        marks.setdefault((int(kind), int(index)), offset)
    return marks


def _marked(message: Message, index: int) -> Message:
    def with_mark(said: str, kind: int = CONTENT) -> str:
        # Before any trailing blanks, which the template may trim.
        kept = said.rstrip()
        return f"{kept}{MARK}{kind}{index:04}{said[len(kept) :]}"

    marked, content = dict(message), message.get("content")
    if isinstance(content, str) and (content.strip() or is_blank(message)):
        marked["content"] = with_mark(content)
    elif isinstance(content, list):
        marked["content"] = parts = list(content)
        for at in reversed(range(len(parts))):
            if isinstance(said := parts[at].get("text"), str) and said.strip():
                parts[at] = {**parts[at], "text": with_mark(said)}
                break
    if message.get("tool_calls") and isinstance(name := calls_of(message)[-1].get("name"), str):
        *earlier, last = message["tool_calls"]
        named = {**calls_of(message)[-1], "name": with_mark(name, CALL)}
        marked["tool_calls"] = [
            *earlier,
            {**last, "function": named} if "function" in last else named,
        ]
    return marked


def _ending_at(end: int, text: str, said: list[str]) -> Place:
    """As much of the message as stands before `end`, with the blanks that were not trimmed."""
    last = said[-1].rstrip()
    blanks = said[-1][len(last) :]
    if text.endswith(last, 0, end):
        start, whole = end - len(last), True
    else:
        forms = (last, json.dumps(last, ensure_ascii=False)[1:-1], json.dumps(last)[1:-1])
        before = text[max(end - len(forms[-1]), 0) : end]
        kept = max((shared_start(form[::-1], before[::-1]) for form in forms), key=len)[::-1]
        start, whole = end - len(kept.lstrip()), kept.strip() in [form.strip() for form in forms]
    for part in reversed(said[:-1]):
        found = text.rfind(part.strip(), 0, start)
        start, whole = (found, whole) if found >= 0 else (start, False)
    return Place(start, end + len(blanks) * text.startswith(blanks, end), whole)


def shared_start(a: str, b: str) -> str:
    differing = (n for n, (one, other) in enumerate(zip(a, b, strict=False)) if one != other)
    return a[: next(differing, len(b))]
