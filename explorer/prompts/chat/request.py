"""Reads and validates a chat, from an API request or a data set's record of any usual shape."""

import ast
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.core.errors import ExplorerError, explained
from explorer.core.wording import listed, quoted
from explorer.engines.transformers_internals import chat_template_utils
from explorer.prompts.chat.messages import Message, calls_of
from explorer.runtime import policy

MAX_MESSAGES = 2000
SHAREGPT_ROLES = {"human": "user", "observation": "tool"}
SHAREGPT_ROLES |= dict.fromkeys(["gpt", "chatgpt", "bot", "model"], "assistant")
LIST_KEYS = ("messages", "conversations", "conversation")
VARIABLE_KEYS = ["enable_thinking", "reasoning_effort", "documents"]
VARIABLE_KEYS += ["continue_final_message", "sanitize_control_tokens"]
# A spreadsheet's columns may have these names in any letter case.
COLUMNS = {*LIST_KEYS, "instruction", "input", "context", "output", "response", "history"}
COLUMNS |= {"system", "tools", "prompt", "completion", "text"}
MEDIA = ("images", "videos", "audios")
SHAPES = (
    "messages, conversations, instruction and output, prompt and completion, text, input_ids, "
    "prompt_ids and completion_ids, chosen and rejected, or tokens and labels or ner_tags"
)
HOW_TO_PASTE = "Paste one request, record or list of messages, as JSON or as Python prints it."


@dataclass(frozen=True)
class Request:
    """A chat to render. Its messages are as transformers takes them, with no None values."""

    messages: Sequence[Message]
    tools: Sequence[Any] | None = None
    # None where the request does not say.
    add_generation_prompt: bool | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    # The record's other keys. A template gets those that it names.
    others: Mapping[str, Any] = field(default_factory=dict)
    # The messages before this index came from a record's `prompt`.
    completion_from: int = 0
    # The shape that the record was converted from, if it has no `role`s: ShareGPT or Alpaca.
    converted_from: str = ""
    # The indexes of the messages whose role was `model`, and is now `assistant`.
    from_model: Sequence[int] = ()
    # The object that the user wrote, if a server could take it as it is.
    source: Mapping[str, Any] | None = None

    def untrained(self) -> list[int]:
        """The indexes of the replies that are only context, and are kept out of the loss mask."""
        return [
            index
            for index, message in enumerate(self.messages)
            if message["role"] == "assistant"
            and (index < self.completion_from or message.get("weight") == 0)
        ]

    def as_json(self) -> str:
        given = {key: value for key, value in self._fields().items() if value is not None}
        return json.dumps(given, ensure_ascii=False)

    def body(self) -> dict[str, Any]:
        """What to send to a server: the user's own object, with the fields changed since."""
        body = dict(self.others if self.source is None else self.source)
        read = {} if self.source is None else request_of(self.source)._fields()
        for key, value in self._fields().items():
            if value != read.get(key):
                body[key] = value
        return {key: value for key, value in body.items() if value is not None}

    def _fields(self) -> dict[str, Any]:
        return {
            "messages": self.messages,
            "tools": self.tools,
            "add_generation_prompt": self.add_generation_prompt,
            "chat_template_kwargs": self.variables or None,
        }


