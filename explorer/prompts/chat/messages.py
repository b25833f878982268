"""Validates a chat's messages, and reads their texts, reasoning and tool calls."""

import json
from collections.abc import Iterable
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.core.invisible import quoted
from explorer.core.wording import listed
from explorer.prompts.literals import read_literal

Message = dict[str, Any]

MAX_MESSAGES = 2000
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
KNOWN_ROLES = {"system", "developer", "user", "assistant", "tool"}
# Other names for a tool's result, which is not trained under any name.
KNOWN_ROLES |= {"function", "ipython", "observation"}
SHAREGPT_ROLES = {"human": "user", "observation": "tool"}
SHAREGPT_ROLES |= dict.fromkeys(["gpt", "chatgpt", "bot", "model"], "assistant")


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


def messages_of(given: Any) -> list[Message]:
    if not isinstance(given, list | tuple):
        raise ExplorerError(f"The messages are {kind_of(given)}. Give a list of them.")
    if not given:
        raise ExplorerError("There are no messages. Add one.")
    if len(given) > MAX_MESSAGES:
        raise ExplorerError(f"There are over {MAX_MESSAGES:,} messages. Shorten the chat.")
    return [_message(message, number) for number, message in enumerate(given, 1)]


def _message(given: Any, number: int) -> Message:
    if hasattr(given, "model_dump"):  # As OpenAI's client returns a reply.
        given = given.model_dump()
    if not isinstance(given, dict):
        raise ExplorerError(f"Message {number} is {kind_of(given)}. Give it a role and content.")
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and isinstance(message.get("from"), str):
        message = _from_sharegpt(message)
    if message.get("role") == "model":  # Gemini's and Gemma's name for the assistant.
        message["role"] = "assistant"
    content, calls = message.get("content", ""), message.get("tool_calls", [])
    if not isinstance(message.get("role"), str):
        keys = listed([quoted(str(key)) for key in message], 8) or "none"
        raise ExplorerError(f"Message {number} has no role (its keys: {keys}). Give it one.")
    if not (isinstance(content, str) or message["role"] == "tool" or are_objects(content)):
        raise ExplorerError(
            f"The content of message {number} is {kind_of(content)}. Give text, or a list of parts."
        )
    if isinstance(content, list) and not are_objects(content):
        message["content"] = json.dumps(content, ensure_ascii=False, default=str)
    if calls != [] and not (are_objects(calls) and are_objects(calls_of(message))):
        raise ExplorerError(f"The tool_calls of message {number} are not a list of objects.")
    return message


def _from_sharegpt(message: Message) -> Message:
    speaker, value = message.pop("from").lower(), message.pop("value", "")
    if speaker == "function_call" and isinstance(value, str):
        calls = read_literal(value)
        calls = calls if isinstance(calls, list) else [calls]
        wrapped = [{"type": "function", "function": call} for call in calls]
        return {"role": "assistant", "content": "", "tool_calls": wrapped}
    return {"role": SHAREGPT_ROLES.get(speaker, speaker), "content": value, **message}


def are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def kind_of(value: Any) -> str:
    names = {str: "text", list: "a list", dict: "an object", int: "a number", float: "a number"}
    return names.get(type(value), repr(value)[:40])
