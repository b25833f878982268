"""The small chats that `check` and `compare` render, to see how a template behaves."""

import json
import re
from dataclasses import replace
from typing import Any, NamedTuple

from explorer.engines.engine import Facts
from explorer.prompts.chat.messages import Message
from explorer.prompts.chat.request import Request


def _chat(*contents: str) -> list[Message]:
    roles = ("user", "assistant")
    return [{"role": roles[n % 2], "content": content} for n, content in enumerate(contents)]


ASKED, ANSWERED = "Is the door shut?", "Yes, the door is shut."
ASKED_AGAIN, ANSWERED_AGAIN = "And the window?", "No, that is open."
THOUGHT = "I heard it close."
TWO_TURNS = _chat(ASKED, ANSWERED, ASKED_AGAIN, ANSWERED_AGAIN)
SYSTEM = {"role": "system", "content": "Answer in one line."}
TOOL = {
    "type": "function",
    "function": {
        "name": "look_at",
        "description": "Says how a thing stands.",
        "parameters": {
            "type": "object",
            "properties": {"thing": {"type": "string", "description": "What to look at."}},
            "required": ["thing"],
        },
    },
}
CALL = {
    "id": "call12345",
    "type": "function",
    "function": {"name": "look_at", "arguments": {"thing": "door"}},
}
WITH_A_CALL: list[Message] = [
    TWO_TURNS[0],
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call12345", "name": "look_at", "content": "Bolted fast."},
    TWO_TURNS[1],
]
THINKING = [f"<think>\n{THOUGHT}\n</think>\n\n{said}" for said in (ANSWERED, ANSWERED_AGAIN)]

PROBES = {
    "a question": Request(TWO_TURNS[:1], add_generation_prompt=True),
    "one reply": Request(TWO_TURNS[:2]),
    "two replies": Request(TWO_TURNS),
    "a system message": Request([SYSTEM, *TWO_TURNS]),
    "thinking in replies": Request(_chat(ASKED, THINKING[0], ASKED_AGAIN, THINKING[1])),
    "reasoning beside replies": Request(
        [m | {"reasoning_content": THOUGHT} if n % 2 else m for n, m in enumerate(TWO_TURNS)]
    ),
    "a tool call": Request(WITH_A_CALL, [TOOL]),
}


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
