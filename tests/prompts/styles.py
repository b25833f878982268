"""Chat templates in many styles. « and » stand where generation tags belong."""

from functools import cache

import tokenizers

import explorer
from tests.model_cases import FOLDER

MARKERS = ["<s>", "</s>", "<|end|>", "<|user|>", "<|bot|>", "<|tool|>", "<|more|>", "<|said|>"]


def each(body, prompt="", before="", after=""):
    loop = "{% for m in messages %}" + body + "{% endfor %}"
    return before + loop + "{% if add_generation_prompt %}" + prompt + "{% endif %}" + after


def turns(reply, other, *rest, **more):
    body = "{% if m.role == 'assistant' %}" + reply + "{% else %}" + other + "{% endif %}"
    return each(body, *rest, **more)


CHATML_OTHER = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
CHATML_PROMPT = "<|im_start|>assistant\n"
CALLS = "{% for c in m.tool_calls or [] %}<call>{{ c.function | tojson }}</call>{% endfor %}"


def chatml(reply, prompt=CHATML_PROMPT, **more):
    return turns(CHATML_PROMPT + reply + "{{ '\\n' }}", CHATML_OTHER, prompt, **more)


STYLES = {
    "chatml": chatml("«{{ m.content }}<|im_end|>»"),
    "always prompts": chatml("«{{ m.content }}<|im_end|>»", "", after=CHATML_PROMPT + "{{ '' }}"),
    "trimmed": turns(
        "<|bot|>\n\n«{{ m.content | trim }}</s>»",
        "<|user|>{{ m.role }}\n\n{{ m.content | trim }}</s>",
        "<|bot|>\n\n",
        before="<s>",
    ),
    "instruction brackets": turns(
        "« {{ m.content | trim }} </s>»", "<s>[INST] {{ m.content | trim }} [/INST]"
    ),
    "plain headings": turns(
        "### Response:\n«{{ m.content }}</s>»{{ '\\n\\n' }}",
        "### Instruction:\n{{ m.content }}\n\n",
        "### Response:\n",
        before="Below is a task.\n\n",
    ),
    "no end marker": turns(
        "### Response:\n«{{ m.content }}»{{ '\\n\\n' }}",
        "### Instruction:\n{{ m.content }}\n\n",
        "### Response:\n",
    ),
    "no header": turns("«{{ m.content }}</s>»", "[INST] {{ m.content }} [/INST]"),
    "names and colons": turns("Bot:« {{ m.content }}</s>»", "User: {{ m.content }}\n", "Bot:"),
    "numbered rounds": turns(
        "[Round {{ loop.index }}] Bot:\n«{{ m.content }}</s>»",
        "User: {{ m.content }}\n",
        "[Round {{ messages | length + 1 }}] Bot:\n",
    ),
    "a closing EOS": turns(
        "<|bot|>\n«{{ m.content }}<|end|>»{{ '\\n' }}",
        "<|user|>\n{{ m.content }}<|end|>\n",
        "<|bot|>\n",
        after="{% if not add_generation_prompt %}</s>{% endif %}",
    ),
    "two end markers": turns(
        "<|bot|>«{{ m.content }}<|said|><|end|>»", "<|user|>{{ m.content }}<|end|>", "<|bot|>"
    ),
    "a last end of its own": turns(
        "<|bot|>«<|said|>{{ m.content }}{{ '</s>' if loop.last else '<|end|>' }}»",
        "<|user|>{{ m.content }}<|end|>",
        "<|bot|>",
    ),
    "thinking dropped from history": chatml(
        "«{{ m.content if loop.last else m.content.split('</think>')[-1].lstrip() }}<|im_end|>»"
    ),
    "thinking written for the last": chatml(
        "«{% set parts = m.content.split('</think>') %}{% if loop.last %}<think>\n"
        "{{ m.reasoning_content or (parts[0].split('<think>')[-1].strip() if parts[1:] else '') }}"
        "\n</think>\n\n{% endif %}{{ parts[-1].lstrip() }}<|im_end|>»"
    ),
    "thinking begun by the prompt": turns(
        "<|bot|>«{{ m.content.split('</think>')[-1] }}</s>»",
        "<|user|>{{ m.content }}",
        "<|bot|><think>\n",
    ),
    "shouting": chatml("«{{ m.content | upper }}<|im_end|>»"),
    "as JSON": turns(
        '{"bot": «{{ m.content | tojson }}}</s>»',
        '{"user": {{ m.content | tojson }}}\n',
        '{"bot": ',
    ),
    "tools": chatml(
        "«{{ m.content }}" + CALLS + "<|im_end|>»",
        before="{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}",
    ),
    "a call with an end of its own": turns(
        "<|bot|>«{{ m.content }}" + CALLS + "{{ '<|more|>' if m.tool_calls else '<|end|>' }}»",
        "{{ '<|tool|>' if m.role == 'tool' else '<|user|>' }}{{ m.content }}<|end|>",
        "<|bot|>",
    ),
}

