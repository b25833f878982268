import random
import tomllib

import explorer
from explorer.web.core.calls import EXAMPLES
from tests import references
from tests.browser.driver import expect
from tests.references import DEFAULTS

VISIBLE_LINES = """() => [...document.querySelectorAll("#rows > *")].filter(row => {
    const {top, bottom} = row.getBoundingClientRect();
    return bottom > heads.getBoundingClientRect().bottom + 1
        && top < grid.getBoundingClientRect().bottom - 1;
}).map(row => Number(row.firstChild.textContent))"""
AFTER_SCROLLING = """async () => {
    const {refresh} = await import("/gradio_api/explorer/static/explore/viewer.js");
    for (let top; top !== grid.scrollTop; await refresh()) top = grid.scrollTop;
}"""


def test_it_opens_coloured_and_keeps_up_with_any_text(visit):
    app = visit()
    opens_coloured(app)
    shows_a_real_file_of_2000_lines(app)
    pages_through_every_line_and_keeps_its_place(app)
    settles_on_the_librarys_tokens_whatever_is_done(app)
    for name in DEFAULTS[2:]:
        app.press(f"Remove {name}")
    code = references.real_code(1_000_000)
    scrolls_with_few_elements(app, code)
    scrolls_with_few_elements(app, code[:300_000].replace("\n", " "))
    refuses_too_much_and_keeps_it(app)
    never_lets_a_late_reply_win(app)


def opens_coloured(app):
    text = tomllib.loads(EXAMPLES.read_text("utf-8"))["examples"][0]["text"]
    app.expect_counts(text)
    for column, name in enumerate(DEFAULTS):
        assert app.ids(column) == references.ids(name, text)
    for kind in ("special", "byte", "partial"):
        expect(app.page.locator(f"[data-kind={kind}][data-id]").first).to_be_in_viewport()
    expect(app.head("o200k_base")).to_contain_text("lowest")
    expect(app.head("o200k_base")).to_contain_text("GPT-4o")
    size = f"{len(text)} characters, {len(text.split())} words"
    for words in (size, "A token is a piece of text"):
        expect(app.page.get_by_text(words)).to_be_in_viewport()
    expect(app.page.get_by_label("BOS/EOS")).to_be_hidden()
    assert not app.page.evaluate("performance.getEntries().some(e => /plotly/i.test(e.name))")


def shows_a_real_file_of_2000_lines(app):
    text = "".join((references.STDLIB / "argparse.py").read_text().splitlines(True)[:2000])
    app.paste(text)
    app.expect_counts(text)
    expect(app.page.locator("#rows .line", has_text="2000")).to_be_in_viewport()
    app.page.keyboard.press("ControlOrMeta+Home")
    expect(app.page.locator("#rows .line").first).to_have_text("1")


def pages_through_every_line_and_keeps_its_place(app):
    def lines_after(key):
        before = app.page.evaluate(VISIBLE_LINES)
        app.page.keyboard.press(key)
        # A page up takes several steps.
        app.until(lambda: app.page.evaluate(VISIBLE_LINES) != before)
        app.page.evaluate(AFTER_SCROLLING)
        return app.page.evaluate(VISIBLE_LINES)

    app.page.locator("#grid").focus()
    assert lines_after("End")[-1] == 2001
    lines = app.page.evaluate(VISIBLE_LINES)
    for key in ("PageUp", "PageUp", "PageUp", "PageDown"):
        before, lines = lines, lines_after(key)
        assert set(before) & set(lines)
        assert len(set(before) - set(lines)) > 1
    app.page.reload()
    app.until(lambda: app.page.evaluate(VISIBLE_LINES)[:1] == lines[:1])


def settles_on_the_librarys_tokens_whatever_is_done(app):
    chance = random.Random(1)
    text = references.real_code(30_000) + "1234567890" * 300
    caret, bos_eos, keyboard = len(text), False, app.page.keyboard
    app.paste(text)
    app.press("More options")
    app.page.locator("#editor .cm-content").focus()
    for step in range(1, 41):
        action = chance.choice(["type", "paste", "delete", "jump", "scroll", "switch"])
        if action in ("type", "paste"):
            added = "".join(chance.choices("ab 1(_", k=4))
            if action == "type":
                keyboard.type(added)
            else:
                added = (
                    references.random_texts(1, step)[1].replace("\r", "") * chance.choice([1, 80])
                    + "."
                )
                app.paste(added, everything=False)
            text, caret = text[:caret] + added + text[caret:], caret + len(added)
        elif action == "delete" and caret and text[caret - 1] in "ab1(_.":
            keyboard.press("Backspace")
            text, caret = text[: caret - 1] + text[caret:], caret - 1
        elif action == "jump":
            caret = chance.choice([0, len(text)])
            keyboard.press("ControlOrMeta+End" if caret else "ControlOrMeta+Home")
        elif action == "scroll":
            app.page.evaluate(
                "share => { grid.scrollTop = share * grid.scrollHeight }", chance.random()
            )
        elif action == "switch":
            bos_eos = not bos_eos
            app.page.get_by_label("BOS/EOS").set_checked(bos_eos)
            app.page.locator("#editor .cm-content").focus()
        if step % 10 == 0:
            for column, name in enumerate(DEFAULTS):
                before, after = explorer.load(name).wrapping() if bos_eos else ([], [])
                ids = [*before, *references.ids(name, text), *after]
                app.expect_count(name, len(ids))
                assert str(app.ids(column))[1:-1] in str(ids)
                assert app.ids(column)
    # An option that is in use stays in sight.
    app.page.get_by_label("BOS/EOS").check()
    app.press("More options")
    expect(app.page.get_by_label("across syntax")).to_be_hidden()
    app.page.get_by_label("BOS/EOS").uncheck()


