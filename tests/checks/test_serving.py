"""compare and check on a running server. The real ones run under `-m real_server`."""

import json

import pytest

import explorer
from explorer.prompts.chat.probe_chats import SYSTEM, TOOL, TWO_TURNS, WITH_A_CALL
from tests.engines.remote import mocks, tiny_models
from tests.engines.remote.conftest import cases, start  # noqa: F401
from tests.tools.compare.test_compare_models import jsonl

STRICT = {**TOOL, "function": {**TOOL["function"], "strict": True}}
RECORDS = [
    *[{"messages": [SYSTEM, *TWO_TURNS], "id": 7}] * 3,
    *[{"messages": TWO_TURNS}] * 2,
    {"messages": [SYSTEM, *WITH_A_CALL], "tools": [STRICT]},
]


def each(*kinds, model="chatml"):
    return pytest.mark.parametrize("case", list(cases(*kinds, models=[model])))


@pytest.fixture
def served(case, start):  # noqa: F811
    return start(*case)


@pytest.fixture
def report(served, tmp_path):
    data = jsonl(tmp_path / "chats.jsonl", RECORDS)
    return explorer.compare(tiny_models.checkpoint(served.model, tmp_path), served.tokenizer, data)


def messages(report, code, severity="error"):
    return [one.message for one in report if (one.code, one.severity) == (code, severity)]


@each("llama-server", "vLLM", "SGLang", model="inst")
def test_a_faithful_server_passes(served, report):
    assert report == []
    assert list(report.broken) == ([] if served.kind == "llama-server" else ["stop-ids-differ"])
    assert "6 records" in report.passed["records-differ"]


@each("llama-server")
def test_a_rewritten_schema_and_role(report):
    (tools,) = messages(report, "template-differs")
    assert "a chat with tools" in tools
    assert "strict" in tools
    (developer,) = messages(report, "template-differs", "warning")
    assert "a developer message" in developer
    (records,) = messages(report, "records-differ")
    assert records.startswith("1 of 6 records")
    assert "<|endoftext|>" in messages(report, "stop-ids-differ", "warning")[0]


@each("Ollama")
def test_a_swapped_template(report):
    assert "no system message" in messages(report, "template-differs")[0]
    assert json.loads(report[0].example)["messages"] == TWO_TURNS[:1]
    assert [row.partition("▶")[2][:4] for row in report[0].versus] == ["syst", "user"]
    first, _ = messages(report, "records-differ")
    assert "3 of 6 records" in first
    assert "in 2 records, as in a chat with no system message" in first


@each("llama-server", "Ollama", "vLLM", "SGLang")
def test_check_passes_a_sound_server_on_its_own_prompts(served):
    report = explorer.check(served.tokenizer)
    # The Modelfile's template writes only a tool's name.
    expected = ["content-dropped"] if served.kind == "Ollama" else []
    assert [finding.code for finding in report if finding.severity != "info"] == expected
    assert list(report.broken) == ([] if served.tokenizer.vocabulary else ["turn-end-not-eos"])
    assert {"template-error", "stop-not-trained", "content-garbled"} <= report.passed.keys()


@each("Ollama", model="inst")
def test_check_finds_what_a_guessed_template_lacks(served):
    fixes = {finding.code: finding.fix for finding in explorer.check(served.tokenizer)}
    assert "Modelfile" in fixes["stop-not-trained"] == fixes["message-dropped"]


def test_a_bos_that_only_the_server_adds(tmp_path):
    with mocks.LlamaServer(tmp_path, "inst") as mock:
        folder = mock.models["inst"].folder
        (folder / "chat_template.jinja").write_text(tiny_models.INST.replace("bos_token", "''"))
        (finding,) = explorer.compare(folder, mock.name)
        assert len(mock.calls) < 700
    assert "in any chat" in finding.message
    assert "BOS" in finding.message


def test_a_server_that_goes_down_is_no_difference_and_no_pass(tmp_path):
    with mocks.LlamaServer(tmp_path) as mock:
        served = explorer.load(mock.name)
        mock.instead = lambda route, body: (503, {})
        data = jsonl(tmp_path / "chats.jsonl", RECORDS)
        compared = explorer.compare(mock.models["chatml"].folder, served, data)
        for report in (compared, explorer.check(served)):
            assert report.status() == 2
            assert all(mock.url in why for why in report.broken.values())
    assert {"template-differs", "encodes-differently", "records-differ"} <= compared.broken.keys()
