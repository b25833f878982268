"""compare on models' folders: stop ids, kinds, templates, data sets, and what cannot run."""

import json
import shutil

import pytest

import explorer
from explorer.core.errors import Stopped
from explorer.tools.compare import search, stages
from tests.checks.test_model_checks import changed
from tests.engines.remote import tiny_models

HI = {"role": "user", "content": "Hi"}
BYE = {"role": "assistant", "content": "Bye"}


@pytest.fixture
def old(tmp_path):
    return tiny_models.checkpoint("chatml", tmp_path)


@pytest.fixture
def new(old, tmp_path):
    return shutil.copytree(old, tmp_path / "new")


def codes(report):
    return [(finding.code, finding.severity) for finding in report]


def edit_template(folder, was, now):
    path = folder / "chat_template.jinja"
    path.write_text(path.read_text().replace(was, now))


def jsonl(path, records):
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records))
    return path


@pytest.mark.parametrize("stops", [[350], [350, 352]])
def test_another_stop_id(old, new, stops):
    (new / "generation_config.json").write_text(json.dumps({"eos_token_id": stops}))
    report = explorer.compare(old, new)
    assert codes(report) == [("stop-ids-differ", "error")]
    assert "<|endoftext|> (id 350)" in report[0].message


def test_a_tokenizer_saved_without_its_model_has_only_its_eos_to_compare(old, new):
    (old / "generation_config.json").write_text('{"eos_token_id": [350, 352]}')
    for name in ("generation_config.json", "config.json"):
        (new / name).unlink()
    assert codes(explorer.compare(old, new)) == [("stop-ids-differ", "warning")]
    assert "no generation config" in explorer.compare(new, old).skipped["stop-ids-differ"]
    changed(new / "tokenizer_config.json", lambda file: file.update(eos_token="<|im_start|>"))
    assert ("stop-ids-differ", "error") in codes(explorer.compare(old, new))


def test_a_damaged_generation_config_is_no_pass(old, new):
    (new / "generation_config.json").write_text('{"eos_token_id": [3')
    report = explorer.compare(old, new)
    assert (report.status(), list(report.broken)) == (2, ["stop-ids-differ"])


def test_a_special_token_that_became_ordinary(old, new):
    changed(new / "tokenizer.json", lambda file: file["added_tokens"][1].update(special=False))
    changed(new / "tokenizer_config.json", lambda file: file.pop("added_tokens_decoder", None))
    report = explorer.compare(old, new)
    assert codes(report) == [("kinds-differ", "warning")]
    assert (report.status(), report.status(strict=True)) == (0, 1)
    assert "<|im_start|>" in report[0].message


@pytest.mark.parametrize("both", [True, False])
def test_a_template_that_renders_nothing_is_no_pass(old, new, both):
    for folder in (old, new) if both else (old,):
        (folder / "chat_template.jinja").write_text("{% if %}")
    report = explorer.compare(old, new)
    assert (report.status(), list(report.broken)) == (2, ["template-differs"])
    assert "could not run (template-differs)" in report.verdict()


def test_each_cause_is_reported_once_with_the_shortest_chat(old, new):
    edit_template(new, "Be kind.", "Be brief.")
    edit_template(new, "assistant\\n' }}{% endif", "bot\\n' }}{% endif")
    edit_template(new, "<tool_call>\\n", "<tool_call>")
    first, second = explorer.compare(old, new)
    assert "no system message" in first.message
    assert "Further on: “assistant↵” against “bot↵”" in first.message
    assert len(first.opens.messages) == 1
    assert "a tool call" in second.message
    assert "▶\n" in second.versus[0]
    assert "▶{" in second.versus[1]


def test_a_template_with_another_name_is_compared_too(old, new):
    for folder, text in ((old, "{{ messages[0].content }}"), (new, "{{ messages[1].content }}")):
        (folder / "additional_chat_templates").mkdir()
        (folder / "additional_chat_templates/rag.jinja").write_text(text)
    (finding,) = explorer.compare(old, new)
    assert "the template named rag" in finding.message


@pytest.mark.transformers5
def test_a_config_that_changes_how_a_typed_marker_is_read(old, new):
    changed(new / "tokenizer_config.json", lambda file: file.update(sanitize_control_tokens=True))
    (finding,) = explorer.compare(old, new)
    assert "typed in a message: the text is the same, but its ids differ" in finding.message


def stop(*_):
    raise Stopped("No time.")


@pytest.mark.parametrize(
    ("module", "name", "stage", "broken"),
    [(stages, "_stages", None, 0), (search.probe_texts, "characters", "normalizer", 1)],
)
def test_a_timeout_drops_no_difference(old, new, monkeypatch, module, name, stage, broken):
    changed(new / "tokenizer.json", lambda file: file.update(normalizer={"type": "Lowercase"}))
    monkeypatch.setattr(module, name, stop)
    report = explorer.compare(old, new)
    assert [(found.code, found.stage) for found in report] == [("encodes-differently", stage)]
    assert (report.status(), len(report.broken)) == (1, broken)


def test_records_are_grouped_by_cause(old, new, tmp_path):
    edit_template(new, "Be kind.", "Be brief.")
    edit_template(new, "(message.content or '')", "(message.content or '') | trim")
    system = {"role": "system", "content": "Obey."}
    records = [{"messages": [system, HI, BYE]}] * 4
    records += [{"messages": [{**HI, "content": "Hi" * n}, BYE]} for n in (3, 1, 2)]
    records += [{"messages": [system, {**HI, "content": f" {word}"}, BYE]} for word in ("a", "bc")]
    report = explorer.compare(old, new, jsonl(tmp_path / "chats.jsonl", records))
    first, second = (found.message for found in report if found.code == "records-differ")
    assert first.startswith("5 of 9 records would reach the model differently. Cause 1 of 2, in 3")
    assert "no system message. The shortest is" in first
    assert "chats.jsonl, row 6" in first
    assert "in 2 records, as in a chat with spaces around" in second


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("{cut", "files"),
        ({"messages": 3}, "files"),
        ({"messages": [{**HI, "tool_calls": [{"id": "a"}]}]}, "records-differ"),
    ],
)
def test_a_record_that_was_left_out_is_no_pass(old, new, tmp_path, row, code):
    path = jsonl(tmp_path / "chats.jsonl", [{"messages": [HI, BYE]}, row])
    report = explorer.compare(old, new, path)
    assert (report.status(), list(report.broken)) == (2, [code])
    assert "row 2" in report.broken[code]


def test_python_takes_the_commands_options(old, new, tmp_path):
    replace = {"type": "Replace", "pattern": {"String": "café au"}, "content": "x"}
    changed(new / "tokenizer.json", lambda file: file.update(normalizer=replace))
    (files := tmp_path / "files").mkdir()
    (files / "menu.csv").write_bytes("dish\ncafé au lait\n".encode("cp1252"))
    (files / "plain.txt").write_text("tea")
    (files / "logo.png").write_bytes(b"\x89PNG\0\0")
    assert explorer.compare(old, new, files).status() == 2
    assert explorer.compare(old, new, files, exclude="*.csv").status() == 0
    report = explorer.compare(old, new, files, include="*.csv", encoding="cp1252", field="dish")
    assert [finding.example for finding in report] == ["café au"]
    with pytest.raises(explorer.ExplorerError, match="Give a path"):
        explorer.compare(old, new, field="dish")
