import base64
import csv
import gzip
import json
import random

import pytest
from playwright.sync_api import expect

from tests import references
from tests.references import DATA


def link_of(app):
    app.press("Share")
    expect(app.page.locator("#share-status")).to_contain_text("travels inside it")
    return app.page.locator("#share-link").input_value()


def fragment(state):
    return "#v1." + base64.urlsafe_b64encode(gzip.compress(json.dumps(state).encode())).decode()


def test_a_link_shows_the_same_view_in_another_browser(visit):
    first = visit("t5", "cl100k_base")
    first.paste("\ufeffé <s>\r\n🦊\r\n")
    first.page.get_by_label("add BOS/EOS").check()
    first.page.get_by_label("whitespace").uncheck()
    first.page.get_by_role("radio", name="Fill in the middle").check()
    expect(first.column(1, "[data-kind=special]")).to_have_count(3)
    second = visit(url=link_of(first))
    expect(second.page.locator("#grid")).to_have_text(first.page.locator("#grid").text_content())
    expect(second.page.get_by_label("whitespace")).not_to_be_checked()
    expect(second.page.get_by_label("add BOS/EOS")).to_be_checked()


def test_a_links_hub_repo_waits_for_a_click(visit):
    app = visit("gpt2", "FacebookAI/roberta-base")
    expect(app.page.locator("#chips li")).to_have_count(1)
    app.press("Load from the Hub")
    expect(app.page.locator("[data-count]")).to_have_count(2)


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (fragment({"text": "hello there"})[:-9], "damaged"),
        (fragment({"text": "a", "messages": [3], "mode": "nope"}), "damaged"),
        ("#v99.abc", "newer release"),
    ],
    ids=["cut", "wrong", "newer"],
)
def test_a_bad_link_says_so_and_the_page_works(visit, server, ending, words):
    expect(visit(url=server.url + ending).page.locator("#notices")).to_contain_text(words)


def test_what_cannot_travel_is_named(visit):
    app = visit("gpt2")
    app.add_own(DATA / "golden" / "fim-bpe" / "tokenizer.json")
    expect(app.count("tokenizer.json")).to_be_visible()
    link_of(app)
    expect(app.page.locator("#share-warning")).to_contain_text("tokenizer.json cannot travel")
    app.page.keyboard.press("Escape")
    app.paste(random.Random(0).randbytes(40_000).hex("\n", 30))
    app.press("Share")
    expect(app.page.locator("#share-status")).to_contain_text("too long for a link")


def test_exports(visit, tmp_path):
    app, text = visit("gpt2", "mistral-v3"), "=1+1 <script>\n🦊"
    app.paste(text)
    app.press("Share")
    ids = references.ids("gpt2", text) + references.ids("mistral-v3", text)
    assert [
        n for r in json.loads(app.download("Tokens as JSON").read_text()) for n in r["ids"]
    ] == ids
    with app.download("Tokens as CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert ([int(row["id"]) for row in rows], rows[0]["piece"]) == (ids, "'=")
    saved = app.download("View as HTML").rename(tmp_path / "view.html")
    slide = visit(url=saved.as_uri(), ready="[data-id]").page
    assert (slide.locator("[data-id]").count(), slide.locator("script").count()) == (len(ids), 0)


def test_an_example_puts_the_users_text_aside(visit):
    app = visit("gpt2")
    app.paste("my own text")
    app.page.get_by_label("Examples").select_option("A Windows file")
    expect(app.page.locator("#line-ends")).to_have_value("crlf")
    app.press("Bring it back")
    expect(app.column(0)).to_have_text(["my own text"])
