"""The small chats that `check` and `compare` render, to see how a template behaves."""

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
