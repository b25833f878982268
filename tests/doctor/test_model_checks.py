import json

import pytest

import explorer
from explorer.doctor import model_checks, transformers_checks
from tests.model_cases import MODEL_CASES, model_folder

CODES = {*model_checks.CHECKS, *transformers_checks.CHECKS, "config-mismatch"}
EXPECTED = {
    "added-token-breaks-words": {"added-token-splits-words"},
    "class-overrides-tokenizer-json": {"stack-mismatch"},
    "pad-beyond-model-vocab": {"beyond-model-vocab"},
}


def findings(source):
    return {found.code: found for found in explorer.check(source) if found.code in CODES}


def changed(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("name", MODEL_CASES)
def test_each_folder_gets_its_finding_and_no_other(name, tmp_path):
    assert set(findings(model_folder(name, tmp_path))) == EXPECTED.get(name, set())


def test_smollm2_differs_from_its_transformers_on_a_short_text():
    (finding,) = transformers_checks.stack_mismatch(
        transformers_checks.Folder(explorer.load("smollm2"))
    )
    columns = [explorer.load(column.format("smollm2")) for column in finding.opens.columns]
    own, other = (column.tokenize(finding.example).ids.tolist() for column in columns)
    assert own != other
    assert len(finding.example) <= 3


@pytest.mark.parametrize(("side", "word"), [("lstrip", "before"), ("rstrip", "after")])
def test_swallowed_whitespace_is_shown(side, word, tmp_path):
    folder = model_folder("sound-chat", tmp_path)
    changed(folder / "tokenizer.json", lambda file: file["added_tokens"][2].update({side: True}))
    finding = findings(folder)["special-strips-whitespace"]
    assert f"<|im_end|> swallows the whitespace {word} it" in finding.message
    assert explorer.load(folder).tokenize(finding.example).dropped_bytes == 1


def test_an_added_token_for_whole_words_only_is_sound(tmp_path):
    folder = model_folder("added-token-breaks-words", tmp_path)
    changed(
        folder / "tokenizer.json", lambda file: file["added_tokens"][-1].update(single_word=True)
    )
    assert findings(folder) == {}


def test_a_switch_that_the_post_processor_ignores(tmp_path):
    folder = model_folder("sound-split-on-space", tmp_path)
    changed(folder / "tokenizer_config.json", lambda file: file.update(add_bos_token=True))
    assert findings(folder) == {}
    changed(folder / "tokenizer_config.json", lambda file: file.update(add_eos_token=True))
    for source in (folder, f"transformers:{folder}"):
        finding = findings(source)["config-mismatch"]
        assert "add_eos_token is true" in finding.message
        assert finding.opens.bos_eos


def test_a_damaged_model_config_is_a_warning_and_no_refusal(tmp_path):
    folder = model_folder("sound-chat", tmp_path)
    (folder / "generation_config.json").write_text('{"eos_token_id": [3')
    finding = findings(folder)["config-mismatch"]
    assert finding.severity == "warning"
    assert "generation_config.json is cut short" in finding.message
