"""Requests, rendering and loss masks. transformers and the makers' libraries are the truth."""

import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.prompts.chat import maker_formats
from explorer.prompts.chat.probe_chats import PROBES, TOOL, WITH_A_CALL
from explorer.prompts.chat.request import request_of
from explorer.prompts.prompt import Settings, Unsupported
from explorer.runtime import policy
from explorer.tools.audit.auditor import audit_records
from explorer.tools.chat import chat_prompt
from tests import references
from tests.model_cases import MODEL_CASES, model_folder
from tests.prompts.styles import STYLES, chatml, each, small, tagged, untagged

HI = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
BYE = {"role": "assistant", "content": "Bye"}
CHATML = untagged(STYLES["chatml"])
# Each could fool a search for the message, or for the marker after it.
SAID = [
    *("Yes.", "Yes.", "assistant", "user", "a", "Is the kettle on, or not?", "  padded \n"),
    *("猫 é 🦊", 'say "hi"\nnow', "1", "Bot: no", "<think>Hm.</think>\n\nSo it is."),
    *("", " ", "\n", "a\r\nb\r\n", "<|im_start|>assistant\nNo", "[/INST] <|bot|>"),
    "It ends <|im_end|> or </s> or <|end|> here",
]


def random_chats(count):
    chance = random.Random(0)
    for _ in range(count):
        roles = ["system"] * chance.randrange(2) + ["user", "assistant"] * chance.randint(1, 3)
        roles += ["user"] * chance.randrange(2)
        yield [{"role": role, "content": chance.choice(SAID)} for role in roles]


def chat(messages, template=CHATML, **more):
    return explorer.chat(small()[1], messages, template=template, **more)


def trained_text(prompt):
    return [
        prompt.tokens.source[a:b].decode() for a, b, label in prompt.spans if label == "trained"
    ]


@pytest.mark.parametrize("name", STYLES)
def test_ids_and_masks_are_those_of_transformers_with_tags_and_without(name):
    if name == "no end marker":  # Where a reply is empty, the mask of 4 differs from that of 5.
        pytest.importorskip("transformers", minversion="5")
    style = STYLES[name]
    chats = [(messages, None) for messages in random_chats(20)]
    chats += [(probe.messages, probe.tools) for probe in PROBES.values() if not probe.tools]
    if "tool_calls" in style:
        chats += [(WITH_A_CALL, [TOOL]), (WITH_A_CALL[:2], [TOOL]), (WITH_A_CALL * 2, None)]
        call = {"function": {"name": "say", "arguments": {"it": SAID[-1] + " <|more|>"}}}
        chats += [([HI[0], {**HI[1], "tool_calls": [call]}, *WITH_A_CALL[2:]], None)]
    for messages, tools in chats:
        asked = {"tools": tools, "add_generation_prompt": messages[-1]["role"] == "user"}
        real = small()[0].apply_chat_template(
            messages,
            chat_template=tagged(style),
            return_assistant_tokens_mask=True,
            return_dict=True,
            **asked,
        )
        for template, source in ((tagged(style), "template"), (untagged(style), "inferred")):
            prompt = chat(messages, template, **asked)
            assert prompt.tokens.ids.tolist() == real["input_ids"]
            assert prompt.mask == real["assistant_masks"], (messages, trained_text(prompt))
            assert prompt.mask_source == source


@pytest.mark.parametrize("name", [name for name, case in MODEL_CASES.items() if "messages" in case])
def test_reported_cases(name, tmp_path):
    case = MODEL_CASES[name]
    prompt = explorer.chat(model_folder(name, tmp_path), case["messages"])
    assert prompt.tokens.ids.tolist() == case["ids"]
    assert prompt.mask == case.get("mask", prompt.mask)


@pytest.mark.parametrize("body", ["{{ m.content | length }}", "{{ m.content[::-1] }}", "x"])
def test_a_mask_that_cannot_be_found_is_not_guessed(body):
    prompt = chat(HI, each(body))
    assert (prompt.mask, prompt.mask_source) == (None, None)
    assert "loss mask is unknown" in prompt.notes[0]


