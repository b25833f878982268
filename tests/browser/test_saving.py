"""Work survives detours, a reload, a link, another tab and a new release."""

import base64
import csv
import gzip
import json
import random
import re

from tests import references
from tests.browser.driver import Explorer, expect

MINE = "\ufeff=1 <script>\r\n🦊 <CODE_START>"
RELEASED = references.DATA / "released"
# Puts back what the first release stored. An upload is a Map of Files there.
WRITE_STORAGE = """async ({version, stores, localStorage: items}) => {
    localStorage.clear();
    indexedDB.deleteDatabase("tokenizer-explorer");
    const opening = indexedDB.open("tokenizer-explorer", version);
    opening.onupgradeneeded = () => {
        for (const [name, entries] of Object.entries(stores)) {
            const store = opening.result.createObjectStore(name);
            const asFiles = (pairs) => new Map(pairs.map(([p, text]) => [p, new File([text], p)]));
            for (const [key, it] of entries) store.put(name === "uploads" ? asFiles(it) : it, key);
        }
    };
    await new Promise((resolve) => { opening.onsuccess = resolve; });
    opening.result.close();
    Object.assign(localStorage, items);
}"""

READ_STORAGE = """async () => {
    const {pageIds, readPage} = await import("/gradio_api/explorer/static/saving/storage.js");
    const pages = await Promise.all((await pageIds()).map((id) => readPage(id)));
    return JSON.stringify([pages, {...localStorage}]);
}"""


def text_file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def link_of(app):
    app.press("Share")
    expect(app.page.locator("#share-status")).to_contain_text("travels inside it")
    return app.page.locator("#share-link").input_value()


def held_by(link):
    return json.loads(gzip.decompress(base64.urlsafe_b64decode(link.split("#v2.")[1] + "==")))


def expect_columns(app, *names):
    chips = app.page.locator("#chips [data-do=swap]")
    app.until(lambda: chips.all_text_contents() == list(names))


def expect_mine(app, text):
    expect_columns(app, "my-recipe", "gpt2")
    app.expect_counts(text, ["gpt2"])
    app.until(lambda: app.column(0, "[data-kind=special]").all_text_contents() == ["<CODE_START>"])
    expect(app.page.get_by_label("whitespace")).not_to_be_checked()


def restore(app, chosen, *listed):
    """Chooses one of the earlier works, whose list must be `listed`."""
    app.press("Earlier work")
    entries = app.page.get_by_test_id("earlier-work").get_by_role("button")
    expect(entries).to_have_text([re.compile("^" + re.escape(start)) for start in listed])
    entries.nth(chosen).click()


def arrange_columns(app):
    page = app.page
    expect_columns(app, "demo-fim-bpe")
    app.press("+ your own")
    app.press("Add this recipe")
    expect_columns(app, "demo-fim-bpe", "my-recipe")
    app.press("demo-fim-bpe")
    page.get_by_label("Search tokenizers").fill("Claude 3.5")
    expect(page.locator("#picker-list")).to_contain_text("Anthropic has not published")
    page.get_by_label("Search tokenizers").fill("GPT 4")
    expect(page.locator("#picker-list b").first).to_have_text("cl100k_base")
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


