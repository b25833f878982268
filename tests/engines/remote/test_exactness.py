"""An answer is that of the server as it runs now, and a server's fault is never a record's."""

import json
from weakref import WeakSet

import pytest

import explorer
from explorer.core.errors import ServerUnavailable
from explorer.engines.remote import address, connection
from tests.engines.remote.mocks import LlamaServer, Ollama, Sglang, Vllm
from tests.engines.remote.requests_to_try import ASK, REPLY, with_a_call

KINDS = [LlamaServer, Ollama, Vllm, Sglang]
KEY = "open-sesame"


def codes(prompt):
    return [finding.code for finding in prompt.findings if finding.severity != "info"]


def data_set(folder, *contents):
    rows = [{"messages": [ASK | {"content": content}, REPLY]} for content in contents]
    (path := folder / "chats.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_ollamas_ids_are_its_engines_and_its_truncation_is_reported(tmp_path):
    with Ollama(tmp_path, "inst") as mock:
        mock.alter, mock.context = str.lower, 200
        folder, served = mock.models["inst"].folder, explorer.load(mock.name)
        # The model's reply would merge with the text's last token.
        mock.reply = "he"
        assert served.encode("T") == explorer.load(folder).encode("t")
        long = {"messages": [ASK | {"content": "word " * 100}]}
        assert "beyond-model-length" in codes(explorer.chat(served, long))
        roomy = explorer.chat(served, long | {"options": {"num_ctx": 999}})
        assert "beyond-model-length" not in codes(roomy)
        report = explorer.compare(folder, served, data_set(tmp_path, "word " * 100))
    found = {finding.code: finding for finding in report}
    assert found["encodes-differently"].example.isupper()
    assert "the server's context of 200" in found["records-differ"].message


@pytest.mark.parametrize(("strips_bos", "count"), [(False, 2), (True, 1)])
def test_ollama_says_whether_it_doubles_bos(tmp_path, strips_bos, count):
    with Ollama(tmp_path, "inst") as mock:
        mock.strips_bos = strips_bos
        prompt = explorer.chat(mock.name, [ASK | {"content": "<s>Hi"}])
        assert prompt.ids.count(1) == prompt.text.count("<s>") == count
        mock.version = "0.30.0"
        with pytest.raises(ServerUnavailable, match="miscounts"):
            explorer.load(mock.name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_restart_with_another_bos_context_or_template(tmp_path, kind):
    with kind(tmp_path, "inst") as mock:
        served, chat = explorer.load(mock.name), [ASK, REPLY, ASK]
        assert served.encode("", bos_eos=True) == [1]
        assert "beyond-model-length" not in codes(explorer.chat(served, chat))
        mock.adds_bos = False
        assert served.encode("", bos_eos=True) == []
        mock.context = 10
        mock.models["inst"].template = mock.models["inst"].template.replace("eos_token", "'.'")
        now, fresh = (explorer.chat(one, chat) for one in (served, mock.name))
    assert "beyond-model-length" in codes(now)
    assert (now.text, now.mask, now.warnings) == (fresh.text, fresh.mask, fresh.warnings)


@pytest.mark.parametrize("status", [404, 500])
def test_a_fault_midway_is_no_finding_and_drops_no_record(tmp_path, cli, status):
    data = data_set(tmp_path, "one", "fails", "three")
    with LlamaServer(tmp_path, "inst") as mock:
        mock.instead = lambda _, body: "messages" in body and "fails" in str(body) and fault
        fault = status, {"error": "out of memory"}
        status, out, error = cli("audit", "-t", mock.name, data, "--keep", tmp_path / "kept.jsonl")
        assert status == 2 and "out of memory" in error and "template-error" not in out
        assert not (tmp_path / "kept.jsonl").exists()
        if fault[0] == 500:
            report = explorer.compare(mock.models["inst"].folder, mock.name, data)
            assert report == [] and "row 2" in report.broken["records-differ"]


@pytest.mark.parametrize("ids", [[], [-1], [2**40]])
@pytest.mark.parametrize("kind", KINDS)
def test_impossible_ids_are_no_count(tmp_path, kind, ids):
    with kind(tmp_path) as mock:
        served = explorer.load(mock.name)
        answer = {"tokens": ids, "token_strs": ["a"] * len(ids), "context": [*ids, 352]}
        answer["prompt_eval_count"] = len(ids) + 1
        routes = "/tokenize", "/api/generate"
        mock.instead = lambda route, body: route in routes and "cat" in str(body) and (200, answer)
        with pytest.raises(ServerUnavailable, match=r"no ids|its model lacks"):
            served.encode("cat")
        with pytest.raises(ServerUnavailable, match=r"no ids|its model lacks"):
            explorer.chat(served, [ASK | {"content": "cat"}])


def test_a_key_goes_only_to_its_server(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(address, "IN_USE", in_use := WeakSet())
    monkeypatch.setattr(connection, "IN_USE", in_use)
    with LlamaServer(tmp_path) as other, LlamaServer(tmp_path, key=KEY) as own:

        def show(keys):
            monkeypatch.setenv("EXPLORER_SERVER_KEY", keys)
            return cli("show", "-t", other.name, "-t", own.name, "--text", "a")

        assert show(KEY)[0] == 0
        other.key = "second"
        status, _, error = show(KEY)
        assert status == 2 and f"{own.url}=KEY" in error and KEY not in error
        assert show(f"{own.url}/v1={KEY} {other.url}=second")[0] == 0
    assert {key for *_, key in other.calls} == {None, "Bearer second"}
    assert {key for *_, key in own.calls} == {None, f"Bearer {KEY}"}


def test_llama_servers_aliases_and_no_prefill(tmp_path):
    with LlamaServer(tmp_path) as mock:
        mock.aliases, mock.prefills = ["mine"], False
        prompt = explorer.chat(f"{mock.name}#mine", [ASK, REPLY])
    assert "Yes<|im_end|>" in prompt.text and not any("open" in note for note in prompt.notes)


def test_vllm_under_tekken_and_with_tools_that_its_chat_route_does_not_take(tmp_path):
    with Vllm(tmp_path) as mock:
        mock.is_tekken, mock.parses_tools, mock.excludes_unused_tools = True, False, True
        served, request = explorer.load(mock.name), with_a_call("{}")
        assert ASK["content"] in explorer.chat(served, [ASK]).text
        assert not served.tokenize("é🦊 你好").lossy
        with pytest.raises(explorer.ExplorerError, match="enable-auto-tool-choice"):
            explorer.chat(served, request)
        assert "strict" not in explorer.chat(served, request | {"tool_choice": "none"}).text


def test_a_cap_on_a_texts_length_is_no_difference(tmp_path):
    with Vllm(tmp_path, "inst") as mock:
        mock.longest = 8000
        report = explorer.compare(mock.models["inst"].folder, mock.name)
    assert report == [] and "encodes-differently" in report.passed