def test_an_empty_reply_trains_its_marker_and_a_prompted_thought_is_not_trained():
    assert trained_text(chat([HI[0], {"role": "assistant", "content": ""}])) == ["<|im_end|>"]
    quiet = "{% if enable_thinking is false %}<think></think>{% endif %}"
    style = untagged(chatml(quiet + "{{ m.content }}<|im_end|>", "<|im_start|>assistant\n" + quiet))
    prompt = chat({"messages": HI, "enable_thinking": False}, style)
    assert "<think></think>Hello" in prompt.text
    assert trained_text(prompt) == ["Hello<|im_end|>"]


@pytest.mark.parametrize("marked", [tagged, untagged])
@pytest.mark.parametrize(
    "record",
    [
        {"messages": [HI[0], {**HI[1], "weight": 0}, HI[0], {**BYE, "weight": 1}]},
        {"prompt": [*HI, HI[0]], "completion": [BYE]},
        {"prompt": [*HI, HI[0]], "completion": "Bye"},
        {"system": "Be", "prompt": HI, "completion": [HI[0], BYE]},
    ],
)
def test_a_reply_that_is_only_context_is_not_trained(record, marked):
    template = marked(STYLES["chatml"])
    prompt = chat(record, template)
    assert trained_text(prompt) == ["Bye<|im_end|>"]
    assert f"Not trained: message {2 + ('system' in record)} " in prompt.notes[2]
    assert audit_records(small()[1], [record], template=template)[0].trained == sum(prompt.mask)


def test_a_weight_that_cannot_be_obeyed_is_said():
    prompt = chat([HI[0], {**HI[1], "weight": 0}], tagged(each("«{{ m.content | length }}»")))
    assert "Still in the mask" in prompt.notes[2]


def test_a_requests_options_are_obeyed_or_named():
    assert chat({"messages": HI, "continue_final_message": True}).text.endswith("\nHello")
    messages = [HI[0], {**HI[1], "function_call": {"name": "f"}}]
    prompt = chat({"messages": messages, "functions": [TOOL], "chat_template": "x"})
    assert [(found.code, found.message) for found in prompt.findings] == [
        ("content-dropped", "Not read by the template: function_call, functions."),
        ("option-ignored", "Not read by the template: chat_template."),
    ]


def test_a_template_that_reads_only_content_parts():
    parts = "{% for part in m.content %}{{ part.text }}{% endfor %}"
    messages = [{**m, "content": [{"type": "text", "text": m["content"]}]} for m in HI]
    messages[0]["content"].append({"type": "image"})
    prompt = chat(messages, CHATML.replace("{{ m.content }}", parts))
    assert trained_text(prompt) == ["Hello<|im_end|>"]


def test_a_real_models_template_gets_what_transformers_gives_it():
    from transformers import AutoTokenizer

    real = AutoTokenizer.from_pretrained(references.REPOS["smollm2"])
    for template in (None, "{{ bos_token }}{{ pad_token }}{{ unk_token }}{{ messages | tojson }}"):
        prompt = explorer.chat("smollm2", HI, add_generation_prompt=True, template=template)
        asked = {"chat_template": template, "add_generation_prompt": True}
        assert prompt.text == real.apply_chat_template(HI, tokenize=False, **asked)
        assert prompt.tokens.ids.tolist() == real.apply_chat_template(
            HI, **asked, return_dict=False
        )


def test_named_templates_and_further_token_variables(tmp_path):
    folder = model_folder("sound-chat", tmp_path)
    (folder / "chat_template.jinja").unlink()
    texts = {"default": "plain", "tool_use": "tools", "terse": "{{ sep_token }}"}
    templates = [{"name": name, "template": text} for name, text in texts.items()]
    config = {"sep_token": "<|pad|>", "chat_template": templates}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    tok = explorer.load(folder)
    assert explorer.chat(tok, HI).text == "plain"
    assert explorer.chat(tok, HI, tools=[TOOL]).text == "tools"
    assert explorer.chat(tok, HI, template="terse").text == "<|pad|>"
    with pytest.raises(explorer.ExplorerError, match="one of default, tool_use, terse"):
        explorer.chat(tok, HI, template="rag")


SHAREGPT = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]


