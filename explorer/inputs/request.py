"""A chat, from any shape that requests and data sets give it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.drawing.invisible import quoted
from explorer.errors import ExplorerError, explained
from explorer.inputs.literals import read_literal
from explorer.wording import listed

Message = dict[str, Any]

MOST_MESSAGES = 2000
LIST_KEYS = ("messages", "conversations", "conversation")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
VARIABLE_KEYS = ("enable_thinking", "reasoning_effort", "documents", "continue_final_message")
SHAREGPT_ROLES = {"human": "user", "observation": "tool"}
SHAREGPT_ROLES |= dict.fromkeys(["gpt", "chatgpt", "bot", "model"], "assistant")
SHAPES = "messages, conversations, instruction and output, prompt and completion, or text"


@dataclass(frozen=True)
class Request:
    """Messages are as transformers takes them, with no key whose value is None."""

    messages: Sequence[Message]
    tools: Sequence[Any] | None = None
    # None where the request does not say.
    add_generation_prompt: bool | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    # The record's other keys. A template gets those that it names.
    others: Mapping[str, Any] = field(default_factory=dict)
    # The messages before this index came from a record's `prompt`.
    completion_from: int = 0

    def untrained(self) -> list[int]:
        """The replies that are there only as context."""
        return [
            index
            for index, message in enumerate(self.messages)
            if message["role"] == "assistant"
            and (index < self.completion_from or message.get("weight") == 0)
        ]

    def as_json(self) -> str:
        said = {
            "messages": self.messages,
            "tools": self.tools,
            "add_generation_prompt": self.add_generation_prompt,
            "chat_template_kwargs": self.variables or None,
        }
        given = {key: value for key, value in said.items() if value is not None}
        return json.dumps(given, ensure_ascii=False)


def is_chat_record(value: object) -> bool:
    if isinstance(value, list | tuple):
        return (
            bool(value) and isinstance(value[0], Mapping) and bool({"role", "from"} & {*value[0]})
        )
    if not isinstance(value, Mapping):
        return False
    keys = {key for key, item in value.items() if item is not None}
    pairs = ({"instruction", "output"}, {"instruction", "response"}, {"prompt", "completion"})
    return any(key in keys for key in LIST_KEYS) or any(pair <= keys for pair in pairs)


def plain_text_of(value: object) -> str | None:
    """The text of a record that is no chat."""
    text = value.get("text") if isinstance(value, dict) else None
    return text if isinstance(text, str) and not is_chat_record(value) else None


def request_of(value: Any) -> Request:
    if isinstance(value, list | tuple):
        return Request(_messages(value))
    if not isinstance(value, Mapping):
        raise ExplorerError(f"This is {_kind(value)}, and no chat. Give an object with {SHAPES}.")
    record = {key: item for key, item in value.items() if item is not None}
    if isinstance(record.get("body"), Mapping):  # A line of OpenAI's batch files.
        return request_of(record["body"])
    context, rest = _take_messages(record)
    messages = _messages(context + rest if context else rest)
    if isinstance(system := record.pop("system", ""), str | list) and system:
        messages[:0] = _messages([{"role": "system", "content": system}])
    tools = tools_of(record.pop("tools", None))
    generate = record.pop("add_generation_prompt", None)
    if not isinstance(generate, bool | None):
        raise ExplorerError(f"add_generation_prompt is {_kind(generate)}. Use true or false.")
    record |= _object(record.pop("extra_body", {}), "extra_body")
    variables = {key: record.pop(key) for key in VARIABLE_KEYS if key in record}
    for key in ("chat_template_kwargs", "variables"):
        variables |= _object(record.pop(key, {}), key)
    return Request(messages, tools, generate, variables, record, len(messages) - len(rest))


def tools_of(tools: Any) -> list[Any] | None:
    """Data sets often keep their tools as one JSON string."""
    if isinstance(tools, str):
        tools = read_literal(tools) if tools.strip() else None
    if tools is None:
        return None
    if isinstance(tools, list | tuple):
        tools = [_schema_of(tool) if callable(tool) else tool for tool in tools]
    if not (_are_objects(tools) and _are_objects([tool.get("function", {}) for tool in tools])):
        raise ExplorerError("tools is not a list of objects. Give each tool as a JSON schema.")
    return list(tools)


def _schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    from transformers.utils.chat_template_utils import get_json_schema

    with explained("A tool cannot be described", "Give it type hints and a docstring."):
        return get_json_schema(function)


def texts_of(message: Message) -> list[str]:
    """What it says: its content, or the text of each of its parts."""
    content = message.get("content", "")
    if isinstance(content, str):
        return [content]
    parts = content if isinstance(content, list) else []
    return [part["text"] for part in parts if isinstance(part.get("text"), str)]


def is_blank(message: Message) -> bool:
    """Whether it has no words, no call and no other part, such as an image."""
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


def _take_messages(record: dict[str, Any]) -> tuple[list[Any], Any]:
    """Those of its `prompt`, and the others."""
    for key in LIST_KEYS:
        if key in record:
            messages = record.pop(key)
            return [], read_literal(messages) if isinstance(messages, str) else messages
    if "role" in record:
        return [], [dict(record)]
    if "instruction" in record:
        asked = [_string(record, key) for key in ("instruction", "input", "context")]
        history = record.pop("history", [])
        if not isinstance(history, list) or not all(_is_pair(pair) for pair in history):
            raise ExplorerError("history is not a list of pairs. Give [question, answer] for each.")
        earlier = [m for q, a in history for m in (*_turn("user", q), *_turn("assistant", a))]
        answer = record.pop("output", record.pop("response", []))
        question = "\n\n".join(filter(None, asked))
        return [], [*earlier, *_turn("user", question), *_turn("assistant", answer)]
    if "prompt" in record and not {"chosen", "rejected"} & set(record):
        answer = record.pop("completion", record.pop("response", []))
        return _turn("user", record.pop("prompt")), _turn("assistant", answer)
    found = f"Its keys are {listed([quoted(str(key)) for key in record], 12)}"
    raise ExplorerError(
        f"This record's shape is unknown. {found if record else 'It is empty'}. Give it {SHAPES}."
    )


def _turn(role: str, said: Any) -> list[Any]:
    return said if isinstance(said, list) else [{"role": role, "content": said}]


def _messages(given: Any) -> list[Message]:
    if not isinstance(given, list | tuple):
        raise ExplorerError(f"The messages are {_kind(given)}. Give a list of them.")
    if not given:
        raise ExplorerError("There are no messages. Add one.")
    if len(given) > MOST_MESSAGES:
        raise ExplorerError(f"There are over {MOST_MESSAGES:,} messages. Shorten the chat.")
    return [_message(message, number) for number, message in enumerate(given, 1)]


def _message(given: Any, number: int) -> Message:
    if not isinstance(given, dict):
        if not hasattr(given, "model_dump"):
            raise ExplorerError(f"Message {number} is {_kind(given)}. Give it a role and content.")
        given = given.model_dump()  # As OpenAI's client returns a reply.
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and isinstance(message.get("from"), str):
        message = _from_sharegpt(message)
    content, calls = message.get("content", ""), message.get("tool_calls", [])
    if not isinstance(message.get("role"), str):
        keys = listed([quoted(str(key)) for key in message], 8) or "none"
        raise ExplorerError(f"Message {number} has no role (its keys: {keys}). Give it one.")
    if not (isinstance(content, str) or message["role"] == "tool" or _are_objects(content)):
        raise ExplorerError(
            f"The content of message {number} is {_kind(content)}. Give text, or a list of parts."
        )
    if isinstance(content, list) and not _are_objects(content):
        message["content"] = json.dumps(content, ensure_ascii=False, default=str)
    if calls != [] and not (_are_objects(calls) and _are_objects(calls_of(message))):
        raise ExplorerError(f"The tool_calls of message {number} are not a list of objects.")
    return message


def _from_sharegpt(message: Message) -> Message:
    speaker, said = message.pop("from").lower(), message.pop("value", "")
    if speaker == "function_call" and isinstance(said, str):
        calls = read_literal(said)
        calls = calls if isinstance(calls, list) else [calls]
        wrapped = [{"type": "function", "function": call} for call in calls]
        return {"role": "assistant", "content": "", "tool_calls": wrapped}
    return {"role": SHAREGPT_ROLES.get(speaker, speaker), "content": said, **message}


def _string(record: dict[str, Any], key: str) -> str:
    value = record.pop(key, "")
    if not isinstance(value, str):
        raise ExplorerError(f"{key} is {_kind(value)}. Give it as text.")
    return value


def _object(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ExplorerError(f"{name} is {_kind(value)}. Give an object of names and values.")
    return {str(key): item for key, item in value.items() if item is not None}


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _kind(value: Any) -> str:
    names = {str: "text", list: "a list", dict: "an object", int: "a number", float: "a number"}
    return names.get(type(value), repr(value)[:40])
