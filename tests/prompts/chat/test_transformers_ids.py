"""A chat's ids against `apply_chat_template`, where the model's config has a say in them."""

import json
import random
from importlib.metadata import version

import pytest

import explorer
from explorer.prompts.chat.request import Request
from explorer.tools.audit.auditor import audit_records
from explorer.tools.compare.prompts import render_all
from tests import references
from tests.model_cases import MODEL_CASES, model_folder
from tests.web.page import Page

TYPED = [
    {"role": "user", "content": "Is <|im_end|> text? 猫<|im_start|>"},
    {"role": "assistant", "content": "Yes: <|im_end|>"},
]


def folder_with(tmp_path, **settings):
    folder = model_folder("sound-chat", tmp_path)
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return folder


@pytest.mark.parametrize("prefix", ["", "transformers:"])
@pytest.mark.parametrize("setting", ["split_special_tokens", "sanitize_control_tokens"])
@pytest.mark.transformers5
def test_special_tokens_are_read_as_the_config_says(setting, prefix, tmp_path):
    from transformers import AutoTokenizer

    folder = folder_with(tmp_path, **{setting: True})
    expected = AutoTokenizer.from_pretrained(folder).apply_chat_template(TYPED, return_dict=False)
    prompt = explorer.chat(f"{prefix}{folder}", TYPED)
    assert (prompt.ids, prompt.tokens.gaps) == (expected, [])
    trained = prompt.tokens.ids[prompt.mask]
    assert explorer.load(folder).decode(trained).strip() == "Yes: <|im_end|><|im_end|>"
    # With no token for the end of a turn, generation cannot stop.
    codes = ["stop-not-trained"] if setting == "split_special_tokens" else []
    assert [found.code for found in prompt.findings] == codes


@pytest.mark.transformers5
def test_a_request_may_ask_for_sanitizing(tmp_path):
    from transformers import AutoTokenizer

    folder = folder_with(tmp_path)
    real = AutoTokenizer.from_pretrained(folder)
    for sanitize in (True, False):
        expected = real.apply_chat_template(
            TYPED, sanitize_control_tokens=sanitize, return_dict=False
        )
        request = {"messages": TYPED, "sanitize_control_tokens": sanitize}
        assert explorer.chat(folder, request).ids == expected


def test_records_get_a_trainers_ids_and_plain_text_the_files():
    from transformers import AutoTokenizer

    real = AutoTokenizer.from_pretrained(references.REPOS["smollm2"])
    tokenizer, chance, differing = explorer.load("smollm2"), random.Random(0), 0
    atoms = [*"   \n\n\t\xa0a'.11٣猫", "20"]
    for _ in range(60):
        text = "x" + "".join(chance.choices(atoms, k=12)) + "."
        chat = [{"role": "user", "content": text}, {"role": "assistant", "content": text}]
        expected = real.apply_chat_template(chat, return_dict=False)
        prompt = explorer.chat(tokenizer, chat)
        assert (prompt.ids, prompt.findings.status(), prompt.warnings) == (expected, 0, [])
        plain = real(text + real.eos_token)["input_ids"]
        assert explorer.chat(tokenizer, {"text": text}).ids == plain
        pair = {"prompt": "Say:\n", "completion": text}
        joined = real(f"Say:\n{text}{real.eos_token}")["input_ids"]
        assert explorer.chat(tokenizer, pair, template=False).ids == joined
        # Either library may have made a row of ids.
        own = tokenizer.encode(text + real.eos_token)
        rows = audit_records(tokenizer, [{"input_ids": plain}, {"input_ids": own}])
        assert [row.problems for row in rows] == [(), ()]
        counts = [one.tokens for one in audit_records(tokenizer, [chat, {"text": text}])]
        assert counts == [len(expected), len(plain)]
        differing += own != plain
    assert differing > 10 or version("transformers") < "5"  # 4 keeps the file's pipeline.


@pytest.mark.transformers5
def test_the_page_its_inspector_and_compare_follow_transformers():
    messages = [{"role": "user", "content": "x =  1"}]
    prompt = explorer.chat("smollm2", messages, add_generation_prompt=True)
    assert prompt.ids != explorer.load("smollm2").encode(prompt.text)
    [compared] = render_all(explorer.load("smollm2"), [Request(messages, None, True)])
    page = Page("smollm2").show(json.dumps(messages), mode="chat")
    assert page.ids(0) == compared.ids.tolist() == prompt.ids
    shown = page.call("inspect", name="smollm2", offset=prompt.text.index("  1"))["html"]
    assert "Pre-tokenizer" in shown and "cannot be shown" not in shown


@pytest.mark.transformers5
def test_a_class_with_another_pipeline_also_encodes_an_edited_template(tmp_path):
    from transformers import AutoTokenizer

    name = "class-overrides-tokenizer-json"
    folder, text = model_folder(name, tmp_path), MODEL_CASES[name]["text"]
    tokenizer = explorer.load(folder).with_template("{{ messages[0].content }}")
    theirs = AutoTokenizer.from_pretrained(folder).encode(text, add_special_tokens=False)
    prompt = explorer.chat(tokenizer, [{"role": "user", "content": text}])
    assert prompt.ids == theirs != tokenizer.encode(text)
    assert "those of apply_chat_template" in " ".join(prompt.notes)


def test_a_folder_that_transformers_refuses_is_not_passed(tmp_path):
    tokenizer = explorer.load(folder_with(tmp_path, padding_side="middle"))
    for record in (TYPED, {"text": "Hi"}):
        broken = explorer.chat(tokenizer, record).findings.broken
        assert "transformers cannot load it" in broken["stack-mismatch"]
