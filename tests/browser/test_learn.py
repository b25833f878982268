"""A class: the lessons, Present, and the Vocabulary tab."""

import re

import pytest

from explorer.web.learn.course import built_in
from tests.browser.driver import Explorer, expect

# 1280 by 720, at 150% zoom.
PROJECTOR = {"width": 853, "height": 480}
LESSONS = [file.lesson for file in built_in()]
OWN = "the teacher's text"
EDITORS_TEXT = "import('./gradio_api/explorer/static/editor/editor.js').then(it => it.text())"
LEAST_SHARE_IN_SIGHT = """() => new Promise(done => {
    const observer = new IntersectionObserver(entries => {
        observer.disconnect();
        done(Math.min(...entries.map(entry => entry.intersectionRatio)));
    });
    for (const shown of document.querySelectorAll("#lesson h2, [data-count], #rows [data-id]"))
        observer.observe(shown);
})"""


@pytest.mark.slow
def test_a_teacher_runs_a_class(visit):
    app = visit("gpt2", "bert")
    app.paste(OWN)
    the_vocabulary_is_searched_and_opened(app)
    every_lesson_fits_a_projector(app)
    a_course_page_embeds_the_view(app)


def the_vocabulary_is_searched_and_opened(app):
    page, listing = app.page, app.page.locator("#vocabulary")
    search = page.get_by_role("textbox", name="Search", exact=True)
    app.tab("Vocabulary")
    expect(listing).to_contain_text("of the 50,257 tokens of gpt2")
    expect(page.locator(".gtitle")).to_have_text(["Tokens by length in bytes", "Tokens by script"])
    for button, number in (("Next", 2), ("Next", 3), ("Previous", 2)):
        app.press(button)
        expect(listing).to_contain_text(f"Page {number} of 503")
    search.fill("e")
    expect(listing).to_contain_text("Page 1 of")
    expect(page.get_by_label("Page", exact=True)).to_have_value("1")
    page.get_by_label("Compare with").click()
    page.get_by_role("option", name="bert").click()
    expect(listing.locator(".verdict")).to_contain_text("only in bert")
    search.fill("SolidGoldMagikarp")
    app.press("Open token 43453")
    app.until(lambda: app.ids(0) == [43453])

    app.tab("Vocabulary")
    page.get_by_label("Tokenizer", exact=True).filter(visible=True).click()
    page.get_by_role("option", name="bert").click()
    search.fill("##ing")
    app.press("Open token 2075")
    expect(page.locator("#inspector")).to_contain_text("##ing")
    assert app.ids(1) == [2075]
    app.press("Bring it back")


def what_it_names_is_visible(app):
    app.press("Notes")
    for name in app.page.locator("#lesson em").all_text_contents():
        control = app.page.locator("button, label, [role=tab]").filter(
            has_text=re.compile(rf"^\s*{name}\s*$"), visible=True
        )
        expect(control.last).to_be_in_viewport(ratio=0.9)
    app.press("Notes")


def every_lesson_fits_a_projector(app):
    page = app.page
    app.press("Present")
    page.set_viewport_size(PROJECTOR)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#lesson h2")).to_have_text(LESSONS[0].question)
    page.keyboard.press("ArrowLeft")
    app.expect_counts(OWN, ["gpt2", "bert"])
    for lesson in LESSONS:
        page.keyboard.press("ArrowRight")
        expect(page.locator("#lesson h2")).to_have_text(lesson.question)
        expect(page.locator("#lesson .problem, #notices .problem")).to_have_count(0)
        assert page.evaluate(EDITORS_TEXT) == lesson.text
        expect(page.locator("[data-count]")).to_have_count(len(lesson.tokenizers))
        for column, name in enumerate(lesson.tokenizers):
            tokens = app.column(column, "[data-id]")
            expect(tokens).to_have_count(int(app.count(name).get_attribute("data-count")))
        app.until(lambda: page.evaluate(LEAST_SHARE_IN_SIGHT) >= 0.99)
        expect(page.locator("#inspector")).to_be_visible(visible=bool(lesson.inspect))
        if "<em>" in "".join([*lesson.notice, lesson.then]):
            what_it_names_is_visible(app)
    expect(page.get_by_role("tab", name="Files")).to_be_hidden()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#lesson h2")).to_have_text(LESSONS[-2].question)
    page.keyboard.press("Escape")
    app.press("Next lesson")
    app.press("Finish")
    expect(page.locator("#lesson")).to_be_hidden()
    app.expect_counts(OWN, ["gpt2", "bert"])


def a_course_page_embeds_the_view(app):
    page = app.page
    app.press("Share")
    expect(page.locator("#share-frame")).to_have_value(re.compile("^<iframe .*embed=1"))
    address = re.search('src="([^"]+)', page.locator("#share-frame").input_value())[1]
    page.keyboard.press("Escape")
    embedded = Explorer(page.context.new_page())
    embedded.page.set_viewport_size({"width": 760, "height": 480})
    embedded.page.goto(address)
    embedded.expect_counts(OWN, ["gpt2", "bert"])
    expect(embedded.page.locator("#grid")).to_be_in_viewport(ratio=1)
    expect(embedded.page.get_by_role("tab", name="Files")).to_be_hidden()
    embedded.paste("a reader's words")
    embedded.expect_counts("a reader's words", ["gpt2"])
    embedded.page.close(run_before_unload=True)
    assert page.evaluate("() => JSON.stringify(localStorage)").count("reader") == 0
