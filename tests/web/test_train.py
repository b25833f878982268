"""The Train tab's calls, in this process."""

import html
import json
import re
import threading

import pytest
import tokenizers

from explorer.web.train import runs, tab
from explorer.worker import pool
from tests.web.page import KEY, Page

TEXTBOOK = "low lower newest widest"
# On this text, this pattern keeps the trainer busy for many minutes.
ENDLESS = {"text": "a" * 24 + "! ", "pattern": r"(?:a|aa)+b|."}
ENDLESS["text"] *= 150_000


@pytest.fixture
def page():
    page = Page("demo-fim-bpe")
    yield page
    page.visitors.forget(KEY)


def outcome(page):
    while not (reply := page.call("job", purpose="train"))["done"]:
        pass
    return reply


def trained(page, **form):
    page.call("start_training", **form)
    return outcome(page)


def words_in(markup):
    return " ".join(html.unescape(re.sub("<[^>]+>", "", markup)).split())


def test_a_typed_text_is_followed_step_by_step_and_a_refusal_keeps_it(page):
    reply = trained(page, text=TEXTBOOK, specials="<s>,</s>,<pad>")["result"]
    assert reply["name"] == "trained-263"
    assert "3 special tokens" in words_in(reply["report"])
    assert "es wins" in words_in(reply["report"])
    assert "No pair occurs twice" in page.call("training_step", number=99)["html"]
    assert tab.chart(runs.LAST_RUN.get(page.visitor)) is None

    for form, words in [
        ({"size": 10}, "The size must be"),
        ({"size": None}, "The size must be"),
        ({"text": ""}, "The editor is empty"),
        ({"base": "nonesuch"}, "There is no tokenizer named"),
    ]:
        refused = trained(page, **form)
        assert (words in refused["status"], "result" in refused) == (True, False)
    assert runs.LAST_RUN.get(page.visitor).files == reply["files"]


def test_a_column_is_extended(page):
    reply = trained(page, base="demo-fim-bpe", size=25)["result"]
    assert reply["name"] == "demo-fim-bpe+25"
    assert "prose/hindi.txt" in reply["report"]
    curve = tab.chart(runs.LAST_RUN.get(page.visitor)).data[0]
    assert f"{curve.y[-1]:,} in place of {curve.y[0]:,}" in reply["report"]
    assert len(json.loads(reply["files"]["new_tokens.json"])["tokens"]) == 25


@pytest.mark.parametrize(
    "typed",
    ["<s>,</s>,[PAD]", "<s> </s>; [PAD],", "<s></s>[PAD]", """["<s>", '</s>', "[PAD]"]"""],
)
def test_specials_as_people_type_them(typed):
    assert runs.specials_in(typed) == ["<s>", "</s>", "[PAD]"]


def test_specials_in_square_brackets_are_no_list():
    assert runs.specials_in("[CLS] [SEP]") == ["[CLS]", "[SEP]"]
    assert runs.specials_in("[INST],[/INST]") == ["[INST]", "[/INST]"]
    assert runs.specials_in("<|a,b|> EOS") == ["<|a,b|>", "EOS"]


@pytest.fixture
def watched(monkeypatch):
    """The workers that a run calls, and events for the first such call and for the run's end."""
    workers, called, ended = [], threading.Event(), threading.Event()
    call, run = pool.Worker.call, runs.run

    def noting_call(worker, *args):
        workers.append(worker)
        called.set()
        return call(worker, *args)

    def noting_run(*args):
        try:
            return run(*args)
        finally:
            ended.set()

    monkeypatch.setattr(pool.Worker, "call", noting_call)
    monkeypatch.setattr(runs, "run", noting_run)
    return workers, called, ended


def test_a_cancel_is_obeyed_before_the_work_has_its_turn(page, watched):
    workers, _, ended = watched
    with runs._slots, runs._slots:
        page.call("start_training", text=TEXTBOOK)
        while "Waiting for" not in (reply := page.call("job", purpose="train"))["status"]:
            assert not reply["done"]
        page.call("cancel", purpose="train")
        assert "Cancelled." in outcome(page)["status"]
    assert ended.wait(60)
    assert (workers, page.visitor.own) == ([], {})


def test_a_cancel_straight_after_the_start_is_obeyed(page):
    # With no turn free, the job cannot finish first, nor leave a worker to the next test.
    with runs._slots, runs._slots:
        page.call("start_training", text=TEXTBOOK)
        page.call("cancel", purpose="train")
        assert "Cancelled." in page.call("job", purpose="train")["status"]


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_the_worker_ends_on_cancel_and_when_the_page_closes(how, page, watched):
    workers, called, ended = watched
    page.call("start_training", **ENDLESS)
    assert called.wait(60)
    if how == "cancel":
        page.call("cancel", purpose="train")
    else:
        page.visitors.forget(KEY)
    assert ended.wait(60)
    assert [worker.alive for worker in workers] == [False]
    assert page.visitor.own == {}


def test_a_sweep_is_measured_on_the_held_out_upload_and_a_point_becomes_a_tokenizer(page):
    page.give({"a.py": "zq zq 12 12 <i>" * 20}, "train")
    page.give({"b.py": "zq 12 yy"}, "held_out")
    page.tokenizers.append("nonesuch")
    form = {"patterns": ["<i>|.+"], "digits": ["pairs"], "indentation": ["none"], "specials": ""}
    page.call("start_sweep", sizes="258, 1,000", width="wide", **form)
    assert "The width is" in outcome(page)["status"]
    page.call("start_sweep", sizes="258, 1,000", width="768", **form)
    report = outcome(page)["result"]["report"]
    assert ("nonesuch is left out" in report, "<i>" in report) == (True, False)
    saving, cost = tab.charts(page.visitor)
    assert (saving.data[1].text, cost.data[0].x[0]) == (("demo-fim-bpe",), 258)

    chosen = page.call("choose_point", place=0)
    assert chosen["name"] == page.call("choose_point", place=0)["name"] == "regex-pairs-258"
    library = tokenizers.Tokenizer.from_str(chosen["files"]["tokenizer.json"])
    assert saving.data[0].y[0] == 8 / len(library.encode("zq 12 yy"))
