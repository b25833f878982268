import json
from dataclasses import replace

import pytest

import explorer
from explorer.checks.tokenizer.chat_template import CHECKS
from explorer.core.findings import NotApplicable
from explorer.engines.tokenizer import Tokenizer
from tests.model_cases import model_folder
from tests.prompts.styles import STYLES, chatml, small, tagged, turns, untagged

REPLY = "«{{ m.content }}<|im_end|>»"
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}"


def found(tok):
    findings = []
    for check in CHECKS.values():
        try:
            findings += check(tok)
        except (NotApplicable, explorer.ExplorerError):
            continue
    for finding in findings:
        assert finding.fix and json.loads(finding.example)["messages"] == finding.opens.messages
    return [finding.code for finding in findings if finding.severity != "info"]


@pytest.fixture
def having():
    def tokenizer(template, stops=("<|im_end|>", "</s>", "<|end|>")):
        tok = small()[1]
        ids = [tok.facts.specials[stop] for stop in stops]
        return Tokenizer("mine", tok.engine, replace(tok.facts, template=template, stop_ids=ids))

    return tokenizer


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("sound-chat", []),
        ("turn-end-not-eos", ["turn-end-not-eos"]),
        ("stop-marker-not-a-token", ["marker-not-a-token"]),
        ("history-not-prefix-stable", ["history-rewritten"]),
        ("response-marker-depends-on-context", ["header-depends-on-context"]),
    ],
)
def test_reported_cases(name, codes, tmp_path):
    assert found(explorer.load(model_folder(name, tmp_path))) == codes


def test_sound_templates_get_no_warning(having):
    assert found(explorer.load("smollm2")) == []
    unsound = ("always prompts", "thinking", "a last end", "as JSON", "no end")
    styles = {name: style for name, style in STYLES.items() if not name.startswith(unsound)}
    for name, style in {**styles, "no system": NO_SYSTEM + chatml(REPLY)}.items():
        for template in (tagged(style), untagged(style)):
            assert found(having(template)) == [], name


def test_a_tools_marker_matters_only_to_a_template_that_knows_tools(having):
    header = "<|{{ 'user' if m.role in ('user', 'system') else m.role ~ '_turn' }}|>"
    style = turns("<|bot|>{{ m.content }}</s>", header + "{{ m.content }}</s>", "<|bot|>")
    assert found(having(style)) == []
    assert found(having(style + "{{ messages[0].tool_calls }}")) == ["marker-not-a-token"]


@pytest.mark.parametrize(
    ("style", "code"),
    [
        ("{% if %}", "template-error"),
        ("", "template-error"),
        (chatml("«{{ m.said.strip() }}<|im_end|>»"), "template-error"),
        (
            chatml("«{{ m.content }}{{ m.tool_calls[0].no.x if m.tool_calls }}<|im_end|>»"),
            "template-error",
        ),
        (chatml("«{{ m.content }}»<|im_end|>"), "stop-not-trained"),
        (
            turns("Bot:\n«{{ m.content }}»{{ '\\n' }}", "{{ m.content }}\n", "Bot:\n"),
            "stop-not-trained",
        ),
        (chatml("«{{ m.content }}<|said|>»"), "turn-end-not-eos"),
        (chatml("«{{ m.content }}<|eot|>»"), "marker-not-a-token"),
        (STYLES["thinking dropped from history"], "history-rewritten"),
        (chatml(REPLY, "<|im_start|>model\n"), "generation-prompt-mismatch"),
        (chatml(REPLY, ""), "generation-prompt-mismatch"),
        (
            turns("<|bot|>«{{ m.content }}</s>»", "{{ m.content if m.role == 'user' }}", "<|bot|>"),
            "message-dropped",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_each_fault(having, style, code):
    assert found(having(tagged(style))) == [code]


def test_the_generation_config_says_where_generation_stops(tmp_path):
    folder = model_folder("turn-end-not-eos", tmp_path)
    (folder / "generation_config.json").write_text('{"eos_token_id": [350, 352]}')
    assert found(explorer.load(folder)) == []


def test_a_template_without_tool_calls_is_no_error_until_a_record_has_one(having):
    (finding,) = CHECKS["content-dropped"](explorer.load("smollm2"))
    assert (finding.severity, "the tool calls" in finding.message) == ("info", True)
    forgetful = chatml(REPLY) + "{% if tools and tool_calls %}{% endif %}"
    assert found(having(untagged(forgetful))) == ["content-dropped"]
