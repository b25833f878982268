"""The cost of a chat's mask and checks as its tool calls grow: python -m benchmarks.chat"""

import argparse
from functools import partial
from typing import Any

import explorer
from benchmarks.report import medians, target
from explorer.prompts.chat.probe_chats import TOOL
from tests.prompts.styles import TOOL_STYLES, untagged

STYLES = ("tools", "results inside the reply", "no header after a result", "calls dropped")


def trace(calls: int) -> list[dict[str, Any]]:
    """An agent's run: one question, many tool calls with their results, and one answer."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Is every door shut?"}]
    for number in range(calls):
        call = {"function": {"name": "look_at", "arguments": {"thing": f"door {number}"}}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "name": "look_at", "content": "Bolted fast."})
    return [*messages, {"role": "assistant", "content": "Yes, every one."}]


def main(calls: int, rounds: int) -> None:
    tokenizer = explorer.load("smollm2")
    for name in STYLES:
        chat = partial(explorer.chat, tokenizer, tools=[TOOL], template=untagged(TOOL_STYLES[name]))
        if chat(trace(calls * 10)).mask is None:
            raise SystemExit(f"No mask was found under the style {name!r}.")
        runs = (partial(chat, trace(count)) for count in (calls, calls * 10))
        few, many = medians(*runs, rounds=rounds)
        what = f"{name}: {calls * 10} calls ({many * 1000:.0f} ms) against {calls}, times as long"
        target(what, many / few, most=12)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=99, help="the smaller number of tool calls")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    main(args.calls, args.rounds)
