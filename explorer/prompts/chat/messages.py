"""Reads the parts of a chat's message: its texts, reasoning and tool calls."""

from collections.abc import Iterable
from typing import Any

from explorer.core.wording import listed

Message = dict[str, Any]

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
# The keys that are read here or by a maker's library, or that only name a message.
KNOWN_KEYS = {"role", "content", "tool_calls", "tool_call_id", "name", "prefix", *REASONING_KEYS}
KNOWN_KEYS |= {"weight", "loss_weight"}
KNOWN_ROLES = {"system", "developer", "user", "assistant", "tool"}
# Other names for a tool's result, which is not trained under any name.
KNOWN_ROLES |= {"function", "ipython", "observation"}


def texts_of(message: Message) -> list[str]:
    """A message's content, or the text of each of its content parts."""
    content = message.get("content", "")
    if isinstance(content, str):
        return [content]
    parts = content if isinstance(content, list) else []
    return [part["text"] for part in parts if isinstance(part.get("text"), str)]


def is_blank(message: Message) -> bool:
    """Whether a message has no text, no tool call and no other part, such as an image."""
    content = message.get("content", "")
    if message.get("tool_calls") or isinstance(content, dict):
        return False
    texts = texts_of(message)
    has_other_parts = isinstance(content, list) and len(content) > len(texts)
    return not (has_other_parts or "".join(texts).strip())


def reasoning_of(message: Message) -> str:
    return next((message[key] for key in REASONING_KEYS if isinstance(message.get(key), str)), "")


def calls_of(message: Message) -> list[dict[str, Any]]:
    """Each tool call's name and arguments."""
    return [call.get("function") or call for call in message.get("tool_calls", ())]


def numbered(indexes: Iterable[int]) -> str:
    """Messages as a sentence names them: "message 2", or "messages 2, 4"."""
    numbers = [index + 1 for index in indexes]
    return f"{'messages' if numbers[1:] else 'message'} {listed(numbers)}"