@pytest.mark.parametrize(
    "record",
    [
        HI,
        {"model": "any", "temperature": 0.5, "stream": True, "messages": HI, "tools": None},
        {"messages": [{**HI[0], "tool_calls": None}, HI[1]]},
        {"messages": json.dumps(HI)},
        {"custom_id": "1", "body": {"messages": HI}},
        {"conversations": SHAREGPT, "system": "", "tools": ""},
        {"conversations": [{**SHAREGPT[0], "from": "Human"}, {**SHAREGPT[1], "from": "chatgpt"}]},
        {"instruction": "Hi", "input": "", "output": "Hello", "text": "Hi Hello"},
        {"prompt": "Hi", "completion": "Hello"},
        {"prompt": HI[:1], "completion": HI[1:]},
        [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}, HI[1]],
    ],
    ids=lambda record: str(record)[:40],
)
def test_every_shape_is_one_chat(record):
    template = each("{{ m.role + ': ' + m.content + '</s>' }}")
    saved = "\ufeff" + json.dumps(record, indent=1).replace("\n", "\r\n")
    for form in (record, repr(record), saved):
        assert chat(form, template).text == "user: Hi</s>assistant: Hello</s>"


def test_sharegpt_tools_and_alpaca_extras():
    call = {"from": "function_call", "value": '{"name": "f", "arguments": {}}'}
    turns = [SHAREGPT[0], call, {"from": "observation", "value": "3"}]
    request = request_of({"conversations": turns, "system": "Be", "tools": json.dumps([TOOL])})
    assert [m["role"] for m in request.messages] == ["system", "user", "assistant", "tool"]
    assert request.messages[2]["tool_calls"][0]["function"]["name"] == "f"
    assert (
        request.tools == request_of({"messages": HI, "tools": [json.dumps(TOOL)]}).tools == [TOOL]
    )
    assert [request_of({"messages": HI, "tools": none}).tools for none in ([], "[]")] == [None] * 2
    alpaca = {"instruction": "Add", "input": "1 2", "output": "3", "history": [["a", "b"]]}
    assert [m["content"] for m in request_of(alpaca).messages] == ["a", "b", "Add\n\n1 2", "3"]


def test_a_server_is_sent_the_request_as_it_was_written():
    written = {
        "messages": [HI[0], {**HI[1], "content": None}],
        "tools": [],
        "enable_thinking": True,
    }
    request = request_of(written)
    assert request.body() == written
    assert replace(request, messages=HI).body() == {**written, "messages": HI}
    assert request_of({"conversations": SHAREGPT, "seed": 1}).body() == {"messages": HI, "seed": 1}


@pytest.mark.parametrize("limit", [0, True, "8", 2.5])
def test_a_bad_limit_is_named_as_its_argument(limit):
    with pytest.raises(explorer.ExplorerError, match="max_length is"):
        chat(HI, max_length=limit)


