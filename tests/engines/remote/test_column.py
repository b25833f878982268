"""A server as a column of the page."""

import threading

import pytest

from explorer.loading.spec import local_spec
from explorer.web.backend import jobs
from explorer.web.backend.visitors import Visitors
from tests.engines.remote.mocks import LlamaServer
from tests.web.page import Page


@pytest.fixture
def mock(tmp_path):
    with LlamaServer(tmp_path) as running:
        yield running


def page_of(mock):
    return Page(mock.name, "gpt2", visitors=Visitors([local_spec(mock.name)]))


def test_the_page_cannot_name_a_server(mock):
    head = Page(mock.name).show("a").head(0)
    assert "Only the command line and Python" in head["message"] and mock.calls == []


def test_the_column_says_where_text_goes_and_recovers_with_its_server(mock, monkeypatch):
    page = page_of(mock)
    for state in ("unloaded", "error"):
        monkeypatch.setattr(jobs, "RETRY_SECONDS", 60)
        mock.instead = lambda *_: (503, {})
        head = page.show("a").head(0)
        assert (head["state"], head["retry"], head["sent_to"]) == (state, True, mock.url)
        assert page.head(1)["count"] == 1
        mock.instead = None
        monkeypatch.setattr(jobs, "RETRY_SECONDS", 0)
        head = page.view().settle().head(0)
        assert (head["count"], head["retry"], head["sent_to"]) == (1, False, mock.url)


def test_a_slow_server_holds_up_no_column_and_gets_no_stale_text(mock):
    page, released = page_of(mock).show("a"), threading.Event()
    mock.instead, mock.calls = lambda *_: released.wait(10) and None, []
    for text in ("ab", "abc", "abcd", "abcde"):
        page.revision += 1
        page.view(edit={"text": text})
        assert [head["state"] for head in page.reply["columns"]] == ["pending", "done"]
    released.set()
    assert page.settle().head(0)["count"] > 1
    sent = [body.get("content", "") for _, body, _ in mock.calls]
    assert [text for text in sent if text.startswith("ab")] == ["ab", "abcde"]


def test_the_column_follows_a_restart_with_another_bos(tmp_path):
    with LlamaServer(tmp_path, "inst") as mock:
        mock.adds_bos, page = False, page_of(mock)
        before = page.show("a", bos_eos=True).head(0)
        mock.adds_bos = True
        page.show("b")
        after = page.show("a", bos_eos=True).head(0)
    assert (before["count"], before["notes"]) == (1, ["This tokenizer has no BOS or EOS to add."])
    assert (after["count"], after["notes"]) == (2, [])
