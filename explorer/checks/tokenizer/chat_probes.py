"""The chats on which `check` tries a template, and their form as requests to a server."""

import json
import re
from dataclasses import replace
from typing import Any, NamedTuple

from explorer.checks.registry import Fault
from explorer.core.findings import ExploreSettings
from explorer.engines.engine import Facts
from explorer.prompts.chat.messages import Message
from explorer.prompts.chat.probe_chats import ASKED, PROBES, SYSTEM, TOOL, TWO_TURNS
from explorer.prompts.chat.request import Request


def chat_fault(chat: Request, message: str, fix: str = "") -> Fault:
    """A fault whose example is a chat."""
    opens = ExploreSettings(messages=chat.messages, generate=bool(chat.add_generation_prompt))
    return Fault(message, fix, example=chat.as_json(), opens=opens)


def with_text_arguments(chat: Request) -> Request:
    """A probe chat with each call's arguments as JSON text, as OpenAI's clients send them."""

    def call_as_text(call: Message) -> Message:
        function = call["function"]
        return {**call, "function": {**function, "arguments": json.dumps(function["arguments"])}}

    messages = [
        {**m, "tool_calls": list(map(call_as_text, m["tool_calls"]))} if "tool_calls" in m else m
        for m in chat.messages
    ]
    return replace(chat, messages=messages)


def with_replies_closed(chat: Request) -> Request:
    """The chat with a question after its last reply, which a server would else leave open."""
    if chat.messages[-1]["role"] != "assistant":
        return chat
    messages = [*chat.messages, {"role": "user", "content": "Go on."}]
    return replace(chat, messages=messages, add_generation_prompt=True)


class Probe(NamedTuple):
    # What the chat holds, as the end of "a chat with ...".
    about: str
    chat: Request
    # The words by which a template shows that it was written for such a chat.
    keywords: str = ""

    def is_foreseen_by(self, facts: Facts) -> bool:
        """Whether the chat template has a rule for such a chat. True if there is none to read."""
        words = set(re.findall(r"\w+", facts.template_source))
        return not words or words.issuperset(self.keywords.split())


def _asking(*messages: Message, tools: list[Message] | None = None) -> Request:
    return Request(list(messages), tools, add_generation_prompt=True)


QUESTION = TWO_TURNS[0]
# As OpenAI's clients describe a tool. A server may drop or reorder its keys.
FUNCTION: Any = TOOL["function"]
SCHEMA = {**FUNCTION["parameters"], "additionalProperties": False}
CLIENTS_TOOL = {**TOOL, "function": {**FUNCTION, "parameters": SCHEMA, "strict": True}}
PARTS = [{"type": "text", "text": text} for text in ("Look.", ASKED)]
# Some templates trim a message, and others do not.
SPACED = [{"role": "user", "content": " Hi \n"}, {"role": "assistant", "content": "\n Hello. "}]
CONTENT_PARTS = Probe("content parts", _asking({**QUESTION, "content": PARTS}), "text")
REASONING = Probe("reasoning", PROBES["reasoning beside replies"], "reasoning_content")
TOOL_CALL = Probe("a tool call", PROBES["a tool call"], "tool_calls")
# The shortest first, as each difference is reported with the first that shows it.
CHATS = [
    Probe("no system message", _asking(QUESTION)),
    Probe("a system message", _asking(SYSTEM, QUESTION)),
    Probe("one reply", PROBES["one reply"]),
    Probe("spaces around the messages", Request(SPACED)),
    Probe("a second question", _asking(*TWO_TURNS[:3])),
    Probe("two replies", PROBES["two replies"]),
    Probe("a system message and two replies", PROBES["a system message"]),
    Probe("a developer message", _asking({**SYSTEM, "role": "developer"}, QUESTION), "developer"),
    CONTENT_PARTS,
    Probe("thinking in replies", PROBES["thinking in replies"], "think"),
    REASONING,
    Probe("tools", _asking(QUESTION, tools=[CLIENTS_TOOL]), "tools"),
    TOOL_CALL,
]
AS_TEXT = Probe("a call's arguments as JSON text", with_text_arguments(PROBES["a tool call"]))