def scrolls_with_few_elements(app, text):
    app.paste(text + " THE END")
    app.expect_counts(text + " THE END", DEFAULTS[:2])
    for share in (0, 0.5, 1):
        before = app.ids(1)
        app.page.evaluate("share => { grid.scrollTop = share * grid.scrollHeight }", share)
        app.until(lambda before=before: app.ids(1) != before)
        assert app.elements() < 5000
    expect(app.column(1, ".t").last).to_have_text(" END")
    expect(app.column(1, ".t").last).to_be_in_viewport()


def refuses_too_much_and_keeps_it(app):
    app.paste("abcdefg\n" * 700_000)
    expect(app.page.locator("#notices")).to_contain_text("over the limit of 5 MB")
    expect(app.page.locator("#editor")).to_contain_text("abcdefg")
    assert app.page.locator("[data-count]").count() == 0
    app.paste("ok")
    app.expect_count("gpt2", 1)


def never_lets_a_late_reply_win(app):
    held = []

    def hold_edits(route):
        # A scroll or a resize asks for a view too.
        if "edit" in route.request.post_data_json:
            held.append((route, route.fetch()))
        else:
            route.continue_()

    app.page.route("**/view.json", hold_edits)
    app.paste("old")
    app.until(lambda: held)
    app.paste("the newer text")
    # The second edit did not wait for the first one's reply.
    app.until(lambda: len(held) == 2)
    expect(app.count("gpt2")).to_have_text("…")
    assert app.count("gpt2").get_attribute("data-count") is None
    for route, response in reversed(held):
        with app.page.expect_event("requestfinished"):
            route.fulfill(response=response)
        app.expect_count("gpt2", 3)
    app.page.evaluate("new Promise(requestAnimationFrame)")
    assert app.ids(1) == references.ids("gpt2", "the newer text")


def test_pointing_at_tokens_and_comparing_them(visit):
    app = visit("gpt2", "smollm2")
    hover_click_and_arrow_keys(app)
    escape_dismisses_a_token_that_is_on_its_way(app)
    a_click_on_outdated_rows_opens_the_token_that_was_clicked(app)
    jumping_and_copying_ids(app)
    findings_are_underlined_even_after_a_failed_call(app)
    two_texts(app)


def assert_the_inspector_covers_nothing(app):
    inspector = app.page.locator("#inspector").bounding_box()
    for part in app.page.locator("#grid, .cm-editor").filter(visible=True).all():
        box = part.bounding_box()
        assert box["x"] + box["width"] < inspector["x"] or box["y"] + box["height"] < inspector["y"]


def hover_click_and_arrow_keys(app):
    app.paste("é lowest\r\n    x\r\n")
    app.expect_counts("é lowest\r\n    x\r\n", ["gpt2", "smollm2"])
    app.column(1, ".continued").hover()
    expect(app.column(1, ".lit")).to_have_count(2)
    expect(app.column(0, ".lit")).to_have_count(5)
    inspector = app.page.locator("#inspector")
    for token in (app.column(1, "[data-id]").first, app.column(0, "[data-id='9016']")):
        token.click()
        expect(token).to_contain_class("chosen")
        expect(token).to_be_in_viewport(ratio=1)
        assert_the_inspector_covers_nothing(app)
    for fact in ("9016", "20 6C 6F 77 65 73 74", "U+006C", "text", "Merge 6 of 6, rank 8,760"):
        expect(inspector).to_contain_text(fact)
    app.press("Play")
    expect(inspector.get_by_text("Merge 2 of 6")).to_be_visible()
    app.page.locator("#grid").focus()
    # Each wait is for something that only that key's reply shows.
    for key, column, text in (
        ("ArrowLeft", 0, "é"),
        ("Shift+ArrowRight", 1, "é"),
        ("ArrowRight", 1, " lowest"),
    ):
        app.page.keyboard.press(key)
        expect(app.column(column, ".chosen")).to_have_text(text)
    expect(inspector).to_contain_text("Token 2 of")
    expect(inspector).to_contain_text("in smollm2")
    app.page.locator("#editor .cm-content").focus()
    app.page.keyboard.type("!")
    app.expect_counts("é!\r\n    x\r\n", ["gpt2", "smollm2"])
    expect(app.column(0).first).to_contain_text("é!")