def check_hidden_inputs_stay_out_of_links(app):
    page = app.page
    app.paste(random.Random(0).randbytes(40_000).hex("\n", 30))
    app.press("Share")
    expect(page.locator("#share-status")).to_contain_text("too long for a link")
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Chat").check()
    page.get_by_label("max length").fill("77")
    assert held_by(link_of(app))["maxLength"] == "77"
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Ids").check()
    page.get_by_label("Token ids").fill("[31373, 995]")
    held = held_by(link_of(app))
    assert (held["text"], held["ids"]) == ("", "[31373, 995]")
    assert not {"messages", "request", "sides", "maxLength", "markers", "lexer"} & set(held)
    expect(page.locator("#share-contents li")).to_have_text(
        ["Ids: “[31373, 995]”", *map(re.compile, ["switches", "my-recipe, gpt2", "recipe my-"])]
    )
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Text", exact=True).check()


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
    page.locator("[data-drop=files] input[multiple]").set_input_files(text_file("own.txt", "mine"))
    expect(page.locator("[data-drop=files]")).to_contain_text("Using own.txt")
    assert held_by(link_of(app))["text"] == ""
    page.keyboard.press("Escape")
    app.tab("Learn")
    page.locator(".card[data-do=lesson][data-number='1']").click()
    expect(page).to_have_url(re.compile("lesson=1$"))
    page.get_by_label("Examples").select_option("Numbers")
    app.paste("typed on a detour")
    page.keyboard.type("!")
    page.reload()
    expect(page.get_by_test_id("editor")).to_contain_text("typed on a detour!")
    page.locator("#detour").get_by_role("button", name="Bring it back").click()
    expect_mine(app, MINE)
    # The first address's Hub repo is still on offer.
    app.press("Load from the Hub")
    expect_columns(app, "my-recipe", "gpt2", "FacebookAI/roberta-base")
    app.press("Remove FacebookAI/roberta-base")
    check_hidden_inputs_stay_out_of_links(app)
    app.paste("later <CODE_START>")
    expect_mine(app, "later <CODE_START>")

    # A link in a new tab: its own state, with the saved one under Earlier work.
    page.evaluate("dispatchEvent(new Event('blur'))")  # Playwright keeps every page in focus.
    other = Explorer(page.context.new_page())
    other.page.goto(link)
    expect_mine(other, MINE)
    expect(other.page).to_have_url(server.url + "?t=my-recipe&t=gpt2")
    other.page.locator("#open-file").set_input_files(text_file("a.txt", "opened"))
    other.expect_counts("opened", ["gpt2"])
    expect(other.page.locator("#file-name")).to_have_text("a.txt")
    listed = ["Text: “=1 <script> 🦊", "Text: “later <CODE_START>”18 bytes", "Text: “typed on a"]
    restore(other, 1, *listed)
    expect_mine(other, "later <CODE_START>")
    expect(other.page.locator("#editor .cm-content")).to_be_focused()
    other.tab("Files")
    expect(other.page.locator("[data-drop=files]")).to_contain_text("Using own.txt")
    other.tab("Explore")
    # The server hears of the erasure only after the Undo.
    other.page.route("**/delete_tokenizers.json", lambda route: route.abort())
    other.page.get_by_role("button", name="Start afresh").dblclick(delay=60)
    expect_columns(other, *references.DEFAULTS)
    expect(other.page.locator("[data-drop=files]")).to_contain_text("Using the sample files")
    expect(other.page.get_by_role("button", name="Earlier work")).to_be_hidden()
    expect_columns(app, *references.DEFAULTS)
    for tab in (app, other):
        tab.page.get_by_test_id("editor").click()
        tab.page.keyboard.press("ControlOrMeta+z")
        expect(tab.page.get_by_test_id("editor")).not_to_contain_text("CODE_START")
    app.until(lambda: "CODE_START" not in page.evaluate(READ_STORAGE))
    other.press("Undo")
    other.page.unroute("**/delete_tokenizers.json")
    expect_mine(other, "later <CODE_START>")
    restore(other, 1, "Text: “opened”a.txt · 6 bytes · ", listed[0], listed[2])
    expect_mine(other, MINE)
    expect_mine(app, "later <CODE_START>")


def add_column(app, name):
    app.press("+ tokenizer")
    app.page.locator(f"#picker input[value={name}]").check()
    app.page.keyboard.press("Escape")


def an_undo_reverses_only_its_own_change(app):
    app.press("+ your own")
    app.press("Add this recipe")
    expect_columns(app, "gpt2", "my-recipe")
    app.paste("first tab")
    app.page.get_by_label("Examples").select_option("Numbers")
    add_column(app, "bert")
    app.page.get_by_label("show ids").check()
    app.press("Bring it back")
    expect_columns(app, "gpt2", "my-recipe", "bert")
    expect(app.page.get_by_label("show ids")).to_be_checked()
    app.press("Lesson 1")
    expect(app.page.locator("#lesson")).to_be_visible()
    add_column(app, "t5")
    app.press("+ tokenizer")
    app.press("Delete my-recipe")
    expect(app.page.locator("#picker")).to_contain_text("was deleted")
    app.page.keyboard.press("Escape")
    app.press("Close the lesson")
    expect_columns(app, "gpt2", "bert", "t5")