def is_chat_record(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(isinstance(m, Mapping) and ("role" in m or "from" in m) for m in value[:1])
    if not isinstance(value, Mapping):
        return False
    keys = _normalized(value).keys()
    pairs = ({"instruction", "output"}, {"instruction", "response"}, {"prompt", "completion"})
    return any(key in keys for key in LIST_KEYS) or any(pair <= keys for pair in pairs)


def request_of(value: Any) -> Request:
    if isinstance(value, list | tuple):
        return request_of({"messages": value})
    if not isinstance(value, Mapping):
        raise ExplorerError(f"This is {_kind_of(value)}, not a chat. Give an object with {SHAPES}.")
    record = _normalized(value)
    if isinstance(record.get("body"), Mapping):  # A line of OpenAI's batch files.
        return request_of(record["body"])
    is_alpaca = "instruction" in record and not any(key in record for key in LIST_KEYS)
    context, rest = _take_messages(record)
    given = context + rest if context else rest
    messages = _messages_of(given)
    if isinstance(record.get("system"), str | list) and (system := record.pop("system")):
        messages[:0] = _messages_of([{"role": "system", "content": system}])
    tools = tools_of(record.pop("tools", None))
    generate = record.pop("add_generation_prompt", None)
    if not isinstance(generate, bool | None):
        raise ExplorerError(f"add_generation_prompt is {_kind_of(generate)}. Use true or false.")
    record |= _object(record.pop("extra_body", {}), "extra_body")
    variables = {key: record.pop(key) for key in VARIABLE_KEYS if key in record}
    for key in ("chat_template_kwargs", "variables"):
        variables |= _object(record.pop(key, {}), key)
    roles = [m.get("role") if isinstance(m, dict) else "" for m in given]
    converted = "ShareGPT" if None in roles else "Alpaca" if is_alpaca else ""
    converted = "LLaMA-Factory" if any(map(_has_value_parts, given)) else converted
    from_model = [n for n, role in enumerate(roles, len(messages) - len(given)) if role == "model"]
    is_sendable = value.get("messages") is given and all(roles) and "extra_body" not in value
    return Request(
        messages,
        tools,
        generate,
        variables,
        others=record,
        completion_from=len(messages) - len(rest),
        converted_from=converted,
        from_model=from_model,
        source=value if is_sendable and not converted else None,
    )


def _normalized(record: Mapping[Any, Any]) -> dict[str, Any]:
    # A column of media that is null has no entry, and so allows no placeholder.
    fields = {key: item for key, item in record.items() if item is not None or key in MEDIA}
    for key in fields.keys() - COLUMNS:
        if (usual := str(key).lower()) in COLUMNS and usual not in fields:
            fields[usual] = fields.pop(key)
    return fields


def tools_of(tools: Any) -> list[Any] | None:
    """Tools as JSON schemas, from schemas, functions or JSON text. An empty list is none."""
    if isinstance(tools, str):
        tools = read_literal(tools) if tools.strip() else None
    if tools is None:
        return None
    if isinstance(tools, list | tuple):
        tools = [_schema_of(tool) if callable(tool) else tool for tool in tools]
        tools = [read_literal(tool) if isinstance(tool, str) else tool for tool in tools]
    if not (_are_objects(tools) and _are_objects([tool.get("function", {}) for tool in tools])):
        raise ExplorerError("tools is not a list of objects. Give each tool as a JSON schema.")
    return list(tools) or None


def _schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    with explained("A tool cannot be described", "Give it type hints and a docstring."):
        return dict(chat_template_utils().get_json_schema(function))


def _take_messages(record: dict[str, Any]) -> tuple[list[Any], Any]:
    """Removes a record's messages: those of its `prompt`, and the rest."""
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
        answer = record.pop("output" if "output" in record else "response", [])
        question = "\n\n".join(filter(None, asked))
        return [], [*earlier, *_turn("user", question), *_turn("assistant", answer)]
    if "prompt" in record and not {"chosen", "rejected"} & set(record):
        answer = record.pop("completion" if "completion" in record else "response", [])
        return _turn("user", record.pop("prompt")), _turn("assistant", answer)
    found = f"Its keys are {listed([quoted(str(key)) for key in record], 12)}"
    raise ExplorerError(
        f"This record's shape is unknown. {found if record else 'It is empty'}. Give it {SHAPES}."
    )


def _turn(role: str, content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"role": role, "content": content}]


def _string(record: dict[str, Any], key: str) -> str:
    value = record.pop(key, "")
    if not isinstance(value, str):
        raise ExplorerError(f"{key} is {_kind_of(value)}. Give it as text.")
    return value