IF_REPLY, NAMED = "{% if m.role == 'assistant' %}", "{{ m.name }}: {{ m.content }}"
FOLLOWS_USER = "{% if loop.previtem.role == 'user' %}"
# Styles that differ in how they write tool calls and their results.
TOOL_STYLES = {
    "tools": STYLES["tools"],
    "a call with an end of its own": STYLES["a call with an end of its own"],
    # A message's text comes after the results of its calls, and the next message has no header.
    "results inside the reply": each(
        IF_REPLY + FOLLOWS_USER + "<|bot|>\n{% endif %}{% if m.tool_calls %}«" + CALLS + "<|tool|>»"
        "{% for r in messages[loop.index : loop.index + m.tool_calls | length] %}"
        "{{ r.name }}: {{ r.content }}<|more|>{% endfor %}{% endif %}"
        "{% if m.content or not m.tool_calls %}«{{ m.content }}<|end|>»{{ '\\n' }}{% endif %}"
        "{% elif m.role != 'tool' %}<|user|>\n{{ m.content }}<|end|>\n{% endif %}",
        "{% if messages[-1].role == 'user' %}<|bot|>\n{% endif %}",
    ),
    "no header after a result": each(
        IF_REPLY + "«{{ m.content }}" + CALLS + "</s>»{% elif m.role == 'tool' %}"
        "[RESULT]" + NAMED + "[/RESULT]{% else %}[INST]{{ m.content }}[/INST]{% endif %}"
    ),
    "plain words": each(
        IF_REPLY + "Bot:« {{ m.content }}" + CALLS + "</s>»{% elif m.role == 'tool' %}"
        "Seen by " + NAMED + "\n{% else %}User: {{ m.content }}\n{% endif %}",
        "Bot:",
    ),
    "calls and results dropped": each(
        IF_REPLY + "{% if m.content %}«{{ m.content }}</s>»{% endif %}"
        "{% elif m.role != 'tool' %}<|user|>{{ m.content }}<|end|><|bot|>{% endif %}"
    ),
    "dropped, with the same marker in each header": each(
        IF_REPLY + "{% if m.content %}<|said|>bot<|more|>«{{ m.content }}</s>»{% endif %}"
        "{% elif m.role != 'tool' %}<|said|>user<|more|>{{ m.content }}</s>{% endif %}",
        "<|said|>bot<|more|>",
    ),
    "calls dropped": STYLES["chatml"],
}


def tagged(style):
    return style.replace("«", "{%+ generation +%}").replace("»", "{%+ endgeneration +%}")


def untagged(style: str) -> str:
    return style.replace("«", "{{ '' }}").replace("»", "{{ '' }}")


@cache
def small():
    """A tiny tokenizer that has every style's markers: transformers' object, and ours of it."""
    from transformers import PreTrainedTokenizerFast

    library = tokenizers.Tokenizer.from_file(str(FOLDER / "sound-chat" / "tokenizer.json"))
    library.add_special_tokens(MARKERS)
    real = PreTrainedTokenizerFast(tokenizer_object=library, bos_token="<s>", eos_token="</s>")
    return real, explorer.load(real)
