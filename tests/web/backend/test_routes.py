"""The page's own calls over HTTP, when it is not the page that makes them."""

import json

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from explorer.web.backend.routes import ROOT, routes
from explorer.web.backend.visitors import Visitors
from explorer.web.explore.view import is_quick
from explorer.web.page import CALLS, RECEIVERS

TOO_LONG = "a" * (5 * 2**20 + 1)


def faulty(visitor, tokenizers):
    return {}[tokenizers[0]]


@pytest.fixture(scope="module")
def post():
    app = Starlette(routes=routes(Visitors([]), [*CALLS, faulty], RECEIVERS, is_quick))

    def call(name, /, **body):
        content = json.dumps({"visitor": "0" * 32, **body})
        return TestClient(app).post(f"{ROOT}/call/{name}.json", content=content).json()

    return call


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("view", {"revision": 1, "edit": {"text": TOO_LONG}}, "over the limit of 5 MB"),
        ("view", {"revision": 1, "tokenizers": ["gpt2"] * 7}, "at most 6"),
        ("view", {"revision": 1, "edit": {"text": "\ud800"}}, "not valid"),
        ("file", {"name": "../../../README.md"}, "no longer holds"),
        ("add_recipe", {"text": "a = " + "[" * 100_000}, "not valid TOML"),
        ("add_recipe", {"text": "#" * 300_000}, "over the limit"),
        ("nothing", {}, "refused"),
        ("reload", {"name": "a" * 1001}, "at most 1000"),
        ("reload", {}, "required"),
        ("editions", {"tokenizers": ["gpt2"] * 7}, "at most 6"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_server_enforces_the_pages_limits(post, name, body, words):
    assert words in post(name, **body)["error"]


def test_a_fault_in_a_call_is_ours_and_is_logged_without_the_text(post, faults):
    assert "not in your input" in post("faulty", tokenizers=["my secret"])["error"]
    logged = faults.pop().getMessage()
    assert "in faulty" in logged
    assert "secret" not in logged


def test_no_two_calls_have_one_name():
    assert len({call.__name__ for call in CALLS}) == len(CALLS)