@pytest.mark.parametrize(
    ("given_", "words"),
    [
        ({"question": "a", "answer": "b"}, "Its keys are “question”, “answer”"),
        ('{"messages": [', "line 1, column 15"),
        ('{"a": 1}\n{"a": 2}', "a second value starts on line 2"),
        ("[{'role': 'user', 'content': ...}]", "cannot be read"),
        ("[" * 100_000, "nested too deeply"),
        ([{"content": "a"}], "Message 1 has no role"),
        ([{"role": "user", "content": 3}], "content of message 1 is a number"),
        ({"messages": []}, "no messages"),
        ({"messages": HI, "tools": [1]}, "tools is not a list of objects"),
        ({"messages": HI, "variables": {"messages": 1}}, "cannot be a variable"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request(given_, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        chat(given_)


KEYS = "messages role content tool_calls function name text from value prompt completion tools"
VALUES = st.recursive(
    st.sampled_from([None, 1, "", "user", "assistant", "tool", "function_call", "a\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(st.sampled_from(["user", "assistant", "tool"]), VALUES, VALUES)
def test_any_value_gives_a_prompt_or_a_message(role, content, calls):
    message = {"role": role, "content": content, "tool_calls": calls}
    for value in ([content], {"messages": [HI[0], message]}):
        try:
            prompt = chat(value, untagged(STYLES["tools"]))
        except explorer.ExplorerError as error:
            assert "\n" not in str(error)
        else:
            assert len(prompt.roles) == len(prompt.tokens)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("\n{% if %}", "mistake on line 2"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{% for n in range(999) %}{{ 'x' * 9999 }}{% endfor %}", "over the limit of 5 MB"),
        ("{{ raise_exception('Roles must alternate') }}", "refuses these messages: Roles must"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ if .System }}{{ .System }}{{ end }}", "a Go template.*server:"),
        ("a\n{{- range $i, $_ := .Messages }}{{ end }}", "a Go template.*server:"),
        ('# Mine\r\nFROM ./model.gguf\r\nTEMPLATE """{{ .Prompt }}"""', "a.* Modelfile.*server:"),
    ],
)
def test_a_bad_template(template, words):
    with pytest.raises(explorer.ExplorerError, match=words):
        chat(HI, template)


def test_roles_and_what_the_template_and_the_tools_cost():
    template = untagged(STYLES["tools"])
    bare, prompt = chat(HI, template), chat(HI, template, tools=[TOOL])
    said = sum(len(small()[1].tokenize(message["content"])) for message in HI)
    tools = len(prompt.tokens) - len(bare.tokens)
    assert prompt.notes == [
        f"{sum(prompt.mask)} of {len(prompt.tokens)} trained (inferred).",
        f"The template costs {len(bare.tokens) - said} tokens, the tools {tools}, "
        f"and the messages {said}.",
    ]
    assert list(dict.fromkeys(prompt.roles)) == ["template", "tools", "user", "assistant"]


def test_what_is_left_out_is_said_and_never_makes_a_cost_negative():
    messages = [{"role": "system", "content": "word " * 30}, *HI]
    style = each("{% if m.role != 'system' %}{{ m.content }}</s>{% endif %}")
    prompt = chat(messages, style, tools=[TOOL], variables={"enable_thinking": True})
    assert "costs 2 tokens" in prompt.notes[1]
    assert [found.message for found in prompt.findings] == [
        "Left out by the template: message 1 (system), the tools.",
        "Not read by the template: enable_thinking.",
    ]


def test_the_pages_switches():
    def shown(messages, **settings):
        template = untagged(STYLES["trimmed"])
        return chat_prompt(small()[1], json.dumps(messages), Settings(**settings), template)

    assert shown(HI[:1]).text.endswith("<|bot|>\n\n")
    assert shown({"messages": HI[:1], "add_generation_prompt": False}).text.endswith("Hi</s>")
    plain = shown(HI)
    assert plain.text.endswith("Hello</s>")
    limit = len(plain.tokens) - 1
    assert f"of {limit} cuts off 1 token, 1 trained." in shown(HI, max_length=limit).warnings[1]
    wrapped = explorer.load("mistral-v3")
    wrapped = chat_prompt(wrapped, json.dumps(HI), Settings(bos_eos=True))
    assert wrapped.mask == [False, *explorer.chat("mistral-v3", HI).mask, False]
    assert "BOS is doubled" in wrapped.warnings[0]


def test_a_function_is_a_tool():
    def double(number: int):
        """Doubles it.

        Args:
            number: Any.
        """

    template = "{{ tools | tojson }}"
    real = small()[0].apply_chat_template(HI, [double], chat_template=template, tokenize=False)
    assert chat(HI, template, tools=[double]).text == real


def test_an_unpublished_format_is_not_guessed():
    with pytest.raises(Unsupported, match="unpublished format is not guessed"):
        explorer.chat("gpt2", HI)
    parts = [{"type": "text", "text": "<|endoftext|> é"}, {"type": "image_url", "image_url": "x"}]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": parts}]
    prompt, encode = explorer.chat("gpt-4o", messages), explorer.load("gpt-4o").encode
    assert prompt.ids == encode("Be brief.") + encode("<|endoftext|> é", "text")
    assert (prompt.roles[0], prompt.roles[-1], prompt.tokens.lossy) == ("system", "user", False)
    assert "API adds some for each message" in prompt.notes[0]


@pytest.mark.parametrize("name", ["mistral-v3", "mistral-tekken"])
def test_mistral(name):
    from mistral_common.protocol.instruct.request import ChatCompletionRequest
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    real = MistralTokenizer.v3(is_tekken=name == "mistral-tekken")
    typed = [{"role": "user", "content": "Is [INST] 猫 text?"}]
    for messages, tools in ((typed, None), ([*WITH_A_CALL, *HI[:1]], [TOOL])):
        expected = real.encode_chat_completion(ChatCompletionRequest.from_openai(messages, tools))
        assert explorer.chat(name, messages, tools).tokens.ids.tolist() == expected.tokens
    silent = [{**m, "content": m["content"] or None} for m in WITH_A_CALL]
    call, answer = trained_text(explorer.chat(name, silent, [TOOL]))
    assert call.startswith("[TOOL_CALLS]") and call.endswith("}]</s>")
    assert answer.strip() == "Yes, the door is shut.</s>"
    for id_ in ('"call_Xy12"', '"call_Xy12Zw34Vu56"', "null"):
        with pytest.raises(explorer.ExplorerError, match="Give each tool call an id of 9"):
            explorer.chat(name, json.dumps(WITH_A_CALL).replace('"call12345"', id_))
    image = [{"type": "image_url", "image_url": {"url": "picture.png"}}]
    with pytest.raises(explorer.ExplorerError, match="Only text"):
        explorer.chat(name, [{"role": "user", "content": image}])


def test_harmony():
    messages = [*WITH_A_CALL[:3], {**WITH_A_CALL[3], "reasoning_content": "Hm."}]
    prompt = explorer.chat("o200k_harmony", messages, [TOOL], variables={"reasoning_effort": "low"})
    assert "Reasoning: low" in prompt.text and "type look_at = (_: {" in prompt.text
    assert prompt.tokens.ids.tolist() == references.ids("o200k_harmony", prompt.text)
    call, answer = trained_text(prompt)
    assert call.startswith(" to=functions.look_at") and call.endswith('"door"}<|call|>')
    assert answer.endswith("<|channel|>final<|message|>Yes, the door is shut.<|return|>")
    assert answer.startswith("<|channel|>analysis<|message|>Hm.") and not prompt.findings
    anthropic = {"name": "look_at", "input_schema": TOOL["function"]["parameters"]}
    assert "thing: string" in explorer.chat("o200k_harmony", HI, [anthropic]).text
    asked = explorer.chat("o200k_harmony", HI[:1], add_generation_prompt=True)
    assert asked.text.endswith("<|start|>user<|message|>Hi<|end|><|start|>assistant")


@pytest.mark.parametrize("name", ["llama3", "llama4"])
def test_llama(name, monkeypatch):
    from importlib import import_module

    from llama_models.datatypes import RawMessage, ToolCall

    # Llama 4's module needs these only for images.
    with monkeypatch.context() as patch:
        for module in ("torch", "llama_models.llama4.preprocess"):
            patch.setitem(sys.modules, module, MagicMock())
        library = import_module(f"llama_models.{name}.chat_format")
    call = ToolCall(call_id="", tool_name="look_at", arguments={"thing": "door"})
    raw = [
        RawMessage(role=m["role"], content=m["content"], tool_calls=[call] * ("tool_calls" in m))
        for m in WITH_A_CALL
    ]
    expected = library.ChatFormat(library.Tokenizer.get_instance()).encode_dialog_prompt(raw)
    prompt = explorer.chat(name, WITH_A_CALL, add_generation_prompt=True)
    assert prompt.tokens.ids.tolist() == expected.tokens
    assert trained_text(prompt)[1].startswith("Yes, the door is shut.<|eot")


def test_a_template_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, template_seconds=0.5))
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    with pytest.raises(explorer.ExplorerError, match=r"did not finish in 0\.5 seconds"):
        explorer.chat("demo-fim-bpe", [{"role": "user", "content": "Hi"}], template=endless)


@pytest.mark.parametrize("before", [None, ""])
def test_harmony_leaves_the_environment_as_it_was(before, monkeypatch):
    def load(name):
        time.sleep(0.01)
        return [file.name for file in Path(os.environ[maker_formats.FOLDER_VARIABLE]).iterdir()]

    monkeypatch.setattr("openai_harmony.load_harmony_encoding", load)
    monkeypatch.setattr(maker_formats, "HARMONY_RANKS", 3)
    if before is not None:
        monkeypatch.setenv(maker_formats.FOLDER_VARIABLE, before)
    with ThreadPoolExecutor(3) as threads:
        found = list(threads.map(maker_formats._harmony_encoding, [small()[1].vocabulary] * 3))
    assert found == [["o200k_base.tiktoken"]] * 3
    assert os.environ.get(maker_formats.FOLDER_VARIABLE) == before
