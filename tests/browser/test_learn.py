from playwright.sync_api import expect

import explorer
from explorer.web.learn.lessons import lessons


def test_the_lessons_lead_from_first_to_last(visit):
    app = visit("gpt2")
    app.tab("Learn")
    app.page.get_by_role("button", name="What a token is").click()
    for lesson in lessons():
        expect(app.page.locator("#lesson h2")).to_have_text(lesson.question)
        expect(app.page.locator("#lesson li")).to_have_count(len(lesson.notice))
        for name in lesson.tokenizers:
            app.expect_count(name, len(explorer.load(name).tokenize(lesson.text)))
        expect(app.page.locator("#inspector")).to_be_visible(visible=bool(lesson.inspect))
        app.page.locator("#lesson .primary").click()
    expect(app.page.locator("#lesson")).to_be_hidden()
