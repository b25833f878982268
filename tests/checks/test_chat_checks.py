"""The list of checks on chats: `chat`, `audit` and the page give a record the same codes."""

import json

import pytest

import explorer
from explorer.checks.tokenizer import chat_template
from explorer.prompts.chat.probe_chats import PROBES, TOOL, WITH_A_CALL
from explorer.tools.audit.auditor import audit_records
from tests.engines.remote import tiny_models
from tests.engines.remote.mocks import LlamaServer
from tests.prompts.styles import CALLS, STYLES, chatml, each, small, tagged, untagged
from tests.web.page import Page

ASKED = {"role": "user", "content": "Half of eighteen?"}
ANSWER = {"role": "assistant", "content": "It is nine."}
THINKING = {**ANSWER, "content": "<think>Two nines make eighteen.</think>It is nine."}
PLAIN, TOOLS = untagged(STYLES["chatml"]), untagged(STYLES["tools"])
END = "<|im_end|>"
NO_THINKING = chatml("{{ m.content.split('</think>')[-1] }}" + END)
PARTS = PLAIN.replace("{{ m.content }}", "{% for p in m.content %}{{ p.text }}{% endfor %}")


def calling(*arguments):
    calls = [{"function": {"name": "price", "arguments": some}} for some in arguments]
    return [ASKED, {"role": "assistant", "content": "", "tool_calls": calls}]


def in_parts(message, *more):
    return {**message, "content": [{"type": "text", "text": message["content"]}, *more]}


def writing_calls(how):
    return chatml("{{ m.content }}" + CALLS.replace("{{ c.function | tojson }}", how) + END)


USE = {"type": "tool_use", "name": "price", "input": {"item": "rope"}}
ROPE = {"item": "rope"}
# Each has a record, a template, the code, and words of the finding's message.
FAULTY = {
    "a BOM": ([ASKED, ANSWER], f"\ufeff{PLAIN}", "byte-order-mark", "every prompt"),
    "a system message": (
        [{"role": "system", "content": "Be brief."}, ASKED, ANSWER],
        PLAIN.replace("in messages", "in messages if m.role != 'system'"),
        "content-dropped",
        "message 1 (system)",
    ),
    "tools": (
        {"messages": [ASKED, ANSWER], "tools": [TOOL]},
        PLAIN,
        "content-dropped",
        "the tools",
    ),
    "a tool's parameters, which a call has": (
        {"messages": WITH_A_CALL, "tools": [TOOL]},
        TOOLS.replace("tools | tojson", "tools[0].function.name"),
        "content-dropped",
        "the parameters of “look_at”",
    ),
    "calls, whose name the tools have": (
        {"messages": WITH_A_CALL, "tools": [TOOL]},
        "{{ tools | tojson }}" + PLAIN,
        "content-dropped",
        "the tool calls of message 2",
    ),
    "the first of two calls": (
        calling(ROPE, ROPE),
        TOOLS.replace("m.tool_calls or []", "(m.tool_calls or [])[-1:]"),
        "content-dropped",
        "the tool calls of message 2",
    ),
    "arguments": (
        calling(json.dumps(ROPE)),
        writing_calls("{{ c.function.name }} {{ c.function.arguments.item }}"),
        "content-dropped",
        "the tool calls of message 2",
    ),
    "an argument that the tool's name holds": (
        calling({"ice": "rope"}),
        writing_calls("{{ c.function.name }}"),
        "content-dropped",
        "the tool calls of message 2",
    ),
    "a role that the template only writes": (
        [ASKED, ANSWER, ASKED, {**ANSWER, "role": "Assistant"}],
        "{{ 'Assistant' }}" + PLAIN,
        "unknown-role",
        "message 4",
    ),
    "tool_use": ([in_parts(ASKED), in_parts(ANSWER, USE)], PARTS, "content-dropped", "“tool_use”"),
    "the start of a message": (
        [ASKED, ANSWER],
        PLAIN.replace("m.content", "m.content.split('of')[-1]"),
        "content-dropped",
        "some or all of message 1",
    ),
    "thinking": ([ASKED, THINKING], NO_THINKING, "content-dropped", "reasoning of message 2"),
    "reasoning": ([ASKED, {**ANSWER, "thinking": "Halve."}], PLAIN, "content-dropped", "reasoning"),
    "arguments as text": (calling(json.dumps(ROPE)), TOOLS, "content-garbled", "quoted twice"),
    "arguments as a dict": (
        calling(ROPE),
        writing_calls("{{ c.function.name }} {{ c.function.arguments }}"),
        "content-garbled",
        "Python dict",
    ),
    "parts": ([in_parts(ASKED), ANSWER], PLAIN, "content-garbled", "Python list"),
    "no end": ([ASKED, ANSWER], untagged(STYLES["no end marker"]), "stop-not-trained", "Nothing"),
    "an end outside the tags": (
        [ASKED, ANSWER],
        tagged(chatml("«{{ m.content }}»" + END)),
        "stop-not-trained",
        "tags leave that out",
    ),
    **{
        role: ([ASKED, ANSWER, ASKED, {**ANSWER, "role": role}], PLAIN, "unknown-role", role)
        for role in ("Assistant", "assitant", "bot")
    },
    "model": ([ASKED, {**ANSWER, "role": "model"}], PLAIN, "needs-conversion", "“model”"),
    "joined parts": (
        [in_parts(ASKED), ANSWER],
        PLAIN.replace("m.content", "'' + m.content"),
        "needs-conversion",
        "joined",
    ),
    "a variable": (
        {"messages": [ASKED, ANSWER], "enable_thinking": True},
        PLAIN,
        "option-ignored",
        "",
    ),
    "a generation prompt after every chat": (
        [ASKED, ANSWER],
        untagged(STYLES["always prompts"]),
        "generation-prompt-mismatch",
        "always ends in the generation prompt",
    ),
    "a marker": ([{**ASKED, "content": END}, ANSWER], PLAIN, "special-in-content", END),
    "a blank": ([{**ASKED, "content": " "}, ANSWER], PLAIN, "empty-message", ""),
    "a stop": (
        {"messages": [ASKED, ANSWER], "stop": [";"]},
        PLAIN,
        "stop-inside-token",
        "16 longer",
    ),
    "Ollama's stop": (
        {"messages": [ASKED, ANSWER], "options": {"stop": ";"}},
        PLAIN,
        "stop-inside-token",
        "“);” (4258)",
    ),
    "a bias": (
        {"messages": [ASKED, ANSWER], "logit_bias": {"318": -100, "24496": -100}},
        PLAIN,
        "ban-incomplete",
        "“ certainly” (5508), “ Certainly” (27984), “Certainly” (47302)",
    ),
    "bad words": (
        {"messages": [ASKED, ANSWER], "bad_words": ["cat", " cat"]},
        PLAIN,
        "ban-incomplete",
        "still write “ Cat”",
    ),
}