def escape_dismisses_a_token_that_is_on_its_way(app):
    held = []
    app.page.route("**/inspect.json", lambda route: held.append(route), times=1)
    app.column(0, "[data-id]").first.click()
    app.until(lambda: held)
    app.page.keyboard.press("Escape")
    with app.page.expect_event("requestfinished", lambda request: "inspect" in request.url):
        held[0].continue_()
    app.page.evaluate(AFTER_SCROLLING)
    expect(app.page.locator("#inspector")).to_be_hidden()


def a_click_on_outdated_rows_opens_the_token_that_was_clicked(app):
    app.paste("one two three")
    app.expect_count("gpt2", 3)
    held = []
    app.page.keyboard.press("Home")
    app.page.evaluate(AFTER_SCROLLING)
    app.page.route("**/view.json", lambda route: held.append(route), times=1)
    app.paste("a few more words and ", everything=False)
    app.until(lambda: held)
    app.column(0, "[data-id='734']").click()
    held[0].continue_()
    expect(app.column(0, ".chosen")).to_have_text(" two")
    expect(app.page.locator("#inspector")).to_contain_text("Token 7 of 8")


def jumping_and_copying_ids(app):
    text = "a\n" * 500 + "<|endoftext|>" + "b\n" * 500 + "<|endoftext|>"
    app.paste(text)
    app.expect_counts(text, ["gpt2"])
    for number in (2, 1):  # The first jump starts from the rows in sight, which are the last.
        app.press("2 special")
        expect(app.head("gpt2").locator(".place")).to_have_text(f"{number} of 2")
        expect(app.column(0, "[data-kind=special].chosen")).to_be_in_viewport()
    app.press("Copy ids")
    expect(app.page.locator("#notices")).to_contain_text("clipboard")
    assert app.page.evaluate("navigator.clipboard.readText()") == str(references.ids("gpt2", text))
    app.paste("12\n" * 200)
    expect(app.page.locator("#notices")).not_to_contain_text("clipboard")
    app.page.get_by_label("differences only").check()
    expect(app.page.locator("#agreement")).to_contain_text("200 places")
    top = app.page.evaluate(VISIBLE_LINES)[0]
    for button, number in (("Next", top), ("Next", top + 1), ("Previous", top)):
        app.press(f"{button} difference")
        expect(app.page.locator("#difference-place")).to_have_text(f"{number} of 200")
    app.page.get_by_label("differences only").uncheck()

    app.paste("a\n" * 500 + "b\x04" + "\nc" * 500)
    app.press("loses text")
    expect(app.column(1, ".dropped.lit")).to_be_in_viewport()

    app.paste("a b\nx=1234567\ny=7654321")
    app.page.get_by_label("differences only").check()
    expect(app.page.locator("#agreement")).to_contain_text("of boundaries agree; they differ in")
    app.press("Next difference")
    expect(app.column(1, ".lit")).to_have_text(["1", "2", "3"])
    expect(app.page.locator("#difference-place")).to_contain_text("1 of ")
    app.page.get_by_label("differences only").uncheck()

    app.paste("print(x);print([])")
    app.press("More options")
    app.page.get_by_label("across syntax").check()
    expect(app.column(0, ".straddles")).to_have_text([");", "([", "])"])
    app.press("Share")
    assert app.download("View as HTML").read_text().count(" straddles") >= 3
    app.page.keyboard.press("Escape")
    app.page.get_by_label("across syntax").uncheck()
    expect(app.column(0, ".straddles")).to_have_count(0)


def findings_are_underlined_even_after_a_failed_call(app):
    app.page.route(
        "**/findings.json", lambda route: route.fulfill(json={"outdated": True}), times=1
    )
    app.paste("the end ")
    expect(app.page.locator("#findings")).to_contain_text("space")
    expect(app.column(0, ".flagged")).to_have_text([" "])


def two_texts(app):
    app.page.get_by_role("radio", name="Two texts").check()
    expect(app.page.locator("#divergence")).to_contain_text("Shared prefix: 3 tokens")
    expect(app.page.locator("#divergence")).to_contain_text("trailing space")
    app.page.get_by_role("textbox", name="First text").click()
    app.page.keyboard.press("End")
    app.page.keyboard.type(" 42")
    app.expect_count("First text", 4)
    app.press("Go to the first difference")
    expect(app.column(0, ".chosen")).to_have_text(" 42")
    assert_the_inspector_covers_nothing(app)
    text = "\ufeffThe answer\r\n"
    app.drop(app.page.get_by_role("textbox", name="Second text"), "a.txt", text)
    app.expect_count("Second text", len(references.ids("gpt2", text)))
    expect(app.page.locator("#two")).to_contain_text("a.txt")
    expect(app.head("Second text")).to_contain_text("13 characters, 2 words")
    expect(app.page.locator("#notices")).to_contain_text("Kept under Earlier work. Two texts")
