"""A chat's ids against `apply_chat_template`, where the model's config has a say in them."""

import json
import random

import pytest

import explorer
from explorer.prompts.chat.transformers_ids import transformers_difference
from tests import references
from tests.model_cases import MODEL_CASES, model_folder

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
def test_special_tokens_are_read_as_the_config_says(setting, prefix, tmp_path):
    from transformers import AutoTokenizer

    folder = folder_with(tmp_path, **{setting: True})
    expected = AutoTokenizer.from_pretrained(folder).apply_chat_template(TYPED)["input_ids"]
    prompt = explorer.chat(f"{prefix}{folder}", TYPED)
    assert (prompt.ids, prompt.tokens.gaps) == (expected, [])
    trained = prompt.tokens.ids[prompt.mask]
    assert explorer.load(folder).decode(trained).strip() == "Yes: <|im_end|><|im_end|>"
    # With no token for the end of a turn, generation cannot stop.
    codes = ["stop-not-trained"] if setting == "split_special_tokens" else []
    assert [found.code for found in prompt.findings] == codes


def test_a_request_may_ask_for_sanitizing(tmp_path):
    from transformers import AutoTokenizer

    folder = folder_with(tmp_path)
    real = AutoTokenizer.from_pretrained(folder)
    for sanitize in (True, False):
        expected = real.apply_chat_template(TYPED, sanitize_control_tokens=sanitize)["input_ids"]
        request = {"messages": TYPED, "sanitize_control_tokens": sanitize}
        assert explorer.chat(folder, request).ids == expected


def test_exactly_the_texts_that_transformers_encodes_otherwise_are_found():
    from transformers import AutoTokenizer

    real = AutoTokenizer.from_pretrained(references.REPOS["smollm2"])
    tokenizer, chance, differing = explorer.load("smollm2"), random.Random(0), 0
    atoms = [*"  \n\n\t\r\xa0\u2003\x1c\x85a'.1٣½²Ⅳ猫", "'s", "20", "<|im_end|>", "<issue_start>"]
    for _ in range(1500):
        text = "".join(chance.choices(atoms, k=chance.randint(1, 8)))
        tokens = tokenizer.tokenize(text)
        differs = tokens.ids.tolist() != real.encode(text, add_special_tokens=False)
        assert bool(transformers_difference(tokenizer, tokens)) == differs, repr(text)
        differing += differs
    assert differing > 20


def test_a_class_with_another_pipeline_is_compared_on_the_whole_text(tmp_path):
    from transformers import AutoTokenizer

    name = "class-overrides-tokenizer-json"
    folder, text = model_folder(name, tmp_path), MODEL_CASES[name]["text"]
    tokenizer = explorer.load(folder)
    theirs = AutoTokenizer.from_pretrained(folder).encode(text, add_special_tokens=False)
    found = transformers_difference(tokenizer, tokenizer.tokenize(text))
    assert found.ours != found.theirs and str(found.theirs)[1:-1] in str(theirs)
    assert transformers_difference(tokenizer, tokenizer.tokenize("a")) is None


def test_a_folder_that_transformers_refuses_is_not_passed(tmp_path):
    prompt = explorer.chat(folder_with(tmp_path, padding_side="middle"), TYPED)
    assert "transformers cannot load it" in prompt.findings.broken["stack-mismatch"]