@pytest.fixture(scope="module")
def page():
    return Page("smollm2")


def codes(prompt):
    return [finding.code for finding in prompt.findings]


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_record_gets_one_code_from_chat_audit_and_the_page(name, page):
    record, template, code, words = FAULTY[name]
    prompt = explorer.chat("smollm2", record, template=template)
    assert (codes(prompt), prompt.findings.broken) == ([code], {})
    assert words in prompt.findings[0].message
    assert prompt.warnings == [f"{prompt.findings[0].message} {prompt.findings[0].fix}"]
    (audited,) = audit_records(explorer.load("smollm2"), [record], template=template)
    assert list(audited.problems) == [code]
    shown = page.with_template(template).show(json.dumps(record), mode="chat").head(0)
    assert [(found["code"], found["message"]) for found in shown["findings"]] == [
        (code, prompt.findings[0].message)
    ]


@pytest.mark.parametrize("marked", [tagged, untagged])
@pytest.mark.parametrize("name", sorted(STYLES.keys() - {"no end marker", "always prompts"}))
def test_sound_chats_pass_in_silence(name, marked):
    probes = [PROBES[some] for some in ("a question", "one reply", "a system message")]
    chats = [(probe.messages, None) for probe in probes]
    chats.append(([ASKED, THINKING, {**ASKED, "content": '猫 "é"\nß'}, ANSWER], None))
    if name == "tools":
        chats += [(WITH_A_CALL, [TOOL]), (calling({}, ROPE), [])]
    for messages, tools in chats:
        prompt = explorer.chat(small()[1], messages, tools, template=marked(STYLES[name]))
        assert (prompt.warnings, prompt.findings.broken) == ([], {})


