"""The named endpoints, and the page's own calls when they are not made by the page."""

import http.client

import pytest
import requests
from gradio_client.exceptions import AppError

from tests import references


def test_only_the_four_endpoints_are_listed(client):
    listed = client.view_api(return_format="dict")
    assert sorted(listed["named_endpoints"]) == ["/check", "/count", "/decode", "/tokenize"]
    assert not listed["unnamed_endpoints"]


def test_the_endpoints(client):
    text = "\ufeffé = 1\r\n"
    ids = client.predict(text, "mistral-v3", api_name="/tokenize")["ids"]
    assert ids == references.ids("mistral-v3", text)
    assert client.predict(ids, "mistral-v3", api_name="/decode") == text
    rows = client.predict({"a.py": text}, ["gpt2", "mistral-v3"], api_name="/count")["rows"]
    assert [row["tokens"] for row in rows] == [len(references.ids("gpt2", text)), len(ids)]
    assert (
        client.predict("cl100k-starcoder", api_name="/check")["findings"][0]["code"]
        == "id-collision"
    )


@pytest.mark.parametrize(
    ("endpoint", "args", "words"),
    [
        ("/tokenize", ["a" * (5 * 2**20 + 1), "gpt2"], "over the limit of 5 MB"),
        ("/tokenize", [" " * 1_000_000 + "x", "o200k_base"], "million spaces"),
        ("/tokenize", ["a", "./app.py:explorer"], "no tokenizer named"),
        ("/tokenize", [[[["a"]]], "gpt2"], "not valid"),
        ("/decode", [[10**9], "gpt2"], "no token with id"),
        ("/count", [{"a": "a"}, ["gpt2"] * 7], "1 to 6 tokenizers"),
        ("/check", ["tests/data/cases/unreachable.json"], "no tokenizer named"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments(client, endpoint, args, words):
    with pytest.raises(AppError, match=words):
        client.predict(*args, api_name=endpoint)


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        (
            "view",
            {"revision": 1, "edit": {"text": "a" * (5 * 2**20 + 1)}},
            "over the limit of 5 MB",
        ),
        ("view", {"revision": 1, "tokenizers": ["gpt2"] * 7}, "at most 6"),
        ("view", {"revision": 1, "edit": {"text": "\ud800"}}, "not valid"),
        ("file", {"name": "../../../README.md"}, "no longer on the server"),
        ("add_recipe", {"text": "a = " + "[" * 100_000}, "not valid TOML"),
        ("add_recipe", {"text": "#" * 300_000}, "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_server_enforces_the_pages_limits(server, name, body, words):
    url = f"{server.url}gradio_api/explorer/call/{name}.json"
    assert (
        words in requests.post(url, json={"visitor": "0" * 32, **body}, timeout=60).json()["error"]
    )


def test_gradios_own_routes_refuse_a_huge_request(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/gradio_api/queue/join", headers={"Content-Length": str(2**30)})
    assert connection.getresponse().status == 413
