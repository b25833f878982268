"""Inferred loss masks of chats with tools. The reference is transformers, given generation tags."""

import random
from dataclasses import replace

import pytest

import explorer
from explorer.prompts.chat.probe_chats import TOOL
from explorer.prompts.chat.rendered_chat import RenderedChat, format_for
from explorer.prompts.chat.request import Request
from tests.prompts.styles import TOOL_STYLES, small, tagged, untagged

RESULTS = ["ok", "ok", "", '{"shut": true}', "It says <|bot|> and </s>", {"shut": "yes"}]


def exchange(chance, calls):
    """A reply with this many tool calls, and their results."""
    functions = [{"name": "look_at", "arguments": {"thing": f"door {n}"}} for n in range(calls)]
    content = chance.choice(["", "", "Let me see."])
    results = [chance.choice(RESULTS) for _ in range(calls)]
    return [
        {
            "role": "assistant",
            "content": content,
            "tool_calls": [{"function": f} for f in functions],
        },
        *({"role": "tool", "name": "look_at", "content": result} for result in results),
    ]


def trace(chance, steps):
    messages = [{"role": "user", "content": "Is it shut?"}]
    for _ in range(steps):
        messages += exchange(chance, chance.randint(1, 2))
    return messages


@pytest.mark.parametrize("name", TOOL_STYLES)
def test_no_other_roles_text_is_trained(name):
    style, chance = TOOL_STYLES[name], random.Random(0)
    reply = {"role": "assistant", "content": "Yes."}
    for _ in range(12):
        first = trace(chance, chance.randrange(3)) + chance.choice([[reply], []])
        messages = [*first, *trace(chance, chance.randrange(3)), reply]
        real = small()[0].apply_chat_template(
            messages,
            [TOOL],
            chat_template=tagged(style),
            return_assistant_tokens_mask=True,
            return_dict=True,
        )
        prompt = explorer.chat(small()[1], messages, [TOOL], template=untagged(style))
        assert prompt.mask == real["assistant_masks"], (prompt.text, prompt.spans)


@pytest.mark.parametrize("name", TOOL_STYLES)
def test_more_tool_calls_need_no_more_renderings(name):
    format_, requests = format_for(small()[1], untagged(TOOL_STYLES[name])), []
    counted = replace(format_, render=lambda one: requests.append(one) or format_.render(one))

    def renderings(steps):
        requests.clear()
        messages = [*trace(random.Random(1), steps), {"role": "assistant", "content": "Yes."}]
        assert RenderedChat.of(counted, Request(messages, [TOOL])).replies
        return len(requests)

    renderings(4)  # The format's style is learned once.
    assert renderings(60) == renderings(6) == 2