@pytest.mark.parametrize("name", ["mistral-v3", "o200k_harmony", "llama3"])
def test_sound_chats_pass_in_silence_under_a_makers_library(name):
    tools = None if name == "llama3" else [TOOL]  # Meta's library has no place for them.
    for messages in (PROBES["a system message"].messages, WITH_A_CALL, [ASKED, ASKED, ANSWER]):
        prompt = explorer.chat(name, messages, tools)
        assert (prompt.warnings, prompt.unchecked) == ([], [])


def test_what_is_by_design_is_a_note():
    history = explorer.chat("smollm2", [ASKED, THINKING, ASKED, ANSWER], template=NO_THINKING)
    assert not history.findings and "the reasoning of message 2, as history" in history.notes[-1]
    thought = in_parts(ANSWER, {"type": "thinking", "thinking": "Halve."})
    assert not explorer.chat("smollm2", [thought, in_parts(ASKED)], template=PARTS).findings
    assert (
        explorer.chat("smollm2", [in_parts(ASKED), thought], template=PARTS).findings.status() == 1
    )
    sharegpt = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]
    converted = explorer.chat("smollm2", sharegpt)
    assert not converted.warnings and "ShareGPT record was converted" in converted.notes[-1]
    words = [space + word for word in ("cat", "Cat") for space in ("", " ")]
    banned = explorer.chat("smollm2", {"messages": [ASKED], "bad_words": words})
    assert not banned.findings and "“cat” is also a part of" in banned.notes[-1]


def test_model_is_an_assistant_and_is_no_fault_where_the_template_knows_it():
    template = PLAIN.replace("m.role == 'assistant'", "m.role in ('assistant', 'model')")
    prompt = explorer.chat("smollm2", [ASKED, {**ANSWER, "role": "model"}], template=template)
    assert not prompt.findings
    assert prompt.mask == explorer.chat("smollm2", [ASKED, ANSWER], template=template).mask


@pytest.mark.parametrize(
    ("record", "template", "code"),
    [
        ([ASKED, ANSWER], each("{{ m.content | length }}"), "nothing-trained"),
        ([ASKED, ANSWER], tagged(each("«{{ m.content | length }}»")), "stop-not-trained"),
        ({"messages": [ASKED], "stop": 3}, PLAIN, "stop-inside-token"),
        ({"messages": [ASKED], "logit_bias": {"1": "low"}}, PLAIN, "ban-incomplete"),
        ({"messages": [ASKED], "logit_bias": {"999999": -1}}, PLAIN, "ban-incomplete"),
        ({"messages": [ASKED], "bad_words": [1]}, PLAIN, "ban-incomplete"),
    ],
)
def test_what_cannot_be_checked_is_named(record, template, code, page):
    assert code in explorer.chat("smollm2", record, template=template).findings.broken
    shown = page.with_template(template).show(json.dumps(record), mode="chat").head(0)
    assert code in shown["unchecked"][0]


def test_a_gguf_file_gives_no_advice_that_is_wrong_for_a_server(tmp_path):
    pytest.importorskip("llama_cpp")
    tokenizer = explorer.load(tiny_models.write_gguf("chatml", tmp_path))
    prompt = explorer.chat(tokenizer, calling(json.dumps(ROPE)))
    assert [(found.code, found.severity) for found in prompt.findings] == [
        ("content-garbled", "warning")
    ]
    assert "as an object" not in prompt.warnings[0]
    assert "server:URL" in prompt.warnings[0] and "server:URL" in prompt.notes[-1]
    with pytest.raises(explorer.ExplorerError, match="server:URL"):
        explorer.chat(tokenizer, [{"role": "assistant"}], template="{{ messages[0].content + '' }}")


def test_a_key_that_a_server_ignores_is_not_blamed_on_its_template(tmp_path):
    with LlamaServer(tmp_path) as mock:
        prompt = explorer.chat(mock.name, {"system": "Stay terse.", "messages": [ASKED]})
    assert codes(prompt) == ["content-dropped"] and "reads that key" in prompt.warnings[0]


def test_check_reports_a_template_that_always_prompts_and_passes_its_fix():
    for name, count in (("always prompts", 1), ("chatml", 0)):
        edited = small()[1].with_template(untagged(STYLES[name]))
        fixes = [found.fix for found in chat_template.generation_prompt_mismatch(edited)]
        assert ["inside {% if add_generation_prompt %}" in fix for fix in fixes] == [True] * count
