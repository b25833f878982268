import json
from codecs import BOM_UTF8 as BOM

import pytest
from tokenizers import AddedToken, Tokenizer

import explorer
from explorer.checks.tokenizer import in_transformers, model
from tests.engines.remote.tiny_models import CHATML
from tests.model_cases import MODEL_CASES, model_folder

CODES = {*model.CHECKS, *in_transformers.CHECKS, "config-mismatch"}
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


# Only transformers 5 rebuilds a pipeline from the class.
REBUILT = pytest.param("class-overrides-tokenizer-json", marks=pytest.mark.transformers5)


@pytest.mark.parametrize("name", [REBUILT if one in REBUILT.values else one for one in MODEL_CASES])
def test_each_folder_gets_its_finding_and_no_other(name, tmp_path):
    assert set(findings(model_folder(name, tmp_path))) == EXPECTED.get(name, set())


@pytest.mark.transformers5
def test_smollm2_differs_from_its_transformers_on_a_short_text():
    (finding,) = in_transformers.stack_mismatch(
        in_transformers.ModelFolder(explorer.load("smollm2"))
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


@pytest.mark.parametrize("name", ["tokenizer_config.json", "tokenizer.json", None])
def test_a_folder_that_auto_tokenizer_refuses(name, tmp_path):
    from transformers import AutoTokenizer

    folder = model_folder("sound-chat", tmp_path)
    if name:
        (folder / name).write_bytes(BOM + (folder / name).read_bytes())
    else:
        changed(folder / "tokenizer_config.json", lambda file: file.update(padding_side="middle"))
    with pytest.raises(Exception, match=r"BOM|middle|expected value"):
        AutoTokenizer.from_pretrained(folder)
    report = explorer.check(folder)
    assert (report.status(), report[0].code) == (1, "does-not-load")
    assert (name or "middle") in report[0].message + report[0].fix
    assert ("byte-order-mark" in report.passed) == (name is None)
    if name:
        assert explorer.check(f"transformers:{folder}")[0].code == "does-not-load"


def test_a_bom_in_a_template_loads_but_reaches_the_prompt(tmp_path):
    path = model_folder("sound-chat", tmp_path) / "chat_template.jinja"
    path.write_bytes(BOM + path.read_bytes())
    found = findings(path.parent)
    assert list(found) == ["byte-order-mark"]
    assert "U+FEFF" in found["byte-order-mark"].message


def test_a_model_with_its_own_code_is_not_run_and_not_passed(tmp_path):
    folder = model_folder("sound-chat", tmp_path)
    own = {"tokenizer_class": "OwnTokenizer", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    changed(folder / "tokenizer_config.json", lambda file: file.update(own))
    report = explorer.check(folder)
    assert (report.status(), set(report.broken)) == (2, {"does-not-load", "stack-mismatch"})


def test_an_eos_that_generation_does_not_stop_at(tmp_path):
    folder = model_folder("sound-chat", tmp_path)
    changed(folder / "tokenizer_config.json", lambda file: file.update(eos_token="<|endoftext|>"))
    assert "Add 350 to eos_token_id" in findings(folder)["eos-not-a-stop"].fix


@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize("marker", ["<tool_call>", "<|act|>"])
def test_a_tool_calls_marker_that_decoding_skips(marker, special, tmp_path):
    folder = model_folder("sound-chat", tmp_path)
    (folder / "chat_template.jinja").write_text(CHATML.replace("<tool_call>", marker))
    library = Tokenizer.from_file(str(folder / "tokenizer.json"))
    library.add_tokens([AddedToken(marker, special=special)])
    library.save(str(folder / "tokenizer.json"))
    is_skipped = library.decode(library.encode(marker).ids) == ""
    found = list(model.tool_marker_special(explorer.load(folder)))
    assert [finding.example for finding in found] == ([marker] if is_skipped else [])
