import pytest

import explorer
from tests.browser.driver import expect


def edit_the_template(app, name, template):
    app.tab("Explore")
    app.page.get_by_role("radio", name="Chat").check()
    app.page.locator("#template-editor summary").click()
    app.page.get_by_label("Whose template").select_option(name)
    app.page.get_by_label("Chat template").fill(template)
    expect(app.head(name)).to_contain_text("edited")
    app.page.get_by_role("radio", name="Text", exact=True).check()


@pytest.mark.slow
def test_from_the_textbook_to_an_extended_tokenizer(visit):
    app = visit("demo-fim-bpe")
    page = app.page
    app.paste("low lower newest widest")
    app.tab("Train")
    app.press("Train on what I typed")
    expect(page.locator("#train-step")).to_contain_text("after 0 of 4 merges")
    app.press("Next merge")
    expect(page.locator("#train-step .chosen")).to_have_text(["es", "es"])
    expect(page.locator(".learned li")).to_have_count(4)

    page.get_by_label("Vocabulary size").fill("10")
    app.press("Train")
    expect(page.get_by_role("alert").filter(has_text="The size must be")).to_be_visible()
    saved = explorer.load(app.download("Download tokenizer.json"))
    assert saved.vocab_size == 265

    page.get_by_label("Start from").select_option("trained-265")
    page.get_by_label("Tokens to add").fill("20")
    app.press("Train")
    expect(page.locator("#new-tokens tr")).to_have_count(21)
    expect(page.locator(".js-plotly-plot").filter(visible=True)).to_contain_text("tokens added")
    edit_the_template(app, "trained-265+20", "{{ messages[0].content }}!")
    app.tab("Train")
    extended = explorer.load(app.download("Download for transformers"))
    assert extended.facts.template == "{{ messages[0].content }}!"

    export = app.download("Download new_tokens.json").read_text()
    page.reload()
    expect(page.get_by_label("Tokens to add")).to_have_value("20")
    expect(page.get_by_label("Start from")).to_have_value("trained-265")
    expect(page.locator("#new-tokens tr")).to_have_count(21)
    assert app.download("Download new_tokens.json").read_text() == export
    app.tab("Explore")
    app.expect_count("trained-265", len(saved.tokenize("low lower newest widest")))
    app.expect_count("trained-265+20", len(extended.tokenize("low lower newest widest")))
    page.get_by_role("radio", name="Ids").check()
    app.tab("Train")
    expect(page.get_by_text("choose Text in Explore")).to_be_visible()
    expect(page.get_by_role("button", name="Train on what I typed")).to_be_hidden()

    page.get_by_role("radio", name="Compare designs").check()
    page.get_by_label("Sizes to compare").fill("300 400")
    app.press("Run the sweep")
    point = page.locator("#train-result .js-plotly-plot").first.locator(".point").nth(1)
    point.hover(force=True)
    point.click(force=True)
    expect(page.locator("#sweep-choice")).to_contain_text("cl100k-400 is a column")
    assert explorer.load(app.download("Download tokenizer.json")).vocab_size == 400
    # A chart that stayed would give the next user a tokenizer of these files.
    app.press("Start afresh")
    expect(page.locator("#train-result .js-plotly-plot").filter(visible=True)).to_have_count(0)
