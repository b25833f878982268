"""What `check`, `chat` and `audit` say of a model's weights."""

import json

import numpy as np
import pytest

import explorer
from explorer.checks.tokenizer import embeddings
from explorer.core.findings import Report
from tests.model.models import END, SIZE, SPARE, START, embedding, files, model, write

CODES = set(embeddings.CHECKS)


def checked(folder, text=None, weights=None):
    report = Report()
    embeddings.run(report, explorer.load(folder), text, weights)
    return report


def planted(ids, value, rows=SIZE):
    matrix = embedding(rows=rows)
    matrix[ids] = matrix[:START].mean(0) if value == "mean" else value
    return matrix


def test_padding_and_spare_tokens_are_no_fault(tmp_path):
    report = checked(model(tmp_path, planted([SPARE, *range(SIZE, 960)], 0, 960)), "def f(): pass")
    assert (list(report), set(report.passed)) == ([], CODES)


@pytest.mark.parametrize(
    ("inputs", "outputs", "config", "code", "words"),
    [
        (embedding(rows=900), None, {"vocab_size": 900}, "embedding-size-mismatch", "(id 900)"),
        (embedding(), embedding(rows=901), {}, "embedding-size-mismatch", "lm_head.weight has 901"),
        (embedding(), None, {"vocab_size": 1024}, "embedding-size-mismatch", "vocab_size is 1,024"),
        (planted([SPARE], np.nan), None, {}, "invalid-embedding", "“<spare>” (id 902)"),
        (embedding(), planted([950], np.inf, 960), {}, "invalid-embedding", "id 950"),
        (planted([START], "mean"), None, {}, "untrained-token", "template writes “<|im_start|>”"),
        (embedding([END]), None, {}, "untrained-token", "training never touched"),
        (planted([SPARE], 0), None, {"eos_token_id": [END, SPARE]}, "untrained-token", "to stop"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_one_error(inputs, outputs, config, code, words, tmp_path):
    [finding] = checked(model(tmp_path, inputs, outputs, **config))
    assert (finding.code, finding.severity) == (code, "error")
    assert words in finding.message


def test_llama_visions_image_token_has_an_input_row_alone(tmp_path):
    config = {"model_type": "mllama", "text_config": {"vocab_size": SPARE}}
    folder = model(tmp_path, embedding(rows=SPARE + 8), embedding(rows=SPARE, seed=1), **config)
    assert not [found for found in explorer.check(folder, "<spare>") if found.severity == "error"]
    assert not explorer.chat(folder, [{"role": "user", "content": "<spare>"}]).findings


def test_a_token_in_a_probes_own_words_is_not_the_templates(tmp_path):
    contents = files(planted([SPARE], "mean"))
    contents["tokenizer.json"] = contents["tokenizer.json"].replace(b"<spare>", b"<think>")
    assert not checked(write(tmp_path, contents))
    config = contents["tokenizer_config.json"].replace(b">assistant", b">assistant<think>")
    [finding] = checked(write(tmp_path, {"tokenizer_config.json": config}))
    assert "template writes “<think>” (id 902), which" in finding.message


def test_untied_a_marker_need_not_be_written_but_a_stop_id_must(tmp_path):
    inputs = embedding(seed=1)
    inputs[[START, END]] *= 3
    assert not checked(model(tmp_path, inputs, embedding([START])))
    [finding] = checked(model(tmp_path, inputs, embedding([END])))
    assert "is to stop at “<|im_end|>”" in finding.message


def test_a_text_is_checked_only_if_it_is_the_users(tmp_path):
    tab = explorer.load(model(tmp_path)).tokenize("\t").ids.tolist()
    folder = model(tmp_path, embedding(tab))
    assert set(explorer.check(folder).passed) >= CODES
    [finding] = [found for found in explorer.check(folder, "a\tb") if found.code in CODES]
    assert (finding.severity, finding.example, finding.spans) == ("error", "\t", [(1, 2)])
    assert set(explorer.check(folder, "a\tb", weights=False).skipped) >= CODES


def test_what_was_not_judged_has_not_passed(tmp_path):
    report = checked(model(tmp_path, embedding(group=False)))
    assert ("no group" in report.skipped["untrained-token"], report.status()) == (True, 0)
    report = checked(write(tmp_path, {"model.safetensors": b"version 1"}))
    assert (set(report.broken), report.status()) == (CODES, 2)
    report = checked(write(tmp_path / "bare", files() | {"model.safetensors": None}))
    assert (set(report.skipped), report.status()) == (CODES, 0)
    assert checked(tmp_path / "bare", weights=True).status() == 2


def test_the_stock_smollm2_gets_no_finding_from_its_weights():
    report = Report()
    embeddings.run(report, explorer.load("smollm2"), "<|im_start|>Hi!<|im_end|>", weights=True)
    assert (list(report), set(report.passed)) == ([], CODES)


def test_chat_and_audit_find_the_records_that_use_such_a_token(cli, tmp_path):
    folder = model(tmp_path / "model", planted([SPARE], "mean"))
    records = [
        {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": reply}]}
        for reply in ("Hello", "A <spare> one", "Bye")
    ]
    [finding] = explorer.chat(folder, records[1]).findings
    assert (finding.code, "still at the mean" in finding.message) == ("untrained-token", True)
    data = tmp_path / "data.jsonl"
    data.write_text("\n".join(map(json.dumps, records)))
    problems = explorer.audit(data, folder).problems
    assert ["untrained-token" in found for found in problems] == [False, True, False]
    (folder / "model.safetensors").write_bytes(b"")
    status, out, _ = cli("audit", "-t", folder, data)
    assert (status, "cut short" in out) == (2, True)
