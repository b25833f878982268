"""The named endpoints, on the running server."""

import http.client
import json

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
        ("/tokenize", [[[["a"]]], "gpt2"], "text is not valid"),
        ("/tokenize", ["a", "gpt2", None, "false"], "bos_eos is not valid"),
        ("/count", [{"a": 1}, ["gpt2"]], "texts is not valid"),
        ("/decode", [[10**9], "gpt2"], "no token with id"),
        ("/count", [{"a": "a"}, ["gpt2"] * 7], "1 to 6 tokenizers"),
        ("/check", ["./tests/data/cases/unreachable.json"], "no tokenizer named"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments(client, endpoint, args, words):
    with pytest.raises(AppError, match=words):
        client.predict(*args, api_name=endpoint)


def test_gradios_own_routes_refuse_a_huge_request(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/gradio_api/queue/join", headers={"Content-Length": str(2**30)})
    assert connection.getresponse().status == 413


def test_plain_http_gets_the_same_reply_by_every_route(server):
    text = references.real_code(30_000)
    data = {"data": [text, "gpt2", None, False, True]}
    wanted = [{"tokenizer": "gpt2", "count": len(ids := references.ids("gpt2", text)), "ids": ids}]
    url = f"{server.url}gradio_api/call/tokenize"
    event = requests.post(url, json=data, timeout=60).json()["event_id"]
    stream = requests.get(f"{url}/{event}", timeout=60).text
    assert json.loads(stream.split("event: complete\ndata: ")[1]) == wanted
    assert requests.post(url.replace("call", "run"), json=data, timeout=60).json()["data"] == wanted


def test_no_source_file_is_served(server):
    static = f"{server.url}gradio_api/explorer/static"
    assert requests.get(f"{static}/core/dom.js", timeout=60).ok
    assert requests.get(f"{static}/page.py", timeout=60).status_code == 404
