"""Finds what a chat format left out of a rendered chat."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from explorer.core.wording import quoted
from explorer.engines.special_names import POSSIBLE
from explorer.prompts.chat.messages import Message, calls_of, reasoning_of, texts_of
from explorer.prompts.chat.rendered_chat import RenderedChat

WORD = re.compile(r"[^\W_]+")
THINKING_END = re.compile(r"</think(?:ing)?>|\[/THINK\]|<channel\|>")
# Each type of content part costs a rendering.
MAX_PART_TYPES = 8


def texts_shortened(chat: RenderedChat) -> Iterator[int]:
    """The messages that lost words, other than a reply's thinking, and are not dropped whole."""
    places = chat.places
    for index, message in enumerate(chat.request.messages):
        place = places.contents.get(index)
        if (place and place.whole) or index in places.dropped:
            continue
        content = message.get("content")
        texts = list(_strings(content)) if isinstance(content, dict) else texts_of(message)
        if message["role"] == "assistant":
            texts = [THINKING_END.split(text)[-1] for text in texts]
        if any(texts) and _lacks_words(chat, index, " ".join(texts)):
            yield index


def reasoning_dropped(chat: RenderedChat) -> Iterator[int]:
    """The replies that lost their reasoning, whether it stood beside their text or in it."""
    for index, message in enumerate(chat.request.messages):
        if message["role"] != "assistant":
            continue
        thoughts, place = [reasoning_of(message)], chat.places.contents.get(index)
        if not (place and place.whole):
            for text in texts_of(message):
                thoughts += THINKING_END.split(text)[:-1]
        if any(thoughts) and _lacks_words(chat, index, " ".join(thoughts)):
            yield index


def calls_dropped(chat: RenderedChat) -> Iterator[int]:
    """The messages that lost a tool call, or all of a call's arguments."""
    for index, message in enumerate(chat.request.messages):
        if not message.get("tool_calls"):
            continue
        if index in chat.places.dropped_calls:
            yield index
            continue
        written = chat.text_of(index)
        for call in calls_of(message):
            name, arguments = str(call.get("name", "")), call.get("arguments")
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            # A template may write only the arguments' names, or only their values.
            keys = list(arguments) if isinstance(arguments, dict) else []
            words = WORD.findall(" ".join([*map(str, keys), *_strings(arguments)]))
            rest = written.replace(name, "", 1)
            if name not in written or (words and not any(_is_written(w, rest) for w in words)):
                yield index
                break


def tools_dropped(chat: RenderedChat) -> Iterator[str]:
    """Names what was left out of the tools: all of them, or one's name or parameters."""
    if not chat.request.tools:
        return
    text, (start, end) = chat.rendering.text, chat.tools_range
    if chat.without_tools and chat.without_tools.text == text:
        yield "the tools"
        return
    # By chance, the chat without tools may share the first or last letters of a name.
    described = text[max(start - 4, 0) : end + 4]
    for function in (tool.get("function", tool) for tool in chat.request.tools):
        name = str(function.get("name", ""))
        schema = function.get("parameters") or function.get("input_schema")
        names = schema.get("properties") if isinstance(schema, dict) else None
        if not _is_written(name, described):
            yield f"the tool {quoted(name)}"
        elif isinstance(names, dict) and not all(_is_written(one, described) for one in names):
            yield f"the parameters of {quoted(name)}"


def parts_dropped(chat: RenderedChat) -> Iterator[str]:
    """The types of the content parts, other than text, without which the prompt is the same."""
    messages = chat.request.messages
    # Leaving out the thinking of earlier replies is by design.
    earlier = [kind for m in messages[:-1] for kind in map(_part_type, _parts(m))]
    earlier = [kind for kind in earlier if kind not in ("thinking", "redacted_thinking")]
    types = dict.fromkeys([*earlier, *map(_part_type, _parts(messages[-1]))])
    for kind in list(filter(None, types))[:MAX_PART_TYPES]:
        without = [
            {**m, "content": [part for part in _parts(m) if _part_type(part) != kind]}
            if _parts(m)
            else m
            for m in messages
        ]
        other = chat.format_.variant(chat.request, messages=without)
        if other and other.text == chat.rendering.text:
            yield kind


def _parts(message: Message) -> list[dict[str, Any]]:
    return message["content"] if isinstance(message.get("content"), list) else []


def _part_type(part: dict[str, Any]) -> str:
    """A content part's type, or "" for a text."""
    return "" if isinstance(part.get("text"), str) else str(part.get("type", "untyped"))


def _strings(value: object) -> Iterator[str]:
    """The texts at any depth of a JSON value."""
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            yield item
        elif isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item


def _lacks_words(chat: RenderedChat, index: int, text: str) -> bool:
    """Whether a word of the text is missing. A template may change markers, case and escapes."""
    written = chat.text_of(index)
    known, folded = _words_and_folded(written)
    missing = set(WORD.findall(POSSIBLE.sub(" ", text))) - known
    return not all(_is_written(word, written) or word.casefold() in folded for word in missing)


@lru_cache(maxsize=1)  # Each message that was not located is sought in the whole prompt.
def _words_and_folded(text: str) -> tuple[set[str], str]:
    return set(WORD.findall(text)), text.casefold()


def _is_written(word: object, text: str) -> bool:
    return str(word) in text or json.dumps(str(word))[1:-1] in text
