"""Servers that fail, and what is never sent to one or shown."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import explorer
from explorer.core.errors import ServerUnavailable
from explorer.engines.remote import connection
from explorer.loading.spec import remote_spec
from explorer.runtime import policy
from tests.engines.remote.mocks import LlamaServer, Model, Ollama, Sglang, Vllm
from tests.engines.remote.requests_to_try import ASK

KEY = "open-sesame"


@pytest.fixture
def mock(tmp_path):
    with LlamaServer(tmp_path) as running:
        yield running


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((503, {"error": {"message": "Loading model"}}), "is still loading"),
        ((401, {"error": f"bad key {KEY}"}), "refuses the key in EXPLORER_SERVER_KEY"),
        ((200, b"<html>Welcome</html>"), "does not answer as llama-server"),
        ((200, {"data": "x", "tokens": ["a"]}), "does not answer as llama-server"),
        ((200, b"[" * 100_000), "does not answer as llama-server"),
        ((500, b"\xff"), "HTTP 500"),
        ((400, {"error": {"message": f"no\n{KEY}"}}), "refuses this request: no …"),
    ],
)
def test_a_fault_is_one_line_with_the_address_and_the_server_recovers(
    mock, monkeypatch, answer, said
):
    monkeypatch.setenv("EXPLORER_SERVER_KEY", KEY)
    tokenizer = explorer.load(mock.name)
    mock.instead = lambda *_: answer
    for call in (lambda: explorer.load(mock.name), lambda: tokenizer.tokenize("a")):
        with pytest.raises(explorer.ExplorerError, match=said) as raised:
            call()
        message = str(raised.value)
        assert mock.url in message and "\n" not in message and KEY not in message
    mock.instead = None
    assert tokenizer.encode("a") == [64]


def test_a_server_that_is_down(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        status, _, error = cli("show", "-t", f"server:{url}", "--text", "a")
    assert status == 2 and f"No server answers at {url}." in error


def test_a_slow_server_times_out_once_and_not_for_each_text(mock, monkeypatch):
    tokenizer, released = explorer.load(mock.name), threading.Event()
    monkeypatch.setattr(policy, "LOCAL", replace(policy.LOCAL, work_seconds=0.1))
    mock.instead, mock.calls = lambda *_: released.wait(10) and None, []
    for _ in range(3):
        with pytest.raises(ServerUnavailable, match=f"{mock.url} did not answer within"):
            tokenizer.tokenize("a")
    released.set()
    assert len(mock.calls) <= 1


def test_the_key_is_sent_but_never_after_a_redirect(mock, tmp_path, monkeypatch):
    mock.key = KEY
    with pytest.raises(explorer.ExplorerError, match="needs a key"):
        explorer.load(mock.name)
    monkeypatch.setenv("EXPLORER_SERVER_KEY", KEY)
    tokenizer = explorer.load(mock.name)
    assert KEY not in repr(tokenizer.facts) + tokenizer.name
    with LlamaServer(tmp_path) as other:
        mock.instead = lambda route, _: (307, b"", ("Location", other.url + route))
        with pytest.raises(explorer.ExplorerError, match="redirects are not followed"):
            tokenizer.tokenize("a")
        assert other.calls == []


def test_a_key_in_the_wrong_place_is_not_repeated(mock, monkeypatch, cli):
    for url in (mock.url.replace("//", f"//me:{KEY}@"), f"{mock.url}?key={KEY}"):
        status, out, error = cli("show", "-t", f"server:{url}", "--text", "a")
        assert status == 2 and "EXPLORER_SERVER_KEY" in error and KEY not in out + error
    monkeypatch.setenv("EXPLORER_SERVER_KEY", f"{KEY}\nmore")
    assert KEY not in cli("show", "-t", mock.name, "--text", "a")[2]
    assert mock.calls == []


def test_only_the_command_line_and_python_name_a_server(mock, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(f'version = 1\nbase = "{mock.name}"')
    for call, name in ((remote_spec, mock.name), (explorer.load, recipe)):
        with pytest.raises(explorer.ExplorerError, match="Only the command line and Python"):
            call(name)
    assert mock.calls == []


def test_a_part_that_the_server_would_fetch_is_not_sent(mock):
    tokenizer, part = (
        explorer.load(mock.name),
        {"type": "image_url", "image_url": {"url": mock.url}},
    )
    mock.calls = []
    with pytest.raises(explorer.ExplorerError, match="Only text is sent"):
        explorer.chat(tokenizer, [{"role": "user", "content": [part]}])
    assert "image_url" not in str(mock.calls)


def test_a_request_is_sent_as_written(mock):
    request = {"messages": [ASK | {"name": None}], "enable_thinking": False, "tool_choice": "none"}
    explorer.chat(mock.name, request)
    assert request | {"model": "chatml.gguf"} in [body for _, body, _ in mock.calls]


def test_a_lone_surrogate_is_replaced_before_it_is_sent(mock):
    assert "a\ufffd" in explorer.chat(mock.name, [{"role": "user", "content": "a\ud800"}]).text


def test_connections_stay_open_and_calls_in_flight_are_bounded(mock):
    tokenizer, before = explorer.load(mock.name), mock.connections
    mock.instead = lambda *_: time.sleep(0.005)
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(tokenizer.encode, "a" * 36)) == [[64]] * 36
    assert mock.connections - before < connection.CALLS_IN_FLIGHT


def test_llama_server_started_again_with_another_model(mock, tmp_path):
    tokenizer = explorer.load(mock.name)
    mock.models["chatml"] = Model("inst", tmp_path)
    assert (
        tokenizer.tokenize("the cat").record()
        == explorer.load(mock.name).tokenize("the cat").record()
    )


def test_a_llama_server_that_will_not_complete_has_unknown_stop_ids(mock):
    mock.instead = lambda route, _: (503, {}) if route == "/completion" else None
    facts = explorer.load(mock.name).facts
    assert not facts.stop_ids and "no stop ids" in facts.notes[0]


@pytest.mark.parametrize("kind", [Ollama, Vllm, Sglang])
def test_only_llama_server_can_read_a_special_token_as_text(tmp_path, kind):
    with kind(tmp_path) as mock, pytest.raises(explorer.ExplorerError, match="cannot read a spec"):
        explorer.load(mock.name).tokenize("<|im_end|>", "text")


@pytest.mark.parametrize(
    "more", [{"max_completion_tokens": 999}, {"options": {"num_predict": 999}}]
)
def test_an_ollama_that_cannot_render_generates_one_token_once(tmp_path, more):
    with Ollama(tmp_path) as old:
        tokenizer, old.can_render_only = explorer.load(old.name), False
        for _ in range(2):
            with pytest.raises(ServerUnavailable, match="lacks the option _debug_render_only"):
                explorer.chat(tokenizer, {"messages": [ASK], **more})
    [sent] = [body for _, body, _ in old.calls if "messages" in body]
    assert "999" not in str(sent)
    assert 1 in (sent.get("max_tokens"), *sent.get("options", {}).values())
