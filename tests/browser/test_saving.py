"""Work survives detours, a reload, a link and another tab."""

import csv
import json
import random
import re

from playwright.sync_api import expect

from tests import references
from tests.browser.driver import Explorer

MINE = "\ufeff=1 <script>\r\n🦊 <CODE_START>"
FILE = b"a file of my own"


def link_of(app):
    app.press("Share")
    expect(app.page.locator("#share-status")).to_contain_text("travels inside it")
    return app.page.locator("#share-link").input_value()


def expect_columns(app, *names):
    expect(app.page.locator("#chips [data-do=swap]")).to_have_text(list(names))


def expect_mine(app, text):
    expect_columns(app, "my-recipe", "gpt2")
    app.expect_counts(text, ["gpt2"])
    expect(app.column(0, "[data-kind=special]")).to_have_text(["<CODE_START>"])
    expect(app.page.get_by_label("whitespace")).not_to_be_checked()


def arrange_columns(app):
    page = app.page
    expect_columns(app, "demo-fim-bpe")
    expect(page.locator("#notices")).to_contain_text("also asks for FacebookAI/roberta-base")
    app.press("+ your own")
    app.press("Add this recipe")
    app.press("Load from the Hub")
    expect_columns(app, "demo-fim-bpe", "my-recipe", "FacebookAI/roberta-base")
    app.press("Remove FacebookAI/roberta-base")
    app.press("demo-fim-bpe")
    page.get_by_label("Search tokenizers").fill("gtp2")
    page.keyboard.press("Enter")
    page.locator("#picker-status").get_by_role("button", name="gpt2", exact=True).click()
    expect_columns(app, "gpt2", "my-recipe")
    page.keyboard.press("ArrowRight")
    expect_columns(app, "my-recipe", "gpt2")
    for order in (["gpt2", "my-recipe"], ["my-recipe", "gpt2"]):
        page.locator("#chips li").last.drag_to(page.locator("#chips li").first)
        expect_columns(app, *order)


def check_exports(app):
    ids = references.ids("gpt2", MINE)
    assert json.loads(app.download("Tokens as JSON").read_text())[1]["ids"] == ids
    with app.download("Tokens as CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["tokenizer"] == "gpt2"]
    assert [int(row["id"]) for row in rows] == ids
    assert "'=" in [row["piece"] for row in rows]
    view = app.download("View as HTML").read_text()
    assert (view.count("data-id="), "<script" in view) == (len(app.ids(0) + ids), False)


def test_nothing_is_lost(visit, server):
    app = visit("demo-fim-bpe", "FacebookAI/roberta-base")
    page = app.page
    arrange_columns(app)
    page.get_by_label("whitespace").uncheck()
    app.paste(MINE)
    expect_mine(app, MINE)
    link = link_of(app)
    check_exports(app)
    page.keyboard.press("Escape")

    # Two detours, and a reload straight after a key.
    app.tab("Files")
    expect(page).to_have_url(server.url + "?t=my-recipe&t=gpt2&tab=files")
    upload = {"name": "own.txt", "mimeType": "text/plain", "buffer": FILE}
    page.locator("[data-drop=files] input[multiple]").set_input_files(upload)
    expect(page.locator("[data-drop=files]")).to_contain_text("Using own.txt")
    app.tab("Learn")
    page.locator("[data-do=lesson][data-number='1']").click()
    expect(page).to_have_url(re.compile("lesson=1$"))
    page.get_by_label("Examples").select_option("Numbers")
    app.paste("typed on a detour")
    page.keyboard.type("!")
    page.reload()
    expect(page.get_by_test_id("editor")).to_contain_text("typed on a detour!")
    page.locator("#detour").get_by_role("button", name="Bring it back").click()
    expect_mine(app, MINE)
    app.paste(random.Random(0).randbytes(40_000).hex("\n", 30))
    app.press("Share")
    expect(page.locator("#share-status")).to_contain_text("too long for a link")
    page.keyboard.press("Escape")
    app.paste("later <CODE_START>")
    expect_mine(app, "later <CODE_START>")

    # A link in a new tab: its own state, with the saved one on offer.
    page.evaluate("dispatchEvent(new Event('blur'))")  # Playwright keeps every page in focus.
    other = Explorer(page.context.new_page())
    other.page.goto(link)
    expect_mine(other, MINE)
    expect(other.page).to_have_url(server.url + "?t=my-recipe&t=gpt2")
    other.press("Bring it back")
    expect_mine(other, "later <CODE_START>")
    other.tab("Files")
    expect(other.page.locator("[data-drop=files]")).to_contain_text("Using own.txt")
    other.tab("Explore")
    other.press("Start afresh")
    expect_columns(other, *references.DEFAULTS)
    expect(other.page.locator("[data-drop=files]")).to_contain_text("Using the sample files")
    other.press("Undo")
    expect_mine(other, "later <CODE_START>")
    expect_mine(app, "later <CODE_START>")