def a_draft_never_hides_the_saved_recipe(app):
    recipe = app.page.locator("#recipe")
    app.press("+ your own")
    app.press("Add this recipe")
    for draft, shown in (("", "base"), ("half done", "^half done$")):
        app.press("Edit")
        recipe.fill(draft)
        app.page.keyboard.press("Escape")
        app.press("Edit")
        expect(recipe).to_be_focused()
        expect(recipe).to_have_value(re.compile(shown))
        app.page.keyboard.press("Escape")
    app.press("Edit")
    app.press("Discard it")
    expect(recipe).to_have_value(re.compile("base"))
    # The refusal comes after the dialog was closed.
    held = []
    app.page.route("**/add_recipe.json", lambda route: held.append(route), times=1)
    recipe.fill("shfit = 1")
    app.press("Save my-recipe")
    app.until(lambda: held)
    app.page.keyboard.press("Escape")
    held[0].continue_()
    expect(app.page.locator("#notices")).to_contain_text("shfit is not a recipe key")


def test_work_outlives_a_lesson_an_undo_and_its_tab(visit, server):
    def new_tab(text):
        tab = Explorer(context.new_page())
        tab.page.goto(server.url)
        tab.expect_counts(text, ["gpt2"])
        return tab

    first = visit(url=server.url + "?lesson=3")
    context = first.page.context
    first.paste("typed in a lesson")
    first.press("Close the lesson")
    expect_columns(first, *references.DEFAULTS)
    for name in set(references.DEFAULTS) - {"gpt2"}:
        first.press(f"Remove {name}")
    an_undo_reverses_only_its_own_change(first)
    first.page.evaluate("dispatchEvent(new Event('blur'))")
    second = new_tab("first tab")
    first.page.bring_to_front()  # A tab behind draws one frame a second.
    a_draft_never_hides_the_saved_recipe(first)
    first.paste("first tab, later")
    second.page.bring_to_front()
    second.press("+ your own")
    second.page.locator("#recipe").fill('version = 1\nbase = "gpt2"\nshift = 1')
    second.press("Add this recipe")
    expect_columns(second, "gpt2", "bert", "t5", "my-recipe")
    second.paste("2nd")
    for tab in (first, second):
        tab.page.goto("about:blank")
    third = new_tab("2nd")
    restore(third, 0, "Text: “first tab, later”", "Text: “typed in a lesson”")
    third.expect_counts("first tab, later", ["gpt2"])
    expect_columns(third, "gpt2", "bert", "t5", "my-recipe (2)")
    expect(third.count("my-recipe (2)")).to_have_attribute("data-count", re.compile(r"\d"))
    # It is taken in once, and a tab that was only copied is not work of its own.
    third.paste("3rd")
    third.page.reload()
    third.expect_counts("3rd", ["gpt2"])
    restore(third, 0, "Text: “2nd”", "Text: “typed in a lesson”")


def test_what_the_first_release_stored_and_shared_opens_whole(profile, server, request):
    page = profile.new_page()
    request.addfinalizer(page.close)
    page.goto(server.url + "theme.css")
    page.evaluate(WRITE_STORAGE, json.loads((RELEASED / "storage-v1.json").read_text("utf-8")))
    page.goto(server.url + "?tab=files")
    app = Explorer(page)
    expect(page.locator("[data-drop=files]")).to_contain_text("Using own.txt")
    app.tab("Explore")
    expect(page.get_by_test_id("editor")).to_contain_text("on a detour!")
    app.press("Bring it back")
    for name, count in {"gpt2": 5, "vocab.txt": 3, "my-recipe": 5}.items():
        app.expect_count(name, count)
    expect(page.locator("#chips li").first).to_contain_text("edited")
    restore(app, 1, "Text: “on a detour!”", "Text: “typed first”")
    app.expect_counts("typed first", ["gpt2"])

    page.goto(server.url + "?t=smollm2")
    app.expect_counts("typed first", ["smollm2"])
    restore(app, 0, "Columns: gpt2", "Text: “an opened file”", "Text: “on a detour!”")
    app.expect_counts("typed first", ["gpt2"])

    page.goto(server.url + (RELEASED / "link-v2.txt").read_text().strip())
    expect(app.column(0)).to_have_text(["Hi there"])
    expect_columns(app, "gpt2", "my-recipe")
    page.get_by_role("radio", name="Ids").check()
    expect(page.get_by_label("Token ids")).to_have_value("[1, 2]")
    page.get_by_role("radio", name="Text", exact=True).check()
    app.expect_counts("an opened file\r\n", ["gpt2"])