def _object(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise ExplorerError(f"{name} is {_kind_of(value)}. Give an object of names and values.")
    return {str(key): item for key, item in value.items() if item is not None}


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2


def _messages_of(given: Any) -> list[Message]:
    if not isinstance(given, list | tuple):
        raise ExplorerError(f"The messages are {_kind_of(given)}. Give a list of them.")
    if not given:
        raise ExplorerError("There are no messages. Add one.")
    if len(given) > MAX_MESSAGES:
        raise ExplorerError(f"There are over {MAX_MESSAGES:,} messages. Shorten the chat.")
    return [_message(message, number) for number, message in enumerate(given, 1)]


def _message(given: Any, number: int) -> Message:
    if hasattr(given, "model_dump"):  # As OpenAI's client returns a reply.
        given = given.model_dump()
    if not isinstance(given, dict):
        raise ExplorerError(f"Message {number} is {_kind_of(given)}. Give it a role and content.")
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and isinstance(message.get("from"), str):
        message = _from_sharegpt(message)
    if _has_value_parts(message):
        message = _from_llama_factory(message)
    if message.get("role") == "model":  # Gemini's and Gemma's name for the assistant.
        message["role"] = "assistant"
    content, calls = message.get("content", ""), message.get("tool_calls", [])
    if not isinstance(message.get("role"), str):
        keys = listed([quoted(str(key)) for key in message], 8) or "none"
        raise ExplorerError(f"Message {number} has no role (its keys: {keys}). Give it one.")
    if not (isinstance(content, str) or message["role"] == "tool" or _are_objects(content)):
        raise ExplorerError(
            f"The content of message {number} is {_kind_of(content)}. Give text or a list of parts."
        )
    if isinstance(content, list) and not _are_objects(content):
        message["content"] = json.dumps(content, ensure_ascii=False, default=str)
    if calls != [] and not (_are_objects(calls) and _are_objects(calls_of(message))):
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


def _has_value_parts(message: Any) -> bool:
    parts = message.get("content") if isinstance(message, dict) else None
    if not (parts and _are_objects(parts)):
        return False
    return all("type" in part and part.get("value") is not None for part in parts)


def _from_llama_factory(message: Message) -> Message:
    """Its parts are {"type": "text", "value": "Hi"}, and hold reasoning and tool calls too."""
    parts, calls = [], []
    for part in message["content"]:
        kind, value = str(part["type"]).removesuffix("_url"), part["value"]
        if kind == "reasoning":
            message["reasoning_content"] = value
        elif kind == "tool_call":
            call = read_literal(value) if isinstance(value, str) else value
            calls.append({"type": "function", "function": call})
        else:
            parts.append({"type": kind, kind: value})
    is_text = all(isinstance(part.get("text"), str) for part in parts)
    message["content"] = "".join(part["text"] for part in parts) if is_text else parts
    message |= {"tool_calls": calls} if calls else {}
    return message | ({"weight": 0} if message.get("loss_weight") == 0 else {})


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _kind_of(value: Any) -> str:
    names = {str: "text", list: "a list", dict: "an object", int: "a number", float: "a number"}
    return names.get(type(value), repr(value)[:40])


def read_literal(text: str) -> Any:
    """A pasted value, written as JSON or as Python prints it."""
    policy.require_size("The chat", len(text), policy.current().prompt_bytes, "Shorten it.")
    text = text.lstrip("\ufeff").strip()
    if not text:
        raise ExplorerError(f"There is nothing to read. {HOW_TO_PASTE}")
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        mistake = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        if error.pos == len(text) or error.msg.startswith("Unterminated"):
            mistake = f"it is cut short ({mistake})"
        elif error.msg == "Extra data":
            mistake = f"a second value starts on line {error.lineno}"
    except (RecursionError, ValueError):
        mistake = "it is nested too deeply, or a number is too long"
    try:
        with warnings.catch_warnings(action="ignore"):  # Of escapes that Python does not know.
            value = ast.literal_eval(text)
        # Through JSON, so that sets, bytes and "..." are refused here.
        return json.loads(json.dumps(value))
    except SyntaxError as error:
        if text.lstrip("[{( \n").startswith("'"):
            mistake = f"{error.msg} at line {error.lineno}"
    except (ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ExplorerError(f"This cannot be read: {mistake}. {HOW_TO_PASTE}")
